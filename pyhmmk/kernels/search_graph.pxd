from pyhmmk.kernels.graph cimport Graph
from pyhmmk.kernels.simd cimport Chain

cdef enum:
    IS_RECORDED = 1
    IS_BRANCHING = 2
    IS_WORD_END = 4


cdef struct Exit:
    double log_weight
    int target  # a place
    int arc  # the last one on the way, by its number in the graph


cdef struct Place:
    int first_exit  # to emitting nodes, best first
    int first_silent_exit  # to the others, best first, up to the next place's first_exit
    int marks


cdef class SearchGraph:
    cdef readonly Graph graph
    cdef int n_groups, n_places, start, end
    cdef bint has_branches
    cdef Chain* chains
    cdef Place* places
    cdef Exit* exits
    cdef list storage


cdef void* kept(list storage, size_t n_bytes) except NULL
