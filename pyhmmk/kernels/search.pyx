"""Beam search by token passing, for networks in which few of the nodes are alive at a time.

A node holds one token: the best path's score, and its latest record. A record is made where a path
enters a marked node, so the marks decide whether words, phones or states can be read back. At a
branching node every arrival is kept, not only the best, which makes the records a lattice.
"""

import numpy as np

from pyhmmk.kernels.checks import require

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memset

from pyhmmk.kernels.buffer cimport Buffer, reserve
from pyhmmk.kernels.scoring cimport ScoreCache, Scorer
from pyhmmk.kernels.search_graph cimport (
    IS_BRANCHING, IS_WORD_END, Exit, Place, SearchGraph, kept,
)
from pyhmmk.kernels.simd cimport BLOCK, GROUP, Sweep, Tokens

cdef extern from * nogil:
    int lowest_bit "__builtin_ctzll"(uint64_t)

cdef enum:
    FIRST_COLLECTION = 1 << 18  # records
    MOST_RECORDS = 1 << 30
    N_BINS = 128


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
    cdef int max_active, frame, n_silent_words
    cdef Sweep sweep
    cdef uint64_t* silent_bits  # for each non-emitting place that holds a token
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
        cdef list storage = []
        cdef size_t n_groups = graph.n_groups, n_all_groups = graph.n_places // GROUP + 1
        cdef Sweep* sweep = &self.sweep
        sweep.chains, sweep.prepare, sweep.context = graph.chains, prepare, <void*>self
        sweep.n_words = n_groups // 64 + 1
        self.n_silent_words = (graph.n_places - n_groups * GROUP) // 64 + 1
        sweep.tokens = <Tokens*>kept(storage, n_all_groups * sizeof(Tokens))
        sweep.awake = <uint64_t*>kept(storage, 8 * (sweep.n_words + self.n_silent_words))
        self.silent_bits = sweep.awake + sweep.n_words
        sweep.ready = <uint8_t*>kept(storage, n_groups)
        sweep.leaving = <Tokens*>kept(storage, (n_groups + 1) * sizeof(Tokens))
        sweep.leaving_groups = <int*>kept(storage, (n_groups + 1) * sizeof(int))
        sweep.leaving_lanes = <uint8_t*>kept(storage, n_groups + 8)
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
        cdef int t, place, n_frames = self.cache.n_frames
        cdef int64_t collect_at = FIRST_COLLECTION
        if not reserve(&self.record_buffer, sizeof(Record)):
            return False
        (<Record*>self.record_buffer.data)[0] = Record(0, -1, -1, 0)
        self.n_records = 1
        for place in range(self.graph.n_places // GROUP * GROUP + GROUP):
            score_at(self.sweep.tokens, place)[0] = -INFINITY
        score_at(self.sweep.tokens, self.graph.start)[0] = 0
        trail_at(self.sweep.tokens, self.graph.start)[0] = trail(0, -1)
        place = self.graph.start - self.graph.n_groups * GROUP
        self.silent_bits[place >> 6] = <uint64_t>1 << (place & 63)
        self.sweep.cutoff = -INFINITY
        for t in range(n_frames + 1):
            if t > 0:
                if self.n_records > collect_at and not self.graph.has_branches:
                    if not self.collect(-1):
                        return False
                    collect_at = max(collect_at, 2 * <int64_t>self.n_records)
                if not self.emit(t - 1):
                    return False
                self.leave_states()
            if not self.leave_junctions(t):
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

    cdef bint emit(self, int frame) noexcept nogil:
        """Score the tokens, move them along their chains, and set the frame's cutoff."""
        cdef Sweep* sweep = &self.sweep
        if frame % BLOCK == 0:
            memset(sweep.ready, 0, self.graph.n_groups)
        self.frame, sweep.scores = frame, &self.cache.scores[0] + frame % BLOCK
        if not self.cache.scorer.variant.sweep(sweep):
            return False
        self.mean_active += sweep.n_alive
        sweep.cutoff = sweep.best - self.beam
        if 0 < self.max_active < sweep.n_alive:
            sweep.cutoff = max(sweep.cutoff, self.crowded_cutoff())
        return True

    cdef inline bint prepare_lanes(self, int group, unsigned int lanes) noexcept nogil:
        """See that these places' states are scored, and record the tokens of marked ones."""
        cdef int64_t tag = self.cache.first_score_tag + self.frame // BLOCK
        cdef Tokens* tokens = self.sweep.tokens + group
        cdef int lane, state
        cdef Token token
        while lanes:
            lane = lowest_bit(lanes)
            lanes &= lanes - 1
            state = <unsigned int>self.graph.chains[group].offsets[lane] // BLOCK
            if self.cache.score_tags[state] != tag:
                self.cache.fill(state, self.frame)
            if not self.graph.places[group * GROUP + lane].marks:
                self.sweep.ready[group] |= 1 << lane
                continue
            token = Token(tokens.scores[lane], tokens.trails[lane])
            if not self.record(&token, self.frame):
                return False
            tokens.trails[lane] = token.trail
        return True

    cdef double crowded_cutoff(self) noexcept nogil:
        """The edge of the first bin of a histogram above which max_active tokens lie."""
        cdef int[N_BINS] counts
        cdef double span = min(self.beam, 1000.0), best = self.sweep.best, depth
        cdef int word, lane, bin, total = 0
        cdef uint64_t bits
        memset(counts, 0, sizeof(counts))
        for word in range(self.sweep.n_words):
            bits = self.sweep.awake[word]
            while bits:
                for lane in range(GROUP):
                    depth = best - self.sweep.tokens[64 * word + lowest_bit(bits)].scores[lane]
                    if 0 <= depth < span:
                        counts[min(<int>(depth / span * <int>N_BINS), N_BINS - 1)] += 1
                bits &= bits - 1
        for bin in range(N_BINS):
            total += counts[bin]
            if total >= self.max_active:
                return best - span * (bin + 1) / <int>N_BINS
        return -INFINITY

    cdef void leave_states(self) noexcept nogil:
        """Pass tokens along those arcs of emitting nodes that are not in the chains."""
        cdef Sweep sweep = self.sweep
        cdef const Place* places = self.graph.places
        cdef const Exit* exits = self.graph.exits
        cdef int first_silent = self.graph.n_groups * GROUP, word, at, i, target, bit
        cdef int silent_shift = 64 * sweep.n_words - first_silent
        cdef const Place* place
        cdef uint64_t bits
        cdef Token token
        memset(sweep.leaving_lanes + sweep.n_leaving, 0, 8)
        for word in range((sweep.n_leaving + 7) // 8):
            bits = 0
            for i in range(8):
                bits |= <uint64_t>sweep.leaving_lanes[8 * word + i] << 8 * i
            while bits:
                at = 64 * word + lowest_bit(bits)
                bits &= bits - 1
                token = Token(score_at(sweep.leaving, at)[0], trail_at(sweep.leaving, at)[0])
                if not token.score > sweep.cutoff:
                    continue
                place = places + sweep.leaving_groups[at >> 3] * GROUP + (at & 7)
                for i in range(place.first_exit, place[1].first_exit):
                    target = exits[i].target
                    bit = target >> 3 if target < first_silent else target + silent_shift
                    arrive(sweep.tokens, sweep.awake, bit, exits + i, token)

    cdef bint leave_junctions(self, int t) noexcept nogil:
        """Pass on the tokens of non-emitting nodes in order, since they may reach later ones."""
        cdef const Place* places = self.graph.places
        cdef const Exit* exits = self.graph.exits
        cdef Tokens* tokens = self.sweep.tokens
        cdef uint64_t* awake = self.sweep.awake
        cdef uint64_t* silent_bits = self.silent_bits
        cdef int first_silent = self.graph.n_groups * GROUP, first_branch = self.n_branches
        cdef int word, node, i, target
        cdef bint has_branches = self.graph.has_branches
        cdef double cutoff = self.sweep.cutoff, best_word_end = -INFINITY
        cdef const Place* place
        cdef Token token
        cdef Branch* branches
        self.end_record = -1
        for word in range(self.n_silent_words):
            while silent_bits[word]:
                node = first_silent + 64 * word + lowest_bit(silent_bits[word])
                silent_bits[word] &= silent_bits[word] - 1
                place = places + node
                token = Token(score_at(tokens, node)[0], trail_at(tokens, node)[0])
                score_at(tokens, node)[0] = -INFINITY
                if not token.score > cutoff:
                    continue
                if place.marks:
                    if place.marks & IS_WORD_END:
                        best_word_end = max(best_word_end, token.score)
                        if token.score < best_word_end - self.word_beam:
                            continue
                    if not self.record(&token, t):
                        return False
                    trail_at(tokens, node)[0] = token.trail
                    if node == self.graph.end:
                        self.end_record = record_of(token)
                for i in range(place.first_exit, place.first_silent_exit):
                    arrive(tokens, awake, exits[i].target >> 3, exits + i, token)
                for i in range(place.first_silent_exit, place[1].first_exit):
                    if not token.score + exits[i].log_weight > cutoff:
                        break
                    target = exits[i].target
                    arrive(tokens, silent_bits, target - first_silent, exits + i, token)
                    if has_branches and places[target].marks & IS_BRANCHING:
                        if self.n_branches == MOST_RECORDS or not reserve(
                            &self.branch_buffer, (<size_t>self.n_branches + 1) * sizeof(Branch)
                        ):
                            return False
                        (<Branch*>self.branch_buffer.data)[self.n_branches] = Branch(
                            token.score + exits[i].log_weight, record_of(token), target
                        )
                        self.n_branches += 1
        branches = <Branch*>self.branch_buffer.data
        for i in range(first_branch, self.n_branches):  # only now do their nodes have records
            branches[i].target = <int>trail_at(tokens, branches[i].target)[0]
        return True

    cdef bint collect(self, int root) noexcept nogil:
        """Keep only the records that lead to `root` or, if that is -1, to a live token."""
        if not reserve(&self.number_buffer, <size_t>self.n_records * sizeof(int)):
            return False
        cdef int* numbers = <int*>self.number_buffer.data
        cdef Record* records = <Record*>self.record_buffer.data
        cdef Branch* branches = <Branch*>self.branch_buffer.data
        cdef int i, n_kept = 0, branch = self.n_branches - 1
        cdef int n_live_places = self.graph.n_groups * GROUP if root < 0 else 0
        cdef Tokens* tokens = self.sweep.tokens
        cdef uint64_t* own
        memset(numbers, 0, <size_t>self.n_records * sizeof(int))
        if root >= 0:
            numbers[root] = True
        for i in range(n_live_places):
            if score_at(tokens, i)[0] > -INFINITY:
                numbers[<int>trail_at(tokens, i)[0]] = True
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
        for i in range(n_live_places):
            if score_at(tokens, i)[0] > -INFINITY:
                own = trail_at(tokens, i)
                own[0] = trail(numbers[<int>own[0]], own[0] >> 32)
        return True


cdef int prepare(void* search, int group, unsigned int lanes) noexcept nogil:
    return (<BeamSearch>search).prepare_lanes(group, lanes)


cdef inline double* score_at(Tokens* tokens, unsigned int place) noexcept nogil:
    return &tokens[place // GROUP].scores[place % GROUP]


cdef inline uint64_t* trail_at(Tokens* tokens, unsigned int place) noexcept nogil:
    return &tokens[place // GROUP].trails[place % GROUP]


cdef inline void arrive(Tokens* tokens, uint64_t* bits, int bit, const Exit* exit,
                        Token token) noexcept nogil:
    """Whether the token wins is too irregular to predict, so it is a mask and not a branch.

    It may be below the cutoff, and is then dropped when its place's turn comes.
    """
    cdef double* held = score_at(tokens, exit.target)
    cdef uint64_t* held_trail = trail_at(tokens, exit.target)
    cdef double score = token.score + exit.log_weight, old = held[0]
    cdef uint64_t wins = -<uint64_t>(score > old)
    held[0] = score if score > old else old
    held_trail[0] ^= (held_trail[0] ^ trail(record_of(token), exit.arc)) & wins
    bits[bit >> 6] |= <uint64_t>1 << (bit & 63)
