import base64
import csv
import io
import re
import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from pyhmmk.align import outputs
from pyhmmk.align.pictures import fit_over_time
from pyhmmk.align.records import UNREAD, UNTRANSCRIBED, AlignedWord, Alignment, Interval, Stretch
from pyhmmk.align.report import worst_stretch, write_alignment_report
from pyhmmk.corpus.failures import Failure
from pyhmmk.corpus.speech.lexicon import Lexicon
from pyhmmk.corpus.speech.passages import read_passages
from pyhmmk.corpus.speech.records import Passage
from pyhmmk.errors import InputError
from pyhmmk.formats.mlf import read_mlf
from pyhmmk.formats.praat.textgrid import Span, read_textgrid
from pyhmmk.model.dictionary import Pronunciation

LEXICON = Lexicon({word: [Pronunciation(("a",))] for word in ["one", "two"]})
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


def test_utterances_and_problems_are_written_and_not_read_back_as_speech(tmp_path):
    cues = (Span(1, 2.2, "One,"), Span(2, 3, "two!"), Span(2.1, 2.5, "(two)"))
    passages = [Passage([], 0.5, None, "A", "", cues), Passage([], 5, 6, "B", "Two?")]
    stretches = [
        Stretch(UNREAD, 3, 3, "A", "one one"),
        Stretch(UNTRANSCRIBED, 3, 9, "A"),
        Stretch(UNREAD, 6, 6, "A", "two"),
        Stretch(UNREAD, 9, 9, "A", "one"),
    ]
    words = {"A": [word("One", 1, "ab"), word("two", 2, "ab")], "B": [word("Two", 5, "ab")]}
    path = outputs.write_textgrid(
        tmp_path, Alignment("a", "", 9, words, -1, (), stretches, passages)
    )
    tiers = dict(read_textgrid(path))
    levels = ("words", "phones", "utterances")
    assert list(tiers) == [*(f"{who} - {x}" for who in "AB" for x in levels), "A - problems"]
    assert tiers["A - utterances"] == [(1, 2, "One,"), (2, 3, "two! (two)")]
    assert tiers["A - problems"] == [
        (3, 3.1, "unread text: one one"),
        (3.1, 6, "untranscribed speech"),
        (6, 6.1, "unread text: two"),
        (6.1, 8.9, "untranscribed speech"),
        (8.9, 9, "unread text: one"),
    ]
    ann, bob = read_passages(path, LEXICON)
    assert [[token.text for token in x.tokens] for x in (ann, bob)] == [["One", "two"], ["Two"]]
    assert (ann.tier, list(ann.utterances)) == ("A", tiers["A - utterances"])
    assert (bob.start, bob.end, bob.utterances) == (4.8, 5.7, ((5, 6, "Two?"),))


def test_a_plain_transcript_adds_no_tiers(tmp_path):
    path = outputs.write_textgrid(tmp_path, ALIGNMENT._replace(passages=[Passage([])]))
    assert [tier.name for tier in read_textgrid(path)] == ["words", "phones"]


def test_fit_over_time_weighs_phones_by_length():
    tiers = {"A": [word("a", 0.125, "a", -2)], "B": [word("b", 0.25, "b", -8)]}
    edges, fits = fit_over_time(Alignment("a", "", 1.0, tiers, -1))
    np.testing.assert_allclose(edges, [0, 0.25, 0.5, 0.75, 1])
    np.testing.assert_allclose(fits, [-2, -6, np.nan, np.nan])


def report(path, doubtful, others=(), failures=(), n_worst=5):
    every = [*doubtful, *others]
    result = SimpleNamespace(
        alignments=every, ranked=every, doubtful=doubtful, partial=[], failures=failures
    )
    write_alignment_report(path, result, n_worst)
    return path.read_text(encoding="utf-8")


def test_report_shows_the_worst_stretch_and_lists_every_file(tmp_path, rng):
    audio = str(tmp_path / "a.wav")
    soundfile.write(audio, 0.1 * rng.standard_normal(30 * 11025).astype(np.float32), 11025)
    words = [word("early", 1, "ab"), word("<b>", 25, "ab", fit=-20)]
    alignment = Alignment("a", audio, 30.0, {"": words}, -3.0)
    assert worst_stretch(alignment) == (20, 30)
    page = report(tmp_path / "r.html", [alignment], [ALIGNMENT], [Failure("b", "too short")])
    assert all(text in page for text in ("2 of 3 aligned", "too short", ">&lt;b&gt;<"))
    assert (page.count("<img"), page.count('class="poor"'), page.count("early")) == (3, 3, 0)
    rows = page.partition("All files")[2].split("<tr>")[2:]
    assert [re.sub("(<[^>]*>)+", "|", row).strip("|\n") for row in rows] == [
        "b|failed",
        "a|30.0|2|0|-3.00|0|to check",
        "s/a b|3601.0|1|0|-1.00|0|aligned",
    ]


def test_report_plays_the_right_seconds(tmp_path):
    times = np.arange(40 * 8000) / 8000
    soundfile.write(audio := str(tmp_path / "a.wav"), np.sin(np.pi * 50 * times**2) / 2, 8000)
    stretches = [Stretch(UNREAD, 10, 10, text="<i>"), Stretch(UNTRANSCRIBED, 20, 39)]
    page = report(tmp_path / "r.html", [Alignment("a", audio, 40, {"": []}, -3, (), stretches)])
    heard = []
    for source in re.findall(r'<audio src="data:audio/\w+;base64,([^"]*)"', page):
        samples, rate_hz = soundfile.read(io.BytesIO(base64.b64decode(source)))
        seconds = len(samples) / rate_hz
        power = abs(np.fft.rfft(samples)) ** 2  # the pitch rises by 50 Hz a second
        heard.append((np.average(np.arange(len(power)), weights=power) / seconds / 50, seconds))
    np.testing.assert_allclose(heard, [(10, 3), (21, 5), (37.5, 5), (5, 10)], atol=0.2)
    assert "&lt;i&gt;" in page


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

    alignment = alignment._replace(stretches=[Stretch(text, 0, 1, text, text)])
    assert "<script" not in report(path, [alignment], failures=[Failure(text, text)])
