"""What the benchmarks share: timing, peers, corpora and tables."""

import os
import platform
import resource
import shlex
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tarfile
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple, TypeVar

import numpy as np

from pyhmmk import __version__
from pyhmmk.kernels.scoring import instruction_set

Key = TypeVar("Key")
HTK_PROGRAMS = (
    "HBuild", "HCompV", "HCopy", "HDMan", "HERest", "HHEd", "HInit", "HLEd", "HLStats", "HParse",
    "HList", "HLRescore", "HQuant", "HRest", "HResults", "HSGen", "HSmooth", "HVite",
)  # fmt: skip
RECIPES = Path(__file__).resolve().parents[1] / "recipes"
OUR_PROGRAMS = Path(sysconfig.get_path("scripts"))


class AbsentError(Exception):
    """A peer or a corpus is not there."""


class FailedError(Exception):
    """A program failed or results disagree, so times would mean nothing."""


class Ratio(NamedTuple):
    """A bar of the chart."""

    work: str
    peer: str
    speed: float  # the peer's time over ours


class Table(NamedTuple):
    caption: str
    heading: Sequence[str]
    rows: Sequence[Sequence[str]]  # a short row is padded
    ratios: Sequence[Ratio] = ()

    def markdown(self) -> str:
        width = len(self.heading)
        rows = [self.heading, ["---"] * width, *self.rows]
        lines = (f"| {' | '.join([*row, *[''] * (width - len(row))])} |" for row in rows)
        return "\n".join([self.caption, "", *lines])


class Session(NamedTuple):
    """A run's settings."""

    folder: Path
    n_repeats: int
    is_quick: bool
    left_out: Collection[str]

    def within(self, name: str) -> "Session":
        (self.folder / name).mkdir(exist_ok=True)
        return self._replace(folder=self.folder / name)

    def at_most(self, n_repeats: int) -> "Session":
        """For jobs that take minutes."""
        return self._replace(n_repeats=min(self.n_repeats, n_repeats))

    def medians(
        self,
        jobs: Mapping[Key, Callable[[], object]],
        wall: bool = False,
        before: Callable[[], object] = lambda: None,
    ) -> dict[Key, float]:
        """Seconds. The jobs take turns, so that a change in the machine's load hits all."""
        measure = wall_seconds if wall else cpu_seconds

        def timed(job: Callable[[], object]) -> float:
            before()
            return measure(job)

        rounds = [[timed(job) for job in jobs.values()] for _ in range(self.n_repeats)]
        return dict(zip(jobs, map(statistics.median, zip(*rounds, strict=True)), strict=True))

    def call(self, programs: Path, line: str, n_threads: int = 1) -> str:
        """Run a command in the benchmark's folder, with these programs first on PATH."""
        path = os.pathsep.join([str(programs), os.environ["PATH"]])
        variables = {**os.environ, "PATH": path, "PYHMMK_THREADS": str(n_threads)}
        done = subprocess.run(
            shlex.split(line), cwd=self.folder, env=variables, capture_output=True, text=True
        )
        if done.returncode:
            raise FailedError(f"{line}: {(done.stdout + done.stderr)[-400:]}")
        return done.stdout

    def lay_out(self, corpus: str, source: str, out: str) -> None:
        """As `recipes/lay_out.py` does."""
        words = [sys.executable, str(RECIPES / "lay_out.py"), corpus, source, out]
        self.call(OUR_PROGRAMS, shlex.join(words))

    def toolkits(self) -> tuple[dict[str, Path], str]:
        """Our programs, and HTK's or else why they are absent."""
        try:
            return {"ours": OUR_PROGRAMS, "htk": self.htk_programs()}, ""
        except AbsentError as reason:
            return {"ours": OUR_PROGRAMS}, f"absent: {reason}"

    def kaldi_programs(self) -> Path:
        if "kaldi" in self.left_out:
            raise AbsentError("left out")
        if not (found := shutil.which("compute-mfcc-feats", path=os.environ.get("KALDI_BIN"))):
            raise AbsentError("Kaldi's programs are not in KALDI_BIN or on PATH")
        return Path(found).parent.resolve()

    def htk_programs(self) -> Path:
        if "htk" in self.left_out:
            raise AbsentError("left out")
        if not (folder := os.environ.get("HTK_BIN")):
            raise AbsentError("HTK_BIN is not set")
        # One that is missing would be found further along PATH, and be ours.
        if not all(Path(folder, name).is_file() for name in HTK_PROGRAMS):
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
        with tarfile.open(shared_file(f"corpora/{archive}")) as files:
            files.extractall(self.folder, filter="data")


def shared_file(name: str) -> Path:
    shared = os.environ.get("PYHMMK_SHARED")
    if not shared or not (path := Path(shared, name)).is_file():
        raise AbsentError(f"PYHMMK_SHARED does not name a folder with {name}")
    return path.resolve()


def compared(
    work: str, ours: float, peer: str, theirs: float | str
) -> tuple[list[str], list[Ratio]]:
    """A row of `comparisons`, and its bar. `theirs` may say why the peer is absent."""
    if isinstance(theirs, str):
        return [work, f"{ours:.2f}", peer, theirs], []
    row = [work, f"{ours:.2f}", peer, f"{theirs:.2f}", f"{theirs / ours:.2f}"]
    return row, [Ratio(work, peer, theirs / ours)]


def comparisons(caption: str, each: Iterable[tuple[list[str], list[Ratio]]]) -> Table:
    rows, ratios = zip(*each, strict=True)
    heading = ["Work", "pyhmmk, s", "Peer", "Its time, s", "Times ours"]
    return Table(caption, heading, rows, [ratio for bars in ratios for ratio in bars])


def wall_seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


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
        f"{next(names, platform.machine())}, instruction set {instruction_set()}; "
        f"pyhmmk {__version__}, Python {platform.python_version()}, NumPy {np.__version__}."
    )
