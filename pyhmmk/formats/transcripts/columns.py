"""Transcripts in FAVE's columns: a speaker's id and name, the start, the end, and the text."""

from __future__ import annotations

import re
from itertools import takewhile
from typing import NamedTuple

from pyhmmk.errors import InputError
from pyhmmk.formats.praat.textgrid import Tier
from pyhmmk.formats.tables.cells import BLANKS, Row, read_rows
from pyhmmk.formats.transcripts.times import TIME, by_speaker, checked_span, seconds

TWO_TIMES = re.compile(rf'[\t,;| "]{TIME}[\t,;| "]{{1,40}}\d')
FRACTION = re.compile(r"[.,]\d")
MOST_TITLE_ROWS = 10


class _Turn(NamedTuple):
    speaker: str
    times: list[str]
    text: list[str]


def read_columns(path: str, text: str) -> list[Tier] | None:
    """A tier for each speaker, or None if the file, whose `text` this is, is no such table."""
    if not TWO_TIMES.search("\n".join(text.strip().split("\n", 50)[:50])[:20_000]):
        return None
    rows, separator = read_rows(path, lambda cells: bool(_turn(cells)), is_prose=True)
    rows = [row for row in rows if _turn(row.cells) or not row.cells[0].startswith("#")]
    first = next((n for n, row in enumerate(rows[:MOST_TITLE_ROWS]) if _has_time(row)), len(rows))
    titles = [row.cells for row in rows[:first]]
    turns = [(row, _turn(row.cells)) for row in rows[first:] if row.cells not in titles]
    timed = [turn for _, turn in turns if turn]
    if separator != "\t":  # prose has numbers between its commas and blanks too
        timed = [turn for turn in timed if FRACTION.search(turn.times[1])]
    fewest = 1 if separator == "\t" else len(turns) // 2 + 1
    if len(timed) < fewest or (separator == BLANKS and len(timed) <= max(first, 1)):
        return None
    n_times = min(
        (len(turn.times) for turn in timed if turn.text and separator != BLANKS), default=2
    )
    joint = separator.strip("\t") + " "
    found = []
    for row, turn in turns:
        if not turn:
            raise _untimed(row, path)
        said = joint.join([*turn.times[n_times:], *turn.text])  # it may open with a number
        # ELAN's export can give each time in two forms, and a duration after them.
        times = [time for time in turn.times[:n_times] if ":" in time]
        start, end = (seconds(time) or 0.0 for time in (times if times[1:] else turn.times)[:2])
        found.append((turn.speaker, checked_span(start, end, said, f"{path}, line {row.line}")))
    return by_speaker(found)


def _turn(cells: list[str]) -> _Turn | None:
    """The times stand third. A name that is missing, or split at its blanks, moves them."""
    is_nameless = len(cells) > 1 and FRACTION.search(cells[1])  # a name may be a whole number
    for column in (1, 2, 3, 4) if is_nameless else (2, 1, 3, 4):
        times = list(takewhile(lambda cell: seconds(cell) is not None, cells[column:]))
        if len(times) > 1:
            speaker = " ".join(filter(None, cells[1:column])) or cells[0]
            return _Turn(speaker, times, cells[column + len(times) :])
    return None


def _has_time(row: Row) -> bool:
    """Then it is no title, even if its other time is damaged."""
    return bool(_turn(row.cells)) or any(
        seconds(x) is not None for x in row.cells[2:4] if row.cells[4:]
    )


def _untimed(row: Row, path: str) -> InputError:
    return InputError(
        f"{path}, line {row.line}: {' '.join(row.cells)[:60]!r} lacks a start or an end; each line "
        "needs a speaker's id and name, two times in seconds, and the text, parted by tabs"
    )
