"""The options that say how a data set is read, and that override its front end."""

from __future__ import annotations

from types import SimpleNamespace

from pyhmmk.corpus.preparation import Choices
from pyhmmk.features.pen import CHANNELS, PenSettings

from .options import Option, UsageError, count, one_of
from .standard import ENCODING

RAW_PEN = PenSettings(channels=("position", "velocity"), n_points=None, normalise=False)


def names(text: str) -> tuple[str, ...]:
    return tuple(name.strip().lower() for name in text.split(","))


READING_OPTIONS = (
    Option("--skip-bad", "skip_bad", "skip damaged files, and exit with status 3"),
    ENCODING,
)
FRONT_END_OPTIONS = (
    Option(
        "--deltas n",
        "deltas",
        "orders of derivatives to append, 0 to 3 (default: 2 for audio; 1 or chosen automatically "
        "for tables; otherwise 0)",
        (one_of("0", "1", "2", "3"),),
    ),
    Option("--segments n", "n_segments", "average each sequence down to n frames", (count,)),
    Option("--whiten", "whiten", "rotate to principal components of unit variance"),
    Option("--components n", "n_components", "whiten, and keep the n largest", (count,)),
    Option("--no-trim", "no_trim", "audio: keep the silence at the ends"),
    Option("--raw", "raw", "pen: position and velocity as recorded, not scaled or resampled"),
    Option("--points n", "n_points", "pen: resample to n points along the path", (count,)),
    Option("--channels a,b", "channels", f"pen: any of {', '.join(CHANNELS)}", (names,)),
)


def choices(options: SimpleNamespace) -> Choices:
    if options.n_points == 1:
        raise UsageError("--points needs at least 2")
    pen = None
    if options.raw or options.n_points or options.channels:
        pen = RAW_PEN if options.raw else PenSettings()
        pen = pen._replace(
            channels=options.channels or pen.channels, n_points=options.n_points or pen.n_points
        )
    return Choices(
        deltas=None if options.deltas is None else int(options.deltas),
        whiten=options.whiten,
        n_components=options.n_components,
        n_segments=options.n_segments,
        trim=False if options.no_trim else None,
        pen=pen,
    )
