import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyhmmk.errors import InputError
from pyhmmk.formats.feature_file import Features, encode_features, read_features, write_features
from pyhmmk.kernels.checksum import checksum
from pyhmmk.model.kinds import ParameterKind

USER = ParameterKind("USER")


@given(st.integers(0, 700), st.booleans())
def test_checksum_is_the_data_modulo_36897(n_words, big_endian):
    words = np.random.default_rng(n_words).integers(0, 65536, n_words)
    data = words.astype(">u2" if big_endian else "<u2").tobytes()
    assert checksum(data, big_endian) == int.from_bytes(words.astype(">u2").tobytes()) % 36897


def test_layout():
    data = encode_features(Features(np.float32([[1, 2]]), 100, ParameterKind.parse("MFCC_E")))
    assert data == struct.pack(">iihhff", 1, 100, 8, 0o106, 1, 2)


@pytest.mark.parametrize("big_endian", [True, False])
@pytest.mark.parametrize("crc", [True, False])
@pytest.mark.parametrize("compressed", [True, False])
def test_round_trip_whole_and_in_part(tmp_path, rng, compressed, crc, big_endian):
    frames = rng.normal(size=(30, 5)).astype(np.float32)
    frames[:, 2] = 7
    path = tmp_path / "x"
    features = Features(frames, 100000, USER)
    write_features(path, features, compressed=compressed, crc=crc, big_endian=big_endian)
    back = read_features(path)
    assert back[1:] == (100000, USER.adding("C" * compressed + "K" * crc))
    np.testing.assert_allclose(back.frames, frames, rtol=0, atol=1e-4 * compressed)
    np.testing.assert_array_equal(read_features(path, 4, 29).frames, back.frames[4:])
    with pytest.raises(InputError, match=r"\[4,30\] is outside"):
        read_features(path, 4, 30)


@pytest.mark.parametrize("shape", [(0, 3), (100000, 3)])
def test_empty_and_long_files(tmp_path, rng, shape):
    frames = rng.normal(size=shape).astype(np.float32)
    write_features(tmp_path / "x", Features(frames, 1, USER), crc=True)
    np.testing.assert_array_equal(read_features(tmp_path / "x").frames, frames)


def test_symbols_are_shorts(tmp_path):
    write_features(tmp_path / "x", Features(np.float32([[1, 300]]), 5, ParameterKind("DISCRETE")))
    assert (tmp_path / "x").read_bytes()[8:] == struct.pack(">4h", 4, 10, 1, 300)
    assert read_features(tmp_path / "x").frames.tolist() == [[1, 300]]


GOOD = encode_features(Features(np.ones((9, 3), np.float32), 100000, USER), crc=True)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (GOOD[:7], "truncated"),
        (GOOD[:-9], "truncated"),
        (GOOD + GOOD, "wrong frame count"),
        (GOOD[:20] + b"\1" + GOOD[21:], "CRC"),
        (struct.pack(">iihh", 2**31 - 1, 1, 32764, 9), "truncated"),
        (b"0.1 0.2 0.3\n0.4 0.5 0.6\n", "not an HTK file"),
        (b"RIFF\0\0\0\0WAVEfmt ", "audio"),
    ],
)
def test_bad_files(tmp_path, data, cause):
    (tmp_path / "bad").write_bytes(data)
    with pytest.raises(InputError, match=f"bad: .*{cause}"):
        read_features(tmp_path / "bad")


def test_nan_is_never_written(tmp_path):
    with pytest.raises(InputError, match="NaN"):
        write_features(tmp_path / "x", Features(np.float32([[np.nan]]), 1, USER))
    assert not list(tmp_path.iterdir())
