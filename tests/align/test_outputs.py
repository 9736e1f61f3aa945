import csv
import re
import shutil
import subprocess

import numpy as np
import pytest
import soundfile

from pyhmmk.align import outputs
from pyhmmk.align.records import AlignedWord, Alignment, Interval
from pyhmmk.align.report import worst_stretch, write_alignment_report
from pyhmmk.corpus.speech.records import Failure
from pyhmmk.errors import InputError
from pyhmmk.formats.mlf import read_mlf
from pyhmmk.formats.praat.textgrid import read_textgrid

PRAAT_SCRIPT = """Read from file: "s/a b.TextGrid"
for tier to 2
    n = Get number of intervals: tier
    for i to n
        label$ = Get label of interval: tier, i
        time = Get end time of interval: tier, i
        appendInfoLine: label$, "|", time
    endfor
endfor
"""


def word(label, start, phones, fit=-1.0):
    parts = [
        Interval(p, start + i / 4, start + (i + 1) / 4, -60, fit) for i, p in enumerate(phones)
    ]
    return AlignedWord(Interval(label, start, parts[-1].end, -60, fit), parts, True)


ALIGNMENT = Alignment("s/a b", "", 3601.0, {"": [word('"ðe"', 3600.125, "ðə")]}, -1.0)


@pytest.mark.skipif(not shutil.which("praat"), reason="needs Praat")
def test_praat_opens_the_textgrid(tmp_path):
    outputs.write_textgrid(tmp_path, ALIGNMENT)
    (tmp_path / "list.praat").write_text(PRAAT_SCRIPT)
    command = ["praat", "--run", "--no-pref-files", "--utf8", tmp_path / "list.praat"]
    listed = subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout
    words = ["|3600.125", '"ðe"|3600.625', "|3601"]
    assert listed.split() == [*words, "|3600.125", "ð|3600.375", "ə|3600.625", "|3601"]


def test_speakers_have_tiers_and_names_stay_in_the_folder(tmp_path):
    two = ALIGNMENT._replace(tiers={"A": ALIGNMENT.tiers[""], "B": []})
    tiers = read_textgrid(outputs.write_textgrid(tmp_path, two))
    assert [tier.name for tier in tiers] == ["A - words", "A - phones", "B - words", "B - phones"]
    assert tiers[0].spans == [(3600.125, 3600.625, '"ðe"')]
    with pytest.raises(InputError):
        outputs.write_textgrid(tmp_path / "out", two._replace(name="../a"))


def test_labels_and_scores_keep_their_digits(tmp_path):
    def lines(write, *options):
        write(tmp_path / "out", [ALIGNMENT], *options)
        return (tmp_path / "out").read_text(encoding="utf-8").splitlines()

    assert lines(outputs.write_ctm, True)[1] == "s-a_b 1 3600.3750 0.2500 ə"
    assert lines(outputs.write_scores)[3].endswith("\tə\t3600.3750\t3600.6250\t-60\t-1\t1")
    assert lines(outputs.write_mlf)[1:-1] == [
        '"*/s/a b.lab"',
        "0 36001250000 sil sil",
        "36001250000 36003750000 ð -60.000000 '\"ðe\"'",
        "36003750000 36006250000 ə -60.000000",
        "36006250000 36010000000 sil sil",
    ]


def test_ctm_sources_are_valid_and_distinct(tmp_path):
    names = ["s/a", "s-a", "t/b.1", "é/語"]
    outputs.write_ctm(tmp_path / "out", (ALIGNMENT._replace(name=name) for name in names))
    clashing, *others = (line.split()[0] for line in (tmp_path / "out").read_text().splitlines())
    assert re.fullmatch("s-a-[0-9a-f]{8}", clashing)
    assert others == ["s-a", "t-b_1", "u00e9-u8a9e"]


def test_report_shows_the_worst_stretch_as_text(tmp_path, rng):
    audio = str(tmp_path / "a.wav")
    soundfile.write(audio, 0.1 * rng.standard_normal(30 * 11025).astype(np.float32), 11025)
    words = [word("early", 1, "ab"), word("<b>", 25, "ab", fit=-20)]
    alignment = Alignment("a", audio, 30.0, {"": words}, -3.0)
    assert worst_stretch(alignment) == (20, 30)
    write_alignment_report(tmp_path / "r.html", [alignment], [Failure("b", "too short")], 2)
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("1 of 2 aligned", "too short", ">&lt;b&gt;<"))
    assert (page.count("<img"), page.count('class="poor"'), page.count("early")) == (3, 3, 0)


@pytest.mark.parametrize(
    "text", ["=1+1", "@a", 'a" b', "a,b\tc", "a\n=b", "a\r=b", ";;a", "<script>", ".", "///"]
)
def test_names_stay_text_in_every_output(tmp_path, text):
    alignment = Alignment(text, "", 1.0, {text: [word(text, 0, [text])]}, -1.0)
    path = tmp_path / "out.csv"

    outputs.write_scores(path, [alignment])
    with path.open(newline="") as stream:
        _, _, phone = csv.reader(stream)
    shown = f"'{text}" if text[0] in "=@" else text.replace("\r", "\n")
    assert phone[:5] == [shown, shown, "phone", shown, shown]

    outputs.write_ctm(path, [alignment])
    (line,) = path.read_text().splitlines()
    assert len(line.split()) == 5 and not line.startswith(";;")

    outputs.write_mlf(path, [alignment._replace(name="a")])
    (entry,) = read_mlf(path)
    assert [label.name for label in entry.transcription()[0]] == [text, "sil"]

    with open(outputs.write_textgrid(tmp_path, alignment._replace(name="a")), newline="") as stream:
        quoted = re.findall(r'"((?:[^"]|"")*)"', stream.read())  # Praat doubles a quote in a text
    assert [own.replace('""', '"') for own in quoted[2:]] == [
        *("IntervalTier", f"{text} - words", text, ""),
        *("IntervalTier", f"{text} - phones", text, ""),
    ]

    write_alignment_report(path, [alignment], [Failure(text, text)], 2)
    assert "<script" not in path.read_text()
