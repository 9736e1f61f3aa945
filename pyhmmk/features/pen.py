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
from pyhmmk.model.arrays import Doubles, Floats

Points = NDArray[np.complex128]
Strokes = Ink | Sequence[ArrayLike] | NDArray[Any]
LARGEST_COORDINATE = 1e15


class PenSettings(NamedTuple):
    channels: Sequence[str] = ("position", "direction", "curvature")
    n_points: int | None = 32  # at equal distances along the path; None keeps the given points
    normalise: bool = True  # centre, and scale the longer side to 1
    smoothing: int = 0
    slant: float = 0
    stretch: float = 0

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


class Path(NamedTuple):
    """The pen's whole way, with a straight line from each stroke to the next."""

    points: Points
    steps: Points  # half the way from the point before to the point after
    places: Doubles  # where each point lies among the given ones, as a fractional index
    stroke_starts: list[int]
    recorded: Doubles


def pen_features(ink: Strokes, settings: PenSettings | None = None) -> Floats:
    """The (n_points, width) features of an Ink, a list of (n, 2) strokes, or one stroke."""
    settings = settings or PenSettings()
    settings.check()
    xy, stroke_starts = _joined(ink.strokes if isinstance(ink, Ink) else ink)
    recorded = ink.recorded if isinstance(ink, Ink) and ink.recorded is not None else xy
    if settings.n_points is None and set(settings.channels) == {"recorded"}:
        return recorded.astype(np.float32)
    points = xy.view(np.complex128)[:, 0]
    if settings.slant:
        d = np.diff(points)
        d[[s - 1 for s in stroke_starts]] = 0
        d = d[abs(d.imag) > abs(d.real)]
        if len(d):
            points = (
                points
                - settings.slant
                * (d.real * np.sign(d.imag)).sum()
                / abs(d.imag).sum()
                * points.imag
            )
    if settings.normalise:
        points = _normalised(points, settings.stretch)
    places = np.arange(len(points), dtype=np.float64)
    if settings.n_points is not None:
        points, places = _resampled(points, places, settings.n_points)
    for _ in range(settings.smoothing):
        points[1:-1] = (points[:-2] + points[2:]) / 4 + points[1:-1] / 2
    path = Path(points, _steps(points), places, stroke_starts, recorded)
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
            f"point {point} is {xy[point]}; x and y must be finite and within {LARGEST_COORDINATE:g}"
        )
    return xy, list(accumulate(len(array) for array in arrays[:-1]))


def _normalised(points: Points, stretch: float) -> Points:
    x, y = points.real, points.imag
    left, right, bottom, top = x.min(), x.max(), y.min(), y.max()
    size = max(right - left, top - bottom) or 1.0
    points = (points - complex(left + right, bottom + top) / 2) / size
    if stretch:
        points.real /= max((right - left) / size, 0.3) ** stretch
        points.imag /= max((top - bottom) / size, 0.3) ** stretch
    return points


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
    return steps / np.maximum(abs(steps), 1e-300)


def _curvature(path: Path) -> Doubles:
    turns = np.ones(len(path.steps), np.complex128)
    turns[1:-1] = path.steps[2:] * path.steps[:-2].conj()
    return _pairs(_unit(turns))


def _pen_up(path: Path) -> Doubles:
    flags = np.zeros((len(path.places), 1))
    if path.stroke_starts:
        flags[:, 0] = np.isin(np.ceil(path.places), path.stroke_starts)
    return flags


def _recorded(path: Path) -> Doubles:
    return np.stack([np.interp(path.places, np.arange(len(c)), c) for c in path.recorded.T], 1)


CHANNELS: dict[str, Callable[[Path], Doubles]] = {
    "position": lambda path: _pairs(path.points),
    "velocity": lambda path: _pairs(path.steps),
    "direction": lambda path: _pairs(_unit(path.steps)),
    "curvature": _curvature,
    "pen-up": _pen_up,
    "recorded": _recorded,
}
