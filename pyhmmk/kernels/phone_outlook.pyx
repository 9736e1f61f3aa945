"""Acoustic look-ahead: what a path will lose by starting each phone next.

That is read from a backward pass over a loop of all phones, to the end of the block of frames.
Each has three parts, which score as the best of its first, middle and last states in any context.
"""

from pyhmmk.kernels.checks import indices, require

cimport cython
from libc.limits cimport INT_MAX
from libc.math cimport INFINITY

from pyhmmk.kernels.simd cimport BLOCK

cdef enum:
    N_PARTS = 3


@cython.final
@cython.auto_pickle(False)
cdef class PhoneOutlook:
    """Threads share it. `first_state` cuts `states` into each phone's parts; one with none loses 0."""

    def __cinit__(self, first_state, states):
        self.states = states = indices(states, -1, 0, INT_MAX // BLOCK, "states")
        self.first_state = first_state = indices(first_state, -1, 0, len(states) + 1, "first_state")
        require(len(first_state) % N_PARTS == 1, "each phone has three parts")
        self.n_phones, self.n_states = len(first_state) // N_PARTS, states.max(initial=-1) + 1

    cdef void fill(self, ScoreCache cache, int row, float* losses, float* work) noexcept nogil:
        """losses[frame, phone] for the block from `row`. `work` has (BLOCK + 1) x 3 for each phone."""
        cdef int n_frames = min(<int>BLOCK, cache.n_frames - row), part, at, state, t, phone
        cdef float* scores
        cdef const float* own
        cdef float* onward = work + N_PARTS * self.n_phones * BLOCK  # the best from the next frame on
        for part in range(N_PARTS * self.n_phones):
            scores, onward[part] = work + part * BLOCK, 0
            for t in range(BLOCK):
                scores[t] = -INFINITY
            for at in range(self.first_state[part], self.first_state[part + 1]):
                state = self.states[at]
                if cache.score_tags[state] != cache.first_score_tag + row // BLOCK:
                    cache.fill(state, row)
                own = &cache.scores[<Py_ssize_t>state * BLOCK]
                for t in range(BLOCK):
                    scores[t] = own[t] if own[t] > scores[t] else scores[t]
        cdef float best
        cdef float* parts
        for t in range(n_frames - 1, -1, -1):
            best = -INFINITY
            for phone in range(self.n_phones):
                parts, scores = onward + N_PARTS * phone, work + N_PARTS * phone * BLOCK + t
                losses[t * self.n_phones + phone] = parts[0] if parts[0] > -INFINITY else 0
                parts[0] = scores[0] + max(parts[0], parts[1])
                parts[1] = scores[BLOCK] + max(parts[1], parts[2])
                parts[2] = scores[2 * BLOCK] + max(parts[2], 0)
                best = max(best, parts[0])
            for part in range(N_PARTS * self.n_phones):
                onward[part] = onward[part] - best if best > -INFINITY else 0
