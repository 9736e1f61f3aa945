"""What runs on the workers of a Dask cluster."""

from __future__ import annotations

import io
import os
import pickle
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from functools import lru_cache
from typing import Any, NamedTuple

from distributed import get_worker

from pyhmmk import __version__
from pyhmmk.errors import InputError, collected_warnings
from pyhmmk.parallel.merge_tree import Done, Merge, run_block


class PickledJob(NamedTuple):
    """A pickled function, with the models that it needs."""

    name: str
    pickled: bytes


def run_pickled(
    version: str,
    folder: str | None,
    job: PickledJob,
    merge: Merge | None,
    items: bytes,
    *arrays: Any,
) -> Done:
    worker = f"the worker {get_worker().address}"
    if version != __version__:  # it may have joined since the client checked
        raise InputError(f"workers need pyhmmk {version}, but {worker} has {__version__}")

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: int) -> Any:
            return arrays[number]

    try:
        with _FOLDER.entered(folder) if folder else nullcontext():
            with _LOADING, collected_warnings():  # the client has given those of the set-up
                function = _loaded(job)
            return run_block(function, merge, Unpickler(io.BytesIO(items)).load())
    except OSError as error:
        raise InputError(
            f"{worker} cannot use {error.filename} ({error.strerror}); "
            "workers need the same files as this machine, under the same paths"
        ) from None


def without_total(done: Done) -> Done:
    return done._replace(totals=[])


def merged(merge: Merge, first: Done, second: Done) -> Done:
    """Merges add in place, and Dask may run a task twice."""
    return Done([merge(*deepcopy(first.totals), *second.totals)], [])


_LOADING = threading.Lock()


@lru_cache(maxsize=1)
def _loaded(job: PickledJob) -> Callable[[Any], Any]:
    return pickle.loads(job.pickled)


class _WorkingFolder:
    """A process has only one, so tasks that need different ones take turns."""

    def __init__(self) -> None:
        self._change = threading.Condition()
        self._current, self._original, self._n_users = "", "", 0

    @contextmanager
    def entered(self, folder: str) -> Iterator[None]:
        with self._change:
            self._change.wait_for(lambda: not self._n_users or self._current == folder)
            if not self._n_users:
                self._original = os.getcwd()
                os.chdir(folder)
            self._current, self._n_users = folder, self._n_users + 1
        try:
            yield
        finally:
            with self._change:
                self._n_users -= 1
                self._change.notify_all()
                if not self._n_users:
                    os.chdir(self._original)


_FOLDER = _WorkingFolder()
