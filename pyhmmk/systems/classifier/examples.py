"""Labelled sequences as the HMMs get them: through a view, and near enough to 0 for float32."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.errors import listing, warn
from pyhmmk.features.views import Frames, View
from pyhmmk.model.arrays import Doubles, Indices, Mask
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.parallel.workers import Workers

USER = ParameterKind("USER")
# In deviations. Farther from 0 than this, float32 keeps too few digits of a feature's variation.
FARTHEST_MEAN = 1000
GLITCH_SPANS, MOST_GLITCHES = 10, 0.02
MOST_FOR_LDA = 500


class Viewed(NamedTuple):
    corpus: Corpus
    view: View | None
    offset: Doubles  # taken off every frame; usually 0
    variance: Doubles  # of a typical class, which one loud class does not change


class Examples(NamedTuple):
    sequences: Sequence[Frames]
    classes: Sequence[str]
    targets: Indices
    weights: Doubles
    kind: ParameterKind = USER
    workers: Workers = None

    def viewed(self, view: View | None, may_learn_from: Mask | None = None) -> Viewed:
        if view and view.stack:
            rows = np.argsort(self.targets, kind="stable")
            rows = rows if may_learn_from is None else rows[may_learn_from[rows]]
            rows = rows[:: len(rows) // MOST_FOR_LDA + 1]
            view = view.with_lda([self.sequences[row] for row in rows], self.targets[rows])
        view = None if view == View(self.sequences[0].shape[1]) else view
        sequences = view.apply(self.sequences) if view else self.sequences
        lengths, frames = np.array(list(map(len, sequences))), np.concatenate(sequences)
        classes = np.repeat(self.targets, lengths)
        parts = [frames[classes == number] for number in range(len(self.classes))]
        counts = np.array(list(map(len, parts)))
        means = np.array([part.mean(axis=0, dtype=np.float64) for part in parts])
        variances = np.array([part.var(axis=0, dtype=np.float64) for part in parts])
        mean = counts @ means / len(frames)
        total = counts @ (variances + (means - mean) ** 2) / len(frames)
        # A constant feature varies only by the rounding of its mean, and needs no offset.
        is_constant = total <= np.maximum(1e-24 * mean**2, 1e-28)
        offset = np.where((mean**2 > FARTHEST_MEAN**2 * total) & ~is_constant, mean, 0)
        typical = np.sort(variances, axis=0)[(len(parts) - 1) // 2]
        typical = np.where(
            is_constant, 1 + mean**2, np.where(typical > 1e-12 * total, typical, total)
        )
        corpus = replace(
            centred_corpus(sequences, offset, USER if view else self.kind, self.workers),
            labels=[self.classes[target] for target in self.targets],
            weights=None if (self.weights == 1).all() else self.weights,
        )
        return Viewed(corpus, view, offset, typical)

    def without_glitches(self, names: Sequence[str]) -> Examples:
        """A few values far beyond both their sequence and every class are sensors' faults."""
        lengths, frames = np.array(list(map(len, self.sequences))), np.concatenate(self.sequences)
        starts, classes = np.cumsum(lengths) - lengths, range(len(self.classes))
        lows, highs = np.minimum.reduceat(frames, starts), np.maximum.reduceat(frames, starts)
        low = np.min(
            [np.quantile(lows[self.targets == n], 0.5, 0, method="higher") for n in classes], 0
        )
        high = np.max(
            [np.quantile(highs[self.targets == n], 0.5, 0, method="lower") for n in classes], 0
        )
        reach = np.where(high > low, GLITCH_SPANS * (high - low), np.inf)
        sequences, places = list(self.sequences), []
        is_suspect = ((lows < low - reach) | (highs > high + reach)).any(axis=1)
        for row in np.flatnonzero(is_suspect).tolist():
            values = sequences[row]
            is_wild = (values < low - reach) | (values > high + reach)
            most = min(max(MOST_GLITCHES * len(values), 2), (len(values) - 1) // 2)
            is_wild &= is_wild.sum(axis=0) <= most
            for column in np.flatnonzero(is_wild.any(axis=0)):
                wild, sound = (np.flatnonzero(is_wild[:, column] == x) for x in (True, False))
                guesses = np.interp(wild, sound, values[sound, column])
                span = np.ptp(values[sound, column])
                if abs(values[wild, column] - guesses).min() > GLITCH_SPANS * span:
                    sequences[row] = values = values.copy()
                    values[wild, column] = guesses
                    places.append(f"{names[row]} (frame {wild[0] + 1})")
        if places:
            warn(
                f"took wild values for glitches, and bridged them: {listing(dict.fromkeys(places))}"
            )
        return self._replace(sequences=sequences)


def centred_corpus(
    sequences: Sequence[Frames], offset: Doubles, kind: ParameterKind, workers: Workers
) -> Corpus:
    shifted = [frames - offset for frames in sequences] if offset.any() else sequences
    return Corpus.from_arrays(shifted, None, kind, workers)  # type: ignore[arg-type]
