from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tied_model_sets import random_set

from pyhmmk import io
from pyhmmk.formats.models.files import write_models
from pyhmmk.formats.models.npz import ARRAYS


@pytest.fixture
def matrices(run, rng):
    arrays = {key: rng.normal(size=(n, 3)).astype("f4") for key, n in (("a.1", 20), ("b", 1))}
    np.savez("in.npz", **arrays)
    return dict(np.load("in.npz"))


def assert_holds(path, matrices, atol=0):
    with np.load(path) as got:
        assert list(got) == list(matrices)
        for key, matrix in matrices.items():
            assert_allclose(got[key], matrix, rtol=0, atol=atol)


@pytest.mark.parametrize("style", [[], ["--text"]])
def test_round_trip_through_every_format(run, matrices, style):
    run("convert", "in.npz", "a.ark", "--script", "kaldi.scp", *style)
    run("convert", "kaldi.scp", "my htk/", "--script", "htk.scp", "--kind", "PLP", "--period", 0.02)
    run("convert", "htk.scp", "out.npz")
    assert_holds("out.npz", matrices)
    run("convert", "out.npz", "again/")
    assert io.read_features("again/b.htk")[1:] == ("PLP", 0.02)
    run("convert", "again/b.htk", "b.npy")
    assert_array_equal(np.load("b.npy"), matrices["b"])


@pytest.mark.parametrize("style", [[], ["--text"]])
def test_kaldi_reads_ours(run, matrices, style):
    kaldi = pytest.importorskip("kaldi_native_io")
    run("convert", "in.npz", "a.ark", "--script", "a.scp", *style)
    for source in ("ark:a.ark", "scp:a.scp"):
        with kaldi.SequentialFloatMatrixReader(source) as reader:
            assert_holds("in.npz", {key: value.copy() for key, value in reader})


@pytest.mark.parametrize(
    "style", ["binary", "text", "double", "kSpeechFeature", "kTwoByteAuto", "kOneByteAuto"]
)
def test_we_read_kaldis(run, matrices, style):
    kaldi = pytest.importorskip("kaldi_native_io")
    method = [getattr(kaldi.CompressionMethod, style)] if style[0] == "k" else []
    writer = kaldi.DoubleMatrixWriter if style == "double" else kaldi.FloatMatrixWriter
    target = f"ark,scp{',t' * (style == 'text')}:k.ark,k.scp"
    with (kaldi.CompressedMatrixWriter if method else writer)(target) as archive:
        for key, matrix in matrices.items():
            archive.write(key, matrix.astype("f8" if style == "double" else "f4"), *method)
    Path("part.scp").write_text(Path("k.scp").read_text().splitlines()[0] + "[2:5,1:2]\n")
    for source in ("k.ark", "k.scp", "part.scp"):
        run("convert", source, "out.npz")
        with kaldi.SequentialFloatMatrixReader(f"{source[-3:]}:{source}") as reader:
            assert_holds("out.npz", {key: value.copy() for key, value in reader}, atol=1e-6)


def test_refusals(run, matrices):
    Path("pipe.scp").write_text("a touch ran |\n")
    assert "never run" in run("convert", "pipe.scp", "o.npz", status=1).err
    Path("up.ark").write_text("../up [ 1 2 ]\n")
    assert "file name" in run("convert", "up.ark", "out/", status=1).err
    assert "only one" in run("convert", "in.npz", "o.npy", status=1).err
    assert "--text" in run("convert", "in.npz", "o.npz", "--text", status=2).err
    np.save("pickle.npy", np.array([{}]))
    assert "plain arrays" in run("convert", "pickle.npy", "o.htk", status=1).err
    run("convert", "in.npz", "a.ark")
    for name in ("a.ark", "in.npz"):
        Path(name).write_bytes(Path(name).read_bytes()[:-5])
        assert "damaged" in run("convert", name, "o.npz", status=1).err
    assert not any(map(Path.exists, map(Path, ["ran", "up.htk", "o.npz", "o.npy"])))


@pytest.mark.parametrize("seed", range(12))
def test_models_lose_nothing(run, seed):
    write_models("first", random_set(seed))
    run("convert", "first", "direct")
    run("convert", "first", "m.npz")
    run("convert", "m.npz", "back")
    assert Path("back").read_bytes() == Path("direct").read_bytes()


def test_damaged_models_are_refused(run):
    write_models("first", random_set(1))
    run("convert", "first", "m.npz")
    arrays = dict(np.load("m.npz"))
    for name in (name for name in ARRAYS if arrays[name].size):
        wild = np.full_like(arrays[name], 9999 if arrays[name].dtype.kind == "i" else np.nan)
        for damaged in (wild, arrays[name][:0]):
            np.savez("bad.npz", **arrays | {name: damaged})
            assert "bad.npz" in run("convert", "bad.npz", "out", status=1).err
