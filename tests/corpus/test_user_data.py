"""Identifier columns, the order of rows, segments, and audio that cannot be heard."""

import warnings
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from numpy.testing import assert_array_equal

from pyhmmk.corpus.datasets import read_dataset
from pyhmmk.corpus.preparation import Choices, Preparation
from pyhmmk.errors import InputError, InputWarning
from pyhmmk.formats.feature_file import Features, write_features
from pyhmmk.model.kinds import ParameterKind

X = [3, 1, 4, 1.5, 5, 9, 2, 6]
ROWS = np.arange(8)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(name, header, *columns, order=ROWS):
    rows = [",".join(str(column[n]) for column in columns) for n in order]
    Path(name).write_text("\n".join([header, *rows]))
    return name


def wav(name, samples, rate=16000, subtype="PCM_16"):
    soundfile.write(name, samples, rate, subtype)
    return name


def fitted(*paths):
    return Preparation.fit(read_dataset(paths, False), Choices(deltas=0))


def frames(*paths, front_end=None):
    return (front_end or fitted(*paths)).apply(read_dataset(paths, False))


def as_released(front_end, part, field):
    data = front_end.to_dict()
    del data[part][field]
    return Preparation.from_dict(data)


@pytest.mark.parametrize(
    "name, values, is_kept",
    [
        ("trial", [1, 2, 3], False),
        ("session_id", [0.5, 0.7, 0.9], False),
        ("Übung", [0, 1, 1], False),
        ("firmware", [1.2, 1.2, 1.2], False),
        ("age", [20, 31, 47], True),
        ("tension (N)", [5, 10, 5], True),
        ("humerus", [30.5, 28.1, 33.3], True),
    ],
)
def test_constant_columns_are_kept_only_if_they_measure(name, values, is_kept):
    paths = [table(f"{n}.csv", f"x,{name}", X, [value] * 8) for n, value in enumerate(values)]
    with pytest.warns(InputWarning, match="using column"):
        assert fitted(*paths).table.kept == ([0, 1] if is_kept else [0])


def test_tables_of_constants_lose_only_their_identifiers():
    paths = [table(f"{n}.csv", "a,trial,b", [n] * 8, [n] * 8, [7 - n] * 8) for n in range(3)]
    with pytest.warns(InputWarning, match="not using column trial"):
        assert fitted(*paths).table.kept == [0, 2]


