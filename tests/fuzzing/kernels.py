"""Short, valid uses of every kernel. The fuzzer spoils one argument of one `call`."""

from array import array
from functools import partial

import numpy as np

from pyhmmk.kernels import (
    adaptation,
    arpa,
    deltas,
    dense,
    entries,
    frontend,
    lattice,
    nearest,
    slf,
    tagging,
    tokens,
)
from pyhmmk.kernels.accumulation import Accumulator
from pyhmmk.kernels.checksum import checksum
from pyhmmk.kernels.edit_distance import edit_script
from pyhmmk.kernels.graph import Topologies
from pyhmmk.kernels.ngram import Trie
from pyhmmk.kernels.phone_outlook import PhoneOutlook
from pyhmmk.kernels.prefix_tree import Expansion, PrefixTree
from pyhmmk.kernels.responses import pooled_responses
from pyhmmk.kernels.rivals import BoostedScorer, RivalTrellis
from pyhmmk.kernels.scoring import DiscreteScorer, GaussianScorer, Scorer
from pyhmmk.kernels.search import BeamSearch
from pyhmmk.kernels.search_graph import SearchGraph
from pyhmmk.kernels.tagging_features import number_features
from pyhmmk.kernels.tagging_learner import Learner
from pyhmmk.kernels.tagging_weights import SparseWeights
from pyhmmk.kernels.tree_lattice import rival_arcs
from pyhmmk.kernels.tree_search import HmmChains, TreeSearch
from pyhmmk.kernels.trellis import Trellis

from .mutations import INTEGERS, mutated_array

FRAMES = np.random.default_rng(0).integers(1, 3, (40, 2)).astype(np.float32)
MOVES = np.array([[0, 0.6, 0.2, 0.2], [0, 0.5, 0.5, 0], [0, 0.2, 0.4, 0.4], [0, 0, 0, 0]])


def spoiled(value, rng):
    if rng.random() < 0.05:
        return rng.choice((None, "x", 1, [], FRAMES, object()))
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):  # sizes that are merely large would be honoured, slowly
        return rng.choice((*INTEGERS[:4], value + 1, value - 1, 5, 33, -(2**31), 2**31 - 1, 2**63))
    if isinstance(value, float):
        return rng.choice((0.0, -1.0, 1e-300, 1e300, np.nan, np.inf))
    if isinstance(value, bytes | array):
        return value[: rng.randrange(len(value))]
    if isinstance(value, list) and not isinstance(value[0], int | float):
        return rng.choice((value[1:], [spoiled(value[0], rng), *value[1:]]))
    if isinstance(value, list | np.ndarray):
        return mutated_array(value, rng)
    return None


def _graph(call):
    with np.errstate(divide="ignore"):
        logs = np.log(MOVES).ravel()
    topologies = call(Topologies, [0, 2, 4], [0, 1, 2, 1], [0, 0], logs)
    links = [0, 1, 1, 2, 3], [1, 2, 3, 3, 4], [0, 1, 0, -1, 1], [0.0, -1.0, -1.0, 0.0, 0.0]
    return call(topologies.expand, 5, *links)


def _scorer(call, kind):
    starts, weights, logs = [0, 1, 3, 4], np.ones((3, 1)), np.zeros(4)
    if kind == 0:
        return call(DiscreteScorer, 2, list(range(0, 13, 2)), np.ones((3, 2)), np.zeros(12))
    factors = np.ones((4, 2)) if kind == 1 else np.tile(np.eye(2), (4, 1, 1))
    return call(GaussianScorer, [2], starts, weights, logs, [0, 1, 2, 3], FRAMES[:4], factors)


def training(call, rng):
    graph, scorer = _graph(call), _scorer(call, kind := rng.randrange(3))
    sums = np.zeros(16), np.zeros(4 if kind else 12), np.zeros((4, 8)), np.zeros((4, 8**kind))
    accumulator = call(Accumulator, scorer, *sums, rng.random() < 0.5, 0.0)
    settings = {"beam": 50.0, "min_frames": 5, "chain_floor": rng.choice((0.0, 1e-4))}
    trellis = call(Trellis, scorer, viterbi=rng.random() < 0.5, **settings)
    call(trellis.run, [graph], FRAMES, [0, 2], [2, 38], [0, 0], accumulator, [1.0, 2.0])
    call(trellis.trace, graph, FRAMES)
    boosted, marked = call(BoostedScorer, scorer, [0, 0, 1], 0.1, 0.1), FRAMES[:, [0, 1, 1]].copy()
    rivals = call(RivalTrellis, boosted, beam=12.0, is_loop=rng.random() < 0.8)
    call(rivals.occupy, graph, marked)
    cells = call(rivals.occupy, graph, marked, rivals.visited()[:: rng.choice((1, 1, 3))])[1]
    call(rivals.expect, [0, 0, 1], [0, 1] * 20, np.ones(40), -1.0)
    call(accumulator.add_states, FRAMES, *cells)


