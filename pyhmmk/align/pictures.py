"""The report's pictures of one alignment: its fit over time, and a labelled spectrogram."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from pyhmmk.align.outputs import intervals
from pyhmmk.align.records import UNREAD, UNTRANSCRIBED, Alignment, Interval
from pyhmmk.evaluate.page import Html, grid_image, note, tag
from pyhmmk.model.arrays import Doubles, Floats

POOR_WORD_FIT = -6.0
LOWEST_FIT = 2 * POOR_WORD_FIT  # the foot of the plot
MOST_BARS, SHORTEST_BAR_SECONDS = 250, 0.25
ROW_SECONDS = 10 / 3  # leaves room for a phone's name
WINDOW_SECONDS = 0.006  # a wide-band spectrogram, as in Praat
STEP_SECONDS = 0.003
TOP_HZ = 5000
RANGE_DB, SHADE_DB = 55, 4  # few shades make a small file
HEIGHT = 110
KIND_CLASSES = {UNTRANSCRIBED: "untranscribed", UNREAD: "unread"}
STYLE = """
.row { position: relative; margin: 10px 0; break-inside: avoid }
.tier { position: relative; height: 22px; border-bottom: 1px solid #999; background: #f1f1f1 }
.tier span { position: absolute; box-sizing: border-box; height: 100%; overflow: hidden;
  white-space: nowrap; text-align: center; font-size: 13px; line-height: 22px; background: #fff;
  box-shadow: -1px 0 #456, 1px 0 #456 }
.phones span { font-size: 10px }
.tier .poor { background: #ffd0c2; font-weight: bold }
.tier .unknown { font-style: italic; text-decoration: underline dotted }
.edge { position: absolute; top: 0; border-left: 1px solid #1769d1 }
.times { display: flex; justify-content: space-between; font-size: 12px; color: #555 }
.plot { position: relative; height: 90px; margin: 10px 0 0 28px; border: 1px solid #999 }
.plot div { position: absolute; top: 0 }
.plot .bar { background: #7b93ab }
.plot .low { background: #c8401c }
.plot .mark { height: 100%; min-width: 3px }
.plot span { position: absolute; right: 100%; margin: -9px 5px 0; font-size: 12px; color: #555 }
.plot + .times { margin-left: 28px }
.misfit { background: #ffd0c2 }
.untranscribed { background: #ffe9a3 }
.unread { background: #d3b8f5 }
.plot .unread { z-index: 1; background: #7a3fd1 }
"""


def kind_class(kind: str) -> str:
    return KIND_CLASSES.get(kind, "misfit")


def clock(seconds: float) -> str:
    """Seconds, as Praat takes them, and after the first minute also as a player shows them."""
    minutes, rest = divmod(int(seconds), 60)
    return f"{seconds:.2f} s" + f" ({minutes}:{rest:02})" * (minutes > 0)


def fit_over_time(alignment: Alignment) -> tuple[Doubles, Doubles]:
    """The edges of even steps, and the mean fit of the phones in each: NaN where there are none."""
    n_bars = min(max(int(alignment.duration / SHORTEST_BAR_SECONDS), 1), MOST_BARS)
    edges = np.linspace(0, alignment.duration, n_bars + 1)
    losses, seconds = np.zeros((2, n_bars))
    for phones in filter(None, (intervals(words, True) for words in alignment.tiers.values())):
        times = np.ravel([(phone.start, phone.end) for phone in phones])
        lengths = times[1::2] - times[::2]
        for total, amounts in ((seconds, lengths), (losses, lengths * [x.fit for x in phones])):
            running = np.cumsum([0.0, *amounts]).repeat(2)[1:-1]
            total += np.diff(np.interp(edges, times, running))
    return edges, losses / np.where(seconds > 1e-6, seconds, np.nan)


def fit_plot(alignment: Alignment) -> Iterator[Html]:
    """Bars that hang from 0, in front of the doubtful stretches."""

    def block(start: float, end: float, kind: str, title: str, more: str = "") -> Html:
        left, width = (100 * time / alignment.duration for time in (start, end - start))
        style = f"left:{left:.2f}%;width:{width:.2f}%{more}"
        return tag("div", class_=kind, style=style, title=f"{clock(start)}: {title}")

    parts = [
        block(each.start, each.end, f"mark {kind_class(each.kind)}", each.kind)
        for each in alignment.stretches
    ]
    edges, fits = fit_over_time(alignment)
    for at in np.flatnonzero(~np.isnan(fits)):
        height = f";height:{np.clip(100 * fits[at] / LOWEST_FIT, 1, 100):.0f}%"
        kind = "low" if fits[at] < POOR_WORD_FIT else "bar"
        parts.append(block(edges[at], edges[at + 1], kind, f"fit {fits[at]:.1f}", height))
    for fit in (0, POOR_WORD_FIT, LOWEST_FIT):
        parts.append(tag("span", f"{fit:g}", style=f"top:{abs(100 * fit / LOWEST_FIT):.0f}%"))
    yield tag("div", *parts, class_="plot", role="img", **{"aria-label": "Fit over time"})
    yield _times(*np.linspace(0, alignment.duration, 5))


def labelled_spectrogram(
    alignment: Alignment, start: float, end: float, samples: Floats, rate_hz: float
) -> Iterator[Html]:
    """Rows of it. With no samples they have only the words and phones."""
    levels = _spectrogram(samples, rate_hz) if len(samples) > 1 else np.zeros((0, 0))
    n_rows = max(math.ceil((end - start) / ROW_SECONDS - 1e-6), 1)
    length = (end - start) / n_rows
    for index, part in enumerate(np.array_split(levels, n_rows)):
        picture = []
        if part.size:
            top = max(levels.max(), 0.0)  # so that digital silence is white
            limits = top - RANGE_DB, top
            picture = [grid_image(part, "Spectrogram", HEIGHT, limits, "Greys")]
        first = start + index * length
        tiers = _tiers(alignment, first, length, bool(picture))
        yield tag("div", *picture, *tiers, _times(first, first + length), class_="row")


def _times(*times: float) -> Html:
    return tag("div", *(tag("span", clock(time)) for time in times), class_="times")


def _tiers(alignment: Alignment, start: float, length: float, has_picture: bool) -> Iterator[Html]:
    def is_shown(interval: Interval) -> bool:
        return interval.end > start and interval.start < start + length

    def percent(time: float) -> float:
        return min(max(100 * (time - start) / length, 0), 100)

    def box(interval: Interval, is_known: bool = True) -> Html:
        label, begins, ends, _, fit = interval
        return tag(
            "span",
            label,
            class_=("poor " * (fit < POOR_WORD_FIT) + "unknown" * (not is_known)).strip(),
            style=f"left:{percent(begins):.2f}%;width:{percent(ends) - percent(begins):.2f}%",
            title=f"{label}: {begins:.3f} to {ends:.3f} s, fit {fit:.1f}",
        )

    for name, every in alignment.tiers.items():
        words = [word for word in every if is_shown(word.interval)]
        if not words and len(alignment.tiers) > 2:
            continue
        edges = {percent(time) for word, _, _ in words for time in (word.start, word.end)}
        for edge in sorted(edges - {0, 100}) if has_picture else ():
            yield tag("div", class_="edge", style=f"left:{edge:.2f}%;height:{HEIGHT}px")
        if name:
            yield note(name)
        yield tag("div", *(box(word.interval, word.is_known) for word in words), class_="tier")
        yield tag("div", *map(box, filter(is_shown, intervals(words, True))), class_="tier phones")


def _spectrogram(samples: Floats, rate_hz: float) -> Doubles:
    """Decibels, as (frames, frequencies), of windows centred at even steps from start to end."""
    width = max(round(WINDOW_SECONDS * rate_hz), 2)
    emphasised = np.pad(samples[1:] - 0.97 * samples[:-1], (width // 2 + 1, width))
    n_frames = max(round(len(samples) / rate_hz / STEP_SECONDS), 1)
    centres = ((np.arange(n_frames) + 0.5) * len(samples) / n_frames).astype(int)
    frames = emphasised[centres[:, None] + np.arange(width)] * np.hanning(width)
    spectra = np.abs(np.fft.rfft(frames, 3 * width))[:, : int(TOP_HZ * 3 * width / rate_hz) + 1]
    return SHADE_DB * np.round(20 * np.log10(np.maximum(spectra, 1e-3)) / SHADE_DB)
