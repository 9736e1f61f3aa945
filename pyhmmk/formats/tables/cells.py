"""Splitting a workbook, or a spreadsheet's or logger's text, into rows of cells."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable
from typing import NamedTuple

from pyhmmk.errors import InputError, listing, warn
from pyhmmk.files.text import decode_text, read_bytes
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.tables.workbooks import WORKBOOK_MARKS, parse_workbook

BLANKS = " "  # as a separator: any run of white space
SEPARATORS = ("\t", ";", "|", ",", BLANKS)  # the earlier ones are less likely to be inside a cell
DECLARATION = re.compile(r'\s*"?sep=(.)"?[,;\t ]*$', re.IGNORECASE | re.MULTILINE)
N_SAMPLED = 50


class Row(NamedTuple):
    line: int
    cells: list[str]  # stripped; the last is not empty

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read_rows(
    path: PathLike, merit: Callable[[list[str]], float], *, is_prose: bool = False
) -> tuple[list[Row], str]:
    """The rows that are not blank, and the separator.

    That is the one declared by `sep=`, or else the one under which the last rows have most `merit`.
    With `is_prose`, a quotation mark between tabs, pipes or blanks may be a part of the text.
    """
    if (data := read_bytes(path)).startswith(WORKBOOK_MARKS):
        return _best_sheet(parse_workbook(data, path), merit, path), "\t"
    text = decode_text(data, path)
    if declared := DECLARATION.match(text):
        text = "\n" * declared[0].count("\n") + text[declared.end() :]
    lines = ["" if line.startswith("```") else line for line in text.split("\n")]  # pasted fences
    sample = [line for line in lines if line.strip(' \t,;|"')][-N_SAMPLED:]

    def total_merit(separator: str) -> float:
        return sum(merit(row.cells) for row in _split(sample, separator, path, is_prose))

    separator = declared[1] if declared else max(SEPARATORS, key=total_merit)
    return _split(lines, separator, path, is_prose), separator


def _best_sheet(
    sheets: dict[str, list[list[str]]], merit: Callable[[list[str]], float], path: PathLike
) -> list[Row]:
    """The first of those with the most merit in half of their last rows: others may hold notes."""
    tables = {
        name: [Row(line, cells) for line, raw in enumerate(rows, 1) if (cells := _trimmed(raw))]
        for name, rows in sheets.items()
    }
    merits = {
        name: sorted(merit(row.cells) for row in rows[-N_SAMPLED:])[min(len(rows), N_SAMPLED) // 2]
        for name, rows in tables.items()
        if rows
    }
    if not merits:
        return []
    best = max(merits, key=merits.__getitem__)
    if others := [name for name in merits if name != best and merits[name] > 0]:
        warn(f"{path}: reading the sheet {best}, and not {listing(others)}")
    return tables[best]


def _trimmed(raw: list[str]) -> list[str]:
    cells = [cell.strip() for cell in raw]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _split(lines: list[str], separator: str, path: PathLike, is_prose: bool) -> list[Row]:
    if separator == BLANKS:
        lines = [" ".join(line.split()) for line in lines]
    if is_prose and separator not in ",;":
        rows = [Row(n, _trimmed(_prose_cells(x, separator))) for n, x in enumerate(lines, 1)]
        return [row for row in rows if row.cells]
    reader = csv.reader((f"{x}\n" for x in lines), delimiter=separator, skipinitialspace=True)
    rows, line = [], 1
    try:
        for raw in reader:
            if cells := _trimmed(raw):
                rows.append(Row(line, cells))
            line = reader.line_num + 1
    except (csv.Error, ValueError) as error:
        raise InputError(f"{path}, line {line}: not a table ({error}); check its quotes") from None
    return rows


def _prose_cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, strict=True), [])
    except (csv.Error, ValueError):
        return line.split(separator)


def heading(cell: str) -> str:
    """A column's name as it is compared: without case, and with its words set off by one blank."""
    from unicodedata import normalize

    return " ".join(normalize("NFC", cell).casefold().replace("_", " ").lstrip("#% ").split())
