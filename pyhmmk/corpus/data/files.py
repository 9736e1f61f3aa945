"""Telling what a data file holds, and reading its samples."""

from __future__ import annotations

import os
import re
import sys
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.failures import attempt
from pyhmmk.errors import InputError, blaming
from pyhmmk.files.audio_marks import AUDIO_SUFFIXES, MARK_BYTES, container_of
from pyhmmk.files.reading import open_input, plain_suffix
from pyhmmk.formats.arrays.numpy_files import read_npy_sequence
from pyhmmk.formats.feature_file import AudioFileError, Features, read_features
from pyhmmk.formats.pen.files import is_pen_file, read_ink
from pyhmmk.formats.pen.ink import Ink
from pyhmmk.formats.sound.files import audio_rate, read_mixed
from pyhmmk.formats.tables.manifests import Span
from pyhmmk.formats.tables.sheets import Sheet, read_sheet
from pyhmmk.formats.tables.time_series import is_ucr_table, read_time_series
from pyhmmk.formats.tables.workbooks import WORKBOOK_MARKS
from pyhmmk.model.arrays import LARGEST_VALUE, Doubles, Floats

SUFFIXES = {
    "htk": "htk mfc mfcc plp fbk fbank fea feat usr lpc",
    "sheet": "csv tsv tab",
    "npy": "npy",
    "ts": "ts arff",
    "pen": "inkml unipen unp",
    "workbook": "xlsx xlsm xls ods",
}
FORMATS = {f".{suffix}": name for name, text in SUFFIXES.items() for suffix in text.split()}
FORMATS |= dict.fromkeys(AUDIO_SUFFIXES, "audio")
SERIES_START = re.compile(rb"^@(problemName|relation)\s", re.IGNORECASE | re.MULTILINE)
HEAD_BYTES = 1 << 16
STRAY = re.compile(
    r"\..*|~\$.*|.*~|__macosx|__pycache__|@eadir|icon\r|thumbs\.db|desktop\.ini|.*:zone\.identifier"
    r"|(readme|license|licence|copying)(\.(txt|md|rst|pdf|html))?",
    re.IGNORECASE,
)


class Recording(NamedTuple):
    """Audio that has been checked, but is read only when needed."""

    path: str
    rate_hz: float
    is_htk: bool = False
    held: Floats | None = None  # from a pipe, which cannot be read again
    span: Span | None = None  # in seconds

    def samples(self) -> Floats:
        """Those of its span, in which there must be something to hear."""
        bounds = np.clip(np.multiply(self.span or (0, np.inf), self.rate_hz), 0, 2.0**62)
        start, stop = (round(bound) for bound in bounds) if self.span else (0, sys.maxsize)
        if self.held is None and not self.is_htk:
            samples, end = read_mixed(self.path, start, stop)
        else:
            whole = read_features(self.path).frames[:, 0] if self.held is None else self.held
            samples, end = whole[start:stop], len(whole)
        with blaming(f"{self.path}#{self.span}" if self.span else self.path):
            if self.span:
                self.span.check(0, end / self.rate_hz, "seconds")
            if not len(samples):
                raise InputError("the recording is empty: it has no samples")
            # A muted input may still be dithered by one step of 16 bits.
            if (spread := np.ptp(samples)) == 0 or (spread <= 2 and not (samples % 1).any()):
                raise InputError("the recording is silent; check the microphone, or leave it out")
        return samples


Contents = Recording | Features | Sheet | Ink


class Sample(NamedTuple):
    name: str  # the file's path; "path#3" for the third sample of several
    contents: Contents
    label: str = ""
    group: str = ""


def kind_of(contents: Contents) -> str:
    return {Recording: "audio", Features: "HTK", Sheet: "table", Ink: "pen"}[type(contents)]


def data_format(path: str) -> str | None:
    """A value of `FORMATS`, or None if neither the name nor the first bytes show one."""
    found = FORMATS.get(plain_suffix(path))
    with suppress(InputError, OSError):  # reading it will name the fault
        if found in (None, "sheet") and is_ucr_table(path):
            return "ts"
        if found == "ts" and container_of(_start(path, MARK_BYTES)) == "mpegts":
            return "audio"
        return found or _format_by_contents(path)
    return found


def _format_by_contents(path: str) -> str | None:
    start = _start(path, HEAD_BYTES)
    with suppress(InputError):
        read_features(path)
        return "htk"
    if container_of(start[:MARK_BYTES]):
        return "audio"
    return "ts" if SERIES_START.search(start) else "pen" if is_pen_file(path) else None


def _start(path: str, n_bytes: int) -> bytes:
    with open_input(path) as stream:
        return stream.read(n_bytes)


def read_samples(path: str, format: str | None) -> list[Sample]:
    """A file of no known format is read as a table, unless it is binary."""
    if format in ("pen", "ts"):
        if format == "pen":
            found = [Sample(path, ink, ink.label, ink.writer) for ink in read_ink(path)]
        else:
            found = [Sample(path, Sheet(case), label) for case, label in read_time_series(path)]
        if len(found) > 1:
            found = [sample._replace(name=f"{path}#{n}") for n, sample in enumerate(found, 1)]
        for sample in found:
            if isinstance(sample.contents, Sheet):
                check_values(sample.contents.values, sample.name)
        return found
    if format == "npy":
        return [Sample(path, Sheet(check_values(read_npy_sequence(path), path)))]
    if format in ("audio", "htk"):
        signal = _signal(path, format)
        if isinstance(signal, Recording) and not os.path.isfile(path):
            signal = signal._replace(held=signal.samples())
        return [Sample(path, signal)]
    if format is None and _is_binary(path):
        raise InputError(
            f"{path}: damaged, or of no format that can be read; "
            "use audio, CSV, .npy, .ts, .arff, HTK or pen files"
        )
    return [Sample(path, read_sheet(path))]


def check_values(values: Doubles, name: str) -> Doubles:
    for frame, column in np.argwhere(~(abs(values) <= LARGEST_VALUE))[:1]:
        raise InputError(
            f"{name}: frame {frame}, column {column} is {values[frame, column]}; "
            f"values must be finite and within {LARGEST_VALUE:g}"
        )
    return values


def _is_binary(path: str) -> bool:
    start = _start(path, 256)
    return b"\0" in start and not start.startswith((b"\xff\xfe", b"\xfe\xff", *WORKBOOK_MARKS))


def _signal(path: str, format: str) -> Recording | Features:
    """Corpora in the HTK tradition keep audio and features under each other's extensions."""
    if format == "audio":
        try:
            return _recording(path)
        except InputError as error:
            if isinstance(attempt(read_features, path), InputError):
                raise error from None
    try:
        features = read_features(path)
    except AudioFileError:
        return _recording(path)
    if features.kind.base == "WAVEFORM":
        return Recording(path, _rate_hz(path, 1e7 / features.period_100ns), is_htk=True)
    if not len(features.frames):
        raise InputError(f"{path}: it has no frames")
    check_values(features.frames.astype(np.float64), path)
    return features


def _recording(path: str) -> Recording:
    return Recording(path, _rate_hz(path, audio_rate(path)))


def _rate_hz(path: str, exact_hz: float) -> int:
    if not 1000 <= (rate_hz := round(exact_hz)) <= 1e6:
        raise InputError(f"{path}: its rate of {rate_hz} Hz is not audio's; save it as .npy or CSV")
    return rate_hz
