"""From a scan to the ink of one line. Points are complex: x + iy, with y growing downwards."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage

from pyhmmk.errors import InputError
from pyhmmk.formats.scans.pages import Page, PageLine
from pyhmmk.model.arrays import Floats

MOST_ROWS, MOST_ASPECT = 96, 400  # a higher line is scaled down, and a longer one refused
THICKEST_STROKE = 0.3  # of the line's height
LEAST_CONTRAST = 0.08  # of the paper's shade
GRAIN = 0.7  # times the spread of the paper's own shades
PAGE_ROWS, PAGE_BANDS, N_STRIPS = 600, 7, 3
LINE_ASPECT, MARGIN_BANDS = 6, 2.0  # in units of the lines' spacing; of a line's busiest rows
BARE_PAGE = (
    "this is a whole page or several lines, and finding lines is left to other programs; export "
    "it from eScriptorium or Transkribus with ALTO or PAGE XML, or give images of single lines"
)


class Picture(NamedTuple):
    """A level line. Its point p lies at `origin + unit * p` in the file that it came from."""

    image: Image.Image
    origin: complex = 0
    unit: complex = 1

    def scaled_down(self, n_rows: int) -> Picture:
        width, height = self.image.size
        if (factor := height / n_rows) <= 1:
            return self
        size = max(round(width / factor), 1), n_rows
        return Picture(
            self.image.resize(size, Image.Resampling.BOX), self.origin, self.unit * factor
        )


def whole_line(image: Image.Image) -> Picture:
    """Without wide margins above and below. An image of several lines is refused."""
    small = _workable(Picture(image), PAGE_ROWS)
    # Only changes along a row count, which ruled lines and borders do not make.
    edges = np.square(np.diff(np.asarray(small.image, np.float32), axis=1))
    if min(edges.shape) < 2 * N_STRIPS:
        return _workable(small)
    strips = np.array([strip.mean(axis=1) for strip in np.array_split(edges, N_STRIPS, axis=1)])
    strips = ndimage.gaussian_filter1d(strips, 1.5)
    strips -= np.quantile(strips, 0.1, axis=1, keepdims=True)
    if sum(_has_several_lines(rows, edges.shape[1]) for rows in strips) > N_STRIPS / 2:
        raise InputError(BARE_PAGE)
    if not len(band := np.flatnonzero((rows := strips.sum(axis=0)) > 0.3 * rows.max())):
        return _workable(small)
    margin = MARGIN_BANDS * (np.ptp(band) + 1)
    top, bottom = (round(abs(small.unit) * row) for row in (band[0] - margin, band[-1] + margin))
    box = 0, max(top, 0), image.width, min(bottom + 1, image.height)
    return _workable(Picture(image.crop(box), 1j * box[1]))


def _has_several_lines(rows: Floats, width: int) -> bool:
    """Many bands, however faint; or two clear ones that are far longer than they are apart."""
    ridges = rows - ndimage.grey_opening(rows, len(rows) // 12 + 1)
    if len(rows) > 2 * MOST_ROWS and len(_bands(ridges, np.quantile(ridges, 0.85))) > PAGE_BANDS:
        return bool(np.quantile(ridges, 0.85) > 0.15 * np.quantile(rows, 0.9))
    starts, ends = _bands(rows, np.quantile(rows, 0.98)).T
    if len(spacings := np.diff(starts)) == 0:
        return False
    return bool(
        width > LINE_ASPECT * spacings.max() and spacings.min() > 1.6 * np.mean(ends - starts)
    )


def _bands(rows: Floats, high: float | np.float32) -> NDArray[np.intp]:
    """Where the rows rise near this level, and then fall far below it; not at the image's edge."""
    places = np.flatnonzero((rows > 0.5 * high) | (rows < 0.2 * high))
    is_written = rows[places] > 0.5 * high
    bounds = np.flatnonzero(np.diff(is_written))[int(is_written[:1].any()) :] + 1
    return places[bounds[: len(bounds) // 2 * 2]].reshape(-1, 2)


def line_on_page(image: Image.Image, page: Page, line: PageLine) -> Picture:
    """Turned so that its baseline is level, with paper outside its outline."""
    width, height = page.size
    scale = image.width / width if width > 0 and height > 0 else 1.0
    if width > 0 and height > 0 and abs(scale * height / image.height - 1) > 0.03:
        raise InputError(
            f"{page.image} is {image.width} x {image.height}, but the page is {width:g} x "
            f"{height:g}; was the image cropped or turned?"
        )
    run = line.baseline[-1] - line.baseline[0] if len(line.baseline) else 0
    # Some programs draw the baselines of right-to-left scripts from the right.
    turn = (run if run.real > -abs(run.imag) else -run) / abs(run) if run else 1
    points = scale * line.outline
    level = (points.real.clip(0, image.width) + 1j * points.imag.clip(0, image.height)) / turn
    if len(level) < 3 or min(np.ptp(level.real), np.ptp(level.imag)) < 2:
        raise InputError("the line has no outline within the image")
    corner = complex(level.real.min(), level.imag.min())
    size, origin = (round(np.ptp(level.real)), round(np.ptp(level.imag))), corner * turn
    matrix = turn.real, -turn.imag, origin.real, turn.imag, turn.real, origin.imag
    cut = image.transform(size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)
    inside = Image.new("1", size)
    ImageDraw.Draw(inside).polygon([(x.real, x.imag) for x in level - corner], 1, 1)
    paper = Image.new("L", size, int(np.median(np.asarray(cut)[np.asarray(inside)])))
    return _workable(Picture(Image.composite(cut, paper, inside), origin / scale, turn / scale))


def ink_of(image: Image.Image) -> Floats:
    """From 0 to 1. Shadows, stains and black borders are too broad to count."""
    grey = np.asarray(image)
    window = max(round(THICKEST_STROKE * len(grey)), 3) | 1
    darkest, middle, lightest = _quantiles(grey, 0.01, 0.5, 0.99)
    if middle < (darkest + lightest) / 2:
        is_light = grey > (darkest + lightest) / 2
        if ndimage.grey_opening(is_light, window // 2 + 1).sum() < 0.3 * is_light.sum():
            grey = 255 - grey  # light strokes on dark paper
    paper = _swept(_swept(np.pad(grey, window - 1, "edge"), window, np.maximum), window, np.minimum)
    ink = (paper - grey) / np.maximum(paper, np.float32(paper.max() / 2 + 1))
    low, grain = _quantiles(_without_padding(ink, grey), 0.1, 0.5)
    ink = (ink - np.float32(grain + GRAIN * (grain - low))).clip(0)
    # A pen fades and presses along the line, so the darkest ink nearby sets the scale.
    peaks = ink.max(axis=0).astype(np.float64)
    sums = ndimage.uniform_filter1d([peaks**3, peaks**2], 2 * len(ink) + 1, mode="constant")
    usual = sums[0].sum() / (sums[1].sum() + 1e-9)
    prior = 0.15 * sums[1].mean() + 1e-9
    darkest = np.maximum((sums[0] + prior * usual) / (sums[1] + prior), LEAST_CONTRAST)
    return (ink / darkest.astype(np.float32)).clip(0, 1)


def _without_padding(ink: Floats, grey: NDArray[np.uint8]) -> Floats:
    """Rows and columns of one shade say nothing of the paper's grain."""
    rows, columns = (np.ptp(grey, axis=axis) > 2 for axis in (1, 0))
    if rows.any() and columns.any():
        columns &= np.ptp(grey[rows], axis=0) > 2
    return ink[rows][:, columns] if rows.any() and columns.any() else ink


def _quantiles(pixels: NDArray[Any], *shares: float) -> list[float]:
    ranked = np.sort(pixels[::2, ::3].astype(np.float32), axis=None)
    return [float(ranked[int(share * len(ranked))]) for share in shares]


def _swept(pixels: NDArray[np.uint8], window: int, extreme: np.ufunc) -> NDArray[np.uint8]:
    """Over each square that fits. Doubling the reach is ten times as fast as SciPy's filters."""
    reach = 1
    while step := min(reach, window - reach):
        pixels = extreme(pixels[step:], pixels[:-step])
        pixels, reach = extreme(pixels[:, step:], pixels[:, :-step]), reach + step
    return pixels


def _workable(picture: Picture, n_rows: int = MOST_ROWS) -> Picture:
    if picture.image.width > MOST_ASPECT * picture.image.height:
        raise InputError(f"the line is over {MOST_ASPECT} times as long as it is high; cut it")
    return picture.scaled_down(n_rows)
