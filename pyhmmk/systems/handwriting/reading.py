"""Lines as pieces to search, and the search's results as text with boxes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.data.files import attempt
from pyhmmk.corpus.speech.records import Failure
from pyhmmk.corpus.writing.characters import as_on_line, order_on_line, tidy
from pyhmmk.corpus.writing.lines import Line
from pyhmmk.corpus.writing.loader import Tracer
from pyhmmk.decode.hypothesis import Hypothesis
from pyhmmk.errors import InputError
from pyhmmk.evaluate.transcripts import Compared, TranscriptScores
from pyhmmk.formats.scans.filled import Box
from pyhmmk.formats.scans.pages import Page
from pyhmmk.graph.engine import check_fit
from pyhmmk.model.arrays import Points
from pyhmmk.model.neural_net import Hybrid
from pyhmmk.model.ngram import END, START
from pyhmmk.parallel.workers import ordered_map
from pyhmmk.systems.folder import System
from pyhmmk.systems.passes import Heard, Passes, Piece

FRONT_END = "the model's front end"
LIST_FACTOR = 2  # on the language scale, or marks would stand in for badly written letters


def limits(system: System, has_list: bool) -> tuple[float, int]:
    """A beam and a number of states. A listed word cannot be mended letter by letter."""
    return (32.0, 3000) if has_list else (7.5, 200) if system.scorer else (12.0, 300)


class Placed(NamedTuple):
    """A character, or a word of a list, and its frames."""

    text: str
    start: int
    end: int
    confidence: float | None = None


class Pieces:
    """Each line's frames for a system. `ends` and `failures` fill as the lines are reached."""

    def __init__(self, system: System, lines: Sequence[Line], n_threads: int | None) -> None:
        assert system.front_end and system.front_end.writing
        self.front_end, self.settings = system.front_end, system.front_end.writing
        self._net, self._lines, self._n_threads = system.net_front_end, lines, n_threads
        self._system, self._tracer = system, Tracer(lines)
        self._needs_gaussians = not self._net
        self.ends: dict[int, Points] = {}
        self.failures: dict[int, Failure] = {}

    def of(self, numbers: Sequence[int]) -> Iterator[Piece]:
        made = ordered_map(partial(attempt, self._piece), numbers, self._n_threads)
        for number, piece in zip(numbers, made, strict=True):
            if isinstance(piece, InputError):
                self.failures[number] = Failure(self._lines[number].name, str(piece))
            else:
                yield piece

    def heard(self, passes: Passes, lattices: bool) -> Iterator[Heard]:
        """In order; but writer by writer, if the system adapts to them."""
        self._needs_gaussians = not self._net or bool(passes.settings.blend)
        adapts, groups = bool(passes.system.second_pass), dict[str, list[int]]()
        for number, line in enumerate(self._lines):
            groups.setdefault(line.writer * adapts, []).append(number)
        for numbers in groups.values():
            yield from passes.of_person(self.of(numbers), lattices, adapts)

    def _piece(self, number: int) -> Piece:
        statics, self.ends[number], *_ = self._tracer.traced(self._lines[number], self.settings)
        if not len(statics):
            return Piece(number, statics)
        frames, view, scorer = statics, self.front_end.view, self._system.scorer
        if self._needs_gaussians:
            if view and view.n_columns != statics.shape[1]:
                raise InputError(f"{FRONT_END} is damaged")
            frames = self.front_end.finished(statics).astype(np.float32, copy=False)
            check_fit(self._system.models, self.front_end.kind, frames.shape[1], FRONT_END)
        if isinstance(scorer, Hybrid):
            scorer.input.check(
                self.front_end.kind, (statics if self._net else frames).shape[1], FRONT_END
            )
        return Piece(number, frames, statics if self._net else None)


def text_of(best: Hypothesis, right_to_left: bool) -> str:
    written = "".join(word.name for word in best.words if word.name not in (START, END))
    return tidy("".join(as_on_line(written, right_to_left)))


def compared(lines: Sequence[Line], texts: Sequence[str]) -> TranscriptScores:
    pairs = zip(lines, texts, strict=True)
    return TranscriptScores(
        (Compared(line.name, line.writer, line.text.split(), text.split()) for line, text in pairs),
        as_written=True,
    )


def word_boxes(
    line: Line, placed: Sequence[Placed], ends: Points, right_to_left: bool
) -> list[Box]:
    """In the order of reading. The letters of a listed word share its frames evenly."""
    singles = [
        Placed(character, first, last, sure)
        for text, start, end, sure in placed
        for character, (first, last) in zip(text, _shared_out(start, end, len(text)), strict=True)
    ]
    order = order_on_line("".join(x.text for x in singles), right_to_left)
    if isinstance(page := line.source, Page):
        outline = page.lines[line.number].outline
        x, y = (
            np.clip(part(ends), np.ceil(max(part(outline).min(), 0)), np.floor(part(outline).max()))
            for part in (np.real, np.imag)
        )
        ends = x + 1j * y
    if line.image:
        ends = ends.round()
    elif line.is_y_down:
        ends = ends.conj()
    words, flat = [], [ends.real.ravel().tolist(), ends.imag.ravel().tolist()]
    for is_space, run in groupby((singles[at] for at in order), lambda x: x.text == " "):
        if not is_space:
            characters = list(run)
            frames = min(x.start for x in characters), max(x.end for x in characters)
            sure = [x.confidence for x in characters if x.confidence is not None]
            text = tidy("".join(x.text for x in characters))
            word = _box(Placed(text, *frames), flat)._replace(confidence=min(sure, default=None))
            words.append(word._replace(characters=tuple(_box(x, flat) for x in characters)))
    return words


def _shared_out(start: int, end: int, n_parts: int) -> Iterator[tuple[int, int]]:
    return pairwise(start + (end - start) * at // n_parts for at in range(n_parts + 1))


def _box(placed: Placed, ends: list[list[float]]) -> Box:
    xs, ys = (own[2 * placed.start : 2 * placed.end + 2] for own in ends)
    return Box(placed.text, min(xs), min(ys), max(xs), max(ys))
