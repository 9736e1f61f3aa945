"""Telling what a data file holds, and reading its samples."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple, TypeVar

import numpy as np

from pyhmmk.errors import InputError, listing
from pyhmmk.formats.audio import read_audio
from pyhmmk.formats.feature_file import AUDIO_MARKS, AudioFileError, Features, read_features
from pyhmmk.formats.numpy_files import read_npy_sequence
from pyhmmk.formats.pen.files import is_pen_file, read_ink
from pyhmmk.formats.pen.ink import Ink
from pyhmmk.formats.sheets import Sheet, read_sheet
from pyhmmk.formats.text import plain_suffix
from pyhmmk.formats.time_series import read_time_series
from pyhmmk.model.arrays import LARGEST_VALUE, Doubles, Floats

SUFFIXES = {
    "audio": "wav wave flac ogg oga opus mp3 aif aiff aifc au snd caf sph nist w64 rf64",
    "htk": "htk mfc mfcc plp fbk fbank fea feat usr lpc",
    "sheet": "csv tsv tab",
    "npy": "npy",
    "ts": "ts",
    "pen": "inkml unipen",
}
FORMATS = {f".{suffix}": name for name, text in SUFFIXES.items() for suffix in text.split()}
STRAY = re.compile(
    r"\..*|~\$.*|.*~|__macosx|__pycache__|@eadir|icon\r|thumbs\.db|desktop\.ini|.*:zone\.identifier"
    r"|(readme|license|licence|copying)(\.(txt|md|rst|pdf|html))?",
    re.IGNORECASE,
)
Item = TypeVar("Item")
Result = TypeVar("Result")


class Recording(NamedTuple):
    """Audio that has been checked, but is read only when needed."""

    path: str
    rate_hz: float
    is_htk: bool = False

    def samples(self) -> Floats:
        if self.is_htk:
            return read_features(self.path).frames[:, 0]
        return read_audio(self.path).samples


Contents = Recording | Features | Sheet | Ink


class Sample(NamedTuple):
    name: str  # the file's path; "path#3" for the third sample of several
    contents: Contents
    label: str = ""
    group: str = ""


def kind_of(contents: Contents) -> str:
    return {Recording: "audio", Features: "HTK", Sheet: "table", Ink: "pen"}[type(contents)]


def data_format(path: str) -> str | None:
    """A key of `SUFFIXES`, or None if neither the name nor the first bytes show one."""
    if found := FORMATS.get(plain_suffix(path)):
        return found
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as stream:
        start = stream.read(12)
    if start[:4] in AUDIO_MARKS and start[8:] not in (b"WEBP", b"AVI "):
        return "audio"
    with suppress(InputError):
        read_features(path)
        return "htk"
    return "pen" if is_pen_file(path) else None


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
        return [Sample(path, _signal(path, format))]
    if format is None and _is_binary(path):
        raise InputError(
            f"{path}: damaged, or of no format that can be read; "
            "use WAV, FLAC, MP3, CSV, .npy, .ts, HTK or pen files"
        )
    return [Sample(path, read_sheet(path))]


def check_values(values: Doubles, name: str) -> Doubles:
    for frame, column in np.argwhere(~(abs(values) <= LARGEST_VALUE))[:1]:
        raise InputError(
            f"{name}: frame {frame}, column {column} is {values[frame, column]}; "
            f"values must be finite and within {LARGEST_VALUE:g}"
        )
    return values


def attempt(function: Callable[[Item], Result], item: Item) -> Result | InputError:
    try:
        return function(item)
    except InputError as error:
        return error
    except OSError as error:
        return InputError(f"{error.filename}: {error.strerror or error}")


def all_or_faults(outcomes: Iterable[Result | InputError]) -> list[Result]:
    """The results of `attempt`, or one error that lists every fault."""
    every = list(outcomes)
    if faults := [str(outcome) for outcome in every if isinstance(outcome, InputError)]:
        head = f"{len(faults)} inputs cannot be used:\n  " if len(faults) > 1 else ""
        raise InputError(head + listing(faults, "\n  "))
    return [outcome for outcome in every if not isinstance(outcome, InputError)]


def _is_binary(path: str) -> bool:
    with open(path, "rb") as stream:
        start = stream.read(256)
    is_packed_or_utf16 = start.startswith((b"\x1f\x8b", b"\xfd7zXZ", b"\xff\xfe", b"\xfe\xff"))
    return b"\0" in start and not is_packed_or_utf16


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
        return Recording(path, _rate_hz(path, features.period_100ns), is_htk=True)
    if not len(features.frames):
        raise InputError(f"{path}: it has no frames")
    check_values(features.frames.astype(np.float64), path)
    return features


def _recording(path: str) -> Recording:
    try:
        audio = read_audio(path, 0, 0)
    except InputError:  # perhaps it only has no first sample
        audio = read_audio(path)
    return Recording(path, _rate_hz(path, audio.period_100ns))


def _rate_hz(path: str, period_100ns: float) -> int:
    if not 1000 <= (rate_hz := round(1e7 / period_100ns) if period_100ns else 0) <= 1e6:
        raise InputError(f"{path}: its rate of {rate_hz} Hz is not audio's; save it as .npy or CSV")
    return rate_hz
