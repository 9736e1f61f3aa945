"""A prepared data set as files for the HTK-named tools."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

import numpy as np

from pyhmmk.corpus.datasets import Dataset
from pyhmmk.corpus.preparation import Preparation
from pyhmmk.errors import InputError, warn
from pyhmmk.features.views import Frames
from pyhmmk.files.guard import will_fill, will_write
from pyhmmk.files.kinds import document
from pyhmmk.files.names import DEVICE, below_shared_folder
from pyhmmk.files.writing import together
from pyhmmk.formats.feature_file import Features, write_features
from pyhmmk.formats.htk_text import write_lines
from pyhmmk.formats.labels import Label
from pyhmmk.formats.mlf import write_mlf
from pyhmmk.formats.native.documents import read_document, write_document
from pyhmmk.formats.tables.writing import write_table

FRONT_END_FILE = "front-end.json"
FORMAT, VERSION = "pyhmmk front end", 2
OWN_FILES = ("features.scp", "labels.mlf", "groups.tsv")
LONGEST_STEM = 100
MOST_ROUNDING = 0.01  # of a column's deviation


def read_front_end(folder: str) -> Preparation:
    path = os.path.join(folder, FRONT_END_FILE) if os.path.isdir(folder) else folder
    fields = read_document(path, FORMAT, VERSION)
    try:
        return Preparation.from_dict(fields)
    except InputError as error:
        raise InputError(f"{path} is damaged: {error}") from None


def will_write_feature_folder(folder: str, dataset: Dataset) -> list[str]:
    """The feature files' paths."""
    if re.search(r'["=*?\n]', folder := os.path.abspath(folder)):
        raise InputError(f'{folder}: a script file cannot name a folder with ", =, * or ? in it')
    names = [os.path.join("features", f"{stem}.htk") for stem in _unique_stems(dataset.names)]
    files, mark = [*OWN_FILES, *names], os.path.join(folder, FRONT_END_FILE)
    will_write(mark, document(FORMAT), source=mark)
    will_fill(folder, files, files if os.path.isfile(mark) else ())
    return [os.path.join(folder, name) for name in names]


@together()
def write_feature_folder(
    folder: str,
    dataset: Dataset,
    preparation: Preparation,
    sequences: Sequence[Frames],
    transcripts: Sequence[Sequence[str]] = (),
) -> None:
    """A folder written before is brought up to date. Nobody else's files are overwritten.

    `transcripts` has several labels for each sample, in place of the data set's one.
    """
    folder = os.path.abspath(folder)
    paths = will_write_feature_folder(folder, dataset)
    stems = _unique_stems(dataset.names)
    _check_precision(sequences)
    script = [f'"{path}"' if re.search(r"\s", path) else path for path in paths]
    write_lines(os.path.join(folder, "features.scp"), script)
    period, kind = preparation.period_100ns, preparation.kind
    for path, frames in zip(paths, sequences, strict=True):
        write_features(path, Features(frames.astype(np.float32), period, kind))
    labelled = zip(stems, transcripts or [[x] * bool(x) for x in dataset.labels], strict=True)
    entries = ((f"*/{stem}.lab", [list(map(Label, names))]) for stem, names in labelled if names)
    write_mlf(os.path.join(folder, "labels.mlf"), entries)
    rows = zip(paths, dataset.labels, dataset.groups or [""] * len(paths), strict=True)
    write_table(os.path.join(folder, "groups.tsv"), [("file", "label", "group"), *rows])
    write_document(os.path.join(folder, FRONT_END_FILE), FORMAT, VERSION, preparation.to_dict())


def _unique_stems(names: Sequence[str]) -> list[str]:
    """Each sample's path below the folder that all share, in characters that are safe anywhere."""
    stems, counts = [], dict[str, int]()
    for path in below_shared_folder(names):
        stem = path if re.search(r"#\d+$|(?i:\.xml)#", path) else os.path.splitext(path)[0]
        stem = re.sub(r"[^A-Za-z0-9_]+", "_", stem)[-LONGEST_STEM:]
        stem += "_" * bool(re.match(DEVICE, stem))
        count = counts[stem.lower()] = counts.get(stem.lower(), 0) + 1
        stems.append(stem if count == 1 else f"{stem}-{count}")
    return stems


def _check_precision(sequences: Sequence[Frames]) -> None:
    if sequences[0].dtype == np.float64:
        frames = np.concatenate(sequences)
        rounding = (frames - frames.astype(np.float32)).std(axis=0)
        if (rounding > MOST_ROUNDING * frames.std(axis=0) + 1e-12 * abs(frames[0])).any():
            warn("HTK's 32-bit numbers blur values this far from 0; --whiten centres them first")
