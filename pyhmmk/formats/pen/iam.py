"""The XML of IAM-OnDB: a line of whiteboard writing, or a whole form."""

from __future__ import annotations

import re
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from pyhmmk.errors import blaming
from pyhmmk.files.text import read_text
from pyhmmk.formats.pen.ink import Ink, joined_channels, parse_points
from pyhmmk.formats.xml import parse_xml

LINE_NAME = re.compile(r"((([a-z]\d\d)-\d{3})[a-z]?)-(\d\d)\.xml")  # form, prompt, series, line


def parse_iam(text: str, path: str) -> list[Ink]:
    with blaming(path):
        root = parse_xml(text)
        strokes = [points for line in root.iter("Stroke") if (points := line.findall("Point"))]
        names = ["x", "y", "time"] if strokes and "time" in strokes[0][0].attrib else ["x", "y"]
        traces = [
            parse_points(
                " ".join(p.get(n, "").strip() or "?" for p in stroke for n in names), len(names)
            )
            for stroke in strokes
        ]
        signs = _signs(root)
    label = " ".join(line.get("text", "").strip() for line in root.iter("TextLine"))
    writer = next((form.get("writerID", "") for form in root.iter("Form")), "")
    xy = [trace[:, :2] * signs for trace in traces]
    return [Ink(xy, label or _line_text(path), writer, joined_channels(traces))] if xy else []


def _signs(root: Element) -> tuple[int, int]:
    """What makes x grow rightwards and y upwards, from the sensor's corner and the other three."""
    corner = next((node.get("corner", "") for node in root.iter("SensorLocation")), "top_left")
    others = [
        root.find(f".//{way}OppositeCoords") for way in ("Diagonally", "Vertically", "Horizontally")
    ]
    numbers = " ".join(node.get(n, "0") for node in others if node is not None for n in "xy")
    points = parse_points(numbers, 2)
    away = points[0] - (points[1, 0], points[2, 1]) if len(points) == 3 else np.ones(2)
    is_x_reversed = (away[0] < 0) != ("right" in corner)
    is_y_reversed = (away[1] < 0) == ("bottom" in corner)
    return -1 if is_x_reversed else 1, -1 if is_y_reversed else 1


def _line_text(path: str) -> str:
    """lineStrokes/a01/a01-000/a01-000u-02.xml is line 2 of ascii/a01/a01-000/a01-000u.txt."""
    file = Path(path).absolute()
    if not (name := LINE_NAME.match(file.name)):
        return ""
    trees = (top / tree for top in file.parents[:5] for tree in ("ascii", "ascii-all/ascii"))
    for folder in (file.parent, *(tree / name[3] / name[2] for tree in trees)):
        if (transcript := folder / f"{name[1]}.txt").is_file():
            # What follows OCR: is the prompt, and what follows CSR: is the lines as written.
            written = read_text(transcript).partition("CSR:")[2]
            lines = filter(None, map(str.strip, written.split("\n")))
            return dict(enumerate(lines, 1)).get(int(name[4]), "")
    return ""
