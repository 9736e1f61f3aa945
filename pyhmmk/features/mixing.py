"""A recording as one channel, a part at a time."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from pyhmmk.files.writing import PathLike
from pyhmmk.formats.sound.files import audio_blocks, channel_blocks, mixed
from pyhmmk.model.arrays import Floats

LEAST_SAMPLES = 1 << 19  # on which channels are judged to cancel; a video's blocks are far shorter


def heard_blocks(path: PathLike, channel: int | None = None) -> Iterator[Floats]:
    """One channel, or all of them `mixed`, so that those of opposite polarity do not cancel."""
    if channel is not None:
        yield from audio_blocks(path, channel)
        return
    for _, blocks in groupby(filter(len, channel_blocks(path)), lambda block: block.shape[1]):
        held, n_held = [], 0
        for block in blocks:
            held.append(block)
            if (n_held := n_held + len(block)) >= LEAST_SAMPLES:
                yield _mixed(held)
                held, n_held = [], 0
        if held:
            yield _mixed(held)


def _mixed(blocks: list[Floats]) -> Floats:
    return mixed(np.asfortranarray(np.concatenate(blocks)))  # sums across short rows are slow
