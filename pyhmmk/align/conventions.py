"""A user's own way of placing boundaries, learnt from the TextGrids that they corrected.

Each place near a boundary gets a score, linear in how the sound changes there and in its distance.
The weights are shared by all boundaries, by broad classes of the phones on each side, and by those
phones. A softmax makes the scores a distribution, and the boundary moves to its median.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.preparation import Preparation
from pyhmmk.decode.classify import softmax
from pyhmmk.errors import InputError
from pyhmmk.features.configured import Clip, ConfigInput
from pyhmmk.model.arrays import Doubles, Floats, Indices
from pyhmmk.train.clustering import cluster

STEP, REACH = 0.0025, 40  # seconds between places; places on each side
N_CHANNELS, N_BANDS = 16, 4
SPANS = (2, 5, 12)  # of the places that are compared on each side
OFFSETS = np.arange(-REACH, REACH + 1)
N_CLASSES, FEWEST_BOUNDARIES, MOST_BOUNDARIES = 6, 30, 10_000
# On the weights of all boundaries, a class on one side, a pair of classes, and a phone on one side.
PENALTIES = (0.3, 5.0, 5.0, 10.0, 20.0, 20.0)
PIECE = 2000  # boundaries


def fine_front_end(front_end: Preparation) -> Preparation:
    """Short windows over the models' own band."""
    variables = front_end.config.variables if front_end.config else {}
    fine = {"TARGETKIND": "FBANK", "NUMCHANS": str(N_CHANNELS), "ADDDITHER": "1", "USEPOWER": "T"}
    fine |= {"TARGETRATE": str(round(STEP * 1e7)), "WINDOWSIZE": "100000"}
    band = {name: variables[name] for name in ("HIFREQ",) if name in variables}
    return Preparation(config=ConfigInput(fine | band, 16_000))


class Boundaries(NamedTuple):
    """Those between a run of phones."""

    fine: Clip
    times: Doubles  # with the run's start and end
    phones: Sequence[str]

    def features(self, rows: slice | Indices) -> Floats:
        """(boundaries, places, features)"""
        times, margin = self.times[1:-1][rows], REACH + max(SPANS)
        centres = np.rint((times - self.fine.time_of(0)) / STEP).astype(int)
        near = self.fine.frames.take(centres[:, None] + np.arange(-margin, margin), 0, mode="clip")
        sums = np.cumsum(np.pad(near / 2, ((0, 0), (1, 0), (0, 0))), axis=1)
        places = margin + OFFSETS
        columns = []
        for span in SPANS:
            change = (sums[:, places + span] + sums[:, places - span] - 2 * sums[:, places]) / span
            bands = change.reshape(*change.shape[:2], N_BANDS, -1).mean(axis=3)
            columns += [bands, np.sqrt(np.mean(change**2, axis=2, keepdims=True))]
        levels = (sums[:, places + 2] - sums[:, places - 2]) / 4
        levels = levels.reshape(*bands.shape, -1).mean(axis=3)
        columns.append(levels - levels.mean(axis=1, keepdims=True))
        distance = np.broadcast_to(OFFSETS[:, None] / 8, (len(times), len(OFFSETS), 1))
        gaps = np.diff(self.times)
        shares = (
            OFFSETS * STEP / np.where(OFFSETS < 0, gaps[:-1][rows, None], gaps[1:][rows, None])
        ).clip(-1.5, 1.5)
        columns += [
            distance,
            np.sqrt(distance**2 + 0.25),
            np.tanh(distance),
            2 * shares[..., None] ** 2,
        ]
        return np.concatenate(columns, axis=2, dtype=np.float32)

    def spectra(self) -> Doubles:
        """At the middle of each phone, less their mean level."""
        middles = [self.fine.frame_at(time) for time in (self.times[1:] + self.times[:-1]) / 2]
        spectra = self.fine.frames.take(middles, 0, mode="clip")
        return spectra - spectra.mean(axis=0)


class Example(NamedTuple):
    boundaries: Boundaries
    rows: Indices  # those that the user placed
    times: Doubles


