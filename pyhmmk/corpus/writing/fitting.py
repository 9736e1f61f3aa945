"""The front end that suits a corpus of handwriting."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from pyhmmk.corpus.data.files import attempt
from pyhmmk.corpus.preparation import Preparation
from pyhmmk.corpus.writing.characters import is_right_to_left
from pyhmmk.corpus.writing.lines import Line
from pyhmmk.corpus.writing.loader import Tracer
from pyhmmk.errors import InputError, listing
from pyhmmk.features.transforms import Whitening
from pyhmmk.features.views import View
from pyhmmk.features.writing import Traced, WritingSettings
from pyhmmk.parallel.workers import ordered_map

FRAMES_A_CHARACTER = {False: 11.0, True: 15.0}  # for scans, and for a pen
SAMPLE_CHARACTERS, N_COMPONENTS = 4000, 24
OFFSETS = tuple(range(-4, 5))


def fitted_front_end(lines: Sequence[Line], n_threads: int | None) -> Preparation:
    """Frames come at one rate for each character, and are principal components of a window."""
    kinds = {line.image is None: line.name for line in lines}
    if len(kinds) > 1:
        raise InputError(f"scans and pen traces need a model each: {listing(kinds.values())}")
    texts, is_pen = [line.text for line in lines], True in kinds
    settings = WritingSettings(is_pen, right_to_left=is_right_to_left(texts))
    n_characters = sum(len(text) or 40 for text in texts)
    sample = lines[:: max(n_characters // SAMPLE_CHARACTERS, 1)]
    tracer = Tracer(lines)

    def traced() -> list[tuple[Line, Traced]]:
        job = partial(attempt, partial(tracer.traced, settings=settings))
        pairs = list(zip(sample, ordered_map(job, sample, n_threads), strict=True))
        if usable := [(x, own) for x, own in pairs if isinstance(own, Traced) and len(own.frames)]:
            return usable
        causes = (
            str(own) if isinstance(own, InputError) else f"{x.name}: blank" for x, own in pairs
        )
        raise InputError("no line can be used:\n  " + listing(causes, "\n  "))

    pairs = traced()
    if not is_pen:
        slant, size = np.median([own[2:] for _, own in pairs], axis=0).round(3).tolist()
        settings = settings._replace(slant=slant, size=size)
    if paces := [len(own.frames) / (len(x.text) + 1) for x, own in pairs if x.text]:
        step = settings.step * np.median(paces) / FRAMES_A_CHARACTER[is_pen]
        settings = settings._replace(step=float(np.clip(step, 0.05, 2).round(3)))
    statics = [own.frames for _, own in traced()]
    view = View(statics[0].shape[1], stack=OFFSETS)
    projection = Whitening.fit(view.apply(statics), N_COMPONENTS)
    return Preparation(writing=settings, view=view._replace(projection=projection))
