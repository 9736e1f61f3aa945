"""A dictionary and an n-gram, as the arrays of a prefix tree."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from pyhmmk.errors import InputError, listing, warn
from pyhmmk.graph.contexts import Context, Contexts
from pyhmmk.graph.transcripts import PAUSE
from pyhmmk.graph.word_graph import Weights
from pyhmmk.kernels import prefix_tree as kernel
from pyhmmk.kernels.phone_outlook import PhoneOutlook
from pyhmmk.model.arrays import Doubles, Indices, Mask
from pyhmmk.model.dictionary import Dictionary, Pronunciation
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.ngram import CLOSINGS, OPENINGS, UNKNOWNS, NGram

TAILS = "sp", "SP"
MOST_PHONES, MOST_TRIPHONES = 300, 1 << 27


class Leaf(NamedTuple):
    word: str
    variant: int
    said: Pronunciation
    number: int  # in the n-gram, or what the kernel has in its place


class WordTree(NamedTuple):
    kernel: kernel.PrefixTree
    outlook: PhoneOutlook
    ngram: NGram
    weights: Weights
    leaves: list[Leaf]  # the first is the end of the utterance
    numbers: Indices
    penalties: Doubles


def sentence_ends(ngram: NGram) -> tuple[str, str]:
    for ends in zip(OPENINGS, CLOSINGS, strict=True):
        if all(word in ngram.numbers for word in ends):
            return ends
    raise InputError("the language model has no <s> and </s>, which open and close its sentences")


def word_tree(
    ngram: NGram,
    dictionary: Dictionary,
    contexts: Contexts,
    models: ModelSet,
    weights: Weights,
    ends: tuple[str, str] | None = None,
) -> WordTree:
    """Of the words that both have. PAUSE, if it is in the dictionary, may come between them.

    As in HTK, a pause or a sentence end's silence then replaces a word's sp, and two never meet.
    """
    first, last = ends or sentence_ends(ngram)
    if lacking := [word for word in (first, last) if word not in ngram.numbers]:
        raise InputError(f"the language model lacks {listing(lacking)}")
    if not weights.language_scale >= 0:
        raise InputError("the factor on an n-gram's log probabilities must not be negative")
    leaves = list(_leaves(ngram, dictionary, first, last))
    spellings, tails, phones = _spellings(leaves, contexts)
    first_quiet, quiet = len(phones), (first, last, PAUSE) if PAUSE in dictionary else ()
    for row, leaf in enumerate(leaves):
        if leaf.word in quiet and len(leaf.said.phones) == 1:  # each has a number of its own
            spellings[row, 0] = len(phones)
            phones.append(leaf.said.phones[0])
    first_pause = len(phones) - sum(leaf.word == PAUSE for leaf in leaves)
    order = np.lexsort(spellings.T[::-1])
    leaves, spellings, tails = [leaves[at] for at in order.tolist()], spellings[order], tails[order]
    numbers = np.array([leaf.number for leaf in leaves], np.int32)
    is_pause, is_word = numbers == kernel.PAUSE, (numbers != kernel.PAUSE) & (spellings[:, 0] > 0)
    scores = np.log([leaf.said.probability for leaf in leaves])
    # Each word, and the start, pays for having no pause after it, and a pause pays that back.
    gapless = [x.probability for x in dictionary.get(PAUSE, ()) if not x.phones]
    scores += math.log(max(gapless, default=1)) * np.where(is_pause, -1, 1)
    penalties = weights.word_penalty * is_word
    kinds, hmms = _models(spellings, phones, contexts)
    skips = [models.transitions[hmm.transition][0, -1] > 0 for hmm in models.hmms]
    is_tee = np.asarray(np.array([*skips, False])[hmms].any(axis=(0, 2)))
    skipped = np.flatnonzero(np.append(is_tee, True)[spellings].all(axis=1))
    if words := [leaves[row].word for row in skipped if leaves[row].number >= 0]:
        raise InputError(f"words that can be skipped without taking a frame: {listing(words)}")
    tree = kernel.PrefixTree(
        ngram.trie,
        spellings,
        numbers,
        tails,
        penalties + weights.pronunciation_scale * scores,
        kinds,
        hmms,
        contexts.crosses_words,
        first_quiet,
        first_pause,
        ngram.numbers[first] + 1,
        ngram.numbers[last],
        weights.language_scale,
    )
    return WordTree(
        tree, _outlook(hmms, is_tee, models), ngram, weights, leaves, numbers, penalties
    )


def _leaves(ngram: NGram, dictionary: Dictionary, first: str, last: str) -> Iterator[Leaf]:
    words = [word for word in ngram.words if word not in (first, last)]
    lacking = [word for word in words if word not in dictionary and word not in UNKNOWNS]
    if not any(word in dictionary for word in words):
        raise InputError(
            f"the dictionary has none of the language model's words, such as {listing(lacking)}; "
            "do their cases differ?"
        )
    if lacking:
        count = f"{len(lacking)} of the language model's {len(words)} words"
        warn(f"{count} are not in the dictionary, so cannot be recognised: {listing(lacking)}")
    is_closed = any(said.phones for said in dictionary.get(last, ()))
    yield Leaf("", 0, Pronunciation((), ""), kernel.CLOSING if is_closed else ngram.numbers[last])
    special = {first: kernel.OPENING, last: ngram.numbers[last], PAUSE: kernel.PAUSE}
    for word, number in chain(((x, ngram.numbers[x]) for x in words), special.items()):
        for variant, said in enumerate(dictionary.get(word, ())):
            if said.phones:
                yield Leaf(word, variant, said, number)
            elif word not in special:
                raise InputError(f"the word {word} has no phones")


def _spellings(leaves: list[Leaf], contexts: Contexts) -> tuple[Indices, Indices, list[str]]:
    """Rows of phones' numbers, each row's tail, and the phones."""
    said = list(chain.from_iterable(leaf.said.phones for leaf in leaves))
    lengths = np.array([len(leaf.said.phones) for leaf in leaves])
    if lengths.max() > MOST_PHONES:
        raise InputError(f"{leaves[lengths.argmax()].word} has over {MOST_PHONES} phones")
    phones = ["", *sorted(set(said))]
    numbers = {phone: number for number, phone in enumerate(phones)}
    spellings = np.full((len(leaves), lengths.max()), -1, np.int32)
    spellings[np.arange(lengths.max()) < lengths[:, None]] = list(map(numbers.__getitem__, said))
    spellings[0, 0], tails = 0, np.full(len(leaves), -1, np.int32)
    for tail in TAILS:
        if tail in numbers and tail in contexts.logical and not contexts.bearing((tail,)):
            ends = spellings[np.arange(len(leaves)), lengths - 1]
            rows = np.flatnonzero((ends == numbers[tail]) & (lengths > 1))
            spellings[rows, lengths[rows] - 1], tails[rows] = -1, contexts.logical[tail]
    return spellings, tails, phones


def _models(spellings: Indices, phones: list[str], contexts: Contexts) -> tuple[Indices, Indices]:
    """Each phone's number as a context, and the HMMs of [left, phone, right]; -1 for none."""
    bearing = contexts.bearing(tuple(phones)) if contexts.expands else []
    names: list[Context] = [None, *dict.fromkeys(phones[at] for at in bearing)]
    kinds = np.zeros(len(phones) + 1, np.int32)  # the last is for the padding
    kinds[bearing] = [names.index(phones[at]) for at in bearing]
    if len(names) ** 2 * len(phones) > MOST_TRIPHONES:
        raise InputError(f"{len(names)} phones are too many to have contexts in a prefix tree")
    padded, is_phone = kinds[np.pad(spellings, ((0, 0), (1, 1)), constant_values=-1)], spellings > 0
    edge, lengths = len(names), (spellings >= 0).sum(axis=1)
    firsts, lasts = padded[1:, 1].copy(), padded[np.arange(len(padded)), lengths][1:]
    padded[:, 0] = padded[np.arange(len(padded)), lengths + 1] = edge
    met = np.zeros((edge + 1, len(phones), edge + 1), bool)
    met[padded[:, :-2][is_phone], spellings[is_phone], padded[:, 2:][is_phone]] = True

    def at_edges(lefts: Indices | int, rights: Indices | int) -> np.ndarray:
        found = met.copy()
        found[lefts] |= found[edge]
        found[..., rights] |= found[..., edge, None] if np.ndim(rights) else found[..., edge]
        return found[:edge, :, :edge]

    wanted = needed = at_edges(0, 0)
    if contexts.crosses_words:  # a model for the edge of an utterance may be missing
        needed = at_edges(np.unique(lasts), np.unique(firsts))
        wanted = at_edges(np.union1d(lasts, 0), np.union1d(firsts, 0))
    hmms = np.full(wanted.shape, -1, np.int32)
    triples = zip(*(axis.tolist() for axis in np.nonzero(wanted)), strict=True)
    models = [contexts.name(names[x], phones[y], names[z]) for x, y, z in triples]
    hmms[wanted] = [contexts.logical.get(name, -1) for name in models]
    if lacking := [models[at] for at in np.flatnonzero((needed & (hmms < 0))[wanted])]:
        raise InputError(
            f"the model list lacks {listing(dict.fromkeys(lacking))}; "
            "add them, or mend the dictionary"
        )
    return kinds[:-1], hmms


def _outlook(hmms: Indices, is_tee: Mask, models: ModelSet) -> PhoneOutlook:
    """Each phone's first, middle and last states. One that can be skipped has none."""
    parts: list[set[int]] = []
    for phone, is_skipped in enumerate(is_tee):
        used = [] if is_skipped else np.unique(hmms[:, phone]).tolist()
        chains = [models.hmms[hmm].states for hmm in used if hmm >= 0]
        middles = {state for states in chains for state in states[1:-1] or states}
        parts += {states[0] for states in chains}, middles, {states[-1] for states in chains}
    return PhoneOutlook(np.cumsum([0, *map(len, parts)]), list(chain.from_iterable(parts)))
