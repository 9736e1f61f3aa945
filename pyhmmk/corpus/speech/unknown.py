"""The words that a dictionary lacks, and the entries that they may be slips for."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from pyhmmk.corpus.speech.lexicon import Lexicon, folded, unaccented
from pyhmmk.corpus.speech.records import Item
from pyhmmk.errors import listing, warn

MOST_NEAR_MATCHES = 3
LONGEST_NEAR_MATCH = 40


class UnknownWord(NamedTuple):
    word: str
    n_uses: int
    example: str  # the name of an item that has it
    near_matches: list[str]


def warn_of_unknown(items: Iterable[Item], lexicon: Lexicon) -> None:
    if unknown := describe_unknown(items, lexicon):
        warn(f"words not in the dictionary: {listing(f'{word} ({n})' for word, n, *_ in unknown)}")


def describe_unknown(items: Iterable[Item], lexicon: Lexicon) -> list[UnknownWord]:
    """Commonest first. Spellings that differ only in case count as one word."""
    counts: Counter[str] = Counter()
    first: dict[str, tuple[str, str]] = {}
    for item in items:
        for passage in item.passages:
            for text, key in passage.tokens:
                if key is None:
                    counts[word := folded(text)] += 1
                    first.setdefault(word, (text, item.name))
    near = _near_matches(counts, lexicon) if counts else {}
    return [
        UnknownWord(first[word][0], counts[word], first[word][1], near.get(word, []))
        for word in sorted(counts, key=lambda word: (-counts[word], word))
    ]


def _near_matches(words: Iterable[str], lexicon: Lexicon) -> dict[str, list[str]]:
    """Entries that equal a word once accents, and at most one letter of each, are taken away."""
    from difflib import SequenceMatcher

    sought = defaultdict(list)
    for word in words:
        if any(map(str.isalpha, word)) and len(word) <= LONGEST_NEAR_MATCH:
            for form in _shortened(word):
                sought[form].append(word)
    found = defaultdict(set)
    for entry in lexicon.dictionary:
        for form in sought.keys() & _shortened(folded(entry)):
            for word in sought[form]:
                found[word].add(entry)

    def ranked(word: str) -> list[str]:
        likeness = {
            entry: SequenceMatcher(None, unaccented(word), unaccented(folded(entry))).ratio()
            for entry in sorted(found[word])
        }
        return sorted(likeness, key=lambda entry: -likeness[entry])[:MOST_NEAR_MATCHES]

    return {word: ranked(word) for word in found}


def _shortened(word: str) -> list[str]:
    bare = unaccented(word)
    cuts = range(len(bare)) if 2 < len(bare) <= LONGEST_NEAR_MATCH else ()
    return [bare, *(bare[:cut] + bare[cut + 1 :] for cut in cuts)]
