"""The default classifier against MiniRocket, on fourteen small sets of the UCR and UEA archives."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import OUR_PROGRAMS, AbsentError, Ratio, Session, Table

from pyhmmk import HMMClassifier
from pyhmmk.formats.tables.time_series import read_time_series

HEADING = (
    "Set", "Accuracy", "MiniRocket's", "Confidence", "Command", "Fit", "MiniRocket's",
    "Predict", "MiniRocket's",
)  # fmt: skip


def split(path: Path) -> tuple[list[Any], Any]:
    sequences, labels = zip(*read_time_series(path), strict=True)
    return list(sequences), np.array(labels)


def padded(sequences: list[Any], length: int) -> Any:
    """MiniRocket takes series of one length, with time last."""
    return np.array(
        [np.pad(x[:length], ((0, max(length - len(x), 0)), (0, 0))).T for x in sequences]
    )


def figures(session: Session, train: Path, peer: Any) -> list[float]:
    """In the order of the heading; NaN for what is absent."""
    (X, y), (test, right) = split(train), split(Path(str(train).replace("_TRAIN", "_TEST")))
    ours, line = HMMClassifier(n_jobs=1), f"pyhmmk train {train} -o {train.stem}"
    jobs: dict[str, Any] = {
        "command": partial(session.call, OUR_PROGRAMS, line),
        "fit": partial(ours.fit, X, y),
        "predict": partial(ours.predict, test),
    }
    accuracy = np.nan
    if peer:
        theirs, length = peer.MiniRocketClassifier(random_state=0), max(map(len, X + test))
        arrays = padded(X, length), padded(test, length)
        jobs["its fit"] = partial(theirs.fit, arrays[0], y)
        jobs["its predict"] = partial(theirs.predict, arrays[1])
        jobs["its fit"]()  # Numba compiles
        accuracy = 100 * (theirs.predict(arrays[1]) == right).mean()
    seconds = session.medians(jobs)
    confidence = 100 * ours.predict_proba(test).max(axis=1).mean()
    order = "command", "fit", "its fit", "predict", "its predict"
    times = [seconds.get(name, np.nan) for name in order]
    return [100 * ours.score(test, right), accuracy, confidence, *times]


def cells(name: str, values: Any) -> list[str]:
    formats = [".1f"] * 3 + [".2f"] * 5
    pairs = zip(values, formats, strict=True)
    return [name, *("" if np.isnan(value) else format(value, spec) for value, spec in pairs)]


def run(session: Session) -> Table:
    session = session.within("classifier").at_most(3)
    session.unpack("series-panel/series-panel.tar.xz")
    caption = "Accuracy and mean confidence in percent; CPU seconds on one thread."
    try:
        peer = session.peer_module("aeon.classification.convolution_based")
    except AbsentError as reason:
        peer, caption = None, f"{caption} MiniRocket is absent: {reason}."
    files = sorted(session.folder.glob("*/*_TRAIN.ts"), key=lambda path: path.stat().st_size)
    files = sorted(files[:2] if session.is_quick else files)
    table = np.array([figures(session, path, peer) for path in files])
    totals = [*table[:, :3].mean(axis=0), *table[:, 3:].sum(axis=0)]
    names = [path.stem.removesuffix("_TRAIN") for path in files]
    rows = [*map(cells, names, table), cells("Mean; total", totals)]
    ratios = [
        Ratio("Fitting series", "MiniRocket", totals[5] / totals[4]),
        Ratio("Classifying series", "MiniRocket", totals[7] / totals[6]),
    ]
    return Table(caption, HEADING, rows, ratios if peer else ())
