"""WAV, RF64, Wave64 and NIST headers. libsndfile takes a truncated file for a short one."""

from __future__ import annotations

import io
import re
import struct
from typing import BinaryIO, NamedTuple

from pyhmmk.errors import InputError
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.sound.sound import check_whole, is_placeholder

MOST_CHUNKS = 1000
LONGEST_NIST_HEADER = 1 << 16
LONGEST_JUNK = 4096  # bytes after the audio that are neither a chunk nor a tag
TRAILER = re.compile(rb"\0*(\Z|(?!RIFF|RF64|riff)(\w{2}[\w ]{2}|ID3|TAG))")


class Pcm(NamedTuple):
    """Where a file keeps its 16-bit samples."""

    offset: int
    n_bytes: int | None = None  # None for all the rest
    big_endian: bool = False
    n_channels: int = 1
    rate_hz: float = 0
    format: str = "NOHEAD"


def wav_audio(stream: BinaryIO, size: int, path: PathLike) -> Pcm | BinaryIO:
    """The place of 16-bit samples, or else a stream for a decoder, whose header is right."""
    is_wave64 = (mark := stream.read(4)) == b"riff"
    # Wave64 has longer names and sizes, and counts them as part of their chunk.
    position, n_name, n_head, n_counted, unit = (
        (40, 16, 24, 24, 8) if is_wave64 else (12, 4, 8, 0, 2)
    )
    chunks: dict[bytes, tuple[int, bytes]] = {}
    for _ in range(MOST_CHUNKS):
        stream.seek(min(position, size))
        if len(head := stream.read(n_head)) < n_head:
            raise InputError(f"{path}: truncated: it ends before its audio begins")
        n_bytes = max(int.from_bytes(head[n_name:], "little") - n_counted, 0)
        offset = position + n_head
        if head.startswith(b"data"):
            break
        chunks[head[:4]] = offset, stream.read(min(n_bytes, 16))
        position = offset + n_bytes + -n_bytes % unit
    else:
        raise InputError(f"{path}: damaged: no audio in its first {MOST_CHUNKS} chunks")
    field = slice(position + n_name, offset)
    if mark in (b"RF64", b"BW64") and b"ds64" in chunks:
        place, sizes = chunks[b"ds64"]
        n_bytes, field = int.from_bytes(sizes[8:], "little"), slice(place + 8, place + 16)
    is_streamed = is_placeholder(n_bytes) and not 0 < n_bytes <= size - offset
    if is_streamed:
        n_bytes = 0 if not n_bytes and stream.read(4) == b"LIST" else size - offset
    check_whole(n_bytes, size - offset, path)
    _check_nothing_follows(stream, offset + n_bytes, size, path)
    if len(description := chunks.get(b"fmt ", (0, b""))[1]) == 16:
        coding, n_channels, rate_hz, _, _, n_bits = struct.unpack("<HHIIHH", description)
        if (coding, n_bits) == (1, 16) and n_channels and rate_hz:
            return Pcm(offset, n_bytes, False, n_channels, rate_hz, "WAV")
        if coding in (0x50, 0x55):  # MPEG frames, which need no header
            stream.seek(offset)
            return io.BytesIO(stream.read(n_bytes))
    if not is_streamed:
        return stream
    width = field.stop - field.start
    if n_bytes >> 8 * width:
        raise InputError(f"{path}: over 4 GiB, which WAV cannot describe; save it as FLAC or RF64")
    stream.seek(0)
    mended = io.BytesIO(stream.read())
    mended.seek(field.start)
    mended.write((n_bytes + n_counted).to_bytes(width, "little"))
    return mended


def _check_nothing_follows(stream: BinaryIO, end: int, size: int, path: PathLike) -> None:
    if size - end > LONGEST_JUNK:
        stream.seek(end)
        if not TRAILER.match(stream.read(LONGEST_JUNK)):
            raise InputError(
                f"{path}: {size - end} bytes follow the audio that its header describes, as when "
                "files are joined or a recorder fails; save it again with an audio editor"
            )


def nist_pcm(stream: BinaryIO, size: int, path: PathLike) -> Pcm | None:
    text, is_ended, _ = stream.read(LONGEST_NIST_HEADER).decode("latin-1").partition("end_head")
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
        check_whole(n_bytes, size - offset, path)
    if (coding, width) != ("pcm", 2) or n_channels > size:
        return None
    return Pcm(offset, min(n_bytes, size - offset), order == "10", n_channels, rate_hz, "NIST")
