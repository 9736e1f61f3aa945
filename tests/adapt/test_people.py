"""Classifiers adapt to a group without its labels, and to a person with a few."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyhmmk import HMMClassifier, InputError

MEANS = np.array([[0, 0], [2, 0], [0, 2], [2, 2.0]])


def person(rng, shift, n_each=8):
    y = np.tile(np.arange(4), n_each)
    centres = MEANS[y] + shift + rng.normal(0, 0.2, (len(y), 2))
    return list(centres[:, None] + rng.normal(0, 0.6, (len(y), 12, 2))), y


def trained(rng, spread):
    X, y = zip(*(person(rng, rng.normal(0, spread, 2)) for _ in range(10)), strict=True)
    return HMMClassifier().fit(np.concatenate(X), np.concatenate(y), np.arange(320) // 32)


def test_a_new_group_is_adapted_to_and_the_choice_is_saved(rng, tmp_path):
    model, (X, y) = trained(rng, 0.6), person(rng, [0.7, -0.7], 20)
    assert model.adapts_ and model.score(X, y) < 0.9 < 0.95 < model.score(X, y, groups=0 * y)
    model.save(tmp_path)
    expected = model.predict_proba(X, groups=0 * y)
    assert_allclose(
        HMMClassifier.load(tmp_path).predict_proba(X, groups=0 * y), expected, atol=1e-4
    )
    assert_allclose(model.predict_proba(X, groups=np.arange(80)), model.predict_proba(X))


@pytest.mark.parametrize("spread", [0.6, 1.5])
def test_a_group_of_one_class_is_not_spread_over_the_others(rng, spread):
    model, (X, y) = trained(rng, spread), person(rng, 0, 30)
    for label in range(4):
        own = X[label::4], y[label::4]
        assert model.score(*own, groups=[0] * 30) >= model.score(*own) - 0.1


def test_large_offsets_are_normalised_away(rng):
    model, (X, y) = trained(rng, 5), person(rng, [6, -4], 20)
    assert model.score(X, y) < 0.6 < 0.95 < model.score(X, y, groups=0 * y)


def test_people_who_are_alike_are_not_adapted_to(rng):
    assert not trained(rng, 0).adapts_


def test_one_example_of_each_class_personalises(rng):
    model, (X, y) = trained(rng, 0.3), person(rng, [1.2, -1.2], 20)
    personal = model.adapt(X[:4], y[:4])
    assert model.score(X[4:], y[4:]) < 0.7 < 0.9 < personal.score(X[4:], y[4:])
    with pytest.raises(InputError, match="no class 7"):
        model.adapt(X[:1], [7])


def test_the_commands_adapt_by_a_manifests_groups(run, rng):
    shifts = {"train": rng.normal(0, 0.6, (10, 2)), "test": [[1.0, -0.9]], "few": [[1.0, -0.9]]}
    for name, each in shifts.items():
        lines = ["path,label,group"]
        for group, shift in enumerate(each):
            for frames, label in zip(*person(rng, shift, 1 if name == "few" else 8), strict=True):
                np.save(path := f"{name}{len(lines)}.npy", frames)
                lines.append(f"{path},{label},{group}")
        Path(f"{name}.csv").write_text("\n".join(lines))

    def accuracy(*words):
        return float(run("evaluate", *words, "test.csv").out.split()[1].rstrip("%"))

    assert "adapted to each group" in run("train", "train.csv", "-o", "model").out
    run("adapt", "model", "few.csv", "-o", "new")
    assert accuracy("--adapt", "none", "model") < 90 < min(accuracy("model"), accuracy("new"))
    assert run("adapt", "model", "few.csv", "-o", "model", status=1).err


def test_examples_of_some_classes_do_not_cost_the_others(rng):
    model, (X, y) = trained(rng, 0.6), person(rng, [0.5, 0.5], 30)
    for rows in ([0], range(0, 40, 4), [0, 1, 4, 5], [*range(0, 80, 4), 1, 2, 3]):
        personal = model.adapt([X[row] for row in rows], y[list(rows)])
        assert personal.score(X, y) >= model.score(X, y) - 0.03
