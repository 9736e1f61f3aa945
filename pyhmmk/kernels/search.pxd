from libc.stdint cimport int64_t, uint64_t

from pyhmmk.kernels.buffer cimport Buffer
from pyhmmk.kernels.scoring cimport ScoreCache
from pyhmmk.kernels.search_graph cimport Place
from pyhmmk.kernels.simd cimport GROUP, Sweep, Tokens

cdef extern from * nogil:
    int lowest_bit "__builtin_ctzll"(uint64_t)
    int n_bits "__builtin_popcountll"(uint64_t)


cdef struct Token:
    double score
    uint64_t trail  # its latest record, and the arc that it came by; one word, so one store


cdef inline uint64_t trail(int record, int arc) noexcept nogil:
    return <uint64_t><unsigned int>arc << 32 | <unsigned int>record


cdef inline int record_of(Token token) noexcept nogil:
    return <int>token.trail


cdef inline int arc_of(Token token) noexcept nogil:
    return <int>(token.trail >> 32)


cdef struct Record:
    double score
    int previous
    int arc
    int frame  # frames consumed before the node's own
    int history  # in a prefix tree, the state of the n-gram


cdef struct Progress:
    int n_frames, n_records, n_branches
    int end_record  # -1 unless a path ends with the latest frame
    int64_t n_active, collect_at


cdef inline double* score_at(Tokens* tokens, unsigned int place) noexcept nogil:
    return &tokens[place // GROUP].scores[place % GROUP]


cdef inline uint64_t* trail_at(Tokens* tokens, unsigned int place) noexcept nogil:
    return &tokens[place // GROUP].trails[place % GROUP]


cdef class Search:
    cdef ScoreCache cache
    cdef double beam, word_beam
    cdef int max_active, n_groups
    cdef int row  # of the cache's frames, that is being searched
    cdef bint is_finished, is_busy  # it stays busy if memory runs out
    cdef object waiting  # frames short of a block: how a score is rounded depends on its block
    cdef const Place* places  # NULL if no emitting node is marked
    cdef uint64_t sampled_groups  # of each 64, for the histogram of scores
    cdef Progress done
    cdef Sweep sweep
    cdef Buffer record_buffer, branch_buffer, number_buffer

    cdef end(self)
    cdef void drop_tokens(self) noexcept
    cdef int best_place(self) noexcept
    cdef int best_record(self) noexcept
    cdef path_to(self, int record)
    cdef records(self)
    cdef search(self, const float[:, ::1] frames)
    cdef bint step(self, int row) noexcept nogil
    cdef bint leave(self) noexcept nogil
    cdef bint record(self, Token* token, int history=*) noexcept nogil
    cdef bint emit(self, int row) noexcept nogil
    cdef bint prepare_lanes(self, int group, unsigned int lanes) noexcept nogil
    cdef double crowded_cutoff(self) noexcept nogil
    cdef bint collect(self) noexcept nogil
