"""Networks of words for loops and n-grams."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.formats.slf import NULL
from pyhmmk.model.arrays import Doubles, Integers, Mask
from pyhmmk.model.ngram import (
    END,
    ENTER,
    EXIT,
    START,
    MatrixBigram,
    NGram,
    check_ends,
    check_has_ends,
)
from pyhmmk.model.words import WordNetwork

LARGEST_EXACT = 20_000_000  # arcs


def word_loop(
    words: Iterable[str], first: str | None = None, last: str | None = None
) -> WordNetwork:
    """One or more of the words, all equally likely, perhaps between `first` and `last`."""
    looped = [word for word in dict.fromkeys(words) if word != NULL]
    if not (n_words := len(looped)):
        raise InputError("a word loop needs at least one word")
    nodes, after = range(2, n_words + 2), n_words + 2
    return WordNetwork(
        [None if word == NULL else word for word in (first, None, *looped, None, last)],
        np.array([0, after, *[1] * n_words, *nodes, after], np.int32),
        np.array([1, 1, *nodes, *[after] * n_words, after + 1], np.int32),
        np.repeat([0.0, math.log(1 / n_words), 0.0], [2, n_words, n_words + 1]),
        0,
        after + 1,
    )


def bigram_network(
    model: NGram | MatrixBigram,
    first: str = ENTER,
    last: str = EXIT,
    *,
    without: Collection[str] = (),
) -> WordNetwork:
    """Sentences run from `first` to `last`; a matrix's are its own first and last words.

    A back-off model may have any order. Its network is as `ngram_network` gives it.
    """
    if isinstance(model, NGram):
        return ngram_network(model, first, last, without=without)
    kept = _kept(model.words, model.words[0], model.words[-1], without)
    words = [word for word, keep in zip(model.words, kept, strict=True) if keep]
    sources, targets = np.indices((len(words), len(words)), np.int32).reshape(2, -1)
    with np.errstate(divide="ignore"):
        scores = np.log(model.probabilities[np.ix_(kept, kept)]).ravel()
    end = len(words) - 1
    # As in HTK, a matrix allows no empty sentence.
    used = (targets != 0) & (sources != end) & ((sources != 0) | (targets != end))
    return _ordered(words, sources[used], targets[used], scores[used], 0, end)


def ngram_network(
    model: NGram, first: str = START, last: str = END, *, without: Collection[str] = ()
) -> WordNetwork:
    """A node for each history, and an arc for each n-gram and each back-off weight.

    As in HTK, a path may back off even where its n-gram is listed, so a sentence's best path can
    score more than the model gives it.
    """
    kept = _kept(model.words, first, last, without)
    start, end = model.numbers[first], model.numbers[last]
    nodes = np.arange(len(model.last_words), dtype=np.int32)
    parents, said = model.parents(nodes), model.last_words
    is_used, shorter = kept[said], np.zeros_like(nodes)  # `shorter` is the node's longest suffix
    is_used[0] = True
    # After a word, `places` is the longest history that matters, or else the word's own node.
    places, is_state = nodes.copy(), (np.diff(model.first_child) > 0) | (model.backoffs != 0)
    for order in range(2, model.order + 1):
        level = nodes[model.starts[order] : model.starts[order + 1]]
        history, word = parents[level], said[level]
        is_used[level] &= is_used[history] & (said[history] != end) & (word != start)
        state = model.trie.steps(shorter[history], word)[1]
        shorter[level] = np.where(state > 0, state, word + 1)
        is_own = is_state[level] & (word != end)
        places[level] = np.where(is_own, level, np.where(word == end, end + 1, shorter[level]))
    held = np.flatnonzero(is_used & (places == nodes))
    # Backing off to a word's node would say the word again, so a null node follows that one.
    backing = held[(held > 0) & (held != end + 1)]
    is_split = np.zeros(len(nodes), bool)
    is_split[shorter[backing]], is_split[0] = True, False
    split = np.flatnonzero(is_split)
    entries = np.zeros_like(nodes)
    entries[held] = np.arange(len(held))
    exits = entries.copy()
    exits[split] = len(held) + np.arange(len(split))
    grams = np.flatnonzero(is_used & (said != start) & (nodes > 0))
    sources = np.concatenate([exits[backing], exits[parents[grams]], entries[split]])
    targets = np.concatenate([exits[shorter[backing]], entries[places[grams]], exits[split]])
    stored = np.append(model.backoffs[backing], model.log_probabilities[grams])
    scores = np.append(stored, np.zeros(len(split))).astype(np.float64)
    words = [None, *(model.words[word] for word in said[held[1:]].tolist()), *[None] * len(split)]
    return _ordered(words, sources, targets, scores, entries[start + 1], entries[end + 1])


def exact_network(
    model: NGram, first: str = START, last: str = END, *, without: Collection[str] = ()
) -> WordNetwork:
    """One path for each sentence, with the model's own score. Only small models fit.

    A node is a word and the state after it, and has an arc to every word.
    """
    kept = _kept(model.words, first, last, without)
    start, end = model.numbers[first], model.numbers[last]
    kept[start] = False
    choices = np.flatnonzero(kept).tolist()
    nodes = [(start, int(model.trie.steps([0], [start])[1][0])), (end, 0)]
    numbers = {node: number for number, node in enumerate(nodes)}
    sources, targets, scores = [], [], []
    for source, (word, state) in enumerate(nodes):  # which grow meanwhile
        if word == end:
            continue
        if len(nodes) * len(choices) > LARGEST_EXACT:
            raise InputError(f"an exact network of this model has over {LARGEST_EXACT:,} arcs")
        steps, states = model.trie.steps([state] * len(choices), choices)
        for choice, after in zip(choices, states.tolist(), strict=True):
            node = choice, 0 if choice == end else after
            targets.append(numbers.setdefault(node, len(nodes)))
            if len(numbers) > len(nodes):
                nodes.append(node)
        sources.append(np.full(len(choices), source))
        scores.append(steps)
    words = [model.words[word] for word, _ in nodes]
    return _ordered(words, np.concatenate(sources), np.array(targets), np.concatenate(scores), 0, 1)


def _kept(words: list[str], first: str, last: str, without: Collection[str]) -> Mask:
    check_ends(first, last)
    dropped = {NULL, *without}
    check_has_ends(set(words) - dropped, first, last)
    return np.array([word not in dropped for word in words])


def _ordered(
    words: Sequence[str | None],
    sources: Integers,
    targets: Integers,
    scores: Doubles,
    start: int,
    end: int,
) -> WordNetwork:
    arcs = np.lexsort((sources, targets))
    ends = sources[arcs].astype(np.int32), targets[arcs].astype(np.int32)
    return WordNetwork(words, *ends, scores[arcs], int(start), int(end))
