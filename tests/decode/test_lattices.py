"""Operations on lattices, against lists of all their paths."""

import math
from itertools import product

import numpy as np
import pytest

from pyhmmk.decode.confidences import confidences
from pyhmmk.decode.expansion import Expander
from pyhmmk.decode.paths import Paths, Scales
from pyhmmk.decode.rescoring import statistics
from pyhmmk.errors import InputError, InputWarning
from pyhmmk.formats.slf import read_network, write_network
from pyhmmk.graph.beams import NoPathError
from pyhmmk.kernels.slf import Column, scan, spelled
from pyhmmk.model.ngram import Grams, assemble
from pyhmmk.model.words import WordNetwork

SEEDS = pytest.mark.parametrize("seed", range(25))
SCALES = Scales(3.0, -1.5, 0.5, 2.0)


def random_lattice(seed, names=("a", "b", "c", None)):
    """Its nodes and arcs are shuffled, some arcs are parallel, and some lead nowhere."""
    rng = np.random.default_rng(seed)
    pairs = [(0, 3), (3, 8), *(sorted(rng.choice(9, 2, replace=False)) for _ in range(22))]
    numbers = rng.permutation(9).astype(np.int32)
    sources, targets = numbers[rng.permutation(pairs)].T
    language, acoustic, spoken = -rng.uniform(0, 3, (3, len(pairs))).round(2)
    words = [names[n] for n in rng.integers(len(names), size=9)]
    times, ends = np.argsort(numbers) / 10, map(int, numbers[[0, 8]])
    return WordNetwork(
        words, sources, targets, language, *ends, times, None, acoustic, None, spoken
    )


def all_paths(lattice, scales=SCALES):
    """Each as its score, and its words with their first and last tenths of a second."""

    def onward(node, start):
        word, end = lattice.words[node], round(lattice.times[node] * 10)
        own, penalty = ((word, start, end),) * bool(word), scales.word_penalty * bool(word)
        if node == lattice.end:
            yield penalty, own
        for arc in np.flatnonzero(lattice.sources == node):
            step = scales.language * lattice.log_probabilities[arc] + penalty
            step += scales.acoustic * lattice.acoustic_scores[arc]
            step += scales.pronunciation * lattice.pronunciation_scores[arc]
            yield from ((step + s, own + rest) for s, rest in onward(lattice.targets[arc], end))

    return sorted(onward(lattice.start, 0), reverse=True)


def rounded(paths):
    return sorted((round(score, 3), words) for score, words in paths)


@SEEDS
def test_the_best_path_and_the_count(seed):
    paths = all_paths(lattice := random_lattice(seed))
    best = Paths(lattice, SCALES).best(1_000_000)
    assert best.score == pytest.approx(paths[0][0], abs=1e-9)
    assert tuple((word.name, word.start, word.end) for word in best.words) == paths[0][1]
    assert float(statistics(lattice)["nPaths"]) == pytest.approx(len(paths), rel=1e-6)


@SEEDS
@pytest.mark.parametrize("beam", [0, 4.001, math.inf])
def test_pruning_keeps_the_arcs_of_the_paths_in_the_beam(seed, beam):
    lattice = random_lattice(seed)
    lattice.words[lattice.start] = None
    top, wanted = all_paths(lattice)[0][0], []
    for arc, score in enumerate(lattice.acoustic_scores):
        favoured = lattice.acoustic_scores + 1000 * (np.arange(len(lattice.sources)) == arc)
        through = all_paths(lattice._replace(acoustic_scores=favoured))[0][0] - 500
        wanted += [score] * bool(through > max(top - beam - 1e-9, -300))
    pruned = Paths(lattice, SCALES).pruned(beam)
    assert pruned.acoustic_scores.tolist() == wanted
    assert set(rounded(all_paths(pruned))) <= set(rounded(all_paths(lattice)))
    assert all_paths(pruned)[0][0] == pytest.approx(top, abs=1e-9)


@SEEDS
def test_a_limit_on_arcs_narrows_the_beam_but_keeps_the_best_path(seed):
    paths = Paths(random_lattice(seed), SCALES)
    assert len(paths.pruned(math.inf, 12).sources) <= 12 * 0.8
    assert Paths(paths.pruned(math.inf, 0.1), SCALES).best(1) == paths.best(1)


@SEEDS
def test_a_confidence_is_the_peak_of_the_words_posterior(seed):
    lattice = random_lattice(seed)
    lattice.words[lattice.start] = None
    paths = all_paths(lattice, Scales(3.0, -1.5))
    shares = np.exp([score / 3 for score, _ in paths])

    def posterior(name, tenth):
        has_it = [any(w == name and s <= tenth < e for w, s, e in words) for _, words in paths]
        return shares[has_it].sum() / shares.sum()

    asked = [*paths[0][1], *paths[-1][1], ("a", 0, 8), ("unheard", 2, 3)]
    wanted = [max(posterior(name, t) for t in range(start, end)) for name, start, end in asked]
    in_seconds = [(name, start / 10, end / 10) for name, start, end in asked]
    assert confidences(lattice, in_seconds, 3.0, -1.5) == pytest.approx(wanted, abs=1e-9)


