"""A page that shows what failed to align, and what aligned doubtfully."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pyhmmk.align.outputs import intervals
from pyhmmk.align.records import Alignment, Interval
from pyhmmk.corpus.speech.records import Failure
from pyhmmk.errors import InputError
from pyhmmk.evaluate.page import Html, grid_image, note, table, tag, write_page
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.sound.files import read_audio
from pyhmmk.model.arrays import Doubles

POOR_FIT = -6.0
SHOWN_SECONDS = 10.0
ROW_SECONDS = SHOWN_SECONDS / 3  # leaves room for a phone's name
WINDOW_SECONDS = 0.006  # a wide-band spectrogram, as in Praat
STEP_SECONDS = 0.003
TOP_HZ = 5000
RANGE_DB = 55
HEIGHT = 110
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
"""


def write_alignment_report(
    path: PathLike,
    doubtful: Sequence[Alignment],
    failures: Sequence[Failure],
    n_total: int,
    *,
    poor_fit: float = POOR_FIT,
) -> None:
    """`doubtful` is worst first. Words and phones whose fit is below `poor_fit` are marked."""
    parts = [tag("p", f"{n_total - len(failures)} of {n_total} aligned.")]
    if failures:
        parts += [tag("h2", "Not aligned"), table(["File", "Cause"], failures)]
    if doubtful:
        legend = (
            f"Worst first. Fit is 0 at best; words and phones below {poor_fit:g} are shaded, and "
            f"unknown words underlined. Spectrograms reach {TOP_HZ:,} Hz, or half the sample rate."
        )
        parts += [tag("h2", "Transcripts to check"), note(legend)]
    for alignment in doubtful:
        parts += _section(alignment, poor_fit)
    write_page(path, "Alignment report", parts, STYLE)


def worst_stretch(alignment: Alignment) -> tuple[float, float]:
    """The start and end of the ten seconds whose phones lose the most fit."""
    if alignment.duration <= SHOWN_SECONDS:
        return 0.0, alignment.duration
    phones = [phone for words in alignment.tiers.values() for phone in intervals(words, True)]
    phones.sort(key=lambda phone: phone.start)
    starts = np.array([phone.start for phone in phones])
    totals = np.cumsum([0.0, *(phone.fit * (phone.end - phone.start) for phone in phones)])
    losses = totals[np.searchsorted(starts, starts + SHOWN_SECONDS)] - totals[:-1]
    start = min(float(starts[losses.argmin()]) if phones else 0, alignment.duration - SHOWN_SECONDS)
    return start, start + SHOWN_SECONDS


def _section(alignment: Alignment, poor_fit: float) -> Iterator[Html]:
    start, end = worst_stretch(alignment)
    yield tag("h3", alignment.name)
    cut = " Its worst ten seconds are shown." if alignment.duration > SHOWN_SECONDS else ""
    yield note(f"Fit {alignment.fit:.2f} over {alignment.duration:.1f} s.{cut}")
    try:
        levels = _spectrogram(alignment.audio, start, end)
    except (InputError, OSError) as error:
        yield note(f"No spectrogram: {error}")
        levels = np.zeros((0, 0))
    n_rows = max(math.ceil((end - start) / ROW_SECONDS - 1e-6), 1)
    length = (end - start) / n_rows
    for index, part in enumerate(np.array_split(levels, n_rows)):
        picture = []
        if part.size:
            top = max(levels.max(), 0.0)  # so that digital silence is white
            limits = top - RANGE_DB, top
            picture = [grid_image(part, "Spectrogram", HEIGHT, limits, "Greys")]
        first = start + index * length
        times = (tag("span", f"{time:.2f} s") for time in (first, first + length))
        tiers = _tiers(alignment, first, length, poor_fit, bool(picture))
        yield tag("div", *picture, *tiers, tag("div", *times, class_="times"), class_="row")


def _tiers(
    alignment: Alignment, start: float, length: float, poor_fit: float, has_picture: bool
) -> Iterator[Html]:
    def is_shown(interval: Interval) -> bool:
        return interval.end > start and interval.start < start + length

    def percent(time: float) -> float:
        return min(max(100 * (time - start) / length, 0), 100)

    def box(interval: Interval, is_known: bool = True) -> Html:
        label, begins, ends, _, fit = interval
        return tag(
            "span",
            label,
            class_=("poor " * (fit < poor_fit) + "unknown" * (not is_known)).strip(),
            style=f"left:{percent(begins):.2f}%;width:{percent(ends) - percent(begins):.2f}%",
            title=f"{label}: {begins:.3f} to {ends:.3f} s, fit {fit:.1f}",
        )

    for name, every in alignment.tiers.items():
        words = [word for word in every if is_shown(word.interval)]
        edges = {percent(time) for word, _, _ in words for time in (word.start, word.end)}
        for edge in sorted(edges - {0, 100}) if has_picture else ():
            yield tag("div", class_="edge", style=f"left:{edge:.2f}%;height:{HEIGHT}px")
        if name:
            yield note(name)
        yield tag("div", *(box(word.interval, word.is_known) for word in words), class_="tier")
        yield tag("div", *map(box, filter(is_shown, intervals(words, True))), class_="tier phones")


def _spectrogram(path: str, start: float, end: float) -> Doubles:
    """Decibels, as (frames, frequencies), of windows centred at even steps from start to end."""
    rate_hz = 1e7 / read_audio(path, 0, 0).period_100ns
    samples = read_audio(path, round(start * rate_hz), max(int(end * rate_hz) - 1, 0)).samples
    width = max(round(WINDOW_SECONDS * rate_hz), 2)
    emphasised = np.pad(samples[1:] - 0.97 * samples[:-1], (width // 2 + 1, width))
    n_frames = max(round((end - start) / STEP_SECONDS), 1)
    centres = ((np.arange(n_frames) + 0.5) * len(samples) / n_frames).astype(int)
    frames = emphasised[centres[:, None] + np.arange(width)] * np.hanning(width)
    spectra = np.abs(np.fft.rfft(frames, 3 * width))[:, : int(TOP_HZ * 3 * width / rate_hz) + 1]
    return 20 * np.log10(np.maximum(spectra, 1e-3))
