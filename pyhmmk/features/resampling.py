"""Changing the sample rate of audio."""

from __future__ import annotations

from collections.abc import Callable

from pyhmmk.model.arrays import Floats


def resampled(samples: Floats, rate_hz: float, new_rate_hz: float) -> Floats:
    if rate_hz == new_rate_hz or not len(samples):
        return samples
    import soxr  # slow to import

    return soxr.resample(samples, rate_hz, new_rate_hz)


def resampler(rate_hz: float, new_rate_hz: float) -> Callable[[Floats, bool], Floats]:
    """The same for a signal that comes in pieces, each with whether it is the last."""
    if rate_hz == new_rate_hz:
        return lambda samples, _: samples
    import soxr

    return soxr.ResampleStream(rate_hz, new_rate_hz, 1).resample_chunk
