"""The output folder, in which nobody's own work may be lost."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from pyhmmk.align.model import DOCUMENT, AlignmentModel
from pyhmmk.align.outputs import textgrid_path, write_textgrid
from pyhmmk.align.records import Alignment
from pyhmmk.errors import InputError, listing
from pyhmmk.formats.documents import read_document, write_document

MARKER, FORMAT, VERSION = "pyhmmk-align.json", "pyhmmk-align-output", 1


class OutputFolder:
    """Its marker file has the digest of each TextGrid as we wrote it, by the recording's name."""

    def __init__(self, path: str, overwrite: bool) -> None:
        self.path, self.overwrite = path, overwrite
        self._marker, self._model = os.path.join(path, MARKER), os.path.join(path, "model")
        self._digests: dict[str, str] = {}
        if os.path.exists(self._marker):
            digests = read_document(self._marker, FORMAT, VERSION).get("sha256")
            if not isinstance(digests, dict):
                raise InputError(f"{self._marker} is damaged; remove it, or name another output")
            self._digests = digests

    def check_textgrids(self, names: Iterable[str]) -> None:
        """Refuse if writing these would replace any that is not as we wrote it."""
        paths = {name: textgrid_path(self.path, name) for name in names if not self.overwrite}
        if others := [p for name, p in paths.items() if os.path.exists(p) and not self._owns(name)]:
            raise InputError(
                f"TextGrids that were edited or made elsewhere would be lost: {listing(others)}; "
                "move them, name another output, or give --overwrite"
            )

    def write(self, alignment: Alignment) -> None:
        self.check_textgrids([alignment.name])  # it may have been edited during training
        self._digests[alignment.name] = _digest(write_textgrid(self.path, alignment))

    def remove_stale(self, name: str) -> None:
        if self._owns(name):
            os.remove(textgrid_path(self.path, name))
            del self._digests[name]

    def save_marker(self) -> None:
        write_document(self._marker, FORMAT, VERSION, {"sha256": self._digests})

    def check_model(self) -> None:
        model = Path(self._model)
        if (model / "hmmdefs").exists() and not (model / DOCUMENT).exists():
            raise InputError(
                f"{model} holds other models, which would be lost; name another output"
            )

    def save_model(self, model: AlignmentModel) -> None:
        """The last one becomes model.previous, and those before it are numbered."""
        if os.path.exists(os.path.join(self._model, DOCUMENT)):
            if os.path.lexists(previous := f"{self._model}.previous"):
                numbered = (f"{previous}.{number}" for number in count(1))
                os.rename(previous, next(path for path in numbered if not os.path.lexists(path)))
            os.rename(self._model, previous)
        model.save(self._model)

    def _owns(self, name: str) -> bool:
        if name not in self._digests:
            return False
        path = textgrid_path(self.path, name)
        return os.path.isfile(path) and _digest(path) == self._digests[name]


def _digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()
