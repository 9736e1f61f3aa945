"""Finding where the sound in a recording begins and ends."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyhmmk.model.arrays import Doubles, Floats

STEP_S = 0.01


class Trimming(NamedTuple):
    range_db: float = 40.0  # sound is at most this far below the loudest moment
    above_noise_db: float = 4.0  # and at least this far above steady noise
    margin_s: float = 0.02  # kept on each side
    n_steady: int = 18  # so many steps of 10 ms at one level are background noise
    steady_db: float = 1.2  # the most that its level may deviate
    contrast_db: float = 6.0  # with less above the background, the steady sound is the signal
    n_pause: int = 20  # a gap of more steps divides two sounds
    least_share: float = 0.1  # of the main sound's summed amplitude; less is a click or a breath


def powers(samples: Floats, rate_hz: float) -> Doubles:
    """The variance of each 10 ms, which an offset does not change."""
    step = min(max(round(rate_hz * STEP_S), 1), len(samples))
    return samples[: len(samples) // step * step].reshape(-1, step).var(axis=1, dtype=np.float64)


def trimmed(samples: Floats, rate_hz: float, settings: Trimming) -> Floats:
    """Without silence or steady noise at the ends. All thresholds are relative, so gain is moot."""
    if not len(changes := np.flatnonzero(samples[1:] != samples[:-1])):
        return samples[:1]
    samples = samples[changes[0] + 1 : changes[-1] + 1] if len(changes) > 1 else samples
    power = powers(samples, rate_hz)
    if len(power) < 3 or not power.any():
        return samples
    power = np.convolve(np.pad(power, 1, "edge"), np.ones(3) / 3, "valid")
    levels = 10 * np.log10(np.maximum(power / power.max(), 1e-12))
    threshold = max(-settings.range_db, _noise_db(levels, settings) + settings.above_noise_db)
    loud = np.flatnonzero(levels >= min(threshold, 0))
    sounds = np.split(loud, np.flatnonzero(np.diff(loud) > settings.n_pause) + 1)
    sizes = np.array([np.sqrt(power[steps]).sum() for steps in sounds])
    kept = np.flatnonzero(sizes >= settings.least_share * sizes.max())
    step, margin = max(round(rate_hz * STEP_S), 1), round(rate_hz * settings.margin_s)
    start, end = sounds[kept[0]][0] * step, (sounds[kept[-1]][-1] + 1) * step
    return samples[max(start - margin, 0) : end + margin]


def _noise_db(levels: Doubles, settings: Trimming) -> float:
    """The level of steady noise before or after the peak, or minus infinity."""
    peak, found = int(levels.argmax()), [-np.inf]
    for side in (levels[:peak], levels[peak:]):
        if len(side) >= settings.n_steady:
            stretches = sliding_window_view(side, settings.n_steady)
            means, spreads = stretches.mean(axis=1), stretches.std(axis=1)
            quietest = means.argmin()
            alike = means < means[quietest] + 2 * settings.steady_db
            is_steady = np.median(spreads[alike]) < settings.steady_db
            if is_steady and means[quietest] < -settings.contrast_db:
                found.append(float(np.median(means[alike])))
    # The louder of two steady sides may be a long fricative.
    return min(found[1:] or found)
