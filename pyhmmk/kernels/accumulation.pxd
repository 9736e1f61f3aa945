from libc.stdint cimport int64_t

from pyhmmk.kernels.buffer cimport Buffer
from pyhmmk.kernels.scoring cimport MixtureScorer, ScoreCache


cdef class Accumulator:
    cdef readonly MixtureScorer scorer
    cdef bint is_discrete, best_component
    cdef double least_occupancy
    cdef double[::1] transition_counts, component_counts
    cdef double[:, ::1] first, second
    cdef double[:, ::1] occupancy, rows
    cdef double[::1] work
    cdef int[::1] pending
    cdef unsigned char[::1] is_pending
    cdef int n_pending
    cdef bint records, has_overflowed
    cdef Buffer record
    cdef Py_ssize_t n_recorded

    cdef void add(self, int state, int64_t frame, double weight) noexcept nogil
    cdef void flush(self, ScoreCache cache, int64_t number) noexcept nogil
    cdef void add_gaussians(self, ScoreCache cache, int64_t number, int state,
                            int stream) noexcept nogil
    cdef void keep(self, ScoreCache cache, int64_t number, int component, const double** rows,
                   const double* weights, int n_rows) noexcept nogil
    cdef void add_symbols(self, ScoreCache cache, int64_t number, int state,
                          int stream) noexcept nogil
