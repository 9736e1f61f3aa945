"""A state graph, laid out for the beam search.

Nodes become places: first the emitting ones, in groups of eight, and then the others. Most arcs are
self-loops or lead to the next place, and these are held as vectors. The rest are listed as exits.
Unmarked junctions are bypassed where that adds no arcs, so that a word's states form one chain.
"""

import numpy as np

from pyhmmk.kernels.checks import own, require

cimport cython
from libc.limits cimport INT_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.stdlib cimport qsort

from pyhmmk.kernels.graph cimport Node
from pyhmmk.kernels.simd cimport BLOCK, GROUP

RECORDED, BRANCHING, WORD_END = IS_RECORDED, IS_BRANCHING, IS_WORD_END

cdef enum:
    MOST_BYPASSED = 4  # ways into a junction


cdef struct Way:
    Exit exit
    int source  # a place


cdef struct Ways:
    int first, count  # of those that end at one node


cdef void* kept(list storage, size_t n_bytes) except NULL:
    """Zeros on a cache line, which last as long as the list."""
    cdef unsigned char[::1] memory = np.zeros(n_bytes + 64, np.uint8)
    storage.append(memory)
    return &memory[-<size_t>&memory[0] % 64]


cdef int better_first(const void* a, const void* b) noexcept nogil:
    cdef const Exit* first = <const Exit*>a
    cdef const Exit* second = <const Exit*>b
    if first.log_weight != second.log_weight:
        return -1 if first.log_weight > second.log_weight else 1
    return first.arc - second.arc


