"""The cheapest way to edit one sequence of symbols into another, with HTK's costs and ties."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport sqrt
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy


cdef struct Costs:
    int substitution
    int gap  # a deletion or an insertion


cdef void next_row(
    int symbol, const int[::1] hypothesis, Py_ssize_t n_columns, Costs costs,
    const int* above, int* row,
) noexcept nogil:
    # cost[i, j] = min(cost[i-1, j-1] + mismatch, cost[i-1, j] + gap, cost[i, j-1] + gap)
    cdef Py_ssize_t j
    cdef int diagonal, left = above[0] + costs.gap
    row[0] = left
    for j in range(1, n_columns):
        diagonal = above[j - 1] + (costs.substitution if symbol != hypothesis[j - 1] else 0)
        left = min(min(diagonal, above[j] + costs.gap), left + costs.gap)
        row[j] = left


def edit_script(
    const int[::1] reference, const int[::1] hypothesis, bint nist, Py_ssize_t block_cells=1 << 20,
    bint diagonal_first=False,
):
    """One letter per step: H a hit, S a substitution, D a deletion, I an insertion.

    The table of costs is cut into blocks of rows. Only the first row of each is kept, and the rest
    are computed again on the way back, so memory grows as m * sqrt(n) for n rows of m costs.
    """
    if reference is None or hypothesis is None:
        raise TypeError("both sequences must be arrays of C ints")
    cdef Py_ssize_t n = reference.shape[0], m = hypothesis.shape[0], width = m + 1
    if n + m > 1 << 27:
        raise ValueError("the sequences are so long that their costs would overflow")
    cdef Costs costs = Costs(4, 3) if nist else Costs(10, 7)
    cdef Py_ssize_t height = max(1, min(n, max(block_cells // width, <Py_ssize_t>sqrt(n))))
    cdef Py_ssize_t n_blocks = max(1, (n + height - 1) // height)
    cdef Py_ssize_t block, top, row, i = n, j = m, at = n + m
    cdef const int* here
    cdef bint same, by_diagonal, by_deletion
    script = bytearray(n + m)
    cdef char* letters = script
    cdef int* firsts = <int*>malloc((n_blocks + height + 1) * width * sizeof(int))
    if firsts == NULL:
        raise MemoryError()
    cdef int* table = firsts + n_blocks * width
    try:
        for row in range(width):
            firsts[row] = row * costs.gap
        for block in range(n_blocks - 1):
            with nogil:
                memcpy(table, firsts + block * width, width * sizeof(int))
                for row in range(height):
                    next_row(reference[block * height + row], hypothesis, width, costs,
                             table + (row % 2) * width, table + (1 - row % 2) * width)
                memcpy(firsts + (block + 1) * width, table + (height % 2) * width,
                       width * sizeof(int))
            PyErr_CheckSignals()
        for block in range(n_blocks - 1, -1, -1):
            top = block * height
            with nogil:
                memcpy(table, firsts + block * width, width * sizeof(int))
                for row in range(i - top):
                    next_row(reference[top + row], hypothesis, j + 1, costs,
                             table + row * width, table + (row + 1) * width)
                while i > top:
                    here = table + (i - top) * width + j
                    same = j > 0 and reference[i - 1] == hypothesis[j - 1]
                    by_diagonal = j > 0 and (
                        here[0] == here[-width - 1] + (0 if same else costs.substitution)
                    )
                    by_deletion = here[0] == here[-width] + costs.gap
                    at -= 1
                    # On a tie HTK prefers the diagonal to a deletion, but not with NIST's costs.
                    if by_diagonal and (diagonal_first or not (nist and by_deletion)):
                        letters[at] = c"H" if same else c"S"
                        i -= 1
                        j -= 1
                    elif by_deletion:
                        letters[at] = c"D"
                        i -= 1
                    else:
                        letters[at] = c"I"
                        j -= 1
            PyErr_CheckSignals()
    finally:
        free(firsts)
    return b"I" * j + bytes(script[at:])
