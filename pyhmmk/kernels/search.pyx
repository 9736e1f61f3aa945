"""Beam search by token passing, for networks in which few of the nodes are alive at a time.

A node holds one token: the best path's score, and its latest record. A record is made where a path
enters a marked node, so the marks decide whether words, phones or states can be read back. At a
branching node every arrival is kept, not only the best, which makes the records a lattice.
"""

import numpy as np

from pyhmmk.kernels.checks import own, require

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memset

from pyhmmk.kernels.buffer cimport Buffer, reserve
from pyhmmk.kernels.graph cimport Graph
from pyhmmk.kernels.scoring cimport ScoreCache, Scorer
from pyhmmk.kernels.simd cimport BLOCK

cdef extern from * nogil:
    int lowest_bit "__builtin_ctzll"(uint64_t)

cdef enum:
    IS_RECORDED = 1
    IS_BRANCHING = 2
    IS_WORD_END = 4
    FIRST_COLLECTION = 1 << 18  # records
    MOST_RECORDS = 1 << 30
    N_BINS = 128

RECORDED, BRANCHING, WORD_END = IS_RECORDED, IS_BRANCHING, IS_WORD_END


cdef struct Exit:
    double log_weight
    int target
    int arc  # its number in the graph; -1 for a self-loop, which is never recorded


cdef struct Place:
    int state
    int first_exit  # to emitting nodes, best first
    int first_silent_exit  # to the others, best first, up to the next place's first_exit
    int marks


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


cdef struct Branch:
    double score
    int source  # records
    int target


@cython.final
@cython.auto_pickle(False)
cdef class SearchGraph:
    """A graph by its outgoing arcs, with marks on its nodes. Threads share it.

    A branching node must be non-emitting, and entered only from non-emitting, recorded nodes.
    """

    cdef readonly Graph graph
    cdef Place[::1] places
    cdef Exit[::1] exits
    cdef bint has_branches

    def __cinit__(self, Graph graph not None, marks):
        cdef int n_nodes = graph.view.n_nodes, node, arc, rank
        require(n_nodes > 0, "the graph is empty")
        cdef const unsigned char[::1] mark = own(marks, np.uint8, (n_nodes,), "marks")
        # Sorting by weight lets a node stop at the first arc that falls out of the beam.
        keys, costs = np.empty(graph.view.n_arcs, np.int64), np.empty(graph.view.n_arcs)
        cdef int64_t[::1] key = keys
        cdef double[::1] cost = costs
        cdef int[::1] target = np.empty(graph.view.n_arcs, np.int32)
        for node in range(n_nodes):
            for arc in range(graph.nodes[node].first_arc, graph.nodes[node + 1].first_arc):
                key[arc] = 2 * <int64_t>graph.arcs[arc].source + (graph.nodes[node].state < 0)
                cost[arc], target[arc] = -graph.arcs[arc].log_weight, node
        cdef const int64_t[::1] order = np.lexsort((costs, keys)).astype(np.int64)
        cdef const int64_t[::1] ends = np.cumsum(np.bincount(keys, minlength=2 * n_nodes + 1))

        self.graph = graph
        self.places = np.empty(n_nodes + 1, PLACE)
        self.exits = np.empty(graph.view.n_arcs + 1, EXIT)
        for rank in range(graph.view.n_arcs):
            arc = order[rank]
            node = target[arc]
            self.exits[rank] = Exit(-cost[arc], node, -1 if node == graph.arcs[arc].source else arc)
        for node in range(n_nodes):
            self.places[node] = Place(graph.nodes[node].state, ends[2 * node - 1] if node else 0,
                                      ends[2 * node], mark[node] | (IS_RECORDED if mark[node] else 0))
            self.has_branches |= mark[node] & IS_BRANCHING != 0
        self.places[n_nodes] = Place(-1, graph.view.n_arcs, graph.view.n_arcs, 0)
        self.places[graph.view.end].marks |= IS_RECORDED


PLACE = np.dtype("i4, i4, i4, i4")
EXIT = np.dtype([("log_weight", "f8"), ("target", "i4"), ("arc", "i4")])
TOKEN = np.dtype([("score", "f8"), ("trail", "u8")])
RECORD = np.dtype([("score", "f8"), ("previous", "i4"), ("arc", "i4"), ("frame", "i4")], align=True)
BRANCH = np.dtype([("score", "f8"), ("source", "i4"), ("target", "i4")])


