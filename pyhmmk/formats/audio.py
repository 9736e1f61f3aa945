"""Audio files, as one channel on the scale of 16-bit integers.

WAV and NIST headers are read here, because libsndfile takes a truncated file for a short one.
Their 16-bit samples are then read directly, and everything else through soundfile.
"""

from __future__ import annotations

import io
import re
import struct
from contextlib import suppress
from typing import BinaryIO, NamedTuple

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.formats.feature_file import check_segment
from pyhmmk.formats.files import PathLike
from pyhmmk.model.arrays import Floats

# What recorders that cannot seek write for the size of a WAV file's data.
UNKNOWN_SIZES = (0, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF)
MOST_CHUNKS = 1000
LONGEST_NIST_HEADER = 1 << 16
BLOCK_SAMPLES = 1 << 20


class Audio(NamedTuple):
    samples: Floats
    period_100ns: float  # 0 for a file with no header
    format: str


class Pcm(NamedTuple):
    """Where a file keeps its 16-bit samples."""

    offset: int
    n_bytes: int | None = None  # None for all the rest
    big_endian: bool = False
    n_channels: int = 1
    rate_hz: float = 0
    format: str = "NOHEAD"


class NotAudioError(InputError):
    """A file of no known audio format."""


def read_audio(
    path: PathLike,
    first: int | None = None,
    last: int | None = None,
    *,
    channel: int | None = None,
    headerless: Pcm | None = None,
) -> Audio:
    """Read a file, or its samples `first` to `last` inclusive. The contents tell the format.

    Several channels are averaged, unless `channel` picks one (0 is left).
    """
    with open(path, "rb") as file:
        stream: BinaryIO = file if file.seekable() else io.BytesIO(file.read())
        size = stream.seek(0, io.SEEK_END)
        stream.seek(0)
        if pcm := headerless or _find_pcm(stream, size, path):
            n_bytes = max(size - pcm.offset, 0) if pcm.n_bytes is None else pcm.n_bytes
            step = 2 * pcm.n_channels
            rows = _rows(n_bytes // step, first, last, path)
            stream.seek(pcm.offset + rows.start * step)
            data = stream.read((rows.stop - rows.start) * step)
            shorts = np.frombuffer(data, ">i2" if pcm.big_endian else "<i2")
            samples = shorts.astype(np.float32).reshape(-1, pcm.n_channels)
            rate_hz, format = pcm.rate_hz, pcm.format
        else:
            stream.seek(0)
            samples, rate_hz, format = _decoded(stream, first, last, path)
    return Audio(_one_channel(samples, channel), 1e7 / rate_hz if rate_hz else 0.0, format)


def _rows(n_samples: int, first: int | None, last: int | None, path: PathLike) -> slice:
    return slice(0, n_samples) if first is None else check_segment(n_samples, first, last, path)


def _one_channel(samples: Floats, channel: int | None) -> Floats:
    if samples.shape[1] == 1 or channel is not None:
        return np.ascontiguousarray(samples[:, min(channel or 0, samples.shape[1] - 1)])
    mean = samples.mean(axis=1)
    # Whole numbers stay whole, as in HTK. Finer samples keep their precision.
    return np.trunc(mean) if (samples == np.trunc(samples)).all() else mean


def _find_pcm(stream: BinaryIO, size: int, path: PathLike) -> Pcm | None:
    start = stream.read(12)
    if start.startswith(b"RIFF") and b"WAVE".startswith(start[8:]):
        return _wav_pcm(stream, size, path)
    if start.startswith(b"NIST"):
        return _nist_pcm(start + stream.read(LONGEST_NIST_HEADER), size, path)
    return None


def _check_whole(n_promised: int, n_present: int, path: PathLike) -> None:
    if n_present < n_promised:
        raise InputError(
            f"{path}: truncated: its header describes {n_promised} bytes of audio, "
            f"but it has {max(n_present, 0)}; copy or record it again"
        )


def _wav_pcm(stream: BinaryIO, size: int, path: PathLike) -> Pcm | None:
    description = b""
    for _ in range(MOST_CHUNKS):
        if len(chunk := stream.read(8)) < 8:
            raise InputError(f"{path}: truncated: it ends before its audio begins")
        n_bytes, offset = int.from_bytes(chunk[4:], "little"), stream.tell()
        if chunk.startswith(b"data"):
            break
        if chunk.startswith(b"fmt "):
            description = stream.read(min(n_bytes, 16))
        stream.seek(offset + n_bytes + n_bytes % 2)
    else:
        raise InputError(f"{path}: damaged: no audio in its first {MOST_CHUNKS} chunks")
    if n_bytes in UNKNOWN_SIZES and not 0 < n_bytes <= size - offset:
        n_bytes = size - offset
    _check_whole(n_bytes, size - offset, path)
    if len(description) == 16:
        coding, n_channels, rate_hz, _, _, n_bits = struct.unpack("<HHIIHH", description)
        if (coding, n_bits) == (1, 16) and n_channels and rate_hz:
            return Pcm(offset, n_bytes, False, n_channels, rate_hz, "WAV")
    return None


def _nist_pcm(start: bytes, size: int, path: PathLike) -> Pcm | None:
    text, is_ended, _ = start.decode("latin-1").partition("end_head")
    fields = dict(re.findall(r"^(\w+) +-\w+ +(\S+)", text, re.MULTILINE))
    coding = fields.get("sample_coding", "pcm")
    order = fields.get("sample_byte_format", "01")
    if "short" in coding + order or "wavpack" in coding:
        raise InputError(f"{path}: compressed NIST audio is not supported; unpack it with sph2pipe")
    try:
        offset, rate_hz = int(text.split()[1]), float(fields["sample_rate"])
        n_channels = int(fields.get("channel_count", 1))
        width = int(fields.get("sample_n_bytes", 2))
        n_bytes = int(fields["sample_count"]) * n_channels * width
    except (LookupError, ValueError):
        is_ended = ""
    if not is_ended or min(offset, n_channels, n_bytes + 1) < 1 or not 0 < rate_hz <= 1e7:
        raise InputError(f"{path}: its NIST header is truncated, or lacks a sample count or rate")
    # Some two-channel corpora count the samples of both channels.
    if n_bytes != n_channels * (size - offset):
        _check_whole(n_bytes, size - offset, path)
    if (coding, width) != ("pcm", 2) or n_channels > size:
        return None
    return Pcm(offset, min(n_bytes, size - offset), order == "10", n_channels, rate_hz, "NIST")


def _decoded(
    stream: BinaryIO, first: int | None, last: int | None, path: PathLike
) -> tuple[Floats, int, str]:
    import soundfile  # slow to import

    try:
        sound = soundfile.SoundFile(_Nameless(stream))
    except soundfile.LibsndfileError as error:
        raise NotAudioError(
            f"{path}: cannot be read as audio ({error.error_string.rstrip('.')}); "
            "if it has no header, set SOURCEFORMAT = NOHEAD"
        ) from None
    with sound:
        rows = _rows(sound.frames, first, last, path)
        blocks = [np.empty((0, sound.channels), np.float32)]
        n_left = rows.stop - rows.start
        try:
            if rows.start:
                sound.seek(rows.start)
            # In blocks, so that a header cannot claim more memory than the file fills.
            while n_left and (len(blocks) == 1 or len(blocks[-1])):
                blocks.append(sound.read(min(n_left, BLOCK_SAMPLES), "float32", always_2d=True))
                n_left -= len(blocks[-1])
        except soundfile.LibsndfileError as error:
            raise InputError(f"{path}: truncated or damaged ({error.error_string})") from None
        # libsndfile only logs that a chunk is cut short. An MP3's length is an estimate.
        claims = re.findall(r"(?:SSND|data|Data Size) *: (\d+) \(should be (\d+)", sound.extra_info)
        is_cut = any(int(a) > int(b) and int(a) not in UNKNOWN_SIZES for a, b in claims)
        if is_cut or (n_left and sound.format != "MP3"):
            raise InputError(f"{path}: truncated: it has less audio than its header describes")
        samples = np.concatenate(blocks)
        if not (np.abs(samples) < 1e6).all():
            raise InputError(f"{path}: its samples hold NaN, infinity or values far beyond 1.0")
        return samples * np.float32(32768), sound.samplerate, sound.format


class _Nameless:
    """A stream without its name, from which soundfile would guess that x.raw has no header."""

    def __init__(self, stream: BinaryIO) -> None:
        self.read, self._seek, self.tell = stream.read, stream.seek, stream.tell

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> None:
        with suppress(OSError, ValueError):  # libsndfile sees from `tell` that it failed
            self._seek(offset, whence)
