"""The sound track of m4a, video and other containers, through PyAV."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from pyhmmk.errors import InputError, require_extra
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.sound.sound import (
    Blocks,
    NotAudioError,
    Sound,
    check_whole,
    is_placeholder,
    joined,
    scaled,
)

if TYPE_CHECKING:
    from av import AudioFrame
    from av.container import InputContainer

SMALLEST_GAP_SECONDS = 0.1  # timestamps of live recordings jitter by less
MOST_SILENCE_SECONDS = 600
HIGHEST_RATE_HZ = 768_000  # with the above, it bounds the memory that gaps can fill
TIMED = ("asf", "flv", "wv", "ape")  # their headers give a duration, not a size
DURATION_SLACK_SECONDS = 0.25


def sound_track(stream: BinaryIO, demuxer: str, path: PathLike) -> Sound:
    """The main track, timed as a player would: silence stands where it starts late or pauses."""
    require_extra("av", "media", f"{path}: reading m4a, video and the like needs PyAV")
    check_whole(_promised_bytes(stream, demuxer, path), stream.seek(0, io.SEEK_END), path)
    with _opened(stream, demuxer, path) as container:
        if (opening := next(_frames(container, demuxer, path), None)) is None:
            raise InputError(f"{path}: its sound track is empty")
        rate_hz = opening[0].sample_rate
    if rate_hz > HIGHEST_RATE_HZ:
        raise InputError(f"{path}: its rate is over {HIGHEST_RATE_HZ:,} Hz; convert it to WAV")

    def blocks(_first: int, stop: int) -> Blocks:
        """From the start, since a seek does not land on an exact sample."""
        import av

        position = n_silent = 0
        converter, layout = av.AudioResampler("flt"), None
        with _opened(stream, demuxer, path) as container:
            origin = max(container.start_time or 0, 0) / av.time_base
            for frame, n_padding in _frames(container, demuxer, path):
                if frame.sample_rate != rate_hz:
                    raise InputError(
                        f"{path}: its rate changes from {rate_hz} to {frame.sample_rate} Hz; "
                        "convert it to WAV or FLAC"
                    )
                n_gap = round(((frame.time or 0) - origin) * rate_hz) - position
                if n_gap > SMALLEST_GAP_SECONDS * rate_hz:
                    if (n_silent := n_silent + n_gap) > MOST_SILENCE_SECONDS * rate_hz:
                        raise InputError(
                            f"{path}: its sound track has over {MOST_SILENCE_SECONDS} s of gaps; "
                            "convert it to WAV or FLAC"
                        )
                    yield position, np.zeros((n_gap, 1), np.float32)
                    position += n_gap
                if layout != (layout := (frame.layout.name, frame.format.name)):
                    converter = av.AudioResampler("flt")
                for floats in converter.resample(frame):
                    samples = floats.to_ndarray().reshape(floats.samples, -1)
                    samples = samples[: max(floats.samples - n_padding, 0)]
                    yield position, scaled(samples.astype(np.float32, copy=False), path)
                    position += len(samples)
                if position >= stop:
                    return

    return Sound(rate_hz, demuxer.upper(), blocks)


@contextmanager
def _opened(stream: BinaryIO, demuxer: str, path: PathLike) -> Iterator[InputContainer]:
    import av

    stream.seek(0)
    try:
        # With the demuxer named and no protocol allowed, nothing but the stream is ever read.
        container = av.open(
            stream, "r", demuxer, {"protocol_whitelist": "none"}, metadata_errors="ignore"
        )
    except (av.FFmpegError, OSError, ValueError) as error:
        raise NotAudioError(f"{path}: truncated or damaged ({_cause(error)})") from None
    try:
        with container:
            yield container
    except InputError:
        raise
    except (av.FFmpegError, OSError, ValueError) as error:
        raise InputError(f"{path}: truncated or damaged ({_cause(error)})") from None


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)


def _frames(
    container: InputContainer, demuxer: str, path: PathLike
) -> Iterator[tuple[AudioFrame, int]]:
    """Each with the number of samples at its end that only fill it up."""
    import av

    if (track := container.streams.best("audio")) is None or track.codec_context is None:
        raise InputError(f"{path}: it has no sound track that can be decoded")
    end = 0.0
    finish = float(((track.start_time or 0) + (track.duration or 0)) * (track.time_base or 0))
    for packet in container.demux():
        if packet.pts is not None and packet.time_base:
            end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        if packet.stream is track:
            if packet.is_corrupt:
                raise InputError(f"{path}: truncated or damaged at {end:.1f} s; copy it again")
            for frame in packet.decode():
                if isinstance(frame, av.AudioFrame):
                    n_over = round(((frame.time or 0) - finish) * frame.sample_rate) + frame.samples
                    yield frame, n_over if demuxer == "mov" and 0 < n_over < frame.samples else 0
    promised = (container.duration or 0) / av.time_base
    if demuxer in TIMED and end < promised - DURATION_SLACK_SECONDS:
        check_whole(round(1000 * promised), round(1000 * end), path, "ms")


def _promised_bytes(stream: BinaryIO, demuxer: str, path: PathLike) -> int:
    """Where the container says that its data ends, or 0. FFmpeg just stops where the file does."""
    size, end = stream.seek(0, io.SEEK_END), 0
    stream.seek(0)
    head = stream.read(256)
    if demuxer == "avi" and not is_placeholder(n_bytes := int.from_bytes(head[4:8], "little")):
        return n_bytes + 8
    if demuxer == "matroska" and (segment := head.partition(b"\x18\x53\x80\x67")[2]):
        width = 9 - segment[0].bit_length()  # its first set bit ends the width; all ones: unknown
        n_bytes = int.from_bytes(segment[:width]) & (unknown := (1 << 7 * width) - 1)
        return 0 if n_bytes == unknown else len(head) - len(segment) + width + n_bytes
    while demuxer == "mov" and end < size:
        stream.seek(end)
        box = stream.read(16)
        n_bytes = int.from_bytes(box[8:] if box[:4] == b"\0\0\0\1" else box[:4])
        if n_bytes < 8:  # 0 stands for the rest of the file
            break
        if end and box[4:8] == b"ftyp":
            raise joined(path)
        if (end := end + n_bytes) > size and box[4:8] in (b"mdat", b"moov", b"moof"):
            return end
    return 0
