"""From samples to filterbank amplitudes or autocorrelations. The loops are in simd/analysis.h."""

cimport cython
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint64_t

import os

import numpy as np

cdef extern from "analysis.h":
    enum: HMMK_MOST_LANES

    ctypedef struct hmmk_framing:
        const float *taper
        ptrdiff_t length, shift
        float preemphasis, dither
        bint zero_mean, raw_energy

    ctypedef struct hmmk_filterbank:
        ptrdiff_t n_bins, n_channels
        const float *cosines
        const float *sines
        const ptrdiff_t *places
        const ptrdiff_t *first_bins
        const ptrdiff_t *offsets
        const float *weights
        bint use_power

    ctypedef struct hmmk_analysis:
        const hmmk_framing *framing
        const hmmk_filterbank *bank
        const float *samples
        ptrdiff_t n_frames, width
        float *values
        float *energies
        float *scratch
        uint64_t random

    void hmmk_analyse(hmmk_analysis *job, bint may_use_avx2) nogil


@cython.auto_pickle(False)
cdef class Framer:
    """Cuts a signal into frames, and dithers, centres, pre-emphasises and tapers each."""

    cdef hmmk_framing framing
    cdef const float[::1] taper

    def __cinit__(
        self, taper, Py_ssize_t shift, float preemphasis, float dither, bint zero_mean,
        bint raw_energy,
    ):
        self.taper = np.array(taper, np.float32)
        if self.taper.shape[0] < 1 or shift < 1:
            raise ValueError("the window and the shift must be at least one sample")
        self.framing = hmmk_framing(
            &self.taper[0], self.taper.shape[0], shift, preemphasis, dither, zero_mean, raw_energy
        )


@cython.auto_pickle(False)
cdef class Filterbank:
    """Weighted sums of a spectrum. Channel c starts at bin `first_bins[c]`, with `weights[c]`."""

    cdef hmmk_filterbank bank
    cdef const float[::1] weights, cosines, sines
    cdef const ptrdiff_t[::1] first_bins, offsets, places

    def __cinit__(self, Py_ssize_t fft_size, first_bins, weights, bint use_power):
        if not 4 <= fft_size <= 1 << 24 or fft_size & (fft_size - 1):
            raise ValueError("the size of the FFT must be a power of two, from 4 to 2^24")
        n_bins = fft_size // 2
        rows = [np.array(row, np.float32).ravel() for row in weights]
        firsts, sizes = np.array(first_bins, np.intp), np.array([len(r) for r in rows], np.intp)
        if not sizes.any() or firsts.shape != sizes.shape:
            raise ValueError("each channel needs a first bin and weights")
        if (firsts < 1).any() or (firsts > n_bins - sizes).any():
            raise ValueError("the channels must lie strictly between 0 and the Nyquist frequency")
        self.first_bins, self.weights = firsts, np.concatenate(rows)
        self.offsets = np.concatenate([[0], np.cumsum(sizes)]).astype(np.intp)
        angles = np.arange(fft_size) * (-np.pi / n_bins)
        self.cosines = np.cos(angles).astype(np.float32)
        self.sines = np.sin(angles).astype(np.float32)
        reversed_bits = np.zeros(1, np.intp)
        while len(reversed_bits) < n_bins:
            reversed_bits = np.concatenate([2 * reversed_bits, 2 * reversed_bits + 1])
        self.places = 2 * reversed_bits
        self.bank = hmmk_filterbank(
            n_bins, len(rows), &self.cosines[0], &self.sines[0], &self.places[0],
            &self.first_bins[0], &self.offsets[0], &self.weights[0], use_power,
        )


def filterbank_amplitudes(
    const float[::1] samples not None, Framer framer not None, Filterbank bank not None,
    unsigned int seed, uint64_t first_frame=0,
):
    """Returns amplitudes (n_frames, n_channels) and energies.

    The dither is that of a signal with this `seed`, from its `first_frame` on.
    """
    if framer.framing.length > 2 * bank.bank.n_bins:
        raise ValueError("the window is longer than the FFT")
    return analyse(samples, &framer.framing, &bank.bank, bank.bank.n_channels, seed, first_frame)


def autocorrelations(
    const float[::1] samples not None, Framer framer not None, int order, unsigned int seed,
    uint64_t first_frame=0,
):
    """Returns lags 0 to `order` (n_frames, order + 1) and energies."""
    if not 0 <= order <= 1 << 24:
        raise ValueError("the order must be from 0 to 2^24")
    return analyse(samples, &framer.framing, NULL, order + 1, seed, first_frame)


cdef uint64_t skipped(uint64_t state, uint64_t n_draws) noexcept:
    """The state of drand48 after so many draws, by squaring its step."""
    cdef uint64_t factor = 0x5DEECE66DULL, term = 11
    while n_draws:
        if n_draws & 1:
            state = state * factor + term
        factor, term, n_draws = factor * factor, term * (factor + 1), n_draws >> 1
    return state


cdef analyse(
    const float[::1] samples, const hmmk_framing *framing, const hmmk_filterbank *bank,
    Py_ssize_t width, uint64_t seed, uint64_t first_frame,
):
    if samples.shape[0] < framing.length:
        raise ValueError("the samples do not fill one window")
    cdef Py_ssize_t n_frames = (samples.shape[0] - framing.length) // framing.shift + 1
    cdef Py_ssize_t n_vectors = (3 * bank.n_bins if bank else framing.length) + 1
    results = np.empty((n_frames, width), np.float32), np.empty(n_frames, np.float32)
    cdef float[:, ::1] values = results[0]
    cdef float[::1] energies = results[1]
    cdef float[::1] scratch = np.empty(n_vectors * HMMK_MOST_LANES, np.float32)
    cdef hmmk_analysis job = hmmk_analysis(
        framing, bank, &samples[0], n_frames, width, &values[0, 0], &energies[0], &scratch[0],
        skipped(seed << 16 | 0x330E, first_frame * framing.length),  # seeded as by srand48
    )
    cdef bint may_use_avx2 = os.environ.get("PYHMMK_SIMD") != "baseline"
    with nogil:
        hmmk_analyse(&job, may_use_avx2)
    return results
