"""The time of each row of a table."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.formats.tables.sheets import Sheet
from pyhmmk.model.arrays import Doubles, Offsets

UNIT = r"( ?[(\[].*|[ /]?(in )?([mnuµμ]?s|secs?|seconds|millis|milliseconds|utc|unix|elapsed))?"
TIME = re.compile(rf"(elapsed |unix |system )?(time ?(stamp|step)?|date ?(time)?){UNIT}")
ROW_NAME = re.compile(rf"(unnamed: \d+{UNIT})?")  # pandas' index, which sorting carries along
# These may also be a temperature or a finger, so they count only if they run one way.
PERHAPS_TIME = re.compile(
    rf".*(time|stamp|elapsed|zeit|tiempo|temps).*|(t|ts|epoch|m?s|secs?|seconds|millis){UNIT}"
)
PERHAPS_COUNT = re.compile(
    r"(t|ts|n|i|no\.?|nr|id|idx|index|row|frame|sample|step|tick|count|counter|seq|epoch)"
    rf"( ?(no\.?|number|index|id))?{UNIT}"
)


def row_times(sheet: Sheet, candidates: Iterable[int]) -> Doubles | None:
    """By the best clock among its dates and these columns. Dates give seconds from the earliest."""
    names = sheet.columns or ("",) * sheet.values.shape[1]
    columns = [(names[column], sheet.values[:, column]) for column in candidates]
    sure = [values for name, values in columns if TIME.fullmatch(name)]
    if sheet.stamps is not None:
        sure.append(sheet.stamps)
    if sure := [values for values in sure if np.ptp(values)]:
        finest = max(sure, key=lambda values: len(np.unique(values)))
        times = _unwrapped(finest)
        return times - times.min() if finest is sheet.stamps else times
    for name, values in sorted(columns, key=lambda pair: not PERHAPS_TIME.fullmatch(pair[0])):
        is_clock = (
            not sheet.columns or PERHAPS_TIME.fullmatch(name) or PERHAPS_COUNT.fullmatch(name)
        )
        if is_clock and np.ptp(values) and runs_one_way(values):
            return values
    return None


def runs_one_way(values: Doubles) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())


def time_order(times: Doubles) -> Offsets:
    """Rows of one time keep the direction in which the table runs."""
    rows = np.arange(len(times))[:: _direction(times)]
    order = rows[np.argsort(times[rows], kind="stable")]
    if (np.diff(times[rows]) < 0).mean() > 0.25 and abs(np.corrcoef(order, rows)[0, 1]) < 0.9:
        # Sorting by what are intervals, and not times, would shuffle the rows.
        low, high = np.quantile(np.diff(times[order]), [0.25, 0.75])
        if high >= 2 * low:
            raise InputError(
                "its times are in no order, and are not evenly spaced; sort the rows, or remove "
                "the column if it holds intervals"
            )
    return order


def _direction(times: Doubles) -> int:
    return -1 if np.sign(np.diff(times)).sum() < 0 else 1


def _unwrapped(times: Doubles) -> Doubles:
    """Carry on where the clock wraps or restarts: a fall that no jump forward makes up for."""
    direction = _direction(times)
    steps = np.diff(times[::direction])
    is_restart = -steps >= 2 * steps.max()
    carried = np.where(is_restart, np.median(steps[steps > 0]) - steps, 0)
    return times + np.r_[0, np.cumsum(carried)][::direction]
