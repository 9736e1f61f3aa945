"""Tables that list data files, each with its label and perhaps its group."""

from __future__ import annotations

import math
import os
import re
from functools import partial
from typing import NamedTuple

from pyhmmk.errors import InputError, listing, warn
from pyhmmk.files.guard import descriptor_of
from pyhmmk.files.names import slashed
from pyhmmk.formats.tables.cells import N_SAMPLED, Row, heading, read_rows
from pyhmmk.formats.tables.writing import FORMULA

HEADINGS = {  # for each role, the likeliest first
    "path": ("path", "filepath", "file", "filename", "fname", "audio", "wav", "recording"),
    "label": ("label", "class", "category", "target", "word", "y"),
    "group": ("group", "speaker", "writer", "subject", "participant", "user", "person"),
}
SECONDS = r"(times?)?(s|secs?|seconds|[(\[](s|secs?|seconds)[)\]])?"
BOUNDS = {"start": "t?start|begin|onset", "end": "t?end|stop|offset", "duration": "duration"}
OTHER_UNIT = re.compile(r"(start|begin|onset)(time)?\W?(ms|samples?|frames?|rows?|index|idx)\W?")
OVERRUN = 0.05  # of a file's length: an end may have been rounded up
FILE_NAME = re.compile(r"[^\t;|]*\.[a-z][a-z0-9]{1,4}", re.IGNORECASE)
CONTROL = re.compile(r"[\x00-\x1f\x7f]")


class Span(NamedTuple):
    """From `start` up to, but without, `end`. A bound that was left empty is infinite."""

    start: float
    end: float

    def __str__(self) -> str:
        return "-".join(f"{bound:.15g}" if math.isfinite(bound) else "" for bound in self)

    def check(self, first: float, end: float, unit: str) -> None:
        slack = OVERRUN * (end - first)
        is_outside = (not min(first, 0) <= x <= end + slack for x in self if math.isfinite(x))
        if self.start >= end or any(is_outside):
            raise InputError(
                f"the manifest's start and end lie outside its {unit}, {first:.15g} to {end:.15g}; "
                "mend them, or rename those columns to use the whole file"
            )


class Entry(NamedTuple):
    path: str
    label: str  # "" if there is none
    group: str
    line: int
    span: Span | None = None


class NotManifestError(InputError):
    """A table with no column of file names."""


def read_manifest(path: str) -> list[Entry]:
    """Without a header, the label and then the group are the columns beside the paths."""
    is_piped = descriptor_of(path) is not None or path == "/dev/stdin"
    folder = "" if is_piped else os.path.dirname(path)
    rows, _ = read_rows(path, partial(_merit, folder))
    shapes = {(len(row.cells), row.cell(0).isdecimal()) for row in rows[1:]}
    if rows and shapes == {(len(rows[0].cells) + 1, True)} and "path" in _roles(rows[0]):
        rows[0].cells.insert(0, "")  # R gives its column of row numbers no heading
    first, columns = _layout(rows, folder, path)
    entries = []
    for row in rows[first:]:
        if row.cells[0].startswith("#") and not _is_file(folder, row.cell(columns["path"])):
            continue
        if row.cells == rows[first - 1].cells and first:  # manifests joined end to end
            continue
        if len(row.cells) > len(rows[max(first - 1, 0)].cells) > max(columns.values()):
            raise InputError(
                f"{path}, line {row.line}: more cells than the first row has; "
                "put quotes round a name that holds the separator"
            )
        file, label, group = (_text(row.cell(columns[r])) if r in columns else "" for r in HEADINGS)
        if not file:
            raise InputError(f"{path}, line {row.line}: the path is empty")
        if CONTROL.search(label + group):
            raise InputError(
                f"{path}, line {row.line}: {(label + group)[:40]!r} holds a line break or a "
                "control character; remove it, or close the quotes"
            )
        span = _span(row, columns, path)
        entries.append(Entry(_located(folder, file), label, group, row.line, span))
    if not entries:
        raise InputError(f"{path}: it lists no files")
    return entries


def _span(row: Row, columns: dict[str, int], path: str) -> Span | None:
    cells = {role: cell for role in BOUNDS if role in columns and (cell := row.cell(columns[role]))}
    try:
        given = {role: float(cell.replace(",", ".")) for role, cell in cells.items()}
    except ValueError:
        given = {"start": math.nan}
    start = given.get("start", -math.inf)
    end = given.get("end", given.get("start", 0) + given.get("duration", math.inf))
    if not start < end:
        found = listing(f"{role} {cell!r}" for role, cell in cells.items())
        raise InputError(
            f"{path}, line {row.line}: {found} is no segment; give numbers with the start before "
            "the end, or rename the columns"
        )
    return Span(start, end) if given else None


