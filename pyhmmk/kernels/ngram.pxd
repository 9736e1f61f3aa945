cdef struct Step:
    double log_probability
    int state


cdef class Trie:
    cdef readonly int n_words, n_nodes
    cdef const int[::1] last_words, first_child, suffixes
    cdef const float[::1] log_probabilities, backoffs
    cdef int child(self, int node, int word) noexcept nogil
    cdef Step step(self, int state, int word) noexcept nogil
