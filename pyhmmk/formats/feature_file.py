"""HTK's binary files of features, symbols or samples."""

from __future__ import annotations

import os
import stat
import struct
from functools import cache
from typing import NamedTuple

import numpy as np

from pyhmmk.errors import InputError, blaming, warn
from pyhmmk.files.audio_marks import container_of
from pyhmmk.files.guard import note_input
from pyhmmk.files.kinds import PACKED_MARKS
from pyhmmk.files.reading import read_input
from pyhmmk.files.writing import PathLike, write_bytes
from pyhmmk.kernels.checksum import checksum
from pyhmmk.model.arrays import Floats
from pyhmmk.model.kinds import BASE_BITS, BASE_KINDS, ParameterKind

HEADERS = {order: struct.Struct(f"{order}iihH") for order in "><"}
HEADER_BYTES = 12
SHORT_KINDS = ("WAVEFORM", "IREFC", "DISCRETE")  # stored as 16-bit integers
LARGEST_SHORT = 32767
READING = os.O_RDONLY | getattr(os, "O_BINARY", 0)  # or Windows reads it as text
N_SCALE_ROWS = 4  # a compressed file's two float vectors count as four frames


class Features(NamedTuple):
    frames: Floats  # (n_frames, width)
    period_100ns: int
    kind: ParameterKind


class Header(NamedTuple):
    n_rows: int
    period_100ns: int
    row_bytes: int
    kind: ParameterKind
    order: str  # ">" or "<"
    file_bytes: int  # the size that it implies


class AudioFileError(InputError):
    """Features were expected, but the file begins as an audio file does."""


def read_features(path: PathLike, first: int | None = None, last: int | None = None) -> Features:
    """Read a file, or only its frames `first` to `last` inclusive (then without a CRC check).

    The kind is the header's, with any _C and _K, though the frames are plain floats.
    """
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        return _from_bytes(read_input(path), path, first, last)
    note_input(path)
    is_small = first is None and status.st_size < 1 << 20
    descriptor = os.open(path, READING)  # a file object would double a small file's cost
    try:
        start = os.read(descriptor, status.st_size if is_small else HEADER_BYTES)
        if start.startswith(PACKED_MARKS) and not _is_plain(start, status.st_size):
            return _from_bytes(read_input(path), path, first, last)
        if is_small:
            return _from_bytes(start, path, None, None)
        header = _header(start, status.st_size, path)
        with open(descriptor, "rb", closefd=False) as stream:
            if first is None:
                return _whole(header, memoryview(stream.read()), path)
            begin, end = _segment_bytes(header, first, last, path)
            scales = stream.read(N_SCALE_ROWS * header.row_bytes if _is_packed(header.kind) else 0)
            stream.seek(HEADER_BYTES + begin)
            return _decode(header, scales + stream.read(end - begin))
    finally:
        os.close(descriptor)


def _is_plain(start: bytes, n_bytes: int) -> bool:
    """A little-endian file of 559,903 rows begins as gzip does."""
    n_rows, _, row_bytes, _ = HEADERS["<"].unpack_from(start.ljust(HEADER_BYTES))
    return n_bytes - HEADER_BYTES - n_rows * row_bytes in (0, 2)


def check_segment(n_items: int, first: int, last: int | None, path: PathLike) -> slice:
    """The slice for an inclusive segment, which must lie within the file."""
    last = n_items - 1 if last is None else last
    if not 0 <= first <= last < n_items:
        raise InputError(
            f"{path}: segment [{first},{last}] is outside the file's [0,{n_items - 1}]"
        )
    return slice(first, last + 1)


def _from_bytes(data: bytes, path: PathLike, first: int | None, last: int | None) -> Features:
    features = _whole(_header(data, len(data), path), memoryview(data)[HEADER_BYTES:], path)
    if first is None:
        return features
    rows = check_segment(len(features.frames), first, last, path)
    return features._replace(frames=features.frames[rows])


_kind_of = cache(ParameterKind.from_code)


def _header(start: bytes, n_bytes: int, path: PathLike) -> Header:
    """The byte order is the one in which the header makes sense and accounts for the size."""
    if n_bytes < HEADER_BYTES:
        raise InputError(f"{path}: {'truncated' if n_bytes else 'empty'}, with no whole header")
    plausible = []
    for order, layout in HEADERS.items():
        n_rows, period, row_bytes, code = layout.unpack_from(start)
        if n_rows < 0 or period <= 0 or row_bytes <= 0 or code & BASE_BITS >= len(BASE_KINDS) - 1:
            continue
        kind = _kind_of(code)
        is_packed = _is_packed(kind)
        if row_bytes % (2 if is_packed or kind.base in SHORT_KINDS else 4):
            continue
        if (is_packed and n_rows < N_SCALE_ROWS) or (kind.base == "WAVEFORM" and row_bytes != 2):
            continue
        file_bytes = HEADER_BYTES + n_rows * row_bytes + 2 * ("K" in kind.qualifiers)
        header = Header(n_rows, period, row_bytes, kind, order, file_bytes)
        if file_bytes == n_bytes:
            return header
        plausible.append(header)
    if container_of(start):
        raise AudioFileError(f"{path}: audio, not an HTK file; make features from it with HCopy")
    if not plausible or start[:HEADER_BYTES].decode("latin-1").isprintable():
        raise InputError(f"{path}: not an HTK file; if it is audio, set SOURCEFORMAT or use -F")
    header = min(plausible, key=lambda header: abs(header.file_bytes - n_bytes))
    sizes = f"its header describes {header.file_bytes} bytes, but it has {n_bytes}"
    if header.file_bytes > n_bytes:
        raise InputError(f"{path}: truncated, or not an HTK file: {sizes}")
    if n_bytes - header.file_bytes > max(header.row_bytes, 2):
        raise InputError(f"{path}: wrong frame count, or not an HTK file: {sizes}")
    warn(f"{path}: {sizes}; ignoring the rest")
    return header


