"""W3C InkML: which traces make which sample. `inkml_traces` decodes the points."""

from __future__ import annotations

from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from pyhmmk.errors import InputError, blaming, listing, warn
from pyhmmk.formats.pen.ink import Allowance, Ink, joined_channels
from pyhmmk.formats.pen.inkml_traces import decode_trace
from pyhmmk.formats.xml import parse_xml
from pyhmmk.model.arrays import Doubles

DEEPEST = 100
INK_TAGS = ("trace", "traceGroup", "traceView")
# How a context names its format, or something else that does.
FORMAT_REFERENCES = ("traceFormatRef", "inkSourceRef", "contextRef")


class Trace(NamedTuple):
    values: Doubles
    xy: Doubles
    element: Element | None = None  # unless it is only a part of one
    prior: Element | None = None  # the trace that it continues


class AbsentError(InputError):
    """A reference to nothing."""


def parse_inkml(text: str, path: str) -> list[Ink]:
    """The innermost groups with a truth annotation or, without any, the whole file."""
    with blaming(path):
        inks = (document := _Document(text)).samples()
    if document.lost:
        warn(f"{path}: left out samples whose traces are absent: {listing(document.lost)}")
    return inks


def _annotation(element: Element, *types: str) -> str:
    notes = {note.get("type", "").lower(): note.text for note in element.findall("annotation")}
    return next(filter(None, ((notes.get(name) or "").strip() for name in types)), "")


def _check_depth(depth: int) -> None:
    if depth > DEEPEST:
        raise InputError(f"groups or references go over {DEEPEST} deep, or form a loop")


