from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tied_model_sets import described, random_set

from pyhmmk.errors import InputError
from pyhmmk.formats.models.files import load_models, write_model_list, write_models
from pyhmmk.model.builder import ModelSetBuilder
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.model_set import ABSENT

LOOP = [[0, 1, 0], [0, 0.5, 0.5], [0, 0, 0]]


def one_mixture(weights, form="plain"):
    builder, n = ModelSetBuilder(), len(weights)
    gaussians = [ABSENT] * n
    if form != "discrete":
        gaussians = builder.add_diagonal_gaussians(np.arange(n)[:, None], np.full((n, 1), 2))
    for gaussian in gaussians if form == "tied" else ():
        builder.add_macro("m", f"x{gaussian + 1}", gaussian)
    builder.add_hmm("a", [builder.add_state([(gaussians, weights)])], builder.add_transition(LOOP))
    models = builder.build(ParameterKind("DISCRETE" if form == "discrete" else "USER"), [1])
    return replace(models, file_options={"TMIX": "T", "HMMSETID": "id"} if form == "tied" else {})


def reloaded(models, path, binary=False):
    write_models(path, models, binary=binary)
    return load_models([path])


@given(st.integers(0, 10**6), st.booleans())
def test_round_trip_whatever_the_order_of_macros(tmp_path_factory, seed, binary):
    models = random_set(seed)
    backwards = replace(models, macros=models.macros[::-1])
    again = reloaded(backwards, tmp_path_factory.getbasetemp() / "round-trip", binary)
    assert described(again) == described(models)
    assert (again.kind, again.stream_widths) == (models.kind, models.stream_widths)


def test_layout_is_htks_and_light_components_are_left_out(tmp_path):
    write_models(tmp_path / "out", one_mixture([1e-6, 1]))
    assert (tmp_path / "out").read_text().splitlines() == [
        *("~o", "<STREAMINFO> 1 1", "<VECSIZE> 1<NULLD><USER><DIAGC>", '~h "a"', "<BEGINHMM>"),
        *("<NUMSTATES> 3", "<STATE> 2", "<NUMMIXES> 2", "<MIXTURE> 2 1.00000000e+00"),
        *("<MEAN> 1", " 1.00000000e+00", "<VARIANCE> 1", " 2.00000000e+00"),
        f"<GCONST> {np.float32(np.log(4 * np.pi)):.8e}",
        "<TRANSP> 3",
        *("".join(f" {value:.8e}" for value in row) for row in LOOP),
        "<ENDHMM>",
    ]


def test_unnamed_ties_are_written_in_full(tmp_path):
    models = one_mixture([0.5, 0.5])
    tied = replace(models, gaussian_variance=np.zeros(2, np.int32))
    assert reloaded(tied, tmp_path / "out").gaussian_variance.tolist() == [0, 1]


@pytest.mark.parametrize("binary", [False, True])
def test_discrete_and_tied_forms_survive(tmp_path, binary):
    weights = [0.5, 0.25, 0.25] + [0] * 600
    discrete = reloaded(one_mixture(weights, "discrete"), tmp_path / "out", binary)
    np.testing.assert_allclose(discrete.component_weight, weights, rtol=3e-4, atol=0)
    tied = one_mixture(weights, "tied")
    again = reloaded(tied, tmp_path / "out", binary)
    assert (described(again), again.file_options) == (described(tied), tied.file_options)


@pytest.mark.parametrize("weights", [[np.nan, 1], [0, 0]])
def test_broken_models_do_not_replace_a_file(tmp_path, weights):
    (tmp_path / "out").write_text("old")
    with pytest.raises(InputError, match="cannot be saved"):
        write_models(tmp_path / "out", one_mixture(weights))
    assert (tmp_path / "out").read_text() == "old"


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("case", [*range(8), "discrete"])
def test_htk_reads_our_files_and_we_read_its(tmp_path, htk, case, binary):
    is_discrete = case == "discrete"
    models = one_mixture([0.5, 0.25, 0.25] + [0] * 600, case) if is_discrete else random_set(case)
    ours, theirs, names = tmp_path / "ours", tmp_path / "theirs", tmp_path / "list"
    expected = reloaded(models, ours, binary)
    write_model_list(names, models)
    htk("HHEd", "-B", "-H", ours, "-w", theirs, "/dev/null", names)
    again = load_models([theirs])
    assert again.logical.keys() == models.logical.keys()
    assert {m[:2] for m in again.macros} == {m[:2] for m in models.macros}
    for field in ("means", "variances", "precisions", "component_weight"):
        found, wanted = (np.sort(getattr(m, field), axis=None) for m in (again, expected))
        np.testing.assert_allclose(found, wanted, rtol=1e-6, atol=0)
