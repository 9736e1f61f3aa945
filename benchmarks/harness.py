"""What the benchmarks share: timing, peers, corpora and tables."""

import os
import platform
import resource
import statistics
import subprocess
import sysconfig
import tarfile
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple, TypeVar

import numpy as np

from pyhmmk import __version__
from pyhmmk.kernels.scoring import instruction_set

Key = TypeVar("Key")
OUR_PROGRAMS = Path(sysconfig.get_path("scripts"))


class AbsentError(Exception):
    """A peer or a corpus is not there."""


class FailedError(Exception):
    """A program failed or results disagree, so times would mean nothing."""


class Table(NamedTuple):
    caption: str
    heading: Sequence[str]
    rows: Sequence[Sequence[str]]  # a short row is padded

    def markdown(self) -> str:
        width = len(self.heading)
        rows = [self.heading, ["---"] * width, *self.rows]
        lines = (f"| {' | '.join([*row, *[''] * (width - len(row))])} |" for row in rows)
        return "\n".join([self.caption, "", *lines])


class Session(NamedTuple):
    """One benchmark's settings."""

    folder: Path  # for its files; removed afterwards
    n_repeats: int
    is_quick: bool
    left_out: Collection[str]

    def medians(self, jobs: Mapping[Key, Callable[[], object]]) -> dict[Key, float]:
        """CPU seconds. The jobs take turns, so that a change in the machine's load hits all."""
        rounds = [[cpu_seconds(job) for job in jobs.values()] for _ in range(self.n_repeats)]
        return dict(zip(jobs, map(statistics.median, zip(*rounds, strict=True)), strict=True))

    def call(self, program: Path, *words: str) -> None:
        """Run a program in the benchmark's folder."""
        done = subprocess.run([program, *words], cwd=self.folder, capture_output=True, text=True)
        if done.returncode:
            raise FailedError(f"{program} {' '.join(words)}: {(done.stdout + done.stderr)[-400:]}")

    def htk_programs(self) -> Path:
        if "htk" in self.left_out:
            raise AbsentError("left out")
        if not (folder := os.environ.get("HTK_BIN")):
            raise AbsentError("HTK_BIN is not set")
        if not Path(folder, "HInit").is_file():
            raise AbsentError("HTK_BIN does not hold HTK's programs")
        return Path(folder).resolve()

    def peer_module(self, name: str) -> ModuleType:
        if name.partition(".")[0] in self.left_out:
            raise AbsentError("left out")
        try:
            return import_module(name)
        except ModuleNotFoundError as error:
            raise AbsentError(f"{error.name} is not installed") from None

    def unpack(self, archive: str) -> None:
        """Unpack a file of $PYHMMK_SHARED/corpora into the benchmark's folder."""
        shared = os.environ.get("PYHMMK_SHARED")
        if not shared or not (path := Path(shared, "corpora", archive)).is_file():
            raise AbsentError(f"PYHMMK_SHARED does not name a folder with corpora/{archive}")
        with tarfile.open(path) as files:
            files.extractall(self.folder, filter="data")


def cpu_seconds(job: Callable[[], object]) -> float:
    """User and system time, that of the programs which the job runs included."""

    def clock() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    start = clock()
    job()
    return clock() - start


def machine() -> str:
    cpu_info = Path("/proc/cpuinfo")
    lines = cpu_info.read_text().splitlines() if cpu_info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return (
        f"{next(names, platform.machine())}, one thread, instruction set {instruction_set()}; "
        f"pyhmmk {__version__}, Python {platform.python_version()}, NumPy {np.__version__}."
    )
