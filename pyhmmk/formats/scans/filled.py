"""An ALTO or PAGE file again, with words and their boxes in place of its lines' text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple
from xml.dom import minidom
from xml.parsers.expat import ExpatError

from pyhmmk.errors import InputError
from pyhmmk.files.writing import write_bytes
from pyhmmk.formats.scans.pages import OUR_MARK
from pyhmmk.formats.xml import read_xml_text

LATER_IN_PAGE = ("TextStyle", "UserDefined", "Labels")  # the schema puts these after the text


class Box(NamedTuple):
    """A word or a character. Its place is in the units and directions of its file."""

    text: str
    x_min: float
    y_min: float
    x_max: float
    y_max: float
    confidence: float | None = None  # from 0 to 1
    characters: tuple[Box, ...] = ()


def write_filled(path: str, source: str, lines: Mapping[int, Sequence[Box]]) -> None:
    """`source` is a file that `read_page` took. Lines that are not given stay as they are."""
    try:
        document = minidom.parseString(text := read_xml_text(source).lstrip())
    except ExpatError as error:
        raise InputError(f"{source}: damaged XML: {error}") from None
    elements = document.getElementsByTagNameNS("*", "TextLine")
    is_alto = bool(document.getElementsByTagNameNS("*", "alto"))
    version = (elements and elements[0].namespaceURI) or ""
    for number, words in lines.items():
        _remove(elements[number], "String", "SP", "HYP", "Word", "TextEquiv")
        if is_alto:
            _fill_alto(elements[number], words, has_glyphs="ns-v4" in version)
    if not is_alto:
        taken = {x.getAttribute("id") for x in document.getElementsByTagName("*")}
        ids = (name for number in count(1) if (name := f"w{number}") not in taken)
        for number, words in lines.items():
            _fill_page(elements[number], words, ids)
        for region in document.getElementsByTagNameNS("*", "TextRegion"):
            _renew_text(region)
    if OUR_MARK not in text:
        document.insertBefore(document.createComment(OUR_MARK), document.documentElement)
    write_bytes(path, document.toxml("UTF-8") + b"\n")


def _fill_alto(line: minidom.Element, words: Sequence[Box], has_glyphs: bool) -> None:
    def add(parent: minidom.Element, name: str, box: Box) -> minidom.Element:
        place = {"HPOS": box.x_min, "VPOS": box.y_min}
        place |= {"WIDTH": box.x_max - box.x_min, "HEIGHT": box.y_max - box.y_min}
        numbers = {name: f"{value:.0f}" for name, value in place.items()}
        sure = {} if box.confidence is None else {"WC": f"{box.confidence:.2f}"}
        return _add(parent, name, CONTENT=box.text, **numbers, **sure)

    if not words:  # a line must have one
        _add(line, "String", CONTENT="")
    for number, word in enumerate(words):
        if number:
            _add(line, "SP")
        string = add(line, "String", word)
        for character in word.characters if has_glyphs else ():
            add(string, "Glyph", character)


def _fill_page(line: minidom.Element, words: Sequence[Box], ids: Iterator[str]) -> None:
    def add(parent: minidom.Element, name: str, box: Box) -> None:
        _, left, top, right, bottom, confidence, characters = box
        corners = (left, top), (right, top), (right, bottom), (left, bottom)
        element = _add(parent, name, id=next(ids))
        _add(element, "Coords", points=" ".join(f"{x:.0f},{y:.0f}" for x, y in corners))
        for character in characters:
            add(element, "Glyph", character)
        _add_text(element, box.text, confidence)

    for word in words:
        add(line, "Word", word)
    _add_text(line, " ".join(word.text for word in words))


def _renew_text(region: minidom.Element) -> None:
    """A region may repeat its lines' text."""
    if _children(region, "TextEquiv") and (lines := _children(region, "TextLine")):
        texts = (
            "".join(
                getattr(node, "data", "")
                for reading in _children(line, "TextEquiv")[:1]
                for unicode in _children(reading, "Unicode")
                for node in unicode.childNodes
            )
            for line in lines
        )
        _remove(region, "TextEquiv")
        _add_text(region, "\n".join(texts))


def _add_text(parent: minidom.Element, text: str, confidence: float | None = None) -> None:
    sure = {} if confidence is None else {"conf": f"{confidence:.2f}"}
    assert parent.ownerDocument
    unicode = _add(_add(parent, "TextEquiv", **sure), "Unicode")
    unicode.appendChild(parent.ownerDocument.createTextNode(text))


def _add(parent: minidom.Element, name: str, **attributes: str) -> minidom.Element:
    assert parent.ownerDocument
    tag = f"{parent.prefix}:{name}" if parent.prefix else name
    element = parent.ownerDocument.createElementNS(parent.namespaceURI, tag)
    for key, value in attributes.items():
        element.setAttribute(key, value)
    later = _children(parent, *LATER_IN_PAGE)
    parent.insertBefore(element, later[0] if later else None)
    return element


def _children(parent: minidom.Element, *names: str) -> list[minidom.Element]:
    return [x for x in parent.childNodes if isinstance(x, minidom.Element) and x.localName in names]


def _remove(parent: minidom.Element, *names: str) -> None:
    for child in _children(parent, *names):
        parent.removeChild(child)
