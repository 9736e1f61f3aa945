"""Telling pen files by their contents, and reading them."""

from __future__ import annotations

import os
import re

from pyhmmk.errors import InputError
from pyhmmk.files.reading import keeping_pipes, open_input, read_input
from pyhmmk.files.text import read_text
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.pen.iam import parse_iam
from pyhmmk.formats.pen.ink import Ink
from pyhmmk.formats.pen.inkml import parse_inkml
from pyhmmk.formats.pen.uji import parse_uji
from pyhmmk.formats.pen.unipen import parse_unipen
from pyhmmk.formats.pen.williams import has_trajectories, parse_williams
from pyhmmk.formats.xml import read_xml_text

HEAD_BYTES = 1 << 16
SIGNS = re.compile(
    rb"(?P<matlab>\AMATLAB 5)"
    rb"|(?P<inkml><(?:\w{1,20}:)?ink[\s>])"
    rb"|(?P<iam><WhiteboardCaptureSession[\s>])"
    rb"|^[ \t]*(?P<unipen>\.(?:SEGMENT|PEN_DOWN|COORD|HIERARCHY|LEXICON|WRITER_ID|DATA_SOURCE)\s"
    rb"|\.INCLUDE[ \t]+[\w./-]+[ \t]*$)"
    rb"|^[ \t]*(?P<uji>NUMSTROKES[ \t]+\d)",
    re.MULTILINE | re.IGNORECASE,
)


def is_pen_file(path: PathLike) -> bool:
    found = pen_format(path) if os.path.exists(path) and not os.path.isdir(path) else None
    return has_trajectories(read_input(path)) if found == "matlab" else found is not None


@keeping_pipes()  # so that a pipe can be looked at, and then read
def read_ink(path: PathLike, level: str | None = None) -> list[Ink]:
    """The samples of a UNIPEN, InkML, IAM-OnDB, UJIpenchars or Character Trajectories file.

    `level` chooses among a UNIPEN file's segments, such as "WORD"; the default is the finest.
    """
    found, name = pen_format(path), os.fspath(path)
    if found is None:
        cause = "not UNIPEN, InkML, IAM-OnDB, UJIpenchars or a MATLAB 5 file"
        raise InputError(f"{name}: {cause if read_input(path) else 'the file is empty'}")
    if found == "unipen":
        inks = parse_unipen(read_text(path), name, level)
    elif level is not None:
        raise InputError(f"{name}: only UNIPEN files have levels; leave out the level")
    elif found == "matlab":
        inks = parse_williams(read_input(path), name)
    elif found == "uji":
        inks = parse_uji(read_text(path), name)
    else:
        inks = (parse_inkml if found == "inkml" else parse_iam)(read_xml_text(path), name)
    if not inks:
        raise InputError(f"{name}: holds no pen strokes")
    return inks


def pen_format(path: PathLike) -> str | None:
    """A group of `SIGNS`."""
    with open_input(path) as stream:
        head = stream.read(HEAD_BYTES)
    # The signs are ASCII, so byte order marks and UTF-16's zeros can simply be dropped.
    head = head.translate(None, b"\0\xef\xbb\xbf\xfe\xff")
    match = SIGNS.search(head.replace(b"\r", b"\n"))
    return match.lastgroup if match else None
