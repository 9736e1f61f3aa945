import re
from pathlib import Path

import numpy as np
import pytest
import soundfile


def glide(rng, label, rate):
    time = np.arange(int(rate * rng.uniform(0.3, 0.5))) / rate
    low, high = rng.uniform(300, 400), rng.uniform(1500, 1800)
    pitch = np.linspace(*((low, high) if label == "rise" else (high, low)), len(time))
    return 0.3 * np.sin(2 * np.pi * np.cumsum(pitch) / rate) + 0.003 * rng.normal(size=len(time))


def test_recordings_train_and_other_rates_and_padding_are_recognised(run, rng):
    for label in ("rise", "fall"):
        for part in ("train", "test"):
            Path(part, label).mkdir(parents=True)
        for number in range(6):
            soundfile.write(f"train/{label}/{number}.wav", glide(rng, label, 8000), 8000)
            padded = np.pad(glide(rng, label, 22050), 11025)
            soundfile.write(f"test/{label}/{number}.flac", np.c_[padded, padded] / 4, 22050)
    Path("train/rise/.DS_Store").write_bytes(b"\0\0\0\1Bud1")
    assert "12 samples of audio input, 2 classes" in run("train", "train", "-o", "m").out
    assert run("evaluate", "m", "test").out.startswith("accuracy: 100.0% (95% interval 75.8%")
    name, label, probability = run("predict", "m", "test/fall/0.flac").out.split()
    assert (name, label) == ("test/fall/0.flac", "fall")
    assert 0.5 < float(probability) <= 1


@pytest.fixture
def tables(run, rng):
    lines = ["path;label;group"]
    for number in range(30):
        values = np.linspace(0, (-1) ** number, 12)[:, None] + 0.1 * rng.normal(size=(12, 2))
        np.savetxt(f"{number}.csv", values, delimiter=",", header="a,b", comments="")
        lines.append(f"{number}.csv;{'é7'[number % 2]};person{number % 3}")
    Path("all.csv").write_text("\n".join(lines))
    return lines


def test_a_manifest_with_groups_gives_reports_and_confusions(run, tables):
    assert "3 groups" in run("train", "all.csv", "-o", "m", "--report", "train.html").out
    assert "held-out training data" in Path("train.html").read_text()
    Path("wrong.csv").write_text("\n".join([*tables[:9], "8.csv;7;x", "9.csv;new;x"]))
    done = run("evaluate", "m", "wrong.csv", "--report", "test.html")
    assert done.out.startswith("accuracy: 80.0%")
    assert re.findall(r"1  (.* -> .*)", done.out) == ["7 -> é", "new -> 7"]
    assert "no class new" in done.err
    assert "8.csv" in Path("test.html").read_text()


def test_inputs_and_other_tools_models_are_not_overwritten(run, tables):
    assert (
        "one of the inputs"
        in run("train", "all.csv", "-o", "m", "--report", "all.csv", status=1).err
    )
    Path("hmmdefs").write_text("precious")
    assert "another tool" in run("train", "all.csv", "-o", ".", status=1).err


def test_skip_bad_and_encoding(run, rng):
    for number in range(8):
        path = Path("logs", "ab"[number % 2], f"{number}.csv")
        path.parent.mkdir(parents=True, exist_ok=True)
        rows = "".join(f"{value}\n" for value in rng.normal(9 * (number % 2), 1, 9))
        path.write_bytes(f"é\n{rows}".encode("mac_roman"))
    Path("logs/a/cut.npy").write_bytes(b"\x93NUMPY")
    words = ["logs", "--encoding", "mac_roman", "-o", "model", "--states", "1", "--mixtures", "1"]
    assert "--skip-bad" in run("train", *words, status=1).err
    said = run("train", *words, "--skip-bad", status=3).err
    assert "cut.npy" in said
    assert "UTF-8" not in said  # no guess was needed
    result = run("predict", "model", *words[:3], "--skip-bad", status=3)
    assert [line.split()[1] for line in result.out.splitlines()] == list("aaaabbbb")
