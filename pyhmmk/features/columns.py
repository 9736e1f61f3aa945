"""A scanned line as columns of pixels: upright, along its middle, and of one size."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from pyhmmk.features.pictures import Picture, ink_of
from pyhmmk.features.writing import Distortion, Traced, WritingSettings, n_frames_in
from pyhmmk.model.arrays import Doubles, Floats

N_ROWS, MARGIN_FRAMES = 32, 5
_EVEN = np.linspace(-1, 1, N_ROWS)
ROWS = 5.5 * (0.6 * _EVEN + 0.4 * _EVEN**3)  # in units of the size; closest where most ink is
PITCH_SHARE = 0.6  # the rest of the step follows the height
SLANTS = np.linspace(-1.2, 1.2, 25)
TELLING_LENGTH = 15.0  # in units of the size: so long a line counts as much as the usual values


def line_columns(picture: Picture, settings: WritingSettings, distortion: Distortion) -> Traced:
    """A blank picture has no frames. The size is the ink's mean distance from its middle line."""
    ink = ink_of(picture.image)
    ink = ink[:, ::-1] if settings.right_to_left else ink
    if len((strong := np.nonzero(ink > 0.3))[0]) < 4:
        return Traced(np.zeros((0, N_ROWS), np.float32), np.zeros((0, 2), complex))
    ys, xs = strong
    middle, line_size, weights = _middle(xs, ys, ink[strong], *ink.shape)
    heights = ys - middle[xs]
    length = len(np.unique(xs)) / line_size
    trust = length / (length + TELLING_LENGTH)
    usual = np.clip(settings.size * len(ink), line_size / 2, 2 * line_size)
    size = line_size**trust * usual ** (1 - trust)
    slant = trust * _slant(xs, heights, weights) + (1 - trust) * settings.slant
    pitch = size ** (1 - trust * PITCH_SHARE) * _pitch(ink, middle, size) ** (trust * PITCH_SHARE)
    shear, step = slant + distortion.slant, settings.step * pitch / distortion.width
    upright = xs + shear * heights
    n_frames = n_frames_in(np.ptp(upright), step) + 2 * MARGIN_FRAMES
    places = upright.min() + step * (np.arange(n_frames) - MARGIN_FRAMES)
    rows = size / distortion.height * (ROWS + 4 * distortion.tilt)
    x = places[:, None] - shear * rows
    y = np.interp(places, np.arange(len(middle)), middle)[:, None] + rows
    blurred = ndimage.uniform_filter(ink, (max(round(size / 4), 1), max(round(step), 1)))
    frames = np.sqrt(ndimage.map_coordinates(blurred, (y, x), order=1).clip(0))
    is_inked = frames > 0.6
    is_inked[:, N_ROWS // 2] = True
    outermost = is_inked.argmax(axis=1), N_ROWS - 1 - is_inked[:, ::-1].argmax(axis=1)
    tips = np.take_along_axis(y, np.column_stack(outermost), 1).clip(0, len(ink))
    across = (len(middle) - places if settings.right_to_left else places).clip(0, len(middle))
    ends = picture.origin + picture.unit * (across[:, None] + 1j * tips)
    return Traced(frames, ends, slant, size / len(ink))


def _middle(
    xs: np.ndarray, ys: np.ndarray, ink: Floats, height: int, width: int
) -> tuple[Doubles, float, Doubles]:
    """Its height at each column, the size, and weights that fade the ink of neighbouring lines."""
    rows = ndimage.gaussian_filter1d(np.bincount(ys, ink, height), height / 16)
    middle, size = np.full(width, float(rows.argmax())), height / 6
    for _ in range(3):
        weights = ink / (1 + np.square(np.square((ys - middle[xs]) / (3 * size))))
        sums = np.array([np.bincount(xs, weights * ys, width), np.bincount(xs, weights, width)])
        for _ in range(2):
            sums = ndimage.uniform_filter1d(sums, round(20 * size) | 1, mode="constant")
        prior = 0.02 * sums[1].max()
        middle = (sums[0] + prior * np.average(ys, weights=weights)) / (sums[1] + prior)
        size = max(float(np.average(abs(ys - middle[xs]), weights=weights)), height / 40, 0.5)
    return middle, size, weights


def _pitch(ink: Floats, middle: Doubles, size: float) -> float:
    """Half the usual distance between strokes that cross the middle line; it is near the size."""
    columns = np.arange(len(middle))
    rows = np.rint(middle + size * np.array([[-0.5], [0], [0.5]])).astype(int).clip(0, len(ink) - 1)
    starts = np.flatnonzero(np.diff(ink[rows, columns] > 0.4, prepend=False))[::2]
    if len(gaps := np.sort(np.diff(starts))) < 6:
        return size
    return float(np.clip(gaps[len(gaps) // 10 : -len(gaps) // 4].mean() / 2, size / 3, size * 3))


def _slant(xs: np.ndarray, heights: Doubles, weights: Doubles) -> float:
    """The shear that gathers the ink in the fewest columns. Positive leans to the right."""
    shifted = xs + (abs(heights).max() * SLANTS[-1] + 1)
    sums = (np.bincount((shifted + shear * heights).astype(int), weights) for shear in SLANTS)
    peaks = np.array([profile @ profile for profile in sums])
    votes = (peaks - np.percentile(peaks, 75)).clip(0)
    return float(votes @ SLANTS / max(votes.sum(), 1e-9))
