"""Audio is decoded to its true end, or refused."""

import gzip
import sys

import av
import numpy as np
import pytest
import soundfile
from guard_support import recording_inputs
from media import write_media

from pyhmmk.errors import InputError
from pyhmmk.formats.feature_file import read_features
from pyhmmk.formats.sound import libsndfile
from pyhmmk.formats.sound.files import audio_blocks, read_audio

RATE = 16000
TIME = np.arange(2 * RATE) / RATE
SWEEP = 0.4 * np.sin(2 * np.pi * (200 + 300 * TIME) * TIME)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def read(tmp_path):
    def read(data, *segment):
        (tmp_path / "x").write_bytes(data)
        return read_audio(tmp_path / "x", *segment).samples / 32768

    return read


@pytest.fixture
def encode(tmp_path):
    def encode(name, samples=SWEEP, rate=RATE, **settings):
        if name.split(".")[1].upper() in soundfile.available_formats():
            soundfile.write(name, samples, rate, **settings)
        else:
            write_media(name, samples, rate, **settings)
        return (tmp_path / name).read_bytes()

    return encode


def assert_like(samples, expected):
    assert len(samples) == len(expected)
    assert np.std(samples - expected) < 0.1 * np.std(expected)


@pytest.mark.parametrize(("rate", "n_channels"), [(8000, 1), (24000, 2), (44100, 2)])
def test_a_vbr_mp3_that_gives_no_length(read, encode, rng, rate, n_channels):
    # Loud noise first, so that the first frame is far larger than the rest.
    samples = np.r_[rng.uniform(-0.5, 0.5, 3000), SWEEP / 50]
    data = encode("a.mp3", np.tile(samples[:, None], n_channels), rate)
    with av.open("a.mp3") as container:
        bare = b"".join(bytes(packet) for packet in container.demux())
    assert b"Xing" in data and b"Xing" not in bare
    delay = 1105  # LAME's and the decoder's, which only the header tells
    np.testing.assert_allclose(read(bare)[delay : delay + len(samples)], read(data), atol=1e-4)
    np.testing.assert_allclose(read(data + bare)[len(samples) :], read(bare), atol=1e-4)


@pytest.mark.parametrize("name", ["a.mp3", "a.ogg"])
def test_joined_files_are_read_through(read, encode, name, monkeypatch):
    tag = b"ID3\3\0\0\0\0\0\x20" + b"\xff\xfb\x90\0" * 8 if name == "a.mp3" else b""
    data = tag + encode(name) + tag + encode(name, -SWEEP[:9000])
    whole = read(data)
    assert_like(whole, np.r_[SWEEP, -SWEEP[:9000]])
    monkeypatch.setattr(libsndfile, "RUN_UP", {"MP3": 9000, "OGG": 9000})
    for first, last in [(31000, 33000), (40000, 40999)]:
        np.testing.assert_allclose(read(data, first, last), whole[first : last + 1], atol=1e-4)
    with pytest.raises(InputError, match=r"\[0,40999\]"):
        read(data, 50000, 50001)
    with pytest.raises(InputError, match="rate changes from 16000 to 8000"):
        read(data + encode(name, rate=8000))


@pytest.mark.parametrize("name", ["a.wav", "a.w64", "a.flac", "a.m4a"])
def test_other_joined_files_are_refused(read, encode, name):
    with pytest.raises(InputError, match="join"):
        read(2 * encode(name))


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "FLOAT", "ULAW"])
@pytest.mark.parametrize("size", [0, 0x7FFFEFFF, 0xFFFFFFFF])
@pytest.mark.parametrize("format", ["WAV", "WAVEX", "RF64"])
def test_streamed_wav(read, encode, subtype, size, format):
    data = encode("a.wav", subtype=subtype, format=format)
    at = 28 if format == "RF64" else data.index(b"data") + 4
    streamed = read(data[:at] + size.to_bytes(4, "little") + data[at + 4 :])
    np.testing.assert_array_equal(streamed, read(data))
    assert_like(streamed, SWEEP)


def test_a_wav_header_that_was_not_brought_up_to_date(read, encode):
    data = encode("a.wav", np.full(RATE, -0.5))
    with pytest.raises(InputError, match="30000 bytes follow"):
        read(data[:40] + (2000).to_bytes(4, "little") + data[44:])
    assert len(read(data + b"LIST\0\x20\0\0" + b"\xff" * 0x2000)) == RATE


def test_streamed_flac(read, encode):
    data = encode("a.flac")
    streamed = data[:22] + bytes(4 + 16) + data[42:]  # no count of samples, nor checksum
    np.testing.assert_array_equal(read(streamed), read(data))
    np.testing.assert_array_equal(read(streamed, 9000, 9009), read(data)[9000:9010])


@pytest.mark.parametrize(
    "name", ["a.rf64", "a.w64", "a.mp3", "a.ogg", "a.m4a", "fast.m4a", "a.mka", "a.avi"]
)
def test_truncation_is_named(read, encode, name):
    data = encode(name, **({"options": {"movflags": "faststart"}} if "fast" in name else {}))
    assert len(read(data)) >= len(SWEEP)
    for n_kept in (len(data) * 2 // 3, len(data) - 200):
        with pytest.raises(InputError, match="x: truncated"):
            read(data[:n_kept])


@pytest.mark.parametrize(
    ("name", "settings"),
    [("a.m4a", {}), ("a.mp4", {"video": True}), ("a.mkv", {"video": True, "codec": "flac"})],
)
def test_sound_tracks(read, encode, name, settings):
    data = encode(name, **settings)
    assert_like(whole := read(data), SWEEP)
    np.testing.assert_array_equal(read(gzip.compress(data), 20000, 20999), whole[20000:21000])
    with recording_inputs() as opened:
        np.testing.assert_array_equal(np.concatenate(list(audio_blocks(name))), whole * 32768)
    assert opened == {name}


def test_a_track_that_starts_late_keeps_the_time_of_its_video(read, encode):
    late = read(encode("a.mkv", video=True, codec="flac", start=8000))
    assert_like(late, np.r_[np.zeros(8000), SWEEP])


def test_a_silent_film(read, encode):
    with pytest.raises(InputError, match="no sound track"):
        read(encode("a.mp4", None, video=True))


@pytest.mark.parametrize(
    "text",
    ["ffconcat version 1.0\nfile a.aac\n", "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\na.aac\n"],
)
@pytest.mark.parametrize("name", ["list.m4a", "list.m3u8"])
def test_lists_of_other_files_are_not_followed(tmp_path, encode, text, name):
    encode("a.aac")
    assert len(read_audio("a.aac").samples) >= len(SWEEP)
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="cannot be read as audio"):
        read_audio(name)


def test_without_pyav_the_extra_is_named(read, encode, monkeypatch):
    m4a, mp3 = encode("a.m4a"), encode("a.mp3")
    monkeypatch.setitem(sys.modules, "av", None)
    assert_like(read(2 * mp3), np.tile(SWEEP, 2))
    with pytest.raises(InputError, match=r"pip install av.*\[media\]"):
        read(m4a)


def test_hcopy_takes_m4a_by_its_contents(tmp_path, run, encode):
    encode("a.m4a")
    (tmp_path / "config").write_text("TARGETKIND = WAVEFORM\n")
    run("HCopy", "-C", "config", "a.m4a", "a.htk")
    assert_like(read_features("a.htk").frames[:, 0] / 32768, SWEEP)
