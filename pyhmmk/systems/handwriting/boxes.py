"""From the frames of characters to the boxes of words, in the units of their file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.writing.characters import order_on_line, tidy
from pyhmmk.corpus.writing.lines import Line
from pyhmmk.formats.scans.filled import Box
from pyhmmk.formats.scans.pages import Page
from pyhmmk.model.arrays import Points


class TextSpan(NamedTuple):
    """A character, or a word of a list, and its frames."""

    text: str
    start: int
    end: int
    confidence: float | None = None


def word_boxes(
    line: Line, placed: Sequence[TextSpan], ends: Points, right_to_left: bool
) -> list[Box]:
    """In the order of reading. The letters of a listed word share its frames evenly."""
    singles = [
        TextSpan(character, first, last, sure)
        for text, start, end, sure in placed
        for character, (first, last) in zip(text, _shared_out(start, end, len(text)), strict=True)
    ]
    order = order_on_line("".join(x.text for x in singles), right_to_left)
    if isinstance(page := line.source, Page):
        outline = page.lines[line.number].outline
        x, y = (
            np.clip(part(ends), np.ceil(max(part(outline).min(), 0)), np.floor(part(outline).max()))
            for part in (np.real, np.imag)
        )
        ends = x + 1j * y
    if line.image:
        ends = ends.round()
    elif line.is_y_down:
        ends = ends.conj()
    words, flat = [], [ends.real.ravel().tolist(), ends.imag.ravel().tolist()]
    for is_space, run in groupby((singles[at] for at in order), lambda x: x.text == " "):
        if not is_space:
            characters = list(run)
            frames = min(x.start for x in characters), max(x.end for x in characters)
            sure = [x.confidence for x in characters if x.confidence is not None]
            text = tidy("".join(x.text for x in characters))
            word = _box(TextSpan(text, *frames), flat)._replace(confidence=min(sure, default=None))
            words.append(word._replace(characters=tuple(_box(x, flat) for x in characters)))
    return words


def _shared_out(start: int, end: int, n_parts: int) -> Iterator[tuple[int, int]]:
    return pairwise(start + (end - start) * at // n_parts for at in range(n_parts + 1))


def _box(placed: TextSpan, ends: list[list[float]]) -> Box:
    xs, ys = (axis[2 * placed.start : 2 * placed.end + 2] for axis in ends)
    return Box(placed.text, min(xs), min(ys), max(xs), max(ys))
