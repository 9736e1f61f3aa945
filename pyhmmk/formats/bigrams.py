"""HTK's matrix bigrams, and lists of words."""

from __future__ import annotations

import math
import re
from itertools import groupby

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.arpa import RAW_TOKEN
from pyhmmk.formats.htk_text import (
    number_or_nan,
    quote,
    read_lines,
    split_tokens,
    unquote,
    write_lines,
)
from pyhmmk.model.ngram import MatrixBigram

LARGEST_MATRIX = 5_000  # words
RUN = re.compile(r"([^*]+)(?:\*([0-9]{1,9}))?")


def read_word_list(path: PathLike) -> list[str]:
    """The first name of each line, so a dictionary will do too."""
    rows = filter(None, map(split_tokens, read_lines(path)))
    if not (words := list(dict.fromkeys(unquote(row[0]) for row in rows))):
        raise InputError(f"{path} lists no words")
    return words


def check_matrix_size(n_words: int, place: str = "") -> None:
    if n_words > LARGEST_MATRIX:
        raise InputError(
            f"{place}a matrix bigram holds at most {LARGEST_MATRIX:,} words, not {n_words:,}; "
            "use a back-off bigram"
        )


def read_matrix_bigram(path: PathLike, *, raw: bool = False) -> MatrixBigram:
    """Each row is a word and its successors' probabilities, in which p*n is a run of n."""
    rows: list[tuple[str, str, list[str]]] = []
    for position, line in enumerate(read_lines(path), 1):
        if tokens := (RAW_TOKEN.findall if raw else split_tokens)(line):
            word = tokens[0] if raw else unquote(tokens[0])
            rows.append((f"{path}, line {position}", word, tokens[1:]))
    words = [word for _, word, _ in rows]
    check_matrix_size(len(words), f"{path}: ")
    matrix = np.empty((len(words), len(words)))
    for row, (place, word, tokens) in enumerate(rows):
        runs = [RUN.fullmatch(token) for token in tokens]
        values = [number_or_nan(run[1]) if run else math.nan for run in runs]
        lengths = [int(run[2] or 1) for run in runs if run]
        if not all(0 <= value <= 1.001 for value in values) or sum(lengths) != len(words):
            raise InputError(
                f"{place}: expected a word and {len(words)} probabilities, one for each row; "
                "is this a whole matrix bigram?"
            )
        if word in words[:row]:
            raise InputError(f"{place}: {word} is listed twice")
        matrix[row] = np.repeat(values, lengths)
    if len(words) < 2:
        raise InputError(f"{path}: a matrix bigram needs rows for its entry and exit words")
    return MatrixBigram(words, matrix)


def write_matrix_bigram(path: PathLike, model: MatrixBigram, *, raw: bool = False) -> None:
    lines = []
    for word, row in zip(model.words, model.probabilities, strict=True):
        runs = []
        for value, run in groupby(row.tolist()):
            text, length = f"{value:g}" if value in (0, 1) else f"{value:e}", len(list(run))
            runs.append(f"{text}*{length}" if length > 1 else text)
        lines.append(f"{word if raw else quote(word):<8}  {' '.join(runs)}")
    write_lines(path, lines)
