"""The frames of feature files as sentences, and timed labels as their tags."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from pyhmmk.corpus.label_finder import LabelFinder
from pyhmmk.errors import InputError
from pyhmmk.features.loader import FeatureLoader
from pyhmmk.formats.config import Config
from pyhmmk.formats.feature_file import Features
from pyhmmk.formats.labels import Label
from pyhmmk.formats.script import ScriptEntry
from pyhmmk.model.arrays import Floats


def load_frames(entries: Sequence[ScriptEntry], config: Config, kind: str = "") -> list[Features]:
    """All must be of one parameter kind: this one, if it is given."""
    loader = FeatureLoader(config)
    loaded = [loader.load(entry) for entry in entries]
    for entry, features in zip(entries, loaded, strict=True):
        if features.kind.base in ("WAVEFORM", "DISCRETE"):
            raise InputError(f"{entry.path} is {features.kind}, not vectors; set TARGETKIND")
        if kind_name(features) != (kind := kind or kind_name(features)):
            raise InputError(f"{entry.path} is {kind_name(features)}, not {kind}; check TARGETKIND")
    return loaded


def kind_name(features: Features) -> str:
    return str(features.kind.without("CK"))


def labelled_frames(
    entries: Sequence[ScriptEntry], loaded: Sequence[Features], finder: LabelFinder
) -> tuple[list[Floats], list[list[str]]]:
    """Runs of labelled frames, and their tags. A frame takes the label that holds its middle."""
    finder.check([entry.logical for entry in entries])
    sentences, tags = [], []
    for entry, (frames, period, _) in zip(entries, loaded, strict=True):
        labels, owners = finder.find(entry.logical), np.full(len(frames), -1)
        middles = (np.arange(len(frames)) + 0.5) * period
        for number, label in enumerate(labels):
            if label.start is None or label.end is None:
                raise InputError(
                    f"{finder.label_name(entry.logical)}: {label.name} needs a start and an end; "
                    "HVite -a can find them"
                )
            first, stop = np.searchsorted(middles, [float(label.start), float(label.end)])
            owners[first:stop] = number
        edges = np.flatnonzero(np.diff(owners >= 0, prepend=False, append=False))
        if not len(edges):
            raise InputError(f"{entry.path}: no label covers a frame; times count 100 ns")
        for first, stop in edges.reshape(-1, 2):
            sentences.append(frames[first:stop])
            tags.append([labels[number].name for number in owners[first:stop]])
    return sentences, tags


def timed_labels(tags: Sequence[str], period_100ns: int) -> list[Label]:
    """A label for each run of frames with one tag."""
    labels, start = [], 0
    for tag, run in groupby(tags):
        end = start + len(list(run)) * period_100ns
        labels.append(Label(tag, start, end))
        start = end
    return labels
