from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyhmmk.edit.trees.automatic import add_unseen, derive_questions, tie_triphones
from pyhmmk.edit.trees.commands import TreeEditor
from pyhmmk.edit.trees.growth import GrowingTree
from pyhmmk.edit.trees.moments import moments_of, state_gaussians
from pyhmmk.edit.trees.questions import NameAnswers
from pyhmmk.errors import InputError, InputWarning
from pyhmmk.formats.masks import matches
from pyhmmk.formats.models.files import load_models, write_model_list, write_models
from pyhmmk.formats.occupancy import write_occupancy
from pyhmmk.model.builder import ModelSetBuilder
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.topology import prototypes

PHONES = "abcd"


def model_set(means, n_gaussians=1, floor=None):
    """`means` gives each model's states' means. Every variance is 1."""
    builder = ModelSetBuilder()
    for name, rows in means.items():
        states = []
        for row in rows:
            tiled = np.tile(row, (n_gaussians, 1))
            gaussians = builder.add_diagonal_gaussians(tiled, np.ones_like(tiled))
            states.append(builder.add_state([(gaussians, [1 / n_gaussians] * n_gaussians)]))
        matrix = np.eye(len(rows) + 2, k=1)
        builder.add_hmm(name, states, builder.add_transition(matrix))
    if floor:
        builder.add_macro("v", "varFloor1", builder.add_variance([floor] * len(row)))
    return builder.build(ParameterKind.parse("USER"), [len(row)])


def left_contexts(*values, **options):
    means = {f"{left}-x": [[value]] for left, value in zip(PHONES, values, strict=True)}
    return model_set(means, **options)


def tied(models, threshold, questions, occupancy=(10, 10, 10, 10), outliers=0, **options):
    editor = TreeEditor(**options)
    for lefts in questions:
        editor.add_question(models, lefts, [f"{left}-*" for left in lefts])
    items = [(hmm, 0) for hmm in range(len(models.hmms))]
    return editor, editor.build_tree(models, threshold, "x_", items, np.array(occupancy), outliers)


def partition(models):
    groups = {}
    for name, hmm in models.logical.items():
        groups.setdefault(models.hmms[hmm].states, []).append(name[0])
    return sorted(map("".join, groups.values()))


def gaussian(models, name):
    means, variances = state_gaussians(models, np.array(models.hmms[models.logical[name]].states))
    return means.item(), variances.item()


@given(st.integers(0, 1000))
def test_the_best_gain_is_that_of_the_frames_themselves(seed):
    rng = np.random.default_rng(seed)
    frames = [rng.normal(1000 + rng.normal(size=3), 1, (rng.integers(2, 30), 3)) for _ in range(6)]
    answers = rng.random((8, 6)) < 0.5
    answers[:, :2] = True, False

    def score(chosen):
        x = np.concatenate([frames[at] for at in np.flatnonzero(chosen)])
        return -0.5 * (np.log(2 * np.pi * x.var(0)) + (x - x.mean(0)) ** 2 / x.var(0)).sum()

    gains = [score(yes) + score(~yes) - score(np.ones(6)) for yes in answers]
    means, variances = (np.array([[f(x, axis=0)] for x in frames]) for f in (np.mean, np.var))
    moments = moments_of(means, variances, np.array([[float(len(x))] for x in frames]))
    root = GrowingTree(moments, answers, 0).root
    np.testing.assert_allclose([root.gain, gains[root.question]], max(gains), rtol=1e-8)


@given(st.text("a-*?", max_size=5), st.lists(st.text("a-b", min_size=1, max_size=4), min_size=1))
def test_patterns_match_as_they_do_one_by_one(pattern, names):
    assert NameAnswers(names).to((pattern,)).tolist() == [matches(pattern, n) for n in names]


def test_the_thresholds_bound_the_splitting():
    models, gain = left_contexts(0, 0, 2, 2), 20 * np.log(2)
    assert partition(tied(models, gain - 0.01, ["a", "ab"])[1]) == ["ab", "cd"]
    assert partition(tied(models, gain + 0.01, ["a", "ab"])[1]) == ["abcd"]
    assert partition(tied(models, 1, ["a", "ab"], outliers=20)[1]) == ["ab", "cd"]
    assert partition(tied(models, 1, ["a", "ab"], outliers=21)[1]) == ["abcd"]


def test_like_leaves_are_merged():
    models = left_contexts(0, 9, 9, 20)
    assert partition(tied(models, 1, ["ab", "ac"])[1]) == ["a", "bc", "d"]
    assert partition(tied(models, 1, ["ab", "ac"], merge_leaves=False)[1]) == list("abcd")


def test_a_leaf_has_the_floored_gaussian_of_its_frames():
    models, counts = left_contexts(0, 0, 0, 4), (10, 10, 10, 30)
    assert gaussian(tied(models, 1, [], counts)[1], "a-x") == (2, 5)
    assert gaussian(tied(left_contexts(0, 0, 0, 4, floor=7), 1, [], counts)[1], "a-x") == (2, 7)
    assert gaussian(tied(models, 1, [], counts, use_leaf_stats=False)[1], "d-x") == (0, 1)
    assert gaussian(tied(models, 1, ["a"], (0, 0, 0, 0))[1], "d-x") == (0, 1)