def _is_packed(kind: ParameterKind) -> bool:
    return "C" in kind.qualifiers and kind.base not in SHORT_KINDS


def _segment_bytes(header: Header, first: int, last: int | None, path: PathLike) -> tuple[int, int]:
    n_before = N_SCALE_ROWS * _is_packed(header.kind)
    rows = check_segment(header.n_rows - n_before, first, last, path)
    return (rows.start + n_before) * header.row_bytes, (rows.stop + n_before) * header.row_bytes


def _whole(header: Header, body: memoryview, path: PathLike) -> Features:
    end = header.n_rows * header.row_bytes
    if "K" in header.kind.qualifiers:
        is_big = header.order == ">"
        stored = int.from_bytes(body[end : end + 2], "big" if is_big else "little")
        if checksum(body[:end], is_big) != stored:
            raise InputError(f"{path}: the CRC does not match, so the file is damaged; remake it")
    return _decode(header, body[:end])


def _decode(header: Header, rows: bytes | memoryview) -> Features:
    order, kind = header.order, header.kind
    if kind.base in SHORT_KINDS:
        frames = np.frombuffer(rows, order + "i2").astype(np.float32)
        frames = frames.reshape(-1, header.row_bytes // 2)
        if kind.base == "IREFC":
            frames /= LARGEST_SHORT
    elif "C" in kind.qualifiers:
        width = header.row_bytes // 2
        scales = np.frombuffer(rows, order + "f4", 2 * width).astype(np.float32)
        frames = np.frombuffer(rows, order + "i2", offset=8 * width).astype(np.float32)
        frames = frames.reshape(-1, width)
        with np.errstate(all="ignore"):  # the loader reports what a bad scale leads to
            frames += scales[width:]
            frames /= scales[:width]
    else:
        frames = np.frombuffer(rows, order + "f4").astype(np.float32)
        frames = frames.reshape(-1, header.row_bytes // 4)
    return Features(frames, header.period_100ns, kind)


def write_features(
    path: PathLike,
    features: Features,
    *,
    compressed: bool = False,
    crc: bool = False,
    big_endian: bool = True,
) -> None:
    """Write a file. The arguments decide on _C and _K, whatever the kind says."""
    with blaming(path):
        data = encode_features(features, compressed=compressed, crc=crc, big_endian=big_endian)
    write_bytes(path, data)


def encode_features(
    features: Features, *, compressed: bool = False, crc: bool = False, big_endian: bool = True
) -> bytes:
    frames, period, kind = features
    kind = kind.without("CK")
    order = ">" if big_endian else "<"
    if frames.ndim != 2 or not frames.shape[1]:
        raise InputError(f"frames must have the shape (n_frames, width), not {frames.shape}")
    if not np.isfinite(frames).all():
        raise InputError("the frames hold NaN or infinity")
    n_rows, width = frames.shape
    if compressed and kind.base == "LPREFC" and not kind.qualifiers:
        kind = ParameterKind("IREFC")
    if kind.base in SHORT_KINDS:
        body, row_bytes = _shorts(frames, kind).astype(order + "i2").tobytes(), 2 * width
    elif compressed and n_rows:
        body, row_bytes = _pack(frames, order), 2 * width
        kind, n_rows = kind.adding("C"), n_rows + N_SCALE_ROWS
    else:
        body, row_bytes = frames.astype(order + "f4").tobytes(), 4 * width
    if row_bytes > LARGEST_SHORT or not 0 < period < 2**31 or n_rows >= 2**31:
        raise InputError(f"an HTK file cannot hold {n_rows} x {width} values at period {period}")
    tail = b""
    if crc and kind.base != "WAVEFORM":
        kind, tail = kind.adding("K"), struct.pack(order + "H", checksum(body, big_endian))
    return b"".join([HEADERS[order].pack(n_rows, period, row_bytes, kind.code), body, tail])


def _shorts(frames: Floats, kind: ParameterKind) -> Floats:
    if kind.base == "WAVEFORM":
        return np.clip(np.rint(frames), -LARGEST_SHORT - 1, LARGEST_SHORT)
    values = np.rint(frames * LARGEST_SHORT) if kind.base == "IREFC" else frames
    if values.size and np.abs(values).max() > LARGEST_SHORT:
        raise InputError(f"the values are too large for {kind}, which is stored in 16 bits")
    return values


def _pack(frames: Floats, order: str) -> bytes:
    """short = scale * x - offset, with each column's range spread over all the shorts."""
    low, high = frames.min(axis=0).astype(np.float64), frames.max(axis=0).astype(np.float64)
    varies = high - low > 1e-30  # so that the scale fits a float32
    spread = np.where(varies, high - low, 1.0)
    scale = np.where(varies, 2 * LARGEST_SHORT / spread, 1.0).astype(np.float32)
    offset = np.where(varies, (high + low) * LARGEST_SHORT / spread, high).astype(np.float32)
    shorts = np.rint(frames * scale.astype(np.float64) - offset).clip(-LARGEST_SHORT, LARGEST_SHORT)
    scales = np.concatenate([scale, offset]).astype(order + "f4")
    return scales.tobytes() + shorts.astype(order + "i2").tobytes()
