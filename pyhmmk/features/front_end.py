"""From audio samples to features."""

from __future__ import annotations

import math
import os
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from pyhmmk.errors import InputError, warn
from pyhmmk.features import spectra
from pyhmmk.features.conversion import convert, plain_kind
from pyhmmk.features.prediction import cepstra_from_filters, solve_predictor
from pyhmmk.features.settings import DEFAULTS, FrontEnd
from pyhmmk.kernels.frontend import Filterbank, Framer, autocorrelations, filterbank_amplitudes
from pyhmmk.model.arrays import Floats
from pyhmmk.model.kinds import ParameterKind

PREDICTION_KINDS = ("LPC", "LPREFC", "LPCEPSTRA")
FILTERBANK_KINDS = ("MFCC", "PLP", "FBANK", "MELSPEC")
LONGEST_WINDOW = 1 << 20
DITHER_SEED = 12345  # gives the same noise as HTK
LOG_ZERO = -1e10  # HTK's log energy of digital silence


def compute_features(
    samples: ArrayLike, rate_hz: float, kind: str | ParameterKind, settings: FrontEnd = DEFAULTS
) -> Floats:
    """The (n_frames, width) features of one channel of audio, on the scale of 16-bit integers."""
    kind = plain_kind(ParameterKind.parse(kind) if isinstance(kind, str) else kind)
    if not 0 < rate_hz <= 1e7:
        raise InputError(f"the sample rate must be above 0 and at most 10 MHz, not {rate_hz}")
    signal = np.ascontiguousarray(samples, np.float32)
    if signal.ndim != 1 or not np.isfinite(signal).all():
        raise InputError("the samples must be one channel of finite numbers")
    statics, static_kind = static_features(signal, 1e7 / rate_hz, kind, settings)
    return convert(statics, static_kind, kind, settings)


def static_features(
    samples: Floats,
    sample_period_100ns: float,
    kind: ParameterKind,
    settings: FrontEnd,
    first_frame: int = 0,
) -> tuple[Floats, ParameterKind]:
    """The base coefficients of `kind`, with its C0 and energy, and the kind that they make.

    Samples that start at a later frame of a signal get that part of its dither.
    """
    if kind.base not in PREDICTION_KINDS + FILTERBANK_KINDS:
        raise InputError(f"audio cannot be converted to {kind}; check TARGETKIND")
    if kind.has("0") and kind.base not in ("MFCC", "PLP"):
        raise InputError(f"{kind} cannot be made: only MFCC and PLP have a C0; use _E for energy")
    if settings.v1_compatible and kind.base in PREDICTION_KINDS:
        settings = settings._replace(raw_energy=False)
    framer, n_window = _framer(settings, sample_period_100ns)
    if len(samples) < n_window:
        raise InputError(f"its {len(samples)} samples do not fill one window of {n_window}")
    seed = int.from_bytes(os.urandom(4)) if settings.dither < 0 else DITHER_SEED
    if kind.base in PREDICTION_KINDS:
        lags, energies = autocorrelations(samples, framer, settings.lpc_order, seed, first_frame)
        statics = _from_lags(lags, kind, settings)
    else:
        rate_hz = 1e7 / int(sample_period_100ns)  # HTK's filterbank truncates the period
        bank = _filterbank(settings, rate_hz, n_window)
        amplitudes, energies = filterbank_amplitudes(samples, framer, bank, seed, first_frame)
        statics = _from_amplitudes(amplitudes, kind, settings, rate_hz)
    if kind.has("E"):
        statics = np.column_stack([statics, _log_energies(energies, settings)])
    return statics, ParameterKind(kind.base, kind.qualifiers & {"E", "0"})


def frame_samples(settings: FrontEnd, sample_period_100ns: float) -> tuple[int, int]:
    """The samples in a frame's window, and from one frame to the next."""
    settings.check()
    n_window = int(settings.window_100ns / sample_period_100ns)
    shift = int(settings.period_100ns / sample_period_100ns)
    if shift < 1 or not 2 <= n_window <= LONGEST_WINDOW or sample_period_100ns < 1:
        raise InputError(
            f"WINDOWSIZE and TARGETRATE come to {n_window} and {shift} samples; they and "
            "SOURCERATE are times in units of 100 ns, so 10 ms is 100000"
        )
    return n_window, shift


@lru_cache(16)
def _framer(settings: FrontEnd, sample_period_100ns: float) -> tuple[Framer, int]:
    n_window, shift = frame_samples(settings, sample_period_100ns)
    if settings.v1_compatible and (settings.zero_mean_source or settings.cepstral_scale != 1):
        warn("ZMEANSOURCE and CEPSCALE have no effect together with V1COMPAT, as in HTK")
    framer = Framer(
        np.hamming(n_window) if settings.hamming else np.ones(n_window),
        shift,
        settings.preemphasis,
        settings.dither,
        settings.zero_mean_source and not settings.v1_compatible,
        settings.raw_energy,
    )
    return framer, n_window


@lru_cache(16)
def _filterbank(settings: FrontEnd, rate_hz: float, n_window: int) -> Filterbank:
    fft_size = max(4, 1 << (n_window - 1).bit_length()) << settings.double_fft
    return spectra.mel_filterbank(settings, rate_hz, fft_size)


def _from_lags(lags: Floats, kind: ParameterKind, settings: FrontEnd) -> Floats:
    filters, reflections, _ = solve_predictor(lags.astype(np.float64))
    if kind.base == "LPCEPSTRA":
        weights = spectra.lifter_weights(settings.n_cepstra, settings.lifter)
        return (cepstra_from_filters(filters, settings.n_cepstra) * weights).astype(np.float32)
    return (filters if kind.base == "LPC" else reflections).astype(np.float32)


def _from_amplitudes(
    amplitudes: Floats, kind: ParameterKind, settings: FrontEnd, rate_hz: float
) -> Floats:
    if kind.base == "MELSPEC":
        return amplitudes
    if kind.base == "FBANK":
        return spectra.log_amplitudes(amplitudes)
    if kind.base == "PLP":
        cepstra = spectra.perceptual_cepstra(amplitudes, settings, rate_hz)
    else:
        cepstra = spectra.mel_cepstra(spectra.log_amplitudes(amplitudes), settings)
        if settings.v1_compatible:
            cepstra[:, -1] *= settings.energy_scale
    if not settings.v1_compatible:
        cepstra *= settings.cepstral_scale
    return cepstra if kind.has("0") else cepstra[:, :-1]


def _log_energies(energies: Floats, settings: FrontEnd) -> Floats:
    logs = np.log(energies, out=np.full_like(energies, LOG_ZERO), where=energies > 0)
    return relative_energies(logs, logs.max(), settings) if settings.normalise_energy else logs


def relative_energies(logs: Floats, peak: float, settings: FrontEnd) -> Floats:
    deepest = settings.silence_floor_db * math.log(10) / 10
    return 1 - np.minimum(peak - logs, deepest) * settings.energy_scale
