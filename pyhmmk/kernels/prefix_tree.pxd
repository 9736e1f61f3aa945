cimport cython
from libc.stdint cimport int64_t, uint64_t

from pyhmmk.kernels.buffer cimport Buffer
from pyhmmk.kernels.ngram cimport Trie

cdef enum:  # in place of a word of the n-gram
    IS_PAUSE = -1
    IS_OPENING = -2  # also a state, in which only such a leaf may come
    IS_CLOSING = -3  # likewise

cdef enum Kind:
    IN_WORD = 1  # an HMM, for the phone of a branch
    LAST_PHONE  # an HMM, for the last phone of a word whose n-gram has been counted
    TAIL  # an HMM, such as sp, that the phones on its two sides look past
    PHONE  # a junction, before the HMMs of a branch's phone
    WORD  # a junction, before the HMMs of a word's last phone
    BOUNDARY  # a junction, between words
    END
    HISTORY


cdef struct Node:
    uint64_t key
    double score  # of a junction's best token at `slot`, which is then a time
    int slot
    int first_link, n_links  # -1 until a token leaves it
    float ahead  # the look-ahead that its tokens carry
    int history
    int branch  # or, from WORD to BOUNDARY, the last phone
    int left, hmm, tail
    int group  # the HMM that its next phones choose as right contexts
    char kind, pauses  # which next phones count: -1 all, 1 only quiet ones, 0 the others


cdef struct Link:
    float log_weight
    int target  # a node; until it is first taken, minus that node's kind
    int history
    int what  # a leaf for WORD, a branch for PHONE, an HMM, or else the target's `pauses`
    int phone  # that starts beyond it, if it leads to a PHONE; or 0


cdef struct Key:
    unsigned int half  # the upper one
    int number  # of the node, from 1


cdef struct Ahead:
    float score  # the best of any word beyond a branch
    int history  # the longest that lists one


@cython.final
cdef class PrefixTree:
    cdef Trie trie
    cdef const int[::1] phones, first_child, first_leaf, end_leaf, n_ending
    cdef const int[::1] words, tails, word_start, word_leaves, contexts
    cdef const double[::1] leaf_weights
    cdef const int[:, :, ::1] hmms
    cdef float[::1] unigram_aheads
    cdef double scale
    cdef int n_roots, first_quiet, first_pause, first_state, last_word, n_hmms
    cdef bint crosses_words


@cython.final
cdef class Expansion:
    cdef PrefixTree tree
    cdef Buffer node_buffer, link_buffer, history_buffer, entry_buffer, ahead_buffer
    cdef dict storage
    cdef list table_storage
    cdef Key* table
    cdef unsigned int n_keys, table_size
    cdef int n_nodes, n_links, n_histories, n_entries, clock
    cdef bint is_taken

    cdef int64_t n_bytes(self) noexcept nogil
    cdef int renew(self, Node* kept, int* numbers, int n_kept) except -1 nogil
    cdef int start(self) except -1 nogil
    cdef int state_of(self, int history) noexcept nogil
    cdef int target(self, int source, int number) except -1 nogil
    cdef int expand(self, int number) except -1 nogil
    cdef int find(self, Node node) except -1 nogil
    cdef int add(self, Node node) except -1 nogil
    cdef inline Key* place_of(self, uint64_t key) noexcept nogil
    cdef int widen_table(self) except -1 with gil
    cdef inline void* room(self, Buffer* buffer, size_t count, size_t size) except NULL nogil
    cdef int grow(self, Buffer* buffer, size_t size) except -1 with gil
    cdef double end_score(self, int history) noexcept nogil
    cdef int history_of(self, int state) except -1 nogil
    cdef int add_entries(self, int word, double score) except -1 nogil
    cdef Ahead ahead(self, int history, int branch) noexcept nogil
    cdef Ahead listed(self, int number, int branch) noexcept nogil
    cdef int link(self, Link link, int first_alike) except -1 nogil
    cdef int link_words(self, const Node* node) except -1 nogil
