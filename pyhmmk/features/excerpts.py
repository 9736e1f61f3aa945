"""Cutting features and their labels, by time or by label, and joining the pieces."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.formats.feature_file import Features
from pyhmmk.formats.labels import Label, Transcription, at_level


class Cut(NamedTuple):
    """The part of a file to keep. Times are in units of 100 ns."""

    start: float = 0.0
    end: float = 0.0  # if not above 0, counted back from the end
    label: tuple[str, int] | None = None  # a name, and which of its occurrences, from 1
    positions: tuple[int, int] | None = None  # first and last label, from 1 or back from -1
    margin: float = 0.0  # kept on both sides of the labels
    level: int = 1


class Excerpt(NamedTuple):
    features: Features
    labels: Transcription
    period_100ns: float  # that of audio need not be whole, as it is in `features`


def excerpt(whole: Excerpt, cut: Cut) -> Excerpt:
    """Keep the labels that lie within the cut, give or take one frame, with their times moved."""
    if cut[:4] == Cut()[:4]:
        return whole
    frames, period = whole.features.frames, whole.period_100ns
    duration = len(frames) * period
    if cut.label or cut.positions:
        start, end = _labelled_span(at_level(whole.labels[0], cut.level), cut)
        start, end = max(start - cut.margin, 0), end + cut.margin
    else:
        start, end = cut.start, cut.end if cut.end > 0 else duration + cut.end
    stop = len(frames) if end >= duration else int(max(end, 0) / period)
    if not len(kept := frames[int(min(start, duration) / period) : stop]):
        raise InputError(f"nothing lies from {start:.0f} to {end:.0f}; it ends at {duration:.0f}")
    labels = [
        [
            _moved(label, -start)
            for label in alternative
            if (times := _times(label))[0] >= start - period and times[1] <= end + period
        ]
        for alternative in whole.labels
    ]
    return Excerpt(whole.features._replace(frames=kept), labels, period)


def joined(pieces: Sequence[Excerpt]) -> Excerpt:
    first = pieces[0]
    if len(pieces) == 1:
        return first
    descriptions = dict.fromkeys(
        f"{kind} of width {frames.shape[1]} and period {period}"
        for (frames, period, kind), _, _ in pieces
    )
    if len(descriptions) > 1:
        raise InputError(f"cannot join {' to '.join(descriptions)}")
    starts = np.cumsum([0, *(len(p.features.frames) * p.period_100ns for p in pieces[:-1])])
    labels = [
        [
            _moved(label, start)
            for start, alternative in zip(starts.tolist(), alternatives, strict=True)
            for label in alternative or ()
        ]
        for alternatives in zip_longest(*(piece.labels for piece in pieces))
    ]
    frames = np.concatenate([piece.features.frames for piece in pieces])
    return Excerpt(first.features._replace(frames=frames), labels, first.period_100ns)


def _labelled_span(labels: list[Label], cut: Cut) -> tuple[float, float]:
    if cut.label:
        name, occurrence = cut.label
        found = [label for label in labels if label.name == name]
        if not 1 <= occurrence <= len(found):
            raise InputError(f"no occurrence {occurrence} of label {name}; it has {len(found)}")
        return _times(found[occurrence - 1])
    for position in (positions := cut.positions or (1, -1)):
        if not 1 <= abs(position) <= len(labels):
            raise InputError(f"no label {position}; it has {len(labels)} at level {cut.level}")
    first, last = (labels[position - (position > 0)] for position in positions)
    return _times(first)[0], _times(last)[1]


def _times(label: Label) -> tuple[int, int]:
    if label.start is None or label.end is None:
        raise InputError(f"label {label.name} has no times, which cutting needs")
    return label.start, label.end


def _moved(label: Label, by: float) -> Label:
    start, end = (None if t is None else max(round(t + by), 0) for t in (label.start, label.end))
    return label._replace(start=start, end=end)
