"""The cells of Excel's and LibreOffice's workbooks, as the text that they show."""

from __future__ import annotations

import io

from pyhmmk.errors import InputError
from pyhmmk.files.writing import PathLike

WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx and .ods; .xls


def parse_workbook(data: bytes, path: PathLike) -> dict[str, list[list[str]]]:
    """The rows of each sheet that is not hidden, from A1 on."""
    import python_calamine as calamine

    def cells(name: str) -> list[list[str]]:
        try:
            sheet = book.get_sheet_by_name(name, load_merged_cells=True)
            merged = sheet.merged_cell_ranges
        except calamine.MergedCellsNotSupported:  # in .ods
            sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
        rows = [list(map(_shown, row)) for row in sheet.to_python(skip_empty_area=False)]
        for (top, column), (bottom, _) in merged:  # one label beside several files
            for row in rows[top + 1 : bottom + 1]:
                row[column : column + 1] = rows[top][column : column + 1]
        return rows

    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        shown = calamine.SheetVisibleEnum.Visible
        return {tab.name: cells(tab.name) for tab in book.sheets_metadata if tab.visible == shown}
    except calamine.CalamineError as error:
        raise InputError(
            f"{path}: not an Excel workbook that can be read ({error}); save it as CSV"
        ) from None


def _shown(value: object) -> str:
    """A workbook stores the label 7 as 7.0."""
    if isinstance(value, bool):
        return str(value).upper()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
