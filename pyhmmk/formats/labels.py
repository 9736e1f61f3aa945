"""Label files. A line is `[start [end]] name [score] {name [score]}`; `///` parts alternatives."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from functools import cache, lru_cache, partial
from itertools import takewhile
from operator import attrgetter
from typing import NamedTuple, cast

from pyhmmk.errors import InputError, warn
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.htk_text import quote, read_lines, split_tokens, unquote, write_lines
from pyhmmk.memo import Memo

MLF_HEADER = "#!MLF!#"
LABEL_FORMATS = ("HTK", "TIMIT", "ESPS")
TIMIT_PERIOD = 625  # 16 kHz
UNITS_PER_SECOND = 10_000_000
LOG_ZERO = -1e10  # how HTK spells it
NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
# HTK takes more for a number than we do, 1.2.3 for one.
NEEDS_QUOTES = re.compile(rf"(?=.*\d)[-+.\d][-+.\deE]*|\.|///|{MLF_HEADER}", re.ASCII)
# A line that is taken for the start of an MLF entry, wherever it stands.
PATTERN_LINE = re.compile(r'"(?:\*/[^"\n]+|[^"\n]+\.(?:lab|rec))"')
PLAIN_NAME = re.compile(r"[A-Za-z][-+\w]*", re.ASCII)


class HigherLabel(NamedTuple):
    """A label of a higher level, such as a word, that starts where a basic label does."""

    name: str
    score: float | None = None


class Label(NamedTuple):
    name: str
    start: int | None = None  # in units of 100 ns
    end: int | None = None
    score: float | None = None
    higher: tuple[HigherLabel, ...] = ()  # levels 2, 3 and so on


Transcription = list[list[Label]]  # the alternatives; there is always at least one


# Transcripts repeat a few labels that are only a name. Each is made, parsed and spelled once.
BARE_LABELS = Memo(Label)
_PLAIN_LINES = Memo[str, Label | None](
    lambda x: BARE_LABELS[x] if PLAIN_NAME.fullmatch(x) else None
)
name_of = attrgetter("name")


def are_bare(labels: list[Label]) -> bool:
    """Whether they are only names."""
    starts_bare = bool(labels) and labels[0].start is None
    return starts_bare and labels == [*map(BARE_LABELS.__getitem__, map(name_of, labels))]


def read_labels(path: PathLike, format: str = "HTK") -> Transcription:
    return parse_labels(read_lines(path), str(path), format=format)


def check_label_format(format: str) -> str:
    if format.upper() not in LABEL_FORMATS:
        raise InputError(f"label format {format} is not supported; use {', '.join(LABEL_FORMATS)}")
    return format.upper()


def parse_labels(
    lines: Sequence[str], source: str, first_line: int = 1, format: str = "HTK"
) -> Transcription:
    """`source` and `first_line` say where the lines come from, for messages."""
    format = check_label_format(format)
    plain = [*takewhile(bool, map(_PLAIN_LINES.__getitem__, filled := [*filter(None, lines)]))]
    if format == "HTK" and len(plain) == len(filled):
        return [cast("list[Label]", plain)]
    alternatives: Transcription = [[]]
    in_header = format == "ESPS"
    for number, line in enumerate(lines, first_line):
        if not (tokens := split_tokens(line)):
            continue
        labels = alternatives[-1]
        try:
            if in_header:
                in_header = tokens != ["#"]
            elif format == "ESPS":
                labels.append(_esps_label(tokens, labels[-1].end if labels else 0))
            elif format == "TIMIT":
                labels.append(_timit_label(tokens))
            elif tokens == ["///"]:
                alternatives.append([])
            else:
                labels.append(_htk_label(tokens, source))
        except ValueError as cause:
            raise InputError(f"{source}, line {number}: {cause}: {line.strip()[:80]}") from None
    if in_header:
        raise InputError(f"{source}: no line holding only # ends the header of these ESPS labels")
    return alternatives


def _htk_label(tokens: list[str], source: str) -> Label:
    if len(tokens) == 1:
        if tokens[0] == MLF_HEADER:
            raise ValueError("this is a master label file; give it with -I")
        return Label(unquote(tokens[0]))
    n_times = 0
    while n_times < min(2, len(tokens)) and NUMBER.fullmatch(tokens[n_times]):
        n_times += 1
    if n_times == len(tokens):
        if tokens[1].isdecimal():
            raise ValueError('two times and no label; write a numeric label in quotes, as "7"')
        n_times = 0  # a numeric name and its score
    start = _time(tokens[0], source) if n_times > 0 else None
    end = _time(tokens[1], source) if n_times > 1 else None
    # A number is a score if it follows a name, and otherwise a name itself.
    levels: list[HigherLabel] = []
    for token in tokens[n_times:]:
        if levels and levels[-1].score is None and NUMBER.fullmatch(token):
            levels[-1] = HigherLabel(levels[-1].name, float(token))
        else:
            levels.append(HigherLabel(unquote(token)))
    return Label(levels[0].name, start, end, levels[0].score, tuple(levels[1:]))


def _time(token: str, source: str) -> int | None:
    value = float(token)
    if abs(value) > 2**53:
        raise ValueError("the time is too large")
    if 0 < value < 1000 and not value.is_integer():
        _warn_of_seconds(source)
    return round(value) if value >= 0 else None


@lru_cache(maxsize=1)  # once for a file, not for each of its lines
def _warn_of_seconds(source: str) -> None:
    warn(f"{source}: the times look like seconds, but label times count units of 100 ns")


def _timit_label(tokens: list[str]) -> Label:
    if len(tokens) != 3 or not (tokens[0].isdecimal() and tokens[1].isdecimal()):
        raise ValueError("a TIMIT label is a start sample, an end sample and a name")
    if max(map(len, tokens[:2])) > 13:
        raise ValueError("the time is too large")
    return Label(tokens[2], int(tokens[0]) * TIMIT_PERIOD, int(tokens[1]) * TIMIT_PERIOD)


def _esps_label(tokens: list[str], start: int | None) -> Label:
    if len(tokens) != 3 or not NUMBER.fullmatch(tokens[0]) or not 0 <= float(tokens[0]) < 1e8:
        raise ValueError("an ESPS label is an end time in seconds, a colour and one name")
    return Label(unquote(tokens[2]), start, round(float(tokens[0]) * UNITS_PER_SECOND))


def at_level(labels: Sequence[Label], level: int) -> list[Label]:
    """The labels of one level; the basic one is 1. Each lasts until the next one begins."""
    if level == 1:
        return [Label(*label[:4]) for label in labels]
    chosen: list[Label] = []
    for label in labels:
        if len(label.higher) >= level - 1:
            name, score = label.higher[level - 2]
            chosen.append(Label(name, label.start, label.end, score))
        elif chosen:
            chosen[-1] = chosen[-1]._replace(end=label.end)
    return chosen


def strip_context(name: str) -> str:
    """`b` for `a-b+c`. A name such as `-`, of which nothing would be left, is kept."""
    return name.split("-", 1)[-1].rsplit("+", 1)[0] or name


def write_labels(
    path: PathLike, transcription: Transcription, *, octal: bool = True, mark: str | None = None
) -> None:
    write_lines(path, format_labels(transcription, octal=octal, mark=mark))


def format_labels(
    transcription: Transcription, *, octal: bool = True, mark: str | None = None
) -> list[str]:
    """`octal=False` is NONUMESCAPES; `mark` is LABELSQUOTE, a quote to put round every name."""
    if mark not in (None, "", "'", '"'):
        raise InputError(f"LABELSQUOTE must be a single or a double quote, not {mark}")
    spellings, lines = _spellings(octal, mark), []
    for index, labels in enumerate(transcription):
        if index:
            lines.append("///")
        if are_bare(labels):
            lines += map(spellings.__getitem__, map(name_of, labels))
        else:
            lines += [_line(label, spellings) for label in labels]
    return lines


def _line(label: Label, spellings: Memo[str, str]) -> str:
    fields = []
    if label.end is not None:
        fields = ["-1" if label.start is None else f"{label.start:.0f}", f"{label.end:.0f}"]
    elif label.start is not None:
        fields = [f"{label.start:.0f}"]
    for name, score in ((label.name, label.score), *label.higher):
        fields.append(spellings[name])
        if score is not None:
            if not score < math.inf:
                raise InputError(f"label {name} cannot be written with a score of {score}")
            fields.append(f"{LOG_ZERO if score == -math.inf else score:f}")
    return " ".join(fields)


@cache
def _spellings(octal: bool, mark: str | None) -> Memo[str, str]:
    return Memo(partial(_spell, octal=octal, mark=mark))


def _spell(name: str, octal: bool, mark: str | None) -> str:
    always = bool(mark or NEEDS_QUOTES.fullmatch(name))
    spelled = quote(name, always=always, octal=octal, mark=mark)
    if PATTERN_LINE.fullmatch(spelled):
        return quote(name, always=True, octal=octal, mark="'")
    return spelled
