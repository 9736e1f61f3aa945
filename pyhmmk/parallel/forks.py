"""The map-reduce on forked processes, for jobs that spend too long in Python to share one GIL.

A fork inherits the job and its items, so only block numbers go out and results come back. The
standard library's pools are slow to import, and outlive a parent that is killed.
"""

from __future__ import annotations

import os
import pickle
import select
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Any, NoReturn

from pyhmmk.errors import InputError
from pyhmmk.parallel.merge_tree import Done, Merge, block_size, run_block

BLOCKS_PER_PROCESS = 32  # the last block leaves the other processes idle
BLOCKS_AHEAD = 3  # for each process
MOST_PROCESSES = 1024  # their block numbers must fit in a pipe
GRACE_SECONDS = 0.2  # for a stopped process to remove a half-written file


def can_fork() -> bool:
    """Other systems' libraries, and other threads' locks, do not survive a fork."""
    return sys.platform == "linux" and threading.active_count() == 1


class Forks:
    is_remote = False

    def __init__(self, n_processes: int) -> None:
        self.n_processes = min(n_processes, MOST_PROCESSES)

    def blocks(
        self, function: Callable[[Any], Any], merge: Merge | None, items: Sequence[Any]
    ) -> Iterator[Done]:
        size = block_size(len(items), BLOCKS_PER_PROCESS * self.n_processes, merge)
        n_blocks = -(-len(items) // size)

        def run(number: int) -> Done:
            return run_block(function, merge, items[number * size : (number + 1) * size])

        if n_blocks <= 1:
            return map(run, range(n_blocks))
        return _in_processes(run, n_blocks, min(self.n_processes, n_blocks))


def _in_processes(run: Callable[[int], Done], n_blocks: int, n_processes: int) -> Iterator[Done]:
    with ExitStack() as stack:
        children: list[int] = []
        stack.callback(_stop, children)
        taking, giving = os.pipe()
        stack.callback(os.close, taking)
        stack.callback(os.close, giving)
        parent_ends, poll = [giving], select.poll()
        for _ in range(n_processes):
            reading, writing = os.pipe()
            stack.callback(os.close, reading)
            parent_ends.append(reading)
            poll.register(reading, select.POLLIN)
            # Until a child has its own handler, it would take an interrupt for the parent's.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            try:
                # Python warns of any other thread. `can_fork` has counted all that hold locks.
                with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                    child = os.fork()
                if not child:
                    _serve(run, taking, writing, parent_ends)
                children.append(child)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            os.close(writing)
        arrived: dict[int, Done | Exception] = {}
        n_given = 0
        for number in range(n_blocks):
            while n_given < min(number + BLOCKS_AHEAD * n_processes, n_blocks):
                os.write(giving, n_given.to_bytes(4))
                n_given += 1
            while number not in arrived:
                for reading, _ in poll.poll():
                    arrived |= pickle.loads(_read(reading, int.from_bytes(_read(reading, 8))))
            if isinstance(outcome := arrived.pop(number), Exception):
                raise outcome
            yield outcome


def _serve(run: Callable[[int], Done], taking: int, writing: int, unused: list[int]) -> NoReturn:
    """Until the parent closes its ends, or dies."""

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C and the parent each send one
        raise KeyboardInterrupt

    try:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGINT, interrupt)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
        for end in unused:
            os.close(end)
        with open(writing, "wb") as results:
            while given := os.read(taking, 4):
                outcome: Done | Exception
                try:
                    outcome = run(int.from_bytes(given))
                except Exception as error:
                    outcome = error
                message = pickle.dumps({int.from_bytes(given): outcome}, pickle.HIGHEST_PROTOCOL)
                results.writelines([len(message).to_bytes(8), message])
                results.flush()
    finally:
        os._exit(0)


def _read(descriptor: int, n_bytes: int) -> bytearray:
    data = bytearray(n_bytes)
    rest = memoryview(data)
    while rest:
        if not (n_read := os.readv(descriptor, [rest])):
            raise InputError("a worker process was killed; if memory ran out, use fewer --threads")
        rest = rest[n_read:]
    return data


def _stop(children: list[int]) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    for child in children:
        with suppress(ProcessLookupError):  # it has been reaped, where SIGCHLD is ignored
            os.kill(child, signal.SIGINT)
    for child in children:
        with suppress(ChildProcessError, ProcessLookupError):
            while not os.waitpid(child, os.WNOHANG)[0]:
                if time.monotonic() > deadline:
                    os.kill(child, signal.SIGKILL)
                time.sleep(0.0005)
