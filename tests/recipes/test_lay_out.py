import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from writing_support import page, pen_words

from pyhmmk.formats.pen.files import read_ink

SCRIPT = Path(__file__).parents[2] / "recipes" / "lay_out.py"


@pytest.fixture
def source(tmp_path):
    (folder := tmp_path / "my source").mkdir()
    return folder


def run(corpus, source):
    command = [sys.executable, SCRIPT, corpus, source, source.with_name("out")]
    return subprocess.run(command, capture_output=True, text=True)


def lay_out(corpus, source):
    done = run(corpus, source)
    assert done.returncode == 0, done.stderr
    return source.with_name("out")


def names(folder, pattern):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob(pattern))


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def alto_page(path, texts, rng):
    page(path.parent / "made", texts, rng)
    (path.parent / "made/page.png").rename(path.with_suffix(".png"))
    (path.parent / "made/alto.xml").rename(path)


def test_fsdd_tests_on_the_first_five_recordings(source):
    for name in ("0_theo_4", "0_theo_5", "7_theo_10"):
        write(source / f"recordings/{name}.wav")
    expected = ["test/0/0_theo_4.wav", "train/0/0_theo_5.wav", "train/7/7_theo_10.wav"]
    assert names(lay_out("fsdd", source), "*.wav") == expected
    assert "exists already" in run("fsdd", source).stderr


def test_an4_gets_a_folder_for_each_speaker(source):
    write(source / "wav/an4_clstk/fash/an251-fash-b.wav")
    write(source / "wav/an4test_clstk/fcaw/an406-fcaw-b.wav")
    write(source / "etc/an4_train.transcription", "<s> YES </s> (an251-fash-b)\n")
    write(source / "etc/an4_test.transcription", "RUBOUT G (an406-fcaw-b)\n")
    out = lay_out("an4", source)
    assert names(out, "*.wav") == ["test/fcaw/an406-fcaw-b.wav", "train/fash/an251-fash-b.wav"]
    assert [(out / name).read_text() for name in names(out, "*.txt")] == ["RUBOUT G\n", "YES\n"]


def test_librispeech_follows_its_table_of_speakers(source):
    write(source / "speakers.tsv", "speaker\tsplit\n61\tdev\n")
    write(source / "test-clean/61/7/61-7.trans.txt", "61-7-0002 A HAPPY LIFE\n")
    soundfile.write(source / "test-clean/61/7/61-7-0002.ogg", np.zeros(800), 16000)
    out = lay_out("librispeech", source)
    assert (out / "dev/61/61-7-0002.txt").read_text() == "a happy life\n"
    assert soundfile.info(out / "dev/61/61-7-0002.wav").frames == 800


def test_peraire_is_cut_into_lines_and_split_by_page(source, rng):
    alto_page(source / "data/train/B.1b.europe_0005.xml", ["ab"] * 6 + ["", "ba", "a"], rng)
    alto_page(source / "data/train/B.2.europe_0029.xml", ["a"], rng)
    alto_page(source / "data/test/test_D.3.eurasie-5-6_0018.xml", ["b"], rng)
    out = lay_out("peraire", source)
    assert len(names(out / "train", "*.png")) == 8
    assert names(out / "dev", "*.png") == ["B2-0029_00.png"]
    assert names(out / "test", "*") == ["D3-0018_00.gt.txt", "D3-0018_00.png"]
    assert [path.read_text() for path in out.glob("train-small/*.txt")] == ["ba\n"]


def test_cremma_tests_on_every_seventh_page(source, rng):
    for number in range(10):
        alto_page(source / f"{number}_default.xml", ["a"], rng)
    out = lay_out("cremma", source)
    assert names(out / "test", "*.png") == ["2_default.png", "9_default.png"]
    assert len(names(out / "train", "*.xml")) == 8


def test_cedar_is_split_by_writer_and_finds_its_points(source, rng):
    for number in range(35):
        pen_words(source / f"include/cec/data/{number:02}.dat", ["ab"], rng)
        for category, more in ((6, ""), (7, '.SEGMENT WORD 0 ? "."\n')):
            text = f".VERSION 1.0\n.INCLUDE cec/data/{number:02}.dat\n{more}"
            write(source / f"data/{category}/cec/{number:02}.dat", text)
    out = lay_out("cedar", source)
    assert [len(names(out / part, "*.dat")) for part in ("train", "dev", "test")] == [25, 3, 7]
    assert [(x.writer, x.label) for x in read_ink(out / "test/w02.dat")] == [
        ("00", "ab"),
        ("00", "."),
    ]
    assert [ink.label for ink in read_ink(out / "test-letters/w02.dat")] == ["ab"]
    assert (out / "words.txt").read_text() == "ab\n"


def test_a_wrong_source_is_refused(source):
    done = run("an4", source)
    assert done.returncode == 1 and "has no wav/" in done.stderr
