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
PAGE_ROWS, PAGE_BANDS = 600, 4
BARE_PAGE = (
    "this is a whole page, and finding its lines is left to other programs; export it from "
    "eScriptorium, Transkribus or kraken with ALTO or PAGE XML, or give images of single lines"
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
    if image.height > PAGE_ROWS / 4 and image.width < 4 * image.height:
        ink = ink_of(Picture(image).scaled_down(PAGE_ROWS).image, THICKEST_STROKE / 10)
        third = ink.shape[1] // 3
        rows = ndimage.gaussian_filter1d(ink[:, third : 2 * third + 1].mean(axis=1), len(ink) / 150)
        valleys = ndimage.grey_opening(rows, len(ink) // 4)
        if ndimage.label(rows - valleys > 0.45 * np.percentile(rows, 98))[1] > PAGE_BANDS:
            raise InputError(BARE_PAGE)
    return _workable(Picture(image))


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


def ink_of(image: Image.Image, thickest: float = THICKEST_STROKE) -> Floats:
    """From 0 to 1. Shadows, stains and black borders are too broad to count."""
    grey = np.asarray(image)
    window = max(round(thickest * len(grey)), 3) | 1
    darkest, middle, lightest = _quantiles(grey, 0.01, 0.5, 0.99)
    if middle < (darkest + lightest) / 2:
        is_light = grey > (darkest + lightest) / 2
        if ndimage.grey_opening(is_light, window // 2 + 1).sum() < 0.3 * is_light.sum():
            grey = 255 - grey  # light strokes on dark paper
    paper = _swept(_swept(np.pad(grey, window - 1, "edge"), window, np.maximum), window, np.minimum)
    ink = (paper - grey) / np.maximum(paper, np.float32(paper.max() / 2 + 1))
    low, grain = _quantiles(ink, 0.1, 0.5)
    ink = (ink - np.float32(grain + GRAIN * (grain - low))).clip(0)
    # A pen fades and presses along the line, so the darkest ink nearby sets the scale.
    peaks = ink.max(axis=0).astype(np.float64)
    sums = ndimage.uniform_filter1d([peaks**3, peaks**2], 2 * len(ink) + 1, mode="constant")
    usual = sums[0].sum() / (sums[1].sum() + 1e-9)
    prior = 0.15 * sums[1].mean() + 1e-9
    darkest = np.maximum((sums[0] + prior * usual) / (sums[1] + prior), LEAST_CONTRAST)
    return (ink / darkest.astype(np.float32)).clip(0, 1)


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


def _workable(picture: Picture) -> Picture:
    if picture.image.width > MOST_ASPECT * picture.image.height:
        raise InputError(f"the line is over {MOST_ASPECT} times as long as it is high; cut it")
    return picture.scaled_down(MOST_ROWS)
