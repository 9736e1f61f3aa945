"""MLLR and constrained MLLR for one speaker (Leggetter and Woodland, 1995; Gales, 1998)."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from pyhmmk.adapt.applying import adapted, check_adaptable
from pyhmmk.adapt.classes import Classes
from pyhmmk.adapt.posteriors import Posteriors
from pyhmmk.adapt.rows import Quadratics, assembled, block_slices, with_ones
from pyhmmk.errors import InputError
from pyhmmk.features.views import Frames
from pyhmmk.kernels.adaptation import weighted_rows
from pyhmmk.kernels.scoring import padded_size
from pyhmmk.model.arrays import Doubles
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.transforms import Linear, Transform

BATCH_FRAMES = 4096
LEAST_VARIANCE_FACTOR = 1e-3


class Method(NamedTuple):
    kind: str = "MLLRMEAN"  # or CMLLR, MLLRCOV or SEMIT
    blocks: tuple[int, ...] = ()  # by default, one
    has_bias: bool = True
    least_frames: float = 1000.0  # for a transform of its own
    n_sweeps: int = 10
    scales_variances: bool = False  # an MLLRVAR follows the MLLRMEAN
    prior_frames: float = 0.0  # of the models' own, which hold each transform near the identity

    def slices(self, width: int) -> list[slice]:
        if self.blocks and sum(self.blocks) != width:
            raise InputError(
                f"the blocks' sizes sum to {sum(self.blocks)}, not the models' {width}"
            )
        return block_slices(self.blocks or [width])


class SpeakerSums:
    """What one speaker's frames say of a transform of `models`, which hold any parent's effect."""

    def __init__(self, models: ModelSet, classes: Classes, method: Method) -> None:
        check_adaptable(models)
        self.models, self.classes, self.method = models, classes, method
        self._slices = method.slices(width := models.vector_size)
        self._means = models.means[models.gaussian_mean].astype(np.float64)
        self._precisions = 1 / models.gaussian_spreads()
        self._counts = np.zeros(models.n_gaussians)
        self._first, self._second = np.zeros((2, models.n_gaussians, padded_size(width)))
        self._of_frames: dict[int, list[Quadratics]] = {}  # for each base class and block
        self._waiting: list[Posteriors] = []
        self._n_waiting = 0

    def add(self, posteriors: Posteriors) -> None:
        self._waiting.append(posteriors)
        self._n_waiting += len(posteriors.frames)
        if self._n_waiting >= BATCH_FRAMES:
            self._flush()

    def transform(self, parent: str | None = None) -> Transform:
        self._flush()
        classes, method = self.classes, self.method
        groups = classes.groups(self._counts, method.least_frames)
        linears = tuple(self._linear(pooled) for pooled, _ in groups)
        transform = classes.transform(method.kind, groups, linears, parent)
        if not (method.scales_variances and method.kind == "MLLRMEAN"):
            return transform
        factors = (
            self._variance_factors(x, linear)
            for (x, _), linear in zip(groups, linears, strict=True)
        )
        return transform._replace(kind="MLLRVAR", linears=tuple(factors), parent=transform)

    def adapted_models(self) -> ModelSet:
        transform, models = self.transform(), self.models
        if isinstance(transform.parent, Transform):
            models = adapted(models, transform.parent, self.classes.of_gaussian)
        return adapted(models, transform, self.classes.of_gaussian)

    def about(self, moved: ModelSet) -> tuple[Doubles, Doubles]:
        """Each Gaussian's count, and its frames' summed distance from its mean in `moved`."""
        self._flush()
        shifts = moved.means[moved.gaussian_mean] - self._means
        return self._counts, self._first[:, : shifts.shape[1]] - self._counts[:, None] * shifts

    def _flush(self) -> None:
        if not self._waiting:
            return
        seen = Posteriors.joined(self._waiting).as_seen_by(self.models)
        self._waiting, self._n_waiting = [], 0
        self._counts += np.bincount(seen.gaussians, seen.weights, len(self._counts))
        if self.method.kind != "CMLLR":
            seen.add_to(self._first, self._second, self.models)
        if self.method.kind != "MLLRMEAN":
            self._add_frames(seen)

    def _add_frames(self, seen: Posteriors) -> None:
        """Summing each frame's precisions first leaves one outer product a frame and class."""
        n_rows, width = seen.frames.shape
        keys = self.classes.of_gaussian[seen.gaussians].astype(np.intp) * n_rows + seen.rows
        is_used = np.zeros(self.classes.n_classes * n_rows, bool)
        is_used[keys] = True
        used, places = np.flatnonzero(is_used), np.empty(len(is_used), np.int32)
        places[used] = np.arange(len(used))
        table = np.hstack([self._precisions, self._precisions * self._means])
        sums = weighted_rows(table, seen.gaussians, places[keys], seen.weights, len(used))
        bases, rows = np.divmod(used, n_rows)
        bounds = np.searchsorted(bases, np.arange(self.classes.n_classes + 1))
        for base in np.flatnonzero(np.diff(bounds)).tolist():
            part = slice(bounds[base], bounds[base + 1])
            new = self._blocks(seen.frames[rows[part]], sums[part, :width], sums[part, width:])
            self._of_frames[base] = _total([new, *filter(None, [self._of_frames.get(base)])])

    def _blocks(self, inputs: Frames, precisions: Doubles, targets: Doubles) -> list[Quadratics]:
        return [Quadratics.of(inputs[:, x], precisions[:, x], targets[:, x]) for x in self._slices]

    def _linear(self, bases: Sequence[int]) -> Linear:
        method, members = self.method, self.classes.members(bases)
        prior = method.prior_frames / members.sum()  # for each Gaussian
        members &= self._counts + prior > 0
        means, precisions = self._means[members], self._precisions[members]
        counts, first = self._counts[members, None], self._first[members, : means.shape[1]]
        has_bias, count = method.has_bias and method.kind != "MLLRCOV", counts.sum()
        blocks = _total([self._of_frames[base] for base in bases if base in self._of_frames])
        if method.kind == "MLLRMEAN":
            weights, count = precisions * (counts + prior), 0
            blocks = self._blocks(means, weights, weights * means + precisions * first)
        elif method.kind == "MLLRCOV":
            pairs = zip(blocks, self._slices, strict=True)
            blocks = [
                _centred(x, means[:, s], precisions[:, s], first[:, s], counts) for x, s in pairs
            ]
        elif prior:
            count += method.prior_frames
            blocks = _total([blocks, self._expected(means, precisions, prior)])
        parts = [block.solved(has_bias, count, method.n_sweeps) for block in blocks]
        return assembled(parts, has_bias, count > 0)

    def _expected(self, means: Doubles, precisions: Doubles, count: float) -> list[Quadratics]:
        """Of so many frames drawn from each of these Gaussians."""
        blocks = self._blocks(means, count * precisions, count * precisions * means)
        for block, columns in zip(blocks, self._slices, strict=True):
            spreads = count * precisions[:, columns].T @ (1 / precisions[:, columns])
            np.einsum("ijj->ij", block.G)[:, :-1] += spreads
        return blocks

    def _variance_factors(self, bases: Sequence[int], of_means: Linear) -> Linear:
        members, prior = self.classes.members(bases), self.method.prior_frames
        counts, means = self._counts[members, None], self._means[members]
        first, second = (sums[members, : means.shape[1]] for sums in (self._first, self._second))
        shifts = of_means.apply(means) - means
        scatter = (second - 2 * shifts * first + counts * shifts**2) * self._precisions[members]
        factors = (scatter.sum(axis=0) + prior) / (counts.sum() + prior)
        factors = np.where(factors > LEAST_VARIANCE_FACTOR, factors, 1)
        return Linear(np.diag(factors), (1,) * len(factors), None, 2 * np.log(factors).sum())


def _total(each: Sequence[list[Quadratics]]) -> list[Quadratics]:
    return [reduce(Quadratics.plus, blocks) for blocks in zip(*each, strict=True)]


def _centred(
    block: Quadratics, means: Doubles, precisions: Doubles, first: Doubles, counts: Doubles
) -> Quadratics:
    """From products of the frames to those of their distances from the means."""
    halves = with_ones(first + counts * means / 2)
    cross = np.einsum("gi,gj,gk->ijk", precisions, halves, with_ones(means), optimize=True)
    return Quadratics(block.G - cross - cross.swapaxes(1, 2), 0 * block.k)
