cdef enum:
    PLAIN, HAMMING, UNIT


cdef class Tokens:
    cdef readonly Py_ssize_t n_tokens, n_features
    cdef const int[::1] starts, ids
    cdef const float[::1] values
    cdef bint has_values


cdef int search_for(str margin) except -1
cdef void best_path(
    const double* scores, Py_ssize_t n, int n_tags, const double* transitions,
    const int* reference, int search, double* lattice, int* path,
) noexcept nogil
cdef double lead(
    const double* scores, Py_ssize_t n, int n_tags, const double* transitions,
    const int* reference, const int* path,
) noexcept nogil
cdef double path_loss(
    const int* reference, const int* path, Py_ssize_t n, int search
) noexcept nogil
