from pathlib import Path

import pytest

from pyhmmk.formats.labels import read_labels

LEVELS = "0 10 a -1 W -9|10 20 b -2|20 30 c -3 V -8"


def write(name, text):
    Path(name).write_bytes(text.replace("|", "\n").encode())


@pytest.fixture
def edit(run):
    def edit(script, labels, *flags):
        write("edit.led", script)
        write("a.lab", labels)
        run("HLEd", *flags, "-l", "new/folder", "edit.led", "a.lab")
        text = Path("new/folder/a.lab").read_text(encoding="utf-8")
        return "|".join(text.replace(".000000", "").splitlines())

    return edit


@pytest.mark.parametrize(
    ("script", "labels", "expected"),
    [
        ("RE x a b|DE c", "a|c|b|d", "x|x|d"),
        ("R x a|D c", "a|c|///|c|a", "x|///|x"),
        ("ME x a a", "0 1 a|1 2 a|2 3 a", "0 2 x|2 3 a"),
        ("IS # #", "5 9 a -2", "5 5 # 0|5 9 a -2|9 9 # 0"),
        ("EX", "0 10 a_b_c", "0 3 a|3 7 b|7 10 c"),
        (
            "FG g",
            "0 1 a|50001 50002 b|100003 100004 c",
            "0 1 a|50001 50002 b|50002 100003 g|100003 100004 c",
        ),
        ("SO", "5 9 a|5 6 b|0 3 c", "0 3 c|5 6 b|5 9 a"),
        ("TC", "s|a|b|s", "s|s-a+b|a-b+s|s"),
        ("LC X", "a|b", "X-a|a-b"),
        ("RC X", "a|b", "a+b|b+X"),
        ("WB sp|TC X Y", "a|b|sp|c|d", "X-a+b|a-b|sp|c+d|c-d+Y"),
        ("WB sp|WB sil|NB sp|TC", "sil|a|sp|b|sil", "sil|a+b|sp|a-b|sil"),
        ("DC V a|CH X * a V|CH Y V a *", "a|a|a", "X|Y|Y"),
        ("SB S|DC V S|CH X V a *", "a|a", "X|a"),
        ("IT|DC V a|CH X V b *", "a+b|a-b", "a+b|X"),
        ("ML 2|RE X W|DE V", LEVELS, "0 10 a -1 X -9|10 20 b -2|20 30 c -3"),
        ("DL", LEVELS, "0 20 W -9|20 30 V -8"),
        ("DL 2", LEVELS, "0 10 a -1|10 20 b -2|20 30 c -3"),
        ("SP", "0 1 a W|1 2 b", "0 1 a|1 2 b|///|0 2 W"),
    ],
)
def test_commands(edit, script, labels, expected):
    assert edit(script, labels) == expected


def test_times_and_contexts_can_be_dropped(edit):
    assert edit("", "0 1 a-b+c", "-b", "-m") == "b"


def test_a_windows_script_without_a_final_newline_and_a_new_folder(edit):
    assert edit("\ufeff# it's a comment\r\n\r\nRE x a\r\nDE b", "a|b") == "x"


def test_numbers_and_open_quotes_are_written_so_that_they_read_back(edit):
    assert edit("RE 8 a", "7|'EM|a|o'") == '"7"|"\'EM"|"8"|o\''
    assert [x.name for x in read_labels("new/folder/a.lab")[0]] == ["7", "'EM", "8", "o'"]


def test_octal_and_utf8_are_one_name(edit):
    write("dict", "caf\\303\\251 ʃ|'EM m|PAUSE")
    write("config", "NONUMESCAPES = T")
    assert edit("EX", "\ufeffcafé\r\nPAUSE\r\n'EM", "-d", "dict") == "\\312\\203|m"
    assert edit("EX", "café", "-d", "dict", "-C", "config") == "ʃ"


@pytest.mark.parametrize("folder", ["*", "'*'"])
def test_patterns_lists_and_counts(run, folder):
    write("s", "FI * a *")
    write("in.mlf", '#!MLF!#|"*/x.rec"|a|b|a|.')
    done = run("HLEd", "-l", folder, "-i", "out.mlf", "-n", "list", "s", "in.mlf")
    assert Path("out.mlf").read_text() == f'#!MLF!#\n"{folder}/x.lab"\na\nb\na\n.\n'
    assert Path("list").read_text() == "a\nb\n"
    assert done.out == "Find Totals:\n    2  *-a+*\n"


def test_all_missing_words_are_listed_and_nothing_is_written(run):
    write("s", "EX")
    write("dict", "'EM m|cafe\u0301 k|One w")
    others = "|".join(f"w{n}" for n in range(30))
    write("in.mlf", f'#!MLF!#|"*/x.lab"|EM|caf\xe9|.|"*/y.lab"|ONE|{others}|.')
    error = run("HLEd", "-d", "dict", "-i", "out.mlf", "s", "in.mlf", status=1).err
    assert "EM (x.lab in in.mlf, line 3); did you mean 'EM?" in error
    assert "another Unicode form" in error
    assert "ONE (y.lab in in.mlf, line 7); did you mean One?" in error
    assert "w29 (" in error
    assert not Path("out.mlf").exists()


@pytest.mark.parametrize(
    ("script", "labels", "message"),
    [
        ("DE a|XX", "a", "s, line 2: unknown command XX"),
        ("IS sil", "a", "expected `IS A B`"),
        ("ML 2|EX", "a", "only at level 1"),
        ("CH x V a *", "a", "define the context V"),
        ("ML x", "a", "from 1 to 99"),
        ("DL", "a", "the only level"),
        ("", "a|0 100", "in, line 2: two times and no label; write a numeric label in quotes"),
        ("", '#!MLF!#|"../x.lab"|a|.', "not a file in this folder"),
        ("", '#!MLF!#|"*/a/../../x.lab"|a|.', "not a file in this folder"),
        ("", '#!MLF!#|"x.lab"|a|.|"x.rec"|b|.', "two transcriptions"),
    ],
)
def test_refusals(run, script, labels, message):
    write("s", script)
    write("in", labels)
    assert message in run("HLEd", "s", "in", status=1).err


def test_patterns_stay_in_the_folder(run, tmp_path):
    write("s", "")
    write("in", f'#!MLF!#|"../x.lab"|a|.|"{tmp_path}/y.lab"|b|.')
    run("HLEd", "-l", "out", "s", "in")
    assert sorted(map(str, Path().rglob("*.lab"))) == ["out/x.lab", "out/y.lab"]
