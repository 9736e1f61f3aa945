"""The prefix tree's search, against the n-gram expanded to a network of words."""

import itertools
import random
from dataclasses import replace

import numpy as np
import pytest
from engine_support import random_frames, random_models
from ngram_support import arpa_text, random_entries

from pyhmmk.decode import tree
from pyhmmk.decode.decoder import Decoder, Pruning
from pyhmmk.decode.paths import Paths, Scales
from pyhmmk.errors import InputError
from pyhmmk.formats.arpa import read_arpa
from pyhmmk.graph.beams import Beams
from pyhmmk.graph.contexts import ContextRules
from pyhmmk.graph.engine import Engine
from pyhmmk.graph.ngram_networks import exact_network
from pyhmmk.graph.transcripts import PAUSE, with_pauses
from pyhmmk.graph.word_graph import Weights
from pyhmmk.model.dictionary import Pronunciation

WEIGHTS = Weights(1.7, -0.6, 0.8)
STYLES = ("plain", "within", "across")


def random_task(seed, tmp_path, style, has_pauses):
    """Words share beginnings, sounds and models; one HMM spans two groups, and sp is a tee."""
    rng, generator = np.random.default_rng(seed), random.Random(seed)
    sizes = {name: (int(rng.integers(1, 4)), 1) for name in ("a", "b", "c", "sil", *"0123")}
    models = random_models(rng, sizes=sizes | {"4": (9 if seed % 2 else 2, 1), "sp": (1, 1)})
    models.transitions[-1][0, 1:] = 0.6, 0.4
    logical, sides = dict(models.logical), ["", "a", "b", "c", "sil"]
    for left, phone, right in itertools.product(sides, "abc", sides) if style != "plain" else ():
        name = f"{left and left + '-'}{phone}{right and '+' + right}"
        logical[name] = models.logical[generator.choice("01234")]
    words = list("UVWXY")

    def said():
        tail = ("sp",) * (not has_pauses and generator.random() < 0.5)
        phones = (*generator.choices("abc", k=generator.randint(1, 3)), *tail)
        return Pronunciation(phones, None, generator.uniform(0.3, 1))

    dictionary = {word: [said() for _ in range(generator.randint(1, 2))] for word in words}
    if has_pauses:
        dictionary[PAUSE] = [Pronunciation((), "", 0.7), Pronunciation(("sil",), "", 0.3)]
    else:
        dictionary |= dict.fromkeys(["<s>", "</s>"], (Pronunciation(("sil",), ""),))
    order = 1 + seed % 4
    entries = random_entries(generator, ["<s>", "</s>", *words], order)
    (tmp_path / "lm").write_text(arpa_text(entries, order))
    rules = ContextRules(allow_cross_word=style == "across", force=style != "plain")
    decoder = Decoder(Engine(replace(models, logical=logical)), dictionary, rules)
    return decoder, read_arpa(tmp_path / "lm"), random_frames(rng, models, 70)


def spoken(hypothesis):
    return [word for word in hypothesis.words if word.output]


@pytest.mark.parametrize("has_pauses", [False, True])
@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("seed", range(8))
def test_the_score_is_that_of_the_expanded_network(tmp_path, seed, style, has_pauses):
    decoder, ngram, frames = random_task(seed, tmp_path, style, has_pauses)
    words, weights = exact_network(ngram), WEIGHTS
    if has_pauses:  # a network would give each pause the penalty
        names = [word if word in decoder.dictionary else None for word in words.words]
        words, weights = with_pauses(words._replace(words=names)), weights._replace(word_penalty=0)
    expected = decoder.search(frames, decoder.compile(words, weights, "words"), Pruning()).best()
    found = decoder.search(frames, decoder.compile_ngram(ngram, weights), Pruning()).best()
    assert found.score == pytest.approx(expected.score, abs=2e-3)
    assert not found.is_partial
    if found.text == expected.text:  # homophones can tie
        for ours, theirs in zip(spoken(found), spoken(expected), strict=True):
            assert ours.language_score == pytest.approx(theirs.language_score, abs=1e-3)
    if not has_pauses:
        assert sum(word.score for word in found.words) == pytest.approx(found.score, abs=2e-3)


@pytest.mark.parametrize("style", STYLES)
def test_pieces_and_a_small_cache_change_nothing(tmp_path, rng, monkeypatch, style):
    decoder, ngram, frames = random_task(3, tmp_path, style, True)
    network, pruning = decoder.compile_ngram(ngram, WEIGHTS), Pruning(Beams(25.0))
    whole = decoder.search(frames, network, pruning).best()
    assert decoder.search(frames, network, pruning).best() == whole
    monkeypatch.setattr(tree, "MOST_BYTES", 1)
    search = decoder.start(network, pruning)
    for piece in np.split(frames, np.sort(rng.integers(0, len(frames), 9))):
        search.advance(piece)
        assert search.partial().is_partial
    assert search.finish().best() == whole


@pytest.mark.parametrize("has_pauses", [False, True])
@pytest.mark.parametrize("style", STYLES)
def test_a_lattice_has_rivals_and_the_same_best_path(tmp_path, style, has_pauses):
    decoder, ngram, frames = random_task(2, tmp_path, style, has_pauses)
    ends = decoder.search(frames, decoder.compile_ngram(ngram, WEIGHTS, True), Pruning())
    lattice, best = ends.lattice(100_000, 5), ends.best()
    assert len(lattice.sources) > 3 * len(best.words)
    found = Paths(lattice, Scales(WEIGHTS.language_scale, WEIGHTS.word_penalty)).best(100_000)
    assert found.score == pytest.approx(best.score, abs=1e-3)
    assert [x.name for x in found.words] == [x.name for x in best.words if x.name != PAUSE]


def test_with_no_whole_path_the_best_part_is_marked(tmp_path):
    decoder, ngram, frames = random_task(0, tmp_path, "across", False)
    assert (
        decoder.search(frames[:1], decoder.compile_ngram(ngram, WEIGHTS), Pruning())
        .best()
        .is_partial
    )


def test_what_cannot_be_searched_is_named(tmp_path):
    decoder, ngram, _ = random_task(0, tmp_path, "plain", False)
    for phones, message in [(("sp",), "skipped .*: U"), (("zz",), "lacks zz"), ((), "no phones")]:
        decoder.dictionary["U"] = [Pronunciation(phones)]
        with pytest.raises(InputError, match=message):
            decoder.compile_ngram(ngram, WEIGHTS)
    del decoder.dictionary["U"]
    with pytest.warns(UserWarning, match="1 of the language model's 5 words"):
        decoder.compile_ngram(ngram, WEIGHTS)