class _Document:
    def __init__(self, text: str) -> None:
        self.root, self.allowance = parse_xml(text), Allowance(text)
        # Some corpora number their groups and their traces alike, so traces come last and win.
        nodes = (*self.root.iter(), *self.root.iter("trace"))
        self.named = {node.get("id"): node for node in nodes if "id" in node.attrib}
        self.traces: dict[Element, Trace] = {}
        self.lost: list[str] = []
        formats = list(self.root.iter("traceFormat"))
        self._decode(self.root, formats[0] if len(formats) == 1 else None, 0)

    def samples(self) -> list[Ink]:
        writer = _annotation(self.root, "writer")
        if inks := self._labelled(self.root, writer, 0):
            return inks
        if self.lost:
            raise InputError(f"the traces of all its samples are absent: {listing(self.lost)}")
        holders = (node for node in self.root if node.tag in INK_TAGS[:2])
        traces = [trace for node in holders for trace in self._ink(node)]
        traces = traces or [trace for node in self.root for trace in self._ink(node)]
        label = _annotation(self.root, "truth", "label")
        return [_sample(traces, label, writer)] if traces else []

    def _labelled(self, parent: Element, writer: str, depth: int) -> list[Ink]:
        _check_depth(depth)
        inks = []
        for group in parent:
            if group.tag in INK_TAGS:
                group_writer = _annotation(group, "writer") or writer
                n_lost = len(self.lost)
                inner = self._labelled(group, group_writer, depth + 1)
                label = _annotation(group, "truth")
                try:
                    is_innermost = not inner and len(self.lost) == n_lost
                    if is_innermost and label and (traces := self._ink(group)):
                        inner = [_sample(traces, label, group_writer)]
                except AbsentError as error:
                    self.lost.append(f"{label!r} ({error})")
                inks += inner
        return inks

    def _ink(self, element: Element, depth: int = 0) -> list[Trace]:
        """The pen-down traces that an element holds or refers to."""
        _check_depth(depth)
        self.allowance.spend(len(element))
        if element.tag == "trace":
            trace = self.traces.get(element)
            self.allowance.spend(len(trace.xy) if trace else 0)
            return [trace] if trace else []
        if element.tag == "traceView" and "traceDataRef" in element.attrib:
            target = self._target(element.attrib["traceDataRef"])
            return self._part(target, _indices(element, "from"), _indices(element, "to"), depth)
        is_ink = element.tag in INK_TAGS
        children = (child for child in element if is_ink and child.tag in INK_TAGS)
        return [trace for child in children for trace in self._ink(child, depth + 1)]

    def _part(self, target: Element, first: list[int], last: list[int], depth: int) -> list[Trace]:
        """A view's range: an index for each level of the target, both ends included."""
        _check_depth(depth)
        if not first and not last:
            return self._ink(target, depth + 1)
        self.allowance.spend(len(target))
        if "traceDataRef" in target.attrib:
            raise InputError("from and to are not supported on a view of another traceView")
        span = slice(first[0] - 1 if first else 0, last[0] if last else None)
        if target.tag == "trace":
            parts = [Trace(values[span], xy[span]) for values, xy, *_ in self._ink(target)]
            return [part for part in parts if len(part.xy)]
        children = [child for child in target if child.tag in INK_TAGS][span]
        traces = []
        for child in children:
            start = first[1:] if child is children[0] else []
            traces += self._part(child, start, last[1:] if child is children[-1] else [], depth + 1)
        return traces

    def _target(self, reference: str) -> Element:
        if (target := self.named.get(reference.removeprefix("#"))) is None:
            raise AbsentError(f"nothing in the file has the id {reference!r}")
        return target

    def _format(self, element: Element, depth: int = 0) -> Element | None:
        _check_depth(depth)
        if element.tag == "traceFormat":
            return element
        if element.tag not in INK_TAGS and (declared := element.find(".//traceFormat")) is not None:
            return declared
        for reference in filter(None, map(element.get, FORMAT_REFERENCES)):
            if reference in ("#DefaultContext", "#DefaultTraceFormat"):
                return Element("traceFormat")
            if (found := self._format(self._target(reference), depth + 1)) is not None:
                return found
        return None

    def _decode(self, parent: Element, current: Element | None, depth: int) -> None:
        _check_depth(depth)
        for element in parent:
            in_force = None if element.tag == "definitions" else self._format(element)
            in_force = current if in_force is None else in_force
            if element.tag in ("context", "traceFormat") and parent.tag != "definitions":
                current = in_force
            elif element.tag in ("definitions", "traceGroup"):
                self._decode(element, in_force, depth + 1)
            elif element.tag == "trace" and element.get("type") != "penUp":
                self._decode_trace(element, in_force)

    def _decode_trace(self, element: Element, trace_format: Element | None) -> None:
        channels = [] if trace_format is None else trace_format.findall("channel")
        self.allowance.spend(len(channels))
        names = [channel.get("name", "").upper() for channel in channels] or ["X", "Y"]
        if not {"X", "Y"} <= set(names):
            raise InputError("the traceFormat must have the channels X and Y")
        columns = [names.index("X"), names.index("Y")]
        with blaming(f"trace {element.get('id', len(self.traces))}"):
            values = decode_trace(element.text or "", len(names), max(columns) + 1)
        xy = values[:, columns] * (1, -1)  # InkML's y grows downwards
        if channels:
            xy *= [-1 if channels[n].get("orientation") == "-ve" else 1 for n in columns]
        if len(xy):
            is_continued = element.get("continuation") in ("middle", "end")
            prior = self.named.get(element.get("priorRef", "").removeprefix("#"))
            self.traces[element] = Trace(values, xy, element, prior if is_continued else None)


def _indices(view: Element, end: str) -> list[int]:
    parts = view.attrib[end].split(":") if end in view.attrib else []
    if not all(part.isdecimal() and len(part) < 10 and int(part) for part in parts):
        raise InputError(f"a traceView's {end} must be indices from 1, such as 3 or 2:10")
    return [int(part) for part in parts]


def _sample(traces: list[Trace], label: str, writer: str) -> Ink:
    """A trace that continues another is part of the same stroke."""
    strokes: list[list[Trace]] = []
    ending_in: dict[Element | None, list[Trace]] = {}
    for trace in traces:
        stroke = None if trace.prior is None else ending_in.pop(trace.prior, None)
        if stroke is None:
            strokes.append(stroke := [])
        stroke.append(trace)
        ending_in[trace.element] = stroke
    recorded = joined_channels([trace.values for stroke in strokes for trace in stroke])
    xy = [np.concatenate([trace.xy for trace in stroke]) for stroke in strokes]
    return Ink(xy, label, writer, recorded)
