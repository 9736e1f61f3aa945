"""The interval tiers of Praat's TextGrids. Times are in seconds."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pyhmmk.files.writing import PathLike, write_bytes
from pyhmmk.formats.praat.values import Values, open_values


class Span(NamedTuple):
    start: float
    end: float
    text: str


class Tier(NamedTuple):
    name: str
    spans: list[Span]  # in time order, without the empty ones


def read_textgrid(path: PathLike) -> list[Tier]:
    """A file in the long, short, chronological or binary form. Point tiers are left out."""
    values, is_chronological = open_values(path)
    values.number(), values.number()
    tiers: list[tuple[bool, Tier]] = []
    for _ in range(values.count() if is_chronological or values.exists() else 0):
        if (kind := values.class_name()) not in ("IntervalTier", "TextTier"):
            raise values.damage(f"{kind[:40]!r} is no kind of tier")
        tiers.append((kind == "IntervalTier", Tier(values.text(), [])))
        values.number(), values.number()
        for _ in range(0 if is_chronological else values.count()):
            _read_entry(values, *tiers[-1])
    while is_chronological and values.has_more():
        if not 1 <= (number := values.count()) <= len(tiers):
            raise values.damage(f"there is no tier {number}")
        _read_entry(values, *tiers[number - 1])
    if values.has_more_text():  # Praat would drop it without a word
        raise values.damage("more text follows than the sizes allow for")
    return [Tier(name, sorted(spans)) for has_intervals, (name, spans) in tiers if has_intervals]


def _read_entry(values: Values, is_interval: bool, tier: Tier) -> None:
    start = values.number()
    end = values.number() if is_interval else start
    if (text := values.text().strip()) and is_interval:
        if not -math.inf < start <= end < math.inf:
            raise values.damage(f"tier {tier.name} has an interval from {start} to {end} s")
        tier.spans.append(Span(start, end, text))


def write_textgrid(path: PathLike, tiers: Iterable[Tier], duration: float) -> None:
    """The long form, in UTF-8, with empty intervals in the gaps."""
    tiers = list(tiers)
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', ""]
    lines += [*_fields(0, xmin=0, xmax=duration), "tiers? <exists> ", *_fields(0, size=len(tiers))]
    lines.append("item []: ")
    for number, (name, spans) in enumerate(tiers, 1):
        spans = _fitted(spans, duration)
        lines += [f"    item [{number}]:", '        class = "IntervalTier" ']
        lines += _fields(2, name=name, xmin=0, xmax=duration)
        lines.append(f"        intervals: size = {len(spans)} ")
        for index, (start, end, text) in enumerate(spans, 1):
            lines += [f"        intervals [{index}]:", *_fields(3, xmin=start, xmax=end, text=text)]
    write_bytes(path, "\n".join([*lines, ""]).encode("utf-8", "replace"))


def _fields(depth: int, **fields: str | float) -> list[str]:
    return [f"{'    ' * depth}{name} = {_spelled(value)} " for name, value in fields.items()]


def _spelled(value: str | float) -> str:
    if isinstance(value, str):
        return '"' + value.replace('"', '""') + '"'
    return np.format_float_positional(float(value), trim="-")  # some readers know no exponents


def _fitted(spans: list[Span], duration: float) -> list[Span]:
    """To the microsecond. Praat allows no gap, no overlap, and no interval without length."""
    fitted, reached = [], 0.0
    for start, end, text in spans:
        start, end = max(round(float(start), 6), reached), round(float(end), 6)
        end = duration if end > duration - 1e-6 else end
        if start < end:
            fitted += [Span(reached, start, "")] * (reached < start) + [Span(start, end, text)]
            reached = end
    return fitted + [Span(reached, duration, "")] * (reached < duration or not fitted)
