"""A least-squares SVM (ridge regression on labels of -1 and 1), with held-out scores for free.

If H maps the labels to the fitted scores, the residuals of a fold I that is left out are
solve((1 - H)[I, I], its fitted residuals). So with few samples no model is trained again.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pyhmmk.model.arrays import Doubles, Floats, Indices, Mask

PENALTIES = 10.0 ** np.arange(-4, 1.1, 0.5)  # for features whose mean squared norm is 1
BIAS = 10.0  # the square of a constant feature, which is large so that it is hardly penalised
MOST_INVERTED = 1200  # samples


class Labels(NamedTuple):
    signs: Doubles  # (n_samples, n_classes)
    weights: Doubles
    folds: Sequence[Mask] | None  # None to leave out one sample at a time

    @classmethod
    def of(
        cls, targets: Indices, n_classes: int, weights: Doubles, folds: Sequence[Mask] | None
    ) -> Labels:
        return cls(2 * np.eye(n_classes)[targets] - 1, weights / weights.mean(), folds)

    @property
    def roots(self) -> Doubles:
        return np.sqrt(self.weights)[:, None]

    def only(self, rows: Mask) -> Labels:
        folds = self.folds and [fold[rows] for fold in self.folds if fold[rows].any()]
        return Labels(self.signs[rows], self.weights[rows], folds or None)

    def held_out(
        self, residuals: Doubles, diagonal: Doubles, block: Callable[[Mask], Doubles]
    ) -> Doubles:
        """From the weighted residuals and parts of 1 - H, which may share any factor."""
        gaps = residuals / diagonal[:, None]
        for fold in self.folds or ():
            gaps[fold] = np.linalg.solve(block(fold), residuals[fold])
        return self.signs - gaps / self.roots

    def hinge(self, scores: Doubles) -> float:
        losses = (np.maximum(1 - scores * self.signs, 0) ** 2).sum(axis=1)
        return float(np.average(losses, weights=self.weights))


def best_penalty(products: Floats, labels: Labels) -> tuple[float, float]:
    """The least held-out squared hinge loss, and its penalty, from the samples' inner products."""
    values, vectors = np.linalg.eigh((products + np.float64(BIAS)) * labels.roots * labels.roots.T)
    projected, squares = vectors.T @ (labels.signs * labels.roots), vectors**2

    def loss(penalty: float) -> float:
        gains = 1 / (np.maximum(values, 0) + penalty)
        residuals = vectors @ (projected * gains[:, None])
        scores = labels.held_out(
            residuals, squares @ gains, lambda fold: vectors[fold] * gains @ vectors[fold].T
        )
        return labels.hinge(scores)

    return min((loss(penalty), penalty) for penalty in PENALTIES.tolist())


def fit_least_squares(
    features: Floats, labels: Labels, penalty: float, products: Floats | None = None
) -> tuple[Floats, Doubles, Doubles]:
    """The weights, the biases and the held-out scores. If many, the samples must have folds."""
    if len(features) > MOST_INVERTED:
        return _fit_each_fold(features, labels, penalty)
    roots = labels.roots
    products = features @ features.T if products is None else products
    matrix = _penalised((products + np.float64(BIAS)) * roots * roots.T, penalty)
    inverse = np.linalg.inv(matrix).astype(np.float64, copy=False)
    duals = inverse @ (labels.signs * roots)
    scores = labels.held_out(duals, inverse.diagonal(), lambda fold: inverse[fold][:, fold])
    duals *= roots
    return features.T @ duals.astype(np.float32), BIAS * duals.sum(axis=0), scores


def _fit_each_fold(
    features: Floats, labels: Labels, penalty: float
) -> tuple[Floats, Doubles, Doubles]:
    """A few factorisations cost less than one large inverse. Scores outside the folds are 0."""
    from scipy.linalg import cho_factor, cho_solve  # whose import only large jobs repay

    def solved(matrix: Floats, right: Floats) -> Floats:
        penalised = _penalised(matrix.astype(float), penalty).T
        factor = cho_factor(penalised, overwrite_a=True, check_finite=False)
        return cho_solve(factor, right, check_finite=False).astype(np.float32)

    roots, scores = labels.roots.astype(np.float32), np.zeros(labels.signs.shape)
    wanted = labels.signs.astype(np.float32) * roots
    if len(features) <= features.shape[1]:
        products = features @ features.T
        products += BIAS
        products *= roots
        products *= roots.T
        for fold in labels.folds or ():
            duals = solved(products[np.ix_(~fold, ~fold)], wanted[~fold])
            scores[fold] = products[np.ix_(fold, ~fold)] @ duals / roots[fold]
        duals = solved(products, wanted) * roots
        return features.T @ duals, BIAS * duals.sum(axis=0, dtype=np.float64), scores
    rows = np.column_stack([features, np.full(len(features), BIAS**0.5, np.float32)])
    rows *= roots
    products, right = rows.T @ rows, rows.T @ wanted
    for fold in labels.folds or ():
        held = rows[fold]
        scores[fold] = (
            held @ solved(products - held.T @ held, right - held.T @ wanted[fold]) / roots[fold]
        )
    weights = solved(products, right)
    return weights[:-1], BIAS**0.5 * weights[-1].astype(np.float64), scores


def _penalised(products: Doubles, penalty: float) -> Doubles:
    # They were summed in float32, whose rounding the penalty must outweigh.
    products[np.diag_indices(len(products))] += max(penalty, 1e-7 * np.trace(products))
    return products
