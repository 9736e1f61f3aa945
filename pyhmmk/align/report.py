"""A page that lists every file, and shows and plays what aligned doubtfully."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from pyhmmk.align import pictures
from pyhmmk.align.outputs import intervals
from pyhmmk.align.pictures import clock
from pyhmmk.align.records import Alignment, Stretch
from pyhmmk.errors import InputError
from pyhmmk.evaluate.page import Html, note, player, table, tag, write_page
from pyhmmk.features.mixing import heard_blocks
from pyhmmk.features.resampling import resampled
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.sound.files import audio_rate
from pyhmmk.model.arrays import Floats

if TYPE_CHECKING:
    from pyhmmk.align.job import CorpusAlignment

SHOWN_SECONDS = 10.0
CONTEXT_SECONDS = 1.5  # played on each side of a stretch
MOST_PLAYED = 200  # stretches in a page, which keeps it small enough to send
PLAYED_RATE_HZ = 11_025  # enough to tell the words by
MOST_QUOTED = 160  # characters
FILE_COLUMNS = ("File", "Seconds", "Words", "Unknown", "Fit", "Stretches", "State")
STYLE = """
audio { width: 250px; height: 30px; display: block; margin: 2px 0 }
.kind { padding: 1px 6px; white-space: nowrap }
.time { white-space: nowrap }
"""

Times = tuple[float, float]


def write_alignment_report(path: PathLike, result: CorpusAlignment, n_worst: int) -> None:
    """The first `n_worst` of the doubtful recordings are shown in full."""
    n_total = len(result.alignments) + len(result.failures)
    doubtful = result.doubtful
    shown = doubtful[:n_worst]
    parts = [tag("p", f"{len(result.alignments)} of {n_total} aligned; {len(doubtful)} to check.")]
    if result.failures:
        parts += [tag("h2", "Not aligned"), table(["File", "Cause"], result.failures)]
    if shown:
        legend = (
            "Worst first. The bars are the fit over time, which is 0 at best. Words and phones "
            f"below {pictures.POOR_WORD_FIT:g} are shaded, and unknown words underlined. "
            f"Spectrograms reach {pictures.TOP_HZ:,} Hz, or half the sample rate."
        )
        parts += [tag("h2", "Transcripts to check"), note(legend)]
    most = _fair_share([len(alignment.stretches) for alignment in shown], MOST_PLAYED)
    for number, alignment in enumerate(shown):
        parts += [tag("h3", alignment.name, id=f"file{number}"), *_section(alignment, most)]
    parts += [tag("h2", "All files"), table(FILE_COLUMNS, _file_rows(result, doubtful, n_worst))]
    write_page(path, "Alignment report", parts, pictures.STYLE + STYLE)


def _fair_share(counts: list[int], total: int) -> int:
    """The most that each may have, for all to come to no more than the total."""
    fitting = (n for n in range(total, 1, -1) if sum(min(n, each) for each in counts) <= total)
    return next(fitting, 1)


def _file_rows(
    result: CorpusAlignment, doubtful: Sequence[Alignment], n_worst: int
) -> Iterator[list[str]]:
    ranks = {alignment.name: rank for rank, alignment in enumerate(doubtful)}
    partial = {alignment.name for alignment in result.partial}
    for name, _ in result.failures:
        if name not in partial:
            yield [name, "", "", "", "", "", "failed"]
    for each in [*result.partial, *result.ranked]:
        words, rank = [word for tier in each.tiers.values() for word in tier], ranks.get(each.name)
        yield [
            each.name
            if rank is None or rank >= n_worst
            else tag("a", each.name, href=f"#file{rank}"),
            f"{each.duration:.1f}",
            str(len(words)),
            str(sum(not word.is_known for word in words)),
            f"{each.fit:.2f}",
            str(len(each.stretches)),
            "partial" if each.name in partial else "aligned" if rank is None else "to check",
        ]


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


def _section(alignment: Alignment, most_played: int) -> Iterator[Html]:
    yield note(f"Fit {alignment.fit:.2f} over {alignment.duration:.1f} s.")
    yield from pictures.fit_plot(alignment)
    gravest = sorted(alignment.stretches, key=_size, reverse=True)[:most_played]
    played = {each: _played_times(each, alignment.duration) for each in gravest}
    worst = worst_stretch(alignment)
    try:
        rate_hz = audio_rate(alignment.audio)
        wanted = {worst, *(times for each in played.values() for times in each)}
        sounds = _excerpts(alignment.audio, rate_hz, wanted)
    except (InputError, OSError) as error:
        yield note(f"No sound or spectrogram: {error}")
        rate_hz, sounds = PLAYED_RATE_HZ, {}

    def players(every: Sequence[Times]) -> Iterator[Html]:
        for start, end in filter(sounds.__contains__, every):
            samples = resampled(sounds[start, end], rate_hz, PLAYED_RATE_HZ)
            yield player(samples, PLAYED_RATE_HZ, f"From {clock(start)} to {clock(end)}")

    if alignment.stretches:
        rows = (
            [*_described(each), tag("div", *players(played.get(each, [])))]
            for each in alignment.stretches
        )
        yield table(["Problem", "From", "To", "Text", "Sound"], rows)
        cut = f" Only the {len(gravest)} largest are played." * (
            len(alignment.stretches) > most_played
        )
        yield note(
            f"Each sound has {CONTEXT_SECONDS:g} s more on both sides. "
            f"A long stretch has two: its start and its end.{cut}"
        )
    yield tag("h4", "The worst ten seconds" if alignment.duration > SHOWN_SECONDS else "All of it")
    yield from players([worst])
    samples = sounds.get(worst, np.empty(0, np.float32))
    yield from pictures.labelled_spectrogram(alignment, *worst, samples, rate_hz)


def _size(stretch: Stretch) -> float:
    """In seconds, or for unread text about as many as reading it would take."""
    return stretch.end - stretch.start or len(stretch.text) / 15


def _described(stretch: Stretch) -> list[str]:
    kind, start, end, tier, text = stretch
    if len(text) > MOST_QUOTED:
        text = f"{text[: MOST_QUOTED // 2]} \u2026 {text[-MOST_QUOTED // 2 :]}"
    return [
        tag("span", kind, class_=f"kind {pictures.kind_class(kind)}"),
        tag("span", clock(start), class_="time"),
        tag("span", clock(end) if end > start else "", class_="time"),
        tag("span", tag("b", f"{tier} " if tier else ""), text),
    ]


def _played_times(stretch: Stretch, duration: float) -> list[Times]:
    """Of a long one, the edges: they show what to add to the transcript, or take from it."""
    start = max(stretch.start - CONTEXT_SECONDS, 0.0)
    end = min(stretch.end + CONTEXT_SECONDS, duration)
    if end - start <= SHOWN_SECONDS:
        return [(start, end)]
    return [(start, start + SHOWN_SECONDS / 2), (end - SHOWN_SECONDS / 2, end)]


def _excerpts(path: str, rate_hz: float, wanted: set[Times]) -> dict[Times, Floats]:
    """In one pass, since m4a and video are decoded from their start."""
    parts: dict[Times, list[Floats]] = {}
    position = 0
    for block in heard_blocks(path):
        for times in wanted:
            first, stop = (max(round(time * rate_hz) - position, 0) for time in times)
            if len(part := block[first:stop]):
                parts.setdefault(times, []).append(part.copy())
        if (position := position + len(block)) > max(end for _, end in wanted) * rate_hz:
            break
    return {times: np.concatenate(each) for times, each in parts.items()}
