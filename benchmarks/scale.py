"""Time and memory as the corpus and the models grow."""

import pickle
import shlex
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import an4
import numpy as np
from harness import OUR_PROGRAMS, FailedError, Session, Table, cpu_seconds

from pyhmmk.formats.feature_file import read_features, write_features
from pyhmmk.formats.models.files import load_models, write_models
from pyhmmk.graph.engine import Engine
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.statistics import PassTotals
from pyhmmk.model.topology import prototypes

# A child of this large process would count the pages that it had before it became the tool.
MEASURING = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024
FRAMES_A_MINUTE = 6000
JOBS = {
    "HERest": an4.HEREST,
    "HVite, aligning": an4.ALIGNING,
    "HDisc, an MMI pass": an4.HDISC.replace("tri-8", "mono-1").replace("triphones", "phones"),
}


def run(session: Session) -> Table:
    session = an4.trained(session)
    paths = (session.folder / "train.scp").read_text().split()
    n_frames = sum(len(read_features(session.folder / path).frames) for path in paths)
    rows, sizes = [], (1, 2) if session.is_quick else (10, 100)

    def measure(title: str, line: str, n_times: int) -> None:
        command = an4.command(line, an4.repeated(session, "train.scp", n_times))
        rows.append(costs(session, f"{title}, {n_times} x", command, n_frames * n_times))

    for title, line in JOBS.items():
        for n_times in sizes:
            measure(title, line, n_times)
    (session.folder / "32.hed").write_text("MU 32 {*.state[2-4].mix}\n")
    session.call(OUR_PROGRAMS, f"HHEd {an4.MODELS} -M mix32 32.hed {an4.LIST}")
    measure("HERest, 32 Gaussians", an4.HEREST.replace(an4.MODELS, "-H mix32/hmmdefs"), sizes[0])
    return Table(
        f"AN4's training list ({n_frames:,} frames) repeated; whole processes, one run. The MMI "
        "pass uses the monophones. The minutes are test recordings, joined into one file.",
        ["Work", "CPU s", "Microseconds a frame", "Peak MB"],
        [*rows, *long_recordings(session), *large_set(session)],
    )


def costs(session: Session, title: str, line: str, n_frames: int) -> list[str]:
    printed: list[str] = []
    measured = f"{shlex.join([sys.executable, '-S', '-c', MEASURING])} {line}"
    seconds = cpu_seconds(lambda: printed.append(session.call(OUR_PROGRAMS, measured)))
    megabytes = int(printed[0]) * MAXRSS_BYTES / 1e6
    return [title, f"{seconds:.1f}", f"{1e6 * seconds / n_frames:.2f}", f"{megabytes:.0f}"]


def long_recordings(session: Session) -> Iterator[list[str]]:
    paths = (session.folder / "test.scp").read_text().split()
    recordings = [read_features(session.folder / path) for path in paths]
    joined = np.concatenate([recording.frames for recording in recordings])
    (session.folder / "joined.scp").write_text("joined.mfc\n")
    (session.folder / "joined").mkdir(exist_ok=True)
    line = an4.command(an4.HVITE, "joined.scp", "joined").replace("-l *", "-l joined")
    for flags in ("-t 600", "-t 600 -n 4 10", "-t 600 -n 4 -z lat"):
        for minutes in (1,) if session.is_quick else (1, 2):
            frames = joined[: minutes * FRAMES_A_MINUTE]
            write_features(session.folder / "joined.mfc", recordings[0]._replace(frames=frames))
            title = f"HVite {flags}, {minutes} min"
            yield costs(session, title, line.replace("-t 250", flags), len(frames))


def large_set(session: Session) -> list[list[str]]:
    n_states = 100 if session.is_quick else 5000
    rng, path = np.random.default_rng(0), session.folder / "large.mmf"
    models = prototypes(
        {f"m{n}": (5, 32) for n in range(n_states // 5)}, ParameterKind("USER"), [39]
    )
    means = rng.standard_normal(models.means.shape, np.float32)
    write_models(path, replace(models, means=means, variances=np.exp(means)))
    if not np.array_equal(load_models([path]).means, means):
        raise FailedError("the models do not read back")
    seconds = session.medians({"": partial(load_models, [path])})[""]
    title = f"Loading {n_states:,} states x 32 from {path.stat().st_size / 1e6:.0f} MB of text"
    path.unlink()
    job = pickle.dumps(Engine(models))
    totals = PassTotals.zeros(models)
    times = session.medians(
        {
            "job": partial(pickle.loads, job),
            "totals": lambda: totals.add(pickle.loads(pickle.dumps(totals))),
        }
    )
    return [
        [title, f"{seconds:.2f}"],
        [f"Setting up a worker from its {len(job) / 1e6:.0f} MB message", f"{times['job']:.2f}"],
        [
            f"Packing, unpacking and adding {len(pickle.dumps(totals)) / 1e6:.0f} MB of statistics",
            f"{times['totals']:.2f}",
        ],
    ]
