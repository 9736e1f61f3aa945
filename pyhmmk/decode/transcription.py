"""A hypothesis as HTK labels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pyhmmk.decode.hypothesis import Hypothesis, Phone, Word
from pyhmmk.formats.labels import HigherLabel, Label, strip_context

FORMAT_LETTERS = "NSCTWMX"


class LabelLayout(NamedTuple):
    """HVite's -m, -f and -o."""

    phones: bool = False
    states: bool = False
    letters: str = ""


class _Level(NamedTuple):
    name: str
    score: float
    n_frames: int


def as_labels(hypothesis: Hypothesis, period_100ns: int, layout: LabelLayout) -> list[Label]:
    letters, labels = layout.letters, []
    inset = period_100ns // 2 if "C" in letters else 0

    def shown(level: _Level) -> HigherLabel:
        name = strip_context(level.name) if "X" in letters else level.name
        score = level.score / (level.n_frames or float("inf")) if "N" in letters else level.score
        return HigherLabel(name, None if "S" in letters else score + 0.0)

    for word in hypothesis.words:
        for start, end, levels in _rows(word, layout):
            (name, score), *higher = map(shown, levels)
            higher = [level._replace(score=level.score or None) for level in higher]
            label = Label(name, None, None, score, tuple(higher))
            if "T" not in letters:
                label = label._replace(
                    start=start * period_100ns + inset, end=end * period_100ns - inset
                )
            labels.append(label)
    return labels


def _rows(word: Word, layout: LabelLayout) -> Iterator[tuple[int, int, list[_Level]]]:
    """Each line's frames and levels. A higher level stands on the line where it starts."""
    if not (layout.phones or layout.states):
        if word.output:
            yield word.start, word.end, [_Level(word.output, word.score, word.end - word.start)]
        return
    above = [_Level(word.name, word.language_score, 1)]
    above = [] if "W" in layout.letters else above
    for phone in word.phones if layout.phones else _without_gaps(word.phones):
        phone_level = _Level(phone.name, phone.score, phone.end - phone.start)
        if not layout.states:
            yield phone.start, phone.end, [phone_level, *above]
            above = []
        elif phone.states:
            above = [phone_level, *above] if layout.phones and "M" not in layout.letters else above
            for number, start, end, score in phone.states:
                name = f"s{number}" if layout.phones else f"{phone.name}[{number}]"
                yield start, end, [_Level(name, score, end - start), *above]
                above = []


def _without_gaps(phones: Sequence[Phone]) -> list[Phone]:
    """With no line for the models, what it costs to enter or skip one goes to the state before."""
    kept: list[Phone] = []
    for phone in phones:
        if kept:
            *others, last = kept[-1].states
            gap = phone.score - sum(state.score for state in phone.states)
            kept[-1] = kept[-1]._replace(states=(*others, last._replace(score=last.score + gap)))
        if phone.states:
            kept.append(phone)
    return kept
