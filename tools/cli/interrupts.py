"""Ctrl-C: a command stops within a second, silently, and leaves no half-written file."""

from __future__ import annotations

import _thread
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from pyhmmk.files.names import IS_WINDOWS
from pyhmmk.files.writing import discard_unfinished

INTERRUPTED = 128 + signal.SIGINT
GRACE_SECONDS = 0.5


def run_interruptibly(command: Callable[[], int]) -> int:
    """Run what this whole process is for. After Ctrl-C, this does not return."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:  # as in a script's background job
        return command()
    is_interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal is_interrupted
        is_interrupted = True
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # a second one would cut the tidying short
        sys.unraisablehook = lambda _: None
        raise KeyboardInterrupt

    reading, writing = os.pipe()
    if not IS_WINDOWS:  # which does not ask for it, and before Python 3.12 cannot do it
        os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing)
    # Not one of threading's, which `can_fork` counts: this one holds no lock while it waits.
    _thread.start_new_thread(_exit_if_stuck, (reading,))
    try:
        signal.signal(signal.SIGINT, interrupt)
        return command()
    finally:  # whatever was raised: an interrupted import may turn into an ImportError
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        if is_interrupted:
            discard_unfinished()
            with suppress(OSError):
                sys.stdout.flush()
            if IS_WINDOWS:  # there the signal gives status 3, which means "incomplete"
                os._exit(INTERRUPTED)
            signal.raise_signal(signal.SIGINT)  # a shell's loop stops only if we die of it


def _exit_if_stuck(signals: int) -> None:
    """Python handles a signal only between calls, and one call of a kernel may take minutes."""
    while signal.SIGINT not in os.read(signals, 64):
        pass
    time.sleep(GRACE_SECONDS)
    discard_unfinished()
    os._exit(INTERRUPTED)
