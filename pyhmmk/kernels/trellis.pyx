"""The forward and Viterbi passes over a state graph, and the posteriors of its arcs.

The forward pass works in the log domain, where nothing underflows. Row t holds the score of each
node after t frames, for the band of nodes that are still alive:

    alpha[t, j] = combine over arcs i -> j of (alpha[t - 1, i] + w) + score[t, j]   j emits
    alpha[t, j] = combine over arcs i -> j of (alpha[t, i] + w)                     j does not

There is no beta. The backward pass starts with probability 1 at the end node, and shares each
node's posterior among its incoming arcs in proportion to exp(alpha + w); for Viterbi the best arc
takes all. That gives the same posteriors, and visits only the few nodes that have any.
"""

import numpy as np

from pyhmmk.kernels.checks import indices, own, require

cimport cython
from libc.limits cimport INT_MAX
from libc.math cimport INFINITY, exp, expf, fabs, log1p
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from pyhmmk.kernels.accumulation cimport Accumulator
from pyhmmk.kernels.buffer cimport reserve
from pyhmmk.kernels.graph cimport Arc, Graph, GraphView, Node
from pyhmmk.kernels.scoring cimport ScoreCache, Scorer
from pyhmmk.kernels.simd cimport BLOCK

cdef extern from * nogil:
    int leading_zeros "__builtin_clzll"(uint64_t bits)

# An arc with a smaller posterior leaves it to the other arcs into the same node, so none is lost.
# In long graphs very many arcs can be near the limit, so there it is lower.
cdef double LEAST_POSTERIOR = 1e-6, LEAST_POSTERIOR_IF_LONG = 1e-9
cdef int LONG_GRAPH_NODES = 32

# log(1 + exp(-gap)) as a cubic on each sixteenth of a nat, to 5e-9; libm takes five times as long.
cdef enum:
    STEPS_PER_NAT = 16
    N_STEPS = 24 * STEPS_PER_NAT
cdef double[N_STEPS + 1][4] SOFTPLUS
cdef double LAST_STEP = N_STEPS  # a variable: GCC would branch on a constant, and mispredict


cdef void tabulate_softplus() noexcept:
    cdef double step = 1.0 / STEPS_PER_NAT, gap, p
    cdef int i
    for i in range(N_STEPS):
        gap = (i + 0.5) * step
        p = 1 / (1 + exp(gap))
        SOFTPLUS[i][0] = log1p(exp(-gap))
        SOFTPLUS[i][1] = -p * step
        SOFTPLUS[i][2] = p * (1 - p) * step * step / 2
        SOFTPLUS[i][3] = -p * (1 - p) * (1 - 2 * p) * step * step * step / 6


tabulate_softplus()


cdef inline double log_add(double a, double b) noexcept nogil:
    cdef double steps = fabs(a - b) * <double>STEPS_PER_NAT
    steps = steps if steps < LAST_STEP else LAST_STEP  # NaN too, from two -inf
    cdef int i = <int>steps
    cdef double x = steps - i - 0.5
    cdef const double* c = SOFTPLUS[i]
    return (a if a > b else b) + (c[0] + x * c[1]) + x * x * (c[2] + x * c[3])


cdef inline double arriving(const Arc* arc, const double* store, Row row) noexcept nogil:
    cdef unsigned int place = arc.source - row.low
    return store[row.offset + place] + arc.log_weight if place < <unsigned int>row.size else -INFINITY


cdef inline void flip(uint64_t* marks, int node) noexcept nogil:
    marks[node >> 6] ^= <uint64_t>1 << (node & 63)


cdef inline double combine(double total, double other, const bint viterbi) noexcept nogil:
    if viterbi:
        return other if other > total else total
    return log_add(total, other) if other > -INFINITY else total


cdef double gather_rest(const GraphView* graph, const Node* node, const double* row, double total,
                        bint viterbi) noexcept nogil:
    cdef int arc
    for arc in range(node.first_arc + 2, node.first_arc + node.n_arcs):
        total = combine(total, row[graph.arcs[arc].source] + graph.arcs[arc].log_weight, viterbi)
    return total


cdef inline double gather(const GraphView* graph, const Node* node, const double* row,
                          const bint viterbi) noexcept nogil:
    """Combine the arcs into a node."""
    cdef double total = row[node.source_0] + node.weight_0
    if node.n_arcs > 1:
        total = combine(total, row[node.source_1] + node.weight_1, viterbi)
    return gather_rest(graph, node, row, total, viterbi) if node.n_arcs > 2 else total


