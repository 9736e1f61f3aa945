"""The lines of a page in ALTO or PAGE XML. Points are complex: x + iy, with y growing downwards."""

from __future__ import annotations

import os
import re
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element

import numpy as np

from pyhmmk.errors import InputError, blaming
from pyhmmk.files.kinds import IMAGE_SUFFIXES
from pyhmmk.files.reading import open_input
from pyhmmk.formats.pen.ink import parse_points
from pyhmmk.formats.xml import parse_xml, read_xml_text
from pyhmmk.model.arrays import Points

ROOT = re.compile(rb"<(?:\w{1,20}:)?(?:alto|PcGts)[\s>]")
OUR_MARK = " The text and its boxes were filled in by pyhmmk. "
HEAD_BYTES, MOST_LINES, MOST_DEPTH, FURTHEST = 1 << 14, 10_000, 100, 1e7


class PageLine(NamedTuple):
    id: str
    outline: Points
    baseline: Points  # it may have no points
    text: str


class Page(NamedTuple):
    image: str  # its path
    size: tuple[float, float]  # in the unit of the points; zeros if the file does not say
    lines: list[PageLine]  # in the order of the file
    is_ours: bool  # whether we filled in its text


def is_page_file(path: str) -> bool:
    with open_input(path) as stream:
        return bool(ROOT.search(stream.read(HEAD_BYTES).replace(b"\0", b"")))


def read_page(path: str) -> Page:
    text = read_xml_text(path)
    with blaming(path):
        level = [root := parse_xml(text)]
        for _ in range(MOST_DEPTH):
            level = [child for element in level for child in element]
        if level:
            raise InputError(f"its elements are nested over {MOST_DEPTH} deep")
        if len(pages := list(root.iter("Page"))) != 1:
            raise InputError(f"it describes {len(pages)} pages; export a file for each")
        if len(elements := list(root.iter("TextLine"))) > MOST_LINES:
            raise InputError(f"it has over {MOST_LINES:,} lines")
        page, is_alto = pages[0], root.tag == "alto"
        name = root.findtext(".//fileName", "") if is_alto else page.get("imageFilename", "")
        sides = ("WIDTH", "HEIGHT") if is_alto else ("imageWidth", "imageHeight")
        (size,) = _points(" ".join(page.get(side) or "0" for side in sides))[:1]
        lines = list(map(_alto_line if is_alto else _page_line, elements))
        return Page(_image_of(path, name.strip()), (size.real, size.imag), lines, OUR_MARK in text)


def _alto_line(line: Element) -> PageLine:
    polygon, baseline = line.find("Shape/Polygon"), line.get("BASELINE", "")
    outline = _points("" if polygon is None else polygon.get("POINTS", ""))
    if len(outline) < 3:
        box = " ".join(line.get(name) or "0" for name in ("HPOS", "VPOS", "WIDTH", "HEIGHT"))
        corner, size = _points(box)[:2]
        outline = corner + np.array([0, size.real, size, 1j * size.imag])
    parts = (" " * (x.tag == "String") + x.get("CONTENT", "") for x in line)
    is_level = len(baseline.replace(",", " ").split()) < 2  # before ALTO 4.2, it is one height
    return PageLine(
        line.get("ID", ""), outline, _points("" if is_level else baseline), "".join(parts)
    )


def _page_line(line: Element) -> PageLine:
    def points(tag: str) -> Points:
        listed = (f"{x.get('x')} {x.get('y')}" for x in line.iterfind(f"{tag}/Point"))
        return _points(" ".join([*(x.get("points", "") for x in line.iterfind(tag)), *listed]))

    text = _main_text(line) or " ".join(map(_main_text, line.iterfind("Word")))
    return PageLine(line.get("id", ""), points("Coords"), points("Baseline"), text)


def _main_text(element: Element) -> str:
    """PAGE ranks rival readings by their index, with the lowest first."""
    rivals = sorted(element.iterfind("TextEquiv"), key=lambda x: x.get("index", "").zfill(9))
    return rivals[0].findtext("Unicode", "") if rivals else ""


def _points(text: str) -> Points:
    pairs = parse_points(re.sub(r"[,()]", " ", text), 2)
    if abs(pairs).max(initial=0) > FURTHEST:
        raise InputError(f"a coordinate is over {FURTHEST:,.0f}")
    return pairs[:, 0] + 1j * pairs[:, 1]


def _image_of(path: str, named: str) -> str:
    """Only the last part of its name counts, since the rest is of the machine that exported it."""
    folder, name = os.path.dirname(path), re.split(r"[/\\]", named)[-1]
    stem = os.path.splitext(os.path.basename(path))[0]
    stems = os.path.splitext(name)[0], stem, os.path.splitext(stem)[0]
    suffixes = [case(suffix) for suffix in IMAGE_SUFFIXES for case in (str.lower, str.upper)]
    for file in (name, unquote(name), *(stem + suffix for stem in stems for suffix in suffixes)):
        for place in ("", os.pardir, "images", os.path.join(os.pardir, "images")):
            if os.path.isfile(found := os.path.join(folder, place, file)):
                return found
    raise InputError(f"its image {name or stem} is not beside it, nor in the folder above")
