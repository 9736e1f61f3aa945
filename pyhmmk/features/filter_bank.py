"""Random dilated filters, whose responses describe a series' shape at every scale.

Counting how often a response passes a level is from MiniRocket (Dempster, Schmidt and Webb, 2021),
and counting which filter of a group responds most is from their Hydra (2023).
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyhmmk.kernels.responses import N_FILTERS, N_LEVELS, N_TAPS, pooled_responses
from pyhmmk.model.arrays import Floats, Indices, Offsets

# Filters of two values, or of any; the same on the signal's steps; and ones that keep its level.
KINDS = ("edges", "shapes", "steps", "levels")
MOST_MIXED = 9  # channels in a group's input
ROUNDING = 3e-6  # keeps a level clear of the responses to a flat signal


class FilterBank(NamedTuple):
    """Each array has a row for each group of filters. `pooled_responses` describes them."""

    channels: Indices
    signs: Floats
    dilations: Indices
    skips_edges: Indices
    filters: Floats
    levels: Floats

    @classmethod
    def drawn(
        cls, frames: Floats, lengths: Offsets, sizes: Sequence[int], rng: np.random.Generator
    ) -> FilterBank:
        """With so many groups of each of `KINDS`. The levels are responses to these frames."""
        kinds, width = np.repeat(np.arange(len(KINDS)), sizes), frames.shape[1]
        n_groups, most_mixed = len(kinds), min(width, MOST_MIXED)
        widest = max((np.percentile(lengths, 90) - 1) / (N_TAPS - 1), 1)
        scales = np.concatenate([(np.arange(size) + 0.5) / size for size in sizes if size])
        dilations = (widest**scales).astype(np.int32)
        n_mixed = (most_mixed + 1) ** rng.random(n_groups)
        channels = rng.random((n_groups, width)).argsort(axis=1)[:, :most_mixed]
        signs = rng.choice([-1.0, 1.0], channels.shape)
        signs *= np.arange(1, most_mixed + 1) <= n_mixed[:, None]
        channels += width * (kinds == KINDS.index("steps"))[:, None]
        filters = _filters(kinds, rng)
        skips_edges = rng.integers(2, size=n_groups)

        sequence = rng.integers(len(lengths), size=(n_groups, N_LEVELS, N_FILTERS, 1))
        n_frames, first = lengths[sequence], (np.cumsum(lengths) - lengths)[sequence]
        reach = (N_TAPS // 2 * dilations)[:, None, None, None]
        edge = reach * (skips_edges[:, None, None, None] & (n_frames > 2 * reach))
        times = edge + rng.integers(n_frames - 2 * edge) - reach
        times = times + np.arange(N_TAPS) * dilations[:, None, None, None]
        rows, windows = first + np.clip(times, 0, n_frames - 1), np.zeros(times.shape, np.float32)
        for channel, sign in zip(channels.T, signs.T, strict=True):
            is_step, column = np.divmod(channel[:, None, None, None], width)
            values = frames[rows, column] - is_step * frames[np.maximum(rows - 1, first), column]
            windows += sign[:, None, None, None] * values
        windows *= (times >= 0) & (times < n_frames)
        levels = np.einsum("glft,gtf->glf", windows, filters)
        levels += ROUNDING * (1 + abs(windows).sum(axis=3))
        whole, real = np.int32, np.float32
        return cls(
            *(channels.astype(whole), signs.astype(real), dilations, skips_edges.astype(whole)),
            *(filters.astype(real), levels.astype(real)),
        )

    def responses(self, frames: Floats, lengths: Offsets, states: Indices, n_states: int) -> Floats:
        return pooled_responses(frames, lengths, states, n_states, *self)


def _filters(kinds: Offsets, rng: np.random.Generator) -> Floats:
    values = rng.normal(size=(len(kinds), N_TAPS, N_FILTERS))
    is_edge, is_level = (kinds == KINDS.index(kind) for kind in ("edges", "levels"))
    values[is_edge] = values[is_edge].argsort(axis=1) < 3
    values[~is_level] -= values[~is_level].mean(axis=1, keepdims=True)
    # Bumps of any width, and their slopes and curvatures.
    at = (np.arange(N_TAPS) - N_TAPS // 2)[:, None] / 2 ** rng.uniform(-1, 1.5, values[:, :1].shape)
    order = np.arange(N_FILTERS) % 4
    bumps = np.exp(-(at**2)) * np.where(order < 2, 1 - 2 * order, at ** (order - 1).clip(0))
    bumps[:, :, order == 3] -= bumps[:, :, order == 3].mean(axis=1, keepdims=True)
    values[is_level] = bumps[is_level]
    return values / np.linalg.norm(values, axis=1, keepdims=True)
