import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.fft import dct
from scipy.linalg import solve_toeplitz

from pyhmmk.errors import InputError
from pyhmmk.features.front_end import compute_features
from pyhmmk.features.settings import FrontEnd
from pyhmmk.features.spectra import mel_filterbank
from pyhmmk.kernels.frontend import Filterbank, Framer, autocorrelations, filterbank_amplitudes

SIGNAL = np.random.default_rng(0).normal(100, 1000, 3000).round()


def windows(length=204, shift=80):
    cut = np.lib.stride_tricks.sliding_window_view(SIGNAL, length)[::shift]
    return cut, (cut - 0.97 * np.column_stack([cut[:, 0], cut[:, :-1]])) * np.hamming(length)


@given(st.integers(2, 300), st.integers(1, 200), st.booleans())
def test_kernel_spectrum_is_numpys(length, shift, use_power):
    size = max(4, 1 << (length - 1).bit_length())
    bank = Filterbank(size, range(1, size // 2), [[1]] * (size // 2 - 1), use_power)
    framer = Framer(np.hamming(length), shift, 0.97, 0, False, True)
    got, energies = filterbank_amplitudes(SIGNAL.astype(np.float32), framer, bank, 0)
    cut, shaped = windows(length, shift)
    expected = np.abs(np.fft.rfft(shaped, size))[:, 1:-1] ** (1 + use_power)
    np.testing.assert_allclose(got, expected, rtol=0, atol=1e-5 * expected.max())
    np.testing.assert_allclose(energies, (cut**2).sum(axis=1), rtol=1e-5)


def test_kernel_refuses_what_would_overrun():
    framer, samples = Framer(np.ones(9), 1, 0, 0, False, True), np.zeros(20, np.float32)
    with pytest.raises(ValueError, match="Nyquist"):
        Filterbank(8, [3], [[1, 1]], False)
    with pytest.raises(ValueError, match="longer than the FFT"):
        filterbank_amplitudes(samples, framer, Filterbank(8, [1], [[1]], False), 0)
    with pytest.raises(ValueError, match="do not fill"):
        autocorrelations(samples[:8], framer, 2, 0)


@pytest.mark.parametrize("kind", ["MFCC_E_0", "LPC_E"])
def test_instruction_sets_give_the_same_bits(monkeypatch, kind):
    settings = FrontEnd(dither=2, zero_mean_source=True)
    monkeypatch.delenv("PYHMMK_SIMD", raising=False)
    fastest = compute_features(SIGNAL, 8000, kind, settings)
    monkeypatch.setenv("PYHMMK_SIMD", "baseline")
    np.testing.assert_array_equal(compute_features(SIGNAL, 8000, kind, settings), fastest)


def test_mfcc_follows_the_textbook():
    cut, shaped = windows()
    mels = 2595 * np.log10(1 + np.fft.rfftfreq(256, 1 / 8000) / 700)
    triangles = np.maximum(0, 1 - np.abs(mels[:, None] * 21 / mels[-1] - np.arange(1, 21)))
    cepstra = dct(np.log(np.abs(np.fft.rfft(shaped, 256)) @ triangles)) / np.sqrt(40)
    liftered = cepstra[:, 1:13] * (1 + 11 * np.sin(np.pi * np.arange(1, 13) / 22))
    energy = np.log((cut**2).sum(axis=1))
    expected = np.column_stack([liftered, cepstra[:, 0], 1 + 0.1 * (energy - energy.max())])
    got = compute_features(SIGNAL, 8000, "MFCC_E_0")
    np.testing.assert_allclose(got, expected, rtol=0, atol=1e-4)


def test_prediction_solves_the_normal_equations():
    frame = windows()[1][0]
    lags = np.correlate(frame, frame, "full")[203 : 203 + 13]
    filters = -solve_toeplitz(lags[:-1], lags[1:])
    np.testing.assert_allclose(compute_features(SIGNAL, 8000, "LPC")[0], filters, rtol=0, atol=1e-4)
    cepstrum = -2 * np.fft.irfft(np.log(np.abs(np.fft.rfft([1, *filters], 4096))))
    got = compute_features(SIGNAL, 8000, "LPCEPSTRA", FrontEnd(lifter=0, n_cepstra=16))
    np.testing.assert_allclose(got[0], cepstrum[1:17], rtol=0, atol=1e-4)


@pytest.mark.parametrize("base", ["MFCC", "PLP", "FBANK", "MELSPEC", "LPC", "LPREFC", "LPCEPSTRA"])
def test_digital_silence_is_finite(base):
    assert np.isfinite(compute_features(np.zeros(800), 8000, f"{base}_E_D_A_Z")).all()


@pytest.mark.parametrize(
    ("kind", "settings", "cause"),
    [
        ("MFCC", FrontEnd(period_100ns=10), "units of 100 ns"),
        ("MFCC", FrontEnd(window_100ns=1e7), "do not fill one window"),
        ("MFCC", FrontEnd(n_channels=10**9), "NUMCHANS"),
        ("MFCC", FrontEnd(n_cepstra=21), "NUMCEPS"),
        ("MFCC", FrontEnd(low_hz=300, high_hz=8000), "HIFREQ"),
        ("MFCC", FrontEnd(warp=1.1), "WARPLCUTOFF"),
        ("FBANK_0", FrontEnd(), "C0"),
        ("MFCC_A", FrontEnd(), "_A needs _D"),
        ("USER", FrontEnd(), "cannot be converted"),
    ],
)
def test_bad_settings(kind, settings, cause):
    with pytest.raises(InputError, match=cause):
        compute_features(SIGNAL, 8000, kind, settings)


@pytest.mark.parametrize(
    ("low_hz", "high_hz", "first", "last"),  # the bins that HCopy hears; they are 250 Hz apart
    [(-1, -1, 1, 15), (0, 4000, 1, 15), (500, 3000, 3, 11), (624, 3124, 3, 11), (625, 3125, 4, 12)],
)
def test_the_bins_nearest_to_the_bands_ends_are_left_out(low_hz, high_hz, first, last):
    bank = mel_filterbank(FrontEnd(n_channels=2, low_hz=low_hz, high_hz=high_hz), 8000, 32)
    tones = np.cos(2 * np.pi * np.outer(np.arange(17), np.arange(32)) / 32).astype(np.float32)
    framer = Framer(np.ones(32), 32, 0, 0, False, True)
    heard = filterbank_amplitudes(tones.ravel(), framer, bank, 0)[0].sum(axis=1) > 0.01
    assert np.flatnonzero(heard).tolist() == list(range(first, last + 1))
