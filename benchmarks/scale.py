"""Time and memory as the corpus and the models grow."""

import shlex
import sys
from dataclasses import replace
from functools import partial

import an4
import numpy as np
from harness import OUR_PROGRAMS, FailedError, Session, Table, cpu_seconds

from pyhmmk.formats.feature_file import read_features
from pyhmmk.formats.models.files import load_models, write_models
from pyhmmk.model.kinds import ParameterKind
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
    rows = []
    for title, line in JOBS.items():
        for n_times in (1, 2) if session.is_quick else (10, 100):
            own = an4.command(line, an4.repeated(session, "train.scp", n_times))
            seconds, n_bytes = cost(session, own)
            each = 1e6 * seconds / (n_frames * n_times)
            rows.append(
                [f"{title}, {n_times} x", f"{seconds:.1f}", f"{each:.2f}", f"{n_bytes / 1e6:.0f}"]
            )
    return Table(
        f"AN4's training list ({n_frames:,} frames) repeated; whole processes, one run. The MMI "
        "pass uses the monophones.",
        ["Work", "CPU s", "Microseconds a frame", "Peak MB"],
        [*rows, loading(session)],
    )


def cost(session: Session, line: str) -> tuple[float, int]:
    printed: list[str] = []
    measured = f"{shlex.join([sys.executable, '-S', '-c', MEASURING])} {line}"
    seconds = cpu_seconds(lambda: printed.append(session.call(OUR_PROGRAMS, measured)))
    return seconds, int(printed[0]) * MAXRSS_BYTES


def loading(session: Session) -> list[str]:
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
    return [title, f"{seconds:.2f}"]
