"""Cutting a long recording at its pauses, before anything is known of its words."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyhmmk.corpus.moments import Moments, frame_moments
from pyhmmk.corpus.preparation import Preparation
from pyhmmk.corpus.recordings import WHOLE, Recordings
from pyhmmk.corpus.speech.channels import Spans
from pyhmmk.features.configured import Clip
from pyhmmk.graph.engine import Engine
from pyhmmk.graph.transcripts import SILENCE
from pyhmmk.model.arrays import Floats

LONGEST, SHORTEST = 3000, 300  # frames of a piece
STEP, PAUSE_STEPS, SCORE_ROWS = 3, 15, 1024  # only every third frame is looked at
CLEAR_PAUSE = -1.0  # the pause's mean score, less the best state's
STEADY_FRAMES, MARGIN_FRAMES, SMOOTHED_FRAMES = 200, 30, 5
STEADY_SWING = 4.8  # of c0, which is 6 dB with 24 channels
C0_PER_MEAN = 48**0.5  # of their logs
PHONE_FRAMES, SLOW_SHARE = 10, 0.5  # noise has a share of about 0.15


class SpeechRecordings(Recordings):
    """Long stretches of steady background do not count, or they would become the average sound."""

    def __init__(self, front_end: Preparation) -> None:
        super().__init__(front_end)
        self.sounds: dict[str, list[range]] = {}  # of the files that have such stretches
        self._kind = front_end.config.variables.get("TARGETKIND") if front_end.config else None

    def moments_of(self, path: str, statics: Clip, spans: Spans) -> Moments:
        frames = statics.frames
        is_whole = self._kind in ("MFCC_0", "FBANK") and list(spans) == list(WHOLE[""])
        levels = C0_PER_MEAN * frames.mean(axis=1) if self._kind == "FBANK" else frames[:, -1]
        if not is_whole or (sounds := sounds_in(levels, frames)) == [range(len(frames))]:
            return super().moments_of(path, statics, spans)
        self.sounds[path] = sounds
        if not sounds:
            return frame_moments(frames)._replace(n_frames=1)
        return frame_moments(np.concatenate([frames[x.start : x.stop] for x in sounds]))


def sounds_in(levels: Floats, frames: Floats) -> list[range]:
    """The frames between the long steady stretches, with a margin of each."""
    if len(levels) < STEADY_FRAMES:
        return [range(len(levels))]
    padded = np.pad(levels, SMOOTHED_FRAMES // 2, "edge")
    smooth = sliding_window_view(padded, SMOOTHED_FRAMES).mean(axis=1)
    is_steady = np.ptp(sliding_window_view(smooth, STEADY_FRAMES), axis=1) < STEADY_SWING
    if is_steady.any():  # compressed or noisy speech has a steady level too
        is_steady &= _slow_shares(frames)[np.arange(len(is_steady)) // PHONE_FRAMES] < SLOW_SHARE
    is_sound = np.convolve(is_steady, np.ones(STEADY_FRAMES)) == 0
    is_near = np.convolve(is_sound, np.ones(2 * MARGIN_FRAMES + 1), "same") > 0
    edges = np.flatnonzero(np.diff(is_near, prepend=False, append=False))
    return [range(*pair) for pair in edges.reshape(-1, 2).tolist()]


def _slow_shares(frames: Floats) -> Floats:
    """In the stretch from each block on: the most of a column's variance that is between blocks."""
    n_blocks, n_in_stretch = len(frames) // PHONE_FRAMES, STEADY_FRAMES // PHONE_FRAMES
    blocks = frames[: n_blocks * PHONE_FRAMES].reshape(n_blocks, PHONE_FRAMES, -1)
    between = sliding_window_view(blocks.mean(axis=1), n_in_stretch, 0).var(axis=2)
    within = sliding_window_view(blocks.var(axis=1), n_in_stretch, 0).mean(axis=2)
    return (between / (between + within + 1e-6)).max(axis=1)


def spans_of(frames: Floats, sounds: Sequence[range] | None, engine: Engine) -> list[range]:
    """What to search. Background is cut from within only a long recording, not from a command."""
    if sounds is None:
        return pieces_of(frames, engine)
    if sounds and sounds[-1].stop - sounds[0].start <= LONGEST:
        return [range(sounds[0].start, sounds[-1].stop)]
    return [
        sound[piece.start : piece.stop]
        for sound in sounds
        for piece in pieces_of(frames[sound.start : sound.stop], engine)
    ] or [range(0)]


def pieces_of(frames: Floats, engine: Engine) -> list[range]:
    """A piece that is too long is cut at its clearest pause, and so at every clear one."""
    if len(frames) <= LONGEST:
        return [range(len(frames))]
    states = engine.models.states_of([SILENCE])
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
