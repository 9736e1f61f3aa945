"""The interval tiers of Praat's TextGrids. Times are in seconds."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from pyhmmk.errors import InputError
from pyhmmk.formats.files import PathLike, write_bytes
from pyhmmk.formats.text import read_text

HEADER = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n'
DECLARED_SIZE = re.compile(r'"IntervalTier"\n.*\n.*\n.*\n\D*(\d{1,18})$', re.MULTILINE)


class Span(NamedTuple):
    start: float
    end: float
    text: str


class Tier(NamedTuple):
    name: str
    spans: list[Span]  # in time order, without the empty ones


def read_textgrid(path: PathLike) -> list[Tier]:
    """A file in the long or the short text form. Point tiers are left out."""
    from praatio.utilities.errors import PraatioException  # slow to import
    from praatio.utilities.textgrid_io import parseTextgridStr

    # praatio counts the header's lines, and needs the last line ended.
    lines = [line for raw in read_text(path).split("\n") if (line := raw.strip())]
    if len(lines) < 2 or "ooTextFile" not in lines[0] or "TextGrid" not in lines[1]:
        raise InputError(f"{path}: not a TextGrid in text form; in Praat, use Save as text file")
    text = HEADER + "\n".join(lines[2:]) + "\n"
    damaged = f"{path}: the TextGrid is damaged or cut short; open it in Praat and save it again"
    try:
        tiers = [
            Tier(tier["name"], [Span(float(a), float(b), label) for a, b, label in tier["entries"]])
            for tier in parseTextgridStr(text, includeEmptyIntervals=True)["tiers"]
            if tier["class"] == "IntervalTier"
        ]
    except (PraatioException, ValueError, LookupError):
        raise InputError(damaged) from None
    if any(len(t.spans) < int(n) for t, n in zip(tiers, DECLARED_SIZE.findall(text), strict=False)):
        raise InputError(damaged)
    for name, spans in tiers:
        spans[:] = sorted(span for span in spans if span.text)
        for start, end, _ in spans:
            if not -math.inf < start < end < math.inf:
                raise InputError(f"{path}: tier {name} has an interval from {start} to {end} s")
    return tiers


def write_textgrid(path: PathLike, tiers: Iterable[Tier], duration: float) -> None:
    """The long form, in UTF-8, with empty intervals in the gaps."""
    from praatio.utilities.textgrid_io import getTextgridAsStr

    extent = {"xmin": 0, "xmax": duration}
    described = [
        {"class": "IntervalTier", "name": name, "entries": _fitted(spans, duration), **extent}
        for name, spans in tiers
    ]
    text = getTextgridAsStr({"tiers": described, **extent}, "long_textgrid", True)
    write_bytes(path, text.encode("utf-8", "replace"))


def _fitted(spans: list[Span], duration: float) -> list[Span]:
    """To the microsecond. Praat allows no overlap, and no interval without length."""
    fitted, reached = [], 0.0
    for start, end, text in spans:
        start, end = max(round(float(start), 6), reached), round(float(end), 6)
        end = duration if end > duration - 1e-6 else end
        if start < end:
            fitted.append(Span(start, end, text))
            reached = end
    return fitted