def _text(cell: str) -> str:
    """Without the apostrophe by which `write_table` keeps text from being run as a formula."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell[1:]) else cell


def _located(folder: str, file: str) -> str:
    literal = slashed(os.path.join(folder, file))
    return literal if os.path.exists(literal) else os.path.join(folder, file.replace("\\", "/"))


def _is_file(folder: str, cell: str) -> bool:
    return os.path.isfile(_located(folder, cell))


def _path_merit(folder: str, cell: str) -> int:
    return 4 if _is_file(folder, cell) else int(bool(FILE_NAME.fullmatch(cell)))


def _merit(folder: str, cells: list[str]) -> float:
    return max(_path_merit(folder, cell) for cell in cells) * (1 + 0.1 * (len(cells) > 1))


def _roles(row: Row) -> dict[str, int]:
    names = [re.sub(r"[- ]", "", heading(cell)) for cell in row.cells]
    roles = {}
    for role, known in HEADINGS.items():
        spellings = (name + end for name in known for end in ("", "s", "name", "id"))
        if found := next((name for name in spellings if name in names), None):
            roles[role] = names.index(found)
    return roles


def _bounds(header: Row, path: str) -> dict[str, int]:
    found: dict[str, int] = {}
    for column, cell in enumerate(header.cells):
        name = re.sub(r"[- ]", "", heading(cell))
        if OTHER_UNIT.fullmatch(name):
            found.setdefault("other", column)
        for role, stems in BOUNDS.items():
            if re.fullmatch(f"({stems}){SECONDS}", name):
                found.setdefault(role, column)
    other = found.pop("other", None)
    if "start" in found:
        return found
    if other is not None:
        raise InputError(
            f"{path}, line {header.line}: {header.cell(other)} is in no unit that is read; give "
            "start and end in seconds, or for tables in their own time or rows"
        )
    # Without a start, a duration is the file's own, and an offset may be anything.
    is_end = "end" in found and "offset" not in heading(header.cell(found["end"]))
    return {"end": found["end"]} if is_end else {}


def _layout(rows: list[Row], folder: str, path: str) -> tuple[int, dict[str, int]]:
    """The first row of entries, and each role's column."""
    sample = rows[-N_SAMPLED:]
    width = max((len(row.cells) for row in sample), default=0)
    merits = [sum(_path_merit(folder, row.cell(c)) for row in sample) for c in range(width)]
    column = merits.index(max(merits)) if any(merits) else 0
    listed = [bool(_path_merit(folder, row.cell(column))) for row in sample]
    if not any(listed) or (2 * sum(listed) < len(sample) and max(merits) < 4):
        raise NotManifestError(
            f"{path}: no column holds file names, as a manifest's would (path, label, group)"
        )
    width = len(sample[max(n for n, is_listed in enumerate(listed) if is_listed)].cells)
    first = next(
        number
        for number, row in enumerate(rows)
        if _is_file(folder, row.cell(column))
        or (_path_merit(folder, row.cell(column)) and len(row.cells) >= width)
    )
    headers = [n for n in range(first) if _roles(rows[n]) and len(rows[n].cells) >= min(width, 2)]
    if headers:
        first = headers[-1] + 1
    header = rows[first - 1] if first and len(rows[first - 1].cells) >= min(width, 2) else None
    roles = {role: c for role, c in (_roles(header) if header else {}).items() if c != column}
    roles |= (_bounds(header, path) if header else {}) | {"path": column}
    width = len(header.cells) if header else max(len(row.cells) for row in rows[first:])
    rest = [c for c in range(width) if c not in roles.values()]
    # An empty column after the paths keeps its place, lest the groups be taken for labels.
    rest = [c for c in rest if c > column or any(row.cell(c) for row in rows[first:])]
    if header is None:
        if len(rest) > 2 or (len(rest) == 2 and rest[0] < column):
            raise InputError(f"{path}: add a header that names the columns path, label and group")
        return first, roles | dict(zip(("label", "group"), rest, strict=False))
    rest = [c for c in rest if header.cell(c) or c > column]  # pandas leaves its index unnamed
    others = listing(header.cell(c) for c in rest)
    if "label" not in roles and len(rest) > 1:
        raise InputError(f"{path}, line {header.line}: name one of the columns {others} 'label'")
    if "label" not in roles and rest:
        roles["label"] = rest[0]
    elif "group" not in roles and rest:
        warn(f"{path}: not using the columns {others}; name one 'group' if it holds the speakers")
    return first, roles
