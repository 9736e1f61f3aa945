from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from pyhmmk.errors import InputError, InputWarning
from pyhmmk.formats.config import read_config
from pyhmmk.formats.models.files import (
    load_models,
    load_single_model,
    read_model_list,
    save_models,
    write_model_list,
    write_variance_floors,
)
from pyhmmk.model.model_set import Macro
from pyhmmk.model.selection import renamed_hmm
from pyhmmk_tools.cli.model_options import LOADING, SAVING, load_listed_models, save
from pyhmmk_tools.cli.options import parse

OPTIONS = "~o <USER> <VecSize> 1 "
FLOOR = "~v varFloor1 <Variance> 1 .1 "
BODY = (
    " <BeginHMM> <NumStates> 3 <State> 2 <Mean> 1 0 <Variance> 1 1"
    " <TransP> 3 0 1 0 0 .5 .5 0 0 0 <EndHMM> "
)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("own").mkdir()
    Path("macros").write_text(OPTIONS + FLOOR)
    Path("defs").write_text(f"~h a{BODY}~h b{BODY}")
    Path("own/c.hmm").write_text(f"{OPTIONS}~h c{BODY}")
    Path("own/d.hmm").write_text(OPTIONS + BODY)


def contents(paths):
    """The names that each file defines."""
    macros = load_models(paths).macros
    return {path: [macro.name for macro in macros if macro.source == path] for path in paths}


def test_lists():
    Path("list").write_bytes(b'\xef\xbb\xbfb\r\n\r\n"x y"\ta\r\nb b\r\n\\303\\251 b')
    names = read_model_list("list")
    assert list(names.items()) == [("b", "b"), ("x y", "a"), ("é", "b")]
    models = load_models(["macros", "defs"], names)
    assert models.logical == {"b": 1, "x y": 0, "é": 1}
    write_model_list("copy", models)
    assert Path("copy").read_text() == 'b\n"x y" a\n\\303\\251 b\n'


@pytest.mark.parametrize("text", ["a\nb c d", "a\na b", 'a\n~h "b"'])
def test_bad_lists(text):
    Path("list").write_text(text)
    with pytest.raises(InputError, match="list, line 2"):
        read_model_list("list")


def test_every_missing_model_is_listed():
    with pytest.raises(InputError, match=r"models x, y are not defined in macros, defs.*own/x.hmm"):
        load_models(["macros", "defs"], {n: n for n in "axcy"}, folder="own", extension="hmm")


def test_macros_return_to_their_files_and_unlisted_models_stay():
    names = {name: name for name in "acd"}
    models = load_models(["macros", "defs", "./defs"], names, folder="own", extension="hmm")
    assert list(models.logical) == ["a", "c", "d"]
    common = {"out/macros": ["varFloor1"], "out/defs": ["a", "b"]}
    own = {"out/c.new": ["c"], "out/d.new": ["d"]}
    assert contents(save_models(models, "out", extension="new")) == common | own
    assert contents(save_models(models, "out", keep_distinct=False))["out/defs"] == list("abcd")
    assert save_models(models) == ["macros", "defs", "c", "d"]


def test_a_new_macro_is_defined_before_its_first_use():
    Path("late").write_text(f"~h z{BODY}")
    models = load_models(["macros", "defs", "late"])
    new = (Macro("t", "early", 0, ""), Macro("s", "last", 2, ""))
    saved = contents(save_models(replace(models, macros=models.macros + new), "out"))
    assert (saved["out/defs"], saved["out/late"]) == (["early", "a", "b"], ["last", "z"])


def test_files_of_one_name_do_not_overwrite_each_other():
    Path("own/defs").write_text(f"~h z{BODY}")
    saved = save_models(load_models(["macros", "defs", "own/defs"]), "out")
    assert contents(saved)["out/defs"] == ["a", "b", "z"]


def test_a_single_model():
    assert load_single_model(["macros", "defs"], "elsewhere/b").logical == {"b": 1}
    assert load_single_model([], "own/d.hmm").logical == {"d": 0}
    models = load_single_model(["macros"], "own/c.hmm")
    assert save_models(models, "out", keep_distinct=False) == ["out/macros", "out/c"]
    assert contents(save_models(renamed_hmm(models, "c", "e")))["e"] == ["e"]
    with pytest.raises(InputError, match="defines a, b, but not defs"):
        load_single_model(["macros"], "defs")


def test_a_copied_file_takes_its_new_name_and_keeps_its_macros():
    Path("copy").write_text(f"{OPTIONS}{FLOOR}~h proto{BODY}")
    with pytest.warns(InputWarning, match="loaded as copy"):
        models = load_single_model([], "copy")
    assert contents(save_models(renamed_hmm(models, "copy", "e"))) == {"e": ["varFloor1", "e"]}


def test_names_cannot_lead_out_of_the_folder():
    models = renamed_hmm(load_single_model(["macros"], "own/c.hmm"), "c", "../c")
    with pytest.raises(InputError, match="file name"):
        save_models(models, "out")
    assert not Path("out").exists()


def test_variance_floors_load_even_before_the_options():
    write_variance_floors("vFloors", [[0.5]])
    assert Path("vFloors").read_text() == "~v varFloor1\n<Variance> 1\n 5.00000000e-01\n"
    models = load_single_model(["vFloors"], "own/c.hmm")
    assert models.variances[models.macro("v", "varFloor1").entry] == [0.5]


@pytest.mark.parametrize(
    ("settings", "paths"),
    [("", ["out/newMacros"]), ("KEEPDISTINCT = T\nSAVEBINARY = T", ["out/c", "out/d"])],
)
def test_the_tools_options(settings, paths):
    Path("list").write_text("c\nd\n")
    Path("config").write_text(settings)
    options, _ = parse(["-d", "own", "-x", "hmm", "-M", "out"], [*LOADING, *SAVING], {})
    call = SimpleNamespace(options=options, config=read_config(["config"], tool="HERest"))
    assert save(call, load_listed_models(call, "list")) == paths
    assert (b"<MEAN>" in Path(paths[0]).read_bytes()) == (not settings)
