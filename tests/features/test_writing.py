"""The front ends for scanned lines and pen words give the same frames for the same writing."""

import numpy as np
import pytest
from PIL import Image, ImageOps
from scipy import ndimage
from writing_support import AWKWARD, picture, sentence, strokes_of

from pyhmmk import InputError
from pyhmmk.corpus.writing.characters import as_on_line, is_right_to_left, model_of, tidy
from pyhmmk.features.columns import line_columns
from pyhmmk.features.pen_script import script_frames
from pyhmmk.features.pictures import _swept, whole_line
from pyhmmk.features.writing import Distortion, WritingSettings
from pyhmmk.formats.pen.ink import Ink
from pyhmmk.formats.scans.images import read_image

TEXT = 'ab B. "a" 1b a-B ab'


def columns(image):
    return line_columns(whole_line(image), WritingSettings(), Distortion())


def likeness(first, second):
    """Their correlation, once they have one length and are a little blurred."""
    second = ndimage.zoom(second, (len(first) / len(second), 1), order=1)
    return np.corrcoef(*(ndimage.gaussian_filter(x, 1.5).ravel() for x in (first, second)))[0, 1]


def with_alpha(image, colour):
    ink = Image.new("RGBA", image.size, colour)
    ink.putalpha(image.point(lambda x: min(255, (220 - x) * 255 // 180)))
    return ink


SAVED = {
    "colour.jpg": lambda image: ImageOps.colorize(image, "navy", "lightyellow"),
    "deep.tif": lambda image: Image.fromarray(np.asarray(image, np.uint16) * 257),
    "deep.png": lambda image: Image.fromarray(np.asarray(image, np.uint16) * 16),
    "cmyk.tif": lambda image: image.convert("CMYK"),
    "palette.png": lambda image: image.convert("P"),
    "bilevel.png": lambda image: image.point(lambda x: 255 * (x > 140)).convert("1"),
    "black ink alone.png": lambda image: with_alpha(image, "black"),
    "white ink alone.png": lambda image: with_alpha(image, "white"),
    "negative.png": ImageOps.invert,
    "faint.png": lambda image: image.point(lambda x: 150 + x // 5),
    "large.png": lambda image: image.resize((5 * image.width, 5 * image.height)),
    "black border.png": lambda image: ImageOps.expand(image, 12, 0),
    "wide margins.png": lambda image: ImageOps.expand(image, (200, 30), 220),
    "loose.bmp": lambda image: ImageOps.expand(image, 150, 255),
    "shadow.png": lambda x: Image.fromarray(np.uint8(x * np.linspace(0.55, 1, x.width))),
}


@pytest.mark.parametrize("name", SAVED)
def test_however_a_line_is_saved_it_gives_the_same_columns(tmp_path, rng, name):
    SAVED[name](image := picture(TEXT, rng)).save(tmp_path / name)
    plain, found = columns(image).frames, columns(read_image(str(tmp_path / name))).frames
    assert len(found) == pytest.approx(len(plain), rel=0.12)
    assert likeness(plain, found) > 0.9


def test_a_photograph_is_turned_as_it_says(tmp_path, rng):
    (exif := Image.Exif())[0x0112] = 6
    (image := picture(TEXT, rng)).rotate(90, expand=True).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(read_image(str(tmp_path / "a.png")), image)


def test_slant_and_slope_are_taken_out(rng):
    plain = columns(image := picture(TEXT, rng))
    leaning = columns(picture(TEXT, rng, slant=0.4))
    assert leaning.slant - plain.slant == pytest.approx(0.4, abs=0.15)
    assert likeness(plain.frames, leaning.frames) > 0.85
    sloping = image.rotate(2, Image.Resampling.BICUBIC, expand=True, fillcolor=220)
    assert likeness(plain.frames, columns(sloping).frames) > 0.85


def test_blank_paper_has_no_frames(rng):
    assert not len(columns(Image.fromarray(np.uint8(rng.normal(200, 1.5, (50, 400))))).frames)


@pytest.mark.parametrize("window", [3, 7, 19])
def test_sweeping_equals_scipys_filter(rng, window):
    pixels, edge = rng.integers(0, 256, (30, 50), np.uint8), window // 2
    expected = ndimage.maximum_filter(pixels, window)[edge:-edge, edge:-edge]
    assert np.array_equal(_swept(pixels, window, np.maximum), expected)


def test_a_bare_page_and_oversized_images_are_refused(tmp_path, rng):
    sheet = Image.new("L", (500, 700), 220)
    for top in range(20, 640, 60):
        sheet.paste(picture(sentence(AWKWARD, rng, 7), rng), (10, top))
    with pytest.raises(InputError, match=r"whole page.*eScriptorium"):
        whole_line(sheet)
    with pytest.raises(InputError, match="several lines"):
        whole_line(sheet.crop((0, 10, 500, 145)))
    assert whole_line(picture("ab", rng).resize((840, 560))).image.height == 96
    for size in ((9000, 9000), (20_000, 20_000)):
        Image.new("1", size).save(tmp_path / "huge.png")
        with pytest.raises(InputError, match="over 80,000,000 pixels"):
            read_image(str(tmp_path / "huge.png"))
    sheet.save(tmp_path / "two.tif", save_all=True, append_images=[sheet])
    with pytest.raises(InputError, match="several images"):
        read_image(str(tmp_path / "two.tif"))


def pen(strokes):
    return script_frames(Ink(strokes), None, WritingSettings(True, 0.3), Distortion()).frames


def test_a_pens_units_place_and_slant_do_not_matter(rng):
    strokes = strokes_of("abcd", rng)[0]
    np.testing.assert_allclose(pen([700 * x + 1e4 for x in strokes]), pen(strokes), atol=0.01)
    leaning = [x + np.outer(x[:, 1], (0.2, 0)) for x in strokes]
    assert likeness(pen(strokes), pen(leaning)) > 0.97


def test_a_late_dot_leaves_the_path_but_shows_in_its_surroundings(rng):
    strokes = strokes_of("abcd", rng)[0]
    plain, dotted = pen(strokes), pen([*strokes, np.array([[30.0, 18], [31, 18], [32, 18]])])
    assert plain.shape == dotted.shape
    changed = np.flatnonzero(abs(plain - dotted)[:, 8:].max(axis=1) > 0.15)
    assert len(changed) and changed.max() < len(plain) / 2


def test_a_single_point_has_frames():
    assert np.isfinite(frames := pen([np.zeros((1, 2))])).all() and len(frames) > 3


@pytest.mark.parametrize(
    ("text", "from_the_start"),
    [("אב 12.5 ג", "אב 5.21 ג"), ("אבגדה ab c ש", "אבגדה c ba ש"), ("abc אב d", "abc בא d")],
)
def test_numbers_and_foreign_words_run_against_the_line(text, from_the_start):
    assert "".join(as_on_line(text, is_right_to_left([text]))) == from_the_start


def test_turning_twice_gives_any_text_back(rng):
    for _ in range(300):
        text, way = "".join(rng.choice(list("abאב12 .,("), 12)), bool(rng.integers(2))
        assert "".join(as_on_line("".join(as_on_line(text, way)), way)) == text


def test_text_is_composed_and_names_are_plain():
    assert tidy("\ufeff e\u0301\u00a0 \u200fa\r") == "é a"
    assert list(map(model_of, 'a 1"')) == ["a", "space", "u0031", "u0022"]
