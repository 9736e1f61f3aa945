"""Script files (-S), and HTK's extended file names."""

from __future__ import annotations

import re
from typing import NamedTuple

from pyhmmk.errors import InputError
from pyhmmk.files.names import slashed
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.htk_text import read_lines

# Unlike HTK's other text files, scripts have no escapes: a backslash is part of the path.
WORD = re.compile(r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""", re.ASCII)
SEGMENT = re.compile(r"\[(-?[0-9]{1,18}),(-?[0-9]{1,18})\]$")


class ScriptEntry(NamedTuple):
    """`logical=path[first,last]`. Both ends are included; they count frames, or audio samples."""

    logical: str
    path: str
    first: int | None = None
    last: int | None = None

    @property
    def stretch(self) -> str:
        """The data that it stands for."""
        return self.path if self.first is None else f"{self.path}[{self.first},{self.last}]"


def read_script(path: PathLike) -> list[str]:
    return ["".join(groups) for line in read_lines(path) for groups in WORD.findall(line)]


def parse_entry(word: str) -> ScriptEntry:
    name, first, last = word, None, None
    if word.endswith("]") and (segment := SEGMENT.search(word)):
        name, first, last = word[: segment.start()], int(segment[1]), int(segment[2])
        if not 0 <= first <= last:
            raise InputError(f"{word}: a segment [first,last] needs 0 <= first <= last")
    logical, equals, path = name.partition("=")
    if not logical or (equals and not path):
        raise InputError(f"{word!r} is not a file name; write file, name=file or name=file[s,e]")
    return ScriptEntry(slashed(logical), slashed(path or logical), first, last)
