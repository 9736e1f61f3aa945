"""Bigram files (ARPA back-off models and HTK's matrices), and lists of words."""

from __future__ import annotations

import math
import re
from itertools import groupby

import numpy as np

from pyhmmk.errors import InputError, warn
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.htk_text import (
    number_or_nan,
    quote,
    read_lines,
    split_tokens,
    unquote,
    write_lines,
)
from pyhmmk.model.ngram import BackoffBigram, MatrixBigram

LN_10 = math.log(10)
NEVER = -99.999  # how ARPA files spell the log of 0
LARGEST_MATRIX = 5_000  # words
COUNT = re.compile(r"ngram\s+([0-9]{1,3})\s*=\s*([0-9]{1,18})", re.IGNORECASE)
SECTION = re.compile(r"\\(?:([0-9]{1,3})-grams:|end\\)", re.IGNORECASE)
RAW_TOKEN = re.compile(r"\S+", re.ASCII)
RUN = re.compile(r"([^*]+)(?:\*([0-9]{1,9}))?")


def read_word_list(path: PathLike) -> list[str]:
    """The first name of each line, so a dictionary will do too."""
    rows = filter(None, map(split_tokens, read_lines(path)))
    if not (words := list(dict.fromkeys(unquote(row[0]) for row in rows))):
        raise InputError(f"{path} lists no words")
    return words


def _arpa_sections(path: PathLike) -> dict[int, list[tuple[int, str]]]:
    """The numbered lines of each order, checked against the counts that the file gives."""
    lines = enumerate((line.strip(" \t\f\v") for line in read_lines(path)), 1)
    if not any(line.lower() == "\\data\\" for _, line in lines):
        raise InputError(f"{path}: no \\data\\ line; is this an ARPA back-off model?")
    counts: dict[int, int] = {}
    sections: dict[int, list[tuple[int, str]]] = {}
    rows = None
    for position, line in lines:
        if line.startswith("\\") and (heading := SECTION.fullmatch(line)):
            if not heading[1]:
                break
            rows = sections.setdefault(int(heading[1]), [])
        elif line and rows is not None:
            rows.append((position, line))
        elif count := COUNT.fullmatch(line):
            counts[int(count[1])] = int(count[2])
        elif line:
            raise InputError(f"{path}, line {position}: expected 'ngram 1=COUNT' or '\\1-grams:'")
    else:
        raise InputError(f"{path}: no \\end\\ line; was the file cut short?")
    for order in sorted({*counts, *sections}):
        if (n_found := len(sections.get(order, ()))) != counts.get(order, 0):
            raise InputError(
                f"{path}: the header gives {counts.get(order, 0)} {order}-grams, "
                f"but the file has {n_found}"
            )
    return sections


def read_arpa(path: PathLike, *, raw: bool = False) -> BackoffBigram:
    """The unigrams and bigrams. With `raw`, quotes and backslashes are ordinary characters."""
    sections = _arpa_sections(path)
    if not sections.get(1):
        raise InputError(f"{path}: the model has no unigrams")
    if (highest := max(order for order, rows in sections.items() if rows)) > 2:
        warn(f"{path} is a {highest}-gram model; only its unigrams and bigrams are used")
    split = RAW_TOKEN.findall if raw else split_tokens

    def entry(position: int, line: str, order: int) -> tuple[list[str], float, float]:
        tokens = split(line)
        score = number_or_nan(tokens[0])
        backoff = number_or_nan(tokens[-1]) if len(tokens) > order + 1 else 0.0
        if not (order < len(tokens) <= order + 2 and score <= 1e-3 and backoff < math.inf):
            raise InputError(
                f"{path}, line {position}: expected a log probability, {order} word(s) and "
                f"perhaps a back-off weight, not {line[:60]!r}"
            )
        names = tokens[1 : order + 1]
        return names if raw else list(map(unquote, names)), score * LN_10, backoff * LN_10

    index: dict[str, int] = {}
    unigrams = []
    for position, line in sections[1]:
        (word,), score, backoff = entry(position, line, 1)
        if word in index:
            raise InputError(f"{path}, line {position}: {word} is listed twice")
        index[word] = len(index)
        unigrams.append((score, backoff))
    bigrams: dict[tuple[int, int], float] = {}
    for position, line in sections.get(2, ()):
        (history, word), score, _ = entry(position, line, 2)
        if history not in index or word not in index:
            unknown = word if history in index else history
            raise InputError(f"{path}, line {position}: {unknown} is not among the unigrams")
        if (pair := (index[history], index[word])) in bigrams:
            raise InputError(f"{path}, line {position}: {history} {word} is listed twice")
        bigrams[pair] = score
    scores, backoffs = np.array(unigrams).T
    histories, successors = np.array(list(bigrams), np.int32).reshape(-1, 2).T
    pair_scores = np.array(list(bigrams.values()), np.float64)
    return BackoffBigram(list(index), scores, backoffs, histories, successors, pair_scores)


def write_arpa(path: PathLike, model: BackoffBigram, *, raw: bool = False) -> None:
    names = model.words if raw else list(map(quote, model.words))
    histories, successors = model.histories.tolist(), model.successors.tolist()
    has_pairs = set(histories)

    def spelled(score: float, sign: str = "") -> str:
        return str(NEVER) if score / LN_10 <= NEVER else f"{score / LN_10:{sign}z.4f}"

    lines = ["\\data\\", f"ngram 1={len(names)}", f"ngram 2={len(histories)}", "", "\\1-grams:"]
    for word, (score, backoff) in enumerate(zip(model.unigrams, model.backoffs, strict=True)):
        weight = f"\t{spelled(backoff, '+')}" if backoff or word in has_pairs else ""
        lines.append(f"{spelled(score)}\t{names[word]}{weight}")
    pairs = zip(model.bigrams.tolist(), histories, successors, strict=True)
    lines += ["", "\\2-grams:", *(f"{spelled(p)}\t{names[h]} {names[s]}" for p, h, s in pairs)]
    write_lines(path, [*lines, "", "\\end\\"])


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
