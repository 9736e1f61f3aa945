"""Telling audio that has been brought up from a lower sample rate."""

from __future__ import annotations

import numpy as np

from pyhmmk.model.arrays import Floats

EDGES_HZ = (4000.0, 5512.5, 6000.0)  # half of each common rate below 16 kHz
BIN_HZ = 62.5
MOST_WINDOWS = 256
ROUNDING_POWER = 0.5  # above that of rounding to 16 bits, with dither or without
DEEP, DOWN_TO_ROUNDING = 1e6, 1e2  # falls in power across an edge


def band_hz(samples: Floats, rate_hz: float, highest_hz: float) -> float:
    """Half the rate, or an edge with sound just below it and nothing from there to `highest_hz`.

    A microphone leaves noise at every frequency, and a resampler leaves none.
    """
    top, size = min(rate_hz / 2, highest_hz), round(rate_hz / BIN_HZ)
    edges = [edge for edge in EDGES_HZ if edge < 0.8 * top]
    if not edges or len(samples) < 4 * size:
        return top
    blocks = samples[: len(samples) // size * size].reshape(-1, size)
    blocks, window = blocks[:: -(-len(blocks) // MOST_WINDOWS)], np.blackman(size)
    power = (abs(np.fft.rfft(blocks * window)) ** 2).mean(axis=0) / (window @ window)
    hz = np.fft.rfftfreq(size, 1 / rate_hz)
    for edge in edges:
        below = np.median(power[(0.7 * edge < hz) & (hz < 0.9 * edge)])
        above = power[(1.1 * edge < hz) & (hz < 0.95 * top)].mean()
        if below > above * (DOWN_TO_ROUNDING if above < ROUNDING_POWER else DEEP):
            return edge
    return top
