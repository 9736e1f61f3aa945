"""Whole programs on AN4, against HTK's and Kaldi's."""

import re
import shlex
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import an4
import numpy as np
from harness import OUR_PROGRAMS, AbsentError, FailedError, Session, Table, compared, comparisons

from pyhmmk.formats.feature_file import read_features
from pyhmmk.formats.models.files import load_models

FEATURES = "HCopy, MFCCs of 1,078 files"
JOBS = {
    FEATURES: "HCopy -C code.cfg -S OUT.scp",
    "HERest, 8 Gaussians": an4.command(an4.HEREST, "train.scp", "OUT"),
    "HVite, bigram": an4.command(an4.HVITE, "test.scp", "OUT"),
    "HDMan, 130,000 words": "HDMan -m -g pause.ded OUT/dict large.dict",
}
# As near to the tutorial's front end as Kaldi's goes. It makes no deltas.
KALDI = (
    "compute-mfcc-feats --htk-compat --dither=0 --use-energy=false --num-mel-bins=26 --low-freq=0 "
    "--window-type=hamming --remove-dc-offset=false scp:wav.scp ark{}"
)
LEAST_CORRELATION = 0.95


def run(session: Session) -> Table:
    session = an4.trained(session)
    folder, (toolkits, absence) = session.folder, session.toolkits()
    pairs = (folder / "code.scp").read_text()
    for name in toolkits:
        (folder / f"{name}.scp").write_text(pairs.replace(" mfc/", f" {name}/"))
    write_large_dictionary(folder)
    jobs: dict[tuple[str, str], Callable[[], object]] = {
        (title, name): partial(session.call, programs, line.replace("OUT", name))
        for title, line in JOBS.items()
        for name, programs in toolkits.items()
    }
    kaldi_absence = ""
    try:
        jobs[FEATURES, "kaldi"] = kaldi_job(session, shlex.split(pairs))
    except AbsentError as reason:
        kaldi_absence = f"absent: {reason}"
    seconds = session.medians(jobs)
    if not absence:
        check_agreement(folder)
    rows = [
        compared(title, seconds[title, "ours"], "HTK", absence or seconds[title, "htk"])
        for title in JOBS
    ]
    kaldi = kaldi_absence or seconds[FEATURES, "kaldi"]
    rows.insert(1, compared(FEATURES, seconds[FEATURES, "ours"], "Kaldi", kaldi))
    if not session.is_quick:
        whole = tutorial_seconds(session, toolkits)
        rows.append(
            compared("The AN4 tutorial, two threads", whole["ours"], "HTK", absence or whole["htk"])
        )
    return comparisons(
        "Whole processes, with the tutorial's models. CPU time, but wall time for the tutorial. "
        f"Medians of {session.n_repeats} runs, and of at most 3 for the tutorial.",
        rows,
    )


def tutorial_seconds(session: Session, toolkits: dict[str, Path]) -> dict[str, float]:
    errors = []

    def follow(programs: Path) -> None:
        printed = session.call(OUR_PROGRAMS, an4.tutorial("again", programs), 2)
        errors.append(float(printed.split()[-1]))

    seconds = session.at_most(3).medians(
        {name: partial(follow, programs) for name, programs in toolkits.items()},
        wall=True,
        before=partial(shutil.rmtree, session.folder / "again", ignore_errors=True),
    )
    if np.ptp(errors) > 1:
        raise FailedError(f"the tutorial's word errors differ by over a point: {errors}")
    return seconds


def write_large_dictionary(folder: Path) -> None:
    rng, phones = np.random.default_rng(0), (folder / "phones").read_text().split()
    lines = (f"W{n:06d} {' '.join(rng.choice(phones, 3 + n % 8))}\n" for n in range(130_000))
    (folder / "large.dict").write_text("".join(lines))
    (folder / "pause.ded").write_text("AS sp\nMP sil sil sp\n")


def kaldi_job(session: Session, pairs: list[str]) -> Callable[[], object]:
    """Its filterbank sums powers, and HTK's magnitudes, so the cepstra agree only in shape."""
    programs, table = session.kaldi_programs(), session.folder / "wav.scp"
    table.write_text(f"u {pairs[0]}\n")
    text = session.call(programs, KALDI.format(",t:-"))
    theirs = np.array(text.split()[2:-1], float).reshape(-1, 13)
    ours = read_features(session.folder / pairs[1]).frames[:, :13]
    if ours.shape != theirs.shape or any(
        np.corrcoef(a, b)[0, 1] < LEAST_CORRELATION for a, b in zip(ours.T, theirs.T, strict=True)
    ):
        raise FailedError("Kaldi's features are not like ours")
    table.write_text("".join(f"u{n} {path}\n" for n, path in enumerate(pairs[::2])))
    return partial(session.call, programs, KALDI.format(":kaldi.ark"))


def check_agreement(folder: Path) -> None:
    both = [folder / "ours", folder / "htk"]
    for name in (Path(path).name for path in (folder / "ours.scp").read_text().split()[1::2]):
        ours, theirs = (read_features(place / name).frames for place in both)
        if not np.allclose(ours, theirs, rtol=0, atol=0.01):
            raise FailedError(f"the features of {name} differ")
    means = [np.sort(load_models([place / "hmmdefs"]).means[:, 0]) for place in both]
    if means[0].shape != means[1].shape or np.abs(means[0] - means[1]).mean() > 0.01:
        raise FailedError("the re-estimated means differ")
    words = [re.findall(r"(?m)^\d+ \d+ (\S+)", (place / "rec.mlf").read_text()) for place in both]
    if not words[0] or words[0] != words[1]:
        raise FailedError("the recognised words differ")
    if (both[0] / "dict").read_text().split() != (both[1] / "dict").read_text().split():
        raise FailedError("the dictionaries differ")
