"""State graphs: networks of HMMs expanded into flat arrays of nodes and arcs.

A network has junctions, joined by links that each hold one HMM or nothing. In its graph every
junction is a non-emitting node and every HMM state an emitting one. Entering an emitting node
consumes a frame. Nodes are ordered so that arcs into a non-emitting node come from earlier ones,
which lets one pass per frame settle all of them.
"""

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.kernels.checks import indices, own, ranges, require

cimport cython
from libc.limits cimport INT_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free

cdef enum:
    UNSEEN = -1
    OPEN = -2
    MOST_ARCS = 200_000_000


class SilentCycleError(InputError):
    """A loop that can be travelled without consuming a frame."""

    def __init__(self, junction):
        super().__init__(f"the network has a loop that consumes no frame, through node {junction}")
        self.junction = junction


@cython.final
@cython.auto_pickle(False)
cdef class Graph:
    """Made by `Topologies.expand`. It does not change, so threads share it."""

    def __init__(self):
        raise TypeError("graphs are made by Topologies.expand")

    def __dealloc__(self):
        free(self.nodes)
        free(self.arcs)
        free(self.arc_link)
        free(self.node_position)

    @property
    def n_nodes(self):
        return self.view.n_nodes

    @property
    def min_frames(self):
        """The length of the shortest sequence that fits, or None if no path reaches the end."""
        if self.view.n_nodes == 0 or self.nodes[self.view.start].frames_to_end == INT_MAX:
            return None
        return self.nodes[self.view.start].frames_to_end

    def arc_table(self):
        """A row per arc: source, target, target's state, its place in its HMM, link, parameter."""
        result = np.empty((self.view.n_arcs, 6), np.int32)
        cdef int[:, ::1] table = result
        cdef int node, arc
        for node in range(self.view.n_nodes):
            for arc in range(self.nodes[node].first_arc, self.nodes[node + 1].first_arc):
                table[arc, 0] = self.arcs[arc].source
                table[arc, 1] = node
                table[arc, 2] = self.nodes[node].state
                table[arc, 3] = self.node_position[node]
                table[arc, 4] = self.arc_link[arc]
                table[arc, 5] = self.arcs[arc].parameter
        return result

    cdef void measure(self, int* work) noexcept nogil:
        """Fill in each node's distance to the end and its reach. work holds 3 * n_nodes ints."""
        cdef Node* nodes = self.nodes
        cdef int n = self.view.n_nodes, node, arc, source, n_now = 1, n_next = 0, distance = 0
        cdef int* now = work
        cdef int* next = work + n
        cdef int* same_frame_high = work + 2 * n
        for node in range(n):
            nodes[node].frames_to_end = INT_MAX
            nodes[node].reach_low = n
            nodes[node].reach_high = -1
            same_frame_high[node] = node

        # Breadth first from the end, a frame at a time: emitting nodes wait for the next round.
        nodes[self.view.end].frames_to_end = 0
        now[0] = self.view.end
        while n_now or n_next:
            if n_now == 0:
                now, next = next, now
                n_now, n_next = n_next, 0
                distance += 1
            n_now -= 1
            node = now[n_now]
            for arc in range(nodes[node].first_arc, nodes[node + 1].first_arc):
                source = self.arcs[arc].source
                if nodes[source].frames_to_end == INT_MAX:
                    nodes[source].frames_to_end = distance
                    if nodes[source].state < 0:
                        now[n_now] = source
                        n_now += 1
                    else:
                        next[n_next] = source
                        n_next += 1

        for node in range(n - 1, -1, -1):
            for arc in range(nodes[node].first_arc, nodes[node + 1].first_arc):
                source = self.arcs[arc].source
                if nodes[node].state < 0:
                    same_frame_high[source] = max(same_frame_high[source], same_frame_high[node])
                else:
                    nodes[source].reach_low = min(nodes[source].reach_low, node)
                    nodes[source].reach_high = max(nodes[source].reach_high, same_frame_high[node])
        for node in range(1, n):
            nodes[node].reach_high = max(nodes[node].reach_high, nodes[node - 1].reach_high)
        for node in range(n - 2, -1, -1):
            nodes[node].reach_low = min(nodes[node].reach_low, nodes[node + 1].reach_low)


cdef struct Network:
    int n_junctions, n_links
    const int* sources
    const int* targets
    const int* hmms
    const double* log_weights
    int* first_link  # per junction: a link that ends there, or -1
    int* next_link  # per link: the next that ends at the same junction
    int* junction_node
    int* order  # of the junctions


