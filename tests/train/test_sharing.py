"""HRest and the Gaussians that its model shares."""

from pathlib import Path

import numpy as np
import pytest
from engine_support import blank_models

from pyhmmk.edit.models.editor import edit
from pyhmmk.formats.feature_file import Features, write_features
from pyhmmk.formats.models.files import load_models, write_models
from pyhmmk.model.kinds import ParameterKind

FILES = ["0.fea", "1.fea", "2.fea"]


@pytest.fixture
def frames(run, rng):
    frames = rng.normal(3, 2, (3, 20, 2)).astype(np.float32)
    for name, own in zip(FILES, frames, strict=True):
        write_features(name, Features(own, 100_000, ParameterKind("USER")))
        Path(name).with_suffix(".lab").write_text("a\n")
    return frames.reshape(-1, 2)


def first_gaussian(models, name):
    state = models.hmms[models.logical[name]].states[0]
    gaussian = models.component_gaussian[models.mixture_start[state]]
    mean, variance = models.gaussian_mean[gaussian], models.gaussian_variance[gaussian]
    return np.array([models.means[mean], models.variances[variance]])


@pytest.mark.parametrize("model", [["a"], ["--all", "list"]])
@pytest.mark.parametrize(
    ("script", "changes"),
    [
        ("TI x {*.transP}", [True, True]),
        ("TI x {*.state[2]}", [False, False]),
        ("TI x {*.state[2].mix[1]}", [False, False]),
        ("JO 2 2 TI x {*.state[2].mix} HK TIEDHS", [False, False]),
        ("TI x {*.state[2].mix[1].mean}", [False, True]),
        ("TI x {*.state[2].mix[1].cov}", [True, False]),
    ],
)
def test_another_models_gaussians_are_left_alone(run, frames, script, changes, model):
    before = edit(blank_models("diag", {"a": (1, 1), "b": (1, 1)}, [2]), script)
    write_models("set", before)
    Path("list").write_text("a\n")
    done = run("HRest", "-H", "set", "-M", "out", *model, *FILES)
    after = load_models(["out/set"])
    assert (first_gaussian(after, "b") == first_gaussian(before, "b")).all()
    has_changed = first_gaussian(after, "a") != first_gaussian(before, "a")
    assert has_changed.any(axis=1).tolist() == changes
    assert ("stay as they are" in done.err) != all(changes)
    stay = after.transitions[after.hmms[after.logical["a"]].transition][1, 1]
    assert stay == pytest.approx(19 / 20)


def test_a_tie_in_the_models_own_file_is_trained_and_one_in_a_macro_file_is_not(run, frames):
    before = edit(blank_models("diag", {"a": (2, 1)}, [2]), "TI x {a.state[2-3]}")
    write_models("a", before)
    run("HRest", "-M", "own", "a", *FILES)
    moments = [frames.mean(axis=0), frames.var(axis=0)]
    np.testing.assert_allclose(first_gaussian(load_models(["own/a"]), "a"), moments, rtol=1e-4)
    run("HRest", "-H", "a", "-M", "set", "a", *FILES)
    assert (first_gaussian(load_models(["set/a"]), "a") == first_gaussian(before, "a")).all()
