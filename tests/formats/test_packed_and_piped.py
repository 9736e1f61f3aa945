"""Each reader gives the right values for a packed file and for a pipe."""

import gzip
import lzma
import os
from pathlib import Path

import numpy as np
import pytest
from guard_support import recording_inputs

from pyhmmk.formats.arrays import kaldi
from pyhmmk.formats.arrays.matrices import read_matrices
from pyhmmk.formats.arrays.numpy_files import Member, read_npy, read_npz, write_npy, write_npz
from pyhmmk.formats.feature_file import Features, read_features, write_features
from pyhmmk.formats.mlf import read_mlf
from pyhmmk.formats.models.files import load_models, load_single_model, save_models
from pyhmmk.formats.native.accumulators import read_accumulators, write_accumulators
from pyhmmk.formats.native.documents import read_document, write_document
from pyhmmk.formats.native.tensor_files import opened_tensors, write_tensors
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.statistics import PassTotals

ROWS = [[1, 2], [3, 4]]
FRAMES = np.array(ROWS, np.float32)
FEATURES = Features(FRAMES, 100_000, ParameterKind("USER"))
MODEL = """~o <VecSize> 2 <USER> <BeginHMM> <NumStates> 3 <State> 2 <Mean> 2 1 2 <Variance> 2 1 1
<TransP> 3 0 1 0 0 0.5 0.5 0 0 0 <EndHMM>"""


def tensors(path):
    with opened_tensors(path, "pyhmmk-tagger") as (_, arrays):
        return arrays["a"]


ARRAYS = {
    "htk": (lambda p: write_features(p, FEATURES), lambda p: read_features(p).frames),
    "segment": (lambda p: write_features(p, FEATURES), lambda p: read_features(p, 0, 1).frames),
    "npy": (lambda p: write_npy(p, FRAMES), read_npy),
    "npz": (lambda p: write_npz(p, [Member("a", FRAMES)]), lambda p: next(read_npz(p)).array),
    "ark": (
        lambda p: kaldi.write_archive(p, [("a", FRAMES[:1]), ("b", FRAMES)]),
        lambda p: dict(kaldi.read_archive(p))["b"],
    ),
    "text ark": (
        lambda p: kaldi.write_archive(p, [("a", FRAMES[:1]), ("b", FRAMES)], text=True),
        lambda p: dict(kaldi.read_archive(p))["b"],
    ),
    "tensors": (lambda p: write_tensors(p, "pyhmmk-tagger", {}, {"a": FRAMES}), tensors),
    "json": (
        lambda p: write_document(p, "f", 1, {"a": ROWS}),
        lambda p: read_document(p, "f", 1)["a"],
    ),
}


@pytest.fixture(params=["gzip", "xz", "pipe", "packed pipe"])
def disguised(request):
    reading, writing = os.pipe()

    def disguise(path):
        pack = {"xz": lzma.compress, "pipe": bytes}.get(request.param, gzip.compress)
        data = pack(path.read_bytes())
        with open(writing, "wb") as pipe:
            pipe.write(data)
        path.write_bytes(data)
        return f"/dev/fd/{reading}" if "pipe" in request.param else str(path)

    yield disguise
    os.close(reading)


@pytest.mark.parametrize("kind", ARRAYS)
def test_arrays(tmp_path, disguised, kind):
    write, read = ARRAYS[kind]
    write(tmp_path / "a")
    path = disguised(tmp_path / "a")
    with recording_inputs() as record:
        assert np.array_equal(read(path), ROWS) and np.array_equal(read(path), ROWS)
    assert record == {path}


def test_a_kaldi_script_points_into_the_unpacked_archive(tmp_path, disguised):
    archive, script = tmp_path / "a.ark", tmp_path / "a.scp"
    kaldi.write_archive(archive, [("a", FRAMES), ("b", FRAMES[1:])], script)
    script.write_text(script.read_text().replace(str(archive), disguised(archive)))
    assert {k: m.tolist() for k, m in kaldi.read_script(script)} == {"a": ROWS, "b": ROWS[1:]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_models(tmp_path, disguised, encoding):
    (tmp_path / "a").write_text(MODEL, encoding)
    assert load_models([disguised(tmp_path / "a")]).means.tolist() == [[1, 2]]


def test_labels(tmp_path, disguised):
    (tmp_path / "a").write_text('#!MLF!#\n"*/a.lab"\nété\n.\n', "utf-16")
    (entry,) = read_mlf(disguised(tmp_path / "a"))
    assert [label.name for label in entry.transcription()[0]] == ["été"]


def test_accumulators(tmp_path, disguised):
    (tmp_path / "a").write_text(MODEL)
    totals = PassTotals.zeros(models := load_models([tmp_path / "a"]))
    totals.n_frames = 7
    write_accumulators(tmp_path / "acc", totals, "x")
    assert read_accumulators(disguised(tmp_path / "acc"), models, "x").n_frames == 7


@pytest.mark.parametrize(("suffix", "packer"), [("gz", gzip), ("xz", lzma)])
def test_names_look_past_the_packing_and_models_stay_packed(tmp_path, suffix, packer):
    (path := tmp_path / f"yes.hmm.{suffix}").write_bytes(packer.compress(MODEL.encode()))
    assert list(load_single_model([], path).logical) == ["yes"]
    (saved,) = save_models(load_models([path]), tmp_path / "out")
    assert b'~h "yes"' in packer.decompress(Path(saved).read_bytes())
    write_features(path, FEATURES)
    assert next(read_matrices(str(path), "htk"))[0] == "yes"


def test_a_header_that_begins_like_gzip(tmp_path):
    samples = Features(np.ones((0x088B1F, 1), np.float32), 625, ParameterKind("WAVEFORM"))
    write_features(tmp_path / "a", samples, big_endian=False)
    with recording_inputs() as record:
        assert np.array_equal(read_features(tmp_path / "a").frames, samples.frames)
    assert record == {str(tmp_path / "a")}
