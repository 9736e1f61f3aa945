"""Two threads against one, on jobs of several seconds."""

import shutil
from functools import partial

import an4
from harness import OUR_PROGRAMS, AbsentError, Session, Table

from pyhmmk.parallel.workers import available_cpus


def run(session: Session) -> Table:
    if available_cpus() < 2:
        raise AbsentError("there is only one CPU")
    session = an4.trained(session)
    n_times = 1 if session.is_quick else 10
    pairs = (session.folder / "code.scp").read_text()
    copies = (pairs.replace(" mfc/", f" copies/{n}/") for n in range(n_times))
    (session.folder / "copies.scp").write_text("".join(copies))
    train, test = (an4.repeated(session, name, 2 * n_times) for name in ("train.scp", "test.scp"))
    lines = {
        f"HCopy, {n_times} x the corpus": "HCopy -C code.cfg -S copies.scp",
        f"HERest, {2 * n_times} x the training list": an4.command(an4.HEREST, train),
        f"HVite, {2 * n_times} x the test list": an4.command(an4.HVITE, test),
        "HDisc, 3 MMI iterations": an4.command(an4.HDISC.replace("-i 0", "-i 3"), "train.scp"),
    }
    seconds = session.at_most(3).medians(
        {
            (title, n): partial(session.call, OUR_PROGRAMS, line, n)
            for title, line in lines.items()
            for n in (1, 2)
        },
        wall=True,
        # Replacing a file makes some file systems wait for the disk.
        before=partial(shutil.rmtree, session.folder / "copies", ignore_errors=True),
    )
    return Table(
        f"Whole processes on AN4, wall time. Medians of {min(session.n_repeats, 3)} runs.",
        ["Work", "One thread, s", "Two, s", "Ratio"],
        [
            [title, f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}"]
            for title in lines
            for one, two in [(seconds[title, 1], seconds[title, 2])]
        ],
    )
