from itertools import product

import numpy as np
import pytest
from engine_support import random_frames, random_models
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from pyhmmk import InputError, Recogniser
from pyhmmk.decode.files import FailedFile
from pyhmmk.formats.config import Config
from pyhmmk.formats.feature_file import Features, write_features
from pyhmmk.formats.native.scorer_files import write_scorer
from pyhmmk.graph import word_graph
from pyhmmk.graph.beams import NoPathError
from pyhmmk.graph.engine import Engine
from pyhmmk.kernels.trellis import Trellis
from pyhmmk.model.dictionary import Pronunciation
from pyhmmk.model.ellipsoids import Ellipsoids
from pyhmmk.model.words import WordNetwork

SPELLINGS = {"A": ["a sp", "b a"], "B": ["b"], "C": ["a b a sp"], "PAUSE": ["sp"]}
DICTIONARY = {
    word: [Pronunciation(tuple(text.split()), None, 1 / n) for n, text in enumerate(spellings, 1)]
    for word, spellings in SPELLINGS.items()
}
MODES = {
    "plain": {},
    "word-internal": {"FORCECXTEXP": "T"},
    "cross-word": {"FORCECXTEXP": "T", "ALLOWXWRDEXP": "T"},
}


def phone_models(rng):
    """Every context of a and b, tied at random to six models, and a tee model."""
    models = random_models(rng, sizes=dict.fromkeys([*"012345", "sp"], (1, 1)))
    models.transitions[-1][0, 1:] = 0.5, 0.5
    names = map("".join, product(["", "a-", "b-"], "ab", ["", "+a", "+b"]))
    models.logical.update({name: int(rng.integers(6)) for name in names})
    return models


def model_names(spellings, mode):
    """The textbook expansion of one sentence, a string at a time."""
    if mode == "plain":
        return " ".join(spellings).split()
    names = []
    for unit in [" ".join(spellings)] if mode == "cross-word" else spellings:
        speech = iter(enumerate(phones := unit.replace("sp", "").split()))
        for phone in unit.split():
            if phone != "sp":
                at, _ = next(speech)
                phone = "".join(f"{x}-" for x in phones[at - 1 : at]) * (at > 0) + phone
                phone += "".join(f"+{x}" for x in phones[at + 1 : at + 2])
            names.append(phone)
    return names


@given(st.integers(0, 10**6), st.sampled_from(list(MODES)))
def test_the_search_finds_the_best_of_all_sentences(seed, mode):
    rng = np.random.default_rng(seed)
    models = phone_models(rng)
    words = [None, *rng.choice(["A", "B", "C", "PAUSE", None], 4).tolist(), None]
    arcs = [(a, b) for a in range(6) for b in range(a + 1, 6) if b == a + 1 or rng.random() < 0.4]
    logs = rng.normal(size=len(arcs))
    network = WordNetwork(words, *np.array(arcs, np.int32).T, logs, 0, 5)
    frames, engine = random_frames(rng, models, 7), Engine(models)

    def sentences(node):
        if node == 5:
            yield (), 0.0
        for (source, target), log in zip(arcs, logs, strict=True):
            for rest, score in sentences(target) if source == node else ():
                yield (words[target], *rest), score + 2 * log

    best = {}
    for sentence, grammar_score in sentences(0):
        sentence = tuple(filter(None, sentence))
        for variants in product(*(range(len(SPELLINGS[word])) for word in sentence)):
            spellings = [SPELLINGS[word][n] for word, n in zip(sentence, variants, strict=True)]
            if hmms := [models.logical[name] for name in model_names(spellings, mode)]:
                score = Trellis(engine.scorer, viterbi=True).trace(engine.chain(hmms), frames)[0]
                score += grammar_score - 0.5 * len(sentence) - np.log1p(variants).sum()
                best[sentence] = max(score, best.get(sentence, -np.inf))

    recogniser = Recogniser(models, DICTIONARY, Config().overridden(**MODES[mode]))
    compiled = recogniser.compile(network, language_scale=2, word_penalty=-0.5, n_best=True)
    if max(best.values(), default=-np.inf) == -np.inf:
        with pytest.raises(NoPathError):
            recogniser.recognise(frames, compiled)
        return
    found = recogniser.recognise(frames, compiled)
    assert_allclose(found.score, max(best.values()), rtol=0, atol=1e-6)
    states = [state for phone in found.phones for state in phone.states]
    assert [state.start for state in states] + [7] == [0] + [state.end for state in states]
    rivals = recogniser.n_best(frames, compiled, 4)
    sentences_found = [tuple(word.name for word in rival.words) for rival in rivals]
    assert len(set(sentences_found)) == len(rivals)
    assert_allclose(rivals[0].score, found.score, rtol=0, atol=1e-6)
    assert all(r.score < best[s] + 1e-6 for r, s in zip(rivals, sentences_found, strict=True))


