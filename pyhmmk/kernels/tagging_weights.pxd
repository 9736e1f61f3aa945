from pyhmmk.kernels.tagging cimport Tokens


cdef struct Cell:
    double value, lag
    int tag


cdef struct Row:
    void* data  # `size` cells; or, if `size` is DENSE, every tag's value and then every tag's lag
    int size


cdef class SparseWeights:
    cdef readonly Py_ssize_t n_rows
    cdef readonly int n_tags
    cdef Row* rows
    cdef list slabs
    cdef unsigned char* unused  # the `room` bytes that are left in the last slab
    cdef Py_ssize_t room, n_taken
    cdef void* spare[16]  # by size, chains of the lists that rows have outgrown

    cdef void* taken(self, Py_ssize_t size) except NULL nogil
    cdef void score(self, Tokens tokens, Py_ssize_t first, Py_ssize_t n, double* out) noexcept nogil
    cdef int add(
        self, const int* ids, const float* values, Py_ssize_t n, const Cell* steps, int n_steps
    ) except -1 nogil
    cdef Cell* cell(self, Row* row, int tag) except? NULL nogil
    cdef int gather(self, Py_ssize_t row, Cell* cells) noexcept nogil


cdef Cell[::1] scratch(int n)
