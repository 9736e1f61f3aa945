"""Word confidences, from the posteriors of a lattice's arcs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pyhmmk.decode.hypothesis import Hypothesis
from pyhmmk.decode.paths import Paths, Scales
from pyhmmk.errors import InputError
from pyhmmk.formats.ctm import Row
from pyhmmk.model.words import WordNetwork

TICKS_PER_SECOND = 10_000  # times are compared as whole numbers, so that equal ones are equal


def confidences(
    lattice: WordNetwork,
    words: Sequence[tuple[str, float, float]],
    language_scale: float,
    word_penalty: float,
) -> list[float]:
    """For each (word, start, end), in seconds, the probability that it was said about then."""
    return path_confidences(Paths(lattice, Scales(language_scale, word_penalty)), words)


def ctm_rows(name: str, best: Hypothesis, period_100ns: int, paths: Paths) -> list[Row]:
    """The words that a hypothesis writes, with their confidences."""
    written, seconds = [word for word in best.words if word.output], period_100ns / 1e7
    spans = [(word.name, word.start * seconds, word.end * seconds) for word in written]
    found = zip(written, spans, path_confidences(paths, spans), strict=True)
    return [Row(name, 1, start, end, word.output, sure) for word, (_, start, end), sure in found]


def path_confidences(paths: Paths, words: Sequence[tuple[str, float, float]]) -> list[float]:
    """At each moment, the posteriors of a word's arcs are summed. Its confidence is the peak.

    No path is counted twice that way, however the arcs' times and pronunciations differ.
    """
    lattice, scale = paths.lattice, paths.scales.language
    if lattice.times is None:
        raise InputError("confidences need a lattice with times (t=)")
    if not words:
        return []
    names = {name: number for number, name in enumerate(dict.fromkeys(x[0] for x in words))}
    numbers = np.array([names.get(word or "", -1) for word in lattice.words])[lattice.targets]
    arcs = np.flatnonzero(numbers >= 0)
    posteriors = paths.posteriors(1 / scale if scale > 0 else 1.0)[arcs]
    # The arcs' spans, and then those asked about. Each word has a stretch of one axis to itself.
    spans = lattice.times[np.column_stack([lattice.sources[arcs], lattice.targets[arcs]])]
    ticks = np.rint(np.vstack([spans, [x[1:] for x in words]]) * TICKS_PER_SECOND)
    ticks[:, 1] = np.maximum(ticks[:, 1], ticks[:, 0] + 1)
    ticks += np.append(numbers[arcs], [names[x[0]] for x in words])[:, None] * (np.ptp(ticks) + 1)
    moments, places = np.unique(ticks.ravel(), return_inverse=True)
    changes = np.outer(posteriors, [1, -1]).ravel()
    totals = np.cumsum(np.bincount(places[: len(changes)], changes, len(moments)))
    peaks = np.maximum.reduceat(totals, places[len(changes) :])[::2]
    return np.clip(peaks, 0.0, 1.0).tolist()
