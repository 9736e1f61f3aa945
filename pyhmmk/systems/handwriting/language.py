"""What a reader of handwriting may read: any characters, by an n-gram; or the words of a list."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import filterfalse, groupby, pairwise

import numpy as np

from pyhmmk.corpus.writing.characters import as_on_line, model_of, tidy_lines
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.files.text import read_text
from pyhmmk.files.writing import PathLike
from pyhmmk.model.dictionary import Dictionary, Pronunciation
from pyhmmk.model.ngram import END, START, Grams, NGram, assemble
from pyhmmk.train.ngrams import estimate_ngram

ORDER = 7
MOST_OF_ALL_ORDERS = 2_000_000  # characters; in a longer text, long n-grams must come twice
CAPITAL_SHARE, UNSEEN_PAIR = 0.05, 0.01
SEPARATORS, NUMBER = re.compile(r"[ ,;]+"), re.compile(r"[-+.e\d]*\d")
WORD = "word"
Pairs = dict[str, dict[str, int]]  # how often marks, words and the line's ends follow each other


def character_ngram(texts: Sequence[str], known: Collection[str], right_to_left: bool) -> NGram:
    """A character with no model divides its line in two."""
    unknown = re.compile(f"[^{re.escape(''.join(x for x in known if len(x) == 1))}]+")
    parts = [as_on_line(part, right_to_left) for text in texts for part in unknown.split(text)]
    least = (1, 1, 1, 2) if sum(map(len, parts)) > MOST_OF_ALL_ORDERS else ()
    return estimate_ngram(parts, ORDER, vocabulary=known, min_counts=least)


def read_lines(path: PathLike) -> list[str]:
    if not (lines := tidy_lines(read_text(path))):
        raise InputError(f"{path} has no text")
    return lines


def read_word_list(paths: Sequence[PathLike]) -> list[str]:
    """Blanks, commas or semicolons may divide them. A number after a word is taken as its count."""
    rows = (SEPARATORS.split(line) for path in paths for line in read_lines(path))
    fields = (x for first, *later in rows for x in (first, *filterfalse(NUMBER.fullmatch, later)))
    unquoted = (x[1:-1] if len(x) > 2 and x[0] == x[-1] == '"' else x for x in fields)
    return list(dict.fromkeys(filter(None, unquoted)))


def pairs_in(texts: Iterable[str], right_to_left: bool) -> Pairs:
    pairs: dict[str, Counter[str]] = {}
    for text in texts:
        runs = groupby(as_on_line(text, right_to_left), _is_letter)
        kinds = [kind for is_word, run in runs for kind in ([WORD] if is_word else run)]
        for first, second in pairwise([START, *kinds, END]):
            pairs.setdefault(first, Counter())[second] += 1
    return {first: dict(counts) for first, counts in pairs.items()}


def _is_letter(character: str) -> bool:
    return unicodedata.category(character)[0] in "LM"


def word_language(
    listed: Sequence[str], characters: Dictionary, pairs: Pairs, right_to_left: bool
) -> tuple[Dictionary, NGram]:
    """Equally likely words. Spaces, digits and punctuation stand between them as in training."""
    if lacking := [word for word in listed if not characters.keys() >= set(word)]:
        if len(lacking) > len(listed) / 2:
            raise InputError(f"the model lacks characters of most of the words: {listing(lacking)}")
        warn(f"the model lacks characters of these words, which are left out: {listing(lacking)}")
    shares = dict.fromkeys(listed, 1.0)
    if " " in characters:  # any word may open a sentence
        shares = {x[0].upper() + x[1:]: CAPITAL_SHARE for x in listed} | shares
    shares = {x: share for x, share in shares.items() if characters.keys() >= set(x)}
    others = {x: entry for x, entry in characters.items() if len(x) == 1 and not _is_letter(x)}
    words = {
        "".join(spelt): share
        for word, share in shares.items()
        if (spelt := as_on_line(word, right_to_left)) and word not in (*others, START, END)
    }
    spellings = {word: [Pronunciation(tuple(map(model_of, word)))] for word in words}
    ends = {word: characters[word] for word in (START, END)}
    return ends | others | spellings, _word_bigram(words, list(others), pairs)


def _word_bigram(words: Mapping[str, float], marks: list[str], pairs: Pairs) -> NGram:
    """The unigrams are what follows a word, so only the marks need bigrams."""
    kinds = [START, END, *marks, WORD]
    counts = np.array([[pairs.get(x, {}).get(y, 0) for y in kinds] for x in kinds]) + UNSEEN_PAIR
    logs = np.log(counts / counts.sum(axis=1, keepdims=True))
    n_marks, shares = len(kinds) - 1, np.array(list(words.values()))
    unigrams = np.append(logs[-1, :-1], logs[-1, -1] + np.log(shares / shares.sum()))
    backoffs = np.pad(logs[:-1, -1] - logs[-1, -1], (0, len(words)))
    listed = np.array(
        [(x, y) for x in range(n_marks) if x != 1 for y in range(1, n_marks)], np.int32
    )
    singles = Grams(np.arange(len(unigrams), dtype=np.int32)[:, None], unigrams, backoffs)
    bigrams = Grams(listed, logs[tuple(listed.T)], np.zeros(len(listed)))
    return assemble([*kinds[:-1], *words], [singles, bigrams])
