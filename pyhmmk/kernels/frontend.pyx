"""From samples to filterbank amplitudes or autocorrelations, without the GIL.

Four frames go through at once, one in each lane of a vector, so the FFT needs no shuffles. The
vectors are those of the baseline instruction set: features do not vary between x86 machines.
"""

from libc.stdint cimport uint64_t

import numpy as np

cdef extern from *:
    """
    #include <math.h>
    typedef float lanes __attribute__((vector_size(16), aligned(4), may_alias));
    static const lanes ZEROS = {0, 0, 0, 0};
    static inline lanes gather(const float **rows, Py_ssize_t i) {
        return (lanes){rows[0][i], rows[1][i], rows[2][i], rows[3][i]};
    }
    #if defined(__SSE__)
    #include <xmmintrin.h>
    #define root(x) _mm_sqrt_ps(x)
    #else
    static inline lanes root(lanes x) {
        return (lanes){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])};
    }
    #endif
    """
    ctypedef float lanes  # Cython passes the arithmetic on to C, which knows better
    const lanes ZEROS
    lanes gather(const float **rows, Py_ssize_t i) nogil
    lanes root(lanes x) nogil

cdef enum:
    N_LANES = 4


cdef class Framer:
    """Cuts a signal into frames, and dithers, centres, pre-emphasises and tapers each."""

    cdef const float[::1] taper
    cdef Py_ssize_t length, shift
    cdef float preemphasis, dither
    cdef bint zero_mean, raw_energy

    def __cinit__(
        self, taper, Py_ssize_t shift, float preemphasis, float dither, bint zero_mean,
        bint raw_energy,
    ):
        self.taper = np.array(taper, np.float32)
        self.length, self.shift = self.taper.shape[0], shift
        if self.length < 1 or shift < 1:
            raise ValueError("the window and the shift must be at least one sample")
        self.preemphasis, self.dither = preemphasis, dither
        self.zero_mean, self.raw_energy = zero_mean, raw_energy

    cdef Py_ssize_t count(self, Py_ssize_t n_samples) noexcept:
        return 0 if n_samples < self.length else (n_samples - self.length) // self.shift + 1

    cdef lanes fill(
        self, const float *samples, Py_ssize_t n_live, uint64_t *random, lanes *frame
    ) noexcept nogil:
        """Prepare `n_live` frames, and return their energies."""
        cdef const float *rows[N_LANES]
        cdef const float *taper = &self.taper[0]
        cdef Py_ssize_t i, lane, length = self.length
        cdef float k = self.preemphasis, rest = 1 - k
        cdef lanes mean = ZEROS, raw = ZEROS, shaped = ZEROS, now, before, value
        for lane in range(N_LANES):
            rows[lane] = samples + min(lane, n_live - 1) * self.shift
        for i in range(length):
            frame[i] = gather(rows, i)
        if self.dither:
            for lane in range(n_live):
                for i in range(length):
                    (<float*>&frame[i])[lane] += (uniform(random) * 2.0 - 1.0) * self.dither
        if self.zero_mean:
            for i in range(length):
                mean += frame[i]
            mean = mean / (ZEROS + <float>length)
        before = frame[0] - mean
        frame[0] = before * rest * taper[0]
        raw, shaped = before * before, frame[0] * frame[0]
        for i in range(1, length):
            now = frame[i] - mean
            value = (now - before * k) * taper[i]
            raw += now * now
            shaped += value * value
            frame[i] = value
            before = now
        if self.raw_energy:
            return raw
        return shaped


cdef inline float uniform(uint64_t *state) noexcept nogil:
    """POSIX's drand48, with a state of its own."""
    state[0] = (state[0] * 0x5DEECE66DULL + 11) & 0xFFFFFFFFFFFFULL
    return state[0] / 281474976710656.0


cdef inline uint64_t seeded(unsigned int seed) noexcept:
    return <uint64_t>seed << 16 | 0x330E


