"""Telling pen files by their contents, and reading them."""

from __future__ import annotations

import lzma
import os
import re
import zlib

from pyhmmk.errors import InputError
from pyhmmk.formats.files import PathLike
from pyhmmk.formats.pen.ink import Ink
from pyhmmk.formats.pen.inkml import parse_inkml
from pyhmmk.formats.pen.uji import parse_uji
from pyhmmk.formats.pen.unipen import parse_unipen
from pyhmmk.formats.pen.williams import has_trajectories, parse_williams
from pyhmmk.formats.text import UNPACKERS, read_text, unpacked

HEAD_BYTES = 1 << 16
SIGNS = re.compile(
    rb"(?P<matlab>\AMATLAB 5)"
    rb"|(?P<inkml><(?:\w{1,20}:)?ink[\s>])"
    rb"|^[ \t]*(?P<unipen>\.(?:SEGMENT|PEN_DOWN|COORD|HIERARCHY|LEXICON|WRITER_ID|DATA_SOURCE)\s)"
    rb"|^[ \t]*(?P<uji>NUMSTROKES[ \t]+\d)",
    re.MULTILINE | re.IGNORECASE,
)


def is_pen_file(path: PathLike) -> bool:
    found = _format(path) if os.path.isfile(path) else None
    return has_trajectories(unpacked(path)) if found == "matlab" else found is not None


def read_ink(path: PathLike, level: str | None = None) -> list[Ink]:
    """The samples of a UNIPEN, InkML, UJIpenchars or Character Trajectories file.

    `level` chooses among a UNIPEN file's segments, such as "WORD"; the default is the finest.
    """
    found, name = _format(path), os.fspath(path)
    if found is None:
        raise InputError(f"{name}: not UNIPEN, InkML, UJIpenchars or a MATLAB 5 file")
    if found == "unipen":
        inks = parse_unipen(read_text(path), name, level)
    elif level is not None:
        raise InputError(f"{name}: only UNIPEN files have levels; leave out the level")
    elif found == "matlab":
        inks = parse_williams(unpacked(path), name)
    else:
        inks = (parse_inkml if found == "inkml" else parse_uji)(read_text(path), name)
    if not inks:
        raise InputError(f"{name}: holds no pen strokes")
    return inks


def _format(path: PathLike) -> str | None:
    try:
        with UNPACKERS.get(os.path.splitext(path)[1].lower(), open)(path, "rb") as stream:
            head = stream.read(HEAD_BYTES)
    except (EOFError, OSError, lzma.LZMAError, zlib.error):
        head = unpacked(path)  # fails too, and says why
    # The signs are ASCII, so byte order marks and UTF-16's zeros can simply be dropped.
    head = head.translate(None, b"\0\xef\xbb\xbf\xfe\xff")
    match = SIGNS.search(head.replace(b"\r", b"\n"))
    return match.lastgroup if match else None
