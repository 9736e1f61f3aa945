"""Class priors, in a text file beside the model file, since HTK's format has no place for them."""

from __future__ import annotations

import math
import os
from itertools import takewhile
from typing import NamedTuple

from pyhmmk.errors import InputError
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.htk_text import (
    number_or_nan,
    quote,
    read_lines,
    split_tokens,
    unquote,
    write_lines,
)

HEADER = "pyhmmk-priors"
VERSION = "1"


class ClassPriors(NamedTuple):
    priors: dict[str, float]  # by model name; they sum to 1
    scale: float = 1.0  # multiplies the scores before the softmax that gives posteriors


def priors_path(model_file: PathLike) -> str:
    return os.fspath(model_file) + ".priors"


def read_priors(path: PathLike) -> ClassPriors:
    """The weights in the file may have any sum."""
    weights: dict[str, float] = {}
    scale = None
    has_header = False
    for number, line in enumerate(read_lines(path), 1):
        words = list(takewhile(lambda word: not word.startswith("#"), split_tokens(line)))
        if not words:
            continue
        place, keyword = f"{path}, line {number}", words[0].lower()
        if not has_header:
            _check_header(place, words)
            has_header = True
        elif keyword == "scale" and len(words) == 2:
            if scale is not None:
                raise InputError(f"{place}: the scale is given twice")
            if not (scale := _number(place, words[1])):
                raise InputError(f"{place}: the scale must be above 0")
        elif keyword == "prior" and len(words) == 3:
            if (name := unquote(words[1])) in weights:
                raise InputError(f"{place}: {name} already has a prior")
            weights[name] = _number(place, words[2])
        else:
            raise InputError(f"{place}: expected 'prior NAME WEIGHT' or 'scale NUMBER'")
    if not 0 < (total := sum(weights.values())) < math.inf:
        raise InputError(f"{path}: expected 'prior NAME WEIGHT' lines with a finite sum above 0")
    return ClassPriors({name: weight / total for name, weight in weights.items()}, scale or 1.0)


def write_priors(path: PathLike, priors: ClassPriors) -> None:
    lines = [f"{HEADER} {VERSION}", f"scale {float(priors.scale)!r}"]
    for name, prior in priors.priors.items():
        spelled = quote(name, always=name.startswith("#"), octal=False)
        lines.append(f"prior {spelled} {float(prior)!r}")
    write_lines(path, lines)


def _check_header(place: str, words: list[str]) -> None:
    if words[0].lower() != HEADER or len(words) != 2:
        raise InputError(f"{place}: a priors file begins with '{HEADER} {VERSION}'")
    if words[1] != VERSION:
        raise InputError(f"{place}: version {words[1]} of the priors file needs a newer pyhmmk")


def _number(place: str, word: str) -> float:
    if not 0 <= (value := number_or_nan(word)) < math.inf:
        raise InputError(f"{place}: expected a number such as 0.25, not negative; found {word}")
    return value
