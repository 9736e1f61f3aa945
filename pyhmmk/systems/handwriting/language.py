"""What a reader of handwriting may read: any characters, by an n-gram; or the words of a list."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from pyhmmk.corpus.writing.characters import as_on_line, model_of, tidy
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.files.text import read_text
from pyhmmk.files.writing import PathLike
from pyhmmk.model.dictionary import Dictionary, Pronunciation
from pyhmmk.model.ngram import END, START, Grams, NGram, assemble
from pyhmmk.train.ngrams import estimate_ngram

ORDER = 7
MOST_OF_ALL_ORDERS = 2_000_000  # characters; in a longer text, long n-grams must come twice
CAPITAL_SHARE, MARK_SHARE, TOUCHING = 0.05, 0.1, 1e-4


def character_ngram(texts: Sequence[str], known: Collection[str], right_to_left: bool) -> NGram:
    """A character with no model divides its line in two."""
    unknown = re.compile(f"[^{re.escape(''.join(x for x in known if len(x) == 1))}]+")
    parts = [as_on_line(part, right_to_left) for text in texts for part in unknown.split(text)]
    least = (1, 1, 1, 2) if sum(map(len, parts)) > MOST_OF_ALL_ORDERS else ()
    return estimate_ngram(parts, ORDER, vocabulary=known, min_counts=least)


def read_lines(path: PathLike) -> list[str]:
    if not (lines := list(filter(None, map(tidy, read_text(path).split("\n"))))):
        raise InputError(f"{path} has no text")
    return lines


def read_word_list(paths: Sequence[PathLike]) -> list[str]:
    """The first word of each line, so that counts or phones may follow."""
    return list(dict.fromkeys(line.split()[0] for path in paths for line in read_lines(path)))


def following_words(texts: Iterable[str]) -> list[float]:
    """How often a run of letters is followed by a space, the line's end, and anything else."""
    counts = Counter(x for text in texts for x in re.findall(r"[^\W\d_](?![^\W\d_])(.?)", text))
    shares = np.array([counts.pop(" ", 0), counts.pop("", 0), counts.total()]) + 0.5
    return (shares / shares.sum()).tolist()


def word_language(
    listed: Sequence[str], characters: Dictionary, following: Sequence[float], right_to_left: bool
) -> tuple[Dictionary, NGram]:
    """Equally likely words. Spaces, digits and punctuation may stand between them."""
    if lacking := [word for word in listed if not characters.keys() >= set(word)]:
        if len(lacking) > len(listed) / 2:
            raise InputError(f"the model lacks characters of most of the words: {listing(lacking)}")
        warn(f"the model lacks characters of these words, which are left out: {listing(lacking)}")
    shares = dict.fromkeys(listed, 1.0)
    if " " in characters:  # any word may open a sentence
        shares = {x[0].upper() + x[1:]: CAPITAL_SHARE for x in listed} | shares
    shares = {x: share for x, share in shares.items() if characters.keys() >= set(x)}
    others = {x: own for x, own in characters.items() if not x.isalpha() and x not in (START, END)}
    words = {
        "".join(spelt): share
        for word, share in shares.items()
        if (spelt := as_on_line(word, right_to_left)) and word not in (*others, START, END)
    }
    spellings = {word: [Pronunciation(tuple(map(model_of, word)))] for word in words}
    ends = {word: characters[word] for word in (START, END)}
    return ends | others | spellings, _word_bigram(words, list(others), *following)


def _word_bigram(
    words: Mapping[str, float], marks: list[str], space: float, end: float, other: float
) -> NGram:
    """Words seldom touch. So their unigrams are low, and marks back off to them with a gain."""
    names = [START, END, *marks, *words]
    numbers = np.arange(len(names), dtype=np.int32)
    is_word, per_share = numbers >= len(marks) + 2, TOUCHING / max(sum(words.values()), 1)
    of_marks = [1e-30, 1, *(1 if mark == " " else 1 / len(marks) for mark in marks)]
    unigrams = np.log([*of_marks, *(per_share * share for share in words.values())])
    backoffs = np.log(np.where(is_word, other, 1 / TOUCHING))
    after_word = {1: end} | ({names.index(" "): space} if " " in marks else {})
    after_mark = {at: MARK_SHARE * share for at, share in enumerate(of_marks) if at}
    pairs, logs = [], []
    for firsts, seconds in (
        (numbers[~is_word & (numbers != 1)], after_mark),
        (numbers[is_word], after_word),
    ):
        pairs.append([firsts.repeat(len(seconds)), np.tile(list(seconds), len(firsts))])
        logs.append(np.tile(np.log(list(seconds.values())), len(firsts)))
    joined = np.ascontiguousarray(np.hstack(pairs).T, np.int32)
    bigrams = Grams(joined, np.concatenate(logs), np.zeros(len(joined)))
    return assemble(names, [Grams(numbers[:, None], unigrams, backoffs), bigrams])
