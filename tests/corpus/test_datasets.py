import json

import numpy as np
import pytest
import soundfile

from pyhmmk.corpus.datasets import read_dataset
from pyhmmk.corpus.preparation import Choices, Preparation
from pyhmmk.errors import InputError, InputWarning
from pyhmmk.features.endpoints import Trimming, trimmed
from pyhmmk.formats.feature_file import Features, read_features, write_features
from pyhmmk.model.kinds import ParameterKind

TABLE = "x,y\n1,2\n4,0\n2,5\n"
STATICS = Choices(deltas=0)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def make(tmp_path):
    def make(files):
        for name, contents in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(contents, str):
                (tmp_path / name).write_text(contents, "utf-8")
            elif isinstance(contents, Features):
                write_features(name, contents)
            else:
                soundfile.write(name, *contents, subtype="FLOAT")
        return list(files)

    return make


def word(rate):
    time = np.arange(int(0.4 * rate)) / rate
    voice = sum(np.sin(2 * np.pi * 150 * n * (time + time**2 / 4)) / n for n in range(1, 18))
    return 0.2 * voice * np.hanning(len(time))


def test_folder_of_classes(make):
    strays = {"d/.DS_Store": "x", "d/b/._1.csv": "x", "d/b/Thumbs.db": "x", "d/b/README": "x"}
    make({"d/e\u0301/deep/2.csv": TABLE, "d/b/9.CSV": TABLE, "d/b/1.csv": TABLE, **strays})
    dataset = read_dataset(["d"], True)
    assert dataset.names == ["d/b/1.csv", "d/b/9.CSV", "d/e\u0301/deep/2.csv"]
    assert (dataset.labels, dataset.groups) == (["b", "b", "\xe9"], None)


def test_all_damaged_files_are_listed(make):
    make({"d/a/1.wav": (word(8000), 8000), "d/a/2.wav": "RIFF", "d/b/3.wav": ""})
    with pytest.raises(InputError, match=r"(?s)2 inputs.*2\.wav.*3\.wav"):
        read_dataset(["d"], True)


def test_manifest_gives_groups(make):
    make({"d/1.csv": TABLE, "d/2.csv": TABLE, "d/list.csv": "1.csv,a,ann\n2.csv,b,bo\n"})
    dataset = read_dataset(["d/list.csv"], True)
    assert (dataset.labels, dataset.groups) == (["a", "b"], ["ann", "bo"])
    with pytest.warns(InputWarning, match="list.csv"):
        assert len(read_dataset(["d"], False)) == 2


@pytest.mark.parametrize(
    ("files", "path", "cause"),
    [
        ({"d/a/1.csv": TABLE, "d/b/1.wav": (word(8000), 8000)}, "d", "mixes kinds"),
        ({"d/1.csv": TABLE}, "d", "no label for d/1.csv"),
        ({"d/.DS_Store": ""}, "d", "holds no audio"),
        ({"m.csv": "1.wav,a\n2.wav,b"}, "m.csv", "(?s)line 1: there is no file.*line 2"),
        ({"m.csv": "1.csv,a\n1.csv,b", "1.csv": TABLE}, "m.csv", "more than once"),
        ({"1.csv": TABLE}, "1.csv", "no column holds file names"),
    ],
)
def test_data_that_is_refused(make, files, path, cause):
    make(files)
    with pytest.raises(InputError, match=cause):
        read_dataset([path], True)


def test_columns_go_by_name_and_clocks_are_left_out(make):
    make({"1.csv": "Time (s),x,y\n0,1000000.001,2\n1,3,1\n", "2.csv": "Y,z,X\n6,0,5\n"})
    preparation = Preparation.fit(read_dataset(["1.csv"], False), STATICS)
    found = preparation.apply(read_dataset(["1.csv", "2.csv"], False))
    assert [x.tolist() for x in found] == [[[1000000.001, 2], [3, 1]], [[5, 6]]]
    with pytest.raises(InputError, match="lacks the columns y"):
        preparation.apply(read_dataset(make({"3.csv": "x,z\n1,2\n"}), False))


def test_an_unnamed_index_is_left_out_but_a_temperature_stays(make):
    dataset = read_dataset(make({"1.csv": "".join(f"{n},{n % 2}.5\n" for n in range(9))}), False)
    with pytest.warns(InputWarning, match="not using column 1"):
        assert Preparation.fit(dataset).table.kept == [1]
    dataset = read_dataset(make({"2.csv": TABLE.replace("x", "t")}), False)
    assert Preparation.fit(dataset).table.kept == [0, 1]


def test_other_files_settle_a_doubtful_comma(make):
    make({"1.csv": "1,5\n2,25\n", "2.csv": "1,05\n2,5\n"})
    with pytest.raises(InputError, match="decimal comma"):
        Preparation.fit(read_dataset(["1.csv"], False))
    dataset = read_dataset(["1.csv", "2.csv"], False)
    assert Preparation.fit(dataset, STATICS).apply(dataset)[0].tolist() == [[1.5], [2.25]]


