"""The front end that suits a corpus of handwriting."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from pyhmmk.corpus.failures import Failure, attempts, failure_lines
from pyhmmk.corpus.preparation import Preparation
from pyhmmk.corpus.writing.characters import is_right_to_left
from pyhmmk.corpus.writing.lines import Line
from pyhmmk.corpus.writing.loader import Tracer
from pyhmmk.errors import InputError, listing
from pyhmmk.features.transforms import Whitening
from pyhmmk.features.views import View
from pyhmmk.features.writing import Traced, WritingSettings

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
        made = attempts(partial(tracer.traced, settings=settings), sample, n_threads)
        pairs = list(zip(sample, made, strict=True))
        if usable := [(line, x) for line, x in pairs if isinstance(x, Traced) and len(x.frames)]:
            return usable
        failures = [
            Failure(line.name, "blank" if isinstance(x, Traced) else str(x)) for line, x in pairs
        ]
        raise InputError(f"no line can be used{failure_lines(failures)}")

    pairs = traced()
    if not is_pen:
        slant, size = np.median([(x.slant, x.size) for _, x in pairs], axis=0).round(3).tolist()
        settings = settings._replace(slant=slant, size=size)
    if paces := [len(x.frames) / (len(line.text) + 1) for line, x in pairs if line.text]:
        step = settings.step * np.median(paces) / FRAMES_A_CHARACTER[is_pen]
        settings = settings._replace(step=float(np.clip(step, 0.05, 2).round(3)))
    statics = [x.frames for _, x in traced()]
    view = View(statics[0].shape[1], stack=OFFSETS)
    projection = Whitening.fit(view.apply(statics), N_COMPONENTS)
    return Preparation(writing=settings, view=view._replace(projection=projection))