CLOCKS = [
    ("time", ROWS * 0.02),
    ("t", ROWS * 20),
    ("time (s)", ROWS // 3),
    ("timestamp", (65500 + 10 * ROWS) % 65536),
    ("when", [f"2024-01-0{1 + n // 4}T{(20 + n) % 24:02}:00:00.5Z" for n in ROWS]),
    ("when", [f"{day}/2024" for day in ["30/01", "31/01", *(f"{n}/2" for n in range(1, 7))]]),
    ("when", [f"{day}/24" for day in ["1/30", "1/31", "2/1", "2/2", "2/3", "2/4", "2/5", "2/6"]]),
    ("when", ["23:59:59"] * 4 + ["00:00:00"] * 4),
    ("when", [f"{(9 + n) % 12 + 1}:00 {'AP'[int(n > 1)]}M" for n in ROWS]),
    ("when", [f"2024-10-27 02:{n % 4}0:00+0{2 - n // 4}:00" for n in ROWS]),
]


@pytest.mark.parametrize("name, times", CLOCKS)
def test_rows_are_put_in_the_order_of_time(name, times):
    forward = table("a.csv", f"{name},x,y", times, X, X)
    backward = table("b.csv", f"{name},x,y", times, X, X, order=ROWS[::-1])
    for training in ([forward], [backward], [forward, backward]):
        for found in frames(forward, backward, front_end=fitted(*training)):
            assert_array_equal(found, np.c_[X, X])


@pytest.mark.parametrize("order", [[0, 1, 3, 2, 4, 5, 6, 7], [5, 0, 7, 2, 6, 1, 4, 3]])
def test_late_and_shuffled_rows_are_sorted(order):
    assert frames(table("a.csv", "time,x", ROWS, X, order=order))[0].ravel().tolist() == X


def test_what_is_no_clock_does_not_order_rows():
    warm = table("a.csv", "t,x", [20, 22, 21, 25, 23, 22, 24, 20], X)
    cooling = table("b.csv", "t,x", 30 - ROWS, X)
    assert frames(cooling, front_end=fitted(warm))[0][:, 1].tolist() == X
    assert frames(table("c.csv", ",x", 7 - ROWS, X))[0].ravel().tolist() == X
    with pytest.raises(InputError, match=r"d\.csv: its times are in no order"):
        frames(table("d.csv", "timestep,x", [20, 21, 19, 20, 19, 21, 20, 19], X))


def test_a_released_model_takes_rows_as_it_learnt_them():
    path = table("a.csv", "time,x", ROWS, X, order=ROWS[::-1])
    with pytest.warns(InputWarning, match="train it again"):
        (found,) = frames(path, front_end=as_released(fitted(path), "table", "by_time"))
    assert found.ravel().tolist() == X[::-1]


@pytest.mark.parametrize(
    "header, clock, bounds",
    [
        ("time", 10 + ROWS * 0.1, "10.2,10.5"),
        ("when", [f"12:00:0{n}" for n in ROWS], "2,5"),
        ("y", X, "2,5"),
    ],
)
def test_a_table_is_cut_by_its_clock_or_its_rows(header, clock, bounds):
    table("a.csv", f"{header},x", clock, X, order=ROWS if header == "y" else ROWS[::-1])
    Path("m.csv").write_text(f"path,label,start,end\na.csv,u,{bounds}")
    assert frames("m.csv")[0][:, -1].tolist() == X[2:5]


def test_features_are_cut_in_seconds():
    write_features("a.htk", Features(np.float32(X)[:, None], 100_000, ParameterKind("USER")))
    Path("m.csv").write_text("path,label,onset (s),duration\na.htk,u,0.02,0.03")
    assert frames("m.csv")[0].ravel().tolist() == X[2:5]


def test_segments_of_audio_are_samples_grouped_by_their_file(rng):
    wave = rng.integers(-9000, 9000, 16000).astype(np.int16)
    wav("a.wav", wave), wav("b.flac", wave)
    Path("m.csv").write_text("path,label,start,end\na.wav,u,,.25\na.wav,v,.5,1.01\nb.flac,u,.75,")
    dataset = read_dataset(["m.csv"], True)
    assert dataset.names == ["a.wav#-0.25", "a.wav#0.5-1.01", "b.flac#0.75-"]
    assert dataset.groups == ["a.wav", "a.wav", "b.flac"]
    parts = wave[:4000], wave[8000:], wave[12000:]
    for recording, part in zip(dataset.contents, parts, strict=True):
        assert_array_equal(recording.samples(), part)


@pytest.mark.parametrize(
    "rows, message",
    [
        ("start,end\na.wav,u,0.5,0.2", "line 2: .* is no segment"),
        ("start,end\na.wav,u,soon,1", "line 2: .* is no segment"),
        ("start,end\na.wav,u,0,800", "outside its seconds, 0 to 1"),
        ("start,end\na.wav,u,200,800", "outside its seconds, 0 to 1"),
        ("start_ms,end_ms\na.wav,u,0,800", "start_ms is in no unit"),
        ("start,end\na.wav,u,0,1\na.wav,v,0,1", "more than once"),
    ],
)
def test_bad_segments_are_refused(rng, rows, message):
    wav("a.wav", rng.uniform(-0.5, 0.5, 16000))
    Path("m.csv").write_text(f"path,label,{rows}")
    with pytest.raises(InputError, match=message):
        read_dataset(["m.csv"], True).contents[0].samples()


@pytest.mark.parametrize("samples", [[], [0] * 900, [70] * 900, [0, 1, -1] * 300])
def test_silence_is_refused_or_skipped(rng, samples):
    paths = wav("a.wav", np.int16(samples)), wav("b.wav", rng.normal(0, 1e-6, 900), subtype="FLOAT")
    with pytest.raises(InputError, match=r"^a\.wav: the recording is (empty|silent)"):
        frames(*paths)
    with pytest.warns(InputWarning, match="skipped a.wav"):
        assert read_dataset(paths, False, skip_bad=True).skipped == ["a.wav"]


def test_channels_that_cancel_are_heard(rng):
    x, y = rng.integers(-9000, 9000, (2, 4000)).astype(np.int16)
    paths = wav("a.wav", np.c_[x, -x]), wav("b.wav", np.c_[x, y])
    inverted, unrelated = (each.samples() for each in read_dataset(paths, False).contents)
    assert_array_equal(inverted, x)
    assert_array_equal(unrelated, np.trunc((x + y) / 2))


def test_audio_must_fill_the_band_that_training_did(rng):
    noise = rng.normal(0, 0.05, 16000)
    low = soxr.resample(noise, 16000, 8000)
    wide, narrow = wav("wide.wav", noise), wav("narrow.wav", low, 8000)
    raised = wav("raised.wav", soxr.resample(low, 8000, 44100), 44100)
    with pytest.raises(InputError, match=r"sampled at 8000 Hz.*\n.*upsampled from 8000 Hz"):
        frames(narrow, wide, raised, front_end=fitted(wide))
    with warnings.catch_warnings(action="error"):
        assert len(frames(narrow, wide, raised, front_end=fitted(wide, raised))) == 3
        released = as_released(fitted(raised), "audio", "band_hz")
        assert_array_equal(frames(raised, front_end=released), frames(raised))
