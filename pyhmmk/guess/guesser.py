"""Two taggers: one labels each letter with the phones it spells, and one adds their stress."""

from __future__ import annotations

import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.speech.derived import Phones
from pyhmmk.corpus.speech.lexicon import folded
from pyhmmk.files.writing import PathLike
from pyhmmk.graph.transcripts import STRESSED
from pyhmmk.guess.pairing import chunk_sizes
from pyhmmk.kernels.tagging import Tokens
from pyhmmk.tagger.encoders import DictionaryEncoder
from pyhmmk.tagger.files import read_tagger, write_tagger
from pyhmmk.tagger.model import Tagger
from pyhmmk.tagger.training import TaggerSettings, train_tagger

Entry = tuple[str, Phones]

FILES = ("sounds.tagger.gz", "stress.tagger.gz")
LONGEST_WORD = 40
# The letters before and after a letter that make up each of its features. They are named by place.
WINDOWS = [(before, after) for before in range(5) for after in range(5) if before + after <= 4] + [
    (2, 3),
    (3, 2),
]
NAMED_WINDOWS = [(chr(ord("A") + at), 4 - x, 5 + y) for at, (x, y) in enumerate(WINDOWS)]
RAREST_CHUNK = 1 / 5000  # of the words; the search takes time as the square of the chunks kept
MOST_CHUNKS = 500
USE_POWER, STEPS_IN_MEDIAN = 0.2, 4  # of pruning and of rounding


def letters_of(word: str) -> str:
    """Accents and the parts of Korean syllables count as letters, so that fewer are rare."""
    return unicodedata.normalize("NFD", folded(word))


class Guesser(NamedTuple):
    sounds: Tagger
    stress: Tagger | None  # for ARPAbet's digits, which as part of the chunks would be slow

    @classmethod
    def load(cls, folder: PathLike) -> Guesser:
        return cls(*(read_tagger(os.path.join(folder, name)) for name in FILES))

    def save(self, folder: PathLike) -> None:
        for name, tagger in zip(FILES, self, strict=True):
            assert tagger
            write_tagger(os.path.join(folder, name), tagger)

    def can_read(self, word: str) -> bool:
        """Whether it has met all these letters."""
        assert isinstance(self.sounds.encoder, DictionaryEncoder)
        letters, known = letters_of(word), self.sounds.encoder.numbers
        return 0 < len(letters) <= LONGEST_WORD and all(f"A{x}" in known for x in letters)

    def guess(self, words: Sequence[str], ending: str = "") -> list[Phones]:
        """Each word's phones, as they would be if this ending followed. There may be none."""
        spellings = [letters_of(word) for word in words]
        chunks = self.sounds.tag([_Letters(word + ending) for word in spellings])
        said = [" ".join(x[: len(word)]).split() for word, x in zip(spellings, chunks, strict=True)]
        if self.stress:
            marks = self.stress.tag(list(map(_vowel_features, spellings, said)))
            for phones, digits in zip(said, marks, strict=True):
                for at, digit in zip(_vowel_places(phones), digits, strict=True):
                    phones[at] += digit
        return list(map(tuple, said))


def train_guesser(entries: Sequence[Entry], n_passes: int) -> Guesser | None:
    """None if no word's letters can be paired with its phones."""
    names = {phone: unstressed(phone) for phone in {x for _, phones in entries for x in phones}}
    plain = [(letters_of(word), tuple(names[x] for x in phones)) for word, phones in entries]
    chunks = {
        at: [" ".join(plain[at][1][a:b]) for a, b in pairwise(accumulate(sizes, initial=0))]
        for at, sizes in chunk_sizes(plain).items()
    }
    counts = Counter(chain.from_iterable(chunks.values())).most_common(MOST_CHUNKS)
    usual = {chunk for chunk, count in counts if count >= RAREST_CHUNK * len(chunks)}
    if not (kept := [at for at in chunks if usual.issuperset(chunks[at])]):
        return None
    settings = TaggerSettings(max_passes=n_passes, mark_ends=False, share_types=False)
    letters = [_Letters(plain[at][0]) for at in kept]
    sounds, _ = train_tagger(letters, [chunks[at] for at in kept], settings)
    marks = [[entries[at][1][x][2:] for x in _vowel_places(plain[at][1])] for at in kept]
    if not any(map(any, marks)):
        return Guesser(sounds, None)
    stress, _ = train_tagger([_vowel_features(*plain[at]) for at in kept], marks, settings)
    return Guesser(sounds, stress)


