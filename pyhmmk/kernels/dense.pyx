"""The dense trellis: every state may follow every other, and a sequence ends anywhere.

Frames come in blocks, so that memory need not grow with a sequence. A block is a table of log
scores with a row for each frame or, given `rows`, for each symbol. It holds whole sequences, or
one stretch of a long one.
"""

import numpy as np

from pyhmmk.kernels.checks import require
from pyhmmk.kernels.scoring import Scorer as _Scorer

from libc.math cimport INFINITY, exp, isnan, log
from libc.stdint cimport int64_t, uint16_t
from libc.string cimport memcpy, memset

from pyhmmk.kernels.scoring cimport Scorer
from pyhmmk.kernels.simd cimport PADDED, Dense, Variant

cdef double LEAST_MOVE = 1e-30  # a rarer one counts as none in deciding whether scaling is safe
cdef const Variant* variant = NULL
MOST_STATES = 1 << 15


def choose_variant():
    """Follow PYHMMK_SIMD, which is otherwise read only on import."""
    global variant
    variant = (<Scorer>_Scorer(1)).variant


choose_variant()


cdef void best_moves(
    Py_ssize_t n, const double* row, const double* moves, Py_ssize_t stride, double* out
) noexcept nogil:
    variant.best_moves(n, row, moves, stride, out)


cdef int check_block(
    Py_ssize_t n_rows, const int[::1] rows, const int64_t[::1] lengths, Py_ssize_t n
) except -1:
    """Returns the number of frames."""
    cdef Py_ssize_t at, n_frames = n_rows if rows is None else rows.shape[0], left = n_frames
    cdef unsigned highest = 0
    require(0 < n <= MOST_STATES and 0 < n_frames < 2**31 and n_rows > 0, "a size is out of range")
    for at in range(0 if rows is None else n_frames):
        highest = max(highest, <unsigned>rows[at])
    for at in range(lengths.shape[0]):
        left = left - lengths[at] if 0 < lengths[at] <= left else -1
    require(highest < n_rows and left == 0, "rows must be in the table, and lengths cover them")
    return n_frames


def smooth(
    const double[:, :, ::1] scores not None, const int[::1] rows, const int64_t[::1] lengths not None,
    const double[::1] weights, const double[:, ::1] log_starts not None,
    const double[:, :, ::1] moves not None, const double[:, ::1] log_later=None,
    str wanted="counts", bint is_exact=False,
):
    """The forward pass, and unless "scores" or "filtered" are wanted the backward one.

    Several models run at once, along each array's first axis. It gives, for each:
    - each sequence's log likelihood;
    - each frame's posteriors times its sequence's weight, or its "filtered" probabilities;
    - if "counts" are wanted, the expected moves, and a last row of the expected first states;
    - the logs of the next frame's prior, and of this block's likelihood from each first state.
      They are the `log_starts` of the next stretch and the `log_later` of the one before.

    Scaled probabilities are used where they are safe, and logs where not or if `is_exact`. A first
    result of NaN says that a stretch must be redone exactly, from its sequence's start.
    """
    cdef Py_ssize_t n_models = scores.shape[0], n_rows = scores.shape[1], n = scores.shape[2]
    cdef Py_ssize_t n_frames = check_block(n_rows, rows, lengths, n), n_sequences = lengths.shape[0]
    require(wanted in ("scores", "filtered", "posteriors", "counts"), "that result is unknown")
    require(
        moves.shape[0] == log_starts.shape[0] == n_models > 0
        and moves.shape[1] == moves.shape[2] == log_starts.shape[1] == n
        and (weights is None or weights.shape[0] == n_sequences)
        and (log_later is None or (log_later.shape[0] == n_models and log_later.shape[1] == n)),
        "the arrays' shapes disagree",
    )
    cdef bint counts_moves = wanted == "counts", filters = wanted == "filtered"
    cdef bint goes_back = counts_moves or wanted == "posteriors", is_scaled, has_later = log_later is not None
    cdef Py_ssize_t stride = PADDED(n), model, number, first, t, i, j
    totals_, lattice_ = np.empty((n_models, n_sequences)), np.empty((n_models, n_frames, n))
    ends_ = np.zeros((n_models, n + 3, n))  # the counts, the first states, and the two carries
    cdef double[:, ::1] totals = totals_
    cdef double[:, :, ::1] lattice = lattice_, ends = ends_
    cdef double[::1] space = np.empty(n_rows * (n + 1) + 2 * n * n + (n + 5) * stride + 8)
    cdef double* peaks = &space[0]
    cdef double* likelihoods = peaks + n_rows
    cdef double* kept = likelihoods + n_rows * n + 8
    cdef double* back = kept + n * n
    cdef double* pairs = back + n * n
    cdef double* later = pairs + n * stride
    cdef double* start = later + stride
    cdef double* ahead = start + stride
    cdef double weight, total
    cdef Dense dense
    dense.n_states, dense.moves, dense.moves_back, dense.work = n, kept, back, ahead + stride
    with nogil:
        for model in range(n_models):
            is_scaled = not is_exact and is_connected(&moves[model, 0, 0], n, dense.work)
            memset(pairs, 0, (n + 1) * stride * sizeof(double))
            for i in range(n):
                start[i] = exp(log_starts[model, i]) if is_scaled else log_starts[model, i]
                for j in range(n):
                    total = moves[model, i, j]
                    total = (total if total > 1e-100 else 0) if is_scaled else log(total)
                    kept[i * n + j] = back[j * n + i] = total
            if is_scaled:
                variant.likelihoods(&scores[model, 0, 0], n_rows, n, likelihoods, peaks)
            first = 0
            for number in range(n_sequences):
                dense.length, dense.lattice = lengths[number], &lattice[model, first, 0]
                dense.rows = <const int*>NULL if rows is None else &rows[first]
                dense.table = <const double*>likelihoods if is_scaled else &scores[model, 0, 0]
                dense.table += first * n if rows is None else 0
                weight = 1 if weights is None else weights[number]
                memcpy(ahead, start, n * sizeof(double))
                for i in range(n if has_later else 0):
                    later[i] = exp(log_later[model, i]) if is_scaled else log_later[model, i]
                if is_scaled:
                    total = variant.forward(&dense, ahead)
                    total += sum_of_peaks(peaks + (first if rows is None else 0), &dense)
                    if goes_back and not isnan(total) and not variant.backward(
                        &dense, weight, has_later, later, pairs if counts_moves else NULL
                    ):
                        total = INFINITY - INFINITY
                else:
                    total = log_forward(&dense, ahead)
                    if goes_back and total > -INFINITY:
                        log_backward(&dense, weight, has_later, later, pairs)
                for t in range(dense.length if filters else 0):
                    normalise(dense.lattice + t * n, n, is_scaled)
                for i in range(n if counts_moves else 0):
                    ends[model, n, i] += dense.lattice[i]
                totals[model, number] = total
                first += dense.length
            total = 0
            for i in range(n):
                total += later[i]
            for i in range(n):
                ends[model, n + 1, i] = log(ahead[i]) if is_scaled else ahead[i]
                ends[model, n + 2, i] = log(later[i] / total) if is_scaled else later[i]
                for j in range(n if counts_moves else 0):
                    ends[model, i, j] = pairs[i * stride + j] * (kept[i * n + j] if is_scaled else 1)
    return totals_, lattice_, ends_[:, : n + 1], ends_[:, n + 1].copy(), ends_[:, n + 2].copy()


