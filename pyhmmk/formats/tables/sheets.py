"""A table of numbers as one sequence: a row for each frame."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from pyhmmk.errors import InputError, warn
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.tables.cells import BLANKS, N_SAMPLED, Row, heading, read_rows
from pyhmmk.formats.tables.stamps import STAMP, stamp_seconds
from pyhmmk.model.arrays import Doubles, Mask

LARGEST_VALUE = 1e30  # above any clock's reading
# A typeset minus sign, and the marks that can only group thousands.
PLAIN = str.maketrans({"\u2212": "-", "\xa0": None, "\u202f": None, "\u2019": None, "'": None})
NUMBERS = {
    point: re.compile(
        rf"[-+]?((\d+|[1-9]\d{{0,2}}([{group} ]\d{{3}})+)([{point}]\d*)?|[{point}]\d+)(e[-+]?\d+)?",
        re.IGNORECASE | re.ASCII,
    )
    for point, group in (".,", ",.")
}
MISSING = re.compile(r"|[-+]?(nan|inf|infinity)|#?n/?a|null|none|\?|-+|#\S+[!?]", re.IGNORECASE)
INTEGER_AND_FRACTION = re.compile(r"-?\d+(,\d+)?")


class Sheet(NamedTuple):
    values: Doubles  # (n_rows, n_columns), without columns of dates or of one repeated word
    columns: tuple[str, ...] | None = None  # the headings
    as_decimals: Doubles | None = None  # the other reading, if each `1,5` may be one number
    may_have_clock: bool = False  # a logger's columns may include the time or the row's number
    stamps: Doubles | None = None  # seconds, by its columns of dates and clock times

    def rows(self, chosen: Mask) -> Sheet:
        decimals, stamps = (x if x is None else x[chosen] for x in (self.as_decimals, self.stamps))
        return self._replace(values=self.values[chosen], as_decimals=decimals, stamps=stamps)


def read_sheet(path: PathLike) -> Sheet:
    rows, separator = read_rows(path, _merit)
    is_data = [not row.cells[0].startswith("#") or _is_missing(row.cells[0]) for row in rows]
    sample = [row for row, keep in zip(rows, is_data, strict=True) if keep][-N_SAMPLED:]
    sample = [row for row in sample if any(map(_is_number, row.cells))]
    if not sample:
        raise InputError(f"{path}: it has no rows of numbers")
    counts = Counter(c for row in sample for c, cell in enumerate(row.cells) if _is_number(cell))
    numeric = [column for column, count in counts.items() if 2 * count > len(sample)] or [*counts]
    first = next((n for n, row in enumerate(rows) if is_data[n] and _is_frame(row, numeric)), 0)
    body = [row for row, keep in zip(rows[first:], is_data[first:], strict=True) if keep]
    if _numbers_its_columns(body):
        if body[0].cells in (["0"], ["0", "1"]):  # as likely to be where a signal starts
            warn(
                f"{path}, line {body[0].line}: taken for the numbers of the columns, not a "
                "frame; if it is one, write 0.0, or put a header above it"
            )
        first, body = first + 1, body[1:]
    width = Counter(len(row.cells) for row in body).most_common(1)[0][0]
    names = _header(rows[:first], width, separator, path)
    if separator == "," and first and not names:
        _check_commas_separate(rows[first - 1], body, path)
    joined = _as_decimals(body) if separator == "," and len(names or ()) < 2 else None
    if joined is not None and _has_fraction_only_form(body):
        return Sheet(joined, may_have_clock=True)
    values, kept = _values(body, names, max(width, len(names or ())), separator, path)
    dated = [column for column, cell in enumerate(body[0].cells) if STAMP.fullmatch(cell)]
    stamps = stamp_seconds([[row.cell(column) for row in body] for column in dated])
    headings = tuple(names[column] for column in kept) if names else None
    return Sheet(values, headings, joined, True, stamps)


def _is_number(cell: str) -> bool:
    cell = cell.translate(PLAIN)
    return any(pattern.fullmatch(cell) for pattern in NUMBERS.values())


def _is_missing(cell: str) -> bool:
    return bool(cell and MISSING.fullmatch(cell))


def _merit(cells: list[str]) -> float:
    """Splitting at the wrong mark leaves cells that are neither numbers, dates nor words."""
    if not any(map(_is_number, cells)):
        return 0
    for cell in cells:
        if re.search(r"\d ?[\t;|, ] ?[-+]?\d|[\t;|]|,$", cell) and not (
            STAMP.fullmatch(cell) or (len(cells) > 1 and _is_number(cell))
        ):
            return 0.1
    return 1 + 0.1 * (len(cells) > 1)


def _is_frame(row: Row, numeric: list[int]) -> bool:
    cells = [row.cell(column) for column in numeric]
    is_ruled = not "".join(cells).strip("-")  # a line under the header, or a row of no units
    return not is_ruled and all(_is_number(cell) or MISSING.fullmatch(cell) for cell in cells)


def _numbers_its_columns(rows: list[Row]) -> bool:
    """pandas heads unnamed columns 0, 1, 2 ..., and its index with nothing."""
    row, *below = rows[:2]
    cells = row.cells if row.cells[0] else row.cells[1:]
    if not below or cells != [str(n) for n in range(len(cells))]:
        return False
    if not row.cells[0]:
        return bool(below[0].cells[0])
    return all(re.search("[.,]", cell) for cell in below[0].cells)


def _header(above: list[Row], width: int, separator: str, path: PathLike) -> list[str] | None:
    """The nearest row that names every column. Titles, settings and units are passed over."""
    candidates = []
    for row in reversed(above):
        cells = row.cells[separator == BLANKS and row.cells[0] in ("#", "%") :]
        names = [heading(cell) for cell in cells]
        n_numbers = sum(map(_is_number, cells))
        if len(cells) < width or (separator == BLANKS and len(cells) > width):
            continue
        if not n_numbers:
            candidates.append((row.line, names))
        elif not candidates and not row.cells[0].startswith("#"):
            if separator == BLANKS and all(cell[:1].isalpha() for cell in cells[:2]):
                continue  # a title with as many words as there are columns
            if all(map(_is_number, filter(None, cells))):
                return None
            odd = [cell for cell in cells if cell and not _is_number(cell)]
            cell = next((cell for cell in odd if not STAMP.fullmatch(cell)), odd[0])
            raise InputError(
                f"{path}, line {row.line}: {cell!r} is not a number; correct it, or if the line "
                "is a title, put a header below it"
            )
    for _, names in candidates:
        named = [name for name in names if name]
        is_units = len(candidates) > 1 and all(name[0] in "[(" for name in named)
        if len(set(named)) == len(named) and not is_units:
            return names
    if candidates:
        raise InputError(f"{path}, line {candidates[0][0]}: two columns have the same name")
    return None


def _check_commas_separate(above: Row, body: list[Row], path: PathLike) -> None:
    """Under `x,y`, rows such as 1,5,2,5 use the comma in both ways."""
    n_names, n_cells = len(above.cells), max(len(row.cells) for row in body)
    is_whole = all(re.fullmatch(r"-?\d+", cell) for row in body for cell in row.cells)
    if is_whole and 1 < n_names < n_cells <= 2 * n_names and not any(map(_is_number, above.cells)):
        raise InputError(
            f"{path}, line {body[0].line}: more cells than the {n_names} names above; name every "
            "column, and with decimal commas separate cells by ;"
        )


def _as_decimals(body: list[Row]) -> Doubles | None:
    """The rows as one column with decimal commas, if a program could have written them so."""
    texts = [",".join(row.cells) for row in body]
    fractions = [row.cells[1] for row in body if len(row.cells) > 1]
    if not fractions or not all(map(INTEGER_AND_FRACTION.fullmatch, texts)):
        return None
    is_fixed = len(fractions) == len(body) and len(set(map(len, fractions))) == 1
    if not is_fixed and any(part.endswith("0") and part != "0" for part in fractions):
        return None
    return np.array([[float(text.replace(",", "."))] for text in texts])


def _has_fraction_only_form(body: list[Row]) -> bool:
    """No pair of whole numbers is written -0,5 or 1,05."""
    return any(row.cells[0] == "-0" or re.match(r"0\d", row.cell(1)) for row in body)


def _values(
    body: list[Row], names: list[str] | None, width: int, separator: str, path: PathLike
) -> tuple[Doubles, list[int]]:
    for row in body:
        if len(row.cells) > width:
            raise InputError(
                f"{path}, line {row.line}: {len(row.cells)} cells, where other rows have {width}"
                + ("; with decimal commas, separate cells by ;" if separator == "," else "")
            )
    columns = {}
    for column in range(width):
        cells = [row.cell(column) for row in body]
        if STAMP.fullmatch(cells[0]):
            for row, cell in zip(body, cells, strict=True):
                if not STAMP.fullmatch(cell):
                    raise InputError(f"{path}, line {row.line}: {cell!r} is not a time; remove it")
            continue
        is_unused = not cells[0] and not (names and names[column])
        is_word = cells[0][:1].isalpha() and not _is_missing(cells[0])
        if len(set(cells)) > 1 or not (is_unused or is_word):
            columns[column] = cells
    if not columns:
        raise InputError(f"{path}: it has no column of numbers")
    try:
        values = np.array(list(columns.values()), np.float64).T
    except ValueError:
        values = _local_numbers(body, columns, separator, path)
    for number, place in np.argwhere(~(abs(values) <= LARGEST_VALUE))[:1]:
        raise _bad_cell(body[number], list(columns)[place], path)
    return np.ascontiguousarray(values), list(columns)


def _local_numbers(
    body: list[Row], columns: dict[int, list[str]], separator: str, path: PathLike
) -> Doubles:
    """Numbers with decimal commas or grouped thousands. NaN stands for any other cell."""
    readings = []
    for point, group in (",.", ".,"):
        spelling = str.maketrans({point: ".", group: None, " ": None})
        plain = ([cell.translate(PLAIN) for cell in cells] for cells in columns.values())
        is_number = NUMBERS[point].fullmatch
        texts = [[x.translate(spelling) if is_number(x) else "nan" for x in xs] for xs in plain]
        readings.append(np.array(texts, np.float64).T)
    comma, dot = readings
    # Semicolons are what spreadsheets use where the comma is the decimal mark.
    if separator != ";" and not np.isnan(readings).any():
        for number, place in np.argwhere(comma != dot)[:1]:
            raise InputError(
                f"{path}, line {body[number].line}: {list(columns.values())[place][number]} may "
                "have a decimal mark or grouped thousands; save it with decimal points only"
            )
    return min(readings, key=lambda values: np.isnan(values).sum())


def _bad_cell(row: Row, column: int, path: PathLike) -> InputError:
    cell = row.cell(column)
    cause = f"{cell!r} is not a finite number" if cell else "the cell is empty"
    if _is_number(cell) and re.search("[.,]", cell) and "e" not in cell.lower():
        cause = f"{cell!r} has another decimal mark than the rest"
    return InputError(f"{path}, line {row.line}, column {column + 1}: {cause}; mend or remove it")
