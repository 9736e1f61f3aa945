"""The lines of an SLF file, split into lattices and held as columns of fields."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.htk_text import number_or_nan, read_lines, unquote
from pyhmmk.model.arrays import Doubles, Indices

FIELD = re.compile(
    r"""([^\s=]+)=("(?:[^"\\]|\\.)*"(?!\S)|'(?:[^'\\]|\\.)*'(?!\S)|(?:[^\s\\]|\\.?)*)|(\S+)""",
    re.ASCII,
)
LARGEST_NUMBER = 1e100  # so that scaling cannot overflow
HEADER_NAMES = {"NODES": "N", "LINKS": "L", "S": "SUBLAT"}
SHORT_NAMES = {
    name: name[0]
    for name in "time WORD var START END div acoustic language".split()  # noqa: SIM905
}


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
    """Node lines or arc lines. A value that a line lacks is empty."""

    def __init__(self, path: PathLike, lines: Sequence[str], positions: list[int]) -> None:
        self.path, self.positions = path, positions
        chosen = [lines[position] for position in positions]
        self.columns = self._uniform_columns(chosen) or self._ragged_columns(chosen)

    def __len__(self) -> int:
        return len(self.positions)

    def place(self, row: int) -> str:
        return f"{self.path}, line {self.positions[row] + 1}"

    @staticmethod
    def _uniform_columns(lines: list[str]) -> dict[str, list[str]]:
        """The quick way, for unquoted lines that all have the same fields."""
        text = "\n".join(lines)
        if not lines or not text.isascii() or any(mark in text for mark in "\"'\\#"):
            return {}
        tokens, step = text.replace("=", "= ").split(), 2 * lines[0].count("=")
        if len(tokens) != step * len(lines) or 2 * text.count("=") != len(tokens):
            return {}
        columns = {}
        for first in range(0, step, 2):
            name = tokens[first]
            if not name.endswith("=") or tokens[first::step].count(name) != len(lines):
                return {}
            columns[SHORT_NAMES.get(name[:-1], name[:-1])] = tokens[first + 1 :: step]
        return columns if 2 * len(columns) == step else {}

    def _ragged_columns(self, lines: list[str]) -> dict[str, list[str]]:
        columns = {name: [""] * len(lines) for name in "IJSEWLtvald"}
        for row, line in enumerate(lines):
            for name, value in _fields(line, self.place(row)):
                if (column := columns.get(SHORT_NAMES.get(name, name))) is None:
                    continue  # the format lets anyone add fields
                if column[row] or not value:
                    cause = "is given twice" if value else "has no value"
                    raise InputError(f"{self.place(row)}: {name}= {cause}")
                column[row] = value
        return {name: column for name, column in columns.items() if any(column)}

    def names(self, field: str) -> list[str]:
        return [unquote(value) for value in self.columns.get(field, [""] * len(self))]

    def numbers(self, field: str, default: float = 0.0) -> Doubles:
        if field not in self.columns:
            return np.full(len(self), default)
        column = self.columns[field]
        try:
            values = np.fromiter(map(float, column), np.float64, len(column))
        except ValueError:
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
            raise InputError(f"{self.place(row)}: {field}= needs {expected}, not '{value}'")


Header = dict[str, tuple[str, str]]  # each field's value and place


def read_sections(path: PathLike) -> Iterator[tuple[Header, Table, Table]]:
    """The header, nodes and arcs of each lattice in the file."""
    lines = read_lines(path)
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
                yield header, Table(path, lines, nodes), Table(path, lines, arcs)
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
