"""UNIPEN text, and the dialects of it that the UCI pen digits and UJIpenchars 1 use."""

from __future__ import annotations

import os
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pyhmmk.errors import InputError, blaming, listing, warn
from pyhmmk.files.text import read_text
from pyhmmk.formats.pen.ink import Allowance, Ink, joined_channels, parse_points
from pyhmmk.formats.pen.unipen_includes import find_include
from pyhmmk.model.arrays import Doubles

MOST_INCLUDES = 100
# The prose that documents a corpus may have an indented line that starts with .PEN_DOWN.
PROSE = r"[ \t]+\.PEN_(?:DOWN|UP)(?:[.,;]|[ \t]+[A-Za-z(])"
KEYWORD = re.compile(rf"\n(?!{PROSE})[ \t]*\.([A-Za-z][A-Za-z_0-9]*)")
PLACE = r"(\d{1,9})(?::(\d{1,9}))?"  # a component, and perhaps a point in it
RANGE = re.compile(f"{PLACE}(?:-{PLACE})?")
QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"', re.DOTALL)
PEN_DIGITS_COMMENT = re.compile(r"\s*\d\s+(\d+)\s+\d+\s*")  # digit, writer, serial number
UJI_COMMENT = re.compile(r"\s*Class (#\d+: )?\[\w\]")
UJI_NAME = re.compile(r"UJIpenchars-(w\d+)", re.IGNORECASE)


class Component(NamedTuple):
    values: Doubles
    xy: Doubles
    is_down: bool


@dataclass
class Segment:
    level: str
    ranges: str
    label: str
    writer: str
    components: list[Component]  # those of its set, which may still be growing
    statement: int
    n_before: int = 0  # components of its set
    place: str = ""


@dataclass
class UnipenFile:
    coordinates: list[str] = field(default_factory=list)
    hierarchy: list[str] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)
    sets: list[list[Component]] = field(default_factory=lambda: [[]])
    writer: str = ""
    is_uji: bool = False
    allowance: Allowance = field(default_factory=lambda: Allowance(""))
    absent: list[str] = field(default_factory=list)  # names of included files
    n_included: int = 0
    n_statements: int = 0

    def read(self, text: str, path: str) -> None:
        self.allowance.add(text)
        head, *pieces = KEYWORD.split("\n" + text)
        line = head.count("\n") + 1
        for keyword, body in zip(pieces[::2], pieces[1::2], strict=True):
            self.n_statements += 1
            place = f"{path}, line {line}"
            line += body.count("\n") + 1
            if keyword.upper() == "INCLUDE":
                self._include(body.strip().partition("\n")[0], path, place)
                continue
            with blaming(place):
                self._take(keyword.upper(), body, self.n_statements, place)

    def _include(self, name: str, path: str, place: str) -> None:
        self.n_included += 1
        if self.n_included > MOST_INCLUDES:
            raise InputError(f"{place}: over {MOST_INCLUDES} files are included, or form a loop")
        if found := find_include(name, path):
            self.read(read_text(found), found)
        else:
            self.absent.append(name)

    def _take(self, keyword: str, body: str, statement: int, place: str) -> None:
        if keyword in ("PEN_DOWN", "PEN_UP"):
            if body := body.strip():  # empty components are not numbered
                self.sets[-1].append(self._component(body, keyword == "PEN_DOWN"))
        elif keyword == "SEGMENT":
            components = self.sets[-1]
            self.segments.append(
                Segment(*_fields(body), self.writer, components, statement, len(components), place)
            )
        elif keyword == "COMMENT":
            self._comment(body, statement)
        elif keyword == "COORD":
            self.coordinates = body.upper().split()
            if not {"X", "Y"} <= set(self.coordinates):
                raise InputError(".COORD must name X and Y")
        elif keyword == "HIERARCHY":
            self.hierarchy = body.upper().split()
        elif keyword == "WRITER_ID":
            self.writer = body.strip().strip('"')
        elif keyword == "START_SET" and self.sets[-1]:  # segments may come just before their set
            self.sets.append([])

    def _component(self, body: str, is_down: bool) -> Component:
        names = self.coordinates or ["X", "Y"]
        if not set(map(len, map(str.split, body.split("\n")))) <= {0, len(names)}:
            raise InputError(
                f"each line must have {len(names)} values ({' '.join(names)}); "
                "name any others in .COORD"
            )
        values = parse_points(body, len(names))
        xy = values if names == ["X", "Y"] else values[:, [names.index("X"), names.index("Y")]]
        return Component(values, xy, is_down)

    def _comment(self, body: str, statement: int) -> None:
        last = self.segments[-1] if self.segments else None
        is_about_digit = last and last.level == "DIGIT" and last.statement == statement - 1
        if last and is_about_digit and (numbers := PEN_DIGITS_COMMENT.fullmatch(body)):
            last.writer = last.writer or numbers[1]
            self.coordinates = self.coordinates or ["X", "Y"]  # UCI gives no included header
        elif UJI_COMMENT.match(body):
            self.is_uji = True


