"""Which files a data path stands for: itself, those in a folder, or those in a manifest."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import NamedTuple
from unicodedata import normalize

from pyhmmk.corpus.data.files import STRAY, Sample, data_format, read_samples
from pyhmmk.corpus.failures import attempt
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.files.audio_marks import MEDIA_SUFFIXES
from pyhmmk.files.guard import is_earlier_output
from pyhmmk.files.names import slashed
from pyhmmk.files.reading import plain_suffix
from pyhmmk.formats.native.model_documents import FORMATS
from pyhmmk.formats.pen.files import pen_format
from pyhmmk.formats.pen.unipen_includes import included_files
from pyhmmk.formats.tables.cells import read_rows
from pyhmmk.formats.tables.manifests import NotManifestError, Span, read_manifest
from pyhmmk.formats.tables.sheets import Sheet
from pyhmmk.formats.tables.time_series import is_ucr_table

PLAIN_SUFFIXES = ("", ".txt", ".dat", ".log", ".asc")  # either tables or notes
# The archives give each set in several forms, and each dimension again in a file of its own.
SERIES_FORMS = (".ts", ".arff", ".tsv", ".txt", ".csv", "")
DIMENSION = re.compile(r"Dimension\d+(?=_(TRAIN|TEST)$)")


class DataFile(NamedTuple):
    """A file to read, and what its folder or manifest says of it."""

    path: str
    format: str | None
    label: str = ""
    group: str = ""
    listed_at: str = ""  # the manifest and line
    span: Span | None = None

    def read(self) -> list[Sample]:
        if self.listed_at and not os.path.exists(self.path):
            raise InputError(f"{self.listed_at}: there is no file {self.path}")
        return read_samples(self.path, self.format)


def find_sources(path: str, labelled: bool) -> list[DataFile]:
    if os.path.isdir(path):
        return _folder_sources(path, labelled)
    os.stat(path)
    format = data_format(path)
    is_plain = format is None and plain_suffix(path) in (*PLAIN_SUFFIXES, ".scp")
    if format in ("sheet", "workbook") or is_plain:
        try:
            entries = read_manifest(path)
        except NotManifestError:
            if labelled and not is_ucr_table(path, is_labelled=True):
                raise
            format = "ts" if labelled else format
        except InputError:
            if labelled or not isinstance(attempt(lambda p: read_rows(p, len), path), InputError):
                raise  # a fault of the manifest's own, not of a table that is to be data
        else:
            return [
                DataFile(file, data_format(file), label, group, f"{path}, line {line}", span)
                for file, label, group, line, span in entries
            ]
    return [DataFile(path, format)]


def _files(folder: str) -> Iterator[tuple[str, str]]:
    """Each file that is not a stray, and the subfolder of `folder` that it lies under."""
    pending = [(folder, "", frozenset[str]())]
    while pending:
        path, label, above = pending.pop()
        if not os.path.isdir(path):
            if not is_earlier_output(path):
                yield path, label
        # `above` ends a loop of links.
        elif (real := os.path.realpath(path)) not in above and not _is_output(path, bool(above)):
            for name in sorted(os.listdir(path), key=lambda x: normalize("NFC", x), reverse=True):
                child = slashed(os.path.join(path, name))
                if not STRAY.fullmatch(name):
                    subfolder = name if os.path.isdir(child) else ""
                    pending.append((child, label or subfolder, above | {real}))


def _is_output(folder: str, is_nested: bool) -> bool:
    """A model, or features that were made from the data around them."""
    marks = [*FORMATS, *["front-end.json"] * is_nested]
    return any(os.path.exists(os.path.join(folder, name)) for name in marks)


def _folder_sources(folder: str, labelled: bool) -> list[DataFile]:
    # Opening a named pipe that lies in a folder would wait for ever.
    paths = [(p, label) for p, label in _files(folder) if os.path.isfile(p) or os.path.islink(p)]
    files = _without_included([DataFile(path, data_format(path), label) for path, label in paths])
    # Pen and .ts files carry their own labels, so they need no subfolder.
    needs_subfolder = labelled and any(source.label for source in files)
    files_in_place = [
        s for s in files if s.label or not needs_subfolder or s.format in ("pen", "ts")
    ]
    known = _without_copies([s for s in files_in_place if s.format not in (None, "workbook")])
    # A manifest may lie among the files that it lists.
    has_others = any(source.format != "sheet" for source in known)
    sheets = (s for s in files if s.format == "sheet" and (has_others or not s.label))
    manifests = {s.path for s in sheets if _is_manifest(s.path)}
    known = [source for source in known if source.path not in manifests]
    formats = {source.format for source in known}
    plain = [s for s in files_in_place if not s.format and plain_suffix(s.path) in PLAIN_SUFFIXES]
    tables = _tables_among(plain, bool(known)) if formats <= {"sheet"} else []
    books = (s for s in files_in_place if s.format == "workbook")
    used = {*known, *tables} or {s for s in books if not _is_manifest(s.path)}
    if not used:
        raise InputError(f"{folder}: it holds no audio, CSV, .npy, .ts, .arff, HTK or pen files")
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


def _without_included(files: list[DataFile]) -> list[DataFile]:
    """A UNIPEN file that another includes is a part of that one."""
    pens = [s.path for s in files if s.format == "pen" and attempt(pen_format, s.path) == "unipen"]
    found = (attempt(included_files, path) for path in pens)
    parts = {os.path.realpath(part) for paths in found if isinstance(paths, list) for part in paths}
    return [s for s in files if os.path.realpath(s.path) not in parts] if parts else files


def _without_copies(known: list[DataFile]) -> list[DataFile]:
    """Leave out the videos beside other data, and all forms of a recording or a set but one."""
    media = {s for s in known if plain_suffix(s.path) in MEDIA_SUFFIXES}
    others = [source for source in known if source not in media]
    rest = (s for s in others if s.format != "audio")
    if media and any(s.format != "sheet" or not _is_manifest(s.path) for s in rest):
        known, media = others, set()
    stems = {_stem(source.path) for source in others}
    series = [s for s in known if s.format == "ts" and plain_suffix(s.path) in SERIES_FORMS]
    series.sort(key=lambda source: SERIES_FORMS.index(plain_suffix(source.path)))
    best = {_stem(source.path): source for source in reversed(series)}
    copies = {s for s in media if _stem(s.path) in stems}
    copies |= {s for s in series if best.get(DIMENSION.sub("", _stem(s.path)), s) != s}
    return [source for source in known if source not in copies]


def _stem(path: str) -> str:
    return path[: path.lower().rfind(suffix)] if (suffix := plain_suffix(path)) else path


def _tables_among(plain: list[DataFile], has_others: bool) -> list[DataFile]:
    """Text files are the data if nothing else is. Beside CSV files, only those that read are."""
    if not has_others:
        return plain
    read = (attempt(DataFile.read, source) for source in plain)
    return [s for s, outcome in zip(plain, read, strict=True) if _is_series(outcome)]


def _is_series(outcome: list[Sample] | InputError) -> bool:
    """A note with a number in it can pass for a table of one row."""
    return isinstance(outcome, list) and all(
        not isinstance(sample.contents, Sheet) or len(sample.contents.values) > 1
        for sample in outcome
    )


def _is_manifest(path: str) -> bool:
    return isinstance(attempt(read_manifest, path), list)