@cython.final
@cython.auto_pickle(False)
cdef class BeamSearch:
    """One search of one sequence.

    Paths more than `beam` below a frame's best are dropped, and word ends more than `word_beam`
    below the best word end. The beam narrows to keep about `max_active` emitting nodes, if given.
    """

    cdef readonly double score, mean_active
    # The records that lead to the end, in time order; the first is the start and the last the end.
    cdef readonly object records, branches

    cdef ScoreCache cache
    cdef SearchGraph graph
    cdef double beam, word_beam
    cdef int max_active, n_words
    cdef Token* now
    cdef Token* next
    cdef uint64_t* now_bits
    cdef uint64_t* next_bits
    cdef uint64_t* silent_bits
    cdef Buffer record_buffer, branch_buffer, number_buffer
    cdef int n_records, n_branches, end_record

    def __cinit__(self, Scorer scorer not None, SearchGraph graph not None,
                  const float[:, ::1] frames not None, double beam=INFINITY,
                  double word_beam=INFINITY, int max_active=0):
        require(beam > 0 and word_beam > 0, "beams must be positive")
        require(graph.graph.n_states <= scorer.n_states, "the graph has states that are not scored")
        require(frames.shape[1] == scorer.width, f"frames must have {scorer.width} values")
        require(0 < frames.shape[0] < 1 << 30, "a sequence needs a frame")
        self.cache, self.graph = ScoreCache(scorer), graph
        self.beam, self.word_beam, self.max_active = beam, word_beam, max_active
        cdef int n_nodes = graph.graph.view.n_nodes
        self.n_words = n_nodes // 64 + 1
        blank = np.zeros((2, n_nodes), TOKEN)
        blank["score"] = -np.inf
        cdef Token[:, ::1] tokens = blank
        cdef uint64_t[:, ::1] bits = np.zeros((3, self.n_words), np.uint64)
        self.now, self.next = &tokens[0, 0], &tokens[1, 0]
        self.now_bits, self.next_bits, self.silent_bits = &bits[0, 0], &bits[1, 0], &bits[2, 0]
        cdef bint fits
        with nogil:
            self.cache.start(&frames[0, 0], frames.shape[0], frames.shape[0])
            fits = self.search()
        if not fits:
            raise MemoryError
        self.records, self.branches = np.empty(self.n_records, RECORD), np.empty(self.n_branches, BRANCH)
        cdef Record[::1] records = self.records
        cdef Branch[::1] branches = self.branches
        cdef int i
        for i in range(self.n_records):
            records[i] = (<Record*>self.record_buffer.data)[i]
        for i in range(self.n_branches):
            branches[i] = (<Branch*>self.branch_buffer.data)[i]
        self.score = records[self.n_records - 1].score if self.n_records else -INFINITY

    def __dealloc__(self):
        free(self.record_buffer.data)
        free(self.branch_buffer.data)
        free(self.number_buffer.data)

    cdef bint search(self) noexcept nogil:
        """Returns False if memory ran out."""
        cdef int t, start = self.graph.graph.view.start, n_frames = self.cache.n_frames
        cdef int64_t collect_at = FIRST_COLLECTION
        cdef double cutoff = -INFINITY
        if not reserve(&self.record_buffer, sizeof(Record)):
            return False
        (<Record*>self.record_buffer.data)[0] = Record(0, -1, -1, 0)
        self.n_records = 1
        self.now[start] = Token(0, trail(0, -1))
        self.silent_bits[start >> 6] = <uint64_t>1 << (start & 63)
        for t in range(n_frames + 1):
            if t > 0:
                self.now, self.next = self.next, self.now
                self.now_bits, self.next_bits = self.next_bits, self.now_bits
                if self.n_records > collect_at and not self.graph.has_branches:
                    if not self.collect(-1):
                        return False
                    collect_at = max(collect_at, 2 * <int64_t>self.n_records)
                if not self.emit(t - 1, &cutoff):
                    return False
                self.leave_states(cutoff)
            if not self.leave_junctions(t, cutoff):
                return False
        self.mean_active /= n_frames
        if self.end_record < 0:
            self.n_records = self.n_branches = 0
            return True
        return self.collect(self.end_record)

    cdef inline bint record(self, Token* token, int frame) noexcept nogil:
        """Record a token that has just come in by an arc. Returns False if memory ran out."""
        if arc_of(token[0]) < 0:
            return True
        if self.n_records == MOST_RECORDS or not reserve(
            &self.record_buffer, (<size_t>self.n_records + 1) * sizeof(Record)
        ):
            return False
        (<Record*>self.record_buffer.data)[self.n_records] = Record(
            token.score, record_of(token[0]), arc_of(token[0]), frame
        )
        token.trail = trail(self.n_records, -1)
        self.n_records += 1
        return True

    cdef bint emit(self, int frame, double* cutoff) noexcept nogil:
        """Add this frame's scores to the tokens that have arrived, and set the frame's cutoff."""
        cdef int64_t tag = self.cache.first_score_tag + frame // BLOCK
        cdef const int64_t* tags = &self.cache.score_tags[0]
        cdef const float* scores = &self.cache.scores[0] + frame % BLOCK
        cdef const Place* places = &self.graph.places[0]
        cdef Token* now = self.now
        cdef int word, node, state, n_active = 0
        cdef uint64_t bits
        cdef double best = -INFINITY, score
        for word in range(self.n_words):
            bits = self.now_bits[word]
            while bits:
                node = 64 * word + lowest_bit(bits)
                bits &= bits - 1
                state = places[node].state
                if places[node].marks and not self.record(now + node, frame):
                    return False
                if tags[state] != tag:
                    self.cache.fill(state, frame)
                score = now[node].score + scores[<Py_ssize_t>state * BLOCK]
                now[node].score = score
                best = score if score > best else best
                n_active += 1
        self.mean_active += n_active
        cutoff[0] = best - self.beam
        if 0 < self.max_active < n_active:
            cutoff[0] = max(cutoff[0], self.crowded_cutoff(best))
        return True

    cdef double crowded_cutoff(self, double best) noexcept nogil:
        """The edge of the first bin of a histogram above which max_active tokens lie."""
        cdef int[N_BINS] counts
        cdef double span = min(self.beam, 1000.0), place
        cdef int word, bin, total = 0
        cdef uint64_t bits
        memset(counts, 0, sizeof(counts))
        for word in range(self.n_words):
            bits = self.now_bits[word]
            while bits:
                place = (best - self.now[64 * word + lowest_bit(bits)].score) / span * <int>N_BINS
                bits &= bits - 1
                if 0 <= place < <int>N_BINS:
                    counts[<int>place] += 1
        for bin in range(N_BINS):
            total += counts[bin]
            if total >= self.max_active:
                return best - span * (bin + 1) / <int>N_BINS
        return -INFINITY

    cdef void leave_states(self, double cutoff) noexcept nogil:
        """Pass on the tokens of emitting nodes. They do not depend on one another."""
        cdef const Place* place
        cdef const Exit* exits = &self.graph.exits[0]
        cdef (Token*)[2] rows = [self.next, self.now]
        cdef (uint64_t*)[2] bit_rows = [self.next_bits, self.silent_bits]
        cdef int word, node, i, is_silent
        cdef uint64_t bits
        cdef Token token
        for word in range(self.n_words):
            bits, self.now_bits[word] = self.now_bits[word], 0
            while bits:
                node = 64 * word + lowest_bit(bits)
                bits &= bits - 1
                place, token = &self.graph.places[node], self.now[node]
                self.now[node].score = -INFINITY
                for i in range(place.first_exit, place[1].first_exit):
                    is_silent = i >= place.first_silent_exit
                    arrive(rows[is_silent], bit_rows[is_silent], exits + i, token, cutoff)

    cdef bint leave_junctions(self, int t, double cutoff) noexcept nogil:
        """Pass on the tokens of non-emitting nodes in order, since they may reach later ones."""
        cdef const Place* places = &self.graph.places[0]
        cdef const Exit* exits = &self.graph.exits[0]
        cdef Token* now = self.now
        cdef uint64_t* silent_bits = self.silent_bits
        cdef int word, node, i, end = self.graph.graph.view.end, first_branch = self.n_branches
        cdef bint has_branches = self.graph.has_branches
        cdef double score, best_word_end = -INFINITY
        cdef const Place* place
        cdef Token token
        cdef Branch* branches
        self.end_record = -1
        for word in range(self.n_words):
            while silent_bits[word]:
                node = 64 * word + lowest_bit(silent_bits[word])
                silent_bits[word] &= silent_bits[word] - 1
                place, token = places + node, now[node]
                now[node].score = -INFINITY
                if place.marks:
                    if place.marks & IS_WORD_END:
                        best_word_end = max(best_word_end, token.score)
                        if token.score < best_word_end - self.word_beam:
                            continue
                    if not self.record(&token, t):
                        return False
                    now[node].trail = token.trail
                    if node == end:
                        self.end_record = record_of(token)
                for i in range(place.first_exit, place.first_silent_exit):
                    arrive(self.next, self.next_bits, exits + i, token, cutoff)
                for i in range(place.first_silent_exit, place[1].first_exit):
                    score = token.score + exits[i].log_weight
                    if not score > cutoff:
                        break
                    if score > now[exits[i].target].score:
                        now[exits[i].target] = Token(score, trail(record_of(token), exits[i].arc))
                        silent_bits[exits[i].target >> 6] |= <uint64_t>1 << (exits[i].target & 63)
                    if has_branches and places[exits[i].target].marks & IS_BRANCHING:
                        if self.n_branches == MOST_RECORDS or not reserve(
                            &self.branch_buffer, (<size_t>self.n_branches + 1) * sizeof(Branch)
                        ):
                            return False
                        branches = <Branch*>self.branch_buffer.data
                        branches[self.n_branches] = Branch(score, record_of(token), exits[i].target)
                        self.n_branches += 1
        branches = <Branch*>self.branch_buffer.data
        for i in range(first_branch, self.n_branches):  # only now do their nodes have records
            branches[i].target = record_of(now[branches[i].target])
        return True

    cdef bint collect(self, int root) noexcept nogil:
        """Keep only the records that lead to `root` or, if that is -1, to a live token."""
        if not reserve(&self.number_buffer, <size_t>self.n_records * sizeof(int)):
            return False
        cdef int* numbers = <int*>self.number_buffer.data
        cdef Record* records = <Record*>self.record_buffer.data
        cdef Branch* branches = <Branch*>self.branch_buffer.data
        cdef int i, n_kept = 0, branch = self.n_branches - 1, n_nodes = self.graph.graph.view.n_nodes
        memset(numbers, 0, <size_t>self.n_records * sizeof(int))
        if root >= 0:
            numbers[root] = True
        for i in range(n_nodes if root < 0 else 0):
            if self.now[i].score > -INFINITY:
                numbers[record_of(self.now[i])] = True
        for i in range(self.n_records - 1, -1, -1):
            while branch >= 0 and branches[branch].source >= i:  # they are in order of source
                numbers[branches[branch].source] |= numbers[branches[branch].target]
                branch -= 1
            if numbers[i] and i > 0:
                numbers[records[i].previous] = True
        for i in range(self.n_records):
            if numbers[i]:
                records[n_kept] = records[i]
                if i > 0:
                    records[n_kept].previous = numbers[records[i].previous]
                numbers[i] = n_kept
                n_kept += 1
            else:
                numbers[i] = -1
        self.n_records, n_kept = n_kept, 0
        for i in range(self.n_branches):
            if numbers[branches[i].target] >= 0:
                branches[n_kept] = Branch(
                    branches[i].score, numbers[branches[i].source], numbers[branches[i].target]
                )
                n_kept += 1
        self.n_branches = n_kept
        for i in range(n_nodes if root < 0 else 0):
            if self.now[i].score > -INFINITY:
                self.now[i].trail = trail(numbers[record_of(self.now[i])], arc_of(self.now[i]))
        return True


cdef inline void arrive(Token* tokens, uint64_t* bits, const Exit* exit, Token token,
                        double cutoff) noexcept nogil:
    """Whether the token wins is too irregular to predict, so it is a mask and not a branch."""
    cdef Token* held = tokens + exit.target
    cdef double score = token.score + exit.log_weight
    cdef int wins = (score > cutoff) & (score > held.score)
    cdef double[2] scores = [-INFINITY, score]
    held.score = max(held.score, scores[score > cutoff])
    held.trail ^= (held.trail ^ trail(record_of(token), exit.arc)) & -<uint64_t>wins
    bits[exit.target >> 6] |= <uint64_t>wins << (exit.target & 63)
