"""The .ts, .arff and .tsv files of the UEA and UCR archives, sktime, aeon and Weka."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from pyhmmk.errors import InputError, blaming
from pyhmmk.files.text import read_text
from pyhmmk.files.writing import PathLike
from pyhmmk.model.arrays import Doubles

STAMPED_VALUE = re.compile(r"\([^()]*,([^(),]*)\)")
QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
ARFF_CELL = re.compile(rf"\s*({QUOTED}|[^,]*)\s*,")
REGRESSION = "it has a regression target, not a class"
NUMERIC = ("numeric", "real", "integer")
CLASS_NAMES = ("class", "target", "label", "classval")
UCR_NAME = re.compile(r".+_(TRAIN|TEST)(\.(tsv|txt|csv))?(\.gz|\.xz)?")
UCR_START = re.compile(r'"?[-+]?\d[\d.eE+-]*"?[\s,;]')

Case = tuple[Doubles, str]
Lines = list[tuple[int, str]]


def read_time_series(path: PathLike) -> list[Case]:
    """Each case's (n_frames, n_dimensions) values, and its label or "", in any of the formats."""
    numbered = enumerate(map(str.strip, read_text(path).split("\n")), 1)
    lines = [(number, line) for number, line in numbered if line and line[0] not in "#%"]
    header: list[str] = []
    parse: Callable[[str], Case] = _ucr_case
    if not lines or not UCR_START.match(lines[0][1]) or ":" in lines[0][1]:
        ends = (n for n, (_, line) in enumerate(lines) if line.casefold().split()[0] == "@data")
        end = next(ends, len(lines))
        header, lines = [line for _, line in lines[:end] if line[0] == "@"], lines[end + 1 :]
        if any(map(ATTRIBUTE.match, header)):
            parse = partial(_arff_case, _arff_attributes(header))
        else:
            tags = {tag[1:]: words for tag, *words in (line.casefold().split() for line in header)}
            parse = partial(_ts_case, tags)
    if not lines:
        raise InputError(f"{path}: no cases after an @data line, so it is not a whole series file")
    cases: list[Case] = []
    for number, line in lines:
        with blaming(f"{path}, line {number}"):
            cases.append(parse(line))
            if (width := cases[-1][0].shape[1]) != (expected := cases[0][0].shape[1]):
                raise InputError(f"{width} dimensions, expected {expected}")
    if parse is _ucr_case:
        _check_not_cut(lines, path)
    return cases


def is_ucr_table(path: PathLike, is_labelled: bool = False) -> bool:
    """Whether rows are cases with their classes, where other tables have a row for each frame.

    The archive's names say so. So does being given as labelled data, if the classes repeat.
    """
    is_named = bool(UCR_NAME.fullmatch(os.path.basename(path)))
    if not (is_named or is_labelled):
        return False
    try:
        lines = [line for line in map(str.strip, read_text(path).split("\n")) if line]
    except InputError:
        return False
    labels = [_ucr_label(line) for line in lines if line[0] not in "#%"]
    if None in labels:
        return False
    n_classes = len(set(labels))
    # Where every row differs, the first column is a clock.
    return n_classes < len(labels) if is_named else 2 <= n_classes <= len(labels) / 2


def _ucr_cells(line: str) -> list[str]:
    line = line.replace('"', "")
    if separator := next((mark for mark in "\t;" if mark in line), None):
        return line.replace(",", ".").rstrip(separator).split(separator)
    return line.rstrip(",").split(",") if "," in line else line.split()


def _ucr_label(line: str) -> str | None:
    """A class is a whole number, however it is written."""
    with suppress(ValueError):
        if (start := UCR_START.match(line)) and (
            number := float(start[0].strip('",;\t '))
        ) % 1 == 0:
            return str(int(number))
    return None


def _ucr_case(line: str) -> Case:
    if (label := _ucr_label(line)) is None:
        raise InputError(f"expected a class's number and then its series, not {line[:40]!r}")
    return _frames([",".join(_ucr_cells(line)[1:])]), label


def _check_not_cut(lines: Lines, path: PathLike) -> None:
    *widths, last = (len(_ucr_cells(line)) for _, line in lines)
    if len(widths) > 2 and last < min(widths) == max(widths):
        raise InputError(
            f"{path}, line {lines[-1][0]}: shorter than every other line, as if cut off; "
            "copy the file again, or pad the line with NaN"
        )


