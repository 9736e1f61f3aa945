"""Writing alignments as TextGrids, label files and tables."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from functools import reduce

from pyhmmk.align.records import UNREAD, AlignedWord, Alignment, Interval, Stretch
from pyhmmk.files.writing import PathLike, file_named
from pyhmmk.formats import ctm, mlf
from pyhmmk.formats.labels import UNITS_PER_SECOND, HigherLabel, Label
from pyhmmk.formats.praat import textgrid
from pyhmmk.formats.praat.textgrid import Span, Tier
from pyhmmk.formats.tables.writing import write_table

PAUSE = "sil"
MARK_SECONDS = 0.1  # the shortest interval of a problem, wide enough to click on
SCORE_COLUMNS = ("file", "tier", "level", "word", "phone", "start", "end", "score", "fit", "known")


def intervals(words: list[AlignedWord], phones: bool) -> list[Interval]:
    return [part for word in words for part in (word.phones if phones else [word.interval])]


def textgrid_path(folder: PathLike, name: str) -> str:
    return reduce(file_named, f"{name}.TextGrid".split("/"), os.fspath(folder))


def write_textgrid(folder: PathLike, alignment: Alignment) -> str:
    """Write FOLDER/<name>.TextGrid, and return its path."""
    path = textgrid_path(folder, alignment.name)
    duration, tiers, problems = float(alignment.duration), [], []

    def named(speaker: str, level: str, spans: list[Span]) -> Tier:
        return Tier(f"{speaker} - {level}" if speaker else level, spans)

    for speaker, words in alignment.tiers.items():
        for level in ("words", "phones"):
            spans = [Span(i.start, i.end, i.label) for i in intervals(words, level == "phones")]
            tiers.append(named(speaker, level, spans))
        theirs = (passage for passage in alignment.passages if passage.tier == speaker)
        if said := [span for passage in theirs for span in passage.utterances]:
            tiers.append(named(speaker, "utterances", _merged(said)))
    for speaker in dict.fromkeys([*alignment.tiers, *(x.tier for x in alignment.stretches)]):
        if stretches := [x for x in alignment.stretches if x.tier == speaker]:
            problems.append(named(speaker, "problems", _marks(stretches, duration)))
    textgrid.write_textgrid(path, tiers + problems, duration)
    return path


def _merged(spans: list[Span]) -> list[Span]:
    """Of two texts that overlap, the first gives way; if one would vanish, they are joined."""
    merged: list[Span] = []
    for span in spans:
        if merged and (span.end <= merged[-1].end or span.start <= merged[-1].start):
            start, end, text = merged.pop()
            span = Span(start, max(end, span.end), f"{text} {span.text}")
        elif merged:
            merged[-1] = merged[-1]._replace(end=min(merged[-1].end, span.start))
        merged.append(span)
    return merged


def _marks(stretches: list[Stretch], duration: float) -> list[Span]:
    """An interval for each. What takes no time gets a little, at its neighbours' cost."""
    spans: list[Span] = []
    least = min(MARK_SECONDS, duration / len(stretches))
    for kind, start, end, _, text in sorted(stretches, key=lambda each: (each.start, each.end)):
        outer = Span(0, 0, "")
        if spans and end < spans[-1].end:  # it cuts the last in two
            outer = spans.pop()
            spans.append(outer._replace(end=max(start, outer.start + least)))
        start = max(start, spans[-1].end if spans else 0.0)
        label = f"{kind}: {text}" if kind == UNREAD and text else kind
        spans.append(Span(start, end := max(end, start + least), label))
        spans += [outer._replace(start=end)] * (outer.end >= end + least)
    limit = duration
    for index, (start, end, label) in reversed(list(enumerate(spans))):  # back within the recording
        end = min(end, limit)
        spans[index] = Span(limit := min(start, end - least), end, label)
    return spans


def write_mlf(path: PathLike, alignments: Iterable[Alignment]) -> None:
    """Phones, with words as the second level. Speakers' tiers are alternatives, parted by ///."""
    entries = (
        (f"*/{each.name}.lab", [_labels(words, each.duration) for words in each.tiers.values()])
        for each in alignments
    )
    mlf.write_mlf(path, entries, octal=False)


def _labels(words: list[AlignedWord], duration: float) -> list[Label]:
    labels: list[Label] = []

    def pause_until(seconds: float) -> None:
        reached = (labels[-1].end or 0) if labels else 0
        if _units(seconds) > reached:
            labels.append(Label(PAUSE, reached, _units(seconds), higher=(HigherLabel(PAUSE),)))

    for word in words:
        pause_until(word.interval.start)
        for index, (name, start, end, score, _) in enumerate(word.phones):
            higher = () if index else (HigherLabel(word.interval.label),)
            labels.append(Label(name, _units(start), _units(end), score, higher))
    pause_until(duration)
    return labels


def _units(seconds: float) -> int:
    return round(seconds * UNITS_PER_SECOND)


def write_ctm(path: PathLike, alignments: Iterable[Alignment], phones: bool = False) -> None:
    """The channel is the tier's number."""
    rows = (
        ctm.Row(alignment.name, channel, start, end, label)
        for alignment in alignments
        for channel, words in enumerate(alignment.tiers.values(), 1)
        for label, start, end, _, _ in intervals(words, phones)
    )
    ctm.write_ctm(path, rows)


def write_scores(path: PathLike, alignments: Iterable[Alignment]) -> None:
    """A row for each word, followed by one for each of its phones."""
    write_table(path, _score_rows(alignments))


def _score_rows(alignments: Iterable[Alignment]) -> Iterator[tuple[str | float, ...]]:
    yield SCORE_COLUMNS
    for alignment in alignments:
        for tier, words in alignment.tiers.items():
            for word, phones, is_known in words:
                for index, (label, start, end, score, fit) in enumerate([word, *phones]):
                    names = ("phone", word.label, label) if index else ("word", label, "")
                    times = f"{start:.4f}", f"{end:.4f}"  # a table's numbers keep six digits
                    yield alignment.name, tier, *names, *times, score, fit, int(is_known)
