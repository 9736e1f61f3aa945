"""Describing the words that a dictionary lacks."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Mapping

from pyhmmk.errors import listing

IGNORED = dict.fromkeys(map(ord, "\\'\"`\u2018\u2019\u200b\ufeff.,;:!?"))


def describe_missing(places: Mapping[str, str], known: Iterable[str]) -> str:
    """A line for each word: where it is used, and the known words that look like it."""
    alike: dict[str, list[str]] = {_folded(word): [] for word in places}
    for word in known:
        if (key := _folded(word)) in alike:
            alike[key].append(word)
    lines = []
    for word, place in places.items():
        near = [_shown(other, word) for other in alike[_folded(word)]]
        lines.append(f"\n  {word} ({place})" + (f"; did you mean {listing(near)}?" if near else ""))
    return "".join(lines)


def _folded(word: str) -> str:
    """Without case, accents, quotes, escapes and punctuation."""
    if not word.isascii():
        letters = unicodedata.normalize("NFKD", word)
        word = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return word.casefold().translate(IGNORED)


def _shown(known: str, sought: str) -> str:
    is_twin = unicodedata.normalize("NFC", known) == unicodedata.normalize("NFC", sought)
    return f"{known} in another Unicode form" if is_twin else known