class Conventions(NamedTuple):
    classes: dict[str, int]  # of each phone that the corrections had
    weights: Sequence[Sequence[float]]

    @classmethod
    def learnt(cls, examples: Sequence[Example]) -> Conventions:
        from scipy.optimize import minimize
        from scipy.sparse import csr_array

        if (n_found := sum(len(example.rows) for example in examples)) < FEWEST_BOUNDARIES:
            raise InputError(
                f"only {n_found} corrected boundaries match the aligner's, and {FEWEST_BOUNDARIES} "
                "are needed; do the TextGrids have a tier of phones, in the dictionary's names?"
            )
        classes = _broad_classes([example.boundaries for example in examples])
        stride = n_found // MOST_BOUNDARIES + 1
        kept = [(run, rows[::stride], times[::stride]) for run, rows, times in examples]
        features = np.concatenate([run.features(rows) for run, rows, _ in kept])
        contexts = np.concatenate([_contexts(run.phones, classes)[rows] for run, rows, _ in kept])
        shifts = np.concatenate([times - run.times[rows + 1] for run, rows, times in kept]) / STEP
        wanted = softmax(-0.5 * np.square(OFFSETS - shifts[:, None], dtype=np.float64))
        sizes = _sizes(classes)
        scales = np.repeat(PENALTIES, sizes) ** -0.5
        owners = np.arange(len(contexts)).repeat(contexts.shape[1])
        sharing = csr_array(
            (scales[contexts.ravel()], (owners, contexts.ravel())), (len(contexts), sum(sizes))
        )

        def loss(flat: Doubles) -> tuple[float, Doubles]:
            weights = (sharing @ flat.reshape(sum(sizes), -1)).astype(np.float32)
            shares = softmax((features @ weights[..., None])[..., 0].astype(np.float64))
            slopes = sharing.T @ ((shares - wanted).astype(np.float32)[:, None] @ features)[:, 0]
            return flat @ flat / 2 - (wanted * np.log(shares + 1e-300)).sum(), flat + slopes.ravel()

        start = np.zeros(sum(sizes) * features.shape[2])
        found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 150}).x
        return cls(classes, (found.reshape(sum(sizes), -1) * scales[:, None]).round(5).tolist())

    def check(self) -> None:
        fine = Clip(np.zeros((1, N_CHANNELS), np.float32), 1, STEP, STEP)
        width = Boundaries(fine, np.arange(3.0), "ab").features(slice(1)).shape[2]
        rows = [len(row) for row in self.weights]
        are_classes_known = set(self.classes.values()) <= set(range(N_CLASSES))
        fits_float32 = all(abs(weight) < 1e6 for row in self.weights for weight in row)
        if rows != [width] * sum(_sizes(self.classes)) or not (are_classes_known and fits_float32):
            raise InputError("the model's conventions for boundaries are damaged")

    def moved(self, boundaries: Boundaries) -> Doubles:
        times, weights = boundaries.times.copy(), np.array(self.weights, np.float32)
        contexts = _contexts(boundaries.phones, self.classes)
        for rows in (slice(at, at + PIECE) for at in range(0, len(contexts), PIECE)):
            scores = boundaries.features(rows) @ weights[contexts[rows]].sum(axis=1)[..., None]
            shares = softmax(scores[..., 0].astype(np.float64))
            below = ((0.5 - np.cumsum(shares, axis=1) + shares) / (shares + 1e-12)).clip(0, 1)
            times[1:-1][rows] += STEP * (below.sum(axis=1) - 0.5 - REACH)
        return times


def _broad_classes(runs: Sequence[Boundaries]) -> dict[str, int]:
    """By their spectra, so that they suit any language. A pause has class 0 to itself."""
    names, numbers = np.unique([name for run in runs for name in run.phones], return_inverse=True)
    spectra = np.concatenate([run.spectra() for run in runs])
    means = np.array([spectra[numbers == number].mean(axis=0) for number in range(len(names))])
    is_phone = names != ""
    found = cluster(
        means[is_phone].astype(np.float32), N_CLASSES - 1, max_iterations=50, tolerance=0
    )
    return {"": 0} | dict(zip(names[is_phone].tolist(), (found + 1).tolist(), strict=True))


def _sizes(classes: Mapping[str, int]) -> list[int]:
    """Each list ends with a place for phones that the corrections lacked, whose weights stay 0."""
    broad, exact = N_CLASSES + 1, len(classes) + 1
    return [1, broad, broad, broad**2, exact, exact]


def _contexts(phones: Sequence[str], classes: Mapping[str, int]) -> Indices:
    """For each boundary, the rows of weights that are summed."""
    numbers = {name: number for number, name in enumerate(sorted(classes))}
    exact = np.array([numbers.get(name, len(classes)) for name in phones])
    broad = np.array([classes.get(name, N_CLASSES) for name in phones])
    pairs = broad[:-1] * (N_CLASSES + 1) + broad[1:]
    rows = np.column_stack([0 * pairs, broad[:-1], broad[1:], pairs, exact[:-1], exact[1:]])
    return (rows + np.cumsum([0, *_sizes(classes)[:-1]])).astype(np.int32)
