"""The trellis for sequence training: posteriors as lists, and their derivatives.

In a loop of all phones nearly every node is alive at every frame, so logs would cost more than
scoring does. There the forward pass multiplies float32 probabilities instead, and scales each row
so that its best is 1. It gives way to logs if anything inside the beam could have underflowed.
"""

import numpy as np

from pyhmmk.kernels.checks import indices, own, require

cimport cython
from libc.math cimport exp, log
from libc.stdint cimport int64_t
from libc.stdlib cimport free
from libc.string cimport memset

from pyhmmk.kernels.accumulation cimport Accumulator
from pyhmmk.kernels.buffer cimport Buffer, reserve
from pyhmmk.kernels.graph cimport Graph, GraphView, Node
from pyhmmk.kernels.scoring cimport Scorer
from pyhmmk.kernels.simd cimport BLOCK
from pyhmmk.kernels.trellis cimport Mass, Step, Trellis

cdef double DEPTH = 70  # nats below 1 to which float32 and its exp are safe
cdef double WIDEST_SCALED_BEAM = 40

cdef enum:
    CHUNK = 16  # rows are padded to a multiple, so that the compiler makes vector code for them


cdef struct Inflow:
    float weight
    int source


cdef struct Sum:  # of a node's arcs; a missing one has the weight 0
    Inflow first, second
    int node, scores
    int more, n_more  # where its further arcs are, and how many


cdef inline float inflow(const Sum* into, const Inflow* arcs, const float* row) noexcept nogil:
    cdef float total = (row[into.first.source] * into.first.weight
                        + row[into.second.source] * into.second.weight)
    cdef int arc
    for arc in range(into.more, into.more + into.n_more):
        total += row[arcs[arc].source] * arcs[arc].weight
    return total


