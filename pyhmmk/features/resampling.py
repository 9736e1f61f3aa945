"""Changing the sample rate of audio."""

from __future__ import annotations

from pyhmmk.model.arrays import Floats


def resampled(samples: Floats, rate_hz: float, new_rate_hz: float) -> Floats:
    if rate_hz == new_rate_hz or not len(samples):
        return samples
    import soxr  # slow to import

    return soxr.resample(samples, rate_hz, new_rate_hz)
