"""The output folder, in which nobody's own work may be lost."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from pyhmmk.align.outputs import textgrid_path, write_textgrid
from pyhmmk.align.records import Alignment
from pyhmmk.corpus.speech.folders import MARKER
from pyhmmk.errors import InputError, listing
from pyhmmk.files.guard import real_path, will_write, will_write_each
from pyhmmk.files.writing import together
from pyhmmk.formats.native.documents import read_document, write_document
from pyhmmk.formats.native.model_documents import document_in
from pyhmmk.systems.folder import RECOGNISER_FILES, System, will_save

FORMAT, VERSION = "pyhmmk-align-output", 1
JOURNAL, DRAFT = ".pyhmmk-align.journal", ".pyhmmk-align.draft"
JOURNAL_MARK = "pyhmmk-align-journal 1"  # its format and version, which each line gives


class OutputFolder:
    """Its marker file has the digest of each TextGrid as we wrote it, by the recording's name.

    A killed run saves no marker, so each digest also goes to a journal before its file appears.
    """

    def __init__(self, path: str, overwrite: bool) -> None:
        self.path, self.overwrite = path, overwrite
        self._marker, self._model = os.path.join(path, MARKER), os.path.join(path, "model")
        self._digests: dict[str, str] = {}
        if os.path.exists(self._marker):
            digests = read_document(self._marker, FORMAT, VERSION).get("sha256")
            if not isinstance(digests, dict):
                raise InputError(f"{self._marker} is damaged; remove it, or name another output")
            self._digests = digests
        self._journal, self._draft = Path(path, JOURNAL), Path(path, DRAFT)
        for line in self._journal.read_bytes().splitlines() if self._journal.exists() else ():
            # The line was cut short or damaged, or its file never came.
            with suppress(ValueError, TypeError, RecursionError, OSError):
                mark, name, digest = json.loads(line)
                is_ours = mark == JOURNAL_MARK and isinstance(name, str)
                if is_ours and _digest(textgrid_path(path, name)) == digest:
                    self._digests[name] = digest

    def will_write_textgrids(self, names: Sequence[str]) -> None:
        will_write(self._marker, updates=[self._marker])
        self._check_textgrids(names)
        will_write_each((name, textgrid_path(self.path, name)) for name in names)

    def _check_textgrids(self, names: Iterable[str]) -> None:
        """Refuse if writing these would replace any that is not as we wrote it."""
        paths = {name: textgrid_path(self.path, name) for name in names if not self.overwrite}
        if others := [
            p for name, p in paths.items() if os.path.exists(p) and not self.is_unedited(name)
        ]:
            raise InputError(
                f"TextGrids that were edited or made elsewhere would be lost: {listing(others)}; "
                "move them, name another output, or give --overwrite"
            )

    def write(self, alignment: Alignment) -> None:
        self._check_textgrids([alignment.name])  # it may have been edited during training
        with together() as drafts:
            digest = _digest(drafts[real_path(write_textgrid(self.path, alignment))])
            with open(self._journal, "a") as journal:
                journal.write(json.dumps([JOURNAL_MARK, alignment.name, digest]) + "\n")
        self._digests[alignment.name] = digest

    def remove_stale(self, name: str) -> None:
        if self.is_unedited(name):
            os.remove(textgrid_path(self.path, name))
            del self._digests[name]

    def save_marker(self) -> None:
        write_document(self._marker, FORMAT, VERSION, {"sha256": self._digests})
        self._journal.unlink(missing_ok=True)

    def will_save_model(self) -> None:
        will_save(self._model, RECOGNISER_FILES)

    def save_model(self, model: System) -> None:
        """The last one becomes model.previous, and those before it are numbered."""
        if not document_in(self._model):
            return model.save(self._model)
        shutil.rmtree(self._draft, ignore_errors=True)
        try:
            model.save(str(self._draft))  # the earlier one stays until this is whole
            if os.path.lexists(previous := f"{self._model}.previous"):
                numbered = (f"{previous}.{number}" for number in count(1))
                os.rename(previous, next(path for path in numbered if not os.path.lexists(path)))
            os.rename(self._model, previous)
            os.rename(self._draft, self._model)
        finally:
            shutil.rmtree(self._draft, ignore_errors=True)

    def is_unedited(self, name: str) -> bool:
        if name not in self._digests:
            return False
        path = textgrid_path(self.path, name)
        return os.path.isfile(path) and _digest(path) == self._digests[name]


def _digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()
