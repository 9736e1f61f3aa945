"""The guesser for a lexicon: the shipped one, or one learnt on the spot if that can be trusted."""

from __future__ import annotations

from collections.abc import Sequence

from pyhmmk.corpus.speech import english
from pyhmmk.corpus.speech.lexicon import Lexicon
from pyhmmk.corpus.speech.notes import is_bracketed
from pyhmmk.evaluate.alignment import align
from pyhmmk.guess.guesser import LONGEST_WORD, Entry, Guesser, letters_of, train_guesser, unstressed
from pyhmmk.guess.pairing import Phones
from pyhmmk.model.dictionary import Dictionary

FEWEST_WORDS, MOST_WORDS = 200, 15_000
N_PASSES = 4
CHECKED_SHARE, MOST_CHECKED = 10, 300  # one word in so many is kept back, to try the guesser on
WORST_ERROR = 0.3


def guesser_for(lexicon: Lexicon) -> Guesser | None:
    if lexicon.adds_english:
        return Guesser.load(english.FOLDER)
    entries = teaching_entries(lexicon.dictionary)
    if len(entries) < FEWEST_WORDS:
        return None
    period = max(CHECKED_SHARE, len(entries) // MOST_CHECKED)
    checked = {word: lexicon.dictionary[word] for word, _ in entries[::period]}
    del entries[::period]
    guesser = train_guesser(_sample(entries), N_PASSES)
    return guesser if guesser and phone_error(guesser, checked) <= WORST_ERROR else None


def teaching_entries(dictionary: Dictionary) -> list[Entry]:
    """The likeliest pronunciation of each plain word, in the order of the words."""
    return [
        (word, max(dictionary[word], key=lambda said: said.probability).phones)
        for word in sorted(dictionary)
        if 0 < len(letters_of(word)) <= LONGEST_WORD
        and not (is_bracketed(word) or any(x.isdigit() or x in " .-_" for x in word))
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


def _sample(entries: list[Entry]) -> list[Entry]:
    """Evenly spaced."""
    n_kept = min(len(entries), MOST_WORDS)
    return [entries[at * len(entries) // n_kept] for at in range(n_kept)]
