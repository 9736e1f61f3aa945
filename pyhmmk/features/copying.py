"""HCopy's job: load, cut, join and store."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pyhmmk.errors import InputError, blaming, listing
from pyhmmk.features.excerpts import Cut, Excerpt, excerpt, joined
from pyhmmk.features.loader import WAVEFORM, FeatureLoader
from pyhmmk.files import kinds as file_kinds
from pyhmmk.files.guard import check_kind, will_read, will_write, will_write_each
from pyhmmk.files.kinds import Kind
from pyhmmk.files.writing import write_bytes
from pyhmmk.formats.config import Config
from pyhmmk.formats.feature_file import HEADER_BYTES, encode_features
from pyhmmk.formats.labels import Transcription
from pyhmmk.formats.script import ScriptEntry
from pyhmmk.model.kinds import ParameterKind


class CopyJob(NamedTuple):
    sources: list[ScriptEntry]
    target: str


class Form(NamedTuple):
    format: str
    kind: ParameterKind
    period_100ns: float


class Copied(NamedTuple):
    labels: Transcription
    conversions: list[tuple[Form, Form]]  # each source, before and after


class Copier:
    """Threads may share one."""

    def __init__(
        self, config: Config, cut: Cut, labels_of: Callable[[str], Transcription] | None = None
    ) -> None:
        self._loader, self._cut, self._labels_of = FeatureLoader(config), cut, labels_of
        kind = ParameterKind.parse(config.text("TARGETKIND", "ANON"))
        if kind.has("N"):
            raise config.invalid("TARGETKIND", "without _N, which is only for loading")
        self._as_symbols = config.boolean("SAVEASVQ", False) or kind.base == "DISCRETE"
        self._compressed = (
            config.boolean("SAVECOMPRESSED", False) or kind.has("C") or kind.base == "IREFC"
        )
        self._crc = config.boolean("SAVEWITHCRC", True) or kind.has("K")
        self._big_endian = not config.boolean("NATURALWRITEORDER", False)
        self._format = config.text("TARGETFORMAT", "HTK").upper()
        if self._format not in ("HTK", "NOHEAD"):
            raise config.invalid("TARGETFORMAT", "a supported format (HTK, NOHEAD)")
        self.target_kinds = [file_kinds.FEATURES]  # what a target may hold already
        if kind.base in ("ANON", "WAVEFORM"):
            self.target_kinds.append(file_kinds.WAVEFORM)
        if self._format == "NOHEAD":
            self.target_kinds.append(file_kinds.BINARY)

    def copy(self, job: CopyJob) -> Copied:
        pieces, conversions = zip(*map(self._piece, job.sources), strict=True)
        with blaming(job.target):
            features, labels, _ = joined(pieces)
            if self._format == "NOHEAD" and features.kind != WAVEFORM:
                raise InputError(f"TARGETFORMAT = NOHEAD is for audio, not {features.kind}")
            data = encode_features(
                features, compressed=self._compressed, crc=self._crc, big_endian=self._big_endian
            )
        write_bytes(job.target, data[HEADER_BYTES:] if self._format == "NOHEAD" else data)
        return Copied(labels, list(conversions))

    def _piece(self, entry: ScriptEntry) -> tuple[Excerpt, tuple[Form, Form]]:
        source = self._loader.read(entry)
        features = self._loader.converted(source, entry)
        if self._as_symbols:
            features = self._loader.quantised(features, entry)
        labels = self._labels_of(entry.logical) if self._labels_of else [[]]
        period = source.period_100ns if features.kind == WAVEFORM else features.period_100ns
        before = Form(source.format, source.kind, source.period_100ns)
        conversion = before, Form(self._format, features.kind, period)
        with blaming(entry.logical):
            return excerpt(Excerpt(features, labels, period), self._cut), conversion


def guard_jobs(jobs: Sequence[CopyJob], kinds: Sequence[Kind]) -> bool:
    """Refuse missing sources, and targets that would lose a file. A job may update its own source.

    Returns whether a target is also another file of the jobs, so each must run once and in order.
    """
    used: set[object] = set()
    targets: set[object] = set()
    inputs: list[str] = []
    missing: list[str] = []
    updates, is_ordered = set(), False
    for number, job in enumerate(jobs):
        target = _identity(job.target)
        for entry in job.sources:
            source = _identity(entry.path)
            is_ordered |= source in targets
            if source not in targets:
                (missing if isinstance(source, str) else inputs).append(entry.path)
            if source == target:
                updates.add(number)
            used.add(source)
        is_ordered |= target in used
        used.add(target)
        targets.add(target)
    if missing:
        raise InputError(f"no such file: {listing(dict.fromkeys(missing))}")
    will_read(inputs)
    for number, job in enumerate(jobs):
        if number in updates:
            check_kind(job.target, *kinds, file_kinds.WAVEFORM)
            will_write(job.target, source=job.target, updates=[job.target])
    will_write_each(
        ((_joined_name(job), job.target) for n, job in enumerate(jobs) if n not in updates), *kinds
    )
    return is_ordered


def _joined_name(job: CopyJob) -> str:
    return " + ".join(entry.stretch for entry in job.sources)


def _identity(path: str) -> tuple[int, int] | str:
    """The same for every name of a file. A string if there is no such file yet."""
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return os.path.abspath(path)
    return status.st_dev, status.st_ino
