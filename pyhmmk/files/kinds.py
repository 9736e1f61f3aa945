"""What kind of thing a file holds, as far as its first bytes show."""

from __future__ import annotations

import os
import re
import struct
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from contextlib import suppress
from typing import NamedTuple

from pyhmmk.files.audio_marks import container_of

HEAD_BYTES = 1024
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".jp2")
SURE = (
    "wav",
    "nist",
    "ogg",
    "caf",
    "other",
    "mov",
    "matroska",
)  # bare samples resemble others
GZIP_MARK, XZ_MARK = PACKED_MARKS = b"\x1f\x8b\x08", b"\xfd7zXZ\0"


class Kind(NamedTuple):
    name: str  # as in "it holds ..."
    start: bytes | None = None  # a pattern for the first bytes; without one, `other_kind` decides


def table(*columns: str) -> Kind:
    """One of our tables, by the first names in its header."""
    return Kind(f"a table of {', '.join(columns)}", "[\t,]".join(columns).encode())


def document(format: str) -> Kind:
    return Kind(f"a {format} file", rb'\s*\{\s*"format": "%b"' % format.encode())


def prototype(name: str) -> Kind:
    pattern = rb'(?=\s*(~|(?i:<beginhmm>)))(?!.*~(h "(?!%b")|[stv] ))' % re.escape(
        os.fsencode(name)
    )
    return Kind("that prototype", pattern)


def tensors(format: str) -> Kind:
    return Kind(f"a {format} file", rb'.{8}\{"__metadata__":.{0,40}"%b\\"' % format.encode())


MODELS = Kind("HTK models", rb'(?i)\s*(~[a-z]\s*["<:]|~v varFloor|<(beginhmm|vecsize|streaminfo)>)')
TRANSFORMS = Kind("transforms", rb'\s*~[aj]\s*"(?!.*~o)')
CLASSES = Kind("regression classes", rb'\s*~[br]\s*"')
MLF = Kind("a master label file", rb"(?i)\s*#!MLF!#")
NETWORK = Kind("a network", rb"(#[^\n]*\n|\s)*+(VERSION|UTTERANCE|SUBLAT|NODES|N)=")
ARPA = Kind("an ARPA model", rb"(.*\n)?\\data\\")
PAGE = Kind("an HTML page", rb"(?i)\s*<!doctype html>")
TEXTGRID = Kind("a TextGrid", rb'File type = "ooTextFile')
LAYOUT = Kind("ALTO or PAGE XML", rb"\s*<.*<?(\w+:)?(alto|PcGts)[\s>]")
SRT = Kind("subtitles", rb"\s*\d+\s+\d+:\d\d:\d\d,\d+ --> ")
ACCUMULATORS = Kind("accumulators", rb"pyhmmk-accumulators ")
NPY = Kind("a NumPy array", rb"\x93NUMPY")
NPZ = Kind("a NumPy archive", rb"PK\x03\x04.{26}[^\0]*\.npy")
ARK = Kind("a Kaldi archive", rb"\S+ (\0B| \[\n)")
PROGRAM = Kind("a program", rb"#! ?/|import [a-z]\w*\r?\n|from [\w.]+ import ")
CONFIG = Kind("a config", rb"(#[^\n]*\n|\s)*+([A-Z]+: *)?[A-Z]{5,} *= *\S")
EDITS = Kind("an edit script", rb"\s*(MU|TI|AT|RT|TB|TC) [^\n]*\{")
FILE_LIST = Kind("a list of files", rb"(\S+/\S+\.\w+( \S+\.\w+)?\r?\n){2}")
CSV = Kind("a table", rb"([^\s,]+(,[^\s,]*)+\r?\n){2}")
MARKED = (
    TRANSFORMS,
    CLASSES,
    MODELS,
    MLF,
    NETWORK,
    ARPA,
    PAGE,
    TEXTGRID,
    SRT,
    ACCUMULATORS,
    NPY,
    NPZ,
    ARK,
    PROGRAM,
    CONFIG,
    EDITS,
    FILE_LIST,
    CSV,
)
FEATURES, WAVEFORM = Kind("HTK features"), Kind("audio in HTK's format")
TEXT, AUDIO, BINARY = Kind("text"), Kind("audio"), Kind("binary data")
# These start too much like other text to be told from it. They can only be ruled out.
CODEBOOK = Kind("a codebook", rb"\s*(\d+\s+){5}")
CTM = Kind("CTM", rb"\S+ \S+ [\d.]+ [\d.]+ \S")
MATRIX_BIGRAM = Kind("a matrix bigram", rb"\s*\S+(\s+\d[-+*.e\d]*){2}\s")
NAMES = Kind("a list of names", rb"((?!\S+/\S+\.)\S*\r?\n)+\S*\Z")
SCRIPT = Kind("a script of features", rb'(\S+ [^\n]+:\d+|[^\n]+\.(htk|npy)"?)\r?\n')
DICTIONARY_LOG = Kind("HDMan's log", rb"WARNING: |\s*(Missing Words|Dictionary Usage)")
FAILURES = Kind("a list of failures", rb"[^\n\t]+\t[a-z]+ [a-z]+ ")
# Any MLF but one of bare words in .lab entries, which are references.
RESULTS = Kind("results", rb'(?i)\s*#!MLF!#(?!\s*"[^\n]*\.lab"\s*\n[^\s.]\S*\r?\n)')
MOMENTS = Kind("means and variances", rb"(?i)\s*<(cepsnorm|varscale)>")
OCCUPANCY = Kind("states' occupancies", rb'\s*\d+\s+".*?"\s+\d')


