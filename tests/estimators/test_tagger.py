import itertools
import pickle

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.model_selection import cross_val_score

from pyhmmk import InputError, SequenceTagger
from pyhmmk.tagger.templates import TemplateEncoder

WORDS = [["the", "dog", "walks"], [], ["a", "cat", "talks"], ["Rex", "walks", "the", "cat"]]
TAGS = [["D", "N", "V"], [], ["D", "N", "V"], ["N", "V", "D", "N"]]
DICTIONARIES = [[{"w": w, "n": len(w) / 5, "up": w.istitle()} for w in own] for own in WORDS]
FRAMES = [np.array([[tag == "D", tag == "N"] for tag in own], float) for own in TAGS]


@pytest.mark.parametrize("X", [WORDS, DICTIONARIES, FRAMES])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_every_kind_of_input_is_learnt_and_saved(tmp_path, X, kernel):
    tagger = SequenceTagger(kernel=kernel).fit(X, TAGS)
    tagger.save(tmp_path / "model")
    for copy in (
        tagger,
        SequenceTagger.load(tmp_path / "model"),
        pickle.loads(pickle.dumps(tagger)),
    ):
        assert copy.predict(X) == TAGS
        assert (copy.predict([]), copy.predict([[]])) == ([], [[]])
    assert tagger.classes_ == ["D", "N", "V"] and tagger.objective_.gap >= -1e-9


@pytest.mark.parametrize("learner", ["svm", "perceptron", "hmm"])
def test_unseen_words_and_a_very_long_sentence(learner):
    words, tags = ["the", "dog", "walks", "a", "cat"] * 20000, ["D", "N", "V", "D", "N"] * 20000
    tagger = SequenceTagger(learner, max_passes=2, features="word suffix2").fit([words], [tags])
    assert tagger.predict_single([word.replace("walks", "stalks") for word in words]) == tags


def test_features_are_named_as_in_crfsuite():
    token = {"a": "x", "b": 2.0, "c": False, "d": {"e": "y", "f": True}, "g": ["z"]}
    encoder = SequenceTagger().fit([[token, ["h"]]], [["A", "B"]]).tagger_.encoder
    assert list(encoder.numbers) == ["a:x", "b", "d:e:y", "d:f", "g:z", "h"]


def test_templates_share_a_feature_just_when_their_values_match():
    encoder = TemplateEncoder("lower[-1]+lowsuffix1 column2[+1]")
    seen = encoder.encode([[("A", "p"), ("xb", "q")], [("c", "q")]], learn=True)
    new = encoder.encode([[("a", "r"), ("yb", "q"), ("c", "r")]])
    assert seen.inner_products([0, 1, 2], new, 0, 3).tolist() == [[2, 0, 0], [0, 1, 1], [0, 0, 1]]


def test_numbered_tags_and_cross_validation(rng):
    y = rng.integers(0, 2, (12, 9)) * 10
    X = y[..., None] + rng.normal(size=(12, 9, 2))
    assert cross_val_score(SequenceTagger(context=1), X, y, cv=2).min() > 0.95
    assert SequenceTagger().fit(X, y).predict(X) == y.tolist()


def test_entity_tags_come_back_in_their_own_scheme():
    words, tags = [["a", "b", "c", "d", "e"]], [["I-X", "I-X", "B-X", "O", "I-Y"]]
    tagger = SequenceTagger().fit(words, tags)
    assert tagger.predict(words) == tags and tagger.tagger_.tags.count("I-X") == 2


@pytest.mark.parametrize(
    ("X", "y", "settings", "message"),
    [
        (WORDS, TAGS[::-1], {}, "sentence 0 has 3 tokens but 4 tags"),
        (["the dog"], [["D", "N"]], {}, "list of tokens"),
        ([[]], [[]], {}, "no training tokens"),
        ([[{"a": None}]], [["A"]], {}, "dictionaries of text and numbers"),
        ([[{"a": np.nan}]], [["A"]], {}, "finite"),
        (FRAMES, TAGS, {"learner": "hmm"}, "counts words"),
        (WORDS, TAGS, {"features": "sufix2"}, "did you mean suffix"),
        (WORDS, TAGS, {"features": "column2"}, "need column 2"),
        (WORDS, TAGS, {"C": 0}, "C must be above 0"),
    ],
)
def test_bad_input(X, y, settings, message):
    with pytest.raises(InputError, match=message):
        SequenceTagger(**settings).fit(X, y)


def test_a_capitalised_word_takes_the_last_long_lower_case_word_of_its_sentence():
    encoder = TemplateEncoder("cue")
    encoder.encode([["mayor", "city"]], learn=True)
    sentences = ["Old city mayor of New York in city X", "", "In Rome town Ayr"]
    ids = encoder.encode([text.split() for text in sentences]).arrays()[1]
    names = ["-", *encoder.state()[0]["values"]["cue"], "unseen"]
    assert " ".join(names[k] for k in ids) == "- - - - mayor mayor - - city - - - unseen"


@pytest.mark.parametrize("learner", ["svm", "perceptron", "hmm"])
def test_marginals_equal_enumerated_paths(tmp_path, learner):
    SequenceTagger(learner).fit(WORDS, TAGS, WORDS, TAGS).save(tmp_path / "model")
    model, words = SequenceTagger.load(tmp_path / "model"), ["cat", "walks", "a", "Fido"]
    tagger = model.tagger_
    paths = np.array(list(itertools.product(range(3), repeat=4)))
    edged = np.pad(paths, ((0, 0), (1, 1)), constant_values=3)
    scores = tagger.scores(tagger.encoder.encode([words]))[range(4), paths].sum(axis=1)
    scores += tagger.transitions[edged[:, :-1], edged[:, 1:]].sum(axis=1)
    expected = np.tensordot(softmax(tagger.scale * scores), paths[..., None] == range(3), 1)
    _, empty, found = model.predict_marginals([WORDS[0], [], words])
    assert np.allclose([[row[tag] for tag in tagger.tags] for row in found], expected)
    assert empty == [] == model.predict_marginals([]) and (tagger.scale == 1) == (learner == "hmm")
