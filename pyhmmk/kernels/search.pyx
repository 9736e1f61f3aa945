"""Beam search by token passing, for networks in which few of the nodes are alive at a time.

A node holds one token: the best path's score, and its latest record. A record is made where a path
enters a marked node, so the marks decide whether words, phones or states can be read back. At a
branching node the best few arrivals are kept, not only one, which makes the records a lattice.
"""

import numpy as np

from pyhmmk.kernels.checks import require

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memset

from pyhmmk.kernels.buffer cimport Buffer, reserve
from pyhmmk.kernels.scoring cimport ScoreCache, Scorer
from pyhmmk.kernels.search_graph cimport (
    IS_BRANCHING, IS_RECORDED, IS_WORD_END, Exit, Place, SearchGraph, kept,
)
from pyhmmk.kernels.simd cimport BLOCK, GROUP, Sweep, Tokens

cdef enum:
    FIRST_COLLECTION = 1 << 18  # records and branches
    MOST_RECORDS = 1 << 30
    N_BINS = 128
    ONLY_BRANCHING = IS_BRANCHING | IS_RECORDED  # a dropped word end would strand its arrivals


cdef struct Branch:
    double score
    int source  # records
    int target


cdef struct Arrival:  # at a branching place, in this frame
    double score
    int source
    int n_branches  # when it left, so the source's own are the last of them
    int earlier  # the arrival before it at the same place, by its exit's number from 1; or 0


RECORD = np.dtype([("score", "f8"), ("previous", "i4"), ("arc", "i4"), ("frame", "i4"),
                   ("history", "i4")])
BRANCH = np.dtype([("score", "f8"), ("source", "i4"), ("target", "i4")])


