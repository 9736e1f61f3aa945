"""Tables for spreadsheets."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Sequence
from numbers import Integral

from pyhmmk.files.reading import plain_suffix
from pyhmmk.files.writing import PathLike, write_bytes
from pyhmmk.formats.htk_text import encode

FORMULA = re.compile(r"[=@\t\r]|[-+](?!\d+(\.\d+)?\Z)")


def write_table(path: PathLike, rows: Iterable[Sequence[str | float]]) -> None:
    """Comma-separated if the name ends in .csv, with any .gz or .xz; else tab-separated."""
    separator = "," if plain_suffix(path) == ".csv" else "\t"
    write_bytes(path, encode(table_text(rows, separator)))


def table_text(rows: Iterable[Sequence[str | float]], separator: str = "\t") -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerows([_cell(value) for value in row] for row in rows)
    return text.getvalue()


def _cell(value: str | float) -> str:
    if isinstance(value, str):
        # The csv module leaves a lone carriage return unquoted, which would start a row.
        return (f"'{value}" if FORMULA.match(value) else value).replace("\r", "\n")
    return str(value) if isinstance(value, Integral) else f"{value:.6g}"