cdef inline void rescale(float* row, Py_ssize_t width, float factor, float least) noexcept nogil:
    cdef Py_ssize_t chunk
    cdef int lane
    for chunk in range(width // CHUNK):
        for lane in range(CHUNK):
            row[lane] = (row[lane] if row[lane] > least else <float>0) * factor
        row += CHUNK


@cython.final
@cython.auto_pickle(False)
cdef class BoostedScorer(Scorer):
    """Another's scores times `scale`, less `boost` for the states of each frame's right phone.

    A frame has the number of that phone after its values.
    """

    cdef Scorer inner
    cdef const int[::1] phones
    cdef float scale, boost

    def __init__(self, Scorer inner not None, state_phones, float scale, float boost):
        require(self.inner is None and inner.n_states > 0, "a scorer is initialised only once")
        self.phones = indices(state_phones, inner.n_states, -1, 1 << 24, "state_phones")
        self.inner, self.scale, self.boost = inner, scale, boost
        self.n_states, self.width, self.work_size = inner.n_states, inner.width + 1, inner.work_size

    cdef void score(self, int state, const float* block, int begin, int end, float* work,
                    float* out) noexcept nogil:
        cdef float[BLOCK] boosts
        cdef float phone = self.phones[state], scale = self.scale, boost = self.boost
        cdef int t
        self.inner.score(state, block, begin, end, work, out)
        block += <Py_ssize_t>self.inner.width * BLOCK
        for t in range(BLOCK):
            boosts[t] = boost if block[t] == phone else 0
        for t in range(BLOCK):
            out[t] = scale * out[t] - boosts[t]


@cython.final
@cython.auto_pickle(False)
cdef class RivalTrellis(Trellis):
    """`is_loop` says that most nodes of its graphs will be alive."""

    cdef bint is_loop, may_scale, is_scaled
    cdef Graph occupied, laid_out
    cdef Buffer sums, inflows, probabilities
    cdef Py_ssize_t n_emitting, width

    def __cinit__(self, *_, bint is_loop=False, **__):
        self.is_loop = is_loop and not self.viterbi and self.beam <= WIDEST_SCALED_BEAM

    def __dealloc__(self):
        free(self.sums.data)
        free(self.inflows.data)
        free(self.probabilities.data)

    def occupy(self, Graph graph not None, const float[:, ::1] frames not None):
        """One sequence's log likelihood, its states' posteriors and its transition counts.

        The posteriors are three arrays: frames, in order; states; and values.
        """
        self.check(graph, frames, None)
        if self.is_loop and graph is not self.laid_out:
            self.lay_out(graph)
        self.may_scale = self.is_loop
        try:
            score = self.list_steps(graph, frames)
        finally:
            self.may_scale = self.is_scaled = False
        self.occupied = graph if self.n_steps else None
        return score, *self.summed_steps(graph)

    def expect(self, state_phones, phones, rewards, double entry_reward):
        """After `occupy`: the expected reward of a path, and its gradient in the same two forms.

        A path earns rewards[t] if its state at t is of phones[t], and `entry_reward` for each HMM
        that it enters. The gradient, with respect to a score or a log transition, is the posterior
        times how much more than the average the paths through it earn.
        """
        cdef Py_ssize_t n_frames = self.cache.n_frames
        cdef const int[::1] of_state = own(
            state_phones, np.int32, (self.cache.scorer.n_states,), "state_phones"
        )
        cdef const int[::1] right = own(phones, np.int32, (n_frames,), "phones")
        cdef const double[::1] earned = own(rewards, np.float64, (n_frames,), "rewards")
        cdef Graph graph = self.occupied
        require(graph is not None and not self.is_busy and n_frames == self.cache.n_frames,
                "occupy must have found a path just before")
        if not (reserve(&self.pair, 4 * <size_t>graph.view.n_nodes * sizeof(double))
                and reserve(&self.shares, 2 * self.n_steps * sizeof(double))):
            raise MemoryError
        cdef double expected
        self.occupied, self.is_busy = None, True
        with nogil:
            expected = self.differentiate(&graph.view, &of_state[0], &right[0], &earned[0],
                                          entry_reward)
        self.is_busy = False
        return expected, *self.summed_steps(graph)

    cdef check(self, Graph graph, const float[:, ::1] frames, Accumulator accumulator):
        Trellis.check(self, graph, frames, accumulator)
        self.occupied = None

    cdef lay_out(self, Graph graph):
        """The graph's weights as probabilities, and its nodes with those that emit first."""
        self.laid_out = None
        if not (reserve(&self.sums, graph.view.n_nodes * sizeof(Sum))
                and reserve(&self.inflows, (graph.view.n_arcs + 1) * sizeof(Inflow))):
            raise MemoryError
        cdef Inflow* arcs = <Inflow*>self.inflows.data
        cdef Sum* into = <Sum*>self.sums.data
        cdef const Node* node
        cdef int arc, place, is_silent
        for arc in range(graph.view.n_arcs):
            arcs[arc] = Inflow(exp(graph.arcs[arc].log_weight), graph.arcs[arc].source)
        for is_silent in range(2):
            self.n_emitting = into - <Sum*>self.sums.data
            for place in range(graph.view.n_nodes):
                node = graph.nodes + place
                if (node.state < 0) == is_silent:
                    into.first = arcs[node.first_arc] if node.n_arcs > 0 else Inflow(0, 0)
                    into.second = arcs[node.first_arc + 1] if node.n_arcs > 1 else Inflow(0, 0)
                    into.node, into.scores = place, node.state * BLOCK
                    into.more, into.n_more = node.first_arc + 2, node.n_arcs - 2
                    into += 1
        self.width = (graph.view.n_nodes + CHUNK - 1) // CHUNK * CHUNK
        self.laid_out = graph

    cdef bint forward(self, const GraphView* graph, double beam, bint keep,
                      double* score) noexcept nogil:
        self.is_scaled = self.may_scale and self.scaled_forward(graph, score)
        return self.is_scaled or Trellis.forward(self, graph, beam, keep, score)

    cdef bint scaled_forward(self, const GraphView* graph, double* score) noexcept nogil:
        """Returns False if logs are needed."""
        cdef Py_ssize_t n_frames = self.cache.n_frames, width = self.width, t, place
        if not reserve(&self.probabilities, (n_frames + 1) * width * sizeof(float)):
            return False
        cdef const Sum* sums = <Sum*>self.sums.data
        cdef const Inflow* arcs = <Inflow*>self.inflows.data
        cdef float* now = <float*>self.probabilities.data
        cdef float* emitted = &self.cache.scores[0]
        cdef float[BLOCK] peaks
        cdef float value, best = 1, beam = exp(-self.beam), least_best = exp(self.beam - DEPTH)
        cdef int state, n_states = self.cache.scorer.n_states
        memset(now, 0, width * sizeof(float))
        for place in range(self.n_emitting, graph.n_nodes):
            now[sums[place].node] = inflow(sums + place, arcs, now) + (sums[place].node == graph.start)
        score[0] = 0
        for t in range(n_frames):
            if t % BLOCK == 0:
                for state in range(n_states):
                    self.cache.fill(state, t)
                self.cache.scorer.variant.exponentiate(emitted, n_states, peaks)
            now += width
            memset(now, 0, width * sizeof(float))
            best = 0
            for place in range(self.n_emitting):
                value = inflow(sums + place, arcs, now - width) * emitted[sums[place].scores + t % BLOCK]
                best = value if value > best else best
                now[sums[place].node] = value
            if not least_best < best < 1 / least_best:
                return False
            rescale(now, width, 1 / best, best * beam if t + 1 < n_frames else 0)
            score[0] += peaks[t % BLOCK] + log(best)
            for place in range(self.n_emitting, graph.n_nodes):
                now[sums[place].node] = inflow(sums + place, arcs, now)
        score[0] += log(now[graph.end])
        return least_best < now[graph.end] * best < 1 / least_best

    cdef double share_out(self, const GraphView* graph, const Node* node, int t, double least_share,
                          double* shares) noexcept nogil:
        if not self.is_scaled:
            return Trellis.share_out(self, graph, node, t, least_share, shares)
        cdef const Inflow* arcs = <Inflow*>self.inflows.data + node.first_arc
        cdef const float* row = <float*>self.probabilities.data + t * self.width
        cdef double peak = 0, total = 0
        cdef int rank
        for rank in range(node.n_arcs):
            shares[rank] = row[arcs[rank].source] * arcs[rank].weight
            peak = max(peak, shares[rank])
        for rank in range(node.n_arcs):
            shares[rank] *= shares[rank] >= peak * min(least_share, 1)
            total += shares[rank]
        return total

    cdef tuple summed_steps(self, Graph graph):
        cells = np.empty(self.n_steps, np.int32), np.empty(self.n_steps, np.int32), np.empty(self.n_steps)
        transition_counts = np.zeros(graph.n_parameters)
        cdef int[::1] frames = cells[0], states = cells[1]
        cdef double[::1] values = cells[2], counts = transition_counts
        cdef int64_t[::1] latest = np.full(self.cache.scorer.n_states, -1)  # cell of each state
        cdef const Step* step
        cdef int64_t i, n_cells = 0
        cdef int state
        for i in range(values.shape[0] - 1, -1, -1):
            step = <Step*>self.steps.data + i
            if graph.arcs[step.arc].parameter >= 0:
                counts[graph.arcs[step.arc].parameter] += step.posterior
            state = graph.nodes[step.node].state
            if state >= 0:
                if latest[state] < 0 or frames[latest[state]] != step.n_consumed - 1:
                    frames[n_cells], states[n_cells], values[n_cells] = step.n_consumed - 1, state, 0
                    latest[state] = n_cells
                    n_cells += 1
                values[latest[state]] += step.posterior
        return tuple([column[:n_cells] for column in cells]), transition_counts

    cdef double differentiate(self, const GraphView* graph, const int* state_phones,
                              const int* phones, const double* rewards,
                              double entry_reward) noexcept nogil:
        """Multiply each step's posterior by its paths' mean reward less the overall mean.

        Two sweeps carry, for each node, its posterior and the reward so far or still to come.
        """
        cdef Py_ssize_t n_nodes = graph.n_nodes
        cdef Mass* rows = <Mass*>self.pair.data  # even frames, then odd ones
        cdef double* earned = <double*>self.shares.data
        cdef double* so_far = earned + self.n_steps
        cdef Step* step
        cdef Mass* current = NULL
        cdef Mass* target
        cdef Mass* source
        cdef int64_t i
        cdef int t, state, origin
        cdef double to_come = 0
        rows[graph.start] = Mass(1, 0)
        for i in range(self.n_steps - 1, -1, -1):
            step = <Step*>self.steps.data + i
            t, state, origin = step.n_consumed, graph.nodes[step.node].state, graph.arcs[step.arc].source
            target = rows + (t & 1) * n_nodes + step.node
            source = rows + ((t - (state >= 0)) & 1) * n_nodes + origin
            if target != current:
                current = target
                current[0] = Mass(0, 0)
            earned[i] = 0
            if state >= 0:
                earned[i] = rewards[t - 1] * (state_phones[state] == phones[t - 1])
                earned[i] += entry_reward * (graph.nodes[origin].state < 0)
            so_far[i] = source.kept / source.whole + earned[i]
            current.whole += step.posterior
            current.kept += step.posterior * so_far[i]
        cdef double expected = current.kept / current.whole

        memset(rows, 0, 2 * n_nodes * sizeof(Mass))
        current = NULL
        for i in range(self.n_steps):
            step = <Step*>self.steps.data + i
            t, state, origin = step.n_consumed, graph.nodes[step.node].state, graph.arcs[step.arc].source
            target = rows + (t & 1) * n_nodes + step.node
            source = rows + ((t - (state >= 0)) & 1) * n_nodes + origin
            if target != current:
                current = target
                to_come = current.kept / current.whole if current.whole > 0 else 0
                current[0] = Mass(0, 0)
            source.whole += step.posterior
            source.kept += step.posterior * (earned[i] + to_come)
            step.posterior *= so_far[i] + to_come - expected
        return expected
