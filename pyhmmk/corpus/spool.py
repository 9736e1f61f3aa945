"""Frames that do not fit in memory, kept in a temporary file so that they are made only once."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from copy import copy
from typing import Any

import numpy as np

from pyhmmk.features.loader import Loader
from pyhmmk.formats.feature_file import Features
from pyhmmk.formats.script import ScriptEntry


class Spool:
    """A loader. Threads may share one; on another machine it is the loader that filled it."""

    def __init__(self, loader: Loader, entries: Iterable[ScriptEntry]) -> None:
        from tempfile import TemporaryFile  # slow to import, and seldom needed

        self._loader, self._file = loader, TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._places: dict[ScriptEntry, tuple[int, int, Features]] = {}
        for entry in dict.fromkeys(entries):
            features = loader.load(entry)
            if n_frames := len(frames := features.frames):
                form = features._replace(frames=frames[:0].copy())
                self._places[entry] = self._file.tell(), n_frames, form
                self._file.write(frames.tobytes())
        self._file.flush()

    def __reduce__(self) -> tuple[Any, ...]:
        return copy, (self._loader,)

    def load(self, entry: ScriptEntry) -> Features:
        if entry not in self._places:
            return self._loader.load(entry)
        offset, n_frames, form = self._places[entry]
        shape = n_frames, form.frames.shape[1]
        mapped = np.memmap(self._file, form.frames.dtype, "c", offset, shape)
        return form._replace(frames=np.asarray(mapped))
