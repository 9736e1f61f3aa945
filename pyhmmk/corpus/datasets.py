"""A user's own data, in any of the forms that docs/data.md describes."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from unicodedata import normalize

from pyhmmk.corpus.data_files import (
    STRAY,
    Contents,
    Sample,
    all_or_faults,
    attempt,
    data_format,
    kind_of,
    read_samples,
)
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.formats.manifests import NotManifestError, read_manifest
from pyhmmk.formats.sheets import Sheet
from pyhmmk.formats.text import plain_suffix

PLAIN_SUFFIXES = ("", ".txt", ".dat", ".log", ".asc")  # either tables or notes


@dataclass(frozen=True, eq=False)
class Dataset:
    input: str  # "audio", "HTK", "table" or "pen"
    names: list[str]
    labels: list[str]  # "" where there is none
    groups: list[str] | None
    contents: list[Contents]

    def __len__(self) -> int:
        return len(self.names)


class Source(NamedTuple):
    """A file to read, and what its folder or manifest says of it."""

    path: str
    format: str | None
    label: str = ""
    group: str = ""
    is_listed: bool = False


def read_dataset(paths: Sequence[str], labelled: bool) -> Dataset:
    """Folders are read in sorted order; the paths and a manifest's rows keep their own.

    If `labelled`, every sample needs a label. Otherwise labels are kept where there are any.
    """
    found = all_or_faults(attempt(lambda p: _sources(os.fspath(p), labelled), p) for p in paths)
    sources = [source for group in found for source in group]
    if labelled:
        _check_repeats(sources)
    samples = [x for group in all_or_faults(attempt(_read, s) for s in sources) for x in group]
    if not samples:
        raise InputError("no data was given")
    examples = {kind_of(sample.contents): sample.name for sample in reversed(samples)}
    if len(examples) > 1:
        described = listing(f"{kind} ({name})" for kind, name in sorted(examples.items()))
        raise InputError(f"the data mixes kinds of input: {described}; one model takes one kind")
    if labelled and (bare := [sample.name for sample in samples if not sample.label]):
        raise InputError(
            "give the parent folder, with a subfolder for each class, or a CSV manifest of path "
            f"and label; there is no label for {listing(bare)}"
        )
    groups = [normalize("NFC", sample.group) for sample in samples]
    if labelled and any(groups) and not all(groups):
        bare = [sample.name for sample in samples if not sample.group]
        warn(f"no group for {listing(bare)}; these count as one group")
    return Dataset(
        next(iter(examples)),
        [sample.name for sample in samples],
        [normalize("NFC", sample.label) for sample in samples],
        groups if any(groups) else None,
        [sample.contents for sample in samples],
    )


def _read(source: Source) -> list[Sample]:
    samples = read_samples(source.path, source.format)
    own_labels = {sample.label for sample in samples}
    if len(own_labels) > 1 and source.is_listed and source.label:
        raise InputError(f"{source.path}: it holds several classes, so leave its label empty")
    label = "" if len(own_labels) > 1 else source.label
    return [s._replace(label=label or s.label, group=source.group or s.group) for s in samples]


def _check_repeats(sources: list[Source]) -> None:
    """A file that is there twice could fall on both sides of a held-out split."""
    counts = Counter(os.path.abspath(source.path) for source in sources)
    if repeated := [path for path, count in counts.items() if count > 1]:
        raise InputError(f"given more than once: {listing(repeated)}; keep one of each")


def _sources(path: str, labelled: bool) -> list[Source]:
    if os.path.isdir(path):
        return _folder_sources(path, labelled)
    os.stat(path)
    format = data_format(path)
    if format == "sheet" or (format is None and plain_suffix(path) in (*PLAIN_SUFFIXES, ".scp")):
        try:
            entries = read_manifest(path)
        except NotManifestError:
            if labelled:
                raise
        else:
            all_or_faults(
                InputError(f"{path}, line {entry.line}: there is no file {entry.path}")
                for entry in entries
                if not os.path.isfile(entry.path)
            )
            return [Source(e.path, data_format(e.path), e.label, e.group, True) for e in entries]
    return [Source(path, format)]


def _files(folder: str) -> Iterator[tuple[str, str]]:
    """Each file that is not a stray, and the subfolder of `folder` that it lies under."""
    pending = [(folder, "", frozenset[str]())]
    while pending:
        path, label, above = pending.pop()
        if not os.path.isdir(path):
            yield path, label
        # `above` ends a loop of links.
        elif (real := os.path.realpath(path)) not in above and not _is_model(path):
            for name in sorted(os.listdir(path), key=lambda x: normalize("NFC", x), reverse=True):
                child = os.path.join(path, name)
                if not STRAY.fullmatch(name):
                    own = name if os.path.isdir(child) else ""
                    pending.append((child, label or own, above | {real}))


def _is_model(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, "classifier.json"))


def _folder_sources(folder: str, labelled: bool) -> list[Source]:
    files = [Source(path, data_format(path), label) for path, label in _files(folder)]
    # Pen and .ts files carry their own labels, so they need no subfolder.
    needs_subfolder = labelled and any(source.label for source in files)
    files_in_place = [
        s for s in files if s.label or not needs_subfolder or s.format in ("pen", "ts")
    ]
    known = [source for source in files_in_place if source.format]
    formats = {source.format for source in known}
    if formats - {"sheet"}:  # a manifest may lie among the files that it lists
        known = [s for s in known if s.format != "sheet" or not _is_manifest(s.path)]
        formats = {source.format for source in known}
    plain = [s for s in files_in_place if not s.format and plain_suffix(s.path) in PLAIN_SUFFIXES]
    tables = _tables_among(plain, bool(known)) if formats <= {"sheet"} else []
    used = {s for s in known + tables if s.label or s.format != "sheet" or not _is_manifest(s.path)}
    if not used:
        raise InputError(f"{folder}: it holds no audio, CSV, .npy, .ts, HTK or pen files")
    # A file with the extension of its HTK or pen neighbours is a damaged one of them.
    suffixes = {plain_suffix(s.path) for s in used if s.format} - {"", ".txt"}
    used |= {s for s in files_in_place if not s.format and plain_suffix(s.path) in suffixes}
    if passed := [source.path for source in files if source not in used]:
        warn(f"passed over files that are not data, or lie in no class's folder: {listing(passed)}")
    sources = [source for source in files if source in used]
    if labelled and (empty := {s.label for s in files} - {s.label for s in sources} - {""}):
        warn(
            f"{folder}: no data in the subfolders {listing(sorted(empty))}, so they are no classes"
        )
    return sources


def _tables_among(plain: list[Source], has_others: bool) -> list[Source]:
    """Text files are the data if nothing else is. Beside CSV files, only those that read are."""
    if not has_others:
        return plain
    read = (attempt(_read, source) for source in plain)
    return [s for s, outcome in zip(plain, read, strict=True) if _is_series(outcome)]


def _is_series(outcome: list[Sample] | InputError) -> bool:
    """A note with a number in it can pass for a table of one row."""
    return isinstance(outcome, list) and all(
        not isinstance(sample.contents, Sheet) or len(sample.contents.values) > 1
        for sample in outcome
    )


def _is_manifest(path: str) -> bool:
    return isinstance(attempt(read_manifest, path), list)
