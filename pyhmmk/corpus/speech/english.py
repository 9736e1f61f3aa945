# ruff: noqa: SIM905
"""The English dictionary that ships with the package, searched as text: parsing it all is slow."""

from __future__ import annotations

import gzip
import zlib
from bisect import bisect_left
from functools import cache
from pathlib import Path

from pyhmmk.model.dictionary import Dictionary, Pronunciation

FOLDER = Path(__file__).parents[2] / "data" / "english"
DICTIONARY = FOLDER / "english.dict.gz"  # a word, a tab and its phones; in the order of the words
PHONES = """AA AE AH AO AW AY B CH D DH EH ER EY F G HH IH IY JH K L M N NG OW OY P R S SH T TH
    UH UW V W Y Z ZH""".split()
# They are a sixth of English text, and are not words of its neighbours.
COMMONEST_WORDS = frozenset(
    """the and that with you this they have what which were there would she his it from
    are not but say said""".split()
)


@cache
def _lines() -> list[str]:
    return gzip.decompress(DICTIONARY.read_bytes()).decode().splitlines()


def english_entry(word: str) -> list[Pronunciation]:
    """The pronunciations of a word in lower case, if it has any."""
    lines = _lines()
    first = bisect_left(lines, word, key=lambda line: line.partition("\t")[0])
    variants = []
    for at in range(first, len(lines)):
        found, _, phones = lines[at].partition("\t")
        if found != word:
            break
        variants.append(Pronunciation(tuple(phones.split())))
    return variants


def english_part(name: str) -> Dictionary:
    """A twentieth of the words is "test", which the shipped guesser never saw, and one is "dev"."""
    part: Dictionary = {}
    for word, _, phones in (line.partition("\t") for line in _lines()):
        if {0: "test", 1: "dev"}.get(zlib.crc32(word.encode()) % 20, "train") == name:
            part.setdefault(word, []).append(Pronunciation(tuple(phones.split())))
    return part
