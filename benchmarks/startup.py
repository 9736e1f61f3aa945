"""What a call costs when there is next to nothing to do."""

import compileall
import shlex
import sys
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
from harness import OUR_PROGRAMS, Ratio, Session, Table

from pyhmmk.io import write_features

DATA = "-I words.mlf -S train.scp"
CALLS = (
    "HCopy 0.fea copy.fea",
    "HList -h 0.fea",
    "HQuant -n 1 2 -S train.scp codebook",
    "HCompV -m -S train.scp -M out proto",
    "HInit -i 1 -S train.scp -o a -M out proto",
    "HRest -i 1 -S train.scp -M out out/a",
    f"HERest {DATA} -H ml/hmmdefs -M out list",
    f"HDisc -i 1 {DATA} -H ml/hmmdefs -M out list",
    "HClassify -H ml/hmmdefs -i rec.mlf list 0.fea",
    "HHEd -H ml/hmmdefs -M out empty list",
    "HLEd -i copy.mlf empty words.mlf",
    "HDMan sorted dict",
    "HParse grammar grammar.slf",
    "HLStats -b bigram -o list words.mlf",
    "HBuild list loop.slf",
    "HVite -w loop.slf -H ml/hmmdefs -i rec.mlf dict list 0.fea",
    "HResults -I words.mlf list rec.mlf",
)


def run(session: Session) -> Table:
    session = session.within("startup")
    for package in map(import_module, ("pyhmmk", "pyhmmk_tools")):  # as pip does
        compileall.compile_dir(Path(package.__path__[0]), quiet=1)
    rng = np.random.default_rng(0)
    for number in range(6):
        write_features(session.folder / f"{number}.fea", rng.normal(number % 2, 1, (30, 2)))
    texts = {
        "empty": "",
        "list": "a\nb\n",
        "dict": "a a\nb b\n",
        "grammar": "( a | b )",
        "train.scp": "".join(f"{n}.fea\n" for n in range(6)),
        "words.mlf": "#!MLF!#\n" + "".join(f'"{n}.lab"\n{"ab"[n % 2]}\n.\n' for n in range(6)),
    }
    for name, text in texts.items():
        (session.folder / name).write_text(text)
    session.call(OUR_PROGRAMS, "pyhmmk proto -S train.scp")
    session.call(OUR_PROGRAMS, f"HInit --all {DATA} -M ml proto")
    toolkits, _ = session.toolkits()
    lines = {"NumPy": f"{shlex.quote(sys.executable)} -c 'import numpy'"}
    lines |= {line.split()[0]: line for line in CALLS}
    jobs = {name: partial(session.call, OUR_PROGRAMS, line) for name, line in lines.items()}
    if "htk" in toolkits:
        jobs["HTK"] = partial(session.call, toolkits["htk"], lines["HVite"])
    n_repeats = 4 * session.n_repeats + 1
    seconds = session._replace(n_repeats=n_repeats).medians(jobs, wall=True)
    base, theirs = seconds.pop("NumPy"), seconds.pop("HTK", None)
    ranked = sorted(seconds, key=seconds.__getitem__)
    return Table(
        f"Tiny inputs, wall time, medians of {n_repeats} runs. Starting Python and importing NumPy "
        f"takes {1000 * base:.0f} ms"
        + (f"; HTK's whole HVite, {1000 * theirs:.0f} ms." if theirs else "."),
        ["Milliseconds beyond importing NumPy"],
        [[", ".join(f"{name} {1000 * (seconds[name] - base):.0f}" for name in ranked)]],
        [Ratio("A trivial call", "HTK", theirs / seconds["HVite"])] if theirs else [],
    )
