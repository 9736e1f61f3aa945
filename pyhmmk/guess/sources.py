"""The guesser for a lexicon: the shipped one, or one learnt on the spot if that can be trusted."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

import numpy as np

from pyhmmk.corpus.speech import english
from pyhmmk.corpus.speech.derived import Phones
from pyhmmk.corpus.speech.lexicon import Lexicon
from pyhmmk.corpus.speech.notes import is_bracketed
from pyhmmk.evaluate.alignment import align
from pyhmmk.guess.guesser import LONGEST_WORD, Entry, Guesser, letters_of, train_guesser, unstressed
from pyhmmk.model.dictionary import Dictionary

FEWEST_WORDS, EVEN_WORDS, MOST_WORDS = 200, 8000, 50_000
RUN_LENGTH, WORDS_PER_RUN = 5, 12
N_PASSES = 4
CHECKED_SHARE, MOST_CHECKED = 10, 300  # one word in so many is kept back, to try the guesser on
WORST_ERROR = 0.3
NOT_PLAIN = re.compile(r"[\d ._-]")


def guesser_for(lexicon: Lexicon, wanted: Iterable[str] = ()) -> Guesser | None:
    """Of a large dictionary, it learns the part that tells most about the wanted words."""
    if lexicon.adds_english:
        return Guesser.load(english.FOLDER)
    entries = teaching_entries(lexicon.dictionary)
    if len(entries) < FEWEST_WORDS:
        return None
    period = max(CHECKED_SHARE, len(entries) // MOST_CHECKED)
    checked = {word: lexicon.dictionary[word] for word, _ in entries[::period]}
    del entries[::period]
    guesser = train_guesser(_sample(entries, wanted), N_PASSES)
    return guesser if guesser and phone_error(guesser, checked) <= WORST_ERROR else None


def teaching_entries(dictionary: Dictionary) -> list[Entry]:
    """The likeliest pronunciation of each plain word, in the order of the words."""
    return [
        (word, max(dictionary[word], key=lambda said: said.probability).phones)
        for word in sorted(dictionary)
        if 0 < len(letters_of(word)) <= LONGEST_WORD
        and not (is_bracketed(word) or NOT_PLAIN.search(word))
    ]


def phone_error(guesser: Guesser, reference: Dictionary, counts_stress: bool = False) -> float:
    """Substitutions, deletions and insertions per phone, against each word's nearest variant."""

    def form(phones: Phones) -> Sequence[str]:
        return phones if counts_stress else list(map(unstressed, phones))

    nearest = [
        min(
            (align(form(said.phones), form(guess), nist=True).counts for said in variants),
            key=lambda counts: counts.errors,
        )
        for guess, variants in zip(guesser.guess(list(reference)), reference.values(), strict=True)
    ]
    return sum(counts.errors for counts in nearest) / sum(counts.n_labels for counts in nearest)


def _sample(entries: list[Entry], wanted: Iterable[str]) -> list[Entry]:
    """Some evenly spaced, and for each run of letters in the wanted words a few that have it."""
    if len(entries) <= EVEN_WORDS:
        return entries
    chosen = {at * len(entries) // EVEN_WORDS for at in range(EVEN_WORDS)}
    room = dict.fromkeys((run for word in wanted for run in _runs(word)), WORDS_PER_RUN)
    for at in np.random.default_rng(0).permutation(len(entries)).tolist():
        if len(chosen) == MOST_WORDS:
            break
        for run in room.keys() & _runs(entries[at][0]):
            chosen.add(at)
            room[run] -= 1
            if not room[run]:
                del room[run]
    return [entries[at] for at in sorted(chosen)]


def _runs(word: str) -> list[str]:
    """Single letters too, so that a rare one is met."""
    padded = f" {letters_of(word)} "
    return [*padded, *(padded[at : at + RUN_LENGTH] for at in range(len(padded) - RUN_LENGTH + 1))]