@cache
def unstressed(phone: str) -> str:
    return phone[:-1] if STRESSED.fullmatch(phone) else phone


class _Letters:
    """A word as a sentence of the tagger. Features are made as they are read, to save memory."""

    def __init__(self, word: str) -> None:
        self.word = word

    def __len__(self) -> int:
        return len(self.word)

    def __iter__(self) -> Iterator[list[str]]:
        word, padded = self.word, f"    {self.word}    "
        for at, letter in enumerate(word):
            yield [
                *[name + padded[at + start : at + stop] for name, start, stop in NAMED_WINDOWS],
                f"<{letter}{word[:2]}",
                f">{letter}{word[-2:]}",
                f"={letter}{min(len(word) - at, 9)}{word[-3:]}",
            ]


def _vowel_places(phones: Sequence[str]) -> list[int]:
    return [at for at, phone in enumerate(phones) if unstressed(phone + "0") == phone]


def _vowel_features(word: str, phones: Sequence[str]) -> list[list[str]]:
    padded, places = ["", *phones, "", ""], _vowel_places(phones)
    return [
        [
            f"A{phones[at]}",
            f"B{padded[at]} {phones[at]} {padded[at + 2]}",
            f"C{phones[at]} {padded[at + 2]} {padded[at + 3]}",
            f"D{phones[at]} {number} {len(places)}",
            f"E{len(places) - number} {word[-2:]}",
            f"F{len(places) - number} {word[-4:]}",
            f"G{number} {word[:3]}",
            f"H{number} {' '.join(phones[place] for place in places[:4])}",
        ]
        for number, at in enumerate(places)
    ]


def pruned(guesser: Guesser, entries: Sequence[Entry], n_sounds: int, n_stress: int) -> Guesser:
    """With so many weights in each tagger, to be stored. The entries show which are most used."""
    assert guesser.stress
    words = [letters_of(word) for word, _ in entries]
    plain = [list(map(unstressed, phones)) for _, phones in entries]
    return Guesser(
        _pruned(guesser.sounds, list(map(_Letters, words)), n_sounds),
        _pruned(guesser.stress, list(map(_vowel_features, words, plain)), n_stress),
    )


def _pruned(tagger: Tagger, sentences: Sequence[object], n_weights: int) -> Tagger:
    """The features are put in order, and the weights made small whole numbers, to pack well."""
    assert isinstance(tagger.encoder, DictionaryEncoder)
    names = np.array(list(tagger.encoder.numbers))
    starts, ids, values = tagger.weights.arrays()
    assert values is not None
    uses = np.bincount(tagger.encoder.encode(sentences).arrays()[1], minlength=len(names))
    rows = np.repeat(np.arange(len(names)), np.diff(starts))
    kept = np.argsort(-abs(values) * uses[rows] ** USE_POWER, kind="stable")[:n_weights]
    kept = kept[np.lexsort([ids[kept], names[rows[kept]]])]
    kept_names, firsts = np.unique(names[rows[kept]], return_index=True)
    step = np.median(abs(values[kept])) / STEPS_IN_MEDIAN
    rounded = np.round(values[kept] / step)
    return tagger._replace(
        encoder=DictionaryEncoder(kept_names.tolist()),
        weights=Tokens(np.append(firsts, len(kept)), ids[kept], rounded, len(tagger.tags)),
        transitions=np.round(tagger.transitions / step),
        scale=float(tagger.scale * step),
    )
