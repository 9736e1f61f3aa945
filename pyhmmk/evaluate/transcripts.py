"""Word and character error rates of transcripts, counted as NIST's sclite counts them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from string import ascii_lowercase, ascii_uppercase
from typing import NamedTuple

from pyhmmk.errors import InputError, blaming
from pyhmmk.evaluate.alignment import Counts, LabelAlignment, Pair, align_as_sclite
from pyhmmk.evaluate.intervals import ratio_interval

LOWER_CASE = str.maketrans(ascii_uppercase, ascii_lowercase)
Pictures = Callable[[str], bytes | None]  # a JPEG of the line of this name, if it can be read


class Compared(NamedTuple):
    name: str
    speaker: str
    reference: Sequence[str]
    hypothesis: Sequence[str]


class Scored(NamedTuple):
    name: str
    speaker: str
    words: LabelAlignment  # of the words as they were written
    characters: Counts


class TranscriptScores:
    """A character is a code point, and the spaces between words are not counted. As in sclite, case
    is ignored from A to Z only; to ignore that of other letters, give both sides in lower case.

    With `as_written`, as is usual for handwriting, case and spaces count.

    Rates are fractions, which insertions can take above 1. The intervals are 95% ones that treat
    utterances as independent, or None with fewer than five. `confusions` counts the errors as
    (reference, hypothesis) pairs in lower case, with None for a gap.
    """

    def __init__(self, utterances: Iterable[Compared], as_written: bool = False) -> None:
        self.as_written, fold = as_written, str if as_written else _lower
        self.utterances = [_scored(each, fold, " " * as_written) for each in utterances]
        words = [each.words.counts for each in self.utterances]
        characters = [each.characters for each in self.utterances]
        self.words = reduce(Counts.plus, words, Counts())
        self.characters = reduce(Counts.plus, characters, Counts())
        if not self.characters.n_labels:
            raise InputError("the reference transcripts have no words, so there is no error rate")
        self.word_error = self.words.errors / self.words.n_labels
        self.character_error = self.characters.errors / self.characters.n_labels
        self.word_interval, self.character_interval = _interval(words), _interval(characters)
        self.by_speaker = dict.fromkeys(sorted({x.speaker for x in self.utterances}), Counts())
        self.confusions: Counter[Pair] = Counter()
        for each, counts in zip(self.utterances, words, strict=True):
            self.by_speaker[each.speaker] = self.by_speaker[each.speaker].plus(counts)
            for step, (wanted, got) in zip(each.words.steps, each.words.pairs(), strict=True):
                if step != "H":
                    self.confusions[wanted and fold(wanted), got and fold(got)] += 1

    def worst(self, n: int) -> list[Scored]:
        """Up to `n` utterances that have errors: by their number, and then by their rate."""
        wrong = [each for each in self.utterances if each.words.counts.errors]
        return sorted(wrong, key=lambda x: (-x.words.counts.errors, len(x.words.reference)))[:n]


def _scored(utterance: Compared, fold: Callable[[str], str], space: str) -> Scored:
    name, speaker, reference, hypothesis = utterance
    if isinstance(reference, str) or isinstance(hypothesis, str):
        raise InputError(f"{name}: expected lists of words, but got a string; split it")
    wanted, got = (" ".join(words).split() for words in (reference, hypothesis))
    with blaming(name):
        steps = align_as_sclite([*map(fold, wanted)], [*map(fold, got)]).steps
        characters = align_as_sclite(fold(space.join(wanted)), fold(space.join(got))).counts
    return Scored(name, speaker, LabelAlignment(wanted, got, steps), characters)


def _lower(text: str) -> str:
    return text.translate(LOWER_CASE)


def _interval(counts: list[Counts]) -> tuple[float, float] | None:
    return ratio_interval([each.errors for each in counts], [each.n_labels for each in counts])
