"""Windows's rules for paths. They are switched on here, so that every system tests them."""

import errno
import ntpath
import os
import sys
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest

from pyhmmk.corpus.feature_folder import _unique_stems
from pyhmmk.corpus.label_finder import LabelFinder
from pyhmmk.edit.models.script import parse_script
from pyhmmk.errors import InputError
from pyhmmk.files import guard, names
from pyhmmk.files.writing import file_named, renamed, together, write_bytes
from pyhmmk.formats.arrays.numpy_files import Member, write_npz
from pyhmmk.formats.config import read_config
from pyhmmk.formats.labels import Label
from pyhmmk.formats.masks import mask_capture
from pyhmmk.formats.mlf import parse_mlf, write_mlf
from pyhmmk.formats.script import parse_entry
from pyhmmk_tools.cli import tool, windows


@pytest.fixture(autouse=True)
def on_windows(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(names, "IS_WINDOWS", True)
    monkeypatch.setattr(tool, "IS_WINDOWS", True)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (r"*\a.lab", "*/a.lab"),
        (r"C:\2019\301\a.lab", "C:/2019/301/a.lab"),
        (r"takes\251.lab", "takes/251.lab"),
        (r"\\server\share\a.lab", "//server/share/a.lab"),
        (r"*/caf\303\251.lab", "*/café.lab"),
    ],
)
def test_patterns_tell_folders_from_escapes(written, read):
    assert parse_mlf(f'#!MLF!#\n"{written}"\n.\n', "mlf")[0].pattern == read


@pytest.mark.parametrize("pattern", ["*/one/a.lab", r"*\one\a.lab", r"C:\my data\one\a.lab"])
@pytest.mark.parametrize("file", [r"C:\my data\one\a.mfc", "C:/my data/one/a.mfc"])
def test_either_slash_finds_labels(tmp_path, pattern, file):
    (tmp_path / "mlf").write_bytes(f'#!MLF!#\r\n"{pattern}"\r\nyes\r\n.\r\n'.encode())
    finder = LabelFinder(["mlf"])
    assert finder.find(file)[0].name == "yes"
    assert finder.load(file.replace(".mfc", ".lab"))[0][0].name == "yes"


def test_names_are_written_as_on_linux(tmp_path):
    write_mlf("mlf", [(r"*\one\a.lab", [[Label("r\\")]])])
    assert (tmp_path / "mlf").read_bytes() == b'#!MLF!#\n"*/one/a.lab"\nr\\\\\n.\n'
    assert renamed("a.mfc", r"out\labels", "rec") == "out/labels/a.rec"
    assert parse_entry(r"s1\a=C:\x\a.mfc[1,2]") == ("s1/a", "C:/x/a.mfc", 1, 2)


@pytest.mark.parametrize("mask", ["*/%%%/*", r"*\%%%\*"])
def test_masks_take_either_slash(mask):
    assert mask_capture(mask, r"C:\data\ann\1.mfc") == "ann"


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (r"C:\new\2019", "C:/new/2019"),
        (r'"C:\my data\cmn"', "C:/my data/cmn"),
        (r"C:\\new\\2019", "C:/new/2019"),
        (r"\\server\share", "//server/share"),
        (r"caf\303\251", "café"),
        (r'"it\'s"', "it's"),
    ],
)
def test_paths_in_configs_and_edit_scripts(tmp_path, written, read):
    (tmp_path / "cfg").write_text(f"CMEANDIR = {written}\n")
    assert read_config(["cfg"]).text("CMEANDIR", None) == read
    assert parse_script(f"RO 100 {written}\n")[0].arguments == (100, read)


def test_other_names_in_edit_scripts_keep_their_escapes():
    assert parse_script(r"RN r\\\{")[0].arguments == ("r\\{",)


def test_an_include_may_have_backslashes(tmp_path):
    write_bytes("new/100.cfg", b"NUMCEPS = 7")
    (tmp_path / "cfg").write_text(r'#include "new\100.cfg"')
    assert read_config(["cfg"]).integer("NUMCEPS", None) == 7


@pytest.mark.parametrize(
    "name", ["con", "AUX", "nul.npy", "com1.tar.gz", "aa:", "a?", "<s>", "a|b", "etc.", "a ", "r\\"]
)
def test_labels_that_cannot_name_a_file(name):
    with pytest.raises(InputError, match="cannot be used as a file name"):
        file_named("models", name)


