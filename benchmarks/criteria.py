"""Passes of the trainers that HTK lacks, or runs only on lattices, beside a pass of HERest."""

from functools import partial

import an4
from harness import OUR_PROGRAMS, Session, Table

MONOPHONES = "-I full/phones.mlf -H full/mono-1/hmmdefs -S SCP full/mono-1/hmmlist"
JOBS = {
    "HDisc, MMI": f"HDisc --criterion mmi -i N -M ours {an4.TRAINING} {an4.LIST}",
    "HDisc, MPE": f"HDisc --criterion mpe -i N -M ours {an4.TRAINING} {an4.LIST}",
    "HLargeMargin, monophones": f"HLargeMargin -i N -o ours/margin {MONOPHONES}",
}


def run(session: Session) -> Table:
    session = an4.trained(session).at_most(3)
    paths, most = (session.folder / "train.scp").read_text().splitlines(keepends=True), 4
    (session.folder / "part.scp").write_text("".join(paths[:: 10 if session.is_quick else 1]))
    lines = {(x, n): line.replace("-i N", f"-i {n}") for x, line in JOBS.items() for n in (1, most)}
    seconds = session.medians(
        {
            key: partial(session.call, OUR_PROGRAMS, an4.command(line, "part.scp"))
            for key, line in {("HERest", 1): an4.HEREST, **lines}.items()
        }
    )
    base, rows = seconds["HERest", 1], []
    for title in dict.fromkeys(title for title, _ in lines):
        further = (seconds[title, most] - seconds[title, 1]) / (most - 1)
        rows.append([title, f"{seconds[title, 1]:.2f}", f"{further:.2f}", f"{further / base:.1f}"])
    return Table(
        f"CPU seconds on AN4's training set, where a whole run of HERest takes {base:.2f} s. A "
        f"further pass is the difference between runs of 1 and {most}, shared out. Medians of "
        f"{session.n_repeats} runs.",
        ["Trainer", "A run with -i 1", "A further pass", "In runs of HERest"],
        rows,
    )
