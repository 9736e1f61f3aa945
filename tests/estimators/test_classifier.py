import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from engine_support import overlapping_classes
from numpy.testing import assert_allclose
from pandas import DataFrame
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from pyhmmk import Deltas, HMMClassifier, InputError, SegmentAverage
from pyhmmk.formats.feature_file import Features, write_features
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.systems.classifier.calibration import calibrated_scale
from pyhmmk.train.folds import held_out_folds

pytestmark = pytest.mark.filterwarnings("ignore::pyhmmk.errors.InputWarning")


def ramps(rng, n_each, labels=("up", "down")):
    """The classes have the same frames, in opposite orders."""
    X = [
        np.linspace(-sign, sign, n)[:, None] + 0.3 * rng.normal(size=(n, 2))
        for sign in (1, -1)
        for n in rng.integers(8, 20, n_each)
    ]
    return X, [label for label in labels for _ in range(n_each)]


def test_the_readme_s_example_runs(capsys):
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    exec(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1], {})
    assert float(capsys.readouterr().out) > 0.9


def test_it_works_with_scikit_learn_s_tools_and_is_deterministic(rng):
    X, y = ramps(rng, 15)
    pipeline = make_pipeline(Deltas(), HMMClassifier(n_mix=1))
    search = GridSearchCV(pipeline, {"hmmclassifier__n_states": [1, 3]}, cv=3).fit(X, y)
    assert search.score(*ramps(rng, 20)) == 1
    model = HMMClassifier().fit(X, y)
    expected = model.predict_proba(X)
    twin = clone(model).set_params(n_jobs=1).fit(np.concatenate(X), y, lengths=list(map(len, X)))
    assert np.array_equal(twin.predict_proba(X), expected)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), expected)
    with pytest.raises(NotFittedError):
        clone(model).predict(X)


def test_posteriors_match_the_accuracy_on_new_data(rng):
    X, y = overlapping_classes(rng, counts=(400, 400, 400))
    model = HMMClassifier(2, 2, early_stopping=True).fit(X[::2], y[::2])
    confidence = model.predict_proba(X[1::2]).max(axis=1).mean()
    assert 0.4 < confidence < 0.9
    assert_allclose(confidence, model.score(X[1::2], y[1::2]), atol=0.05)


def test_calibration_recovers_a_known_scale(rng):
    scores = 20 * rng.normal(size=(5000, 4))
    targets = (0.1 * scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    assert_allclose(calibrated_scale(scores, targets, default=0.5), 0.1, rtol=0.15)


def test_groups_are_held_out_whole_and_no_class_is_emptied():
    targets, groups = np.array([0, 1] * 6 + [2]), list("aabbccddeeffa")
    folds = held_out_folds(targets, 3, groups)
    assert np.sum(folds, axis=0).tolist() == [1] * 12 + [0]
    assert all(np.array_equal(fold[:12:2], fold[1:12:2]) for fold in folds)


@pytest.mark.parametrize("criterion", ["cll", "margin"])
def test_history_shows_a_rising_objective(rng, criterion):
    model = HMMClassifier([2, 3, 1], {"a": 1, "b": 2, "c": 1}, criterion=criterion, max_iter=4)
    model.fit(*overlapping_classes(rng))
    assert (model.n_states_.tolist(), model.n_mix_.tolist()) == ([2, 3, 1], [1, 2, 1])
    objectives = [step["objective"] for step in model.history_ if step["criterion"] == criterion]
    assert model.n_iter_ == 4
    assert (np.diff(objectives) > 0).all()


@pytest.mark.parametrize("labels", [(10, 2), ("ñ a", "日本"), (True, False)])
@pytest.mark.parametrize("shift", [0, 1e6])
def test_awkward_data_trains_saves_and_loads(rng, tmp_path, labels, shift):
    def awkward(n_each):
        X, y = ramps(rng, n_each, labels)
        return [np.c_[shift + 1e-3 * x, np.full(len(x), 5)] for x in X], y

    (X, y), (X_new, y_new) = awkward(2), awkward(10)
    model = HMMClassifier().fit([*X, X[0][:1]], [*y, y[0]])
    assert model.predict(X_new).tolist() == y_new
    assert np.isfinite(model.predict_proba([X[0][:1]])).all()
    model.save(tmp_path)
    loaded = HMMClassifier.load(tmp_path)
    assert loaded.predict(X_new).tolist() == y_new
    assert_allclose(loaded.predict_proba(X_new), model.predict_proba(X_new), atol=1e-6)
    assert loaded.history_ == model.history_


def test_the_tools_use_its_files_and_it_uses_theirs(rng, run):
    X, y = overlapping_classes(rng)
    model = HMMClassifier(2, 2).fit(X, y)
    model.save("m")
    for number, frames in enumerate(X):
        write_features(f"{number}.fea", Features(frames, 100_000, ParameterKind("USER")))
    files = [f"{number}.fea" for number in range(len(X))]
    run("HClassify", "-H", "m/hmmdefs", "--posteriors", "p.tsv", "m/hmmlist", *files)
    table = np.loadtxt("p.tsv", skiprows=1, usecols=(4, 5, 6))
    assert_allclose(table, model.predict_proba(X), atol=1e-5)
    assert_allclose(HMMClassifier.load("m/hmmdefs").predict_proba(X), table, atol=1e-5)


def test_bad_input_is_named(rng):
    X, y = ramps(rng, 3)
    with pytest.raises(InputError, match="only one class"):
        HMMClassifier().fit(X, [0] * 6)
    with pytest.raises(InputError, match="one for each of the 2 classes"):
        HMMClassifier(n_states=[1, 2, 3]).fit(X, y)
    with pytest.raises(InputError, match="criterion must be"):
        HMMClassifier(criterion="mmi").fit(X, y)
    X[4][2, 1] = np.nan
    with pytest.raises(InputError, match="sequence 4, frame 2"):
        HMMClassifier().fit(X, y)


def test_transformers_keep_the_digits_of_large_values(rng):
    X, y = ramps(rng, 8)
    X = [1e6 + 0.01 * x for x in X]
    pipeline = make_pipeline(SegmentAverage(6), Deltas(), HMMClassifier(3, 1))
    assert pipeline.fit(X, y).score(X, y) == 1


def test_data_frames_are_matched_by_name_here_and_in_the_tools(rng, run):
    X, y = ramps(rng, 8)
    X = [DataFrame(x * [1, -1], columns=["a", "B"]) for x in X]
    HMMClassifier(3, 1).fit(X, y).save("m")
    model = HMMClassifier.load("m")
    assert model.score([x[["B", "a"]] for x in X], y) == 1
    X[0][["B", "a"]].to_csv("x.csv", index=False)
    assert run("predict", "m", "x.csv").out.split()[1] == "up"
    assert model.predict(model.features(["x.csv"])).tolist() == ["up"]
    (1000 * X[0]).to_csv("x.csv", index=False)
    assert "check their units" in run("predict", "m", "x.csv").err
    with pytest.raises(InputError, match="no value for sequence 15"):
        model.fit(X, [*y[:15], np.nan])
