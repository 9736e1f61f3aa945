cimport cython

from pyhmmk.kernels.scoring cimport ScoreCache


@cython.final
cdef class PhoneOutlook:
    cdef readonly int n_phones, n_states
    cdef const int[::1] first_state, states
    cdef void fill(self, ScoreCache cache, int row, float* losses, float* work) noexcept nogil
