"""Pictures of lines, for a report."""

from __future__ import annotations

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from pyhmmk.corpus.writing.lines import Line
from pyhmmk.corpus.writing.loader import Tracer
from pyhmmk.errors import InputError
from pyhmmk.evaluate.transcripts import Pictures
from pyhmmk.formats.pen.ink import Ink

HEIGHT, MOST_WIDTH, BORDER = 64, 2000, 4


def portraits(lines: Sequence[Line]) -> Pictures:
    named, tracer = {line.name: line for line in lines}, Tracer(())

    def jpeg(name: str) -> bytes | None:
        try:
            if isinstance(ink := named[name].source, Ink):
                image = _drawn(ink)
            else:
                image = tracer.picture(named[name]).scaled_down(HEIGHT).image
        except (InputError, OSError):
            return None
        image.save(stream := io.BytesIO(), "JPEG", quality=60)
        return stream.getvalue()

    return jpeg


def _drawn(ink: Ink) -> Image.Image:
    points = np.concatenate(ink.strokes)
    corner, sides = (points[:, 0].min(), points[:, 1].max()), np.ptp(points, axis=0)
    scale = 2 / max(sides[0] / MOST_WIDTH, sides[1] / HEIGHT, 1e-9)  # halved later, to smooth it
    width, height = (sides * scale + 2 * BORDER).astype(int).tolist()
    pen = ImageDraw.Draw(image := Image.new("L", (width, height), 255))
    for stroke in filter(len, ink.strokes):
        xy = (stroke - corner) * (scale, -scale) + BORDER
        pen.line([*xy.ravel(), *(xy[-1] + 1)], 0, 3)
    return image.reduce(2)
