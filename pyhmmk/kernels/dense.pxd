cdef void best_moves(
    Py_ssize_t n, const double* row, const double* moves, Py_ssize_t stride, double* out
) noexcept nogil
