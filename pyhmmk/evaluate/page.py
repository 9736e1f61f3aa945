"""HTML pages that stand alone: one file, with no scripts and no requests.

Every plain string is escaped. Only `Html`, which these functions return, is written as markup.
"""

from __future__ import annotations

import base64
import html
import io
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from pyhmmk.files.writing import PathLike, write_bytes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pyhmmk.model.arrays import Doubles, Floats

PIXELS_PER_INCH = 96  # in CSS; plots are drawn at twice this, for dense screens
LOUDEST = 0.8  # of full scale
POLICY = "default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'"
VOID_TAGS = frozenset({"img", "meta", "br"})
# Control characters, and the lone surrogates that stand for a file name's undecodable bytes.
UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff; max-width: 1040px;
  margin: 24px auto; padding: 0 16px; overflow-wrap: break-word; print-color-adjust: exact }
h1 { font-size: 26px; margin-bottom: 4px }
h2 { font-size: 19px; margin: 30px 0 8px; border-bottom: 1px solid #ddd }
img { max-width: 100% }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
.listing { margin: 12px 0 }
.listing th, .listing td { padding: 3px 24px 3px 0; text-align: left; vertical-align: top;
  border-bottom: 1px solid #eee }
.listing td { overflow-wrap: anywhere }
.note { color: #555; font-size: 14px; margin: 6px 0 }
.grid { display: block; width: 100%; image-rendering: pixelated }
"""


class Html(str):
    """Finished markup. Joining or formatting it gives a plain string, which would be escaped."""


def escaped(text: str) -> Html:
    if isinstance(text, Html):
        return text
    return Html(html.escape(UNPRINTABLE.sub("\ufffd", text)))


def tag(name: str, /, *children: str, **attributes: str) -> Html:
    """An element. Write `class_` for class. Empty attributes are left out."""
    pairs = (f' {key.rstrip("_")}="{escaped(value)}"' for key, value in attributes.items() if value)
    start = f"<{name}{''.join(pairs)}>"
    if name in VOID_TAGS:
        return Html(start)
    return Html(f"{start}{''.join(map(escaped, children))}</{name}>")


def note(*children: str) -> Html:
    return tag("p", *children, class_="note")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Html:
    head = tag("tr", *(tag("th", cell) for cell in header))
    body = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("table", head, *body, class_="listing")


def new_axes(width: int, height: int, n_panels: int = 1) -> list[Axes]:
    """Panels side by side, in a figure of this many pixels that pyplot knows nothing of.

    Keep users' text out of them: matplotlib reads `$` as mathematics, and has few scripts' glyphs.
    """
    from matplotlib.figure import Figure

    figure = Figure((width / PIXELS_PER_INCH, height / PIXELS_PER_INCH), layout="constrained")
    panels = [figure.add_subplot(1, n_panels, number + 1) for number in range(n_panels)]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return panels


def plot_image(axes: Axes, description: str) -> Html:
    """The whole figure that these axes are part of."""
    figure, stream = axes.get_figure(), io.BytesIO()
    assert figure is not None
    figure.figure.savefig(stream, format="png", dpi=2 * PIXELS_PER_INCH)
    width = round(figure.figure.get_figwidth() * PIXELS_PER_INCH)
    return _png(stream, alt=description, width=str(width))


def grid_image(
    values: Doubles, description: str, height: int, limits: tuple[float, float], colours: str
) -> Html:
    """A (frames, channels) array, with time running across the full width and channel 0 lowest."""
    from matplotlib.image import imsave

    stream = io.BytesIO()
    imsave(stream, values.T, *limits, colours, "png", "lower")
    return _png(stream, alt=description, class_="grid", style=f"height:{height}px")


def photograph(jpeg: bytes, description: str) -> Html:
    return tag("img", src=_data(io.BytesIO(jpeg), "image/jpeg"), alt=description)


def player(samples: Floats, rate_hz: int, description: str) -> Html:
    """Samples of any scale, made loud enough to hear, as MP3, which every browser plays."""
    import soundfile

    format = "MP3" if "MP3" in soundfile.available_formats() else "FLAC"  # for an old libsndfile
    scale = LOUDEST / max(float(abs(samples).max()), 1e-6)
    soundfile.write(stream := io.BytesIO(), samples * scale, rate_hz, format=format)
    source = _data(stream, "audio/mpeg" if format == "MP3" else "audio/flac")
    # Browsers limit how many players a page may load at once.
    attributes = {"controls": "controls", "preload": "none", "aria-label": description}
    return tag("audio", src=source, **attributes)


def write_page(path: PathLike, title: str, parts: Iterable[str], style: str = "") -> None:
    """`style` is CSS of our own, never users' text."""
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", **{"http-equiv": "Content-Security-Policy"}, content=POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", Html(STYLE + style)),
    )
    page = tag("html", head, tag("body", tag("h1", title), *parts), lang="en")
    write_bytes(path, f"<!DOCTYPE html>\n{page}\n".encode())


def _png(stream: io.BytesIO, **attributes: str) -> Html:
    return tag("img", src=_data(stream, "image/png"), **attributes)


def _data(stream: io.BytesIO, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(stream.getvalue()).decode()}"
