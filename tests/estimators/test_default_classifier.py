"""What is chosen when nothing is given: a view, a score space, biases and a measure of novelty."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest
from engine_support import overlapping_classes
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

from pyhmmk import HMMClassifier, InputError
from pyhmmk.decode.states import state_path, state_paths
from pyhmmk.errors import InputWarning
from pyhmmk.systems.classifier.calibration import calibrated_scale
from pyhmmk.systems.classifier.decision import class_biases
from pyhmmk.systems.classifier.examples import Examples


def waves(rng, n_each, rates=(0.5, 0.7), noise=0.7):
    """With any phase, so that single frames say nothing of the class."""
    X = [
        np.sin(rate * np.arange(n) + rng.uniform(0, 7))[:, None] + noise * rng.normal(size=(n, 1))
        for rate in rates
        for n in rng.integers(30, 40, n_each)
    ]
    return X, np.repeat(list("abc"[: len(rates)]), n_each)


def levels(rng, counts, gap):
    y = np.repeat(np.arange(len(counts)), counts)
    return list(rng.normal(size=(len(y), 8, 1)) + gap * y[:, None, None]), y


def assert_survives_saving(model, X, folder):
    model.save(folder)
    loaded = HMMClassifier.load(folder)
    assert loaded.classes_.tolist() == model.classes_.tolist()
    assert_allclose(loaded.predict_proba(X), model.predict_proba(X), atol=1e-4)
    assert_allclose(loaded.familiarity(X), model.familiarity(X), atol=1e-3)


@pytest.fixture(scope="module")
def case():
    X, y = waves(np.random.default_rng(1), 30)
    model = HMMClassifier(n_jobs=2).fit(X, y)
    assert model.trained_.view and model.trained_.score_space
    return model, X, y


def test_rhythms_are_told_apart_alone_or_in_a_batch(case, rng):
    X, y = waves(rng, 50)
    assert case[0].score(X, y) > 0.85
    together = case[0].predict_proba([1e15 * X[0], *X])[1:]
    assert_allclose(together[::20], [case[0].predict_proba([x])[0] for x in X[::20]], atol=1e-4)


def test_threads_do_not_change_the_result(case):
    model, X, y = case
    assert np.array_equal(
        HMMClassifier(n_jobs=1).fit(X, y).predict_proba(X), model.predict_proba(X)
    )


def test_the_command_trains_the_same_model(case, run):
    model, X, y = case
    rows = [f"{','.join(map(repr, x[:, 0].tolist()))}:{c}" for x, c in zip(X, y, strict=True)]
    Path("waves.ts").write_text("\n".join(["@classLabel true a b", "@data", *rows]))
    assert "the score space" in run("train", "waves.ts", "-o", "m", "--report", "r.html").out
    run("predict", "m", "waves.ts", "-o", "p.tsv")
    table = np.loadtxt("p.tsv", skiprows=1, usecols=(3, 4), delimiter="\t", comments=None)
    assert_allclose(table, model.predict_proba(X), atol=1e-4)
    assert "recall: " in run("evaluate", "m", "waves.ts", "--report", "e.html").out


def test_a_view_and_a_score_space_survive_saving(case, tmp_path):
    assert_survives_saving(*case[:2], tmp_path)


def test_the_hmms_own_factor_and_biases_survive_saving(rng, tmp_path):
    X, y = levels(rng, (10, 10), 1)
    model = HMMClassifier(1, 1, early_stopping=True).fit(X, y)
    model.trained_ = model.trained_._replace(hmm_factor=0.5, biases=[0.0, 1.0])
    assert_survives_saving(model, X, tmp_path)


def test_an_offset_survives_saving(rng, tmp_path):
    X, y = levels(rng, (12, 12), 0.7)
    model = HMMClassifier().fit(X := [1e7 + 0.01 * x for x in X], y)
    assert model.trained_.offset.any() and model.trained_.score_space
    assert_survives_saving(model, X, tmp_path)


@pytest.mark.parametrize(
    "damage",
    [
        {"symbols": ["a"]},
        {"hmm_factor": 1e300},
        {"familiarity": {"centres": [0, 0], "factors": [1, 1], "held_out": [0]}},
        {"familiarity": {"centres": [0, 0, 0], "factors": [1, 1, 1], "held_out": []}},
    ],
)
def test_damaged_choices_are_refused_on_loading(case, tmp_path, damage):
    case[0].save(tmp_path)
    document = json.loads((path := tmp_path / "pyhmmk-model.json").read_text())
    document["classifier"] |= damage
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match="damaged"):
        HMMClassifier.load(tmp_path)


def test_changed_hmms_decide_alone(case, run):
    model, X, _ = case
    model.save("m")
    Path("split.hed").write_text("MU 17 {*.state[2].mix}\n")
    run("HHEd", "-H", "m/hmmdefs", "-M", "m", "split.hed", "m/hmmlist")
    with pytest.warns(InputWarning, match="without its score space"):
        loaded = HMMClassifier.load("m")
    hmms = loaded.trained_.classifier
    assert loaded.n_mix_.tolist() == [17, 17]
    expected = hmms.posteriors(hmms.scores(model.trained_.corpus(X), True))
    assert_allclose(loaded.predict_proba(X), expected, atol=1e-6)


def test_the_background_s_paths_are_those_of_single_sequences(case, rng):
    background = case[0].trained_.score_space.background
    width = len(background.offset)
    sequences = [rng.normal(size=(n, width)).astype(np.float32) for n in (30, 1, 7, 8, 9)]
    expected = [state_path(background.models, 0, frames)[1].tolist() for frames in sequences]
    assert [x.tolist() for x in state_paths(background.models, 0, sequences)] == expected


def test_unfamiliar_input_is_rejected_at_about_the_asked_rate(case, rng, run):
    model, known, strange = case[0], waves(rng, 150)[0], waves(rng, 20, [2.5], noise=2)[0]
    assert 0.02 < (model.familiarity(known) < 0.1).mean() < 0.2
    assert (model.familiarity(strange) < 0.1).mean() > 0.9
    model.save("m")
    np.save("known.npy", known[model.familiarity(known[:20]).argmax()])
    np.save("strange.npy", strange[0])
    words = "predict", "m", "known.npy", "strange.npy"
    plain, strict = run(*words).out.split(), run(*words, "--reject", "10%").out.split()
    assert strict == [*plain[:4], "?", plain[5]] and plain[1] == "a"
    assert "between 0 and 1" in run(*words, "--reject", 5, status=2).err
    with pytest.raises(InputError, match="held-out"):
        HMMClassifier(1, 1, criterion="ml").fit(*case[1:]).familiarity(known)


def test_the_decision_function_gives_the_probabilities(case, rng):
    model, X, _ = case
    assert_allclose(expit(model.decision_function(X)), model.predict_proba(X)[:, 1])
    X, y = overlapping_classes(rng)
    model = HMMClassifier(2, 1).fit(X, y)
    assert_allclose(softmax(model.decision_function(X), axis=1), model.predict_proba(X))


def test_a_weight_of_zero_leaves_a_sample_out(rng):
    X, y = levels(rng, (9, 9), 0.7)
    weighted = HMMClassifier().fit(
        [X[0] + 9, *X, X[1]], [0, *y, 2], sample_weight=[0, *[0.1] * 18, 0]
    )
    assert np.array_equal(weighted.predict_proba(X), HMMClassifier().fit(X, y).predict_proba(X))


def test_a_weight_of_two_is_a_second_copy(rng):
    X, y = levels(rng, (12, 12), 0.5)
    copies = rng.integers(1, 3, len(y)) + y

    def fitted(X, y, class_weight=None, **weights):
        model = HMMClassifier(1, 1, criterion="ml", class_weight=class_weight)
        return model.fit(X, y, **weights).predict_proba(X[:1] + X[-1:])

    expected = fitted(list(np.repeat(X, copies, axis=0)), y.repeat(copies))
    assert_allclose(fitted(X, y, sample_weight=copies), expected, atol=1e-5)
    assert abs(fitted(X, y) - expected).max() > 0.02
    assert_allclose(fitted(X, y, {1: 3}), fitted(X, y, sample_weight=1 + 2 * y))
    assert_allclose(fitted(X[8:], y[8:], "balanced"), fitted(X[8:], y[8:], {0: 3}))
    with pytest.raises(InputError, match="none below 0"):
        fitted(X, y, sample_weight=y - 0.5)


def test_a_rare_class_is_warned_of_and_found_when_balanced(rng):
    (X, y), (new, truth) = levels(rng, (150, 12), 0.5), levels(rng, (200, 200), 0.5)
    with pytest.warns(InputWarning, match="rare class 1"):
        plain = HMMClassifier().fit(X, y)
    balanced = HMMClassifier(class_weight="balanced").fit(X, y)
    recalls = [model.score(new[200:], truth[200:]) for model in (plain, balanced)]
    assert recalls[0] < 0.5 < recalls[1]
    assert balanced.score(new, truth) > 0.68  # the best possible is 0.76


def test_a_rare_class_is_favoured_where_that_costs_little():
    targets = np.repeat([0, 1], [100, 4])
    logits = np.c_[np.zeros(104), np.repeat([-9, -1], [100, 4])]
    counts, costs = np.array([100, 4]), np.ones(2)
    assert_allclose(class_biases(logits, targets, counts, costs), [0, np.log(25) / 2])
    logits[:20, 1] = -0.5
    assert class_biases(logits, targets, counts, costs) == []


@pytest.mark.filterwarnings("ignore:most held-out")
@pytest.mark.parametrize("class_weight", ["balanced", {1: 30}, {1: 1e4}])
def test_a_weight_on_a_rare_class_raises_its_recall(rng, class_weight):
    (X, y), (new, truth) = levels(rng, (200, 7), 0.8), levels(rng, (200, 200), 0.8)
    models = HMMClassifier().fit(X, y), HMMClassifier(class_weight=class_weight).fit(X, y)
    plain, weighted = (model.score(new[200:], truth[200:]) for model in models)
    assert weighted > max(plain, 0.6)


def test_a_degenerate_series_is_unfamiliar(rng):
    X, y = waves(rng, 40)
    model = HMMClassifier().fit(X, y)
    flat = [np.zeros((35, 1))]
    assert model.familiarity(flat)[0] < 0.05 < np.median(model.familiarity(X))


def test_a_glitch_is_bridged_and_named_but_a_class_s_spikes_stay(rng):
    X, y = levels(rng, (10, 10), 2)
    spoiled = [x.copy() for x in X]
    spoiled[3][4], X[3][4] = 32767, (X[3][3] + X[3][5]) / 2
    with pytest.warns(InputWarning, match=r"glitches.*sequence 3 \(frame 5\)"):
        model = HMMClassifier().fit(spoiled, y)
    assert spoiled[3][4] == 32767
    assert_allclose(model.predict_proba(X), HMMClassifier().fit(X, y).predict_proba(X), atol=1e-6)
    for frames in X[10:]:
        frames[2] = 32767
    assert np.array_equal(Examples(X, "ab", y, np.ones(20)).without_glitches([]).sequences, X)


def test_a_far_class_does_not_set_the_scale(rng):
    scores = np.c_[20 * rng.normal(size=(1500, 2)), np.full(1500, -1e9)]
    scores[1000:] = [-1e9, -1e9, 0]
    targets = (0.1 * scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    assert_allclose(calibrated_scale(scores, targets, default=0.5), 0.1, rtol=0.2)


def test_posteriors_are_fair_beside_a_far_class(rng):
    (X, y), (new, truth) = levels(rng, (50, 50, 20), 0.6), levels(rng, (300, 300), 0.6)
    model = HMMClassifier().fit([*X[:100], *(1000 * x for x in X[100:])], y)
    accuracy = model.score(new, truth)
    assert accuracy > 0.72  # the best possible is 0.80
    assert_allclose(model.predict_proba(new).max(axis=1).mean(), accuracy, atol=0.08)


def test_strings_lists_and_lengths_are_the_same_symbols(rng, tmp_path):
    def words(n_each):
        motifs = ["GATTACA"] * n_each + ["ACATTAG"] * n_each
        noise = ["".join(rng.choice(list("ACGT"), 12)) for _ in motifs]
        cuts = rng.integers(12, size=len(motifs))
        return [x[:n] + m + x[n:] for x, m, n in zip(noise, motifs, cuts, strict=True)], motifs

    (X, y), (new, truth) = words(15), words(20)
    model = HMMClassifier().fit(X, y)
    assert model.score(new, truth) > 0.85
    expected, lengths = model.predict_proba(new), [19] * 30
    assert np.array_equal(model.predict_proba(list(map(list, new))), expected)
    assert np.array_equal(model.predict_proba("".join(new), [19] * 40), expected)
    numbers = np.array(["ACGT".index(letter) for letter in "".join(X)])
    twin = HMMClassifier(symbols=4).fit(numbers, y, lengths=lengths)
    assert np.array_equal(twin.predict_proba(numbers, lengths), model.predict_proba(X))
    assert model.trained_.score_space
    assert_survives_saving(model, new, tmp_path)
    with pytest.raises(InputError, match="frame 2 is 'N'"):
        model.predict(["ACN"])


@pytest.mark.parametrize("counts", [(1, 1), (2, 2), (1, 6), (2, 1, 5)])
@pytest.mark.parametrize("length", [1, 8])
def test_tiny_sets_with_constant_columns(rng, tmp_path, counts, length):
    def tiny(counts):
        X, y = levels(rng, counts, 50)
        return [np.c_[x, 0 * x, 0 * x + 0.1][:length] for x in X], y

    with warnings.catch_warnings(action="ignore", category=InputWarning):
        model = HMMClassifier().fit(*tiny(counts))
    new, truth = tiny([4] * len(counts))
    assert model.predict(new).tolist() == truth.tolist()
    model.save(tmp_path)
    assert_allclose(
        HMMClassifier.load(tmp_path).predict_proba(new), model.predict_proba(new), atol=1e-5
    )


def test_identical_samples_get_even_odds():
    model = HMMClassifier().fit(np.ones((8, 5, 2)), [0, 1] * 4)
    assert_allclose(model.predict_proba(np.ones((1, 5, 2))), 0.5, atol=0.01)