@cython.final
@cython.auto_pickle(False)
cdef class SearchGraph:
    """Threads share it.

    A branching node must be non-emitting, and entered only from non-emitting, recorded nodes.
    """

    def __cinit__(self, Graph graph not None, marks):
        cdef int n_nodes = graph.view.n_nodes
        require(n_nodes > 0, "the graph is empty")
        require(graph.n_states < INT_MAX // BLOCK, "the graph has too many states")
        cdef unsigned char[::1] mark = own(marks, np.uint8, (n_nodes,), "marks")
        mark[graph.view.end] |= IS_RECORDED
        self.graph, self.storage = graph, []
        cdef list scratch = []
        cdef Ways* into = <Ways*>kept(scratch, n_nodes * sizeof(Ways))
        cdef int* place_of = <int*>kept(scratch, n_nodes * sizeof(int))
        cdef int64_t n_ways = _number(self, &mark[0], into, place_of)
        require(n_ways < INT_MAX, "the graph has too many arcs")
        self.chains = <Chain*>kept(self.storage, self.n_groups * sizeof(Chain))
        self.places = <Place*>kept(self.storage, (self.n_places + 1) * sizeof(Place))
        self.start, self.end = place_of[graph.view.start], place_of[graph.view.end]
        cdef Way* ways = <Way*>kept(scratch, n_ways * sizeof(Way))
        _follow(graph, into, place_of, ways)
        cdef int n_exits = _chain(self, &mark[0], into, place_of, ways)
        self.exits = <Exit*>kept(self.storage, n_exits * sizeof(Exit))
        _list_exits(self, into, place_of, ways)


cdef int64_t _number(SearchGraph laid, const unsigned char* marks, Ways* into,
                     int* place_of) noexcept nogil:
    """Give each node its place, or -1 if it is bypassed, and count the ways into it."""
    cdef const Node* nodes = laid.graph.nodes
    cdef int n_nodes = laid.graph.view.n_nodes, node, arc, n_places = 0
    cdef int64_t n_ways = 0, count
    for arc in range(laid.graph.view.n_arcs):
        into[laid.graph.arcs[arc].source].first += 1  # for now, the arcs out of it
    for node in range(n_nodes):
        if nodes[node].state >= 0:
            place_of[node] = n_places
            n_places += 1
    laid.n_groups = (n_places + GROUP - 1) // GROUP
    n_places = laid.n_groups * GROUP
    for node in range(n_nodes):
        if nodes[node].state >= 0:
            continue
        count = _n_ways(laid.graph, node, into, place_of)
        into[node].count = min(count, INT_MAX)
        if (marks[node] or node == laid.graph.view.start or count > MOST_BYPASSED
                or count * into[node].first > count + into[node].first):
            place_of[node] = n_places
            n_places += 1
        else:
            place_of[node] = -1
    laid.n_places = n_places
    for node in range(n_nodes):
        count = _n_ways(laid.graph, node, into, place_of)
        into[node] = Ways(min(n_ways, INT_MAX), min(count, INT_MAX))
        n_ways += count
    return n_ways


cdef inline int64_t _n_ways(Graph graph, int node, const Ways* into,
                            const int* place_of) noexcept nogil:
    cdef int arc, source
    cdef int64_t count = 0
    for arc in range(graph.nodes[node].first_arc, graph.nodes[node + 1].first_arc):
        source = graph.arcs[arc].source
        count += into[source].count if place_of[source] < 0 else 1
    return count


cdef void _follow(Graph graph, const Ways* into, const int* place_of, Way* ways) noexcept nogil:
    """Fill in the ways, those into junctions first, since states may be entered from later ones."""
    cdef int node, arc, source, at, earlier, emits
    cdef Exit exit
    for emits in range(2):
        for node in range(graph.view.n_nodes):
            if (graph.nodes[node].state >= 0) != emits:
                continue
            at = into[node].first
            for arc in range(graph.nodes[node].first_arc, graph.nodes[node + 1].first_arc):
                source = graph.arcs[arc].source
                exit = Exit(graph.arcs[arc].log_weight, place_of[node], -1 if source == node else arc)
                if place_of[source] >= 0:
                    ways[at].exit, ways[at].source = exit, place_of[source]
                    at += 1
                    continue
                for earlier in range(into[source].first, into[source].first + into[source].count):
                    ways[at].exit, ways[at].source = exit, ways[earlier].source
                    ways[at].exit.log_weight += ways[earlier].exit.log_weight
                    at += 1


cdef int _chain(SearchGraph laid, const unsigned char* marks, const Ways* into, const int* place_of,
                Way* ways) noexcept nogil:
    """Move the ways that fit into the chains, giving them the source -1. Count the others."""
    cdef int node, at, place, source, lane, n_exits = 0, first_silent = laid.n_groups * GROUP
    cdef Chain* chain
    for place in range(first_silent):
        chain, lane = laid.chains + place // GROUP, place % GROUP
        chain.stay[lane] = chain.advance[lane] = -INFINITY
    for node in range(laid.graph.view.n_nodes):
        place = place_of[node]
        if place < 0:
            continue
        laid.places[place].marks = marks[node] | (IS_RECORDED if marks[node] else 0)
        laid.has_branches |= marks[node] & IS_BRANCHING != 0
        if place < first_silent:
            laid.chains[place // GROUP].offsets[place % GROUP] = laid.graph.nodes[node].state * BLOCK
        for at in range(into[node].first, into[node].first + into[node].count):
            source = ways[at].source
            if source < first_silent:
                chain, lane = laid.chains + source // GROUP, source % GROUP
                if ways[at].exit.arc < 0:
                    chain.stay[lane] = ways[at].exit.log_weight
                    ways[at].source = -1
                    continue
                if source + 1 == place < first_silent and not marks[node]:  # a record needs the arc
                    chain.advance[lane] = max(chain.advance[lane], ways[at].exit.log_weight)
                    chain.advancing |= 1 << lane
                    ways[at].source = -1
                    continue
                chain.exiting |= 1 << lane
            n_exits += 1
            if place < first_silent:
                laid.places[source].first_exit += 1
            else:
                laid.places[source].first_silent_exit += 1
    return n_exits


cdef void _list_exits(SearchGraph laid, const Ways* into, const int* place_of,
                      const Way* ways) noexcept nogil:
    """Sorting by weight lets a place stop at the first exit that falls out of the beam."""
    cdef Place* places = laid.places
    cdef int place, node, at, end = 0
    cdef int* slot
    for place in range(laid.n_places + 1):  # from counts to ends, which filling turns into starts
        places[place].first_exit += end
        places[place].first_silent_exit += places[place].first_exit
        end = places[place].first_silent_exit
    for node in range(laid.graph.view.n_nodes):
        for at in range(into[node].first, into[node].first + into[node].count):
            if place_of[node] >= 0 and ways[at].source >= 0:
                slot = (&places[ways[at].source].first_exit if laid.graph.nodes[node].state >= 0
                        else &places[ways[at].source].first_silent_exit)
                slot[0] -= 1
                laid.exits[slot[0]] = ways[at].exit
    for place in range(laid.n_places):
        at, end = places[place].first_silent_exit, places[place + 1].first_exit
        _sort(laid.exits + places[place].first_exit, at - places[place].first_exit)
        _sort(laid.exits + at, end - at)


cdef inline void _sort(Exit* exits, int count) noexcept nogil:
    if count > 1:
        qsort(exits, count, sizeof(Exit), better_first)
