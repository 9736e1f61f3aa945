"""Cutting a long recording at its pauses, before anything is known of its words."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from pyhmmk.graph.engine import Engine
from pyhmmk.graph.transcripts import SILENCE
from pyhmmk.model.arrays import Floats

LONGEST, SHORTEST = 3000, 300  # frames of a piece
STEP, PAUSE_STEPS, SCORE_ROWS = 3, 15, 1024  # only every third frame is looked at
CLEAR_PAUSE = -1.0  # the pause's mean score, less the best state's


def pieces_of(frames: Floats, engine: Engine) -> list[range]:
    """A piece that is too long is cut at its clearest pause, and so at every clear one."""
    if len(frames) <= LONGEST:
        return [range(len(frames))]
    states = list(engine.models.hmms[engine.models.logical[SILENCE]].states)
    some, leads = frames[::STEP], []
    for at in range(0, len(some), SCORE_ROWS):
        table = engine.scorer.scores(engine.arranged(some[at : at + SCORE_ROWS]))
        leads.append(table[:, states].max(axis=1) - table.max(axis=1))
    window = np.hanning(PAUSE_STEPS + 2)[1:-1]
    quiet = np.convolve(np.concatenate(leads), window / window.sum(), "same").repeat(STEP)
    cuts = [0]
    while len(frames) - cuts[-1] > 2 * SHORTEST:
        first = cuts[-1] + SHORTEST
        ahead = quiet[first : min(cuts[-1] + LONGEST, len(frames) - SHORTEST)]
        if (is_clear := ahead > CLEAR_PAUSE).any():  # the middle of the first clear pause
            start = int(is_clear.argmax())
            cuts.append(first + start + int(np.append(is_clear[start:], False).argmin()) // 2)
        elif len(frames) - cuts[-1] > LONGEST:
            cuts.append(first + int(ahead.argmax()))
        else:
            break
    return [range(*pair) for pair in pairwise([*cuts, len(frames)])]