def test_unseen_models_come_from_saved_trees(tmp_path):
    editor, models = tied(left_contexts(0, 0, 8, 8), 1, ["abe"])
    editor.save_trees(tmp_path / "trees")
    write_models(tmp_path / "models", models)
    editor = TreeEditor()
    editor.load_trees(tmp_path / "trees")
    names = {name: name for name in ("a-x", "e-x", "f-x")}
    models = editor.add_unseen(load_models([tmp_path / "models"]), names)
    assert partition(models) == ["ae", "f"]
    assert gaussian(models, "f-x") == (8, 1)


def test_whole_models_are_tied():
    models, editor = left_contexts(0, 0, 8, 8), TreeEditor()
    editor.add_question(models, "q", ["a-*", "b-*", "e-*"])
    models = editor.build_tree(models, 1, "m", [(hmm, None) for hmm in range(4)], np.full(4, 9.0))
    models = editor.add_unseen(models, {name: name for name in ("a-x", "c-x", "e-x")})
    assert [models.hmms[hmm].name for hmm in models.logical.values()] == ["m2", "m1", "m2"]


def test_refusals_name_the_cause():
    with pytest.raises(InputError, match="one Gaussian a state"):
        tied(left_contexts(0, 0, 0, 0, n_gaussians=2), 1, [])
    with pytest.warns(InputWarning, match="no model matches"):
        editor, models = tied(left_contexts(0, 0, 0, 0), 1, ["z"])
    with pytest.raises(InputError, match="no model of the phone y"):
        editor.add_unseen(models, {"a-y": "a-y"})
    with pytest.raises(InputError, match="no tree for state 2 of y"):
        editor.add_unseen(replace(models, logical={"y": 0}), {"a-y": "a-y"})
    with pytest.raises(InputError, match="which the set lacks"):
        editor.add_unseen(left_contexts(0, 0, 0, 0), {"e-x": "e-x"})
    with pytest.raises(InputError, match="exists already"):
        editor.build_tree(models, 1, "x_", [(0, 0)], np.ones(4))


def test_left_questions_come_from_final_states_and_right_ones_from_first():
    ends = {"a": [[0], [0]], "b": [[0], [9]], "c": [[9], [0]], "d": [[9], [9]]}
    questions = set(derive_questions(model_set(ends), np.full(8, 50.0)).values())
    pairs = {("a-*", "c-*"), ("b-*", "d-*"), ("*+a", "*+b"), ("*+c", "*+d")}
    assert {patterns for patterns in questions if len(patterns) == 2} == pairs
    assert {("a-*",), ("*+d",)} < questions


def test_the_wanted_states_go_where_they_gain_most():
    means = {f"{left}-x": [[0], [10.0 * at]] for at, left in enumerate("abc")}
    untied = model_set(means | {"a-y": [[0]], "b-y": [[1]], "sil": [[5]]})
    questions = {"a": ("a-*", "e-*"), "b": ("b-*",)}
    models, trees = tie_triphones(untied, np.full(9, 200.0), questions, n_states=6)
    assert models.n_states == 6
    assert {t.title: len(t.splits) for t in trees.trees} == {"x[2]": 0, "x[3]": 2, "y[2]": 0}
    models = add_unseen(models, trees, ["e-x"])
    assert models.hmms[models.logical["e-x"]].states == models.hmms[models.logical["a-x"]].states
    assert "sil" in models.logical


@pytest.mark.parametrize(("threshold", "outliers"), [(5, 0), (60, 0), (20, 150)])
def test_trees_and_states_are_those_of_htk(htk, rng, tmp_path, monkeypatch, threshold, outliers):
    monkeypatch.chdir(tmp_path)
    names = [f"{left}-x+{right}" for left, right in product(PHONES, PHONES)]
    models = model_set({name: rng.normal(size=(1, 4)) for name in names}, floor=1.2)
    occupancy = rng.integers(5, 90, len(names)).astype(float)
    write_models("untied", models)
    write_model_list("list", models)
    write_occupancy("stats", models, np.ones(len(names)), occupancy)
    editor, script = TreeEditor(), [f"RO {outliers} stats"]
    for number, (form, phones) in enumerate(product(["{}-*", "*+{}"], ["ab", "ac", "a", "b", "d"])):
        patterns = [form.format(phone) for phone in phones]
        editor.add_question(models, f"q{number}", patterns)
        script.append(f"QS q{number} {{{','.join(patterns)}}}")
    script += f"TB {threshold} x_ {{*.state[2]}}", "ST theirs\n"
    (tmp_path / "script").write_text("\n".join(script))
    htk("HHEd", "-H", "untied", "-w", "tied", "script", "list")
    items = [(hmm, 0) for hmm in range(len(names))]
    ours = editor.build_tree(models, threshold, "x_", items, occupancy, outliers)
    editor.save_trees("ours")
    assert (tmp_path / "ours").read_text() == (tmp_path / "theirs").read_text()
    theirs = load_models(["tied"])
    for name in names:
        one, other = (
            state_gaussians(m, np.array(m.hmms[m.logical[name]].states)) for m in (ours, theirs)
        )
        np.testing.assert_allclose(one, other, atol=1e-4)


def test_an_unseen_model_takes_the_transitions_of_the_relative_that_htk_meets_first():
    """HTK's HHEd lists these two with the second first."""
    sizes = dict.fromkeys(["ŋ-a", "θ-a"], (1, 1))
    untied = prototypes(sizes, ParameterKind("USER"), [1])
    models = add_unseen(*tie_triphones(untied, np.ones(2), {}), ["b-a"])
    new, relative = (models.hmms[models.logical[name]] for name in ("b-a", "θ-a"))
    assert new.transition == relative.transition == 1
