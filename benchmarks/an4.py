"""The AN4 tutorial, trained with our tools, and the commands that are timed on its models."""

import shlex
import shutil
from pathlib import Path

from harness import OUR_PROGRAMS, RECIPES, Session

MODELS, LIST = "-H full/tri-8/hmmdefs", "full/tri-8/hmmlist"
TRAINING = f"-I full/triphones.mlf {MODELS} -S SCP"
HEREST = f"HERest -T 1 -t 250 150 1000 -M OUT {TRAINING} {LIST}"
HDISC = f"HDisc --criterion mmi -i 0 -M OUT {TRAINING} {LIST}"
DECODING = f"-C decode.cfg {MODELS} -l * -t 250 -S SCP"
HVITE = f"HVite {DECODING} -o S -i OUT/rec.mlf -w full/bigram.slf -s 15 dict {LIST}"
ALIGNING = f"HVite {DECODING} -a -m -b </s> -I words.mlf -i OUT/aligned.mlf dict {LIST}"


def tutorial(work: str, programs: Path = OUR_PROGRAMS) -> str:
    peer = [] if programs == OUR_PROGRAMS else ["--programs", str(programs)]
    return shlex.join(["bash", str(RECIPES / "an4/tutorial.sh"), *peer, "an4", work])


def trained(session: Session) -> Session:
    session = session.within("an4")
    if not (session.folder / "train.scp").exists():
        session.unpack("an4/an4.tar.xz")
        session.call(OUR_PROGRAMS, tutorial("."), n_threads=2)
        shutil.copy(session.folder / "full/train.scp", session.folder)
    for name in ("ours", "htk"):
        (session.folder / name).mkdir(exist_ok=True)
    return session


def repeated(session: Session, script: str, n_times: int) -> str:
    """The name of a script that lists the same files so many times."""
    (session.folder / f"{n_times}-{script}").write_text(
        (session.folder / script).read_text() * n_times
    )
    return f"{n_times}-{script}"


def command(line: str, script: str, output: str = "ours") -> str:
    return line.replace("SCP", script).replace("OUT", output)
