"""Estimating a trigram of 1.56 million words, against IRSTLM."""

import lzma
import shutil
from pathlib import Path

from harness import OUR_PROGRAMS, Session, Table, compared, comparisons, shared_file

IRSTLM = "irstlm tlm -tr=marked.txt -n=3 -lm=ikn -bo=yes -ps=yes -o=theirs.arpa"


def run(session: Session) -> Table:
    session = session.within("ngrams").at_most(3)
    text = lzma.decompress(shared_file("corpora/english-lm/text.txt.xz").read_bytes()).decode()
    lines = text.splitlines()[: 5000 if session.is_quick else None]
    (session.folder / "text.txt").write_text("".join(f"{line}\n" for line in lines))
    (session.folder / "marked.txt").write_text("".join(f"<s> {line} </s>\n" for line in lines))
    ours = "pyhmmk lm text.txt --min-counts 1,2 -o ours.arpa"
    jobs = {"ours": lambda: session.call(OUR_PROGRAMS, ours)}
    if "irstlm" not in session.left_out and (found := shutil.which("irstlm")):
        jobs["IRSTLM"] = lambda: session.call(Path(found).parent, IRSTLM)
    seconds = session.medians(jobs)
    theirs = seconds.get("IRSTLM", "absent: left out, or irstlm is not on PATH")
    return comparisons(
        "CPU seconds from the text to an ARPA file. Both leave out the trigrams that occur once.",
        [compared("Estimating a trigram", seconds["ours"], "IRSTLM", theirs)],
    )
