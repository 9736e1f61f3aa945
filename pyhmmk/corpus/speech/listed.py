"""Finding recordings in the listings of their folders, such as metadata.csv."""

from __future__ import annotations

import os
import posixpath
import unicodedata

from pyhmmk.errors import InputError
from pyhmmk.files.audio_marks import AUDIO_SUFFIXES
from pyhmmk.files.names import below_shared_folder
from pyhmmk.formats.transcripts.listings import Listed, read_listing


class Listings:
    """Names are as in `Item.name`. Read a folder's listings before looking in or under it."""

    def __init__(self, root: str) -> None:
        self.faults: list[str] = []  # they matter only if a recording lacks a transcript
        self._root = root
        self._lines: dict[str, list[Listed]] = {}
        self._used: set[str] = set()

    def read(self, parents: list[str], file: str) -> None:
        path = os.path.join(self._root, *parents, file)
        try:
            lines = read_listing(path)
        except (InputError, OSError) as error:
            self.faults.append(str(error))
            return
        for line in lines:
            folder, name = posixpath.split(line.file.replace("\\", "/"))
            if os.path.isabs(folder):
                there, here = below_shared_folder([f"{folder}/_", path])  # on any two drives
                folder = os.pardir if "/" in here else posixpath.dirname(there)
            is_here = os.path.isdir(os.path.join(os.path.dirname(path), folder))
            if not is_here or folder.startswith(".."):  # it was written on another computer
                folder = ""
            stem, suffix = os.path.splitext(name)
            name = stem if suffix.lower() in AUDIO_SUFFIXES else name
            same = self._lines.setdefault(_key([*parents, folder, name]), [])
            same += [line] * (line not in same)

    def find(self, parents: list[str], stem: str) -> list[Listed]:
        """A name with no folder may also be of a recording further down, as in LJSpeech's wavs/."""
        for depth in range(len(parents), -1, -1) if self._lines else ():
            if (key := _key([*parents[:depth], stem])) in self._lines:
                self._used.add(key)
                return self._lines[key]
        return []

    def unused(self) -> list[str]:
        return [name for name in self._lines if name not in self._used]


def _key(parts: list[str]) -> str:
    return unicodedata.normalize("NFC", posixpath.normpath(posixpath.join(*parts)))