def test_deltas_of_large_values():
    np.save("a.npy", 1e6 + 0.001 * np.arange(9))
    dataset = read_dataset(["a.npy"], False)
    (frames,) = Preparation.fit(dataset).apply(dataset)
    np.testing.assert_allclose(frames[4], [1e6 + 0.004, 0.001], rtol=0, atol=1e-8)


def test_gain_rate_channels_and_zeros_do_not_matter(make):
    stereo = np.column_stack([word(44100)] * 2)
    files = {"a.wav": (word(8000), 8000), "b.wav": (word(8000) / 300, 8000)}
    files |= {"c.wav": (np.pad(word(8000), 4321), 8000), "d.wav": (stereo, 44100)}
    dataset = read_dataset(make(files), False)
    plain, quiet, padded, other = Preparation.fit(dataset).apply(dataset)
    np.testing.assert_allclose(quiet, plain, rtol=0, atol=0.01)
    np.testing.assert_allclose(padded, plain, rtol=0, atol=0.01)
    assert abs(other - plain).mean() < 0.05 * plain.std()


@pytest.mark.parametrize("level", [0.0003, 0.003, 0.02])
def test_noise_and_a_click_are_cut(rng, level):
    samples = np.pad(word(8000), 8000) + level * rng.normal(size=19200)
    samples[1000:1010] += 0.3
    kept = trimmed(np.pad(samples, 3000).astype(np.float32), 8000, Trimming())
    assert 0.25 < len(kept) / 8000 < 0.46
    assert kept.max() >= np.float32(samples[8000:].max())


def test_a_short_clip_gives_a_frame(make):
    dataset = read_dataset(make({"a.wav": (np.array([0.1, 0.3, -0.2]), 48000)}), False)
    (frames,) = Preparation.fit(dataset).apply(dataset)
    assert len(frames) > 0 and np.isfinite(frames).all()


@pytest.mark.parametrize(
    "files",
    [
        {"a.wav": (word(8000), 8000)},
        {"a.csv": TABLE},
        {"a.mfc": Features(np.eye(3, dtype=np.float32), 50000, ParameterKind("MFCC"))},
        {"a.inkml": "<ink><trace>0 0, 1 2, 5 3</trace></ink>"},
    ],
)
def test_a_stored_front_end(make, files):
    dataset = read_dataset(make(files), False)
    fitted = Preparation.fit(dataset, Choices(deltas=1, n_segments=3, whiten=True))
    data = json.loads(json.dumps(fitted.to_dict()))
    stored = Preparation.from_dict(data)
    np.testing.assert_array_equal(stored.apply(dataset)[0], fitted.apply(dataset)[0])
    for fault in ({"deltas": "1"}, {"deltas": 9}, {"more": 1}, {fitted.input.lower(): {}}):
        with pytest.raises(InputError):
            Preparation.from_dict(data | fault)
    other = {"b.wav": (word(8000), 8000)} if stored.table else {"b.csv": TABLE}
    with pytest.raises(InputError, match=f"made for {stored.input} input"):
        stored.apply(read_dataset(make(other), False))


def test_features_command_starts_a_recipe(make, run, rng, tmp_path):
    for label, mean in (("a b", 0), ("=ñ", 5)):
        for name in ("x y", "x_y", "z"):
            rows = "\n".join(f"{x},{y}" for x, y in rng.normal(mean, size=(12, 2)))
            make({f"d/{label}/{name}.csv": rows})
    run("features", "d", "--whiten", "-o", "my work")
    written = read_dataset(["my work/groups.tsv"], True)
    assert written.labels == ["=ñ"] * 3 + ["a b"] * 3
    frames = np.concatenate([features.frames for features in written.contents])
    np.testing.assert_allclose(np.cov(frames.T, bias=True), np.eye(4), rtol=0, atol=1e-4)
    run("features", "d/=ñ/z.csv", "--like", "my work", "-o", "test")
    np.testing.assert_array_equal(read_features("test/features/z.htk").frames, frames[24:36])
    run("proto", "-S", "my work/features.scp")
    assert "<VECSIZE> 4" in (tmp_path / "proto").read_text()
    run("features", "d", "--like", "my work", "--whiten", "-o", "test", status=2)
    assert "pen input" in run("features", "d", "--raw", "-o", "test", status=1).err
    make({"mine/labels.mlf": "precious"})
    assert "would be lost" in run("features", "d", "-o", "mine", status=1).err


@pytest.mark.parametrize("period", [0, 2**30])
def test_htk_audio_needs_a_real_sample_rate(tmp_path, period):
    header = (2).to_bytes(4) + period.to_bytes(4) + (2).to_bytes(2) + bytes(2)
    (tmp_path / "a.htk").write_bytes(header + bytes(4))
    with pytest.raises(InputError, match=r"a\.htk"):
        read_dataset(["a.htk"], labelled=False)
