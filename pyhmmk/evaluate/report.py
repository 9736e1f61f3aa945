"""The text of HTK's reports, column for column, since people's scripts parse it."""

from __future__ import annotations

import os
import time
from array import array
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pyhmmk.evaluate.alignment import Counts, LabelAlignment
from pyhmmk.evaluate.confusion import Confusions

WIDTH, WIDTH_WITH_SPEAKERS, BOX_WIDTH = 67, 78, 61
MOST_FILES_NAMED = 5
RATES = " Corr    Sub    Del    Ins    Err"


def percent(part: int, whole: int) -> float:
    """In single precision, so that a figure ending in 5 rounds as it does in HTK."""
    if whole == 0:
        return part * float("inf")
    return array("f", [100 * part / whole])[0]


def bar(title: str = "", fill: str = "-", width: int = WIDTH) -> str:
    text = f" {title} " if title else ""
    return (fill * ((width - 1 - len(text)) // 2) + text).ljust(width, fill)


def _tail(text: str, width: int) -> str:
    return text if len(text) <= width else ">" + text[1 - width :]


def aligned_lines(alignment: LabelAlignment, reference_name: str, name: str) -> list[str]:
    pairs = [(wanted or "", got or "") for wanted, got in alignment.pairs()]
    wanted, got = (
        "".join(pair[side].ljust(max(map(len, pair)) + 1) for pair in pairs) for side in (0, 1)
    )
    return [f"Aligned transcription: {reference_name} vs {name}", f" LAB: {wanted}", f" REC: {got}"]


class HtkLayout(NamedTuple):
    sentence_word: str = "SENT"
    label_word: str = "WORD"
    width: int = WIDTH

    def heading(self, reference: str, files: Sequence[str]) -> Iterator[str]:
        yield bar("HTK Results Analysis", "=", self.width)
        yield f"  Date: {time.ctime()}"
        yield f"  Ref : {reference}"
        for index, path in enumerate(files[:MOST_FILES_NAMED]):
            yield f"  {'' if index else 'Rec':3} : {path}"

    def file_heading(self) -> Iterator[str]:
        yield bar("File Results", width=self.width)

    def file(self, name: str, counts: Counts) -> Iterator[str]:
        yield f"{os.path.basename(name)}:  {self._row(counts, 3)}"

    def speakers(self, speakers: Mapping[str, Counts]) -> Iterator[str]:
        yield bar("Speaker Results", width=self.width)
        yield "spkr: %Corr( %Acc )  [ Hits, Dels, Subs, Ins, #Words] %S.Corr [ #Sent ]"
        yield bar(width=self.width)
        for speaker, counts in sorted(speakers.items()):
            correct = percent(counts.n_correct_sentences, counts.n_sentences)
            yield f"{speaker}: {self._row(counts, 4)} {correct:6.2f} [N={counts.n_sentences:3}]"

    def overall(self, counts: Counts, *, after_speakers: bool = False) -> Iterator[str]:
        hits, deletions, substitutions, insertions, n_sentences, n_correct = counts
        yield bar("Overall Results", width=self.width)
        yield (
            f"{self.sentence_word}: %Correct={percent(n_correct, n_sentences):.2f} "
            f"[H={n_correct}, S={n_sentences - n_correct}, N={n_sentences}]"
        )
        yield (
            f"{self.label_word}: %Corr={percent(hits, counts.n_labels):.2f}, "
            f"Acc={percent(hits - insertions, counts.n_labels):.2f} "
            f"[H={hits}, D={deletions}, S={substitutions}, I={insertions}, N={counts.n_labels}]"
        )

    def ending(self) -> Iterator[str]:
        yield "=" * self.width

    @staticmethod
    def _row(counts: Counts, total_width: int) -> str:
        hits, deletions, substitutions, insertions = counts[:4]
        return (
            f"{percent(hits, counts.n_labels):6.2f}"
            f"({percent(hits - insertions, counts.n_labels):6.2f})  [H={hits:4}, D={deletions:3}, "
            f"S={substitutions:3}, I={insertions:3}, N={counts.n_labels:{total_width}}]"
        )


class NistLayout:
    width = WIDTH

    def heading(self, reference: str, files: Sequence[str]) -> Iterator[str]:
        yield f"    ,{'-' * BOX_WIDTH}."
        yield self._boxed(f"HTK Results Analysis at {time.ctime()}")
        yield self._boxed(f"Ref: {_tail(reference, BOX_WIDTH - 7)}")
        for index, path in enumerate(files[:MOST_FILES_NAMED]):
            yield self._boxed(f"{'' if index else 'Rec':3}: {_tail(path, BOX_WIDTH - 7)}")

    def file_heading(self) -> Iterator[str]:
        yield self._rule()
        yield self._boxed(f"     FILE       | {RATES}")

    def file(self, name: str, counts: Counts) -> Iterator[str]:
        yield self._rule()
        yield f"    | {_tail(os.path.basename(name), 15):>15} |{self._rates(counts)}        |"

    def speakers(self, speakers: Mapping[str, Counts]) -> Iterator[str]:
        yield self._rule()
        yield self._boxed(f"   SPKR | # Snt | {RATES}  S. Err")
        for speaker, counts in sorted(speakers.items()):
            yield self._rule()
            yield self._row(_tail(speaker, 7), counts)

    def overall(self, counts: Counts, *, after_speakers: bool = False) -> Iterator[str]:
        yield self._rule("=")
        if not after_speakers:
            yield self._boxed(f"          # Snt | {RATES}  S. Err")
            yield self._rule()
        yield self._row("Sum/Avg", counts)
        yield f"    `{'-' * BOX_WIDTH}'"

    def ending(self) -> Iterator[str]:
        yield from ()

    def _row(self, title: str, counts: Counts) -> str:
        wrong = percent(counts.n_sentences - counts.n_correct_sentences, counts.n_sentences)
        return f"    | {title:>7} | {counts.n_sentences:4}  |{self._rates(counts)} {wrong:6.2f} |"

    @staticmethod
    def _rates(counts: Counts) -> str:
        hits, deletions, substitutions, insertions = counts[:4]
        parts = (hits, substitutions, deletions, insertions, counts.errors)
        return "".join(f"{percent(part, counts.n_labels):7.2f}" for part in parts)

    @staticmethod
    def _boxed(text: str) -> str:
        return f"    | {text:{BOX_WIDTH - 1}}|"

    @staticmethod
    def _rule(fill: str = "-") -> str:
        return f"    |{fill * BOX_WIDTH}|"


def confusion_lines(
    confusions: Confusions, names: Sequence[str], width: int = WIDTH, name_height: int = 5
) -> Iterator[str]:
    """Only the rows and columns that hold something are shown, in the order of `names`."""
    counts = confusions.counts
    wanted, got = {pair[0] for pair in counts}, {pair[1] for pair in counts}
    n_labels = sum(count for (name, _), count in counts.items() if name is not None)
    columns = [name for name in names if name in got]
    yield bar("Confusion Matrix", width=width)
    height = max(1, min(name_height, max(map(len, names), default=1)))
    for place in range(height):
        letters = "".join(f"  {name[place : place + 1]:1} " for name in columns)
        yield f"     {letters}" + (" Del [ %c / %e]" if place == height - 1 else "")
    for name in names:
        if name in wanted:
            row = [counts[name, column] for column in columns]
            cells = "".join(f"{count:3} " if count < 100 else f"{count:4}" for count in row)
            line = f"{name[:4]:>4} {cells}{counts[name, None]:4}"
            if wrong := sum(row) - counts[name, name]:
                correct = 100 * counts[name, name] / sum(row)
                line += f" [{correct:4.1f}/{100 * wrong / n_labels:3.1f}]"
            yield line
    yield "Ins " + "".join(f"{counts[None, column]:4}" for column in columns)
