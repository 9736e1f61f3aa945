"""Characters as the units of handwriting: their order on the line, and their models' names."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from pyhmmk.model.dictionary import Dictionary, Pronunciation
from pyhmmk.model.ngram import END, START

MARGIN, SPACE = "sil", "space"  # models
DIRECTIONS = {"L": "L", "R": "R", "AL": "R", "EN": "1", "AN": "1", "CS": ".", "NSM": "'"}
# A stretch that runs against the line, in those classes.
AGAINST = {False: re.compile(r"R(?:[^L]*R)?"), True: re.compile(r"L(?:[^R]*L)?|1(?:\.?1)*")}
# Controls, marks of direction, and what XML cannot hold. Joiners stay, since they change shapes.
UNWRITTEN = re.compile(
    "[\0-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u061c\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069"
    "\ud800-\udfff\ufeff\ufffe\uffff]"
)


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", UNWRITTEN.sub("", text)).split())


def tidy_lines(text: str) -> list[str]:
    """Those that are not blank."""
    return list(filter(None, map(tidy, text.split("\n"))))


def is_right_to_left(texts: Iterable[str]) -> bool:
    counts = Counter(_classes("".join(texts)))
    return counts["R"] > counts["L"]


def order_on_line(text: str, right_to_left: bool) -> list[int]:
    """The characters' places in the text, as they follow on the page; and the other way too.

    Numbers, and words of the other direction, are turned round.
    """
    order = list(range(len(text)))
    for match in AGAINST[right_to_left].finditer(_classes(text)):
        order[match.start() : match.end()] = reversed(range(*match.span()))
    return order


def as_on_line(text: str, right_to_left: bool) -> list[str]:
    return [text[at] for at in order_on_line(text, right_to_left)]


def model_of(character: str) -> str:
    """A name that needs no quotes in any of HTK's files."""
    if character in (START, END, " "):
        return SPACE if character == " " else MARGIN
    is_plain = character.isascii() and character.isalpha()
    return character if is_plain else f"u{ord(character):04x}"


def character_dictionary(characters: Iterable[str]) -> Dictionary:
    ends: Dictionary = {word: [Pronunciation((MARGIN,), "")] for word in (START, END)}
    return ends | {x: [Pronunciation((model_of(x),))] for x in sorted(set(characters))}


def _classes(text: str) -> str:
    return "".join(DIRECTIONS.get(unicodedata.bidirectional(x), " ") for x in text)
