"""Finding the files that UNIPEN's .INCLUDE names."""

from __future__ import annotations

import os
import re
from pathlib import Path

from pyhmmk.files.text import read_text

INCLUDE = re.compile(r"^[ \t]*\.INCLUDE\s+(.+)", re.MULTILINE | re.IGNORECASE)


def find_include(name: str, path: str) -> str | None:
    """Beside the file at `path`, or in the nearest folder above that has it, or has it in include/.

    The format forbids a path, so a name that has one is last tried without it.
    """
    name = name.strip().strip('"').replace("\\", "/")
    folders = Path(os.path.abspath(path)).parents
    places = [os.path.join(folder, below, name) for folder in folders for below in ("", "include")]
    for place in (*places, os.path.join(folders[0], os.path.basename(name))):
        if os.path.isfile(place) and os.path.realpath(place) != os.path.realpath(path):
            return os.path.normpath(place)
    return None


def included_files(path: str) -> list[str]:
    found = (find_include(name, path) for name in INCLUDE.findall(read_text(path)))
    return list(filter(None, found))
