import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pyhmmk import InputError, io


def test_features(tmp_path, rng):
    frames = rng.normal(size=(5, 3))
    io.write_features(tmp_path / "a", frames, "mfcc_0", 0.02)
    data = io.read_features(tmp_path / "a")
    assert data[1:] == ("MFCC_0", 0.02)
    assert_array_equal(data.frames, frames.astype(np.float32))
    assert (tmp_path / "a").read_bytes()[:12].hex() == "0000000500030d40000c2006"


def test_models(tmp_path, rng):
    spreads = np.broadcast_to([[2, 0.5], [0.5, 1]], (2, 1, 2, 2))
    chain = [1, 0], [[0.6, 0.4], [0, 0.7]]
    hmm = io.HmmArrays(*chain, [[1], [1]], rng.normal(size=(2, 1, 2)), spreads, [0, 0.3])
    io.write_models(tmp_path / "m", {"a": hmm})
    for got, given in zip(io.read_models(tmp_path / "m")["a"], hmm, strict=True):
        assert_allclose(got, given, rtol=1e-6)
    for fault in ({"exits": [0, 0.9]}, {"covariances": -spreads}, {"weights": [1, 1]}):
        with pytest.raises(InputError, match="model a"):
            io.write_models(tmp_path / "m", {"a": hmm._replace(**fault)})


def test_labels(tmp_path):
    rows = np.array([("a", 0, 100), ("7", 100, 300)], "U4,i8,i8")
    io.write_labels(tmp_path / "l", rows)
    assert [label[:3] for label in io.read_labels(tmp_path / "l")] == rows.tolist()
    io.write_mlf(tmp_path / "m", {"*/a.lab": ["one", "two"]})
    assert io.read_mlf(tmp_path / "m") == {"*/a.lab": [io.Label("one"), io.Label("two")]}
    with pytest.raises(InputError, match="100 ns"):
        io.write_labels(tmp_path / "l", [("a", 0, 0.5)])


@pytest.mark.parametrize("labels", ["one two", 3, [()], [("a", [0], 1)], [("a", 0, 1, "high")]])
def test_what_is_not_a_list_of_labels_is_refused(tmp_path, labels):
    with pytest.raises(InputError, match="must be"):
        io.write_mlf(tmp_path / "m", {"*/a.lab": labels})
    assert not (tmp_path / "m").exists()


def test_names_may_be_bytes(tmp_path):
    io.write_labels(tmp_path / "l", [b"one", *np.array([("two", 0, 100)], "S4,i8,i8")])
    assert [label.name for label in io.read_labels(tmp_path / "l")] == ["one", "two"]


@pytest.mark.parametrize("models", [[], {"a": (1, 2)}, {1: io.HmmArrays([1], [[1]], [[1]])}])
def test_what_is_not_models_by_name_is_refused(tmp_path, models):
    with pytest.raises(InputError, match="HmmArrays"):
        io.write_models(tmp_path / "m", models)
