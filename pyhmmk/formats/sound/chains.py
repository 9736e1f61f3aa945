"""Splitting MP3 and Ogg files into parts that libsndfile decodes to their ends.

It stops after the first of several joined files, and guesses the length of an MP3 that gives none.
"""

from __future__ import annotations

import io
import re
from functools import lru_cache
from itertools import pairwise
from typing import BinaryIO, NamedTuple

from pyhmmk.errors import InputError
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.sound.sound import check_whole

# From ISO 11172-3 and 13818-3: kbit/s for the indices 1 to 14, by (is MPEG-1, layer).
LOW_RATES = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
BIT_RATES = {
    (True, 1): tuple(range(32, 449, 32)),
    (True, 2): (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
    (True, 3): (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
    (False, 1): (32, 48, 56, 64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256),
    (False, 2): LOW_RATES,
    (False, 3): LOW_RATES,
}
SYNC = re.compile(rb"\xff(?=[\xe2-\xff])|ID3[\2-\4]\0")
LENGTH = re.compile(rb"(?:Xing|Info)\0\0\0[\1\3\5\7\11\13\15\17](.{4})|VBRI.{10}(.{4})", re.DOTALL)
TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICS")
LONGEST_JUNK = 4096


class ChainLink(NamedTuple):
    stream: BinaryIO
    n_skipped: int = 0  # samples at the start that are not the recording's
    n_samples: int | None = None  # if the decoder cannot tell


class Frame(NamedTuple):
    n_bytes: int
    n_samples: int
    kind: tuple[int, int, bool]  # what one stream keeps throughout: rate, layer, is it mono


@lru_cache(1024)
def _frame(header: bytes) -> Frame | None:
    bits = int.from_bytes(header)
    version, layer = bits >> 19 & 3, 4 - (bits >> 17 & 3)
    index, rate_index, padding = bits >> 12 & 15, bits >> 10 & 3, bits >> 9 & 1
    if bits >> 21 != 0x7FF or version == 1 or layer == 4 or index in (0, 15) or rate_index == 3:
        return None
    rate_hz = (44100, 48000, 32000)[rate_index] // (4, 0, 2, 1)[version]
    n_samples, slot = (384, 4) if layer == 1 else (1152 if version == 3 or layer == 2 else 576, 1)
    n_slots = 125 * BIT_RATES[version == 3, layer][index - 1] * n_samples // (rate_hz * slot)
    return Frame((n_slots + padding) * slot, n_samples, (rate_hz, layer, bits >> 6 & 3 == 3))


def tag_bytes(start: bytes) -> int:
    """The length of the ID3v2 tag with which some bytes start, or 0."""
    if not start.startswith(b"ID3"):
        return 0
    return 10 + sum((byte & 127) << 7 * n for n, byte in enumerate(reversed(start[6:10])))


def next_frame(data: bytes, position: int = 0) -> int | None:
    """Where three like frames, or all that are left, follow one another. Tags are passed over."""
    while found := SYNC.search(data, position):
        start = end = found.start()
        kinds: list[tuple[int, int, bool]] = []
        while len(kinds) < 3 and (frame := _frame(data[end : end + 4])):
            kinds.append(frame.kind)
            end += frame.n_bytes
        if len(set(kinds)) == 1 and (len(kinds) == 3 or (len(kinds) == 2 and end >= len(data))):
            return start
        position = start + (tag_bytes(data[start : start + 10]) or 1)
    return None


def mp3_parts(data: bytes, path: PathLike) -> list[ChainLink]:
    runs: list[tuple[Frame, int, list[bytes]]] = []  # the first frame, the promised count, frames
    position = next_frame(data)
    while position is not None:
        frame = _frame(data[position : position + 4])
        if frame is None:
            end, position = position, next_frame(data, position)
            if (position or 0) - end > LONGEST_JUNK and not data.startswith(TAGS, end):
                raise InputError(f"{path}: damaged from byte {end} to {position}; copy it again")
            continue
        body = data[position : (position := position + frame.n_bytes)]
        if len(body) < frame.n_bytes:
            break
        count = LENGTH.search(body, 4, 56)
        if (
            count
            or not runs
            or runs[-1][0].kind != frame.kind
            or 0 < runs[-1][1] < len(runs[-1][2])
        ):
            runs.append((frame, int.from_bytes(count[1] or count[2]) if count else 0, []))
        runs[-1][2].append(body)
    parts = []
    for frame, n_promised, frames in runs:
        # Encoders differ on whether the frame that holds the count is counted.
        check_whole(n_promised, len(frames), path, "frames")
        if n_promised and b"VBRI" not in frames[0][:56]:
            parts.append(ChainLink(io.BytesIO(b"".join(frames))))
        elif len(frames) > 1:
            # The guess divides the size by the first frame's, so lead with the smallest silence.
            first, frames = frames[0], frames[bool(LENGTH.search(frames[0], 4, 56)) :]
            header = bytes([255, first[1] | 1, first[2] & 0x0C | 0x10, first[3]])
            silence = header.ljust((_frame(header) or frame).n_bytes, b"\0")
            # A second keeps the guess from being rounded down.
            stream = io.BytesIO(b"".join([silence, *frames, silence]))
            parts.append(ChainLink(stream, frame.n_samples, len(frames) * frame.n_samples))
    if not parts:
        raise InputError(f"{path}: truncated: it ends before its audio begins")
    return parts


def ogg_parts(stream: BinaryIO, size: int, path: PathLike) -> list[ChainLink]:
    """Each joined file starts with pages that are flagged as first. Lost pages are refused."""
    starts, position, was_first = [], 0, False
    numbers: dict[bytes, int] = {}  # of the last page of each stream
    while (head := stream.read(27)).startswith(b"OggS"):
        n_segments, is_first = int.from_bytes(head[26:]), bool(int.from_bytes(head[5:6]) & 2)
        if is_first and not was_first:
            starts.append(position)
        serial, number = head[14:18], int.from_bytes(head[18:22], "little")
        position, was_first = position + 27 + n_segments + sum(stream.read(n_segments)), is_first
        check_whole(position, size, path)
        # Captures of a broadcast jump from the headers, whose time is 0, to where it had got.
        if not is_first and numbers.get(serial, number - 1) != number - 1:
            raise InputError(f"{path}: damaged: pages are missing before byte {position}")
        numbers.pop(serial, None)
        if any(head[6:14]):
            numbers[serial] = number
        stream.seek(position)
    if b"OggS" in stream.read():
        raise InputError(f"{path}: damaged at byte {position}; copy it again")
    if len(starts) < 2:
        return [ChainLink(stream)]
    stream.seek(starts[0])
    return [ChainLink(io.BytesIO(stream.read(b - a))) for a, b in pairwise([*starts, position])]
