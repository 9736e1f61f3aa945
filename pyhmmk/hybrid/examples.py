"""Streaming a corpus as shuffled batches of short pieces, perturbed on the way."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.corpus import BATCH_FRAMES, Corpus
from pyhmmk.hybrid.settings import NetSettings
from pyhmmk.model.arrays import Doubles, Floats, Integers, Offsets
from pyhmmk.model.kinds import ParameterKind

POOL_FRAMES = 1 << 19  # about so many are in memory, and shuffled, together
MOST_SPEED_CHANGE = 0.12
MOST_MASKED_CHANNELS = 0.2  # as a share
MOST_MASKED_FRAMES = 10
MEL_KNEE_HZ, USUAL_TOP_HZ = 700, 8000


class Examples(NamedTuple):
    frames: Floats  # (n_pieces, piece_frames + 2 * reach, width), normalised
    rows: Offsets  # (n_pieces, piece_frames): the pool's frames that the pieces stand for


def n_pools(corpus: Corpus) -> int:
    return -(-len(corpus.parts) * BATCH_FRAMES // POOL_FRAMES)


class Pool:
    """One share of a shuffled corpus, with its utterances end to end in a random order."""

    def __init__(self, corpus: Corpus, seed: int, n_passes_done: int, number: int) -> None:
        order = np.random.default_rng([seed, n_passes_done]).permutation(len(corpus.parts))
        batches = [corpus.read(corpus.parts[n]) for n in order[number :: n_pools(corpus)]]
        self.rng = np.random.default_rng([seed, n_passes_done, number + 1])
        rows = [row for batch in batches for row in range(batch.rows.start, batch.rows.stop)]
        sequences = [frames for batch in batches for frames in batch.sequences()]
        order = self.rng.permutation(len(rows))
        self.utterances = [rows[n] for n in order]
        self.frames = np.concatenate([sequences[n] for n in order])
        self.kind = corpus.kind

    def joined(self, by_utterance: Sequence[Integers]) -> Integers:
        return np.concatenate([by_utterance[row] for row in self.utterances])

    def n_batches(self, settings: NetSettings) -> int:
        return -(-len(self.frames) // settings.batch_frames)

    def batches(self, settings: NetSettings, mean: Floats, scale: Floats) -> Iterator[Examples]:
        """A piece may span two utterances, which makes the net careless of how a file ends."""
        rng, length, reach = self.rng, settings.piece_frames, settings.reach
        starts = rng.permutation(np.arange(0, len(self.frames), length)) + rng.integers(length)
        steps = np.arange(-reach, length + reach)
        for chosen in np.array_split(starts, self.n_batches(settings)):
            if settings.convolutions and settings.perturbs:
                from pyhmmk.hybrid.pictures import distorted  # nothing else here needs PyTorch

                pictures, rows = distorted(self.frames, chosen, steps, rng)
                yield Examples((pictures - mean) * scale, rows[:, reach : reach + length])
                continue
            change = MOST_SPEED_CHANGE * settings.perturbs
            speeds = rng.uniform(1 - change, 1 + change, len(chosen))
            rows = chosen[:, None] + np.rint(speeds[:, None] * steps).astype(int)
            rows %= len(self.frames)
            frames = (self.frames[rows] - mean) * scale
            if settings.perturbs:
                frames = _masked(warped(frames, speeds, self.kind), rng, self.kind)
            yield Examples(frames, rows[:, reach : reach + length])


def _n_channels(kind: ParameterKind, width: int) -> int:
    """Of a filterbank with nothing else in its frames, or else 0."""
    return width if kind.without("ZCK") == ParameterKind("FBANK") else 0


def warped(pieces: Floats, speeds: Doubles, kind: ParameterKind) -> Floats:
    """Played faster, a recording's spectrum moves up by the same factor."""
    if not (n_channels := _n_channels(kind, pieces.shape[2])):
        return pieces
    mel_step = np.log1p(USUAL_TOP_HZ / MEL_KNEE_HZ) / (n_channels + 1)
    centres = np.expm1(mel_step * np.arange(1, n_channels + 1))
    sources = (np.log1p(centres / speeds[:, None]) / mel_step - 1).clip(0, n_channels - 1)
    shares = np.maximum(1 - abs(sources[:, None] - np.arange(n_channels)[:, None]), 0)
    return pieces @ shares.astype(np.float32)


def _masked(pieces: Floats, rng: np.random.Generator, kind: ParameterKind) -> Floats:
    """As in SpecAugment, bands of channels and a run of frames are set to their mean."""
    n_pieces, length, width = pieces.shape

    def outside_a_band(size: int, widest: float) -> Floats:
        widths = rng.uniform(0, min(widest, size / 4), (n_pieces, 1))
        offsets = np.arange(size) - rng.uniform(0, size - widths)
        return ((offsets < 0) | (offsets >= widths)).astype(np.float32)

    pieces *= outside_a_band(length, MOST_MASKED_FRAMES)[:, :, None]
    if _n_channels(kind, width):
        for _ in range(2):
            pieces *= outside_a_band(width, MOST_MASKED_CHANNELS * width)[:, None]
    return pieces