cdef inline double advance(const GraphView* graph, ScoreCache cache, const double* before,
                           double* now, int low, int high, int t, int frames_left,
                           const bint viterbi) noexcept nogil:
    """Fill in nodes low to high of the row after t frames. Returns the best emitting node's score."""
    cdef int place
    cdef int64_t number = <unsigned int>(t - 1) // BLOCK, tag = cache.first_score_tag + number
    cdef const int64_t* tags = &cache.score_tags[0]
    cdef const float* scores = &cache.scores[0] + <unsigned int>(t - 1) % BLOCK
    cdef const Node* node
    cdef double total, best = -INFINITY
    for place in range(low, high + 1):
        node = graph.nodes + place
        if node.frames_to_end > frames_left:
            now[place] = -INFINITY
        elif node.state < 0:
            now[place] = gather(graph, node, now, viterbi)
        else:
            total = gather(graph, node, before, viterbi)
            if tags[node.state] != tag and total > -INFINITY:
                cache.fill(node.state, t - 1)
            total += scores[<Py_ssize_t>node.state * BLOCK]
            best = total if total > best else best
            now[place] = total
    return best


@cython.auto_pickle(False)
cdef class Trellis:
    """Each thread needs its own.

    Nodes more than `beam` below a frame's best are dropped. That decides whether a sequence
    fits at all. If its path comes near the beam's edge, a better one may have gone over, so its
    statistics are then taken with a beam four times as wide. Sequences shorter than `min_frames`
    are stretched to that length by repeating frames.

    `chain_floor` is for chains of HMMs, and does to the statistics what HTK's HERest does: a path is
    lost from the moment it is in an HMM before the first, or after the last, with so much posterior.
    `least_posterior` replaces the usual limit under which an arc leaves its posterior to others.
    """

    def __cinit__(self, Scorer scorer not None, *, bint viterbi=False, double beam=INFINITY,
                  int min_frames=0, double chain_floor=0, double least_posterior=0, **_):
        require(beam > 0, "the beam must be positive")
        self.cache = ScoreCache(scorer)
        self.viterbi = viterbi
        self.beam = beam
        self.chain_floor = chain_floor
        self.least_posterior = least_posterior
        self.min_frames = min(min_frames, 1 << 30)

    def __dealloc__(self):
        free(self.store.data)
        free(self.rows.data)
        free(self.pair.data)
        free(self.shares.data)
        free(self.steps.data)
        free(self.marks.data)

    def run(self, graphs, const float[:, ::1] frames not None, starts, lengths, graph_numbers,
            Accumulator accumulator=None, weights=None):
        """Score sequence i, `frames[starts[i]:][:lengths[i]]`, on `graphs[graph_numbers[i]]`.

        Returns the log likelihoods, -inf where no path fits. An accumulator gets the posteriors
        of each sequence times its weight.
        """
        cdef const int64_t[::1] start = own(starts, np.int64, (-1,), "starts")
        cdef Py_ssize_t n_jobs = start.shape[0], job
        cdef const int[::1] length = indices(lengths, n_jobs, 1, 1 << 30, "lengths")
        cdef tuple held = tuple(graphs)
        cdef const int[::1] number = indices(graph_numbers, n_jobs, 0, len(held), "graph_numbers")
        cdef const double[::1] weight = (
            np.ones(n_jobs) if weights is None else own(weights, np.float64, (n_jobs,), "weights")
        )
        for job in range(n_jobs):
            if not 0 <= start[job] <= frames.shape[0] - length[job]:
                raise ValueError(f"sequence {job} lies outside the frames")
        cdef bint accumulates = accumulator is not None
        for graph in held:
            self.check(graph, frames, accumulator)

        result = np.empty(n_jobs)
        cdef double[::1] scores = result
        cdef bint fits = True
        cdef GraphView* views = <GraphView*>malloc((len(held) + 1) * sizeof(GraphView))
        if views == NULL:
            raise MemoryError
        for job in range(len(held)):
            views[job] = (<Graph>held[job]).view
        self.is_busy = True
        with nogil:
            for job in range(n_jobs):
                if job == 0 or start[job] != start[job - 1] or length[job] != length[job - 1]:
                    self.cache.start(&frames[start[job], 0], length[job],
                                     max(length[job], self.min_frames))
                fits = self.forward(&views[number[job]], self.beam, accumulates, &scores[job])
                if fits and accumulates and scores[job] > -INFINITY:
                    fits = self.backward(&views[number[job]])
                    if fits and self.beam < INFINITY and self.strain() > self.beam / 3:
                        fits = self.widen(&views[number[job]], &scores[job])
                    if fits and self.chain_floor > 0:
                        fits = self.trim_chain(&views[number[job]])
                    if fits:
                        self.accumulate(&views[number[job]], accumulator, weight[job])
                if not fits:
                    break
        self.is_busy = False
        free(views)
        if not fits:
            raise MemoryError
        return result

    def trace(self, Graph graph not None, const float[:, ::1] frames not None):
        """One sequence's log likelihood, and the arcs that have any posterior, in time order.

        For each: the frames consumed once it is taken, its number, its posterior, and the forward
        score of its target. For Viterbi these are the steps of the best path.
        """
        cdef double score = self.list_steps(graph, frames)
        counts, arcs = np.empty((2, self.n_steps), np.int32)
        posteriors, scores = np.empty((2, self.n_steps))
        cdef int[::1] count_view = counts, arc_view = arcs
        cdef double[::1] posterior_view = posteriors, score_view = scores
        cdef int64_t i
        cdef Step step
        cdef Row row
        for i in range(self.n_steps):
            step = (<Step*>self.steps.data)[self.n_steps - 1 - i]
            row = (<Row*>self.rows.data)[step.n_consumed]
            count_view[i], arc_view[i], posterior_view[i] = step.n_consumed, step.arc, step.posterior
            score_view[i] = (<double*>self.store.data)[row.offset + step.node - row.low]
        return score, counts, arcs, posteriors, scores

    cdef double list_steps(self, Graph graph, const float[:, ::1] frames) except? -1:
        self.check(graph, frames, None)
        require(0 < frames.shape[0] < 1 << 30, "a sequence needs a frame")
        cdef double score
        cdef bint fits
        self.is_busy = True
        self.n_steps = 0
        with nogil:
            self.cache.start(&frames[0, 0], frames.shape[0], max(frames.shape[0], self.min_frames))
            fits = self.forward(&graph.view, self.beam, True, &score)
            if fits and score > -INFINITY:
                fits = self.backward(&graph.view)
        self.is_busy = False
        if not fits:
            raise MemoryError
        return score

    cdef check(self, Graph graph, const float[:, ::1] frames, Accumulator accumulator):
        cdef Scorer scorer = self.cache.scorer
        if self.is_busy:
            raise RuntimeError("a trellis cannot be shared between threads")
        if graph is None or graph.view.n_nodes == 0 or graph.n_states > scorer.n_states:
            raise ValueError("the graph is not one of this scorer's states")
        if frames.shape[1] != scorer.width:
            raise ValueError(f"frames have {frames.shape[1]} values, expected {scorer.width}")
        if accumulator is not None and (
            accumulator.scorer is not scorer
            or accumulator.transition_counts.shape[0] != graph.n_parameters
        ):
            raise ValueError("the accumulator belongs to another model set")

    cdef bint forward(self, const GraphView* graph, double beam, bint keep,
                      double* score) noexcept nogil:
        """With `keep`, each row's band goes to the store. Returns False if memory ran out."""
        cdef int n_frames = self.cache.n_frames, n_nodes = graph.n_nodes, t, node
        if not (reserve(&self.pair, 2 * <size_t>n_nodes * sizeof(double))
                and reserve(&self.rows, (<size_t>n_frames + 1) * sizeof(Row) if keep else 0)):
            return False
        self.cache.rewind()
        # The two latest rows span all nodes, with -inf outside their bands.
        cdef double* now = <double*>self.pair.data
        cdef double* before = now + n_nodes
        for node in range(2 * <int64_t>n_nodes):
            now[node] = -INFINITY
        now[graph.start] = 0
        cdef int low = graph.start, high = graph.start, old_low = 0, old_high = -1
        for node in range(graph.start + 1, n_nodes):
            if graph.nodes[node].state < 0:
                now[node] = gather(graph, graph.nodes + node, now, self.viterbi)
                high = node if now[node] > -INFINITY else high

        cdef int next_low, next_high, spare
        cdef double best = 0, cutoff
        score[0] = -INFINITY
        for t in range(n_frames + 1):
            if t > 0:
                now, before = before, now
                next_low, next_high = graph.nodes[low].reach_low, graph.nodes[high].reach_high
                for node in range(old_low, min(next_low, old_high + 1)):
                    now[node] = -INFINITY
                for node in range(max(next_high + 1, old_low), old_high + 1):
                    now[node] = -INFINITY
                old_low, old_high, low, high = low, high, next_low, next_high
                if low > high:  # no live node has a way on
                    return True
                # Under a beam, paths that are too late still compete, so that a transcript that
                # does not fit fails instead of being rushed through.
                spare = n_frames - t if beam == INFINITY else INT_MAX
                if self.viterbi:
                    best = advance(graph, self.cache, before, now, low, high, t, spare, True)
                else:
                    best = advance(graph, self.cache, before, now, low, high, t, spare, False)
            cutoff = best - beam if 0 < t < n_frames else -INFINITY
            # A junction's sum can survive when none of its terms does, so the store has them too.
            if keep and not self.viterbi and not self.keep_row(t, now, low, high, best):
                return False
            while low <= high and not now[low] > cutoff:
                now[low] = -INFINITY
                low += 1
            while low <= high and not now[high] > cutoff:
                now[high] = -INFINITY
                high -= 1
            if low > high:
                return True
            for node in range(low, high if cutoff > -INFINITY else 0):
                now[node] = now[node] if now[node] > cutoff else -INFINITY
            if keep and self.viterbi and not self.keep_row(t, now, low, high, best):
                return False
        score[0] = now[graph.end]
        return True

    cdef bint keep_row(self, int t, const double* scores, int low, int high,
                       double best) noexcept nogil:
        cdef Row* rows = <Row*>self.rows.data
        rows[t] = Row(rows[t - 1].offset + rows[t - 1].size if t else 0, low, high - low + 1, best)
        if not reserve(&self.store, (rows[t].offset + rows[t].size) * sizeof(double)):
            return False
        memcpy(<double*>self.store.data + rows[t].offset, scores + low, rows[t].size * sizeof(double))
        return True

    cdef bint backward(self, const GraphView* graph) noexcept nogil:
        """List the arcs' posteriors in `steps`, last first. Returns False if memory ran out."""
        cdef size_t n_words = graph.n_nodes // 64 + 1
        if not (reserve(&self.pair, 2 * <size_t>graph.n_nodes * sizeof(double))
                and reserve(&self.shares, (graph.n_arcs + 1) * sizeof(double))
                and reserve(&self.marks, 2 * n_words * sizeof(uint64_t))):
            return False
        memset(self.marks.data, 0, 2 * n_words * sizeof(uint64_t))
        memset(self.pair.data, 0, 2 * <size_t>graph.n_nodes * sizeof(double))
        cdef double* now = <double*>self.pair.data
        cdef double* earlier = now + graph.n_nodes
        cdef double* shares = <double*>self.shares.data
        # A bit for each node that has a posterior: in a loop they are few, and far apart.
        cdef uint64_t* marks = <uint64_t*>self.marks.data
        cdef uint64_t* earlier_marks = marks + n_words
        cdef int t, node, state, first, n_arcs, rank, source, word
        cdef int low = graph.end, high = graph.end, earlier_low, earlier_high
        cdef double posterior, share
        cdef double least = self.least_posterior or (
            LEAST_POSTERIOR if graph.n_nodes < LONG_GRAPH_NODES else LEAST_POSTERIOR_IF_LONG
        )
        now[graph.end] = 1
        flip(marks, graph.end)
        self.n_steps = 0
        for t in range(self.cache.n_frames, -1, -1):
            earlier_low, earlier_high = graph.n_nodes, -1
            word = high >> 6
            while word >= low >> 6 and high >= 0:
                if marks[word] == 0:
                    word -= 1
                    continue
                node = 64 * word + 63 - leading_zeros(marks[word])
                flip(marks, node)
                posterior, now[node] = now[node], 0
                if t == 0 and node == graph.start:
                    continue
                state, first = graph.nodes[node].state, graph.nodes[node].first_arc
                n_arcs = graph.nodes[node].n_arcs
                if not reserve(&self.steps, (self.n_steps + n_arcs) * sizeof(Step)):
                    return False
                shares[0] = 1
                if n_arcs != 1:
                    posterior /= self.share_out(graph, graph.nodes + node, t - (state >= 0),
                                                least / posterior, shares)
                for rank in range(n_arcs):
                    share = posterior * shares[rank]
                    if not share > 0:
                        continue
                    (<Step*>self.steps.data)[self.n_steps] = Step(share, t, first + rank, node)
                    self.n_steps += 1
                    source = graph.arcs[first + rank].source
                    if state >= 0:
                        earlier[source] += share
                        earlier_marks[source >> 6] |= <uint64_t>1 << (source & 63)
                        earlier_low = min(earlier_low, source)
                        earlier_high = max(earlier_high, source)
                    else:
                        now[source] += share
                        marks[source >> 6] |= <uint64_t>1 << (source & 63)
                        low = min(low, source)
            now, earlier, marks, earlier_marks = earlier, now, earlier_marks, marks
            low, high = earlier_low, earlier_high
        return True

    cdef double share_out(self, const GraphView* graph, const Node* node, int t, double least_share,
                          double* shares) noexcept nogil:
        """Each arc's share of the node, from row t and not normalised; returns their sum."""
        cdef const Arc* arcs = graph.arcs + node.first_arc
        cdef Row row = (<Row*>self.rows.data)[t]
        cdef int rank, best = 0, n_arcs = node.n_arcs
        cdef double peak = -INFINITY, total = 1, gap
        for rank in range(n_arcs):
            shares[rank] = arriving(arcs + rank, <double*>self.store.data, row)
            if shares[rank] > peak:
                best, peak = rank, shares[rank]
        for rank in range(n_arcs):
            gap = shares[rank] - peak
            shares[rank] = 0
            if not self.viterbi and gap > -21 and rank != best:
                shares[rank] = expf(<float>gap)
                shares[rank] *= shares[rank] > least_share
                total += shares[rank]
        shares[best] = peak > -INFINITY
        return total

    cdef bint widen(self, const GraphView* graph, double* score) noexcept nogil:
        if not self.forward(graph, 4 * self.beam, True, score):
            return False
        # A wider beam can raise a frame's best so far that the path is lost after all.
        if score[0] == -INFINITY and not self.forward(graph, self.beam, True, score):
            return False
        return self.backward(graph)

    cdef double strain(self) noexcept nogil:
        """How far below its frame's best a likely path has been."""
        cdef double deepest = 0, score
        cdef const Step* step
        cdef const Row* row
        cdef int64_t i
        for i in range(self.n_steps):
            step = <Step*>self.steps.data + i
            if step.posterior > 0.1:
                row = <Row*>self.rows.data + step.n_consumed
                score = (<double*>self.store.data)[row.offset + step.node - row.low]
                deepest = max(deepest, row.best - score)
        return deepest

    cdef bint trim_chain(self, const GraphView* graph) noexcept nogil:
        """Scale each step by the share of its source's posterior that has not been lost."""
        cdef size_t n_nodes = graph.n_nodes
        if not reserve(&self.pair, 4 * n_nodes * sizeof(double)):
            return False
        cdef Mass* now = <Mass*>self.pair.data
        cdef Mass* before = now + n_nodes
        cdef const Mass* source
        cdef Step* step
        cdef int64_t i = self.n_steps - 1
        cdef int t, node, first, last, low = 0, high = graph.n_nodes
        memset(now, 0, 4 * n_nodes * sizeof(double))
        now[graph.start] = Mass(1, 1)
        for t in range(self.cache.n_frames + 1):
            first, last, node = graph.n_nodes, -1, -1
            while i >= 0 and (<Step*>self.steps.data)[i].n_consumed == t:
                step = <Step*>self.steps.data + i
                i -= 1
                if step.node != node:
                    node = step.node
                    now[node] = Mass(0, 0)
                now[node].whole += step.posterior
                if graph.nodes[node].state < 0:
                    source = now + graph.arcs[step.arc].source
                else:
                    source = before + graph.arcs[step.arc].source
                    step.posterior *= low <= node <= high
                step.posterior *= source.kept / source.whole
                now[node].kept += step.posterior
                if now[node].kept > self.chain_floor:
                    first, last = min(first, node), node
            low, high = 0, graph.n_nodes
            if t > 0 and last >= 0:  # widen to whole HMMs; a junction counts for the one after it
                low, high = first, last + 1
                while low > 0 and graph.nodes[low].state >= 0:
                    low -= 1
                while high < graph.n_nodes and graph.nodes[high].state >= 0:
                    high += 1
            now, before = before, now
        return True

    cdef void accumulate(self, const GraphView* graph, Accumulator accumulator,
                         double weight) noexcept nogil:
        cdef int64_t i, number = (self.cache.n_frames - 1) // BLOCK
        cdef const Step* step
        cdef int parameter, state
        for i in range(self.n_steps):
            step = <Step*>self.steps.data + i
            parameter = graph.arcs[step.arc].parameter
            if parameter >= 0:
                accumulator.transition_counts[parameter] += weight * step.posterior
            state = graph.nodes[step.node].state
            if state >= 0:
                if (step.n_consumed - 1) // BLOCK != number:
                    accumulator.flush(self.cache, number)
                    number = (step.n_consumed - 1) // BLOCK
                accumulator.add(state, step.n_consumed - 1, weight * step.posterior)
        accumulator.flush(self.cache, number)
