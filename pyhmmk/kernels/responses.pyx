"""How a bank of dilated filters responds to each sequence, counted within each of its states."""

import numpy as np

from pyhmmk.kernels.checks import indices, own, require
from pyhmmk.kernels.scoring import Scorer as _Scorer

from libc.math cimport sqrtf
from libc.stdint cimport int64_t
from libc.string cimport memset

from pyhmmk.kernels.scoring cimport Scorer
from pyhmmk.kernels.simd cimport FILTERS, LEVELS, TAPS, Variant

cdef enum:
    N_COUNTS = (LEVELS + 1) * FILTERS
    SLACK = 16  # that a vector may reach past a row's end

N_FILTERS, N_TAPS, N_LEVELS = FILTERS, TAPS, LEVELS


def pooled_responses(const float[:, ::1] frames not None, lengths, states, int n_states, channels,
                     signs, dilations, skips_edges, filters, levels):
    """(sequences, groups, states, levels + 1, filters) shares of frames.

    A group's input is the signed sum of some channels, where channel width + c is the step of c
    from frame to frame. It is 0 outside the sequence; `skips_edges` counts no window that reaches
    there. The last row is the root of how often each filter responds most. A state's shares are
    drawn towards the whole sequence's by the weight of one frame.
    """
    cdef Py_ssize_t width = frames.shape[1], n_groups = len(dilations)
    require(n_states > 0 and width > 0 and n_groups > 0, "states, channels and filters are needed")
    cdef const int[::1] length_of = indices(lengths, -1, 1, 1 << 28, "lengths")
    require(np.sum(length_of, dtype=np.int64) == frames.shape[0], "the lengths must cover the frames")
    cdef const int[::1] state_of = indices(states, frames.shape[0], 0, n_states, "states")
    cdef const float[:, ::1] sign_of = own(signs, np.float32, (n_groups, -1), "signs")
    cdef Py_ssize_t n_mixed = sign_of.shape[1]
    cdef const int[::1] channel_of = indices(np.ravel(channels), n_groups * n_mixed, 0, 2 * width, "channels")
    cdef const int[::1] dilation_of = indices(dilations, n_groups, 1, 1 << 24, "dilations")
    cdef const int[::1] skips = indices(skips_edges, n_groups, 0, 2, "skips_edges")
    cdef const float[:, :, ::1] taps = own(filters, np.float32, (n_groups, TAPS, FILTERS), "filters")
    cdef const float[:, :, ::1] level_of = own(levels, np.float32, (n_groups, LEVELS, FILTERS), "levels")

    cdef Py_ssize_t longest = np.max(length_of, initial=0), margin = TAPS // 2 * np.max(dilation_of)
    cdef float[:, ::1] rows = np.zeros((2 * width, longest + SLACK), np.float32)
    cdef float[::1] padded = np.zeros(longest + 2 * margin + SLACK, np.float32)
    cdef float[::1] sizes = np.zeros(n_states, np.float32)
    result = np.zeros((length_of.shape[0], n_groups, n_states, N_COUNTS), np.float32)
    cdef float[:, :, :, ::1] shares = result
    cdef const Variant* variant = (<Scorer>_Scorer(1)).variant
    cdef float* signal = &padded[margin]
    cdef Py_ssize_t sequence, group, t, c, n, reach, edge, end
    cdef int64_t first = 0
    cdef int state
    with nogil:
        for sequence in range(length_of.shape[0]):
            n = length_of[sequence]
            for c in range(width):
                for t in range(n):
                    rows[c, t] = frames[first + t, c]
                    rows[width + c, t] = frames[first + t, c] - frames[first + max(t - 1, 0), c]
                memset(&rows[c, n], 0, SLACK * sizeof(float))
                memset(&rows[width + c, n], 0, SLACK * sizeof(float))
            for group in range(n_groups):
                memset(signal, 0, n * sizeof(float))
                for c in range(n_mixed):
                    if sign_of[group, c]:
                        variant.add_scaled(&rows[channel_of[group * n_mixed + c], 0],
                                           sign_of[group, c], n, signal)
                reach = TAPS // 2 * dilation_of[group]
                t = edge = reach if skips[group] and n > 2 * reach else 0
                memset(&sizes[0], 0, n_states * sizeof(float))
                while t < n - edge:
                    state, end = state_of[first + t], t + 1 if n_states > 1 else n - edge
                    while end < n - edge and state_of[first + end] == state:
                        end += 1
                    variant.count_responses(signal + t - reach, end - t, dilation_of[group],
                                            &taps[group, 0, 0], &level_of[group, 0, 0],
                                            &shares[sequence, group, state, 0])
                    sizes[state] += end - t
                    t = end
                to_shares(&shares[sequence, group, 0, 0], &sizes[0], n_states, n - 2 * edge, variant)
            memset(signal, 0, n * sizeof(float))
            first += n
    return result.reshape(length_of.shape[0], n_groups, n_states, LEVELS + 1, FILTERS)


cdef void to_shares(float* counts, const float* sizes, int n_states, float n_frames,
                    const Variant* variant) noexcept nogil:
    cdef float[N_COUNTS] whole
    cdef float scale
    cdef int state, i
    memset(whole, 0, sizeof(whole))
    for state in range(n_states):
        variant.add_scaled(counts + state * N_COUNTS, 1 / n_frames, N_COUNTS, whole)
    for state in range(n_states):
        scale = 1 / (sizes[state] + 1)
        for i in range(N_COUNTS):
            counts[i] = (counts[i] + whole[i]) * scale
        for i in range(N_COUNTS - FILTERS, N_COUNTS):
            counts[i] = sqrtf(counts[i])
        counts += N_COUNTS
