"""Writing alignments as TextGrids, label files and tables."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import reduce
from zlib import crc32

from pyhmmk.align.records import AlignedWord, Alignment, Interval
from pyhmmk.files.writing import PathLike, file_named
from pyhmmk.formats import mlf
from pyhmmk.formats.htk_text import encode, write_lines
from pyhmmk.formats.labels import UNITS_PER_SECOND, HigherLabel, Label
from pyhmmk.formats.praat import textgrid
from pyhmmk.formats.tables.writing import write_table

PAUSE = "sil"
SCORE_COLUMNS = ("file", "tier", "level", "word", "phone", "start", "end", "score", "fit", "known")


def intervals(words: list[AlignedWord], phones: bool) -> list[Interval]:
    return [part for word in words for part in (word.phones if phones else [word.interval])]


def textgrid_path(folder: PathLike, name: str) -> str:
    return reduce(file_named, f"{name}.TextGrid".split("/"), os.fspath(folder))


def write_textgrid(folder: PathLike, alignment: Alignment) -> str:
    """Write FOLDER/<name>.TextGrid, and return its path."""
    path = textgrid_path(folder, alignment.name)
    tiers = [
        textgrid.Tier(
            f"{tier} - {level}" if tier else level,
            [textgrid.Span(i.start, i.end, i.label) for i in intervals(words, level == "phones")],
        )
        for tier, words in alignment.tiers.items()
        for level in ("words", "phones")
    ]
    textgrid.write_textgrid(path, tiers, float(alignment.duration))
    return path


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
    """Lines of name, channel, start, duration and label. The channel is the tier's number."""
    alignments = list(alignments)
    sources = _sources({alignment.name for alignment in alignments})
    lines = [
        f"{sources[alignment.name]} {channel} {start:.4f} {round(end, 4) - round(start, 4):.4f} "
        + re.sub(r"\s", "_", label)
        for alignment in alignments
        for channel, words in enumerate(alignment.tiers.values(), 1)
        for label, start, end, _, _ in intervals(words, phones)
    ]
    write_lines(path, lines)


def _sources(names: set[str]) -> dict[str, str]:
    """NIST's tools allow only ASCII letters, digits, - and _. Different names stay different."""

    def spelled(other: re.Match[str]) -> str:
        return "-" if other[0] == "/" else "_" if other[0].isascii() else f"u{ord(other[0]):04x}"

    sources = {name: re.sub(r"[^A-Za-z0-9_-]", spelled, name) for name in names}
    n_uses = Counter(sources.values())
    return {
        name: f"{source}-{crc32(encode(name)):08x}"
        if n_uses[source] > 1 and source != name
        else source
        for name, source in sources.items()
    }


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
