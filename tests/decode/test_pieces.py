"""A search that takes its frames in pieces, and the lattice that it keeps on the way."""

from itertools import product

import numpy as np
import pytest
from engine_support import random_frames, random_models
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pyhmmk.decode.decoder import Decoder, Pruning
from pyhmmk.decode.lattice import Lattice
from pyhmmk.graph.acoustics import StoredScores
from pyhmmk.graph.beams import Beams
from pyhmmk.graph.contexts import ContextRules
from pyhmmk.graph.engine import Engine
from pyhmmk.graph.word_graph import Weights
from pyhmmk.model.dictionary import Pronunciation
from pyhmmk.model.words import WordNetwork

NAMES = "abcdef"
DICTIONARY = {name.upper(): [Pronunciation((name,), None, 1.0)] for name in NAMES}


def word_loop(rng):
    """Any word may follow any other: directly, or through either or both of two null nodes."""
    words = range(1, 7)
    arcs = [*product([0, *words, 7, 8], words), *product(words, [7, 8, 9]), (7, 8)]
    logs = rng.normal(size=len(arcs))
    return WordNetwork([None, *DICTIONARY, None, None, None], *np.int32(arcs).T, logs, 0, 9)


def decoder_of(rng, size=(2, 3), has_stored_scores=False):
    models = random_models(rng, sizes=dict.fromkeys(NAMES, size))
    acoustics = StoredScores(models.n_states) if has_stored_scores else None
    return Decoder(Engine(models), DICTIONARY, ContextRules(), acoustics)


def spoken(text):
    """Scores under which each frame can only be the one state of its letter's model."""
    return np.float32([[0 if name == letter else -100 for name in NAMES] for letter in text])


def assert_same(found, expected):
    assert (found.steps, found.mean_active) == (expected.steps, expected.mean_active)
    assert_array_equal(found.branches, expected.branches)


@given(st.integers(0, 10**6), st.sampled_from(["words", "phones", "states"]), st.booleans())
def test_pieces_of_any_sizes_give_exactly_the_result_of_the_whole(seed, level, keeps_rivals):
    rng = np.random.default_rng(seed)
    decoder = decoder_of(rng)
    network = decoder.compile(word_loop(rng), Weights(), level, keeps_rivals)
    frames = random_frames(rng, decoder.engine.models, rng.integers(2, 150))
    pruning = Pruning(Beams(rng.choice([20, np.inf])), 15.0, rng.choice([0, 8]), 3)
    search, whole = decoder.start(network, pruning), decoder.start(network, pruning)
    whole.advance(frames)
    expected = whole.finish()
    cuts = np.sort(rng.integers(len(frames) + 1, size=rng.integers(30)))
    for piece in np.split(frames.copy(), cuts):
        search.advance(piece)
        piece[:] = np.nan  # a caller may use its buffer again
        if rng.random() < 0.5:
            search.partial()
    found = search.finish()
    assert search.partial() == whole.partial()
    assert (found is None) == (expected is None)
    if found:
        assert_same(found, expected)


@pytest.mark.parametrize("level", ["words", "states"])
def test_a_partial_result_has_the_words_completed_by_the_latest_frame(rng, level):
    decoder = decoder_of(rng, (1, 1), has_stored_scores=True)
    network = decoder.compile(WordNetwork.chain([*"ABCD"]), Weights(), level)
    search = decoder.start(network, Pruning(Beams(50)))
    assert search.partial().words == ()
    search.advance(spoken("aaabbbbc"))
    search.advance(spoken("c"))
    # Whether C has ended too depends on its transitions alone.
    found = search.partial()
    assert [(w.name, w.start, w.end) for w in found.words[:2]] == [("A", 0, 3), ("B", 3, 7)]
    assert found.text in ("A B", "A B C")
    assert_allclose(found.score, sum(word.score for word in found.words))
    assert search.finish() is None
    assert search.partial() == found
    with pytest.raises(ValueError, match="finished"):
        search.advance(spoken("d"))


@given(st.integers(0, 10**6), st.integers(1, 7))
def test_a_word_keeps_its_best_predecessors_however_many_ways_they_come(seed, n):
    rng = np.random.default_rng(seed)
    decoder = decoder_of(rng, (1, 1))
    loop, frames = word_loop(rng), random_frames(rng, decoder.engine.models, 2)
    network = decoder.compile(loop, Weights(), "words", keeps_rivals=True)
    traceback = decoder.search(frames, network, Pruning(n_predecessors=n))
    lattice = Lattice(traceback).as_network(10**7, 1.0)
    logs = np.full((10, 10), -np.inf)
    logs[loop.sources, loop.targets] = loop.log_probabilities
    for null in (7, 8):
        logs = np.maximum(logs, logs[:, [null]] + logs[null])
    alone = [decoder.compile(WordNetwork.chain([word]), Weights(), "words") for word in DICTIONARY]
    firsts = logs[0, 1:7] + [decoder.search(frames[:1], a, Pruning()).best().score for a in alone]
    for node in range(1, len(lattice.words)):
        arcs = np.flatnonzero((lattice.targets == node) & (lattice.times[lattice.sources] == 1))
        if word := len(arcs) and loop.words.index(lattice.words[node]):
            best = np.sort(np.argsort(-(firsts + logs[1:7, word]))[:n]) + 1
            before = np.array([loop.words.index(lattice.words[s]) for s in lattice.sources[arcs]])
            assert sorted(before) == best.tolist()
            assert_allclose(lattice.log_probabilities[arcs], logs[before, word], atol=1e-6)


def test_a_long_search_keeps_only_its_lattice(rng):
    decoder = decoder_of(rng)
    loop, frames = word_loop(rng), random_frames(rng, decoder.engine.models, 20_000)
    network, pruning = decoder.compile(loop, Weights(), "words", True), Pruning(n_predecessors=3)
    traceback = decoder.search(frames, network, pruning)  # long enough for several collections
    lattice = Lattice(traceback).as_network(100_000, 1.0)
    assert len(traceback.steps) <= 2 * len(lattice.words)
    assert np.bincount(lattice.targets).max() == 3
    best = decoder.search(frames, decoder.compile(loop, Weights(), "words"), Pruning()).best()
    assert traceback.best() == best == Lattice(traceback).n_best(2)[0]
    search = decoder.start(network, pruning)
    for piece in np.array_split(frames, 7):
        search.advance(piece)
        search.partial()
    assert_same(search.finish(), traceback)


def test_another_decoder_with_the_same_states_can_search_a_network(rng):
    decoder = decoder_of(rng, (1, 1))
    network = decoder.compile(WordNetwork.chain([*"BA"]), Weights(), "phones")
    models = random_models(rng, sizes=dict.fromkeys("uvwxyz", (1, 1)))
    other = Decoder(Engine(models), {}, ContextRules(), StoredScores(6))
    found = other.search(spoken("bbaaa"), network, Pruning()).best()
    assert [(phone.name, phone.end) for phone in found.phones] == [("b", 2), ("a", 5)]
