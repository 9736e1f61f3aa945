"""Archives of series, media, pipes and damaged files as data sets."""

import gzip
import io
import os
from pathlib import Path

import numpy as np
import pandas
import pytest
import soundfile
from media import write_media

from pyhmmk.corpus.datasets import read_dataset
from pyhmmk.corpus.preparation import Preparation
from pyhmmk.errors import InputError, InputWarning

SAMPLES = Path(__file__).parents[1] / "samples/typed"
UCR = (SAMPLES / "series_TRAIN.tsv").read_text()
ARFF = "@RELATION r\n@ATTRIBUTE id string\n@ATTRIBUTE 'at 0' REAL\n@attribute b numeric\n"
ARFF += "@attribute target{1, 2}\n@DATA\n'x,y',1.5,2,2\nz, 3, ?, 1\n"
TONE = np.sin(np.arange(16000) / 5) / 4


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(name, contents):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return name


def sound(format):
    soundfile.write(stream := io.BytesIO(), TONE, 8000, format=format)
    return stream.getvalue()


def cases(path, labelled=True):
    dataset = read_dataset([path], labelled)
    return [(y, x.values.tolist()) for x, y in zip(dataset.contents, dataset.labels, strict=True)]


def test_arff():
    assert cases(put("a.arff", ARFF)) == [("2", [[1.5], [2]]), ("1", [[3]])]
    assert cases(SAMPLES / "series.arff") == [
        ("Run", [[1, 4], [2, 5], [3, 6]]),
        ("sit, still", [[7, 9], [8, 10]]),
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1.5,2,2", "1.5,2", "line 7: 3 values, but 4"),
        ("1.5,2,2", "1.5,2,3", "not one of the classes"),
        ("1.5", "?", "frame 0 is missing"),
        ("{1, 2}", " numeric", "regression"),
        ("z, 3, ?, 1", "{1 3}", "sparse"),
    ],
)
def test_arff_faults(old, new, message):
    with pytest.raises(InputError, match=message):
        cases(put("a.arff", ARFF.replace(old, new)))


def test_ucr():
    expected = [("1", [[0.5], [-2], [3]]), ("-1", [[4], [5]])]
    assert cases(put("A_TEST.tsv", UCR), labelled=False)[:2] == expected
    assert cases(put("mine.tsv", UCR))[:2] == expected
    spaced = UCR.replace("-1\t", "  -1.0000000e+00\t").replace("\t", "  ")
    assert cases(put("A_TEST.txt.gz", gzip.compress(spaced.encode())), False)[:2] == expected
    with pytest.raises(InputError, match="line 4: shorter"):
        cases(put("A_TEST.tsv", UCR[:-3]))


def test_a_log_is_not_taken_for_ucr():
    assert cases(put("RUN_TEST.tsv", "5\t2\n7\t3\n"), False) == [("", [[5, 2], [7, 3]])]
    assert cases(put("log.tsv", "1\t2\n1\t3\n"), False) == [("", [[1, 2], [1, 3]])]


def test_one_form_of_an_archive_is_read():
    put("d/A_TRAIN.arff", ARFF), put("d/A_TRAIN.txt", UCR), put("d/ADimension1_TRAIN.arff", ARFF)
    with pytest.warns(InputWarning, match="passed over"):
        assert [label for label, _ in cases("d")] == ["2", "1"]


def test_media_is_data_unless_it_lies_beside_other_data():
    put("d/a/1.wav", sound("WAV")), put("e/a/1.csv", "x\n1\n5\n")
    for name in ("d/a/1.mp4", "d/a/2.m4a", "e/a/2.mp4"):
        write_media(name, TONE, 8000)
    with pytest.warns(InputWarning, match="passed over"):
        assert read_dataset(["e"], True).names == ["e/a/1.csv"]
        dataset = read_dataset(["d"], True)
    assert dataset.names == ["d/a/1.wav", "d/a/2.m4a"]
    wav, m4a = Preparation.fit(dataset).apply(dataset)
    assert wav.shape == m4a.shape


@pytest.mark.parametrize("data", [sound("FLAC"), ARFF.encode(), b"<ink><trace>1 2</trace></ink>"])
def test_pipes(data):
    reader, writer = os.pipe()
    os.write(writer, gzip.compress(data)), os.close(writer)
    piped = read_dataset([f"/dev/fd/{reader}"], False)
    os.close(reader)
    plain = read_dataset([put("plain", data)], False)
    front_end = Preparation.fit(plain)
    np.testing.assert_array_equal(front_end.apply(piped)[0], front_end.apply(plain)[0])


def test_skip_bad():
    flac = sound("FLAC")
    put("good.flac", flac), put("cut.wav", sound("WAV")[:999]), put("late.flac", flac[:-999])
    names = ["cut.wav", "good.flac", "late.flac", "gone.wav"]
    put("m.csv", "".join(f"{name},{name[0]}\n" for name in names))
    with pytest.raises(InputError, match=r"(?s)cut.wav.*gone.wav.*--skip-bad"):
        read_dataset(["m.csv"], True)
    late = read_dataset(["good.flac", "late.flac"], False)
    with pytest.raises(InputError, match=r"(?s)late.flac.*--skip-bad"):
        Preparation.fit(late).apply(late)
    with pytest.warns(InputWarning) as caught:
        dataset = read_dataset(["m.csv"], True, skip_bad=True)
    assert (dataset.names, dataset.labels) == (["good.flac"], ["g"])
    assert dataset.skipped == ["cut.wav", "late.flac", "gone.wav"]
    assert all(name in str(w.message) for name, w in zip(dataset.skipped, caught, strict=True))
    with pytest.raises(InputError, match="truncated"):
        read_dataset(["cut.wav"], False, skip_bad=True)


def test_a_workbook_is_a_manifest():
    table = pandas.DataFrame({"file": [put("a.wav", sound("WAV"))], "label": [7]})
    table.to_excel("m.xlsx", index=False)
    dataset = read_dataset(["m.xlsx"], True)
    assert (dataset.names, dataset.labels) == (["a.wav"], ["7"])
