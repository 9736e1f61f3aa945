"""What a shell and the system do for a command elsewhere, but not on Windows."""

from __future__ import annotations

import errno
import os
import stat
import sys
from collections.abc import Sequence
from types import SimpleNamespace

from .options import Option, parse

ACCESS_DENIED, SHARING_VIOLATION = 5, 32


def parse_as_shell(
    words: Sequence[str], options: Sequence[Option], refused: dict[str, str]
) -> tuple[SimpleNamespace, list[str]]:
    """cmd passes on the quotes of -l '*', and neither it nor PowerShell expands *.wav."""
    bare = [word[1:-1] if len(word) > 1 and word[0] == word[-1] == "'" else word for word in words]
    values, arguments = parse(bare, options, refused)
    return values, [x for word in arguments for x in (_files(word) if word in words else [word])]


def _files(word: str) -> list[str]:
    if "*" not in word and "?" not in word:
        return [word]
    from glob import glob

    return sorted(glob(word.replace("[", "[[]"))) or [word]


def is_closed_pipe(error: OSError) -> bool:
    """Windows reports one as an invalid argument."""
    is_unexplained = error.errno == errno.EINVAL and not error.filename
    return is_unexplained and stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)


def advice(error: OSError) -> str:
    """A table that a spreadsheet has open, say, cannot be replaced."""
    is_held = getattr(error, "winerror", None) in (ACCESS_DENIED, SHARING_VIOLATION)
    return "; if another program has it open, close it there" * is_held
