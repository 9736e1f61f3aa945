"""From the occupancy of states to the statistics of their components, in float64."""

import numpy as np

from pyhmmk.kernels.checks import aligned_zeros, indices, own, require

cimport cython
from libc.math cimport fabs
from libc.stdlib cimport free
from libc.string cimport memset

from pyhmmk.kernels.buffer cimport reserve
from pyhmmk.kernels.scoring cimport DiscreteScorer, GaussianScorer
from pyhmmk.kernels.simd cimport BLOCK, PAD

# A component's share of a frame below which it is left out.
cdef double LEAST_SHARE = 1e-6


cdef struct Posterior:
    const float* frame
    double weight
    int component


@cython.final
@cython.auto_pickle(False)
cdef class Accumulator:
    """Adds to the arrays that it is given. Each thread needs its own.

    `first` and `second` have a row per Gaussian, and take the powers of (frame - current mean):
    `padded_width` values, or that many squared for a full covariance, of which the upper triangle
    is filled. With `best_component` each frame goes wholly to its likeliest component. A
    component's weight at a frame is left out if it is not above `least_occupancy`.

    Without `first` and `second`, it records the components' posteriors instead, for `take`.
    """

    def __cinit__(self, MixtureScorer scorer not None, double[::1] transition_counts not None,
                  double[::1] component_counts not None, double[:, ::1] first,
                  double[:, ::1] second, bint best_component=False,
                  double least_occupancy=0):
        require(scorer.n_states > 0, "the scorer is not initialised")
        require(component_counts.shape[0] == scorer.n_components, "a count per component")
        self.is_discrete = isinstance(scorer, DiscreteScorer)
        cdef GaussianScorer gaussians
        cdef Py_ssize_t padded = 0, n_squares, stride
        self.records = first is None
        require(self.records == (second is None) and not (self.records and self.is_discrete),
                "only Gaussians' posteriors can be recorded, and then neither sum is given")
        if not self.is_discrete:
            gaussians = scorer
            padded = gaussians.padded_width
            n_squares = padded * padded if gaussians.is_full else padded
            require(self.records or first.shape[0] == second.shape[0] == gaussians.n_gaussians
                    and first.shape[1] == padded and second.shape[1] == n_squares,
                    "the statistics do not have the shape of the scorer's Gaussians")
        self.scorer = scorer
        self.best_component = best_component
        self.least_occupancy = least_occupancy
        self.transition_counts = transition_counts
        self.component_counts = component_counts
        self.first = first
        self.second = second
        self.occupancy = np.zeros((scorer.n_states, BLOCK))
        self.pending = np.empty(scorer.n_states, np.int32)
        self.is_pending = np.zeros(scorer.n_states, np.uint8)
        stride = (scorer.width // PAD + 1) * PAD + padded  # the last stream is read past its end
        self.rows = aligned_zeros(BLOCK * stride, np.float64).reshape(BLOCK, stride)
        self.work = aligned_zeros(BLOCK * padded + 1, np.float64)

    def __dealloc__(self):
        free(self.record.data)

    def take(self, const float[:, ::1] frames not None):
        """The rows of these frames, the components and the weights recorded since the last call."""
        cdef Py_ssize_t n = self.n_recorded, at, place
        self.n_recorded = 0
        if self.has_overflowed:
            raise MemoryError
        require(frames.shape[0] > 0 and frames.shape[1] == self.scorer.width, "they are other frames")
        result = np.empty(n, np.int32), np.empty(n, np.int32), np.empty(n)
        cdef int[::1] rows = result[0], components = result[1]
        cdef double[::1] weights = result[2]
        cdef const Posterior* recorded = <Posterior*>self.record.data
        for at in range(n):
            place = recorded[at].frame - &frames[0, 0]
            if not 0 <= place < frames.shape[0] * frames.shape[1]:
                raise ValueError("they are other frames")
            rows[at], components[at] = <size_t>place // frames.shape[1], recorded[at].component
            weights[at] = recorded[at].weight
        return result

    def add_states(self, const float[:, ::1] frames not None, rows, states, weights):
        """Take occupancies from a list. It is quickest if neighbouring rows come together."""
        cdef Py_ssize_t n = len(weights), at
        require(frames.shape[0] > 0 and frames.shape[1] == self.scorer.width, "they are other frames")
        cdef const int[::1] row = indices(rows, n, 0, frames.shape[0], "rows")
        cdef const int[::1] state = indices(states, n, 0, self.scorer.n_states, "states")
        cdef const double[::1] weight = own(weights, np.float64, (n,), "weights")
        cdef ScoreCache cache = ScoreCache(self.scorer)
        with nogil:
            cache.start(&frames[0, 0], frames.shape[0], frames.shape[0])
            for at in range(n):
                self.add(state[at], row[at], weight[at])
                if at + 1 == n or row[at + 1] // BLOCK != row[at] // BLOCK:
                    self.flush(cache, row[at] // BLOCK)

    cdef void add(self, int state, int64_t frame, double weight) noexcept nogil:
        """Note a state's occupancy. All frames up to the next flush must share a block."""
        self.occupancy[state, frame % BLOCK] += weight
        if not self.is_pending[state]:
            self.is_pending[state] = True
            self.pending[self.n_pending] = state
            self.n_pending += 1

    cdef void flush(self, ScoreCache cache, int64_t number) noexcept nogil:
        cdef int t, rank, state, stream
        if self.n_pending and not (self.is_discrete or self.records):
            for t in range(min(<int64_t>BLOCK, cache.n_frames - number * BLOCK)):
                self.scorer.variant.widen(cache.row(number * BLOCK + t), self.scorer.width,
                                          &self.rows[t, 0])
        for rank in range(self.n_pending):
            state = self.pending[rank]
            for stream in range(self.scorer.n_streams):
                if self.is_discrete:
                    self.add_symbols(cache, number, state, stream)
                else:
                    self.add_gaussians(cache, number, state, stream)
            memset(&self.occupancy[state, 0], 0, BLOCK * sizeof(double))
            self.is_pending[state] = False
        self.n_pending = 0

    cdef void add_symbols(self, ScoreCache cache, int64_t number, int state,
                          int stream) noexcept nogil:
        cdef int t, component, mixture = state * self.scorer.n_streams + stream
        for t in range(BLOCK):
            component = (<DiscreteScorer>self.scorer).component(
                mixture, cache.row(number * BLOCK + t)[stream]
            )
            if component >= 0 and fabs(self.occupancy[state, t]) > self.least_occupancy:
                self.component_counts[component] += self.occupancy[state, t]

    cdef void add_gaussians(self, ScoreCache cache, int64_t number, int state,
                            int stream) noexcept nogil:
        cdef int mixture = state * self.scorer.n_streams + stream
        cdef int first = self.scorer.mixture_start[mixture]
        cdef int n_components = self.scorer.mixture_start[mixture + 1] - first
        cdef int padded = (<GaussianScorer>self.scorer).padded_width
        cdef float* shares = &cache.work[padded * BLOCK]
        cdef float[BLOCK] total
        cdef int t, rank, component, gaussian, n_occupied = 0, n_rows

        # These loops compact without branching: which frames count is too irregular to predict.
        cdef const double* occupancy = &self.occupancy[state, 0]
        cdef int[BLOCK] occupied
        cdef (const double*)[BLOCK] rows
        cdef double[BLOCK] weights
        cdef double count
        for t in range(BLOCK):
            occupied[n_occupied] = t
            n_occupied += fabs(occupancy[t]) > self.least_occupancy
        if n_occupied == 0:
            return
        cdef int begin = occupied[0], end = occupied[n_occupied - 1] + 1
        if n_components == 1:
            for t in range(BLOCK):
                shares[t] = 1
        else:
            self.scorer.score_mixture(mixture, stream, cache.block(number), begin, end,
                                      &cache.work[0], total)
            if self.best_component:
                keep_best(shares, n_components, begin, end)
            else:
                self.scorer.variant.posteriors(shares, n_components, begin, end)
        for component in range(n_components):
            n_rows = 0
            for rank in range(n_occupied):
                t = occupied[rank]
                rows[n_rows] = &self.rows[t, self.scorer.stream_start[stream]]
                weights[n_rows] = occupancy[t] * shares[component * BLOCK + t]
                n_rows += (shares[component * BLOCK + t] > LEAST_SHARE) & (
                    fabs(weights[n_rows]) > self.least_occupancy
                )
            if n_rows == 0:
                continue
            count = 0
            for rank in range(n_rows):
                count += weights[rank]
            self.component_counts[first + component] += count
            if self.records:
                self.keep(cache, number, first + component, rows, weights, n_rows)
                continue
            gaussian = (<GaussianScorer>self.scorer).gaussians[first + component]
            for rank in range(0 if (<GaussianScorer>self.scorer).columns is None else n_rows):
                rows[rank] += (<GaussianScorer>self.scorer).columns[gaussian]
            if (<GaussianScorer>self.scorer).is_full:
                self.scorer.variant.add_full(
                    rows, weights, n_rows, &(<GaussianScorer>self.scorer).centres[gaussian, 0],
                    padded, &self.first[gaussian, 0], &self.second[gaussian, 0], &self.work[0],
                )
            else:
                self.scorer.variant.add_diagonal(
                    rows, weights, n_rows, &(<GaussianScorer>self.scorer).centres[gaussian, 0],
                    padded, &self.first[gaussian, 0], &self.second[gaussian, 0],
                )

    cdef void keep(self, ScoreCache cache, int64_t number, int component, const double** rows,
                   const double* weights, int n_rows) noexcept nogil:
        cdef Posterior* posterior
        cdef unsigned t, stride = self.rows.shape[1]
        cdef int rank
        if not reserve(&self.record, (self.n_recorded + n_rows) * sizeof(Posterior)):
            self.has_overflowed = True
            return
        for rank in range(n_rows):
            posterior, t = <Posterior*>self.record.data + self.n_recorded, rows[rank] - &self.rows[0, 0]
            posterior.frame = cache.row(number * BLOCK + t // stride)
            posterior.weight, posterior.component = weights[rank], component
            self.n_recorded += 1


cdef void keep_best(float* scores, int n_components, int begin, int end) noexcept nogil:
    """Replace each frame's component scores with 1 for the first of the best and 0 elsewhere."""
    cdef int t, component, best
    cdef float peak, score
    for t in range(begin, end):
        best, peak = 0, scores[t]
        for component in range(n_components):
            score = scores[component * BLOCK + t]
            best = component if score > peak else best
            peak = score if score > peak else peak
            scores[component * BLOCK + t] = 0
        scores[best * BLOCK + t] = 1
