"""Where Windows spells paths differently, or refuses a name."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable
from itertools import takewhile

from pyhmmk.errors import InputError

IS_WINDOWS = sys.platform == "win32"
DRIVE = r"(?://[?.]/)?[A-Za-z]:|//[?.]/"
# A colon would quietly write to a hidden part of another file, and a last dot or blank is dropped.
FORBIDDEN = r'[<>:"|?*\\\x00-\x1f]|[. ]\Z'
DEVICE = r"(?i)(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[1-9¹²³]) *(\.|\Z)"


def slashed(path: str) -> str:
    """The spelling that all systems read, for paths that are compared, sorted or stored."""
    return path.replace("\\", "/") if IS_WINDOWS else path


def below_shared_folder(paths: Iterable[str]) -> list[str]:
    """Each path from the folder that holds them all. A drive counts as a folder."""
    split = [slashed(os.path.abspath(path)).split("/") for path in paths]
    folders = [[os.path.normcase(part) for part in parts[:-1]] for parts in split]
    levels = zip(*folders, strict=False)
    if not (depth := len(list(takewhile(lambda names: len(set(names)) == 1, levels)))):
        return ["/".join(parts).replace(":", "").lstrip("/") for parts in split]
    return ["/".join(parts[depth:]) for parts in split]


def name_fault(name: str) -> str | None:
    """Why this system cannot give a file or folder the name."""
    if not IS_WINDOWS:
        return None
    if found := re.search(FORBIDDEN, name):
        return f"Windows allows no {found[0]!r} {'at the end of' if found[0] in '. ' else 'in'} one"
    if found := re.match(DEVICE, name):
        return f"Windows keeps {found[1]} for a device"
    return None


def check_output_name(path: str) -> None:
    if not IS_WINDOWS or path.upper() in ("NUL", "CON"):  # by themselves they are surely meant
        return
    for part in re.sub(rf"\A(?:{DRIVE})", "", slashed(path)).split("/"):
        if part not in (".", "..") and (fault := name_fault(part)):
            raise InputError(f"{path}: {part!r} cannot be a file or folder name; {fault}")