def searching(call, rng):
    graph = _graph(call)
    marks = [rng.choice((0, 0, 0, 1, 2, 4)) for _ in range(graph.n_nodes)]
    laid, scores = call(SearchGraph, graph, marks), np.tile(FRAMES, 2)
    pruned = call(BeamSearch, call(Scorer, 4), laid, 9.0, 5.0, 3, 2)
    for search, frames in (pruned, scores), (call(BeamSearch, _scorer(call, 1), laid), FRAMES):
        for piece in np.split(frames, [rng.randrange(len(frames))]):
            search.partial()
            call(search.advance, piece)
        search.finish()
        search.partial()
        search.finish()


def decoding(call, rng):
    logs = np.where((MOVES > 0) & ~np.eye(4, k=3, dtype=bool), -1.0, -np.inf).ravel()
    chains = call(HmmChains, call(Topologies, [0, 2, 4], [0, 1, 2, 1], [0, 0], logs))
    arrays = np.int32([0, 0, 1, 2, 1]), np.int32([1, 4, 5, 5, 5, 5]), -np.ones(5, np.float32)
    trie = call(Trie, 3, *arrays, np.float32([0, -1, 0, 0, 0]))
    leaves = np.int32([[0, -1], [1, -1], [1, 2], [3, -1]]), [2, 0, 1, -1], [-1, 1, -1, -1]
    models = [0, 1, 1, 1], np.arange(16).reshape(2, 4, 2) % 3 % 2
    tree = call(PrefixTree, trie, *leaves, np.zeros(4), *models, True, 3, 3, 1, 2, 1.5)
    outlook = call(PhoneOutlook, [0, 0, 0, 0, *range(1, 10)], [0, 1, 2] * 3)
    network = chains, outlook, call(Expansion, tree), rng.choice((1, 1 << 20))
    search = call(TreeSearch, _scorer(call, 1), network, 30.0, 20.0, 5, 2)
    call(search.advance, FRAMES)
    search.partial()
    records, last, _ = search.finish()
    scores, _, states = tree.steps(records)
    columns = (records[name].copy() for name in ("previous", "arc", "frame"))
    call(rival_arcs, tree, *columns, states, scores, last, 9.0, 3)


def analysing(call, _):
    framer = call(frontend.Framer, np.ones(12), 5, 0.97, 1.0, True, False)
    bank = call(frontend.Filterbank, 16, [1, 3], [np.ones(3), np.ones(4)], True)
    call(frontend.filterbank_amplitudes, FRAMES.ravel(), framer, bank, 1)
    call(frontend.autocorrelations, FRAMES.ravel(), framer, 3, 1)
    call(deltas.differentiate, np.tile(FRAMES, 3), 2, 2, 2, False, False)
    call(checksum, b"abcdefgh", True)
    call(edit_script, array("i", [1, 2, 3, 4]), array("i", [2, 3, 5]), False, 8)
    call(tokens.spell_line, FRAMES[0])
    call(tokens.spell_components, FRAMES[0], FRAMES[:2], FRAMES[:2], FRAMES[1])
    reader = call(tokens.Tokeniser, b"1 2 3*2 <MIXTURE> 1 1 <MEAN> 1 0 <VARIANCE> 1 1", {})
    call(reader.floats, 2)
    call(reader.repeated, 2, False)
    call(reader.plain_components, 1, 1)


def clustering(call, _):
    found = call(
        nearest.nearest, call(nearest.tiled, FRAMES), FRAMES[:3], FRAMES[:3], FRAMES[:3, 0].copy()
    )
    sums = np.full(40, -1, np.int32), np.zeros((3, 2)), np.zeros(3, np.int32)
    call(nearest.reassign, FRAMES, found[:40], *sums)
    call(nearest.spread, FRAMES, np.arange(9), FRAMES[0])
    call(nearest.beyond_centre, FRAMES, np.arange(9), FRAMES[0], FRAMES[1])


def labelling(call, rng):
    call(number_features, [[["a", "b"], {"c": 2.0}]], {}, True)
    rows = call(tagging.Tokens, [0, 2, 3, 5, 6], [0, 1, 2, 0, 3, 1], np.ones(6), 4)
    scores, bounds, tags = (
        call(call(SparseWeights, 4, 2).scores, rows, 0, 4),
        [0, 1, 4],
        [0, 1, 1, 0],
    )
    call(rows.times, rows, 1, 4)
    weights = call(call(SparseWeights.of, rows).less_lag, 0.5)
    call(weights.combined, [0, 3], np.ones((2, 3)))
    call(weights.dense, [2, 1])
    call(weights.squared_norm, np.eye(4))
    weights.sparse()
    call(rows.inner_products, [0, 2], rows, 1, 4)
    call(tagging.decode, scores, np.zeros((3, 3)), bounds, tags, "hamming")
    learner = call(Learner, rows, bounds, tags, 2, rng.choice(("hamming", None)), 1.0)
    call(learner.sweep, [1, 0])
    call(learner.visit, 1, np.zeros((3, 2)), np.eye(3))
    for method in (learner.current, learner.averaged, learner.gaps, rows.squared_norms):
        method()


