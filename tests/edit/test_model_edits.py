import fnmatch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyhmmk.edit.model_names import NameIndex
from pyhmmk.edit.models.cloning import clone_models, make_triphones
from pyhmmk.edit.models.editor import edit
from pyhmmk.edit.models.items import ItemFinder, parse_item_list
from pyhmmk.edit.models.mixtures import merge_mixtures, split_mixtures
from pyhmmk.edit.models.scanner import Scanner
from pyhmmk.edit.models.script import parse_script
from pyhmmk.errors import InputError, InputWarning
from pyhmmk.formats.models.files import load_models, write_models
from pyhmmk.model.builder import ModelSetBuilder
from pyhmmk.model.kinds import ParameterKind

CHAIN = [[0, 1, 0, 0], [0, 0.6, 0.4, 0], [0, 0, 0.5, 0.5], [0, 0, 0, 0]]


def make(names=("a", "b", "c")):
    """State s of model k has the mean (k * k, s) and the variances (k + 1, 4)."""
    builder = ModelSetBuilder()
    for k, name in enumerate(names):
        gaussians = builder.add_diagonal_gaussians([[k * k, 2], [k * k, 3]], [[k + 1, 4]] * 2)
        states = [builder.add_state([([gaussian], [1])]) for gaussian in gaussians]
        builder.add_hmm(name, states, builder.add_transition(CHAIN))
    return builder.build(ParameterKind("USER"), [2])


def hmm(models, name):
    return models.hmms[models.logical[name]]


def mixture(models, name, position=0, stream=0):
    number = hmm(models, name).states[position] * models.n_streams + stream
    components = slice(*models.mixture_start[number : number + 2])
    gaussians = models.component_gaussian[components]
    return (
        models.component_weight[components],
        models.means[models.gaussian_mean[gaussians]],
        models.variances[models.gaussian_variance[gaussians]],
    )


def test_splitting_is_even_and_leaves_the_original_alone():
    models = make()
    weights, means, _ = mixture(split_mixtures(models, 5), "a")
    assert weights.tolist() == [0.125, 0.25, 0.25, 0.25, 0.125]
    np.testing.assert_allclose(means[:, 1], [3.2, 2, 2, 1.2, 2.4], atol=1e-6)
    np.testing.assert_array_equal(models.means, make().means)


@pytest.mark.parametrize(
    ("weights", "split"),
    [([0.9, 0.1], [0.9, 0.025, 0.025, 0.025, 0.025]), ([1], [0.125, 0.25, 0.25, 0.25, 0.125])],
)
def test_a_narrow_gaussian_is_split_only_if_there_is_no_other(weights, split):
    builder, variances = ModelSetBuilder(), np.r_[1e-4, np.ones(59)][:, None]
    gaussians = builder.add_diagonal_gaussians(np.zeros((60, 1)), variances)
    first = builder.add_state([(gaussians[: len(weights)], weights)])
    second = builder.add_state([(gaussians[2:], [1 / 58] * 58)])
    builder.add_hmm("a", [first, second], builder.add_transition(CHAIN))
    models = split_mixtures(builder.build(ParameterKind("USER"), [1]), 5, [0])
    np.testing.assert_allclose(mixture(models, "a")[0], split)


def test_a_tied_state_is_split_once():
    models = edit(make(), "TI s {(a,b).state[2]} MU +2 {*.state[2-7].mix}")
    assert hmm(models, "a").states[0] == hmm(models, "b").states[0]
    assert np.diff(models.mixture_start).tolist() == [3] * 5


@pytest.mark.parametrize("n_left", [1, 2, 5])
def test_merging_keeps_the_moments(n_left):
    def moments(weights, means, variances):
        return weights @ np.c_[means, variances + means**2]

    split = split_mixtures(make(), 6)
    merged = mixture(merge_mixtures(split, n_left), "c")
    assert len(merged[0]) == n_left
    np.testing.assert_allclose(moments(*merged), moments(*mixture(split, "c")), rtol=1e-6)


def test_what_each_tie_keeps():
    script = "TI s {(a,c).state[3]} TI u {*.state[2].mix[1].mean} TI v {(a,b).state[2].mix[1].cov}"
    models = edit(make(), script)
    assert mixture(models, "a", 1)[1].tolist() == [[4, 3]]  # c's is the broader
    np.testing.assert_allclose(mixture(models, "b")[1], [[5 / 3, 2]], rtol=1e-6)
    assert mixture(models, "a")[2].tolist() == [[2, 4]]