@cython.auto_pickle(False)
cdef class Search:
    """One search of one sequence, whose frames may come in pieces of any sizes.

    Paths more than `beam` below a frame's best are dropped, and word ends more than `word_beam`
    below the best word end. The beam narrows to keep about `max_active` emitting nodes, if given.
    A subclass lays out the groups of states, and passes on the tokens that leave their chains.
    """

    def __cinit__(self, Scorer scorer not None, network, double beam=INFINITY,
                  double word_beam=INFINITY, int max_active=0, max_branches=None):
        require(type(self) is not Search, "only a subclass can search")
        require(beam > 0 and word_beam > 0, "limits must be positive")
        self.cache = ScoreCache(scorer)
        self.beam, self.word_beam, self.max_active = beam, word_beam, max_active
        self.waiting = np.empty((0, scorer.width), np.float32)
        self.sweep.prepare, self.sweep.context, self.sweep.cutoff = prepare, <void*>self, -INFINITY
        self.done.collect_at, self.sampled_groups = FIRST_COLLECTION, ~<uint64_t>0
        cdef Token origin = Token(0, trail(-1, 0))  # becomes record 0, whose arc means nothing
        if not self.record(&origin):
            raise MemoryError

    def __dealloc__(self):
        free(self.record_buffer.data)
        free(self.branch_buffer.data)
        free(self.number_buffer.data)

    @property
    def mean_active(self):
        return <double>self.done.n_active / max(self.done.n_frames, 1)

    @property
    def best_state(self):
        """That of the best token after the frames searched so far, which are whole blocks; or -1."""
        cdef int place = self.best_place()
        return -1 if place < 0 else self.sweep.chains[place // GROUP].offsets[place % GROUP] // BLOCK

    def advance(self, const float[:, ::1] frames not None):
        require(not self.is_finished, "the search is finished")
        require(frames.shape[1] == self.waiting.shape[1], "the frames have the wrong width")
        joined = np.concatenate([self.waiting, frames]) if len(self.waiting) else np.asarray(frames)
        n_whole = len(joined) // BLOCK * BLOCK
        self.search(joined[:n_whole])
        self.waiting = joined[n_whole:].copy()

    cdef end(self):
        self.search(self.waiting)
        self.is_finished, self.waiting = True, self.waiting[:0]

    cdef void drop_tokens(self) noexcept:
        cdef int place
        for place in range(self.n_groups * GROUP):
            score_at(self.sweep.tokens, place)[0] = -INFINITY

    cdef int best_place(self) noexcept:
        cdef int place, found = -1
        cdef double best = -INFINITY
        for place in range(self.n_groups * GROUP):
            if score_at(self.sweep.tokens, place)[0] > best:
                best, found = score_at(self.sweep.tokens, place)[0], place
        return found

    cdef int best_record(self) noexcept:
        """The latest one of the best path, wherever that has got to."""
        cdef int place = self.best_place(), end = max(self.done.end_record, 0)
        cdef double ended = (<Record*>self.record_buffer.data)[end].score if end else -INFINITY
        if place < 0 or ended >= score_at(self.sweep.tokens, place)[0]:
            return end
        return <int>trail_at(self.sweep.tokens, place)[0]

    cdef path_to(self, int record):
        cdef const Record* records = <Record*>self.record_buffer.data
        path = []
        while record >= 0:
            path.append((records[record].score, 0, records[record].arc, records[record].frame,
                         records[record].history))
            record = records[record].previous
        result = np.array(path[::-1], RECORD)
        result["previous"] = np.arange(len(path)) - 1
        return result

    cdef records(self):
        return copied(self.record_buffer, self.done.n_records, RECORD)

    cdef search(self, const float[:, ::1] frames):
        require(not self.is_busy, "the search is in use by another thread, or ran out of memory")
        require(self.done.n_frames + frames.shape[0] < 1 << 30, "the sequence is too long")
        if not frames.shape[0]:
            return
        cdef int row
        self.is_busy = True
        with nogil:
            self.cache.start(&frames[0, 0], frames.shape[0], frames.shape[0])
            for row in range(frames.shape[0]):
                if not self.step(row):
                    raise MemoryError
        self.is_busy = False

    cdef bint step(self, int row) noexcept nogil:
        """Like the methods that it calls, returns False if memory ran out."""
        if <int64_t>self.done.n_records + self.done.n_branches > self.done.collect_at:
            if not self.collect():
                return False
        if not self.emit(row):
            return False
        self.done.n_frames += 1
        return self.leave()

    cdef bint leave(self) noexcept nogil:
        return True

    cdef bint record(self, Token* token, int history=0) noexcept nogil:
        """Record a token that has just come in by an arc."""
        if arc_of(token[0]) < 0:
            return True
        if self.done.n_records == MOST_RECORDS or not reserve(
            &self.record_buffer, (<size_t>self.done.n_records + 1) * sizeof(Record)
        ):
            return False
        (<Record*>self.record_buffer.data)[self.done.n_records] = Record(
            token.score, record_of(token[0]), arc_of(token[0]), self.done.n_frames, history
        )
        token.trail = trail(self.done.n_records, -1)
        self.done.n_records += 1
        return True

    cdef bint emit(self, int row) noexcept nogil:
        """Score the tokens, move them along their chains, and set the frame's cutoff."""
        cdef Sweep* sweep = &self.sweep
        if row % BLOCK == 0:
            memset(sweep.ready, 0, self.n_groups)
        self.row, sweep.scores = row, &self.cache.scores[0] + row % BLOCK
        if not self.cache.scorer.variant.sweep(sweep):
            return False
        self.done.n_active += sweep.n_alive
        sweep.cutoff = sweep.best - self.beam
        if 0 < self.max_active < sweep.n_alive:
            sweep.cutoff = max(sweep.cutoff, self.crowded_cutoff())
        return True

    cdef bint prepare_lanes(self, int group, unsigned int lanes) noexcept nogil:
        """See that these places' states are scored, and record the tokens of marked ones."""
        cdef int64_t tag = self.cache.first_score_tag + self.row // BLOCK
        cdef Tokens* tokens = self.sweep.tokens + group
        cdef int lane, state
        cdef Token token
        while lanes:
            lane = lowest_bit(lanes)
            lanes &= lanes - 1
            state = <unsigned int>self.sweep.chains[group].offsets[lane] // BLOCK
            if self.cache.score_tags[state] != tag:
                self.cache.fill(state, self.row)
            if not (self.places and self.places[group * GROUP + lane].marks):
                self.sweep.ready[group] |= 1 << lane
                continue
            token = Token(tokens.scores[lane], tokens.trails[lane])
            if not self.record(&token):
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
            bits = self.sweep.awake[word] & self.sampled_groups
            while bits:
                for lane in range(GROUP):
                    depth = best - self.sweep.tokens[64 * word + lowest_bit(bits)].scores[lane]
                    if 0 <= depth < span:
                        counts[min(<int>(depth / span * <int>N_BINS), N_BINS - 1)] += 1
                bits &= bits - 1
        for bin in range(N_BINS):
            total += counts[bin] * (64 // n_bits(self.sampled_groups))
            if total >= self.max_active:
                return best - span * (bin + 1) / <int>N_BINS
        return -INFINITY

    cdef bint collect(self) noexcept nogil:
        """Keep only the records and branches that lead to a live token or to the end."""
        if not reserve(&self.number_buffer, <size_t>self.done.n_records * sizeof(int)):
            return False
        cdef int* numbers = <int*>self.number_buffer.data
        cdef Record* records = <Record*>self.record_buffer.data
        cdef Branch* branches = <Branch*>self.branch_buffer.data
        cdef int i, n_kept = 0, branch = self.done.n_branches - 1
        cdef Tokens* tokens = self.sweep.tokens
        cdef uint64_t* live_trail
        memset(numbers, 0, <size_t>self.done.n_records * sizeof(int))
        numbers[max(self.done.end_record, 0)] = True
        for i in range(self.n_groups * GROUP):
            if score_at(tokens, i)[0] > -INFINITY:
                numbers[<int>trail_at(tokens, i)[0]] = True
        for i in range(self.done.n_records - 1, 0, -1):
            while branch >= 0 and branches[branch].target >= i:  # they are in order of target
                numbers[branches[branch].source] |= numbers[branches[branch].target]
                branch -= 1
            if numbers[i]:
                numbers[records[i].previous] = True
        for i in range(self.done.n_records):
            if numbers[i]:
                records[n_kept] = records[i]
                if i > 0:
                    records[n_kept].previous = numbers[records[i].previous]
                numbers[i] = n_kept
                n_kept += 1
            else:
                numbers[i] = -1
        self.done.n_records, n_kept = n_kept, 0
        for i in range(self.done.n_branches):
            if numbers[branches[i].target] >= 0:
                branches[n_kept] = Branch(
                    branches[i].score, numbers[branches[i].source], numbers[branches[i].target]
                )
                n_kept += 1
        self.done.n_branches = n_kept
        self.done.collect_at = max(FIRST_COLLECTION, 2 * (<int64_t>self.done.n_records + n_kept))
        if self.done.end_record >= 0:
            self.done.end_record = numbers[self.done.end_record]
        for i in range(self.n_groups * GROUP):
            if score_at(tokens, i)[0] > -INFINITY:
                live_trail = trail_at(tokens, i)
                live_trail[0] = trail(numbers[<int>live_trail[0]], live_trail[0] >> 32)
        return True


@cython.final
@cython.auto_pickle(False)
cdef class BeamSearch(Search):
    """Of a graph that is laid out in full.

    A branching node keeps the best `max_branches` of the records before it that do not branch.
    """

    cdef SearchGraph graph
    cdef int max_branches, n_silent_words
    cdef list token_storage, storage
    cdef uint64_t* silent_bits  # for each non-emitting place that holds a token
    cdef Arrival* arrivals  # one for each exit, as none is taken twice in a frame
    cdef int* latest  # of each place's arrivals

    def __cinit__(self, Scorer scorer, SearchGraph graph not None, beam=None, word_beam=None,
                  max_active=None, int max_branches=1):
        require(max_branches > 0, "limits must be positive")
        require(graph.graph.n_states <= scorer.n_states, "the graph has states that are not scored")
        self.graph, self.max_branches = graph, max_branches
        self.n_groups, self.places = graph.n_groups, graph.places
        self.token_storage, self.storage = [], []
        cdef size_t n_groups = graph.n_groups, n_all_groups = graph.n_places // GROUP + 1
        cdef Sweep* sweep = &self.sweep
        sweep.chains, sweep.n_words = graph.chains, n_groups // 64 + 1
        self.n_silent_words = (graph.n_places - n_groups * GROUP) // 64 + 1
        sweep.tokens = <Tokens*>kept(self.token_storage, n_all_groups * sizeof(Tokens))
        sweep.awake = <uint64_t*>kept(self.token_storage, 8 * (sweep.n_words + self.n_silent_words))
        self.silent_bits = sweep.awake + sweep.n_words
        sweep.ready = <uint8_t*>kept(self.storage, n_groups)
        sweep.leaving = <Tokens*>kept(self.storage, (n_groups + 1) * sizeof(Tokens))
        sweep.leaving_groups = <int*>kept(self.storage, (n_groups + 1) * sizeof(int))
        sweep.leaving_lanes = <uint8_t*>kept(self.storage, n_groups + 8)
        cdef size_t n_exits = graph.places[graph.n_places].first_exit
        if graph.has_branches:
            self.arrivals = <Arrival*>kept(self.storage, (n_exits + 1) * sizeof(Arrival))
            self.latest = <int*>kept(self.storage, graph.n_places * sizeof(int))
        cdef size_t place
        for place in range(n_all_groups * GROUP):
            score_at(sweep.tokens, place)[0] = -INFINITY
        score_at(sweep.tokens, graph.start)[0] = 0
        trail_at(sweep.tokens, graph.start)[0] = trail(0, -1)
        cdef int bit = graph.start - n_groups * GROUP
        self.silent_bits[bit >> 6] = <uint64_t>1 << (bit & 63)
        if not self.leave_junctions():
            raise MemoryError

    def partial(self):
        """The records of the best path through all the frames so far, wherever it has got to."""
        cdef Progress done = self.done
        cdef double cutoff = self.sweep.cutoff
        saved = [np.array(memory) for memory in self.token_storage]
        self.done.collect_at = INT64_MAX  # a collection could not be undone
        self.search(self.waiting)
        path = self.path_to(self.best_record())
        self.done, self.sweep.cutoff = done, cutoff
        for memory, earlier in zip(self.token_storage, saved):
            np.asarray(memory)[:] = earlier
        return path

    def finish(self):
        """The records and branches that lead to the end, or None if no path does.

        Records are in time order, from start to end. Branches are by target, and then best first.
        """
        self.end()
        if self.done.end_record < 0:
            return None
        self.drop_tokens()
        if not self.collect():
            raise MemoryError
        return self.records(), copied(self.branch_buffer, self.done.n_branches, BRANCH)

    cdef bint leave(self) noexcept nogil:
        self.leave_states()
        return self.leave_junctions()

    cdef bint branch(self, int place, int target) noexcept nogil:
        """Keep the best of a place's arrivals. A branching source stands for its branches."""
        cdef Record* records = <Record*>self.record_buffer.data
        cdef const Arrival* arrival = self.arrivals + self.latest[place]
        cdef int at, n_best = 0, first = self.done.n_branches
        cdef size_t room = <size_t>first + min(self.max_branches, self.done.n_records) + 1
        if room > MOST_RECORDS or not reserve(&self.branch_buffer, room * sizeof(Branch)):
            return False
        cdef Branch* branches = <Branch*>self.branch_buffer.data
        cdef Branch rival
        while arrival != self.arrivals:
            if n_best < self.max_branches or arrival.score >= branches[first + n_best - 1].score:
                at = arrival.n_branches
                while at and branches[at - 1].target == arrival.source:
                    at -= 1
                    rival = Branch(arrival.score, branches[at].source, target)
                    rival.score += branches[at].score - records[arrival.source].score
                    n_best = min(rank(branches + first, n_best, rival), self.max_branches)
                if at == arrival.n_branches:
                    rival = Branch(arrival.score, arrival.source, target)
                    n_best = min(rank(branches + first, n_best, rival), self.max_branches)
            arrival = self.arrivals + arrival.earlier
        self.latest[place] = 0
        if n_best:  # so that the branching records on the way can be collected
            records[target].previous = branches[first].source
        self.done.n_branches += n_best
        return True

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

    cdef bint leave_junctions(self) noexcept nogil:
        """Pass on the tokens of non-emitting nodes in order, since they may reach later ones."""
        cdef const Place* places = self.graph.places
        cdef const Exit* exits = self.graph.exits
        cdef Tokens* tokens = self.sweep.tokens
        cdef uint64_t* awake = self.sweep.awake
        cdef uint64_t* silent_bits = self.silent_bits
        cdef int first_silent = self.graph.n_groups * GROUP, word, node, i
        cdef double cutoff = self.sweep.cutoff, best_word_end = -INFINITY
        cdef const Place* place
        cdef Token token
        self.done.end_record = -1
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
                    if not self.record(&token):
                        return False
                    if place.marks == ONLY_BRANCHING and not self.branch(node, record_of(token)):
                        return False
                    if node == self.graph.end:
                        self.done.end_record = record_of(token)
                for i in range(place.first_exit, place.first_silent_exit):
                    arrive(tokens, awake, exits[i].target >> 3, exits + i, token)
                for i in range(place.first_silent_exit, place[1].first_exit):
                    if not token.score + exits[i].log_weight > cutoff:
                        break
                    arrive(tokens, silent_bits, exits[i].target - first_silent, exits + i, token)
                if self.arrivals:  # apart, so that a plain search has nothing more in its loop
                    self.list_arrivals(place, token)
        return True

    cdef void list_arrivals(self, const Place* source, Token token) noexcept nogil:
        cdef int i
        cdef Exit exit
        for i in range(source.first_silent_exit, source[1].first_exit):
            exit = self.graph.exits[i]
            if not token.score + exit.log_weight > self.sweep.cutoff:
                break
            if self.graph.places[exit.target].marks == ONLY_BRANCHING:
                self.arrivals[i + 1] = Arrival(token.score + exit.log_weight, record_of(token),
                                               self.done.n_branches, self.latest[exit.target])
                self.latest[exit.target] = i + 1


cdef inline int rank(Branch* best, int n_best, Branch rival) noexcept nogil:
    """Insert before any equals, keeping only the better of two from one source. Gives the count."""
    cdef int at = 0
    while at < n_best and best[at].source != rival.source:
        at += 1
    if at == n_best:
        n_best += 1
    elif best[at].score > rival.score:
        return n_best
    while at and best[at - 1].score <= rival.score:
        best[at] = best[at - 1]
        at -= 1
    best[at] = rival
    return n_best


cdef copied(Buffer buffer, Py_ssize_t count, dtype):
    return np.frombuffer((<char*>buffer.data)[:count * dtype.itemsize] if count else b"", dtype)


cdef int prepare(void* search, int group, unsigned int lanes) noexcept nogil:
    return (<Search>search).prepare_lanes(group, lanes)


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
