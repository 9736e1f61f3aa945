"""The state of a training run, on disk, so that a run that is killed can go on."""

from __future__ import annotations

import hashlib
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from numpy.typing import NDArray

from pyhmmk.files.guard import will_write
from pyhmmk.formats.native.tensor_files import Marks, Tensors, opened_tensors, write_tensors

FORMAT = "pyhmmk-checkpoint"
SECONDS_BETWEEN = 10
MOST_SHARE_OF_TIME = 0.02


class Checkpoint:
    """Its name has a hash of the job, so another job neither resumes from it nor replaces it."""

    def __init__(self, output: str, settings: object, arrays: Iterable[NDArray[Any]]) -> None:
        digest = hashlib.sha256(ascii(settings).encode())
        for array in arrays:
            digest.update(array.tobytes())
        self.path = f"{output}.{digest.hexdigest()[:12]}.checkpoint"
        will_write(self.path, updates=[self.path])
        self._due = 0.0

    def load(self) -> tuple[Marks, Tensors] | None:
        if not os.path.exists(self.path):
            return None
        with opened_tensors(self.path, FORMAT) as contents:
            return contents

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, marks: Marks, tensors: Tensors) -> None:
        started = time.monotonic()
        write_tensors(self.path, FORMAT, marks, tensors)
        cost = time.monotonic() - started
        self._due = started + max(SECONDS_BETWEEN, cost / MOST_SHARE_OF_TIME)

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            os.remove(self.path)
