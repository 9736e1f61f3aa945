"""Dates and clock times in a table's cells, as seconds."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date

import numpy as np

from pyhmmk.model.arrays import Doubles

DATE = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}|\d\d?[- ][a-z]{3,9}[- ]\d{2,4}|[a-z]{3,9} \d\d?, \d{4}"
STAMP = re.compile(
    rf"(?=.)((?P<date>{DATE})([t ]+(?=\d)|$)|(?P<days>\d{{1,9}}) days (?=\d))?"
    r"((?P<clock>\d{1,9}:\d\d(:\d\d)?)([.,:](?P<fraction>\d+))?( ?(?P<half>[ap])m)?"
    r" ?(z|utc|(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d))?)?",
    re.IGNORECASE,
)
MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
DAY_S = 86400


def stamp_seconds(columns: Sequence[Sequence[str]]) -> Doubles | None:
    """From the first column of dates and the first of times, which may be one and the same."""
    found = [[m for cell in cells if (m := STAMP.fullmatch(cell))] for cells in columns]
    dates = next((column for column in found if all(m["date"] for m in column)), None)
    clocks = next((column for column in found if any(m["clock"] for m in column)), None)
    days = _days([m["date"] for m in dates]) if dates else None
    if clocks is None:
        return None if days is None else days * DAY_S
    seconds = np.array([_seconds(m) for m in clocks])
    if days is not None:
        return (days - days.min()) * DAY_S + seconds
    is_of_day = not clocks[0]["days"] and seconds.max() < DAY_S
    return np.unwrap(seconds, period=DAY_S) if is_of_day else seconds


def _seconds(stamp: re.Match[str]) -> float:
    if not stamp["clock"]:
        return 0.0
    parts = [float(part) for part in stamp["clock"].split(":")]
    if len(parts) == 2:  # only seconds have a fraction
        parts.insert(0 if stamp["fraction"] else 2, 0)
    hours, minutes, seconds = parts
    if stamp["half"]:
        hours = hours % 12 + 12 * (stamp["half"] in "pP")
    if sign := stamp["sign"]:
        minutes -= 60 * int(sign + stamp["hours"]) + int(sign + stamp["minutes"])
    whole = float(stamp["days"] or 0) * DAY_S + hours * 3600 + minutes * 60 + seconds
    return whole + float(f"0.{stamp['fraction'] or 0}")


def _days(dates: list[str]) -> Doubles | None:
    """Of the orders of year, month and day that fit every date, the one with the least travel."""
    fields = {text: re.split(r"[-/., ]+", text.lower()) for text in set(dates)}
    readings = []
    for y, m, d in ((0, 1, 2), (2, 1, 0), (2, 0, 1)):
        with suppress(ValueError):
            days = {
                text: date(int(f[y]) or 2000, _month(f[m]), int(f[d])).toordinal()
                for text, f in fields.items()
            }
            readings.append(np.array([days[text] for text in dates], np.float64))
    return min(readings, key=lambda days: abs(np.diff(days)).sum()) if readings else None


def _month(field: str) -> int:
    return int(field) if field.isdecimal() else MONTHS.split().index(field[:3]) + 1
