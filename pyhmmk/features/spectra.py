"""The mel filterbank, and the cepstra (MFCC and PLP) that come from its amplitudes."""

from __future__ import annotations

from functools import lru_cache
from itertools import pairwise

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.features.prediction import cepstra_from_filters, solve_predictor
from pyhmmk.features.settings import FrontEnd
from pyhmmk.kernels.frontend import Filterbank
from pyhmmk.model.arrays import Doubles, Floats

AMPLITUDE_FLOOR = 1.0  # samples are on the 16-bit scale, so only silence falls below it


def mel(hz: Doubles) -> Doubles:
    return 1127 * np.log1p(hz / 700)


def hertz(mels: Doubles) -> Doubles:
    return 700 * np.expm1(mels / 1127)


def channel_edges(settings: FrontEnd, rate_hz: float) -> Doubles:
    """In mels: the band's lower end, each channel's centre, and the band's upper end."""
    low = max(settings.low_hz, 0)
    high = rate_hz / 2 if settings.high_hz < 0 else settings.high_hz
    if not low < high <= rate_hz / 2 + 1:
        raise InputError(
            f"LOFREQ and HIFREQ give a band from {low:g} to {high:g} Hz, which must lie within "
            f"0 to {rate_hz / 2:.0f} Hz, half the sample rate"
        )
    ends = mel(np.array([low, high]))
    edges: Doubles = np.linspace(ends[0], ends[1], settings.n_channels + 2)
    if settings.warp != 1:
        edges[1:] = mel(_warped(hertz(edges[1:]), low, high, settings))
    return edges


def _warped(hz: Doubles, low: float, high: float, settings: FrontEnd) -> Doubles:
    """Linear between the two cut-offs, and bent outside them so that the band keeps its ends."""
    if not 0 < settings.warp_low_hz <= settings.warp_high_hz:
        raise InputError("WARPFREQ needs 0 < WARPLCUTOFF <= WARPUCUTOFF; set them, in Hz")
    slope = 1 / settings.warp
    lower, upper = 2 / (1 + slope) * np.array([settings.warp_low_hz, settings.warp_high_hz])
    warped = slope * hz
    below, above = hz < lower, hz > upper
    warped[below] = np.interp(hz[below], [low, lower], [low, slope * lower])
    warped[above] = np.interp(hz[above], [upper, high], [slope * upper, high])
    return warped


def mel_filterbank(settings: FrontEnd, rate_hz: float, fft_size: int) -> Filterbank:
    """Triangles on the mel scale, each reaching from one neighbour's centre to the other's."""
    edges, bin_hz = channel_edges(settings, rate_hz), rate_hz / fft_size
    # Seen by giving HCopy a tone at each bin: it hears those strictly between the two bins that
    # are nearest to the ends of the band, and an end that is midway goes to the higher.
    midways = (np.arange(fft_size // 2) + 0.5) * bin_hz
    ends = [settings.low_hz, rate_hz if settings.high_hz < 0 else settings.high_hz]
    nearest_low, stop = np.searchsorted(midways, ends, "right").tolist()
    first = nearest_low + 1
    if first >= stop:
        raise InputError("no FFT bin lies between LOFREQ and HIFREQ; widen the band or WINDOWSIZE")
    bins = mel(np.arange(first, stop, dtype=np.float64) * bin_hz)
    # Strong warping can push centres out of the band, and so out of order.
    bounds = np.append(0, np.searchsorted(bins, np.maximum.accumulate(edges[1:])))
    rises = [
        (bins[bounds[c] : bounds[c + 1]] - edges[c]) / (edges[c + 1] - edges[c])
        for c in range(settings.n_channels + 1)
    ]
    weights = [np.append(rise, 1 - following) for rise, following in pairwise(rises)]
    return Filterbank(fft_size, first + bounds[:-2], weights, settings.use_power)


def log_amplitudes(amplitudes: Floats) -> Floats:
    floored = np.maximum(amplitudes, AMPLITUDE_FLOOR)
    return np.log(floored, out=floored)


def lifter_weights(n_cepstra: int, lifter: int) -> Doubles:
    if not lifter:
        return np.ones(n_cepstra)
    return 1 + lifter / 2 * np.sin(np.pi / lifter * np.arange(1, n_cepstra + 1))


def mel_cepstra(logs: Floats, settings: FrontEnd) -> Floats:
    """The liftered cepstra 1 to n_cepstra of log amplitudes, and then C0."""
    n_cepstra, n_channels = settings.n_cepstra, logs.shape[1]
    if n_cepstra > n_channels:
        raise InputError(
            f"NUMCEPS ({n_cepstra}) cannot exceed the {n_channels} filterbank channels"
        )
    return logs @ _cosine_transform(n_channels, n_cepstra, settings.lifter)


@lru_cache(16)
def _cosine_transform(n_channels: int, n_cepstra: int, lifter: int) -> Floats:
    orders = np.roll(np.arange(n_cepstra + 1), -1)
    basis = np.cos(np.outer(np.arange(n_channels) + 0.5, orders) * np.pi / n_channels)
    basis *= np.sqrt(2 / n_channels) * np.append(lifter_weights(n_cepstra, lifter), 1)
    return basis.astype(np.float32)


def perceptual_cepstra(amplitudes: Floats, settings: FrontEnd, rate_hz: float) -> Floats:
    """The liftered PLP cepstra 1 to n_cepstra, and then C0."""
    loudness, inverse_dft = _perceptual_tables(settings, rate_hz)
    auditory = (np.maximum(amplitudes, AMPLITUDE_FLOOR) * loudness) ** settings.compression
    filters, _, gain = solve_predictor(auditory @ inverse_dft)
    cepstra = cepstra_from_filters(filters, settings.n_cepstra)
    cepstra *= lifter_weights(settings.n_cepstra, settings.lifter)
    return np.column_stack([cepstra, np.log(gain)]).astype(np.float32)


@lru_cache(16)
def _perceptual_tables(settings: FrontEnd, rate_hz: float) -> tuple[Doubles, Doubles]:
    """Hermansky's equal-loudness curve, and the map from a spectrum to its autocorrelation."""
    square = hertz(channel_edges(settings, rate_hz)[1:-1]) ** 2
    loudness = (square / (square + 1.6e5)) ** 2 * (square + 1.44e6) / (square + 9.61e6)
    n_steps = settings.n_channels + 1
    angles = np.outer(np.arange(n_steps + 1), np.arange(settings.lpc_order + 1)) * np.pi / n_steps
    cosines = np.cos(angles) / n_steps
    inverse_dft = cosines[1:-1].copy()
    # The outer channels also stand for the two ends of the spectrum.
    inverse_dft[0] += cosines[0] / 2
    inverse_dft[-1] += cosines[-1] / 2
    return loudness, inverse_dft
