cdef struct Arc:
    double log_weight
    int source
    int parameter  # index into the model set's flattened transition matrices, or -1


cdef struct Node:
    # Copies of the first two incoming arcs. Most nodes have no more, and then need no loop.
    double weight_0, weight_1
    int source_0, source_1
    int n_arcs
    int state  # -1 for a node that emits nothing
    int first_arc  # of the incoming arcs
    int frames_to_end  # the fewest further frames in which the end can be reached
    int reach_low  # after one more frame, paths in this node or a later one are at least here
    int reach_high  # ... and paths in this node or an earlier one at most here


cdef struct GraphView:
    const Node* nodes  # n_nodes + 1
    const Arc* arcs
    int n_nodes, n_arcs, start, end


cdef class Graph:
    cdef GraphView view
    cdef readonly int n_states, n_parameters
    cdef Node* nodes
    cdef Arc* arcs
    cdef int* arc_link
    cdef int* node_position
    cdef void measure(self, int* work) noexcept nogil