@pytest.mark.parametrize("name", ["cone", "com", "null", "a.con", "a-b+c", "é", ".a", "a b"])
def test_labels_that_can(name):
    assert file_named("", name) == name


@pytest.mark.parametrize("path", ["*/a.rec", r"out\aux\a", "out/nul.lab", "take:1", "out./a"])
def test_such_outputs_are_refused_before_the_work(path):
    for attempt in (guard.will_write, guard.check_folder, lambda x: write_bytes(x, b"")):
        with pytest.raises(InputError, match="cannot be a file or folder name; Windows"):
            attempt(path)
    assert not os.listdir()


def test_an_output_may_be_named_with_one_slash_and_written_with_the_other(monkeypatch):
    monkeypatch.setattr(guard._Ledger, "_real_path", lambda _, path: names.slashed(path))
    with guard.guarding():
        guard.will_write(r"out\a")
        write_bytes(file_named("out", "a"), b"")
    assert os.listdir("out") == ["a"]


def test_only_the_drive_may_have_a_colon():
    for start in ("C:", "C:\\", "\\\\?\\C:\\", "\\\\server\\share\\", "..\\.\\"):
        names.check_output_name(f"{start}a")
        with pytest.raises(InputError, match="allows no ':'"):
            names.check_output_name(f"{start}ab:c")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows 10 can have no such recording")
def test_feature_files_are_not_named_like_devices():
    assert _unique_stems(["x/con.wav", "x/con_.wav", "x/cone.wav"]) == ["con_", "con_-2", "cone"]


@pytest.mark.parametrize(
    ("paths", "below"),
    [
        ([r"C:\data\a\1.wav", r"c:\Data\ab\1.wav"], ["a/1.wav", "ab/1.wav"]),
        ([r"C:\a\1.wav", r"D:\a\1.wav", r"\\host\a\1"], ["C/a/1.wav", "D/a/1.wav", "host/a/1"]),
    ],
)
def test_files_on_several_drives_get_names(monkeypatch, paths, below):
    monkeypatch.setattr(names, "os", SimpleNamespace(path=ntpath))
    assert names.below_shared_folder(paths) == below


def test_the_library_refuses_files_that_fold_to_one(monkeypatch):
    monkeypatch.setattr(guard, "_are_one_name", lambda *_: True)
    with pytest.raises(InputError, match="are one file on this file system"), together():
        write_bytes("n", b"small")
        write_bytes("N", b"capital")
    assert not os.listdir()


def test_archives_do_not_say_which_system_made_them(monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "sys", SimpleNamespace(platform="win32"))
        write_npz("a.npz", [Member("a", np.zeros(2), b"")])
    with zipfile.ZipFile("a.npz") as archive:
        assert archive.infolist()[0].create_system == 3


def test_commands_get_what_a_shell_would_give(run, tmp_path):
    for name in ("b", "a"):
        write_bytes(f"in [1]/{name}.lab", name.encode())
    write_bytes("nothing.led", b"")
    run("HLEd", "-l", "'*'", "-i", "mlf", "nothing.led", "in [1]/*.lab")
    assert (tmp_path / "mlf").read_bytes() == b'#!MLF!#\n"*/a.lab"\na\n.\n"*/b.lab"\nb\n.\n'
    assert windows.parse_as_shell(["'*.led'", "*.wav"], [], {})[1] == ["*.led", "*.wav"]


def test_a_closed_pipe_and_a_held_file(monkeypatch, capsys):
    def failing(error):
        def run(_):
            raise error

        return tool.Tool("T", "", "", "", (), run)(["--"])

    held = PermissionError(errno.EACCES, "Access is denied", "scores.csv")
    held.winerror = windows.ACCESS_DENIED
    assert failing(held) == tool.FAILED
    assert "scores.csv: Access is denied; if another program has it open" in capsys.readouterr().err
    reading, writing = os.pipe()
    with open(reading), open(writing, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert failing(OSError(errno.EINVAL, "Invalid argument")) == tool.PIPE_CLOSED
        assert failing(OSError(errno.EINVAL, "Invalid argument", "file")) == tool.FAILED
