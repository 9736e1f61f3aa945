"""Times as transcripts write them, and speakers' tiers from timed rows."""

from __future__ import annotations

import re
from collections.abc import Iterable
from unicodedata import normalize

from pyhmmk.errors import InputError
from pyhmmk.formats.praat.textgrid import Span, Tier

TIME = r"(?:\d{1,4}:){0,2}\d{1,9}(?:[.,]\d+)?(?:[eE][-+]\d\d)?"
_TIME = re.compile(TIME)


def seconds(text: str) -> float | None:
    """From 62.5, 1:02.5 or 00:01:02,500. None if it is no time."""
    if not _TIME.fullmatch(text):
        return None
    parts = reversed(text.replace(",", ".").split(":"))
    return round(sum(float(part) * 60.0**place for place, part in enumerate(parts)), 6)


def checked_span(start: float, end: float, text: str, place: str) -> Span:
    if end < start:
        raise InputError(f"{place}: it ends at {end:g} s, before its start at {start:g} s")
    return Span(start, end, " ".join(text.split()))


def by_speaker(turns: Iterable[tuple[str, Span]]) -> list[Tier]:
    """In the order in which they come. Turns that start together keep their order too."""
    tiers: dict[str, list[Span]] = {}
    for speaker, span in turns:
        if span.text:
            tiers.setdefault(normalize("NFC", speaker), []).append(span)
    return [Tier(name, sorted(spans, key=lambda span: span.start)) for name, spans in tiers.items()]
