"""From pen strokes to features. Points are complex numbers here: x + iy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyhmmk.errors import InputError, listing, suggestion
from pyhmmk.features.transforms import check_count
from pyhmmk.formats.pen.ink import Ink
from pyhmmk.model.arrays import Doubles, Floats, Points

Strokes = Ink | Sequence[ArrayLike] | NDArray[Any]
LARGEST_COORDINATE = 1e15
TINY = 1e-9  # a distance under this is rounding error
CONTEXT_REACH = 0.3  # of the longer side
MOST_CONTEXT_POINTS = 64


class PenSettings(NamedTuple):
    channels: Sequence[str] = ("position", "direction", "curvature", "bulge", "pen-up", "context")
    n_points: int | None = 32  # at equal distances along the path; None keeps the given points
    normalise: bool = True  # centre, and scale the longer side to 1
    deslant: bool = False  # shear steep lines upright, which makes / and | alike

    def check(self) -> None:
        if not isinstance(self.channels, list | tuple) or not self.channels:
            raise InputError(f"channels must be a list of names from {listing(CHANNELS)}")
        for name in map(str, self.channels):
            if name not in CHANNELS:
                raise InputError(
                    f"there is no pen channel {name!r}{suggestion(name, CHANNELS)}; "
                    f"choose from {listing(CHANNELS)}"
                )
        if self.n_points is not None:
            check_count(self.n_points, "n_points", least=2)
        if {type(self.normalise), type(self.deslant)} - {bool, np.bool_}:
            raise InputError("normalise and deslant must each be true or false")


class Path(NamedTuple):
    """The pen's whole way, with a straight line from each stroke to the next."""

    points: Points
    steps: Points  # half the way from the point before to the point after
    directions: Points
    places: Doubles  # where each point lies among the given ones, as a fractional index
    stroke_starts: list[int]
    recorded: Doubles
    is_normalised: bool


def pen_features(ink: Strokes, settings: PenSettings | None = None) -> Floats:
    """The (n_points, width) features of an Ink, a list of (n, 2) strokes, or one stroke."""
    settings = settings or PenSettings()
    settings.check()
    xy, stroke_starts = _joined(ink.strokes if isinstance(ink, Ink) else ink)
    recorded = ink.recorded if isinstance(ink, Ink) and ink.recorded is not None else xy
    if settings.n_points is None and set(settings.channels) == {"recorded"}:
        return recorded.astype(np.float32)
    if "recorded" in settings.channels and len(recorded) != len(xy):
        recorded = _without_padding(recorded, len(xy))
    points = xy.view(np.complex128)[:, 0]
    if settings.deslant:
        points = _upright(points, stroke_starts)
    if settings.normalise:
        points = _normalised(points)
    places = np.arange(len(points), dtype=np.float64)
    if settings.n_points is not None:
        points, places = _resampled(points, places, settings.n_points)
    steps = _steps(points)
    path = Path(points, steps, _unit(steps), places, stroke_starts, recorded, settings.normalise)
    columns = [CHANNELS[name](path) for name in settings.channels]
    return np.concatenate(columns, axis=1, dtype=np.float32)


def _joined(strokes: Sequence[ArrayLike] | NDArray[Any]) -> tuple[Doubles, list[int]]:
    """All the points, and where each stroke after the first starts."""
    try:
        arrays = [np.asarray(stroke, np.float64) for stroke in strokes]
        if arrays and all(array.shape == (2,) for array in arrays):
            arrays = [np.array(arrays)]
        arrays = [array for array in arrays if array.size]
        xy = np.ascontiguousarray(np.concatenate(arrays))
        if xy.shape[1:] != (2,):
            raise ValueError
    except (TypeError, ValueError):
        raise InputError("expected strokes of shape (points, 2), with a point or more") from None
    if not abs(xy).max() <= LARGEST_COORDINATE:
        point = np.argwhere(~(abs(xy) <= LARGEST_COORDINATE))[0, 0]
        raise InputError(
            f"point {point} is {xy[point]}; it must be finite and within {LARGEST_COORDINATE:g}"
        )
    return xy, list(accumulate(len(array) for array in arrays[:-1]))