cdef inline void scatter(lanes value, float *out, Py_ssize_t step, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(n):
        out[lane * step] = (<float*>&value)[lane]


cdef class Filterbank:
    """Weighted sums of a spectrum. Channel c starts at bin `first_bins[c]`, with `weights[c]`."""

    cdef Py_ssize_t n_bins, n_channels  # n_bins is half the size of the FFT
    cdef bint use_power
    cdef const float[::1] weights, cosines, sines
    cdef const Py_ssize_t[::1] first_bins, offsets, places

    def __cinit__(self, Py_ssize_t fft_size, first_bins, weights, bint use_power):
        if not 4 <= fft_size <= 1 << 24 or fft_size & (fft_size - 1):
            raise ValueError("the size of the FFT must be a power of two, from 4 to 2^24")
        self.n_bins, self.use_power = fft_size // 2, use_power
        rows = [np.array(row, np.float32).ravel() for row in weights]
        firsts, sizes = np.array(first_bins, np.intp), np.array([len(r) for r in rows], np.intp)
        if not rows or firsts.shape != sizes.shape:
            raise ValueError("each channel needs a first bin and weights")
        if (firsts < 1).any() or (firsts > self.n_bins - sizes).any():
            raise ValueError("the channels must lie strictly between 0 and the Nyquist frequency")
        self.n_channels, self.first_bins = len(rows), firsts
        self.weights = np.concatenate(rows)
        self.offsets = np.concatenate([[0], np.cumsum(sizes)]).astype(np.intp)
        angles = np.arange(fft_size) * (-2 * np.pi / fft_size)
        self.cosines = np.cos(angles).astype(np.float32)
        self.sines = np.sin(angles).astype(np.float32)
        places = np.zeros(1, np.intp)  # where the FFT leaves each bin: its bits reversed
        while len(places) < self.n_bins:
            places = np.concatenate([2 * places, 2 * places + 1])
        self.places = 2 * places

    cdef void transform(self, lanes *z) noexcept nogil:
        """In-place complex FFT of n_bins points, by decimation in frequency, two stages a pass."""
        cdef Py_ssize_t n = self.n_bins, span = n, quarter, step, j, start
        cdef const float *cosines = &self.cosines[0]
        cdef const float *sines = &self.sines[0]
        cdef lanes c1, s1, c2, s2, c3, s3, pr, pi, mr, mi, qr, qi, dr, di
        cdef lanes *a
        cdef lanes *b
        cdef lanes *c
        cdef lanes *d
        while span >= 4:
            quarter, step = span // 4, 2 * n // span
            for j in range(quarter):
                c1, s1 = ZEROS + cosines[j * step], ZEROS + sines[j * step]
                c2, s2 = ZEROS + cosines[2 * j * step], ZEROS + sines[2 * j * step]
                c3, s3 = ZEROS + cosines[3 * j * step], ZEROS + sines[3 * j * step]
                start = j
                while start < n:
                    a = z + 2 * start
                    b, c, d = a + 2 * quarter, a + 4 * quarter, a + 6 * quarter
                    pr, pi, mr, mi = a[0] + c[0], a[1] + c[1], a[0] - c[0], a[1] - c[1]
                    qr, qi, dr, di = b[0] + d[0], b[1] + d[1], b[0] - d[0], b[1] - d[1]
                    a[0], a[1] = pr + qr, pi + qi
                    if j == 0:
                        b[0], b[1] = pr - qr, pi - qi
                        c[0], c[1], d[0], d[1] = mr + di, mi - dr, mr - di, mi + dr
                    else:
                        rotate(b, pr - qr, pi - qi, c2, s2)
                        rotate(c, mr + di, mi - dr, c1, s1)
                        rotate(d, mr - di, mi + dr, c3, s3)
                    start += span
            span = quarter
        if span == 2:
            for j in range(n // 2):
                a = z + 4 * j
                pr, pi, mr, mi = a[0] + a[2], a[1] + a[3], a[0] - a[2], a[1] - a[3]
                a[0], a[1], a[2], a[3] = pr, pi, mr, mi

    cdef void untangle(self, const lanes *z, lanes *spectrum) noexcept nogil:
        """The real signal's spectrum, from the FFT that took its odd samples as imaginary."""
        cdef Py_ssize_t n = self.n_bins, k
        cdef const lanes *a
        cdef const lanes *b
        cdef lanes even_r, even_i, low, high
        cdef lanes odd[2]
        cdef float quarter = 0.25
        for k in range(1, n // 2 + 1):
            a, b = z + self.places[k], z + self.places[n - k]
            even_r, even_i = a[0] + b[0], a[1] - b[1]
            rotate(odd, a[1] + b[1], b[0] - a[0], ZEROS + self.cosines[k], ZEROS + self.sines[k])
            low = squared(even_r + odd[0], even_i + odd[1]) * quarter
            high = squared(even_r - odd[0], even_i - odd[1]) * quarter
            if not self.use_power:
                low, high = root(low), root(high)
            spectrum[k], spectrum[n - k] = low, high


cdef inline void rotate(lanes *out, lanes r, lanes i, lanes cosine, lanes sine) noexcept nogil:
    out[0], out[1] = r * cosine - i * sine, r * sine + i * cosine


cdef inline lanes squared(lanes r, lanes i) noexcept nogil:
    return r * r + i * i


def filterbank_amplitudes(
    const float[::1] samples not None, Framer framer not None, Filterbank bank not None,
    unsigned int seed,
):
    """Returns amplitudes (n_frames, n_channels) and energies (n_frames,). `seed` is the dither's."""
    cdef Py_ssize_t n_frames = framer.count(samples.shape[0]), size = 2 * bank.n_bins
    cdef Py_ssize_t block, t, n_live, i, channel, first
    if framer.length > size:
        raise ValueError("the window is longer than the FFT")
    results = np.empty((n_frames, bank.n_channels), np.float32), np.empty(n_frames, np.float32)
    cdef float[:, ::1] amplitudes = results[0]
    cdef float[::1] energies = results[1]
    cdef float[::1] scratch = np.empty((size + bank.n_bins) * N_LANES, np.float32)
    cdef lanes *frame = <lanes*>&scratch[0]
    cdef lanes *spectrum = frame + size
    cdef lanes total
    cdef uint64_t random = seeded(seed)
    with nogil:
        for block in range((n_frames + N_LANES - 1) // N_LANES):
            t = block * N_LANES
            n_live = min(<Py_ssize_t>N_LANES, n_frames - t)
            total = framer.fill(&samples[t * framer.shift], n_live, &random, frame)
            scatter(total, &energies[t], 1, n_live)
            for i in range(framer.length, size):
                frame[i] = ZEROS
            bank.transform(frame)
            bank.untangle(frame, spectrum)
            for channel in range(bank.n_channels):
                total, first = ZEROS, bank.first_bins[channel] - bank.offsets[channel]
                for i in range(bank.offsets[channel], bank.offsets[channel + 1]):
                    total += spectrum[first + i] * bank.weights[i]
                scatter(total, &amplitudes[t, channel], bank.n_channels, n_live)
    return results


def autocorrelations(
    const float[::1] samples not None, Framer framer not None, int order, unsigned int seed
):
    """Returns lags 0 to `order` (n_frames, order + 1) and energies (n_frames,)."""
    cdef Py_ssize_t n_frames = framer.count(samples.shape[0]), block, t, n_live, i, lag
    if not 0 <= order <= 1 << 24:
        raise ValueError("the order must be from 0 to 2^24")
    results = np.empty((n_frames, order + 1), np.float32), np.empty(n_frames, np.float32)
    cdef float[:, ::1] lags = results[0]
    cdef float[::1] energies = results[1]
    cdef float[::1] scratch = np.empty(framer.length * N_LANES, np.float32)
    cdef lanes *frame = <lanes*>&scratch[0]
    cdef lanes total
    cdef uint64_t random = seeded(seed)
    with nogil:
        for block in range((n_frames + N_LANES - 1) // N_LANES):
            t = block * N_LANES
            n_live = min(<Py_ssize_t>N_LANES, n_frames - t)
            total = framer.fill(&samples[t * framer.shift], n_live, &random, frame)
            scatter(total, &energies[t], 1, n_live)
            for lag in range(order + 1):
                total = ZEROS
                for i in range(framer.length - lag):
                    total += frame[i] * frame[i + lag]
                scatter(total, &lags[t, lag], order + 1, n_live)
    return results