cdef bint is_connected(const double* moves, Py_ssize_t n, double* seen) noexcept nogil:
    """Whether every state can reach every other, so that none that underflows is lost for good."""
    cdef Py_ssize_t i, j, n_seen, is_reversed
    cdef bint has_grown
    for is_reversed in range(2):
        memset(seen, 0, n * sizeof(double))
        seen[0], n_seen, has_grown = 1, 1, True
        while has_grown and n_seen < n:
            has_grown = False
            for i in range(n):
                if seen[i] == 1:
                    seen[i] = 2
                    for j in range(n):
                        if not seen[j] and moves[j * n + i if is_reversed else i * n + j] > LEAST_MOVE:
                            seen[j], n_seen, has_grown = 1, n_seen + 1, True
        if n_seen < n:
            return False
    return True


cdef double sum_of_peaks(const double* peaks, const Dense* dense) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t t
    for t in range(dense.length):
        total += peaks[dense.rows[t] if dense.rows else t]
    return total


cdef double log_dot(const double* one, const double* other, Py_ssize_t n) noexcept nogil:
    """log sum exp(one + other), where a missing `other` is 0."""
    cdef double peak = -INFINITY, total = 0, gap
    cdef Py_ssize_t i
    for i in range(n):
        peak = max(peak, one[i] + (other[i] if other else 0))
    for i in range(n if peak > -INFINITY else 0):
        gap = one[i] + (other[i] if other else 0) - peak
        total += 1 if gap == 0 else exp(gap) if gap > -40 else 0
    return peak if total == 1 else peak + log(total)


cdef void normalise(double* row, Py_ssize_t n, bint is_scaled) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(n):
        row[i] = row[i] if is_scaled else exp(row[i])
        total += row[i]
    for i in range(n):
        row[i] /= total


