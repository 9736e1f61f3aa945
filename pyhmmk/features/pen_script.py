"""Pen words and lines as frames along the pen's way. Points are complex: x + iy, with y upwards."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from pyhmmk.errors import InputError
from pyhmmk.features.pen import LARGEST_COORDINATE, TINY
from pyhmmk.features.writing import Distortion, Traced, WritingSettings, n_frames_in
from pyhmmk.formats.pen.ink import Ink
from pyhmmk.model.arrays import Doubles, Points

# Lengths are in units of the size, which is near the height of a small letter.
MARGIN, LATE_BY, NEW_ROW_LEFT, NEW_ROW_DOWN = 0.8, 0.7, 8.0, 2.0
CELL, MOST_HEIGHT = 0.15, 4.5
NEAR = (np.array([-0.5, 0, 0.5])[:, None] + 1j * np.array([-0.9, -0.45, 0, 0.45, 0.9])).ravel()
LEVELS = np.array([-1.7, -1.1, -0.5, 0, 0.5, 1.1, 1.7])
TELLING_STROKES = 20  # so many down-strokes count as much as all the rest of their writer's


class Hand(NamedTuple):
    """The median height and slant of so many down-strokes."""

    size: float
    slant: float
    n_strokes: int


def down_strokes(ink: Ink) -> Points:
    """From the bottom of each run downwards to its top."""
    runs = [np.zeros(0, complex)]
    for points in _strokes(ink):
        is_down = np.diff(points.imag) <= 0
        edges = np.flatnonzero(np.diff(is_down, prepend=False, append=False))
        runs.append(points[edges[::2]] - points[edges[1::2]])
    steep = (every := np.concatenate(runs))[every.imag > 0.6 * abs(every.real)]
    return steep[steep.imag > 0.3 * np.percentile(steep.imag, 80)] if len(steep) else steep


def hand_of(runs: Sequence[Points]) -> Hand | None:
    if not len(every := np.concatenate(runs)):
        return None
    size, slant = np.percentile(every.imag, 45), np.median(every.real / every.imag)
    return Hand(float(size), float(slant), len(every))


def script_frames(
    ink: Ink, writer: Hand | None, settings: WritingSettings, distortion: Distortion
) -> Traced:
    given = _strokes(ink)
    size, slant, _ = _hand(hand_of([down_strokes(ink)]), writer, np.concatenate(given))
    width = distortion.width * (-1 if settings.right_to_left else 1)

    def normalised(points: Points) -> Points:
        x = width * (points.real - (slant + distortion.slant) * points.imag) / size
        return x + 1j * (distortion.height * points.imag / size + distortion.tilt * x)

    strokes = _in_one_row([normalised(points - given[0][0]) for points in given])
    on_time = _on_time(strokes)
    kept = [strokes[at] for at in on_time]
    path, is_up, places = _resampled(kept, settings.step)
    drawn, is_lifted, _ = _resampled(strokes, CELL / 2)
    left, drawn = drawn.real.min() - 2 * MARGIN, drawn[is_lifted < 0.5]
    middle = _middle(drawn - left)
    path, drawn = (x - left - 1j * middle[_cells(x.real - left, middle)] for x in (path, drawn))
    ahead = np.gradient(ndimage.gaussian_filter1d(path, 0.6, mode="nearest"))
    ahead /= np.maximum(abs(ahead), TINY)
    padded = np.pad(ahead, 1, "edge")
    turn = padded[2:] * padded[:-2].conj()
    offset = path - ndimage.uniform_filter1d(path, round(2.5 / settings.step) | 1, mode="nearest")
    pairs = np.column_stack(
        [offset.real, offset.imag, ahead.real, ahead.imag, turn.real, turn.imag]
    )
    probes = np.hstack([path[:, None] + NEAR, path.real[:, None] + 1j * LEVELS])
    columns = [path.imag.clip(-3, 3), pairs.clip(-2, 2), is_up, _ink_at(probes, drawn, len(middle))]
    in_file = np.concatenate([given[at] for at in on_time])
    ends = np.interp(places, np.arange(len(in_file)), in_file)[:, None].repeat(2, axis=1)
    return Traced(np.column_stack(columns).astype(np.float32), ends)


def _strokes(ink: Ink) -> list[Points]:
    strokes = [stroke[:, 0] + 1j * stroke[:, 1] for stroke in ink.strokes if len(stroke)]
    if not strokes or not max(abs(points).max() for points in strokes) <= LARGEST_COORDINATE:
        raise InputError(f"the ink must have points, all within {LARGEST_COORDINATE:g}")
    return strokes


def _hand(line: Hand | None, writer: Hand | None, points: Points) -> Hand:
    if not line:
        return writer or Hand(max(np.ptp(points.imag), np.ptp(points.real) / 2, TINY), 0, 0)
    if not writer:
        return line
    trust = line.n_strokes / (line.n_strokes + TELLING_STROKES)
    usual = np.clip(writer.size, line.size / 3, line.size * 3)  # files may have other units
    size = line.size**trust * usual ** (1 - trust)
    return Hand(size, trust * line.slant + (1 - trust) * writer.slant, line.n_strokes)


def _in_one_row(strokes: list[Points]) -> list[Points]:
    """Where the pen goes back to begin a lower row, that row is moved to the end of the first."""
    moved, shift, right = [strokes[0]], 0j, strokes[0].real.max()
    for points in strokes[1:]:
        start, level = points.mean() + shift, np.median([x.imag.mean() for x in moved[-8:]])
        if start.real < right - NEW_ROW_LEFT and start.imag < level - NEW_ROW_DOWN:
            shift = complex(right + 2 - points.real.min(), level - points.imag.mean())
        moved.append(points + shift)
        right = max(right, moved[-1].real.max())
    return moved


def _on_time(strokes: list[Points]) -> list[int]:
    """Not dots and bars that the pen went back for. Those still show in the ink around the path."""
    kept, right = [], -np.inf
    for number, points in enumerate(strokes):
        height, width, middle = np.ptp(points.imag), np.ptp(points.real), points.real.mean()
        is_mark = height < 0.6 or height < 0.4 * width
        if not (is_mark and middle < right - LATE_BY):
            kept.append(number)
            right = max(right, points.real.max())
    return kept


def _resampled(strokes: list[Points], step: float) -> tuple[Points, Doubles, Doubles]:
    """With a margin at each end: points, whether the pen is up, and places among the given ones."""
    points = np.concatenate([strokes[0][:1] - MARGIN, *strokes, strokes[-1][-1:] + MARGIN])
    is_up = np.zeros(len(points) - 1)
    is_up[np.cumsum([0, *map(len, strokes)])] = 1
    gaps = abs(np.diff(points))
    gaps = np.where(is_up, np.minimum(gaps, 4), gaps)
    gaps[np.cumsum([1, *map(len, strokes[:-1])])] += step  # even a dot gets a frame
    distances = np.append(0, np.cumsum(gaps))
    wanted = np.linspace(0, distances[-1], n_frames_in(distances[-1], step) + 1)
    places = np.interp(wanted, distances, np.arange(len(points)))
    lifted = is_up[np.minimum(places.astype(int), len(is_up) - 1)]
    return np.interp(wanted, distances, points), lifted, places - 1


def _cells(x: Doubles, middle: Doubles) -> np.ndarray:
    return (x / CELL).astype(int).clip(0, len(middle) - 1)


def _middle(drawn: Points) -> Doubles:
    """The height of the small letters' middle, for each cell from left to right."""
    middle = np.zeros(n_frames_in(drawn.real.max(initial=0) + 2 * MARGIN, CELL))
    if not len(drawn):
        return middle
    middle += np.median(drawn.imag)
    cells = _cells(drawn.real, middle)
    for reach in (1.5, 0.8):
        weights = 1 / (1 + ((drawn.imag - middle[cells]) / reach) ** 4) + TINY
        sums = np.array([np.bincount(cells, weights * x, len(middle)) for x in (drawn.imag, 1)])
        sums = ndimage.gaussian_filter1d(sums, 3 / CELL, mode="constant", truncate=3)
        middle = (sums[0] + TINY * middle) / (sums[1] + TINY)
    return middle


def _ink_at(probes: Points, drawn: Points, n_columns: int) -> Doubles:
    def place(points: Points) -> Doubles:
        return np.array([points.real, points.imag + MOST_HEIGHT]) / CELL

    image = np.zeros((n_columns, round(2 * MOST_HEIGHT / CELL) + 2))
    np.add.at(image, tuple(np.rint(place(drawn[abs(drawn.imag) < MOST_HEIGHT])).astype(int)), 1)
    image = ndimage.gaussian_filter(image, 0.22 / CELL, mode="constant", truncate=3)
    return np.sqrt(ndimage.map_coordinates(image, place(probes), order=1).clip(0))
