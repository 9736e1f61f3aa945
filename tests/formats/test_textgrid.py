import shutil
import subprocess

import pytest

from pyhmmk.errors import InputError
from pyhmmk.formats.praat.textgrid import Span, Tier, read_textgrid, write_textgrid

needs_praat = pytest.mark.skipif(not shutil.which("praat"), reason="needs Praat")

SPANS = [Span(-1.5, 6.25e-05, "item [1]: ! xmin = 2"), Span(0.5, 2, 'é "語"\n😀')]
TIERS = [Tier("IntervalTier", SPANS), Tier("é", [])]
HEAD = 'File type = "ooTextFile"\nObject class = "TextGrid"\n'
BODY = '''-1.5 2 <exists> 3 ! 3 "tiers"
"TextTier" "bell" -1.5 2 1
points [1]: time = 1 mark = "ding"
"IntervalTier" "IntervalTier" -1.5 2 intervals: size = 3
from -15E-1 to 6.25e-05 says "item [1]: ! xmin = 2"
6.25e-05 1/2 " "
+0.5 2. "é ""語""
😀"
"IntervalTier" "é" -1.5 2 1 -1.5 2 ""'''
SPELLINGS = {
    "free": HEAD + BODY,
    "old": 'File type = "ooTextFile short"\n"TextGrid"\n' + BODY,
    "crlf": (HEAD + BODY).replace("\n", "\r\n"),
}
FORMS = ["text", "short text", "chronological text", "binary"]


def saved(folder, text):
    (folder / "a").write_bytes(text.encode())
    return folder / "a"


def through_praat(path, form):
    (script := path.with_name("s.praat")).write_text(
        f'Read from file: "{path.name}"\nSave as {form} file: "again"\n'
    )
    subprocess.run(["praat", "--run", "--no-pref-files", script], check=True)
    return path.with_name("again")


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_free_spellings(tmp_path, spelling):
    assert read_textgrid(saved(tmp_path, SPELLINGS[spelling])) == TIERS


def test_fields_without_blanks_and_grids_without_tiers(tmp_path):
    tight = 'xmin=0 xmax=1 <exists> size=1 "IntervalTier" name="a" 0 1 1 xmin=.5 1 text="b c"'
    assert read_textgrid(saved(tmp_path, HEAD + tight)) == [("a", [(0.5, 1, "b c")])]
    assert read_textgrid(saved(tmp_path, HEAD + "0 1 <absent>")) == []


@needs_praat
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_praat_agrees_in_each_of_its_forms(tmp_path, spelling, form):
    path = through_praat(saved(tmp_path, SPELLINGS[spelling]), form)
    assert read_textgrid(path) == TIERS
    path.write_bytes(path.read_bytes()[:-6])
    with pytest.raises(InputError, match="cut short"):
        read_textgrid(path)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"TextGrid"', '"Pitch"', "not a TextGrid"),
        ("1/2", "0,5", "line 8: .*expected a number, not '0,5'"),
        ("+0.5", "2.5", "from 2.5 to 2.0 s"),
        ('""語""', '"語"', "line 9: .*not doubled"),
        ("size = 3", "size = 4", "expected a number, not 'IntervalTier'"),
        ("size = 3", "size = 1e999", "expected a count"),
        ("<exists> 3", "<exists> 2", "more text follows"),
        ("TextTier", "PitchTier", "no kind of tier"),
    ],
)
def test_damage_is_named(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        read_textgrid(saved(tmp_path, (HEAD + BODY).replace(old, new)))


def test_praatio_reads_what_is_written(tmp_path):
    praatio = pytest.importorskip("praatio.textgrid")
    write_textgrid(tmp_path / "a", [Tier("w", [Span(6.25e-5, 1, 'a "b')]), Tier("x", [])], 2)
    assert [
        list(map(tuple, tier.entries)) for tier in praatio.openTextgrid(tmp_path / "a", True).tiers
    ] == [[(0, 6.3e-5, ""), (6.3e-5, 1, 'a "b'), (1, 2, "")], [(0, 2, "")]]