cdef double log_forward(const Dense* dense, double* ahead) noexcept nogil:
    cdef Py_ssize_t n = dense.n_states, t, i
    cdef double total = 0, step
    cdef double* alpha
    cdef const double* scores
    for t in range(dense.length):
        alpha, scores = dense.lattice + t * n, dense.table + (dense.rows[t] if dense.rows else t) * n
        step = log_dot(ahead, scores, n)
        if not step > -INFINITY:
            return -INFINITY
        total += step
        for i in range(n):
            alpha[i] = ahead[i] + scores[i] - step
        for i in range(n):
            ahead[i] = log_dot(alpha, dense.moves_back + i * n, n)
    return total


cdef void log_backward(
    const Dense* dense, double weight, bint has_later, double* later, double* pairs
) noexcept nogil:
    cdef Py_ssize_t n = dense.n_states, t, i, j
    cdef double total, gap
    cdef double* beta = dense.work
    cdef double* alpha
    cdef const double* scores
    for t in range(dense.length - 1, -1, -1):
        alpha, scores = dense.lattice + t * n, dense.table + (dense.rows[t] if dense.rows else t) * n
        for i in range(n):
            beta[i] = log_dot(later, dense.moves + i * n, n) if has_later else 0
        total = log_dot(alpha, beta, n)
        for i in range(n):
            for j in range(n if has_later else 0):
                gap = alpha[i] + dense.moves[i * n + j] + later[j] - total
                pairs[i * PADDED(n) + j] += weight * exp(gap) if gap > -100 else 0
            alpha[i] = weight * exp(alpha[i] + beta[i] - total)
        for i in range(n):
            later[i] = beta[i] + scores[i]
        total, has_later = log_dot(later, NULL, n), True
        for i in range(n):
            later[i] -= total


def sum_by_row(const double[:, :, ::1] posteriors not None, const int[::1] rows not None, int n_rows):
    """(models, n_rows, states): the posteriors of the frames that have each row."""
    cdef Py_ssize_t model, t, i, n = posteriors.shape[2]
    check_block(n_rows, rows, np.array([posteriors.shape[1]], np.int64), n)
    result = np.zeros((posteriors.shape[0], n_rows, n))
    cdef double[:, :, ::1] sums = result
    with nogil:
        for model in range(posteriors.shape[0]):
            for t in range(rows.shape[0]):
                for i in range(n):
                    sums[model, rows[t], i] += posteriors[model, t, i]
    return result


cdef class Viterbi:
    """The best paths of sequences that lie end to end, in blocks that are cut anywhere."""

    cdef const double[::1] start
    cdef const double[:, ::1] moves
    cdef const int64_t[::1] lengths
    cdef double[::1] ahead, work
    cdef uint16_t[:, ::1] origins
    cdef Py_ssize_t number, n_done, n_within
    cdef readonly object paths, totals

    def __init__(self, log_start, log_moves, lengths):
        self.start, self.moves = log_start, log_moves
        self.lengths = lengths = np.array(lengths, np.int64)
        cdef Py_ssize_t n = self.start.shape[0]
        require(self.moves.shape[0] == self.moves.shape[1] == n, "the arrays' shapes disagree")
        self.paths = np.empty(check_block(sum(lengths.tolist()), None, self.lengths, n), np.int32)
        self.totals, self.origins = np.empty(len(lengths)), np.empty((lengths.max(), n), np.uint16)
        self.ahead, self.work, self.number, self.n_done, self.n_within = np.empty(n), np.empty(n), 0, 0, 0

    def advance(self, const double[:, ::1] scores not None, const int[::1] rows):
        require(self.paths is not None, "it was not set up")
        cdef Py_ssize_t n = self.start.shape[0], first = 0, t, i, state
        cdef Py_ssize_t n_frames = scores.shape[0] if rows is None else rows.shape[0]
        cdef int[::1] paths = self.paths
        cdef double[::1] totals = self.totals
        check_block(scores.shape[0], rows, np.array([n_frames], np.int64), n)
        require(scores.shape[1] == n and self.n_done + n_frames <= paths.shape[0], "it does not fit")
        cdef Dense dense
        dense.n_states, dense.moves, dense.work = n, &self.moves[0, 0], &self.work[0]
        while first < n_frames:  # with the GIL, which guards the counters
            if not self.n_within:
                self.ahead[:] = self.start
            dense.length = min(n_frames - first, self.lengths[self.number] - self.n_within)
            dense.rows = <const int*>NULL if rows is None else &rows[first]
            dense.table = &scores[first if rows is None else 0, 0]
            variant.viterbi(&dense, &self.ahead[0], &self.origins[self.n_within, 0])
            first += dense.length
            self.n_within += dense.length
            self.n_done += dense.length
            if self.n_within == self.lengths[self.number]:
                state = 0
                for i in range(n):
                    state = i if self.work[i] > self.work[state] else state
                totals[self.number] = self.work[state]
                for t in range(1, self.n_within + 1):
                    paths[self.n_done - t] = state
                    state = self.origins[max(self.n_within - t - 1, 0), state]
                self.number, self.n_within = self.number + 1, 0
