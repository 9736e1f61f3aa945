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

cdef int SLACK = 4  # frames by which a visit to a node may move, and still be in a marked block


cdef struct Inflow:
    float weight
    int source


cdef struct Sum:  # of a node's arcs; a missing one has the weight 0
    Inflow first, second
    int node
    int scores  # its state, or -1; in a block's list, where that state's scores are
    int more, n_more  # where its further arcs are, and how many


cdef inline float inflow(const Sum* into, const Inflow* arcs, const float* row) noexcept nogil:
    cdef float total = (row[into.first.source] * into.first.weight
                        + row[into.second.source] * into.second.weight)
    cdef int arc
    for arc in range(into.more, into.more + into.n_more):
        total += row[arcs[arc].source] * arcs[arc].weight
    return total


cdef inline int64_t n_blocks(int64_t n_frames) noexcept:
    return (n_frames + BLOCK - 1) // BLOCK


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
    cdef const unsigned char* allowed

    def __cinit__(self, *_, bint is_loop=False, **__):
        self.is_loop = is_loop and not self.viterbi and self.beam <= WIDEST_SCALED_BEAM

    def __dealloc__(self):
        free(self.sums.data)
        free(self.inflows.data)
        free(self.probabilities.data)

    def occupy(self, Graph graph not None, const float[:, ::1] frames not None, within=None):
        """One sequence's log likelihood, its states' posteriors and its transition counts.

        The posteriors are three arrays: frames, in order; states; and values. A loop's search may
        be kept `within` what `visited` gave for the same graph and frames.
        """
        cdef unsigned char[::1] allowed = None
        if within is not None:
            allowed = table = np.zeros(n_blocks(frames.shape[0]) * graph.view.n_nodes + 1, np.uint8)
            table[within] = True
        self.check(graph, frames, None)
        if self.is_loop and graph is not self.laid_out:
            self.lay_out(graph)
        self.may_scale, self.allowed = self.is_loop, NULL if allowed is None else &allowed[0]
        try:
            score = self.list_steps(graph, frames)
        finally:
            self.may_scale = self.is_scaled = False
        self.occupied = graph if self.n_steps else None
        return score, *self.summed_steps(graph)

    def visited(self):
        """After `occupy`: the nodes that have a posterior in each block of frames, as one list."""
        cdef Graph graph = self.occupied
        require(graph is not None and not self.is_busy, "occupy must have found a path just before")
        cdef int64_t n_nodes = graph.view.n_nodes, last = self.cache.n_frames - 1, i, frame
        cdef const Step* step
        cdef unsigned char[::1] marks = np.zeros(n_blocks(last + 1) * n_nodes, np.uint8)
        for i in range(self.n_steps):
            step = <Step*>self.steps.data + i
            frame = step.n_consumed - 1
            marks[max(frame - SLACK, 0) // BLOCK * n_nodes + step.node] = True
            marks[min(frame + SLACK, last) // BLOCK * n_nodes + step.node] = True
        return np.flatnonzero(marks).astype(np.min_scalar_type(marks.shape[0]))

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
        cdef size_t n_nodes = graph.view.n_nodes, n_states = self.cache.scorer.n_states
        if not (reserve(&self.sums, 2 * n_nodes * sizeof(Sum) + n_states * sizeof(int))
                and reserve(&self.inflows, (graph.view.n_arcs + 1) * sizeof(Inflow))):
            raise MemoryError
        cdef Inflow* arcs = <Inflow*>self.inflows.data
        cdef Sum* into = <Sum*>self.sums.data
        cdef const Node* node
        cdef int arc, place, is_silent
        for arc in range(graph.view.n_arcs):
            arcs[arc] = Inflow(exp(graph.arcs[arc].log_weight), graph.arcs[arc].source)
        for is_silent in range(2):
            for place in range(graph.view.n_nodes):
                node = graph.nodes + place
                if (node.state < 0) == is_silent:
                    into.first = arcs[node.first_arc] if node.n_arcs > 0 else Inflow(0, 0)
                    into.second = arcs[node.first_arc + 1] if node.n_arcs > 1 else Inflow(0, 0)
                    into.node, into.scores = place, node.state
                    into.more, into.n_more = node.first_arc + 2, node.n_arcs - 2
                    into += 1
        self.laid_out = graph

    cdef bint forward(self, const GraphView* graph, double beam, bint keep,
                      double* score) noexcept nogil:
        self.is_scaled = self.may_scale and self.scaled_forward(graph, score)
        return self.is_scaled or Trellis.forward(self, graph, beam, keep, score)

    cdef bint scaled_forward(self, const GraphView* graph, double* score) noexcept nogil:
        """Returns False if logs are needed."""
        cdef Py_ssize_t n_frames = self.cache.n_frames, width = graph.n_nodes, t, rank
        if not reserve(&self.probabilities, (n_frames + 1) * width * sizeof(float)):
            return False
        cdef const Sum* sums = <Sum*>self.sums.data
        cdef const Inflow* arcs = <Inflow*>self.inflows.data
        cdef float* now = <float*>self.probabilities.data
        cdef const float* emitted
        cdef float[BLOCK] peaks
        cdef float value, best = 1, beam = exp(-self.beam), least_best = exp(self.beam - DEPTH)
        cdef float least, factor
        cdef int n_emitting = 0, n_chosen = 0
        memset(now, 0, width * sizeof(float))
        for rank in range(width):
            if sums[rank].scores < 0:
                now[sums[rank].node] = inflow(sums + rank, arcs, now) + (sums[rank].node == graph.start)
        sums, score[0] = sums + width, 0
        for t in range(n_frames):
            if t % BLOCK == 0:
                n_chosen = self.choose(t // BLOCK, &n_emitting, peaks)
            now, emitted, best = now + width, &self.cache.scores[0] + t % BLOCK, 0
            memset(now, 0, width * sizeof(float))
            for rank in range(n_emitting):
                value = inflow(sums + rank, arcs, now - width) * emitted[sums[rank].scores]
                best = value if value > best else best
                now[sums[rank].node] = value
            if not least_best < best < 1 / least_best:
                return False
            least, factor = best * beam if t + 1 < n_frames else 0, 1 / best
            for rank in range(n_emitting):
                value = now[sums[rank].node]
                now[sums[rank].node] = value * factor * (value > least)
            score[0] += peaks[t % BLOCK] + log(best)
            for rank in range(n_emitting, n_chosen):
                now[sums[rank].node] = inflow(sums + rank, arcs, now)
        score[0] += log(now[graph.end])
        return least_best < now[graph.end] * best < 1 / least_best

    cdef int choose(self, int64_t number, int* n_emitting, float* peaks) noexcept nogil:
        """List a block's nodes after all of them, and score their states. Returns their count."""
        cdef Py_ssize_t n_nodes = self.laid_out.view.n_nodes, rank
        cdef const Sum* sums = <Sum*>self.sums.data
        cdef Sum* chosen = <Sum*>self.sums.data + n_nodes
        cdef int* rows = <int*>(chosen + n_nodes)  # of each state's scores, counted from 1
        cdef int n_chosen = 0, n_rows = 0, state
        cdef int end = min(<int64_t>BLOCK, self.cache.n_frames - number * BLOCK)
        cdef const float* block = self.cache.block(number)
        memset(rows, 0, self.cache.scorer.n_states * sizeof(int))
        n_emitting[0] = 0
        for rank in range(n_nodes):
            if self.allowed and not self.allowed[number * n_nodes + sums[rank].node]:
                continue
            chosen[n_chosen], state = sums[rank], sums[rank].scores
            if state >= 0:
                if not rows[state]:
                    self.cache.scorer.score(state, block, 0, end, &self.cache.work[0],
                                            &self.cache.scores[<Py_ssize_t>n_rows * BLOCK])
                    n_rows += 1
                    rows[state] = n_rows
                chosen[n_chosen].scores = (rows[state] - 1) * BLOCK
                n_emitting[0] += 1
            n_chosen += 1
        self.cache.scorer.variant.exponentiate(&self.cache.scores[0], n_rows, peaks)
        return n_chosen

    cdef double share_out(self, const GraphView* graph, const Node* node, int t, double least_share,
                          double* shares) noexcept nogil:
        if not self.is_scaled:
            return Trellis.share_out(self, graph, node, t, least_share, shares)
        cdef const Inflow* arcs = <Inflow*>self.inflows.data + node.first_arc
        cdef const float* row = <float*>self.probabilities.data + <Py_ssize_t>t * graph.n_nodes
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
