"""Lines as pieces to search, and the search's results as text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from pyhmmk.corpus.failures import Failure, attempts
from pyhmmk.corpus.writing.characters import as_on_line, tidy
from pyhmmk.corpus.writing.lines import Line
from pyhmmk.corpus.writing.loader import Tracer
from pyhmmk.decode.hypothesis import Hypothesis
from pyhmmk.errors import InputError
from pyhmmk.evaluate.transcripts import Compared, TranscriptScores
from pyhmmk.graph.engine import check_fit
from pyhmmk.model.arrays import Points
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.model.neural_net import Hybrid
from pyhmmk.model.ngram import END, START, NGram
from pyhmmk.systems.folder import System
from pyhmmk.systems.passes import Heard, Passes, PassWeights, Piece

FRONT_END = "the model's front end"
LIST_FACTOR = 2  # on the language scale, or marks would stand in for badly written letters


def for_word_list(weights: Sequence[float]) -> tuple[float, float]:
    """From those for an n-gram of characters, whose penalty is for each character."""
    return LIST_FACTOR * weights[0], 0.0


def passes_for(
    system: System,
    language: tuple[Dictionary, NGram],
    has_list: bool,
    weights: PassWeights,
    n_threads: int | None,
) -> Passes:
    # A beam and a number of states. A listed word cannot be mended letter by letter.
    limits = (32.0, 3000) if has_list else (7.5, 200) if system.scorer else (12.0, 300)
    return Passes(system, *language, weights, n_threads, limits)


class Pieces:
    """Each line's frames for a system. `ends` and `failures` fill as the lines are reached."""

    def __init__(self, passes: Passes, lines: Sequence[Line]) -> None:
        self._passes, self._lines, self._tracer = passes, lines, Tracer(lines)
        self._has_net_frames = bool(passes.system.net_front_end)
        self.ends: dict[int, Points] = {}
        self.failures: dict[int, Failure] = {}

    def heard(self, lattices: bool) -> Iterator[Heard]:
        """In order; but writer by writer, if the system adapts to them."""
        adapts, groups = bool(self._passes.system.second_pass), dict[str, list[int]]()
        for number, line in enumerate(self._lines):
            groups.setdefault(line.writer * adapts, []).append(number)
        for numbers in groups.values():
            yield from self._passes.of_person(self._pieces(numbers), lattices, adapts)

    def _pieces(self, numbers: Sequence[int]) -> Iterator[Piece]:
        made = attempts(self._piece, numbers, self._passes.n_threads)
        for number, piece in zip(numbers, made, strict=True):
            if isinstance(piece, InputError):
                self.failures[number] = Failure(self._lines[number].name, str(piece))
            else:
                yield piece

    def _piece(self, number: int) -> Piece:
        system, front_end = self._passes.system, self._passes.system.front_end
        assert front_end and front_end.writing
        statics, self.ends[number], *_ = self._tracer.traced(self._lines[number], front_end.writing)
        if not len(frames := statics):
            return Piece(number, statics)
        if self._passes.weights.blend or not self._has_net_frames:  # the Gaussians are needed
            if front_end.view and front_end.view.n_columns != statics.shape[1]:
                raise InputError(f"{FRONT_END} is damaged")
            frames = front_end.finished(statics).astype(np.float32, copy=False)
            check_fit(system.models, front_end.kind, frames.shape[1], FRONT_END)
        piece = Piece(number, frames, statics if self._has_net_frames else None)
        if isinstance(system.scorer, Hybrid):
            system.scorer.input.check(front_end.kind, piece.scorer_frames.shape[1], FRONT_END)
        return piece


def text_of(best: Hypothesis, right_to_left: bool) -> str:
    written = "".join(word.name for word in best.words if word.name not in (START, END))
    return tidy("".join(as_on_line(written, right_to_left)))


def compared(lines: Sequence[Line], texts: Sequence[str]) -> TranscriptScores:
    pairs = zip(lines, texts, strict=True)
    return TranscriptScores(
        (Compared(line.name, line.writer, line.text.split(), text.split()) for line, text in pairs),
        as_written=True,
    )
