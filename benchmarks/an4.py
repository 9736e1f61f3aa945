"""The AN4 tutorial, trained with our tools, and the commands that are timed on its models."""

import shlex

from harness import OUR_PROGRAMS, Session, shared_file

MODELS = "-H mix8-4/macros -H mix8-4/hmmdefs"
HEREST = (
    f"HERest -T 1 -C conf/train.cfg -I wintri.mlf -t 250 150 1000 {MODELS} -M OUT -S SCP tiedlist"
)
HVITE = (
    f"HVite -C conf/wordint.cfg {MODELS} -l * -o S -i OUT/rec.mlf -w bigram.slf -t 250 -s 15 "
    "-S SCP dict tiedlist"
)
HDISC = (
    f"HDisc --criterion mmi -i 0 -C conf/train.cfg -I wintri.mlf {MODELS} -M OUT -S SCP tiedlist"
)


def tutorial(work: str) -> str:
    return f"sh {shlex.quote(str(shared_file('htk-reference/an4-tutorial/run.sh')))} an4 {work}"


def trained(session: Session) -> Session:
    session = session.within("an4")
    if not (session.folder / "results/tri8-bigram.txt").exists():
        session.unpack("an4/an4.tar.xz")
        session.call(OUR_PROGRAMS, tutorial("."), n_threads=2)
    return session


def repeated(session: Session, script: str, n_times: int) -> str:
    """The name of a script that lists the same files so many times."""
    (session.folder / f"{n_times}-{script}").write_text(
        (session.folder / script).read_text() * n_times
    )
    return f"{n_times}-{script}"


def command(line: str, script: str, output: str = "ours") -> str:
    return line.replace("SCP", script).replace("OUT", output)
