"""Whole programs on AN4, against HTK's: features, a training pass and bigram decoding."""

import os
import re
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
from harness import OUR_PROGRAMS, AbsentError, FailedError, Session, Table

from pyhmmk.formats.feature_file import read_features
from pyhmmk.formats.models.files import load_models

MODELS = "-H mix8-4/macros -H mix8-4/hmmdefs"
JOBS = {
    "HCopy, MFCCs of 948 files": "HCopy -C conf/code.cfg -S OUT.scp",
    "HERest, 8 Gaussians": "HERest -T 1 -C conf/train.cfg -I wintri.mlf -t 250 150 1000 "
    f"-S train.scp {MODELS} -M OUT tiedlist",
    "HVite, bigram, 8 Gaussians": f"HVite -C conf/wordint.cfg {MODELS} -S test.scp -l * "
    "-o S -i OUT/rec.mlf -w bigram.slf -t 250 -s 15 dict tiedlist",
}


def run(session: Session) -> Table:
    tutorial = Path(os.environ.get("PYHMMK_SHARED", ""), "htk-reference/an4-tutorial/run.sh")
    session.unpack("an4/an4.tar.xz")
    path = os.pathsep.join([str(OUR_PROGRAMS), os.environ["PATH"]])
    trainer = {name: value for name, value in os.environ.items() if name != "PYHMMK_THREADS"}
    command = ["sh", str(tutorial.resolve()), "an4", "."]
    done = subprocess.run(
        command, cwd=session.folder, env=trainer | {"PATH": path}, capture_output=True
    )
    if done.returncode:
        raise FailedError(f"the tutorial failed: {done.stderr[-400:]!r}")
    toolkits, absence = {"ours": OUR_PROGRAMS}, ""
    try:
        toolkits["htk"] = session.htk_programs()
    except AbsentError as error:
        absence = f"absent: {error}"
    for name in toolkits:
        (session.folder / name).mkdir()
        pairs = (session.folder / "train-code.scp").read_text().replace(" mfc/", f" {name}/")
        (session.folder / f"{name}.scp").write_text(pairs)

    jobs = {}
    for title, line in JOBS.items():
        for name, folder in toolkits.items():
            program, *words = line.replace("OUT", name).split()
            jobs[title, name] = partial(session.call, folder / program, *words)
    seconds = session.medians(jobs)
    if not absence:
        check_agreement(session.folder)
    rows = []
    for title in JOBS:
        ours, theirs = seconds[title, "ours"], seconds.get((title, "htk"))
        rows.append(
            [
                title,
                f"{ours:.2f}",
                *([f"{theirs:.2f}", f"{theirs / ours:.1f}"] if theirs else [absence]),
            ]
        )
    return Table(
        "Whole processes, with the models that the AN4 tutorial trains on our tools. "
        f"Medians of {session.n_repeats} runs.",
        ["Work", "pyhmmk, CPU s", "HTK, CPU s", "HTK / pyhmmk"],
        rows,
    )


def check_agreement(folder: Path) -> None:
    both = [folder / "ours", folder / "htk"]
    for name in sorted(path.name for path in both[0].glob("*.mfc")):
        ours, theirs = (read_features(own / name).frames for own in both)
        if not np.allclose(ours, theirs, rtol=0, atol=0.01):
            raise FailedError(f"the features of {name} differ")
    means = [np.sort(load_models([own / "macros", own / "hmmdefs"]).means[:, 0]) for own in both]
    if means[0].shape != means[1].shape or np.abs(means[0] - means[1]).mean() > 0.01:
        raise FailedError("the re-estimated means differ")
    words = [re.findall(r"(?m)^\d+ \d+ (\S+)", (own / "rec.mlf").read_text()) for own in both]
    if words[0] != words[1]:
        raise FailedError("the recognised words differ")
