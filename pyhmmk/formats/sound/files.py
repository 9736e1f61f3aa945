"""Audio files, as one channel on the scale of 16-bit integers.

The contents tell the format. 16-bit WAV and NIST samples are read directly, m4a and video through
PyAV, and everything else through soundfile.
"""

from __future__ import annotations

import io
import sys
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from itertools import groupby
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyhmmk.errors import InputError
from pyhmmk.files.audio_marks import MARK_BYTES, container_of
from pyhmmk.files.reading import open_input
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.feature_file import check_segment
from pyhmmk.formats.sound.headers import Pcm, nist_pcm, wav_audio
from pyhmmk.formats.sound.sound import BLOCK_SAMPLES, Blocks, NotAudioError, Sound
from pyhmmk.model.arrays import Floats, Mask

__all__ = [
    "Audio",
    "NotAudioError",
    "Pcm",
    "audio_blocks",
    "audio_rate",
    "channel_blocks",
    "mixed",
    "read_audio",
    "read_mixed",
]

PROBE_BYTES = 1 << 13  # three of the longest MPEG frames
Samples = NDArray[np.floating]


class Audio(NamedTuple):
    samples: Floats
    period_100ns: float  # 0 for a file with no header
    format: str


def read_audio(
    path: PathLike,
    first: int | None = None,
    last: int | None = None,
    *,
    channel: int | None = None,
    headerless: Pcm | None = None,
) -> Audio:
    """Read a file, or its samples `first` to `last` inclusive.

    Several channels are averaged, unless `channel` picks one (0 is left).
    """
    start = max(first or 0, 0)
    # A range that makes no sense is followed to the end, for the message to give the length.
    stop = sys.maxsize if first is None or last is None or not 0 <= first <= last else last + 1
    sound, pieces, end = _range(path, start, stop, lambda x: _one_channel(x, channel), headerless)
    if first is not None:
        check_segment(end, first, last, path)
    return Audio(_joined(pieces), 1e7 / sound.rate_hz if sound.rate_hz else 0.0, sound.format)


def read_mixed(path: PathLike, start: int, stop: int) -> tuple[Floats, int]:
    """A range of samples, `mixed`, and how far the file was read: to its end, if that is sooner."""
    _, pieces, end = _range(path, start, stop, lambda block: block)
    runs = groupby(pieces, lambda block: block.shape[1])  # even a gap in stereo has one channel
    return _joined([mixed(_joined(list(run))) for _, run in runs]), end


def mixed(samples: Floats) -> Floats:
    """The mean of (n, n_channels). Where they cancel, those of opposite polarity are inverted."""
    return _one_channel(in_phase(samples).astype(np.float32, copy=False), None)


def in_phase(samples: Samples) -> Samples:
    """(n, n_channels), with the channels inverted that would cancel the loudest."""
    if samples.shape[1] == 1 or not (is_opposed := opposed(scatter_of(samples))).any():
        return samples
    return np.where(is_opposed, -samples, samples)


def scatter_of(samples: Samples) -> Samples:
    """The channels' summed products about their means."""
    centred = samples - np.ones(len(samples), samples.dtype) @ samples / len(samples)
    return centred.T @ centred


def opposed(scatter: Samples) -> Mask:
    """The channels that oppose the loudest; none, unless their sum has lost most of the power."""
    # The sum of unrelated channels has the power of all.
    return (scatter[scatter.diagonal().argmax()] < 0) & (scatter.sum() < 0.2 * scatter.trace())


def _range(
    path: PathLike, start: int, stop: int, keep: Callable[[Floats], Floats], pcm: Pcm | None = None
) -> tuple[Sound, list[Floats], int]:
    pieces, end = [], 0
    with open_input(path) as stream:
        sound = _sound(stream, path, pcm)
        for position, block in sound.blocks(start, stop):
            end = position + len(block)
            if len(block := block[max(start - position, 0) : max(stop - position, 0)]):
                pieces.append(keep(block))
    return sound, pieces, end


def _joined(pieces: list[Floats]) -> Floats:
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces or [np.empty(0, np.float32)])


