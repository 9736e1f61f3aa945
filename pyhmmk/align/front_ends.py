"""From recordings to frames whose times are known."""

from __future__ import annotations

import os
import statistics
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from pyhmmk.errors import InputError, listing, warn
from pyhmmk.features.front_end import compute_features
from pyhmmk.features.loader import WAVEFORM, FeatureLoader, StoredFrames
from pyhmmk.features.resampling import resampled
from pyhmmk.features.settings import FrontEnd
from pyhmmk.formats.script import ScriptEntry
from pyhmmk.formats.sound.files import audio_blocks, audio_rate, read_audio
from pyhmmk.model.arrays import Floats
from pyhmmk.model.kinds import ParameterKind

KIND = ParameterKind.parse("MFCC_0_D_A")
RATE_HZ, SHIFT, WINDOW = 16_000, 160, 400  # samples
HIGHEST_HZ = 7600.0
PIECE_SECONDS = 120  # a longer recording is read in pieces


class Clip(NamedTuple):
    frames: Floats
    duration: float
    shift: float  # seconds from one frame to the next
    window: float

    def time_of(self, frame: int) -> float:
        """The boundary before a frame lies midway between its centre and the last one's."""
        return frame * self.shift + (self.window - self.shift) / 2

    def frame_at(self, time: float) -> int:
        frame = round((time - self.time_of(0)) / self.shift)
        return min(max(frame, 0), len(self.frames))


class OwnFrontEnd(NamedTuple):
    """MFCCs of audio brought to 16 kHz, so that the shift is exactly 10 ms at any rate."""

    high_hz: float

    @classmethod
    def suiting(cls, paths: Iterable[str]) -> OwnFrontEnd:
        """Uses only the band that every recording has."""
        rates = {}
        for path in paths:
            with suppress(InputError, OSError):  # `read` will name the fault
                rates[path] = round(audio_rate(path))
        bands = {path: min(HIGHEST_HZ, 0.475 * rate) for path, rate in rates.items()}
        high_hz = min(bands.values(), default=HIGHEST_HZ)
        usual_hz = statistics.median_high(bands.values() or [high_hz])
        if narrow := [f"{path} ({rates[path]} Hz)" for path in bands if bands[path] < usual_hz]:
            warn(
                f"low sample rates narrow the band of all recordings from {usual_hz:.0f} to "
                f"{high_hz:.0f} Hz; consider aligning these apart: {listing(narrow)}"
            )
        return cls(high_hz)

    def read(self, path: str) -> Clip:
        """The static cepstra, not yet normalised."""
        _check_not_empty(path)
        rate, per_second = round(audio_rate(path)), RATE_HZ // SHIFT
        held: list[Floats] = []  # from `margin` seconds before the next piece
        pieces, margin, n_held, n_samples, is_flat = [], 0, 0, 0, True
        for block in audio_blocks(path):
            held.append(block)
            n_held, n_samples = n_held + len(block), n_samples + len(block)
            while n_held > 2 * PIECE_SECONDS * rate:
                # A second's margin on each side keeps the resampler's edges out.
                samples, end = np.concatenate(held), margin + PIECE_SECONDS
                piece = samples[: (end + 1) * rate]
                is_flat = is_flat and _is_flat(piece)
                pieces.append(self._cepstra(piece, rate)[margin * per_second : end * per_second])
                held, margin = [samples[(end - 1) * rate :]], 1
                n_held = len(held[0])
        samples = np.concatenate([np.empty(0, np.float32), *held])
        _check_not_silent(path, is_flat and _is_flat(samples))
        pieces.append(self._cepstra(samples, rate)[margin * per_second :])
        return Clip(np.concatenate(pieces), n_samples / rate, 0.01, WINDOW / RATE_HZ)

    def _cepstra(self, samples: Floats, rate: int) -> Floats:
        samples = resampled(samples, rate, RATE_HZ)
        if len(samples) < WINDOW:
            raise InputError(f"the recording lasts only {len(samples) / RATE_HZ:.3f} s")
        # The dither gives digital silence a spectrum.
        settings = FrontEnd(
            window_100ns=250_000, dither=1, n_channels=24, low_hz=60, high_hz=self.high_hz
        )
        return compute_features(samples, RATE_HZ, KIND.without("DA"), settings)


class HtkFrontEnd(NamedTuple):
    """Someone else's config. Without a rate, each recording is used at its own."""

    loader: FeatureLoader
    rate_hz: float | None

    def read(self, path: str) -> Clip:
        _check_not_empty(path)
        samples, period_100ns, format = read_audio(path)
        _check_not_silent(path, _is_flat(samples))
        own_rate = round(1e7 / period_100ns)
        rate, settings = self.rate_hz or own_rate, self.loader.settings
        source = StoredFrames(
            resampled(samples, own_rate, rate)[:, None], 1e7 / rate, WAVEFORM, format
        )
        frames = self.loader.converted(source, ScriptEntry(path, path)).frames
        # HTK rounds both down to whole samples: at 11,025 Hz a frame is 9.977 ms, not 10.
        shift, window = (int(t / source.period_100ns) / rate for t in settings[:2])
        return Clip(frames, len(samples) / own_rate, shift, window)


def _check_not_empty(path: str) -> None:
    if os.path.getsize(path) == 0:
        raise InputError(f"{path}: the file is empty (0 bytes); copy or export it again")


def _is_flat(samples: Floats) -> bool:
    return len(samples) > 1 and bool(samples.min() == samples.max())


def _check_not_silent(path: str, is_flat: bool) -> None:
    if is_flat:
        raise InputError(f"{path}: the recording is silent: all its samples are the same")