@pytest.mark.parametrize(
    ("weights", "size", "kept"),  # what HHEd keeps; component m of state s has the mean 10 s + m
    [
        ([[1]] * 5, 3, [41, 51, 61]),
        ([[0.5, 0.5]] * 3, 4, [32, 31, 42, 41]),
        ([[0.25, 0.5, 0.25], [0.25] * 4, [1], [0.75, 0.25], [0.75, 0.25]], 2, [41, 51]),
    ],
)
def test_which_equally_heavy_gaussians_a_pool_keeps(weights, size, kept):
    builder, states = ModelSetBuilder(), []
    for s, own in enumerate(weights, 2):
        means = 10 * s + np.arange(1, len(own) + 1)[:, None]
        gaussians = builder.add_diagonal_gaussians(means, np.ones(means.shape))
        states.append(builder.add_state([(gaussians, own)]))
    builder.add_hmm("a", states, builder.add_transition(np.eye(len(states) + 2, k=1)))
    models = edit(
        builder.build(ParameterKind("USER"), [1]), f"JO {size} 2 TI k {{a.state[2-9].mix}}"
    )
    assert mixture(models, "a")[1].ravel().tolist() == kept


def test_untying_drops_the_macro_with_its_last_user():
    tied = edit(make(), "TI t {*.transP}")
    assert edit(tied, "UT {a.transP}").macro("t", "t")
    untied = edit(tied, "UT {*.transP}")
    assert not untied.macro("t", "t")
    assert len({model.transition for model in untied.hmms}) == 3


def test_transitions_are_rescaled():
    models = edit(make(), "AT 2 4 0.5 {a.transP} RT 2 2 {b.transP}")
    rows = [models.transitions[model.transition][1] for model in models.hmms]
    np.testing.assert_allclose(rows, [[0, 0.3, 0.2, 0.5], [0, 0, 1, 0], CHAIN[1]], atol=1e-12)


def test_clones_share_only_macros():
    models = clone_models(edit(make(), "TI s {b.state[2]}"), ["a-b+c", "b+a"])
    first, second = models.hmms
    assert first.states[0] == second.states[0]
    assert first.states[1] != second.states[1]
    assert mixture(models, "b+a", 1)[1].tolist() == [[1, 3]]


def test_triphones_from_biphones():
    models = make_triphones(make(["x-y", "y+z"]), ["x-y+z"])
    assert [mixture(models, "x-y+z", at)[1].tolist() for at in (0, 1)] == [[[0, 2]], [[1, 3]]]


def test_duplicates_copy_the_chosen_macros():
    models = edit(make(), 'TI s {(a,b).state[2]} TI t {*.transP} DP "s" 1 ":f"')
    assert hmm(models, "a:f").states[0] == hmm(models, "b:f").states[0]
    assert hmm(models, "a:f").states[0] == models.macro("s", "s:f").entry
    assert len(models.transitions) == 1


def test_clustering_joins_the_nearest():
    models = edit(make(), "NC 2 k {*.state[2]}")
    a, b, c = (model.states[0] for model in models.hmms)
    assert a == b != c


def test_streams_and_widths():
    models = edit(make(), "SU 2 1 1 SW 2 2")
    assert models.stream_widths == (1, 2)
    _, means, variances = mixture(models, "c", stream=1)
    assert (means.tolist(), variances.tolist()) == ([[2, 0]], [[4, 1]])


def test_floors_and_sizes_from_occupancy(tmp_path):
    (tmp_path / "stats").write_text('1 "a" 1 10 10\n2 "b" 1 10 10\n3 "c" 1 40 40\n')
    models = edit(make(), f'LS "{(tmp_path / "stats").as_posix()}"\nFA 1\nPS 2 1')
    assert mixture(models, "a")[2].tolist() == [[2.5, 4]]
    assert len(mixture(models, "c")[0]) == 4


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    st.sets(st.text("ab-+é", min_size=1, max_size=6), min_size=1),
    st.lists(st.text("ab-+é*?", min_size=1, max_size=6), min_size=30),
)
def test_the_name_index_agrees_with_a_scan(names, patterns):
    index = NameIndex(names)
    for pattern in ["*" * n for n in range(1, 10)] + patterns:
        assert set(index.matching(pattern)) == {n for n in names if fnmatch.fnmatchcase(n, pattern)}


