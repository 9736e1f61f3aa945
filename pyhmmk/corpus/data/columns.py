"""Choosing the columns of a data set's tables that are features, and finding them again."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyhmmk.errors import InputError, listing, warn
from pyhmmk.formats.tables.sheets import Sheet
from pyhmmk.model.arrays import Doubles

UNIT = r"( ?[(\[].*|[ /]?(in )?([mnuµμ]?s|secs?|seconds|millis|milliseconds|utc|unix|elapsed))?"
CLOCK = re.compile(
    rf"(unnamed: \d+|(elapsed |unix |system )?(time ?(stamp|step)?|date ?(time)?)){UNIT}|"
)
# These may also be a temperature or a finger, so they count only if they never fall.
PERHAPS_CLOCK = re.compile(
    r".*(time|stamp|elapsed|zeit|tiempo|temps).*|(t|ts|n|i|no\.?|nr|id|idx|index|row|frame|sample"
    r"|step|tick|count|counter|seq|epoch|m?s|secs?|seconds|millis)"
    rf"( ?(no\.?|number|index|id))?{UNIT}"
)
ANSWER = re.compile(r"(label|class|target|activity|gesture|subject|user|participant|group)( ?id)?")
LEAST_STEPS = 4  # fewer may rise evenly by chance
PACE_TOLERANCE = 0.2
LEAST_EPOCH = 1e9  # seconds since 1970


class Columns(NamedTuple):
    width: int  # of the training tables
    kept: Sequence[int]
    names: Sequence[str] | None = None  # of all `width` columns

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
            every.select(sheet, "")
            for sheet in usual
            if not (names and sheet.columns) or set(sheet.columns) == set(names)
        ]
        kept = [
            column
            for column in range(width)
            if _is_feature([t[:, column] for t in tables], names[column] if names else None, column)
        ]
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
        if self.names and sheet.columns:
            wanted = [self.names[column] for column in self.kept]
            if missing := [name for name in wanted if name not in sheet.columns]:
                raise InputError(
                    f"{file}: it lacks the columns {listing(missing)}; "
                    f"it has {listing(sheet.columns)}"
                )
            return sheet.values[:, [sheet.columns.index(name) for name in wanted]]
        values = sheet.values
        if self.width == 1 and sheet.as_decimals is not None:
            values = sheet.as_decimals
        if values.shape[1] == self.width:
            return values[:, list(self.kept)]
        if values.shape[1] == len(self.kept) and not sheet.may_have_clock:
            return values
        names = f" ({listing(self.names)}), or a header" if self.names else ""
        raise InputError(f"{file}: it has {values.shape[1]} columns, expected {self.width}{names}")


def _is_feature(series: list[Doubles], name: str | None, column: int) -> bool:
    if name is not None and CLOCK.fullmatch(name):
        return False
    steps = [np.diff(values) for values in series if len(values) > 1]
    never_falls = all((step >= 0).all() for step in steps)
    if name and never_falls and PERHAPS_CLOCK.fullmatch(name):
        return False
    called = f"column {name or column + 1}"
    if name and ANSWER.fullmatch(name) and not any(step.any() for step in steps):
        warn(f"not using {called}, which is constant in each table and may give the class away")
        return False
    if not never_falls or sum(map(len, steps)) < LEAST_STEPS or not all(s.any() for s in steps):
        return True
    paces = np.array([step.mean() for step in steps])
    is_steady = (abs(paces / np.median(paces) - 1) < PACE_TOLERANCE).mean() >= 0.9
    is_even = all(np.ptp(step) <= PACE_TOLERANCE * step.mean() for step in steps)
    is_epoch = all(values[0] > LEAST_EPOCH for values in series)
    if is_epoch or (is_steady and (is_even or not (name or column))):
        warn(f"not using {called}, which rises like a time or an index in every table")
        return False
    warn(f"using {called}, though it never falls; if it is a time or an index, head it 'time'")
    return True
