import numpy as np
import pytest
import soundfile

from pyhmmk.errors import InputError
from pyhmmk.formats.sound.files import Pcm, read_audio, read_mixed

CODINGS = [
    ("WAV", "PCM_16", "FILE"),
    ("WAV", "PCM_24", "FILE"),
    ("WAV", "FLOAT", "FILE"),
    ("WAVEX", "PCM_16", "FILE"),
    ("NIST", "PCM_16", "LITTLE"),
    ("NIST", "PCM_16", "BIG"),
    ("AIFF", "PCM_16", "FILE"),
    ("AU", "PCM_16", "FILE"),
    ("FLAC", "PCM_16", "FILE"),
]


@pytest.fixture
def stereo(rng):
    return rng.integers(-32768, 32768, (5000, 2)).astype(np.int16)


def save(path, shorts, format="WAV", subtype="PCM_16", endian="FILE"):
    samples = shorts / 32768 if subtype == "FLOAT" else shorts
    soundfile.write(path, samples, 8000, subtype, endian, format)
    return path


@pytest.mark.parametrize("coding", CODINGS)
def test_every_coding_gives_the_same_samples(tmp_path, stereo, coding):
    path = save(tmp_path / "x.raw", stereo, *coding)
    audio = read_audio(path)
    assert audio.period_100ns == 1250
    np.testing.assert_array_equal(audio.samples, np.trunc(stereo.mean(axis=1)))
    np.testing.assert_array_equal(read_audio(path, 7, 20, channel=1).samples, stereo[7:21, 1])


@pytest.mark.parametrize("coding", CODINGS)
def test_truncation_is_named(tmp_path, stereo, coding):
    path = save(tmp_path / "x", stereo, *coding)
    whole = path.read_bytes()
    for n_kept in (len(whole) - 1000, len(whole) // 2):
        path.write_bytes(whole[:n_kept])
        with pytest.raises(InputError, match="x: truncated"):
            read_audio(path)


def test_a_streamed_wav_has_no_size(tmp_path, stereo):
    path = save(tmp_path / "x", stereo[:, 0])
    data = path.read_bytes()
    path.write_bytes(data[:40] + b"\xff" * 4 + data[44:])
    np.testing.assert_array_equal(read_audio(path).samples, stereo[:, 0])


def test_headerless(tmp_path):
    (tmp_path / "x").write_bytes(b"junk\0\1\xff\xfe")
    assert read_audio(tmp_path / "x", headerless=Pcm(4, big_endian=True)).samples.tolist() == [
        1,
        -2,
    ]
    with pytest.raises(InputError, match="NOHEAD"):
        read_audio(tmp_path / "x")


def test_channels_are_mixed_where_their_number_changes(tmp_path):
    wave = (9000 * np.sin(np.arange(4000) / 5)).astype(np.int16)
    mono = save(tmp_path / "mono", wave, "OGG", "VORBIS")
    opposed = save(tmp_path / "opposed", np.c_[wave, -wave], "OGG", "VORBIS")
    (path := tmp_path / "joined").write_bytes(mono.read_bytes() + opposed.read_bytes())
    samples, end = read_mixed(path, 0, 9000)
    assert end == 8000
    np.testing.assert_allclose(abs(samples), abs(np.r_[wave, wave]), rtol=0, atol=900)