def _without_padding(recorded: Doubles, n_points: int) -> Doubles:
    """Strokes leave out the rows of zeros that pad a recording at its ends."""
    rows = recorded[recorded.any(axis=1).argmax() :][:n_points]
    if len(rows) < n_points:
        raise InputError(f"the ink has {n_points} points, but only {len(rows)} recorded ones")
    return rows


def _upright(points: Points, stroke_starts: list[int]) -> Points:
    steps = np.delete(np.diff(points), np.array(stroke_starts, int) - 1)
    steep = steps[abs(steps.imag) > abs(steps.real)]
    upwards = (steep * np.sign(steep.imag)).sum()
    return points - upwards.real / (upwards.imag or 1.0) * points.imag


def _normalised(points: Points) -> Points:
    xy = _pairs(points)
    (left, bottom), (right, top) = xy.min(axis=0).tolist(), xy.max(axis=0).tolist()
    size = max(right - left, top - bottom, TINY)
    return (points - complex(left + right, bottom + top) / 2) / size


def _resampled(points: Points, places: Doubles, n_points: int) -> tuple[Points, Doubles]:
    distances = np.zeros(len(points))
    abs(points[1:] - points[:-1]).cumsum(out=distances[1:])
    wanted = np.arange(n_points) * (distances[-1] / (n_points - 1))
    return np.interp(wanted, distances, points), np.interp(wanted, distances, places)


def _steps(points: Points) -> Points:
    steps = np.zeros(len(points), np.complex128)
    if len(points) > 1:
        steps[1:-1] = (points[2:] - points[:-2]) / 2
        steps[0], steps[-1] = points[1] - points[0], points[-1] - points[-2]
    return steps


def _pairs(points: Points) -> Doubles:
    return points.view(np.float64).reshape(-1, 2)


def _unit(steps: Points) -> Points:
    """Zero where the pen stands still."""
    lengths = abs(steps)
    return steps / np.where(lengths > TINY, lengths, np.inf)


def _curvature(path: Path) -> Doubles:
    turns = np.ones(len(path.points), np.complex128)
    turns[1:-1] = path.directions[2:] * path.directions[:-2].conj()
    return _pairs(turns)


def _bulge(path: Path) -> Doubles:
    """From each point to the middle of the chord that spans a quarter of the path around it."""
    points, reach = path.points, max(len(path.points) // 8, 1)
    places = np.arange(len(points))
    ends = points.take(places - reach, mode="clip") + points.take(places + reach, mode="clip")
    return _pairs(ends / 2 - points)


def _context(path: Path) -> Doubles:
    """How much of the path lies right of, above, left of and below each point.

    This does not depend on the order of writing, in which writers differ most.
    """
    points = (path.points if path.is_normalised else _normalised(path.points)) / CONTEXT_REACH
    probes = points[:, None] + (1, 1j, -1, -1j)
    gaps = probes[:, :, None] - points[:: -(-len(points) // MOST_CONTEXT_POINTS)]
    nearness = np.exp(-2 * (gaps.real**2 + gaps.imag**2), dtype=np.float32)
    return np.sqrt(nearness.sum(axis=2) / gaps.shape[2])


def _pen_up(path: Path) -> Doubles:
    flags = np.zeros((len(path.places), 1))
    if path.stroke_starts:
        following = np.ceil(path.places)
        starts = np.array(path.stroke_starts)
        flags[:, 0] = starts.take(starts.searchsorted(following), mode="clip") == following
    return flags


def _recorded(path: Path) -> Doubles:
    rows = np.arange(len(path.recorded))
    return np.column_stack([np.interp(path.places, rows, column) for column in path.recorded.T])


CHANNELS: dict[str, Callable[[Path], Doubles]] = {
    "position": lambda path: _pairs(path.points),
    "velocity": lambda path: _pairs(path.steps),
    "direction": lambda path: _pairs(path.directions),
    "curvature": _curvature,
    "bulge": _bulge,
    "context": _context,
    "pen-up": _pen_up,
    "recorded": _recorded,
}