def _arff_attributes(header: list[str]) -> list[tuple[str, list[str]]]:
    """Each column's role (a type, or "class"), and the values that it declares."""
    names, attributes, is_inner = [], [], False
    for line in header:
        if (found := ATTRIBUTE.match(line)) and not is_inner:
            is_nominal = found[2].startswith("{")
            role = "nominal" if is_nominal else "".join(found[2].casefold().split()[:1])
            values = _arff_cells(found[2][1:].rpartition("}")[0]) if is_nominal else []
            names.append(_unquoted(found[1]).casefold())
            attributes.append(("numeric" if role in NUMERIC else role, values))
            is_inner = role == "relational"
        is_inner = is_inner and not line.casefold().startswith("@end")
    nominal = [n for n, (role, _) in enumerate(attributes) if role == "nominal"]
    named = [n for n, name in enumerate(names) if name in CLASS_NAMES]
    for n in (named or nominal)[-1:]:
        role, values = attributes[n]
        attributes[n] = "target" if role == "numeric" else "class", values
    return attributes


def _arff_cells(line: str) -> list[str]:
    return [_unquoted(cell.strip()) for cell in ARFF_CELL.findall(line + ",")]


def _unquoted(text: str) -> str:
    if not re.fullmatch(QUOTED, text):
        return text
    return re.sub(r"\\(.)", lambda found: "\n" if found[1] == "n" else found[1], text[1:-1])


def _arff_case(attributes: list[tuple[str, list[str]]], line: str) -> Case:
    """A series is the numeric columns, or each line within a relational one."""
    if line.startswith("{"):
        raise InputError("sparse rows are not read; convert them with Weka's SparseToNonSparse")
    if len(cells := _arff_cells(line)) != len(attributes):
        raise InputError(f"{len(cells)} values, but {len(attributes)} attributes are declared")
    label, numbers, dimensions = "", [], []
    for cell, (role, classes) in zip(cells, attributes, strict=True):
        if role == "numeric":
            numbers.append(cell)
        elif role == "relational":
            dimensions += cell.strip().split("\n")
        elif role == "target":
            raise InputError(REGRESSION)
        elif role == "class" and cell != "?":
            label = cell
            if classes and cell not in classes:
                raise InputError(f"{cell[:40]!r} is not one of the classes that are declared")
    return _frames(dimensions or [",".join(numbers)]), label


def _ts_case(tags: dict[str, list[str]], line: str) -> Case:
    def is_set(tag: str) -> bool:
        return tags.get(tag, [])[:1] == ["true"]

    if is_set("targetlabel"):
        raise InputError(REGRESSION)
    if "classlabel" not in tags:
        raise InputError("no @classLabel line comes before @data")
    parts = (STAMPED_VALUE.sub(r"\1", line) if is_set("timestamps") else line).split(":")
    label = parts.pop().strip() if is_set("classlabel") else ""
    classes = tags["classlabel"][1:]
    if not parts or (
        is_set("classlabel") and label.casefold() not in (classes or [label.casefold()])
    ):
        raise InputError("it does not end in a colon and one of the classes in @classLabel")
    declared = "".join(tags.get("dimensions", tags.get("dimension", [])))
    if declared not in ("", str(len(parts))):
        raise InputError(f"{len(parts)} dimensions, expected {declared}")
    return _frames(parts), label


def _frames(dimensions: list[str]) -> Doubles:
    series = [_series(text, dimension) for dimension, text in enumerate(dimensions, 1)]
    if len(lengths := {len(values) for values in series}) > 1:
        raise InputError(f"its dimensions have from {min(lengths)} to {max(lengths)} values")
    return np.column_stack(series)


def _series(text: str, dimension: int) -> Doubles:
    try:
        values = np.array(text.replace("?", "nan").split(","), np.float64)
    except ValueError as error:
        raise InputError(f"dimension {dimension}: {error}") from None
    # Missing values at the end pad a short case to the length of the others.
    is_missing = ~np.isfinite(values)
    length = int(is_missing.argmax()) if is_missing.any() else len(values)
    if not length or not np.isnan(values[length:]).all():
        raise InputError(
            f"dimension {dimension}, frame {length} is missing or infinite; fill it in"
        )
    return values[:length]