def test_item_lists_and_spellings():
    item_list = parse_item_list(Scanner('{ ("a", ?).STATE[3, 5-9] }'))
    assert ItemFinder(make()).find(item_list).owners.tolist() == [1, 3, 5]
    typed = parse_script("# note\r\nmu 2\t{a.state[2].mix} // why\r\nRO 10 # none\r\nSH")
    clean = parse_script("MU 2 {a.state[2].mix}\nRO 10\nSH\n")
    assert [command[:2] for command in typed] == [command[:2] for command in clean]
    with pytest.warns(InputWarning, match="line 1: MU: the item list matches no"):
        edit(make(), "MU 2 {d.state[2].mix}")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("RC 32 tree", "RC: .* load them with LS"),
        ("MU 2 {a.state[2]}", "names states, not mixtures"),
        ("MU 2 {a.state[2].mix", "the end of the script"),
        ("AT 2 4 0,2 {a.transP}", "expected a number"),
        ("AT 2 7 0.2 {a.transP}", "states 1 to 4"),
        ("RT 1 2 {a.transP}", "no transition left"),
        ("TI t {b.transP}", "~t t already"),
        ("CO\nSH", "name is missing"),
        ("CL no-such-list", "No such file"),
    ],
)
def test_errors_name_the_line(line, cause):
    with pytest.raises(InputError, match=f"line 2: .*{cause}"):
        edit(make(), f"TI t {{a.transP}}\n{line}")


def test_the_tool_compacts_and_spares_its_inputs(run, tmp_path):
    write_models("in", make())
    (tmp_path / "list").write_text("a\nb\nc\n")
    (tmp_path / "edit").write_text("TI s {(a,b).state[2-3]}\nTI t {*.transP}\nCO tied")
    run("HHEd", "-B", "-H", "in", "-M", "out", "edit", "list")
    assert (tmp_path / "tied").read_text() == "a\nb a\nc\n"
    assert list(load_models(["out/in"]).logical) == ["a", "c"]
    (tmp_path / "edit").write_text("CO in")
    assert "would be lost" in run("HHEd", "-H", "in", "edit", "list", status=1).err


@pytest.mark.parametrize(
    "script",
    [
        "MU 7 {*.state[2-3].mix}",
        "TI m {*.state[2-3].mix[1]}",
        "NC 3 k {*.state[2]}",
        "JO 9 2.0\nTI k {*.state[2].mix}",
        "JO 3 2.0\nTI k {*.state[2-3].mix}",
        "MU 3 {*.state[2].mix}\nJO 11 2.0\nTI k {*.state[2-3].mix}",
    ],
)
def test_against_htk(htk, tmp_path, script):
    models = make(["w-ay+v", "sil", "ay+n", "f-ay"])
    write_models(tmp_path / "in", models)
    (tmp_path / "list").write_text("\n".join(models.logical) + "\n")
    (tmp_path / "edit").write_text(script + "\n")
    htk("HHEd", "-H", tmp_path / "in", "-w", tmp_path / "out", tmp_path / "edit", tmp_path / "list")
    theirs, ours = load_models([tmp_path / "out"]), edit(models, script)
    for name in models.logical:
        for got, expected in zip(mixture(ours, name), mixture(theirs, name), strict=True):
            np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("change", [split_mixtures, merge_mixtures])
@pytest.mark.parametrize(
    "arguments", [(2, [6]), (2, [-1]), (2, [[0]]), ([2, 2],), (2.5,), (np.nan,), ("2",)]
)
def test_wrong_counts_and_mixture_numbers_are_refused(change, arguments):
    with pytest.raises(InputError):
        change(make(), *arguments)


def test_a_models_name_cannot_lead_out_of_the_folder(run, tmp_path):
    write_models("in", make())
    (tmp_path / "list").write_text("a\nb\nc\n")
    (tmp_path / "config").write_text("KEEPDISTINCT = T")
    (tmp_path / "edit").write_text('TI "../up" {(a,b)}')
    done = run("HHEd", "-C", "config", "-H", "in", "-M", "out", "edit", "list", status=1)
    assert "cannot be used as a file name" in done.err
    assert not (tmp_path / "up").exists()
