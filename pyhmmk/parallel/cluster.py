"""The map-reduce on a Dask cluster. `cluster_tasks.py` has what runs on its workers."""

from __future__ import annotations

import io
import logging
import os
import time
import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from threading import Thread
from typing import Any
from uuid import uuid4

import cloudpickle
import numpy as np
from distributed import Client, Future, KilledWorker, Scheduler, SpecCluster, Worker
from distributed.client import FutureCancelledError

from pyhmmk import __version__
from pyhmmk.errors import InputError, listing
from pyhmmk.parallel import cluster_tasks
from pyhmmk.parallel.merge_tree import Done, Merge, block_size, lagging, tree_reduce

CONNECT_SECONDS = 5
NO_WORKER_SECONDS = 30
BLOCKS_PER_THREAD = 4  # enough to even out the load; each costs a message of statistics
LEAST_KEPT_BYTES = 1 << 18


@contextmanager
def connected(address: str, n_local_workers: int = 1) -> Iterator[Cluster]:
    """For work on files. The address `local` starts a cluster of this machine's own."""
    with ExitStack() as stack:
        logging.disable()  # Dask logs a traceback for each fault that we report in a line
        stack.callback(logging.disable, logging.NOTSET)
        if address == "local":
            address = stack.enter_context(_local_cluster(n_local_workers)).scheduler_address
        yield Cluster(stack.enter_context(_client(address)), os.getcwd())


def _local_cluster(n_workers: int) -> SpecCluster:
    """Within this process, and with no port: any user of the machine could run code through one."""

    def described(node: type, **options: object) -> dict[str, object]:
        without_web_pages = type(node.__name__, (node,), {"start_http_server": lambda *_, **__: 0})
        shared = {"protocol": "inproc://", "dashboard": False}
        return {"cls": without_web_pages, "options": shared | options}

    worker = described(Worker, nthreads=1, memory_limit=0)
    workers = dict.fromkeys(range(n_workers), worker)
    return SpecCluster(workers, described(Scheduler), silence_logs=logging.CRITICAL)


def _client(address: str) -> Client:
    """On a thread, because Dask waits for ever on a port that is open but not a scheduler's."""
    outcomes: list[Client | Exception] = []

    def connect() -> None:
        try:
            outcomes.append(Client(address, timeout=CONNECT_SECONDS, set_as_default=False))
        except Exception as error:
            outcomes.append(error)

    (thread := Thread(target=connect, daemon=True)).start()
    thread.join(CONNECT_SECONDS + 1)
    if outcomes and isinstance(outcomes[0], Client):
        return outcomes[0]
    cause = outcomes[0] if outcomes else "is that its dashboard's port?"
    raise InputError(
        f"no Dask scheduler answers at {address} ({cause}); "
        "start one with `dask scheduler`, or give --scheduler local"
    )


class Cluster:
    """Workers that read files do so from `folder`, where relative names start."""

    is_remote = True

    def __init__(self, client: Client, folder: str | None = None) -> None:
        if not isinstance(client, Client):
            raise InputError(f"client must be a distributed.Client, not {type(client).__name__}")
        self._client, self._folder = client, folder
        self._kept: dict[int, Future[bytes]] = {}
        self._wait_for_a_worker()
        # A lambda travels whole, so it also runs where pyhmmk is missing or has no such function.
        versions = client.run(lambda: __import__("pyhmmk").__version__, on_error="return")
        if others := [
            f"{worker} has {version if isinstance(version, str) else 'none'}"
            for worker, version in versions.items()
            if version != __version__
        ]:
            raise InputError(f"workers need pyhmmk {__version__}, but {listing(others)}")

    def blocks(
        self, function: Callable[[Any], Any], merge: Merge | None, items: Sequence[Any]
    ) -> Iterator[Done]:
        """Totals are merged on the workers, and only the last comes here."""
        n_ahead = BLOCKS_PER_THREAD * self._wait_for_a_worker()
        size = block_size(len(items), n_ahead, merge)
        job, starts = self._shipped(function), range(0, len(items), size)
        blocks = (self._block(job, merge, items[start : start + size]) for start in starts)
        if merge is None:
            yield from map(self._result, lagging(blocks, n_ahead))
            return
        notes = []

        def noted(block: Future[Any]) -> Future[Any]:
            notes.append(self._submit(cluster_tasks.without_total, block))
            return block

        total = tree_reduce(partial(self._submit, cluster_tasks.merged, merge), map(noted, blocks))
        yield from map(self._result, notes)
        yield Done(self._result(total).totals, [])  # a lone block would give its notes again

    def _submit(self, function: Callable[..., Any], *arguments: object) -> Future[Any]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(function, *arguments, pure=False)

    def _shipped(self, job: object) -> Future[Any]:
        """As a task, not scattered: the scheduler can then make it again if its holders die."""
        return self._submit(cluster_tasks.PickledJob, uuid4().hex, cloudpickle.dumps(job))

    def _block(self, job: Future[Any], merge: object, items: Sequence[Any]) -> Future[Any]:
        """Frames held in memory go to a worker once, and stay for as long as they do here."""
        arrays: list[Future[Any]] = []

        def reference(value: object) -> int | None:
            if not isinstance(value, np.ndarray) or value.nbytes < LEAST_KEPT_BYTES:
                return None
            if id(value) not in self._kept:
                self._kept[id(value)] = self._submit(np.asarray, value)
                weakref.finalize(value, self._kept.pop, id(value))
            arrays.append(self._kept[id(value)])
            return len(arrays) - 1

        class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
            persistent_id = staticmethod(reference)

        Pickler(stream := io.BytesIO()).dump(items)
        place = __version__, self._folder
        return self._submit(
            cluster_tasks.run_pickled, *place, job, merge, stream.getvalue(), *arrays
        )

    def _result(self, future: Future[Any]) -> Done:
        while True:
            try:
                return future.result(timeout=1)
            except TimeoutError:
                if future.status == "error":
                    raise
                self._wait_for_a_worker()
            except KilledWorker:
                raise InputError("several workers died on one task; do they lack memory?") from None
            except FutureCancelledError:
                raise InputError("the connection to the Dask scheduler was lost") from None

    def _wait_for_a_worker(self) -> int:
        """Returns the number of threads on all workers."""
        deadline = time.monotonic() + NO_WORKER_SECONDS
        try:
            while not (n_threads := sum(self._client.nthreads().values())):
                if time.monotonic() > deadline:
                    raise InputError(
                        f"the Dask scheduler has had no worker for {NO_WORKER_SECONDS} s; "
                        "start some with `dask worker ADDRESS`"
                    )
                time.sleep(0.1)
        except (OSError, AttributeError, RuntimeError):  # a closed client has no scheduler to ask
            raise InputError("the connection to the Dask scheduler was lost") from None
        return n_threads