def test_a_long_search_collects_its_records_and_keeps_the_path(rng):
    models = phone_models(rng)
    frames, engine = random_frames(rng, models, 6000), Engine(models)
    found = Recogniser(models, DICTIONARY).align(frames, ["C", "B"] * 200, beam=0)
    graph = engine.chain([models.logical[name] for name in ["a", "b", "a", "sp", "b"] * 200])
    score, times, arcs, _, _ = Trellis(engine.scorer, viterbi=True).trace(graph, frames)
    assert_allclose(found.score, score, rtol=1e-9)
    assert [phone.end for phone in found.phones] == times[graph.arc_table()[arcs, 2] < 0].tolist()


def test_failures_give_their_cause(rng):
    models = phone_models(rng)
    recogniser, frames = Recogniser(models, DICTIONARY), random_frames(rng, models, 5)
    with pytest.raises(NoPathError, match="it has 5, and needs 6"):
        recogniser.align(frames, "C C")
    with pytest.raises(InputError, match=r"c \(did you mean C\?\), D"):
        recogniser.align(frames, "c D")
    loop = WordNetwork(["A", "PAUSE", "B"], *np.array([[0, 1, 1], [1, 1, 2]]), np.zeros(3), 0, 2)
    with pytest.raises(InputError, match=r"\(PAUSE\) without consuming a frame"):
        recogniser.compile(loop)


def test_unusable_arguments_are_refused(rng):
    models = phone_models(rng)
    recogniser, frames = Recogniser(models, DICTIONARY), random_frames(rng, models, 5)
    words = WordNetwork.chain(["B"])
    with pytest.raises(InputError, match="compile"):
        recogniser.recognise(frames, words)
    with pytest.raises(InputError, match="n must be"):
        recogniser.n_best(frames, recogniser.compile(words, n_best=True), 0)
    with pytest.raises(InputError, match="the beam must be"):
        recogniser.align(frames, "B", beam=-1)
    with pytest.raises(InputError, match="in a list"):
        list(recogniser.recognise_files("take1.wav", words))


def test_a_file_that_fails_does_not_stop_the_others(rng, tmp_path):
    models, words = phone_models(rng), WordNetwork.chain(["C", "C"])
    recogniser, frames = Recogniser(models, DICTIONARY), random_frames(rng, models, 30)
    paths = [tmp_path / name for name in ("short", "a", "missing", "damaged", "narrow", "b")]
    for at, content in {0: frames[:2], 1: frames[:20], 4: frames[:, :1], 5: frames}.items():
        write_features(paths[at], Features(content, 100_000, models.kind))
    paths[3].write_bytes(b"junk")
    results = list(recogniser.recognise_files(paths, words, strict=False))
    network = recogniser.compile(words)
    assert results[1::4] == [recogniser.recognise(part, network) for part in (frames[:20], frames)]
    failures = [result for result in results if isinstance(result, FailedFile)]
    assert [failure.path for failure in failures] == [str(paths[at]) for at in (0, 2, 3, 4)]
    for failure in failures:
        with pytest.raises(InputError, match=failure.path):
            _ = failure.text
    seen = []
    with pytest.raises(InputError, match=r"4 of 6 files.*short.*missing.*damaged.*narrow"):
        seen += recogniser.recognise_files(paths, words)
    assert seen[5] == results[5]
    with pytest.raises(NoPathError, match="it has 2, and needs 6"):
        list(recogniser.recognise_files(paths[:2], words))
    with pytest.raises(InputError, match="cannot be found"):
        list(recogniser.recognise_files(paths[2:3], words))


def test_only_the_unknown_words_that_are_shown_cost_a_suggestion(monkeypatch):
    asked = []
    monkeypatch.setattr("pyhmmk.errors.suggestion", lambda word, _: asked.append(word) or "")
    with pytest.raises(InputError, match="and 980 more"):
        word_graph.check_words(map(str, range(1000)), DICTIONARY)
    assert len(asked) == 20


def test_a_large_margin_scorer_takes_frames_in_any_memory_order(rng, tmp_path):
    models = phone_models(rng)
    ellipsoids = Ellipsoids.from_gaussians(models, np.zeros(3), np.eye(3))
    write_scorer(tmp_path / "scorer", ellipsoids, models)
    recogniser = Recogniser(models, DICTIONARY, scorer=tmp_path / "scorer")
    frames = random_frames(rng, models, 9)
    assert recogniser.align(np.asfortranarray(frames), "C") == recogniser.align(frames, "C")
