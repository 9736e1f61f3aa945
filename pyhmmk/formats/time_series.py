"""The .ts files of the UEA and UCR archives, sktime and aeon."""

from __future__ import annotations

import re

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.formats.files import PathLike
from pyhmmk.formats.text import read_text
from pyhmmk.model.arrays import Doubles

STAMPED_VALUE = re.compile(r"\([^()]*,([^(),]*)\)")


def read_time_series(path: PathLike) -> list[tuple[Doubles, str]]:
    """Each case's (n_frames, n_dimensions) values, and its label or ""."""
    tags: dict[str, list[str]] = {}
    cases: list[tuple[Doubles, str]] = []
    for number, line in enumerate(map(str.strip, read_text(path).split("\n")), 1):
        if not line or line[0] in "#%":
            continue
        if "data" in tags:
            try:
                cases.append(_case(line, tags, cases[0][0].shape[1] if cases else None))
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
        elif line.startswith("@"):
            tag, *words = line.casefold().split()
            tags[tag[1:]] = words
    if not cases:
        raise InputError(f"{path}: no cases after an @data line, so it is not a whole .ts file")
    return cases


def _case(line: str, tags: dict[str, list[str]], width: int | None) -> tuple[Doubles, str]:
    def is_set(tag: str) -> bool:
        return tags.get(tag, [])[:1] == ["true"]

    if is_set("targetlabel"):
        raise InputError("it has a regression target, not a class")
    if "classlabel" not in tags:
        raise InputError("no @classLabel line comes before @data")
    parts = (STAMPED_VALUE.sub(r"\1", line) if is_set("timestamps") else line).split(":")
    label = parts.pop().strip() if is_set("classlabel") else ""
    classes = tags["classlabel"][1:]
    if not parts or (
        is_set("classlabel") and label.casefold() not in (classes or [label.casefold()])
    ):
        raise InputError("it does not end in a colon and one of the classes in @classLabel")
    series = [_series(part, dimension) for dimension, part in enumerate(parts, 1)]
    declared = "".join(tags.get("dimensions", tags.get("dimension", [])))
    if (expected := declared or str(width or len(series))) != str(len(series)):
        raise InputError(f"{len(series)} dimensions, expected {expected}")
    if len(lengths := {len(values) for values in series}) > 1:
        raise InputError(f"its dimensions have from {min(lengths)} to {max(lengths)} values")
    return np.column_stack(series), label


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
