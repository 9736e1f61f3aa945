"""Choosing the columns of a data set's tables that are features, and finding them again."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.data.clocks import (
    PERHAPS_COUNT,
    PERHAPS_TIME,
    ROW_NAME,
    TIME,
    row_times,
    runs_one_way,
    time_order,
)
from pyhmmk.errors import InputError, blaming, listing, warn
from pyhmmk.formats.tables.sheets import Sheet
from pyhmmk.model.arrays import Doubles, Offsets

IDENTIFIER = re.compile(
    r"(.* )?(label|class|target|activity|gesture|subject|user|participant|group|trial|session|take"
    r"|run|rep|repetition|recording|file|device|person|patient|category|code|id|no\.?|nr|number)"
    r"( ?(id|no\.?|nr|num|number|label|code))?"
)
# What does not change during a recording may still be measured: a unit says so too.
MEASUREMENT = re.compile(
    r".*[(\[].+[)\]]|(.* )?(age|sex|weight|mass|height|length|size|load|speed|rpm|dose|temp"
    r"|temperature|pressure|humidity|voltage)( .*)?"
)
LEAST_STEPS = 4  # fewer may rise evenly by chance
PACE_TOLERANCE = 0.2
LEAST_EPOCH = 1e9  # seconds since 1970


class Columns(NamedTuple):
    width: int  # of the training tables
    kept: Sequence[int]
    names: Sequence[str] | None = None  # of all `width` columns
    by_time: bool = True  # models of version 0.1.0 learnt their rows in the files' order

    @classmethod
    def fit(cls, sheets: Sequence[Sheet], files: Sequence[str]) -> Columns:
        if not (clear := [sheet for sheet in sheets if sheet.as_decimals is None]):
            raise InputError(
                f"{files[0]}: a row such as 1,5 may be two numbers, or one with a decimal comma; "
                "begin the files with a header such as x,y, or with the line sep=; for one column"
            )
        width = Counter(sheet.values.shape[1] for sheet in clear).most_common(1)[0][0]
        usual = [sheet for sheet in clear if sheet.values.shape[1] == width]
        headers = Counter(sheet.columns for sheet in usual if sheet.columns)
        # Above a single column, a header cannot be told from a title.
        names = headers.most_common(1)[0][0] if headers and width > 1 else None
        every = cls(width, range(width), names)
        if width == 1 or not any(sheet.may_have_clock for sheet in usual):
            return every._replace(kept=list(range(width)))
        tables = [
            every._picked(sheet, file)[0][_order(sheet, _surely_times(sheet), file)]
            for sheet, file in zip(sheets, files, strict=True)
            if sheet.as_decimals is None and sheet.values.shape[1] == width
            if not (names and sheet.columns) or set(sheet.columns) == set(names)
        ]
        series = [([t[:, c] for t in tables], names[c] if names else None, c) for c in range(width)]
        series = [column for column in series if not _is_clock(*column)]
        moving = {c for values, _, c in series if any(map(np.ptp, values))}
        kept = [s[2] for s in series if s[2] in moving or _is_static_feature(*s, not moving)]
        if not kept:
            raise InputError(f"{files[0]}: every column looks like a time, an index or a label")
        if names and (extra := {c for s in clear for c in s.columns or ()} - {*names, ""}):
            warn(f"not using the columns {listing(sorted(extra))}, which only some tables have")
        return every._replace(kept=kept)

    def check(self) -> None:
        is_named = self.names is None or len(self.names) == self.width
        if not (is_named and self.kept and 0 <= min(self.kept) <= max(self.kept) < self.width):
            raise InputError(f"the chosen columns do not suit a table of {self.width}")

    def select(self, sheet: Sheet, file: str) -> Doubles:
        """The features, in the order of time."""
        values, used = self._picked(sheet, file)
        others = [column for column in range(sheet.values.shape[1]) if column not in used]
        if self.names and not sheet.columns and sheet.values.shape[1] == self.width:
            sheet = sheet._replace(columns=tuple(self.names))
        if self.by_time:
            return values[_order(sheet, others, file)]
        if (times := row_times(sheet, others)) is not None and (np.diff(times) < 0).any():
            warn(f"{file}: its times fall, but this model takes rows as they come; train it again")
        return values

    def _picked(self, sheet: Sheet, file: str) -> tuple[Doubles, Sequence[int]]:
        """The features, and the columns that they came from."""
        if self.names and sheet.columns:
            wanted = [self.names[column] for column in self.kept]
            if missing := [name for name in wanted if name not in sheet.columns]:
                raise InputError(
                    f"{file}: it lacks the columns {listing(missing)}; "
                    f"it has {listing(sheet.columns)}"
                )
            used = [sheet.columns.index(name) for name in wanted]
            return sheet.values[:, used], used
        values = sheet.values
        if self.width == 1 and sheet.as_decimals is not None:
            return sheet.as_decimals, range(sheet.values.shape[1])
        if values.shape[1] == self.width:
            return values[:, list(self.kept)], self.kept
        if values.shape[1] == len(self.kept) and not sheet.may_have_clock:
            return values, range(len(self.kept))
        names = f" ({listing(self.names)}), or a header" if self.names else ""
        raise InputError(f"{file}: it has {values.shape[1]} columns, expected {self.width}{names}")


def _surely_times(sheet: Sheet) -> list[int]:
    return [column for column, name in enumerate(sheet.columns or ()) if TIME.fullmatch(name)]


def _order(sheet: Sheet, clocks: list[int], file: str) -> Offsets | slice:
    if not sheet.may_have_clock or (times := row_times(sheet, clocks)) is None:
        return slice(None)
    with blaming(file):
        return time_order(times)


def _is_static_feature(series: list[Doubles], name: str | None, column: int, is_all: bool) -> bool:
    """A column that is constant in each table is kept if it measures, and left out if it names."""
    called, values = f"column {name or column + 1}", np.array([x[0] for x in series])
    is_named = name and IDENTIFIER.fullmatch(name)
    if not is_named and (is_all or sum(len(x) - 1 for x in series) < LEAST_STEPS):
        return True
    if not is_named and len(values) > 1 and not np.ptp(values):
        warn(f"not using {called}, which has one value throughout")
    elif is_named or not ((values % 1).any() or MEASUREMENT.fullmatch(name or "")):
        warn(
            f"not using {called}, which is constant in each table and may give the class away; "
            "if it is a measurement, head it with its unit, as in 'load (kg)'"
        )
    else:
        warn(f"using {called}, though it is constant in each table; if it is a name, head it 'id'")
        return True
    return False


def _is_clock(series: list[Doubles], name: str | None, column: int) -> bool:
    if name is not None and (TIME.fullmatch(name) or ROW_NAME.fullmatch(name)):
        return True
    if not all(map(runs_one_way, series)):
        return False
    signed = [np.diff(values) for values in series if len(values) > 1]
    never_falls, steps = all((step >= 0).all() for step in signed), [abs(x) for x in signed]
    is_named = bool(name and (PERHAPS_TIME.fullmatch(name) or PERHAPS_COUNT.fullmatch(name)))
    if is_named and never_falls:
        return True
    if sum(map(len, steps)) < LEAST_STEPS or not all(step.any() for step in steps):
        return False
    called, paces = f"column {name or column + 1}", np.array([step.mean() for step in steps])
    is_steady = (abs(paces / np.median(paces) - 1) < PACE_TOLERANCE).mean() >= 0.9
    is_even = all(np.ptp(step) <= PACE_TOLERANCE * step.mean() for step in steps)
    is_epoch = all(values[0] > LEAST_EPOCH for values in series)
    if not never_falls:  # a ramp may tell the class by its direction, so this needs more than pace
        return (is_steady and is_named) or (is_epoch and not name)
    if is_epoch or (is_steady and (is_even or not (name or column))):
        warn(f"not using {called}, which rises like a time or an index in every table")
        return True
    warn(f"using {called}, though it never falls; if it is a time or an index, head it 'time'")
    return False
