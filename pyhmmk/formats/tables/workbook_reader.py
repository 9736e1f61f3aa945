"""A program that takes a workbook on stdin, and prints its cells, or what is wrong, as JSON.

It imports nothing of ours, so that it starts quickly.
"""

from __future__ import annotations

import io
import json
import sys
from contextlib import suppress

import python_calamine as calamine

MOST_CELLS = 10_000_000  # of a sheet, from A1 to its last row and column
MOST_BYTES = 1 << 30


def cap_memory() -> None:
    """On Linux; other systems do not enforce a cap."""
    with suppress(OSError, ValueError), open("/proc/self/statm") as sizes:
        import resource

        most = int(sizes.read().split()[0]) * resource.getpagesize() + MOST_BYTES
        resource.setrlimit(resource.RLIMIT_AS, (most, most))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def answer(data: bytes) -> str:
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        shown = calamine.SheetVisibleEnum.Visible
        names = [tab.name for tab in book.sheets_metadata if tab.visible == shown]
        return json.dumps({name: _cells(book, name) for name in names})
    except (calamine.CalamineError, ValueError) as error:
        return json.dumps(str(error))


def _cells(book: calamine.CalamineWorkbook, name: str) -> list[list[str]]:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:  # in .ods
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > MOST_CELLS:
        raise ValueError(f"the sheet {name} spans over {MOST_CELLS:,} cells")
    rows = [list(map(_shown, row)) for row in sheet.to_python(skip_empty_area=False)]
    for (top, column), (bottom, _) in merged:  # one label beside several files
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    return rows


def _shown(value: object) -> str:
    """A workbook stores the label 7 as 7.0."""
    if isinstance(value, bool):
        return str(value).upper()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


if __name__ == "__main__":
    cap_memory()
    sys.stdout.write(answer(sys.stdin.buffer.read()))
