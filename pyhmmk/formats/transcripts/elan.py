"""The speech in ELAN's annotation files (.eaf)."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from pyhmmk.errors import InputError, blaming
from pyhmmk.formats.praat.textgrid import Span, Tier
from pyhmmk.formats.transcripts.times import by_speaker, checked_span
from pyhmmk.formats.xml import parse_xml, read_xml_text

# Toolbox and FLEx time a tier of numbers, and hang the transcription under it.
NUMBERING = re.compile(r"(?<![a-z])(ref|segnum)(?![a-z])", re.IGNORECASE)
TRANSCRIPTION = re.compile(r"(?<![a-z])(tx|txt|text)(?![a-z])|transcri|ortho", re.IGNORECASE)


def read_elan(path: str) -> list[Tier]:
    """The tiers that depend on no other, in the recording's time."""
    text = read_xml_text(path)
    with blaming(path):
        root = parse_xml(text)
        if root.tag != "ANNOTATION_DOCUMENT":
            raise InputError(f"not an ELAN file: it holds {root.tag[:40]}")
        slots = _slots(root, _origin(root, os.path.basename(path).rpartition(".")[0]))
        tiers = root.findall("TIER")
        tops = [tier for tier in tiers if not tier.get("PARENT_REF")]
        return by_speaker(turn for top in tops for turn in _turns(top, tiers, slots))


def _turns(
    top: Element, tiers: list[Element], slots: dict[str, tuple[float, float]]
) -> Iterator[tuple[str, Span]]:
    name, timed = top.get("TIER_ID", ""), top.findall("ANNOTATION/ALIGNABLE_ANNOTATION")
    texts = {each.get("ANNOTATION_ID"): _value(each) for each in timed}
    if NUMBERING.search(name) or not any(texts.values()):
        children = (tier for tier in tiers if tier.get("PARENT_REF") == name)
        for child in [x for x in children if TRANSCRIPTION.search(x.get("TIER_ID", ""))][:1]:
            name, texts = child.get("TIER_ID", ""), {}
            timed = child.findall("ANNOTATION/ALIGNABLE_ANNOTATION") or timed
            for each in child.findall("ANNOTATION/*"):
                key = each.get("ANNOTATION_REF") or each.get("ANNOTATION_ID")
                texts[key] = f"{texts.get(key, '')} {_value(each)}"
    for each in timed:
        place = f"annotation {each.get('ANNOTATION_ID')} of tier {name}"
        first, last = (slots.get(each.get(f"TIME_SLOT_REF{n}", "")) for n in (1, 2))
        if not first or not last:
            raise InputError(f"{place} has no time; give it one in ELAN")
        yield name, checked_span(first[0], last[1], texts.get(each.get("ANNOTATION_ID"), ""), place)


def _value(annotation: Element) -> str:
    return annotation.findtext("ANNOTATION_VALUE", "").strip()


def _slots(root: Element, origin: float) -> dict[str, tuple[float, float]]:
    """The earliest and latest that each can be: one with no time lies between its neighbours."""
    slots: dict[str, tuple[float, float]] = {}
    waiting, reached = [], origin
    for slot in root.iterfind("TIME_ORDER/TIME_SLOT"):
        name = slot.get("TIME_SLOT_ID", "")
        if (value := slot.get("TIME_VALUE")) is None:
            waiting.append(name)
            continue
        time = round(origin + _seconds(value), 6)
        slots |= dict.fromkeys(waiting, (reached, time)) | {name: (time, time)}
        waiting, reached = [], time
    return slots


def _origin(root: Element, stem: str) -> float:
    """Where in the recording the annotations' time starts. Each linked file has its own."""
    for header in root.iterfind("HEADER"):
        if (unit := header.get("TIME_UNITS", "milliseconds")) != "milliseconds":
            raise InputError(f"its times are in {unit[:40]}; only milliseconds are read")

    def likeness(media: Element) -> tuple[bool, bool]:
        file = unquote(media.get("MEDIA_URL", "")).rpartition("/")[2]
        return file.rpartition(".")[0] == stem, media.get("MIME_TYPE", "").startswith("audio")

    media = max(root.iterfind("HEADER/MEDIA_DESCRIPTOR"), key=likeness, default=None)
    return 0.0 if media is None else _seconds(media.get("TIME_ORIGIN", "0"))


def _seconds(milliseconds: str) -> float:
    if not re.fullmatch(r"\s*-?\d{1,12}(\.\d*)?\s*", milliseconds):
        raise InputError(f"{milliseconds[:40]!r} is not a time in milliseconds")
    return float(milliseconds) / 1000
