"""Time and memory as the corpus and the models grow."""

import pickle
import shlex
import sys
from dataclasses import replace
from functools import partial

import an4
import numpy as np
from harness import OUR_PROGRAMS, FailedError, Session, Table, cpu_seconds

from pyhmmk.formats.feature_file import read_features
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
JOBS = {
    "HERest": an4.HEREST,
    "HVite, aligning": f"HVite -a -m -b SENT-END -t 250 -C conf/wordint.cfg {an4.MODELS} "
    "-I train-words.mlf -i OUT/aligned.mlf -S SCP dict tiedlist",
    "HDisc, an MMI pass": an4.HDISC.replace("mix8-4", "hmm9")
    .replace("wintri", "aligned")
    .replace("tiedlist", "monophones1"),
}


def run(session: Session) -> Table:
    session = an4.trained(session)
    paths = (session.folder / "train.scp").read_text().split()
    n_frames = sum(len(read_features(session.folder / path).frames) for path in paths)
    rows, sizes = [], (1, 2) if session.is_quick else (10, 100)

    def measure(title: str, line: str, n_times: int) -> None:
        own = an4.command(line, an4.repeated(session, "train.scp", n_times))
        seconds, n_bytes = cost(session, own)
        each = 1e6 * seconds / (n_frames * n_times)
        rows.append(
            [f"{title}, {n_times} x", f"{seconds:.1f}", f"{each:.2f}", f"{n_bytes / 1e6:.0f}"]
        )

    for title, line in JOBS.items():
        for n_times in sizes:
            measure(title, line, n_times)
    (session.folder / "32.hed").write_text("MU 32 {*.state[2-4].mix}\n")
    session.call(OUR_PROGRAMS, f"HHEd {an4.MODELS} -M mix32 32.hed tiedlist")
    measure("HERest, 32 Gaussians", an4.HEREST.replace("mix8-4", "mix32"), sizes[0])
    return Table(
        f"AN4's training list ({n_frames:,} frames) repeated; whole processes, one run. The MMI "
        "pass uses the monophones.",
        ["Work", "CPU s", "Microseconds a frame", "Peak MB"],
        [*rows, *large_set(session)],
    )


def cost(session: Session, line: str) -> tuple[float, int]:
    printed: list[str] = []
    measured = f"{shlex.join([sys.executable, '-S', '-c', MEASURING])} {line}"
    seconds = cpu_seconds(lambda: printed.append(session.call(OUR_PROGRAMS, measured)))
    return seconds, int(printed[0]) * MAXRSS_BYTES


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
