# ruff: noqa: SIM905
"""Pronunciations made from those of other words: numerals, possessives, compounds and the like."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain, islice, product

from pyhmmk.corpus.speech.lexicon import PLAIN_MARKS, Lexicon, unaccented
from pyhmmk.corpus.speech.numerals import readings

Phones = tuple[str, ...]

MOST_VARIANTS, MOST_PER_READING = 24, 4
MOST_PARTS, LONGEST_INITIALISM = 12, 5
# In ARPAbet, X-SAMPA and the IPA, in lower case.
SIBILANTS = frozenset("s z sh zh ch jh ts dz \u0283 \u0292 t\u0283 d\u0292 \u02a7 \u02a4".split())
VOICELESS = frozenset("p t k c f th \u03b8 \u0294".split())
WEAK_VOWELS = ("IH0", "ih0", "IH", "ih", "\u026a", "I", "\u0259", "@", "ax")
VULGAR_FRACTION = re.compile("[\xbc-\xbe\u2150-\u215e]")
PART = re.compile(
    r"[$\xa3\u20ac]?\d+(?:[,.:]\d+)*(?:(?:st|nd|rd|th)\b)?|[^\W\d_][^\d&%@+_./:,-]*|[^_./:,-]"
)
# Combining classes of marks that are no sound: overlays, nuktas, viramas, tones and accents.
SILENT_MARKS = frozenset({1, 7, 8, 9, 107, 122, *range(200, 241)})


class Deriver:
    """`guess` gives the pronunciations of a plain word that cannot be derived, if any."""

    def __init__(
        self, lexicon: Lexicon, is_english: bool, guess: Callable[[str], list[Phones]]
    ) -> None:
        self.lexicon, self.is_english, self.guess = lexicon, is_english, guess

    def known(self, word: str) -> list[Phones]:
        key = self.lexicon.find(word)
        return [said.phones for said in self.lexicon.dictionary[key]] if key else []

    def spoken(self, phrases: Iterable[str]) -> list[Phones]:
        """Those of the phrases whose words are all known. Each has a variant before any has two."""
        ways = [_joined(list(map(self.known, phrase.split()))) for phrase in phrases]
        by_rank = (way[rank] for rank in range(MOST_PER_READING) for way in ways if rank < len(way))
        return list(dict.fromkeys(by_rank))[:MOST_VARIANTS]

    def variants(self, word: str) -> list[Phones]:
        if known := self.known(word):
            return known
        word = VULGAR_FRACTION.sub(lambda x: f" {x[0]}", word.translate(PLAIN_MARKS)).strip()
        word = unicodedata.normalize("NFKC", word)
        if self.is_english and (said := self._english(word)):
            return said
        parts = PART.findall(word)
        if 1 < len(parts) <= MOST_PARTS:
            return _joined([self._part(part, word) for part in parts], MOST_VARIANTS)
        if parts != [word] or any(unicodedata.category(x)[0] not in "LMP" for x in word):
            return []
        return self.guess(word)

    def initials(self, word: str) -> list[Phones]:
        """The names of its letters, if it may be read so."""
        is_likely = word.isupper() or len(word) == 1 or not re.search("(?i)[aeiouy]", word)
        if not (self.is_english and is_likely and word.isalpha()):
            return []
        names = [(self.known(f"{letter}.") or self.known(letter)[-1:])[:1] for letter in word]
        return _joined(names) if len(word) <= LONGEST_INITIALISM else []

    def _part(self, part: str, word: str) -> list[Phones]:
        """Beside a digit or a sign, as in A4 or R&B, letters are most often named."""
        is_code = "-" not in word and len(part) <= 2
        return list(dict.fromkeys((self.initials(part) if is_code else []) + self.variants(part)))

    def _english(self, word: str) -> list[Phones]:
        if said := self.spoken(readings(word)):
            return said + self.initials(word)  # XL and DC are not only numerals
        if len(word) > 2 and word.lower().endswith("'s") and "'" not in word[-3]:
            return list(filter(None, map(self._with_s, self.variants(word[:-2]))))
        if word.endswith("'"):
            return self.variants(word.rstrip("'"))
        bare = unaccented(word)
        return self.variants(bare) if bare != word and bare.isascii() else []

    def _with_s(self, stem: Phones) -> Phones:
        """Nothing, if the dictionary's alphabet is not one that we know."""
        s, z = ("s", "z") if "z" in self._phones else ("S", "Z")
        last = re.sub("[\u02b0-\u02ff\u0300-\u036f]", "", stem[-1].lower())
        ending: Phones
        if last in SIBILANTS:
            ending = (next((vowel for vowel in WEAK_VOWELS if vowel in self._phones), ""), z)
        else:
            ending = (s if last in VOICELESS else z,)
        return stem + ending if self._phones.issuperset(ending) else ()

    @cached_property
    def _phones(self) -> set[str]:
        variants = chain.from_iterable(self.lexicon.dictionary.values())
        shipped = {"S", "Z", "IH0"} if self.lexicon.adds_english else set()
        return shipped or {phone for said in variants for phone in said.phones}


def _joined(parts: Sequence[list[Phones]], most: int = MOST_PER_READING) -> list[Phones]:
    return [tuple(chain.from_iterable(choice)) for choice in islice(product(*parts), most)]


def spelling(word: str) -> Phones:
    """Its letters as phones. Korean syllables are taken apart."""
    letters = unicodedata.normalize("NFKC", word.replace("\u0130", "i").lower())
    apart = re.sub("[\uac00-\ud7a3]+", lambda x: unicodedata.normalize("NFD", x[0]), letters)
    return tuple(
        letter.replace("\u03c2", "\u03c3")  # Greek's final sigma
        for letter in apart
        if unicodedata.category(letter)[0] in "LM"
        and unicodedata.combining(letter) not in SILENT_MARKS
    )
