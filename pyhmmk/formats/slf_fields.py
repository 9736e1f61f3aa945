"""The lines of an SLF file, split into lattices and held as columns of fields."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.files.text import read_bytes
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.htk_text import as_text, number_or_nan, unquote
from pyhmmk.kernels.slf import scan
from pyhmmk.model.arrays import Doubles, Indices, Integers

FIELD = re.compile(
    r"""([^\s=]+)=("(?:[^"\\]|\\.)*"(?!\S)|'(?:[^'\\]|\\.)*'(?!\S)|(?:[^\s\\]|\\.?)*)|(\S+)""",
    re.ASCII,
)
BODY = re.compile(rb"\n(?=[IJ]=)")
LARGEST_NUMBER = 1e100  # so that scaling cannot overflow
HEADER_NAMES = {"NODES": "N", "LINKS": "L", "S": "SUBLAT"}
SHORT_NAMES = {
    name: name[0]
    for name in "time WORD var START END div acoustic language".split()  # noqa: SIM905
}

Columns = dict[str, list[str] | Doubles]


def _fields(line: str, place: str) -> Iterator[tuple[str, str]]:
    for name, value, stray in FIELD.findall(line):
        if stray.startswith("#"):
            return
        if stray:
            raise InputError(
                f"{place}: expected name=value, not {stray[:40]!r}; is this a text SLF network? "
                "HParse makes one from a grammar, HBuild from a word list or bigram"
            )
        yield name, value


class Table:
    """Node lines or arc lines. A value that a line lacks is empty, or NaN among numbers."""

    def __init__(self, path: PathLike, positions: Integers, columns: Columns) -> None:
        self.path, self.positions, self.columns = path, positions, columns

    @classmethod
    def of_lines(cls, path: PathLike, lines: Sequence[str], positions: list[int]) -> Table:
        table = cls(path, np.array(positions, int), {})
        columns = {name: [""] * len(positions) for name in "IJSEWLtvalrd"}
        for row, position in enumerate(positions):
            for name, value in _fields(lines[position], table.place(row)):
                if (column := columns.get(SHORT_NAMES.get(name, name))) is None:
                    continue  # the format lets anyone add fields
                if column[row] or not value:
                    cause = "is given twice" if value else "has no value"
                    raise InputError(f"{table.place(row)}: {name}= {cause}")
                column[row] = value
        table.columns = {name: column for name, column in columns.items() if any(column)}
        return table

    def __len__(self) -> int:
        return len(self.positions)

    def place(self, row: int) -> str:
        return f"{self.path}, line {self.positions[row] + 1}"

    def names(self, field: str) -> list[str]:
        return [unquote(value) for value in self.columns.get(field, [""] * len(self))]

    def numbers(self, field: str, default: float = 0.0) -> Doubles:
        if field not in self.columns:
            return np.full(len(self), default)
        if isinstance(column := self.columns[field], np.ndarray):
            return np.where(gaps, default, column) if (gaps := np.isnan(column)).any() else column
        values = np.array([number_or_nan(value) if value else default for value in column])
        self.require(values < LARGEST_NUMBER, field, "a number")
        return np.where(values > -LARGEST_NUMBER, values, -np.inf)

    def indices(self, field: str, limit: int, default: float = -1) -> Indices:
        values = self.numbers(field, default)
        is_valid = (values >= 0) & (values < limit) & (values == np.floor(values))
        self.require(is_valid, field, f"a whole number from 0 to {limit - 1}")
        return values.astype(np.int32)

    def require(self, is_valid: np.typing.NDArray[np.bool_], field: str, expected: str) -> None:
        if not is_valid.all():
            row = int(is_valid.argmin())
            value = self.columns[field][row] if field in self.columns else ""
            value = value if isinstance(value, str) else f"{value:.15g}".replace("nan", "")
            raise InputError(f"{self.place(row)}: {field}= needs {expected}, not '{value}'")


Header = dict[str, tuple[str, str]]  # each field's value and place


def read_sections(path: PathLike) -> Iterator[tuple[Header, Table, Table]]:
    """The header, nodes and arcs of each lattice in the file."""
    data = read_bytes(path)
    if (body := BODY.search(data)) and (scanned := scan(data, body.end())):
        lines = as_text(data[: body.end()], path).split("\n")
        sections = list(_sections(path, lines))
        if len(sections) == 1 and not any(sections[0][1:]) and "." not in map(str.strip, lines):
            nodes, arcs = (Table(path, at + len(lines) - 1, columns) for at, columns in scanned)
            return iter([(sections[0][0], nodes, arcs)])
    return _sections(path, as_text(data, path).split("\n"))


def _sections(path: PathLike, lines: list[str]) -> Iterator[tuple[Header, Table, Table]]:
    """The slow way, which takes any spelling and says what is wrong."""
    header: Header = {}
    nodes: list[int] = []
    arcs: list[int] = []
    for position, line in enumerate([*lines, "."]):
        opening = line.lstrip()[:2]
        if opening == "J=":
            arcs.append(position)
        elif opening == "I=":
            nodes.append(position)
        elif line.strip() == ".":
            if header or nodes or arcs:
                yield header, Table.of_lines(path, lines, nodes), Table.of_lines(path, lines, arcs)
            header, nodes, arcs = {}, [], []
        elif opening and not opening.startswith("#"):
            place = f"{path}, line {position + 1}"
            fields = dict(_fields(line, place))
            if "J" in fields or "I" in fields:
                (arcs if "J" in fields else nodes).append(position)
            elif nodes or arcs:
                raise InputError(f"{place}: expected a node (I=), an arc (J=) or a lone '.'")
            else:
                header |= {HEADER_NAMES.get(n, n): (unquote(v), place) for n, v in fields.items()}