@cython.final
@cython.auto_pickle(False)
cdef class Topologies:
    """The states and transitions of a set of HMMs, ready to be expanded into graphs.

    HMM h has the states `states[state_start[h]:state_start[h + 1]]`. With n of them, its
    (n + 2, n + 2) matrix begins at `log_transitions[transition_start[h]]`.
    """

    cdef const int[::1] state_start, states, transition_start
    cdef const double[::1] log_transitions
    cdef int n_states

    def __cinit__(self, state_start, states, transition_start, log_transitions):
        self.states = states = indices(states, -1, 0, INT_MAX, "states")
        self.state_start = ranges(state_start, len(states), "state_start")
        self.n_states = states.max(initial=-1) + 1
        self.log_transitions = own(log_transitions, np.float64, (-1,), "log_transitions")
        sizes = (np.diff(self.state_start).astype(np.int64) + 2) ** 2
        self.transition_start = starts = indices(
            transition_start, len(sizes), 0, INT_MAX, "transition_start"
        )
        n_parameters = self.log_transitions.shape[0]
        require((starts + sizes <= n_parameters).all(), "a transition matrix is out of range")
        require(n_parameters < INT_MAX, "too many transitions")

    @property
    def arrays(self):
        """Those that it was given, which cannot be written."""
        return (np.asarray(self.state_start), np.asarray(self.states),
                np.asarray(self.transition_start), np.asarray(self.log_transitions))

    def expand(self, int n_junctions, sources, targets, hmms, log_weights):
        """The graph of a network that runs from junction 0 to the last. An HMM of -1 is none."""
        cdef const int[::1] link_source = np.array(sources, np.int32)
        cdef const int[::1] link_target = np.array(targets, np.int32)
        cdef const int[::1] link_hmm = np.array(hmms, np.int32)
        cdef const double[::1] link_weight = np.array(log_weights, np.float64)
        cdef Py_ssize_t n_links = link_source.shape[0], link
        require(0 < n_links == link_target.shape[0] == link_hmm.shape[0] == link_weight.shape[0],
                "a network needs links, each with a source, a target, an HMM and a weight")
        cdef int64_t n_nodes = n_junctions, n_arcs = 0
        for link in range(n_links):
            if not (0 <= link_source[link] < n_junctions and 0 <= link_target[link] < n_junctions
                    and -1 <= link_hmm[link] < self.transition_start.shape[0]):
                raise ValueError(f"link {link} names a junction or an HMM that does not exist")
            n_nodes += self.size(link_hmm[link])
            n_arcs += self.count_arcs(link_hmm[link])
            if max(n_arcs, n_nodes) > MOST_ARCS:
                raise InputError(f"the network expands to more than {MOST_ARCS:,} arcs")

        cdef int[::1] work = np.empty(3 * n_nodes + n_links, np.int32)
        cdef Network network = Network(
            n_junctions, n_links, &link_source[0], &link_target[0], &link_hmm[0], &link_weight[0],
            &work[0], &work[3 * n_nodes], &work[n_junctions], &work[2 * n_junctions],
        )
        cdef int[::1] stack = np.empty(n_junctions, np.int32)
        cdef int looping = self.order_junctions(&network, &stack[0])
        if looping >= 0:
            raise SilentCycleError(looping)

        cdef Graph graph = Graph.__new__(Graph)
        graph.nodes = <Node*>calloc(n_nodes + 1, sizeof(Node))
        graph.arcs = <Arc*>calloc(n_arcs + 1, sizeof(Arc))
        graph.arc_link = <int*>calloc(n_arcs + 1, sizeof(int))
        graph.node_position = <int*>calloc(n_nodes, sizeof(int))
        if not (graph.nodes and graph.arcs and graph.arc_link and graph.node_position):
            raise MemoryError
        graph.n_states = self.n_states
        graph.n_parameters = self.log_transitions.shape[0]
        graph.view = GraphView(graph.nodes, graph.arcs, 0, 0, network.junction_node[0],
                               network.junction_node[n_junctions - 1])
        with nogil:
            self.lay_out(&network, graph)
            graph.measure(&work[0])
        return graph

    cdef inline int size(self, int hmm) noexcept nogil:
        return 0 if hmm < 0 else self.state_start[hmm + 1] - self.state_start[hmm]

    cdef inline int parameter(self, int hmm, int source, int target) noexcept nogil:
        """Where a transition is stored, or -1 if it cannot be taken. State 0 is the entry."""
        cdef int index = self.transition_start[hmm] + source * (self.size(hmm) + 2) + target
        return index if self.log_transitions[index] > -INFINITY else -1

    cdef int64_t count_arcs(self, int hmm) noexcept nogil:
        cdef int source, target, n = self.size(hmm)
        cdef int64_t n_arcs = 0
        if hmm < 0:
            return 1
        for source in range(n + 1):
            for target in range(1, n + 2):
                n_arcs += self.parameter(hmm, source, target) >= 0
        return n_arcs

    cdef int order_junctions(self, Network* network, int* stack) noexcept nogil:
        """Number the nodes, keeping the junctions' own order wherever silent links allow it.

        Returns a junction on a silent cycle, or -1.
        """
        cdef int junction, link, root, depth, hmm, n_done = 0, n_nodes = 0
        for junction in range(network.n_junctions):
            network.first_link[junction] = -1
            network.junction_node[junction] = UNSEEN
        for link in range(network.n_links - 1, -1, -1):
            network.next_link[link] = network.first_link[network.targets[link]]
            network.first_link[network.targets[link]] = link
        # Depth first over silent links, backwards. The stack holds the links being followed.
        for root in range(network.n_junctions):
            if network.junction_node[root] != UNSEEN:
                continue
            junction, link, depth = root, network.first_link[root], 0
            network.junction_node[root] = OPEN
            while depth >= 0:
                if link < 0:
                    network.junction_node[junction] = 0
                    network.order[n_done] = junction
                    n_done += 1
                    depth -= 1
                    if depth >= 0:
                        link = stack[depth]
                        junction = network.targets[link]
                    continue
                hmm = network.hmms[link]
                if hmm < 0 or self.parameter(hmm, 0, self.size(hmm) + 1) >= 0:
                    if network.junction_node[network.sources[link]] == OPEN:
                        return junction
                    if network.junction_node[network.sources[link]] == UNSEEN:
                        stack[depth] = link
                        depth += 1
                        junction = network.sources[link]
                        network.junction_node[junction] = OPEN
                        link = network.first_link[junction]
                        continue
                link = network.next_link[link]
        # The states of the links that end at a junction come just before it.
        for n_done in range(network.n_junctions):
            junction = network.order[n_done]
            link = network.first_link[junction]
            while link >= 0:
                n_nodes += self.size(network.hmms[link])
                link = network.next_link[link]
            network.junction_node[junction] = n_nodes
            n_nodes += 1
        return -1

    cdef void lay_out(self, const Network* network, Graph graph) noexcept nogil:
        cdef int rank, junction, link, hmm, position, first_node, link_node
        for rank in range(network.n_junctions):
            junction = network.order[rank]
            first_node = graph.view.n_nodes
            link = network.first_link[junction]
            while link >= 0:
                hmm, link_node = network.hmms[link], graph.view.n_nodes
                for position in range(1, self.size(hmm) + 1):
                    add_node(graph, self.states[self.state_start[hmm] + position - 1], position)
                    self.add_arcs_into(network, graph, link, link_node, position)
                link = network.next_link[link]
            add_node(graph, -1, 0)
            link = network.first_link[junction]
            while link >= 0:
                hmm = network.hmms[link]
                if hmm < 0:
                    add_arc(graph, network.junction_node[network.sources[link]],
                            network.log_weights[link], -1, link)
                else:
                    self.add_arcs_into(network, graph, link, first_node, self.size(hmm) + 1)
                first_node += self.size(hmm)
                link = network.next_link[link]
        graph.nodes[graph.view.n_nodes].first_arc = graph.view.n_arcs

    cdef void add_arcs_into(self, const Network* network, Graph graph, int link, int link_node,
                            int position) noexcept nogil:
        """The arcs to one state of a link's HMM, whose first emitting state is at link_node."""
        cdef int hmm = network.hmms[link], source
        cdef int parameter = self.parameter(hmm, 0, position)
        if parameter >= 0:
            add_arc(graph, network.junction_node[network.sources[link]],
                    self.log_transitions[parameter] + network.log_weights[link], parameter, link)
        for source in range(1, self.size(hmm) + 1):
            parameter = self.parameter(hmm, source, position)
            if parameter >= 0:
                add_arc(graph, link_node + source - 1, self.log_transitions[parameter], parameter,
                        link)


cdef inline void add_node(Graph graph, int state, int position) noexcept nogil:
    graph.nodes[graph.view.n_nodes].weight_0 = -INFINITY
    graph.nodes[graph.view.n_nodes].state = state
    graph.nodes[graph.view.n_nodes].first_arc = graph.view.n_arcs
    graph.node_position[graph.view.n_nodes] = position
    graph.view.n_nodes += 1


cdef inline void add_arc(Graph graph, int source, double log_weight, int parameter,
                         int link) noexcept nogil:
    """An arc into the node that was added last."""
    cdef Node* node = &graph.nodes[graph.view.n_nodes - 1]
    if node.n_arcs == 0:
        node.source_0, node.weight_0 = source, log_weight
    elif node.n_arcs == 1:
        node.source_1, node.weight_1 = source, log_weight
    node.n_arcs += 1
    graph.arcs[graph.view.n_arcs] = Arc(log_weight, source, parameter)
    graph.arc_link[graph.view.n_arcs] = link
    graph.view.n_arcs += 1