def filtering(call, _):
    bank = [[0, 3]], [[1.0, -1.0]], [2], [1], np.ones((1, 9, 16)), np.ones((1, 4, 16))
    call(pooled_responses, FRAMES, [2, 38], [0, 1] * 20, 2, *map(np.array, bank))


def smoothing(call, rng):
    n = rng.choice((2, 3, 9, 17))
    scores, rows = np.zeros((1, 40, n)), rng.choice((None, np.arange(40, dtype=np.int32)))
    starts, moves, lengths = np.zeros((1, n)), np.full((1, n, n), 1 / n), np.array([2, 38])
    wanted = rng.choice(("scores", "filtered", "posteriors", "counts")), rng.random() < 0.5
    call(dense.smooth, scores, rows, lengths, np.ones(2), starts, moves, starts, *wanted)
    call(dense.sum_by_row, scores, np.arange(40, dtype=np.int32), 40)
    call(call(dense.Viterbi, starts[0], moves[0], [2, 38]).advance, scores[0], rows)


def adapting(call, _):
    arrays = [0, 1, 3, 4], np.ones((3, 1)), np.zeros(4), [0, 1, 2, 3], FRAMES[:4], np.ones((4, 2))
    scorer, frames = call(GaussianScorer, [2], *arrays, [0, 1, 1, 0], 2), np.tile(FRAMES, 2)
    recorder = call(Accumulator, scorer, np.zeros(16), np.zeros(4), None, None)
    call(recorder.add_states, frames, [0, 39, 5], [0, 1, 2], np.ones(3))
    listed, sums = call(recorder.take, frames), np.zeros((2, 4, 8))
    call(adaptation.add_moments, FRAMES, *listed, FRAMES[:4], *sums)
    call(adaptation.weighted_rows, np.ones((40, 3)), *listed, 4)
    call(adaptation.weighted_products, np.ones((40, 8)), np.ones((40, 3)))
    call(adaptation.raised_rows, np.eye(2, 3), [np.eye(3)] * 2, np.ones((2, 3)), 2.0, True)


def rescoring(call, _):
    arcs = [0, 0, 1], [1, 2, 2]
    call(partial(lattice.arc_order, 3), *arcs)  # billions of nodes would be honoured
    call(partial(lattice.sweep, 3), *arcs, np.zeros(3), 0, True)
    trie = Trie(2, np.int32([0, 0, 1]), np.int32([1, 3, 3, 3]), *np.zeros((2, 3), np.float32))
    call(lattice.expand, trie, *arcs, [-1, 0, 1], 0, 0, 1, 100)
    call(slf.scan, b'I=0 t=0.5 W="a"\r\n# b\nJ=0 S=0 E=0 a=-1.25 d=:a:', 0)
    numbers = call(slf.Column.numbers, "a", [1.5, -1e30], 9, 2)
    call(slf.spelled, [numbers, call(slf.Column.of_texts, [b"a", b"bc"], [1, 0])])


def spelling(call, _):
    words, phones, _ = call(entries.split_entries, "a b c\n\n'x y\né\tb", "#")
    for check in entries.words_to_spell, entries.repeats, entries.is_sorted_ascii:
        call(check, words)
    call(entries.phones_to_spell, phones)
    known, scores = call(arpa.Spellings, [b"a", b"bc"]), np.float32([-1, -300])
    lines = call(
        arpa.spell, known, np.int32([[0, 1], [1, 1]]), scores, scores, np.uint8([1, 0]), 6, True
    )
    call(arpa.scan, lines, 0, 2, known, [], array("i", [0]), array("f", [0]))
    call(arpa.scan, b"-1e-2 a .5\n0 b\n", 0, 1, None, [b""], array("i", [0]), array("f", [0]))


USES = (
    spelling,
    rescoring,
    adapting,
    smoothing,
    filtering,
    training,
    searching,
    decoding,
    analysing,
    clustering,
    labelling,
)


def misuse(rng, rate=0.15):
    """A refusal may be any exception; only a crash is a fault."""

    def call(function, *arguments, **keywords):
        arguments = list(arguments)
        if rng.random() < rate:
            place = rng.choice([*range(len(arguments)), *keywords])
            holder = keywords if place in keywords else arguments
            holder[place] = spoiled(holder[place], rng)
        return function(*arguments, **keywords)

    rng.choice(USES)(call, rng)