def parse_unipen(text: str, path: str, level: str | None = None) -> list[Ink]:
    """The segments of one level, by default the finest. Without any, each set is a sample."""
    (document := UnipenFile()).read(text, path)
    absent = document.absent and (
        f"cannot find {listing(document.absent)}, which it includes; put that beside it, "
        "or in a folder named include above it"
    )
    inks, n_empty, place = [], 0, path
    try:
        for segment in _delineated(_chosen(document, level), document):
            place = segment.place
            ink = _ink(segment, document.allowance)
            inks += [ink] if ink.strokes else []
            n_empty += not ink.strokes
    except InputError as error:
        raise InputError(f"{path}: {absent}" if absent else f"{place or path}: {error}") from None
    if absent and not (inks and document.coordinates):
        if not inks:
            raise InputError(f"{path}: {absent}")
        warn(f"{path}: taking the points for X Y, since it has no .COORD and we {absent}")
    if n_empty:
        warn(f"{path}: skipped {n_empty} segments in which the pen is never down")
    return _as_uji(inks, path) if document.is_uji else inks


def _fields(body: str) -> tuple[str, str, str]:
    """The level, ranges and label of `.SEGMENT level ranges quality "label"`."""
    head, quote, rest = body.partition('"')
    words = re.sub(r" ?([-,:]) ?", r"\1", " ".join(head.split())).split()
    quoted = QUOTED.match(quote + rest)
    words += ["?"] if len(words) == 1 else []
    if not words or (quote and not quoted):
        raise InputError('expected a segment such as .SEGMENT CHARACTER 0-1 ? "a"')
    label = re.sub(r'\\(["\\])', r"\1", quoted[1]) if quoted else " ".join(words[3:])
    return words[0].upper(), words[1], label


def _chosen(document: UnipenFile, level: str | None) -> list[Segment]:
    segments = document.segments
    levels = list(dict.fromkeys(segment.level for segment in segments))
    if level is not None and level.upper() not in levels:
        raise InputError(f"no segment has the level {level}; found {listing(levels) or 'none'}")
    if not segments:
        sets = filter(None, document.sets)
        return [Segment("", f"0-{len(parts) - 1}", "", document.writer, parts, 0) for parts in sets]
    if level is None:
        usable = {segment.level for segment in segments if segment.label} or set(levels)
        ranked = [name for name in document.hierarchy if name in usable]
        counts = Counter(segment.level for segment in segments if segment.level in usable)
        level = ranked[-1] if ranked else counts.most_common(1)[0][0]
    return [segment for segment in segments if segment.level == level.upper()]


def _delineated(segments: list[Segment], document: UnipenFile) -> list[Segment]:
    """A segment whose ranges are ? runs from its line to the next of its level or a coarser one."""
    if any(segment.ranges == "?" for segment in segments):
        level, order = segments[0].level, document.hierarchy
        closing = order[: order.index(level) + 1] if level in order else [level]
        following = None
        for segment in reversed([s for s in document.segments if s.level in closing]):
            if segment.ranges == "?":
                is_last = following is None or following.components is not segment.components
                end = len(segment.components) if is_last or not following else following.n_before
                segment.ranges = f"{segment.n_before}-{end - 1}" if end > segment.n_before else "?"
            following = segment
    return segments


def _ink(segment: Segment, allowance: Allowance) -> Ink:
    if segment.ranges == "?":
        raise InputError("its ranges are ?, and no points come between it and the next segment")
    strokes, traces = [], []
    for part in segment.ranges.split(","):
        if not (match := RANGE.fullmatch(part)):
            raise InputError(f"{part[:40]!r} is not a range of components, such as 3-5 or 3:10-4:7")
        first, start = int(match[1]), int(match[2] or 0)
        last, end = (int(match[3]), match[4]) if match[3] else (first, match[2])
        if not first <= last < len(segment.components):
            raise InputError(
                f"the range {part} is not among the {len(segment.components)} components, which "
                "count from 0"
            )
        for number in range(first, last + 1):
            values, xy, is_down = segment.components[number]
            begin = start if number == first else 0
            stop = int(end) + 1 if end and number == last else len(xy)
            if not begin < stop <= len(xy):
                raise InputError(f"the range {part} does not fit component {number}'s points")
            allowance.spend(stop - begin)
            if is_down:
                strokes.append(xy[begin:stop])
                traces.append(values[begin:stop])
    return Ink(strokes, segment.label, segment.writer, joined_channels(traces))


def _as_uji(inks: list[Ink], path: str) -> list[Ink]:
    """UJIpenchars 1 has y growing downwards, and gives the writer only in the file's name."""
    name, flip = UJI_NAME.search(os.path.basename(path)), np.array([1.0, -1.0])
    writer = name[1].upper() if name else ""
    return [
        ink._replace(strokes=[xy * flip for xy in ink.strokes], writer=ink.writer or writer)
        for ink in inks
    ]
