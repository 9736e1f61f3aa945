"""Pieces of scanned lines, bent, faded and blotted at random for a net to train on."""

from __future__ import annotations

import numpy as np
import torch
from torch.nn import functional

from pyhmmk.model.arrays import Doubles, Floats, Offsets

MOST_STRETCH, MOST_SHEAR, MOST_SHIFT = 1.25, 0.2, 0.07  # the last is a share of the height
BEND_PIXELS, BENDS = 8, (0.6, 0.8)  # the distance between bends; their sizes across and down
BLOT_FRAMES, BLOT_SHARE = 5, 0.06


def distorted(
    frames: Floats, starts: Offsets, steps: Offsets, rng: np.random.Generator
) -> tuple[Floats, Offsets]:
    """The pieces that begin at these frames, and which frame lies at the middle of each column."""
    n_pieces, length, height = len(starts), len(steps), frames.shape[1]

    def drawn(most: float) -> Doubles:
        return rng.uniform(-most, most, (n_pieces, 1, 1))

    def smooth(n_maps: int, spacing: int) -> Floats:
        size = n_pieces, n_maps, length // spacing + 2, height // spacing + 1
        knots = torch.from_numpy(rng.standard_normal(size, np.float32))
        return functional.interpolate(knots, (length, height), mode="bilinear").numpy()

    levels, bends = np.arange(height) - (height - 1) / 2, smooth(4, BEND_PIXELS)
    x = MOST_STRETCH ** drawn(1) * steps[:, None] + drawn(MOST_SHEAR) * levels
    x += BENDS[0] * bends[:, 0]
    y = MOST_STRETCH ** drawn(0.8) * levels + drawn(MOST_SHIFT * height) + BENDS[1] * bends[:, 1]
    window = np.arange(np.floor(x.min()), x.max() + 1, dtype=int)
    source = torch.from_numpy(frames[(starts[:, None] + window) % len(frames)][:, None])
    grid = np.stack([2 * y / (height - 1), 2 * (x - window[0]) / (len(window) - 1) - 1], axis=3)
    pieces = functional.grid_sample(source, torch.from_numpy(grid).float(), align_corners=True)
    ink = pieces.numpy()[:, 0]
    # Lowering all the ink thins the strokes, and loses the faint ones.
    ink = (ink - (0.15 * abs(drawn(1)) + 0.08 * bends[:, 2]).clip(0).astype(np.float32)).clip(0)
    ink *= (1.3 ** (drawn(1) + 0.4 * bends[:, 3])).astype(np.float32)
    is_kept = rng.random((n_pieces, length // BLOT_FRAMES + 1, 2)) >= BLOT_SHARE
    ink *= is_kept.repeat(BLOT_FRAMES, 1)[:, :length].repeat(-(-height // 2), 2)[..., :height]
    return ink, (starts[:, None] + np.rint(x[:, :, height // 2]).astype(int)) % len(frames)