def random_trigram(seed):
    """The model, and a function that backs off by the textbook's rule."""
    rng, words, listed, levels = np.random.default_rng(seed), ["<s>", "</s>", *"abc"], {}, []
    for order in (1, 2, 3):
        rows = [row for row in product(range(5), repeat=order) if order == 1 or row[:-1] in listed]
        rows = [row for row in rows if order == 1 or rng.random() < 0.5]
        scores, backoffs = -rng.integers(1, 24, (2, len(rows))) / 8
        listed |= dict(zip(rows, zip(scores, backoffs, strict=True), strict=True))
        levels.append(Grams(np.array(rows, np.int32), scores, backoffs))

    def score(row):
        return listed[row][0] if row in listed else listed.get(row[:-1], (0, 0))[1] + score(row[1:])

    def sentence(said):
        row = tuple(map(words.index, ["<s>", *said, "</s>"]))
        return sum(score(row[max(end - 3, 0) : end]) for end in range(2, len(row) + 1))

    return assemble(words, levels), sentence


@SEEDS
def test_expansion_gives_each_path_its_sentences_probability(seed):
    lattice = random_lattice(seed, ("a", "b", "c", "pause", None))
    if seed % 2:
        lattice.words[lattice.start], lattice.words[lattice.end] = "SENT-START", "SENT-END"
    model, sentence = random_trigram(seed)
    wanted = [
        (score + 3 * sentence([name for name, *_ in words if len(name) == 1]), words)
        for score, words in all_paths(lattice, SCALES._replace(language=0))
    ]
    assert rounded(all_paths(Expander(model, ["pause"])(lattice))) == rounded(wanted)


def test_words_that_the_model_lacks_lose_their_paths():
    lattice, (model, _) = random_lattice(1, ("a", "b")), random_trigram(0)
    lattice.words[np.argsort(lattice.times)[2]] = "z"
    every = [words for _, words in all_paths(lattice)]
    with pytest.warns(InputWarning, match="lacks: z"):
        kept = [words for _, words in all_paths(Expander(model)(lattice))]
    assert sorted(kept) == sorted(w for w in every if "z" not in str(w)) != sorted(every)
    with pytest.warns(InputWarning), pytest.raises(NoPathError):
        Expander(model)(WordNetwork.chain(["z"]))


@pytest.mark.parametrize("unknown", ["<unk>", "<UNK>", "!!UNK", "[UNK]"])
def test_words_that_the_model_lacks_are_its_unknown_word(unknown):
    unigrams = Grams(np.arange(3, dtype=np.int32)[:, None], np.array([-9.0, -1, -2]), np.zeros(3))
    expanded = Expander(assemble(["<s>", "</s>", unknown], [unigrams]))(WordNetwork.chain(["z"]))
    assert "z" in expanded.words
    assert expanded.log_probabilities.sum() == -3


def test_a_loop_is_refused():
    loop = WordNetwork([None, "a", None], *np.array([[0, 1, 1], [1, 1, 2]]), np.zeros(3), 0, 2)
    with pytest.raises(InputError, match="loop"):
        Paths(loop, SCALES)


@SEEDS
def test_the_quick_reader_agrees_with_the_general_one(seed, tmp_path):
    lattice = random_lattice(seed, ("a", "'em", 'é"', "x=#\\y", None))
    write_network(quick := tmp_path / "quick", lattice, fields="tlar")
    data = quick.read_bytes()
    (slow := tmp_path / "slow").write_bytes(data.replace(b" a=", b" acoustic="))
    assert scan(data, data.index(b"I=0")) and not scan(slow.read_bytes(), data.index(b"I=0"))
    for path in (quick, slow):
        np.testing.assert_equal(tuple(read_network(path)), tuple(lattice))


@pytest.mark.parametrize("decimals", [0, 2, 3])
def test_numbers_are_spelled_as_python_does(rng, decimals):
    odd = [0.0, -0.0, -0.001, 0.125, 2.675, 999.995, 1e9, -1e300, math.inf, math.nan]
    values = [
        *odd,
        *rng.normal(size=2000) * 10.0 ** rng.integers(-4, 12, 2000),
        *np.arange(99) / 200,
    ]
    wanted = "".join(f"a={value:<9.{decimals}f} \n" for value in values)
    assert spelled([Column.numbers("a", values, 9, decimals)]).decode() == wanted