def other_kind(path: str, kinds: tuple[Kind, ...]) -> Kind | None:
    """What the file holds, unless it is blank or of one of these kinds."""
    if not os.path.isfile(path):
        return None
    with open(path, "rb", buffering=0) as stream:
        raw, n_bytes = stream.read(HEAD_BYTES), stream.seek(0, os.SEEK_END)
    if FEATURES in kinds and _htk_kind(raw, n_bytes) is FEATURES:  # the usual case in bulk
        return None
    head = _plain(raw)
    if n_bytes <= HEAD_BYTES and not head.strip():
        return None
    if any(_starts_as(kind, head) for kind in kinds):
        return None
    marked = (kind for kind in MARKED if _starts_as(kind, head))
    is_audio = container_of(head) in SURE and (b"\0" in head or head.startswith(b"NIST_1A"))
    unmarked = AUDIO if is_audio else BINARY if b"\0" in head else TEXT
    found = _htk_kind(raw, n_bytes) or next(marked, unmarked)
    return None if found in kinds else found


def _starts_as(kind: Kind, head: bytes) -> bool:
    return kind.start is not None and re.match(kind.start, head, re.DOTALL) is not None


def _plain(head: bytes) -> bytes:
    if head.startswith(PACKED_MARKS):
        import lzma
        import zlib

        unpacker = zlib.decompressobj(31) if head.startswith(GZIP_MARK) else lzma.LZMADecompressor()
        with suppress(zlib.error, lzma.LZMAError):
            head = unpacker.decompress(head, HEAD_BYTES)
    if head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        return head.decode("utf-16", "replace").encode()
    return head.removeprefix(BOM_UTF8)


def _htk_kind(head: bytes, n_bytes: int) -> Kind | None:
    """HTK's files have no mark, but a header that gives their size. They may be cut short."""
    packed = head.startswith(PACKED_MARKS)
    for order in "><" if len(head := _plain(head) if packed else head) >= 12 else "":
        n_rows, period, row_bytes, code = struct.unpack_from(f"{order}iihH", head)
        size = 12 + n_rows * row_bytes + 2  # with a checksum
        is_plausible = 0 <= n_rows < 1 << 29 and period >= 0 < row_bytes and code & 63 <= 11
        if is_plausible and b"\0" in head[:12] and (packed or n_bytes <= size < 1000 * n_bytes):
            return FEATURES if code & 63 else WAVEFORM
    return None
