"""Aligning recognised labels with their reference, and counting the errors."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pyhmmk.errors import InputError
from pyhmmk.formats.labels import strip_context
from pyhmmk.kernels.edit_distance import edit_script

MOST_LABELS = 100_000  # in one sentence; the time to align grows with the square
NULL_CLASS = "???"
GAPS_SWAPPED = bytes.maketrans(b"DI", b"ID")

Pair = tuple[str | None, str | None]  # a reference and a recognised label; None is a gap


class Counts(NamedTuple):
    """The outcome for one sentence, or for several."""

    hits: int = 0
    deletions: int = 0
    substitutions: int = 0
    insertions: int = 0
    n_sentences: int = 0
    n_correct_sentences: int = 0

    def plus(self, other: Counts) -> Counts:
        return Counts(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))

    @property
    def n_labels(self) -> int:
        """In the reference."""
        return self.hits + self.deletions + self.substitutions

    @property
    def errors(self) -> int:
        return self.deletions + self.substitutions + self.insertions

    @property
    def accuracy(self) -> float:
        """(H - I) / N as a fraction; NaN with no reference labels."""
        return (self.hits - self.insertions) / self.n_labels if self.n_labels else float("nan")


class LabelAlignment(NamedTuple):
    reference: Sequence[str]
    hypothesis: Sequence[str]
    steps: str  # a letter each: H hit, D deletion, S substitution, I insertion

    @property
    def counts(self) -> Counts:
        hits, deletions, substitutions, insertions = map(self.steps.count, "HDSI")
        return Counts(hits, deletions, substitutions, insertions, 1, int(hits == len(self.steps)))

    def pairs(self) -> Iterator[Pair]:
        reference, hypothesis = iter(self.reference), iter(self.hypothesis)
        for step in self.steps:
            yield (
                None if step == "I" else next(reference),
                None if step == "D" else next(hypothesis),
            )


def align(
    reference: Sequence[str], hypothesis: Sequence[str], *, nist: bool = False
) -> LabelAlignment:
    """A substitution costs 10 and a gap 7, or with `nist` 4 and 3. Ties fall as in HResults."""
    steps = edit_script(*_coded(reference, hypothesis), nist)
    return LabelAlignment(reference, hypothesis, steps.decode())


def align_as_sclite(reference: Sequence[str], hypothesis: Sequence[str]) -> LabelAlignment:
    """NIST's costs, and its ties too, which can change the number of errors.

    Going back from the end, sclite prefers the diagonal, then an insertion, then a deletion.
    The kernel puts deletions before insertions, so the two sides change places.
    """
    steps = edit_script(*_coded(hypothesis, reference), True, diagonal_first=True)
    return LabelAlignment(reference, hypothesis, steps.translate(GAPS_SWAPPED).decode())


def _coded(reference: Sequence[str], hypothesis: Sequence[str]) -> tuple[array[int], array[int]]:
    if (length := max(len(reference), len(hypothesis))) > MOST_LABELS:
        raise InputError(f"{length} labels exceed the limit of {MOST_LABELS} a sentence; split it")
    codes: dict[str, int] = {}
    wanted, got = (
        array("i", [codes.setdefault(name, len(codes)) for name in names])
        for names in (reference, hypothesis)
    )
    return wanted, got


class NameNormaliser:
    """What is done to names before they are compared: contexts, then classes, then case.

    `equivalences` are (class, member) pairs, applied from the last to the first. Members of the
    null class are dropped.
    """

    def __init__(
        self,
        equivalences: Iterable[tuple[str, str]] = (),
        *,
        null_class: str = NULL_CLASS,
        strip_contexts: bool = False,
        ignore_case: bool = False,
    ) -> None:
        self._classes: dict[str, str] = {}
        for name, member in equivalences:
            self._classes[member] = self._classes.get(name, name)
        self._null_class = null_class
        self._strip_contexts = strip_contexts
        self._ignore_case = ignore_case

    def name(self, name: str) -> str | None:
        if self._strip_contexts:
            name = strip_context(name)
        name = self._classes.get(name, name)
        if name == self._null_class:
            return None
        return name.upper() if self._ignore_case else name

    def __call__(self, names: Iterable[str]) -> list[str]:
        return [name for name in map(self.name, names) if name is not None]
