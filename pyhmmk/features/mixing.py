"""A recording as one channel, a part at a time."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from pyhmmk.files.writing import PathLike
from pyhmmk.formats.sound.files import audio_blocks, channel_blocks, mixed, opposed, scatter_of
from pyhmmk.model.arrays import Floats

LEAST_SAMPLES = 1 << 19  # on which channels are judged to cancel; a video's blocks are far shorter
LIVE_SECONDS = 0.03  # that a stream of several channels waits, to judge them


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


class Mixer:
    """The same for a stream, judged on all that has come, in blocks that ignore the pieces."""

    _held: Floats
    _signs: Floats

    def __init__(self, rate_hz: float) -> None:
        self._n_block = max(round(LIVE_SECONDS * rate_hz), 2)
        self._begin(1)

    def __call__(self, samples: Floats, is_last: bool) -> Floats:
        """From (n, n_channels). The number of channels may change from piece to piece."""
        done = [np.empty(0, np.float32)]
        if len(samples):
            if samples.shape[1] != len(self._signs):
                done += self._blocks(is_last=True)
                self._begin(samples.shape[1])
            if samples.shape[1] == 1:
                return np.concatenate([*done, samples[:, 0]])
            self._held = np.concatenate([self._held, samples])
        return np.concatenate([*done, *self._blocks(is_last)])

    def _begin(self, n_channels: int) -> None:
        self._held = np.empty((0, n_channels), np.float32)
        self._scatter = np.zeros((n_channels, n_channels))
        self._signs = np.ones(n_channels, np.float32)

    def _blocks(self, is_last: bool) -> Iterator[Floats]:
        while len(self._held) >= (1 if is_last else self._n_block):
            block, self._held = self._held[: self._n_block], self._held[self._n_block :]
            self._scatter += scatter_of(block)
            # The loudest keeps its sign, or the wave would jump whenever another became louder.
            sign = self._signs[self._scatter.diagonal().argmax()]
            self._signs = np.where(opposed(self._scatter), -sign, sign)
            yield block @ self._signs / len(self._signs)
