"""Features for whole recordings, whatever their rate, gain and surrounding silence."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.features.bandwidth import band_hz
from pyhmmk.features.endpoints import Trimming, powers, trimmed
from pyhmmk.features.front_end import compute_features
from pyhmmk.features.resampling import resampled
from pyhmmk.features.settings import FrontEnd
from pyhmmk.model.arrays import Floats

PEAK_AMPLITUDE = 10_000.0  # far above the filterbank's floor of 1
LEAST_BAND = 0.9  # of the model's


class NarrowBandError(InputError):
    """Sound audio, which this model cannot use."""


class AudioSettings(NamedTuple):
    rate_hz: float = 16000.0
    trimming: Trimming | None = Trimming()
    padding_s: float = 0.03  # of silence at each end, so that tightly cut words have some too
    floor_db: float = 40.0  # a fixed noise this far below the peak masks quieter backgrounds
    analysis: FrontEnd = FrontEnd(window_100ns=250000.0, n_channels=20, zero_mean_source=True)
    band_hz: float | None = None  # that every training recording filled; None if not measured

    def check(self) -> None:
        self.analysis.check()
        trimming = self.trimming or Trimming()
        if not (
            1000 <= self.rate_hz <= 1e6
            and 0 <= (self.band_hz or 0) <= self.rate_hz / 2
            and all(0 <= amount <= 200 for amount in (self.padding_s, self.floor_db, *trimming))
            and trimming.least_share <= 1 <= trimming.n_steady
            and trimming.steady_db > 0
        ):
            raise InputError("the audio's rate, floor or trimming is out of range")


def check_band(samples: Floats, rate_hz: float, settings: AudioSettings, name: str) -> None:
    needed = settings.band_hz or settings.rate_hz / 2
    found = band_hz(samples, rate_hz, settings.rate_hz / 2) if settings.band_hz else rate_hz / 2
    if found < LEAST_BAND * needed:
        cause = "is sampled at" if found == rate_hz / 2 else "seems to be upsampled from"
        raise NarrowBandError(
            f"{name}: it {cause} {2 * found:g} Hz, so it lacks the model's band from {found:g} to "
            f"{needed:g} Hz; record at {2 * needed:g} Hz, or train with some audio like it"
        )


def recording_cepstra(samples: Floats, rate_hz: float, settings: AudioSettings) -> Floats:
    """At least one frame of MFCC_0, with the recording scaled to a fixed loudest moment."""
    samples = resampled(samples, rate_hz, settings.rate_hz)
    if settings.trimming:
        samples = trimmed(samples, settings.rate_hz, settings.trimming)
    if len(samples):
        peak = np.sqrt(powers(samples, settings.rate_hz).max())
        samples = (samples - samples.mean()) * np.float32(PEAK_AMPLITUDE / peak if peak else 0)
    n_window = int(settings.analysis.window_100ns * settings.rate_hz / 1e7) + 1
    samples = np.pad(samples, round(settings.padding_s * settings.rate_hz))
    samples = np.pad(samples, (0, max(n_window - len(samples), 0)))
    # The dither is uniform, so its amplitude is sqrt(3) deviations.
    dither = PEAK_AMPLITUDE * 10 ** (-settings.floor_db / 20) * 3**0.5
    analysis = settings.analysis._replace(dither=dither)
    return compute_features(samples, settings.rate_hz, "MFCC_0", analysis)
