"""Finding which channel of a recording is whose."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from pyhmmk.errors import listing, warn
from pyhmmk.formats.sound.files import audio_rate, channel_blocks
from pyhmmk.model.arrays import Doubles

Spans = Sequence[tuple[float, float | None]]  # in seconds, with None for the recording's end
Turns = Mapping[str, Spans]  # each speaker's

STEP_SECONDS = 0.05
FEWEST_STEPS = 6  # of speech alone, to judge a speaker by
SPEECH_DB = 10.0  # above a channel's floor
LEAD_DB = 3.0  # of a speaker's own channel over the next


def own_channels(path: str, turns: Turns) -> dict[str, int]:
    """Counted from 0. A speaker whom no channel favours is left out, and is heard in the mix."""
    if len(turns) < 2 or not len(levels := _levels(path)):
        return {}
    is_loud = levels > np.percentile(levels, 5, axis=0) + SPEECH_DB
    speaks = np.zeros((len(turns), len(levels)), bool)
    for row, spans in zip(speaks, turns.values(), strict=True):
        for start, end in spans:
            row[_step(start) : None if end is None else _step(end)] = True
    speaks &= is_loud.any(axis=1)
    alone = speaks & (speaks.sum(axis=0) == 1)
    is_enough = alone.sum(axis=1) >= FEWEST_STEPS
    steps = zip(turns, np.where(is_enough[:, None], alone, speaks), strict=True)
    if len(heard := {name: row for name, row in steps if row.any()}) < 2:
        return {}
    # Less each channel's mean over the speakers, since microphones differ in gain.
    means = np.array([levels[row].mean(axis=0) for row in heard.values()])
    found = {}
    for (name, row), leads in zip(heard.items(), means - means.mean(axis=0), strict=True):
        second, best = np.argsort(leads)[-2:]
        # A dead channel would seem to favour the quieter speaker.
        if leads[best] - leads[second] >= LEAD_DB and is_loud[row, best].mean() > 0.5:
            found[name] = int(best)
    if found or is_enough.any() or len(turns) != levels.shape[1]:
        return found
    spoken = speaks.any(axis=0)
    differ = np.diff(levels[spoken]).std(axis=0).min() > 2 * LEAD_DB
    if not differ or is_loud[spoken].mean(axis=0).min() < 0.1:
        return {}
    warn(
        f"{path}: nobody speaks alone in it, so its channels are taken to be those of "
        f"{listing(turns)}, in that order"
    )
    return {name: channel for channel, name in enumerate(turns)}


def _step(time: float) -> int:
    return round(min(time, 1e9) / STEP_SECONDS)


def _levels(path: str) -> Doubles:
    """Decibels, as (steps, channels). There are none for a single channel."""
    per_step = STEP_SECONDS * audio_rate(path)
    size = max(round(per_step), 1)
    powers, rest = [], np.empty((0, 0), np.float32)
    for block in channel_blocks(path):
        n_channels = rest.shape[1] or block.shape[1]
        if n_channels == 1 and block.any():
            return np.empty((0, 1))
        if n_channels == 1:  # the silence before a video's sound track
            powers.append(np.zeros((round(len(block) / size), 1)))
            continue
        block = block[:, np.minimum(np.arange(n_channels), block.shape[1] - 1)]
        block = np.concatenate([rest.reshape(-1, n_channels), block])
        whole, rest = np.split(block, [len(block) // size * size])
        steps = np.ascontiguousarray(whole.T).reshape(n_channels, -1, size)
        powers.append(steps.var(axis=2).T)
    if not rest.shape[1]:
        return np.empty((0, 1))
    every = np.concatenate([np.broadcast_to(x, (len(x), rest.shape[1])) for x in powers])
    # At 11,025 Hz a step is not a whole number of samples, and an hour would drift.
    rows = (np.arange(int(len(every) * size / per_step)) * per_step / size).astype(int)
    return 10 * np.log10(every[rows].astype(np.float64) + 0.1)
