"""Which letter of a word spells which of its phones, by Viterbi training on the tagger's trellis.

A letter spells a chunk of phones, often of one and perhaps of none. After each letter, the state is
the number of phones spelt so far and the size of that letter's chunk.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

import numpy as np

from pyhmmk.corpus.speech.derived import Phones
from pyhmmk.kernels.tagging import decode
from pyhmmk.model.arrays import Doubles, Indices

N_PASSES = 4
IMPOSSIBLE = -1e9
SPREAD = 1.0  # phones by which a chunk is first expected to stray from an even pace
ODD_SIZE_COST = 2.0  # nats for each phone more or fewer than usual; it keeps x y from x+y and none
MOST_WORDS_AT_ONCE = 2000


class _Group:
    """Words with one number of letters and one of phones, which so share a trellis."""

    def __init__(self, letters: Indices, chunks: Indices, n_chunks: int, usual_size: int) -> None:
        n_words, n_letters = letters.shape
        n_places, n_sizes = chunks.shape[1:]
        ends, self.sizes = np.divmod(np.arange(n_places * n_sizes), n_sizes)
        self.rows = letters[:, :, None] * np.int64(n_chunks)
        self.chunks = chunks.reshape(n_words, 1, -1)
        self.costs = -ODD_SIZE_COST * abs(self.sizes - usual_size)
        starts = ends - self.sizes
        allowed = np.append(ends, 0)[:, None] == np.append(starts, n_places - 1)
        self.transitions = np.where(allowed, 0.0, IMPOSSIBLE)
        paced = (np.arange(n_letters)[:, None] + 0.5) * (n_places - 1) / n_letters
        nearness = -0.5 * (((starts + ends) / 2 - paced) / SPREAD) ** 2
        self.first_weights = np.exp(nearness + self.costs) * (starts >= 0)

    @property
    def cells(self) -> Indices:
        """(word, letter, state): the place of that letter and chunk in the table."""
        return self.rows + self.chunks

    def best(self, table: Doubles) -> tuple[Indices, Indices]:
        """Each letter's cell, and its chunk's size."""
        cells = self.cells
        n_words, n_letters, n_states = cells.shape
        scores = (table[cells] + self.costs).reshape(-1, n_states)
        path, _ = decode(scores, self.transitions, np.arange(n_words + 1) * n_letters)
        chosen = cells.reshape(-1, n_states)[np.arange(len(path)), path]
        return chosen, self.sizes[path].reshape(n_words, n_letters)


def chunk_sizes(entries: Sequence[tuple[str, Phones]]) -> dict[int, list[int]]:
    """By each entry's index, how many phones each letter spells. Abbreviations are left out."""
    ratios = [len(phones) / len(word) for word, phones in entries]
    most = min(max(int(np.ceil(np.quantile(ratios, 0.95))), 2), 4)
    usual = max(round(float(np.median(ratios))), 1)
    shapes = defaultdict(list)
    for index, (word, phones) in enumerate(entries):
        if ratios[index] <= most:
            shapes[len(word), len(phones)].append(index)
    batches = [
        members[at : at + MOST_WORDS_AT_ONCE]
        for members in shapes.values()
        for at in range(0, len(members), MOST_WORDS_AT_ONCE)
    ]
    if not batches:
        return {}
    letters: dict[str, int] = {}
    chunks: dict[Phones, int] = {}
    numbered = [
        (
            [[letters.setdefault(x, len(letters)) for x in entries[at][0]] for at in batch],
            [_numbered_chunks(entries[at][1], most, chunks) for at in batch],
        )
        for batch in batches
    ]
    groups = [
        _Group(np.array(spelt), np.array(said).reshape(len(said), -1, most + 1), len(chunks), usual)
        for spelt, said in numbered
    ]
    counts = np.zeros(len(letters) * len(chunks))
    for group in groups:
        cells = group.cells
        np.add.at(counts, cells.ravel(), np.broadcast_to(group.first_weights, cells.shape).ravel())
    for _ in range(N_PASSES):
        smoothed = counts.reshape(len(letters), -1) + 0.01
        table = np.log(smoothed / smoothed.sum(axis=1, keepdims=True)).ravel()
        found = [group.best(table) for group in groups]
        counts[:] = np.bincount(np.concatenate([cells for cells, _ in found]), None, len(table))
    sizes = chain.from_iterable(each.tolist() for _, each in found)
    return dict(sorted(zip(chain.from_iterable(batches), sizes, strict=True)))


def _numbered_chunks(phones: Phones, most: int, numbers: dict[Phones, int]) -> list[int]:
    return [
        numbers.setdefault(phones[max(end - size, 0) : end], len(numbers))
        for end in range(len(phones) + 1)
        for size in range(most + 1)
    ]
