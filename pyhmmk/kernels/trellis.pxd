from libc.stdint cimport int64_t

from pyhmmk.kernels.accumulation cimport Accumulator
from pyhmmk.kernels.buffer cimport Buffer
from pyhmmk.kernels.graph cimport Graph, GraphView, Node
from pyhmmk.kernels.scoring cimport ScoreCache


cdef struct Row:
    int64_t offset  # of node `low` in the store
    int low
    int size
    double best


cdef struct Mass:
    double whole
    double kept


cdef struct Step:
    double posterior
    int n_consumed  # frames, once the arc has been taken
    int arc
    int node  # the arc's target


cdef class Trellis:
    cdef ScoreCache cache
    cdef bint viterbi, is_busy
    cdef double beam, chain_floor, least_posterior
    cdef int min_frames
    cdef Buffer store, rows, pair, shares, steps, marks
    cdef int64_t n_steps

    cdef double list_steps(self, Graph graph, const float[:, ::1] frames) except? -1
    cdef check(self, Graph graph, const float[:, ::1] frames, Accumulator accumulator)
    cdef bint forward(self, const GraphView* graph, double beam, bint keep,
                      double* score) noexcept nogil
    cdef bint keep_row(self, int t, const double* scores, int low, int high,
                       double best) noexcept nogil
    cdef bint backward(self, const GraphView* graph) noexcept nogil
    cdef double share_out(self, const GraphView* graph, const Node* node, int t, double least_share,
                          double* shares) noexcept nogil
    cdef bint widen(self, const GraphView* graph, double* score) noexcept nogil
    cdef double strain(self) noexcept nogil
    cdef bint trim_chain(self, const GraphView* graph) noexcept nogil
    cdef void accumulate(self, const GraphView* graph, Accumulator accumulator,
                         double weight) noexcept nogil