def audio_rate(path: PathLike) -> float:
    """In Hz. Damage that shows only in decoding is not found."""
    with open_input(path) as stream:
        return _sound(stream, path).rate_hz


def audio_blocks(path: PathLike, channel: int | None = None) -> Iterator[Floats]:
    """All the samples of one channel or of their mean, a part at a time."""
    return (_one_channel(block, channel) for block in channel_blocks(path))


def channel_blocks(path: PathLike) -> Iterator[Floats]:
    """All the samples, as parts of (n, n_channels). The number of channels may change."""
    with open_input(path) as stream:
        for _, block in _sound(stream, path, None, BLOCK_SAMPLES).blocks(0, sys.maxsize):
            yield block


def _one_channel(samples: Floats, channel: int | None) -> Floats:
    if samples.shape[1] == 1 or channel is not None:
        return np.ascontiguousarray(samples[:, min(channel or 0, samples.shape[1] - 1)])
    mean = samples.mean(axis=1)
    # Whole numbers stay whole, as in HTK. Finer samples keep their precision.
    return np.trunc(mean) if (samples == np.trunc(samples)).all() else mean


def _sound(
    stream: BinaryIO, path: PathLike, pcm: Pcm | None = None, n_block: int = sys.maxsize
) -> Sound:
    """16-bit samples come `n_block` at a time; joining blocks would double their cost."""
    size = stream.seek(0, io.SEEK_END)
    container = None if pcm else container_of(_read_at(stream, 0, MARK_BYTES))
    stream.seek(0)
    if container == "nist":
        pcm = nist_pcm(stream, size, path)
    elif container == "wav":
        found = wav_audio(stream, size, path)
        pcm, stream = (found, stream) if isinstance(found, Pcm) else (None, found)
    return _direct(stream, size, pcm, n_block) if pcm else _decoded(stream, size, path)


def _read_at(stream: BinaryIO, position: int, n_bytes: int = -1) -> bytes:
    stream.seek(position)
    return stream.read(n_bytes)


def _direct(stream: BinaryIO, size: int, pcm: Pcm, n_block: int) -> Sound:
    step = 2 * pcm.n_channels
    n_samples = (max(size - pcm.offset, 0) if pcm.n_bytes is None else pcm.n_bytes) // step

    def blocks(first: int, stop: int) -> Blocks:
        first, stop = min(first, n_samples), min(stop, n_samples)
        for start in range(first, max(stop, first + 1), n_block):
            n_rows = min(stop - start, n_block)
            data = _read_at(stream, pcm.offset + start * step, n_rows * step)
            shorts = np.frombuffer(data, ">i2" if pcm.big_endian else "<i2")
            yield start, shorts.astype(np.float32).reshape(-1, pcm.n_channels)

    return Sound(pcm.rate_hz, pcm.format, blocks)


def _decoded(stream: BinaryIO, size: int, path: PathLike) -> Sound:
    from pyhmmk.formats.sound import chains, libsndfile, media  # soundfile is slow to import

    offset = 0
    while n_bytes := chains.tag_bytes(start := _read_at(stream, offset, PROBE_BYTES)):
        offset += n_bytes
    container = container_of(start)
    if container not in (None, "wav", "nist", "ogg", "caf", "other"):
        return media.sound_track(stream, str(container), path)
    if not container and (offset or chains.next_frame(start.lstrip(b"\0")) == 0):
        return libsndfile.decoded(chains.mp3_parts(_read_at(stream, offset), path), path)
    stream.seek(0)
    parts = (
        chains.ogg_parts(stream, size, path) if container == "ogg" else [chains.ChainLink(stream)]
    )
    try:
        sound = libsndfile.decoded(parts, path)
    except NotAudioError:
        # These may hold a codec or a video that only FFmpeg knows.
        if container in ("wav", "ogg", "caf") and find_spec("av"):
            return media.sound_track(stream, str(container), path)
        raise
    if sound.format == "MP3":  # with frames of no stated size, so the length is only a guess
        raise InputError(f"{path}: damaged, or a free-format MP3; convert it to WAV or FLAC")
    return sound
