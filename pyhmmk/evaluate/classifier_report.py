"""A classifier's results as one HTML page: its training, confusions, margins and mistakes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyhmmk.formats.files import PathLike
from pyhmmk.model.arrays import Doubles
from pyhmmk.train.trained import Frames, TrainedClassifier


class Outcome(NamedTuple):
    """How a classifier did on some labelled samples."""

    title: str
    description: str  # which data this is: held-out training data, or a test set
    names: list[str]
    sequences: Sequence[Frames]
    targets: NDArray[np.integer[Any]]  # class numbers
    scores: Doubles  # (samples, classes) log scores
    ml_scores: Doubles | None = None
    traces: Sequence[Sequence[Frames]] | None = None  # each sample's pen strokes, y upwards


def write_classifier_report(path: PathLike, trained: TrainedClassifier, outcome: Outcome) -> None:
    raise NotImplementedError
