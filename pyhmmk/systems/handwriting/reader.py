"""From handwriting to text, or from known text to its boxes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from pyhmmk.corpus.failures import Failure, failure_list
from pyhmmk.corpus.writing.characters import as_on_line
from pyhmmk.corpus.writing.lines import Line, find_lines
from pyhmmk.decode.decoder import Decoder
from pyhmmk.decode.forced import pruning_for
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.evaluate.transcripts import TranscriptScores
from pyhmmk.files.reading import path_list
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.arpa import read_arpa
from pyhmmk.formats.native.records import from_json_data
from pyhmmk.formats.scans.filled import Box
from pyhmmk.graph.beams import NoPathError
from pyhmmk.graph.word_graph import Weights
from pyhmmk.model.ngram import END, START, UNKNOWN, NGram
from pyhmmk.model.words import WordNetwork
from pyhmmk.parallel.workers import Progress, ordered_map
from pyhmmk.systems.folder import System
from pyhmmk.systems.handwriting.boxes import TextSpan, word_boxes
from pyhmmk.systems.handwriting.language import Pairs, read_word_list, word_language
from pyhmmk.systems.handwriting.pieces import Pieces, compared, for_word_list, passes_for, text_of
from pyhmmk.systems.passes import Heard, Passes, PassWeights, Piece
from pyhmmk.systems.recogniser import Recogniser

SECTION = "handwriting"
LINES_AT_ONCE = 64  # that are aligned while their frames are at hand
MOST_UNLIKE, FEWEST_UNLIKE = 0.7, 15  # wrong characters in a transcript: their share, and number


class Habits(NamedTuple):
    """As stored."""

    pairs: Pairs
    words: Sequence[str] = ()  # the list that it was trained with


class Reading(NamedTuple):
    line: Line  # with its `name`, its `path` and any transcript
    text: str
    words: list[Box]


class HandwritingReader:
    """A model folder from `pyhmmk train --task transcribe`, or the system in one.

    `lm` is an ARPA file of characters, and `dictionary` a list of the words that may be read.
    Either replaces the model's own. `level` chooses among a UNIPEN file's segments.
    """

    def __init__(
        self,
        model: System | PathLike,
        *,
        lm: PathLike | None = None,
        dictionary: PathLike | Sequence[PathLike] = (),
        level: str | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.system = system = model if isinstance(model, System) else System.load(model)
        writing = system.front_end and system.front_end.writing
        if not (writing and system.dictionary and SECTION in system.sections):
            raise InputError("this needs a model that `pyhmmk train` made from handwriting")
        if lm and dictionary:
            raise InputError("give a language model or a word list, not both")
        self._habits = from_json_data(Habits, system.sections[SECTION], "the model's habits")
        if not all(0 < n < 1e15 for row in self._habits.pairs.values() for n in row.values()):
            raise InputError("the model's habits are damaged")
        self._characters, self._right_to_left = system.dictionary, writing.right_to_left
        self._level, self._n_threads = level, n_threads
        self._words = read_word_list(path_list(dictionary)) or (() if lm else self._habits.words)
        self._lm = read_character_model(lm) if lm else None

    @cached_property
    def _passes(self) -> Passes:
        dictionary, ngram = self._characters, self._lm or self.system.ngram
        if self._words:
            pairs = self._habits.pairs
            dictionary, ngram = word_language(self._words, dictionary, pairs, self._right_to_left)
        if not ngram:
            raise InputError("this model has no language model; give one, or a word list")
        language = dictionary, ngram if isinstance(ngram, NGram) else read_arpa(ngram)
        weights = PassWeights.of(self.system)
        if self._words and not self._habits.words:
            weights = PassWeights(
                for_word_list(weights.first), for_word_list(weights.last), weights.blend
            )
        return passes_for(self.system, language, bool(self._words), weights, self._n_threads)

    def transcribe(
        self, data: PathLike | Iterable[PathLike], *, with_confidences: bool = False
    ) -> list[Reading | Failure]:
        """Images of lines, ALTO and PAGE files, pen files, or folders of them."""
        lines, failures = find_lines(path_list(data), False, self._level)
        return [
            *self.readings(lines, with_boxes=True, with_confidences=with_confidences),
            *failures,
        ]

    def readings(
        self,
        lines: Sequence[Line],
        progress: Progress = lambda *_: None,
        *,
        with_boxes: bool = False,
        with_confidences: bool = False,
    ) -> Iterator[Reading | Failure]:
        """In order, each as soon as it and those before it are done."""
        pieces, n_given = Pieces(self._passes, lines), 0
        done: dict[int, Reading | Failure] = {}
        for heard in pieces.heard(with_confidences):
            line, ends, words = lines[heard.piece.item], pieces.ends.pop(heard.piece.item), []
            if with_boxes:
                placed = [TextSpan(x.output, x.start, x.end, sure) for x, sure in heard.written()]
                words = word_boxes(line, placed, ends, self._right_to_left)
            done[heard.piece.item] = Reading(line, text_of(heard.best, self._right_to_left), words)
            while result := done.pop(n_given, None) or pieces.failures.pop(n_given, None):
                progress("reading", n_given := n_given + 1, len(lines))
                yield result
        yield from (result for _, result in sorted((done | pieces.failures).items()))

    def evaluate(
        self, corpus: PathLike, progress: Progress = lambda *_: None
    ) -> tuple[TranscriptScores, list[Failure]]:
        """A line that cannot be read has all its characters wrong."""
        lines, failures = find_lines(path_list(corpus), True, self._level)
        scores, unread = self.scores(lines, progress)
        return scores, failures + unread

    def scores(
        self, lines: Sequence[Line], progress: Progress
    ) -> tuple[TranscriptScores, list[Failure]]:
        found = list(self.readings(lines, progress))
        if len(failures := [x for x in found if isinstance(x, Failure)]) == len(found):
            raise InputError(failure_list(failures))
        return compared(lines, [x.text if isinstance(x, Reading) else "" for x in found]), failures

    def align(self, corpus: PathLike | Iterable[PathLike]) -> list[Reading | Failure]:
        """The boxes of each transcript's words and characters."""
        lines, failures = find_lines(path_list(corpus), True, self._level)
        return [*self.alignments(lines), *failures]

    def alignments(self, lines: Sequence[Line]) -> list[Reading | Failure]:
        """A character that has no model may look like any other."""
        known = self._characters
        if unknown := sorted({x for line in lines for x in line.text} - known.keys()):
            warn(f"the model lacks {listing(map(repr, unknown))}, so those boxes are less exact")
        anything = [entry[0] for word, entry in known.items() if word not in (START, END)]
        recogniser = Recogniser(self.system, known | dict.fromkeys(unknown, anything))
        decoder, _ = recogniser.decoder_for(WordNetwork.chain([START, END]))
        pieces, done = Pieces(self._passes, lines), dict[int, Reading | Failure]()

        def aligned(heard: Heard) -> Reading | Failure:
            line, ends = lines[heard.piece.item], pieces.ends.pop(heard.piece.item)
            placed = _forced(decoder, heard.piece, as_on_line(line.text, self._right_to_left))
            if not placed:
                return Failure(line.name, f"{line.name}: the line is too short for its transcript")
            if _is_unlike(line, read := text_of(heard.best, self._right_to_left)):
                cause = f"it does not fit its transcript, and looks like {read!r}"
                return Failure(line.name, f"{line.name}: {cause}")
            return Reading(line, line.text, word_boxes(line, placed, ends, self._right_to_left))

        every = pieces.heard(lattices=False)
        while batch := list(islice(every, LINES_AT_ONCE)):
            results = ordered_map(aligned, batch, self._n_threads)
            done.update(zip((heard.piece.item for heard in batch), results, strict=True))
        return [result for _, result in sorted((done | pieces.failures).items())]


def _is_unlike(line: Line, read: str) -> bool:
    n_errors = compared([line], [read]).characters.errors
    return n_errors > max(MOST_UNLIKE * max(len(line.text), len(read)), FEWEST_UNLIKE)


def read_character_model(path: PathLike) -> NGram:
    ngram = read_arpa(path)
    if longer := [x for x in ngram.words if len(x) > 1 and x not in (START, END, UNKNOWN)]:
        raise InputError(
            f"{path} is not a model of characters, for it has {listing(longer)}; make one with "
            "`pyhmmk lm --characters`, or give a list of words as the dictionary"
        )
    return ngram


def _forced(decoder: Decoder, piece: Piece, characters: list[str]) -> list[TextSpan]:
    if not len(frames := piece.scorer_frames):
        return []
    network = decoder.compile(WordNetwork.chain([START, *characters, END]), Weights(), "words")
    try:
        words = decoder.search(frames, network, pruning_for(len(frames))).best().words
    except NoPathError:
        return []
    return [TextSpan(word.name, word.start, word.end) for word in words[1:-1]]
