"""HLRescore on the lattices of AN4's test set, against HTK's."""

import re
import shutil
from functools import partial

import an4
from harness import OUR_PROGRAMS, FailedError, Session, Table, compared, comparisons

N_COPIES = 8  # a longer list, where starting Python is no longer half of our time
JOBS = {
    "HLRescore, best paths": "-f -i OUT/best.mlf -S lattices.scp",
    "HLRescore, a trigram's lattices": "-n tri.arpa -w -l OUT -S lattices.scp",
    "HLRescore, long list, best paths": "-f -i OUT/long.mlf -S copies.scp",
    "HLRescore, long list, pruning": "-t 150.0 -w -l OUT -S copies.scp",
    "HLRescore, long list, a trigram's best paths": "-n tri.arpa -f -i OUT/tri.mlf -S copies.scp",
}
CONFIG = "STARTWORD = <s>\nENDWORD = </s>\nSTARTLMWORD = <s>\nENDLMWORD = </s>\n"


def run(session: Session) -> Table:
    session = an4.trained(session)
    folder, (toolkits, absence) = session.folder, session.toolkits()
    said = (folder / "an4/etc/an4_train.transcription").read_text()
    (folder / "said.txt").write_text(re.sub(r"</?s>|\(.*\)", "", said))
    session.call(OUR_PROGRAMS, "pyhmmk lm said.txt --vocabulary words -o tri.arpa")
    decoding = an4.command(an4.HVITE, "test.scp").replace("-l *", "-l lattices")
    n_rivals = 2 if session.is_quick else 8
    session.call(OUR_PROGRAMS, decoding.replace("-w", f"-n {n_rivals} -z lat -w"))
    lattices = sorted((folder / "lattices").glob("*.lat"))
    (folder / "lattices.scp").write_text("".join(f"lattices/{path.name}\n" for path in lattices))
    (folder / "copies").mkdir(exist_ok=True)
    copies = {f"copies/{n}{path.name}": path for n in range(N_COPIES) for path in lattices}
    for copy, path in copies.items():
        shutil.copy(path, folder / copy)
    (folder / "copies.scp").write_text("\n".join(copies))
    (folder / "rescore.cfg").write_text(CONFIG)
    jobs = {}
    for name, programs in toolkits.items():
        for title, options in JOBS.items():
            options = options.replace("OUT", name)
            line = f"HLRescore -C rescore.cfg -s 15.0 -o S {options} dict"
            jobs[title, name] = partial(session.call, programs, line)
    seconds = session.medians(jobs)
    for result in ("best.mlf", "tri.mlf"):
        if len({(folder / name / result).read_text() for name in toolkits}) > 1:
            raise FailedError(f"the toolkits' words or times differ in {result}")
    n_arcs = sum(path.read_bytes().count(b"\nJ=") for path in lattices)
    return comparisons(
        f"{len(lattices)} lattices with {n_arcs:,} arcs in all; the long list has each "
        f"{N_COPIES} times. CPU time on one thread.",
        (
            compared(title, seconds[title, "ours"], "HTK", absence or seconds[title, "htk"])
            for title in JOBS
        ),
    )
