"""The beam search, where the network is too large to lay out: an HMM gets a slot while it is alive.

A token's arc is the leaf of the word that it is ending, and there is a record at each word's end.
"""

import numpy as np

from pyhmmk.kernels.checks import require
from pyhmmk.kernels.graph import Topologies

cimport cython
from libc.limits cimport INT_MAX
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from pyhmmk.kernels.buffer cimport out_of_memory
from pyhmmk.kernels.phone_outlook cimport PhoneOutlook
from pyhmmk.kernels.prefix_tree cimport BOUNDARY, END, WORD, Expansion, Link, Node
from pyhmmk.kernels.scoring cimport Scorer
from pyhmmk.kernels.search cimport (
    Record, Search, Token, arc_of, lowest_bit, record_of, score_at, trail, trail_at,
)
from pyhmmk.kernels.search_graph cimport kept
from pyhmmk.kernels.simd cimport BLOCK, GROUP, Chain, Sweep, Tokens

cdef enum:
    FIRST_SLOTS = 256
    MOST_DEPTH = 1000  # of nodes passed within a frame
    OUT = -1

cdef double OUTLOOK_FACTOR = 1.8  # its losses are too small, as each phone gets its best context


cdef struct Move:
    float log_weight
    int state  # counted from 0 within the HMM; or OUT


@cython.final
@cython.auto_pickle(False)
cdef class HmmChains:
    """Each HMM as the chains of a slot, and its other moves. Threads share it."""

    cdef int n_hmms, n_states, shift  # a slot has 1 << shift groups
    cdef Chain* chains
    cdef Move* moves
    cdef int* first_move  # for each HMM: from its entry, from each state of a slot, and their end
    cdef list storage

    def __cinit__(self, topologies):
        require(type(topologies) is Topologies, "the HMMs must be Topologies")
        cdef const int[::1] state_start, states, transition_start
        cdef const double[::1] log_transitions
        state_start, states, transition_start, log_transitions = topologies.arrays
        sizes = np.diff(state_start).astype(np.int64)
        self.n_hmms, self.n_states, self.storage = len(sizes), np.max(states) + 1, []
        self.shift = int((sizes.max() - 1) // GROUP).bit_length()
        require(self.n_states < INT_MAX // BLOCK, "there are too many states")
        require(self.shift <= 6, "an HMM has over 512 states")
        cdef Py_ssize_t n_lanes = GROUP << self.shift, hmm
        self.chains = <Chain*>kept(self.storage, (len(sizes) << self.shift) * sizeof(Chain))
        self.moves = <Move*>kept(self.storage, ((sizes + 1) ** 2).sum() * sizeof(Move))
        self.first_move = <int*>kept(self.storage, len(sizes) * (n_lanes + 2) * sizeof(int))
        cdef int size, source, target, lane, n_moves = 0
        cdef double weight
        cdef Chain* chain
        for hmm in range(self.n_hmms):
            size = state_start[hmm + 1] - state_start[hmm]
            for source in range(-1, n_lanes + 1):
                self.first_move[hmm * (n_lanes + 2) + source + 1] = n_moves
                chain, lane = self.chains + (hmm << self.shift) + source // GROUP, source % GROUP
                if 0 <= source < n_lanes:
                    chain.stay[lane] = chain.advance[lane] = -INFINITY
                    chain.offsets[lane] = BLOCK * states[
                        state_start[hmm] + min(source, size - 1)
                    ]
                for target in range(size + 1 if source < size else 0):
                    weight = log_transitions[
                        transition_start[hmm] + (source + 1) * (size + 2) + target + 1
                    ]
                    if not weight > -INFINITY:
                        continue
                    if target == source:
                        chain.stay[lane] = weight
                    elif 0 < source + 1 == target < size:
                        chain.advance[lane] = weight
                        chain.advancing |= 1 << lane
                    else:
                        self.moves[n_moves] = Move(weight, target if target < size else OUT)
                        n_moves += 1
                        if source >= 0:
                            chain.exiting |= 1 << lane


@cython.final
@cython.auto_pickle(False)
cdef class TreeSearch(Search):
    """`network` is the HMMs' chains, their outlook, an expansion, and the bytes that it may keep.

    With more than one branch, it keeps the records of all word ends, for a lattice.
    """

    cdef HmmChains hmms
    cdef PhoneOutlook outlook
    cdef float* block_losses
    cdef float* work
    cdef const float* losses  # of each phone, after this frame
    cdef Expansion expansion
    cdef int64_t most_bytes
    cdef int n_slots, n_free, n_lanes
    cdef int* owners  # each slot's node, or -1
    cdef const int** slot_moves
    cdef int* free_slots
    cdef uint64_t* taken  # a bit for the first group of each slot that has an owner
    cdef double best_word_end
    cdef list storage

    def __cinit__(self, Scorer scorer, network, beam=None, word_beam=None, max_active=None,
                  int max_branches=1):
        cdef Expansion expansion
        self.hmms, self.outlook, expansion, self.most_bytes = network
        require(None not in network, "the network is incomplete")
        require(max(self.hmms.n_states, self.outlook.n_states) <= scorer.n_states,
                "the HMMs have states that are not scored")
        require(self.outlook.n_phones == expansion.tree.hmms.shape[1], "the tree has other phones")
        require(expansion.tree.n_hmms <= self.hmms.n_hmms, "the tree has other HMMs")
        require(not expansion.is_taken, "another search has the expansion")
        self.expansion, expansion.is_taken = expansion, True
        self.storage, self.n_lanes = [], GROUP << self.hmms.shift
        cdef size_t n_bytes = self.outlook.n_phones * (BLOCK + 1) * sizeof(float)
        self.losses = self.block_losses = <float*>kept(self.storage, n_bytes)
        self.work = <float*>kept(self.storage, 3 * n_bytes)
        if max_branches > 1:
            self.done.collect_at = INT64_MAX
        self.sampled_groups = 0x1111111111111111ULL if self.hmms.shift == 0 else self.sampled_groups
        self.add_slots()
        self.begin_frame()
        cdef int start = expansion.start()
        if self.node(start).n_links < 0:
            expansion.expand(start)
        self.follow(start, Token(self.node(start).ahead, trail(0, -1)), 0)

    def partial(self):
        """The records of the best path through the whole blocks of frames so far."""
        return self.path_to(self.best_record())

    def finish(self):
        """Records, the number of the best path's last, and whether that is the utterance's end.

        Another search may then have the expansion.
        """
        require(not self.is_finished, "the search is finished")
        self.end()
        self.expansion.is_taken = False
        cdef bint is_whole = self.done.end_record >= 0
        cdef int last = self.done.end_record if is_whole else self.best_record()
        if self.done.collect_at == INT64_MAX:
            return self.records(), last, is_whole
        path = self.path_to(last)
        return path, len(path) - 1, is_whole

    cdef inline Node* node(self, int number) noexcept nogil:
        """Good only until the expansion next grows."""
        return <Node*>self.expansion.node_buffer.data + number

    cdef bint leave(self) noexcept nogil:
        return self.leave_slots() == 0

    cdef int leave_slots(self) except -1 nogil:
        if self.row % BLOCK == 0:
            self.outlook.fill(self.cache, self.row, self.block_losses, self.work)
        self.losses = self.block_losses + self.row % BLOCK * self.outlook.n_phones
        self.release_slots()
        self.begin_frame()
        cdef Sweep sweep = self.sweep  # its arrays stay, though slots may be added
        cdef int at, lane, slot, move, place
        cdef unsigned int lanes
        cdef const int* first
        cdef Token token, moved
        for at in range(sweep.n_leaving):
            lanes = sweep.leaving_lanes[at]
            while lanes:
                lane = lowest_bit(lanes)
                lanes &= lanes - 1
                token = Token(sweep.leaving[at].scores[lane], sweep.leaving[at].trails[lane])
                if not token.score > sweep.cutoff:
                    continue
                place = sweep.leaving_groups[at] * GROUP + lane
                slot = sweep.leaving_groups[at] >> self.hmms.shift
                first = self.slot_moves[slot] + (place & (self.n_lanes - 1)) + 1
                for move in range(first[0], first[1]):
                    moved = Token(token.score + self.hmms.moves[move].log_weight, token.trail)
                    if self.hmms.moves[move].state != OUT:
                        self.arrive(slot * self.n_lanes + self.hmms.moves[move].state, moved)
                    elif moved.score > sweep.cutoff:
                        self.follow(self.owners[slot], moved, 0)
        return 0

    cdef int begin_frame(self) except -1 nogil:
        if self.expansion.n_bytes() > self.most_bytes or self.expansion.clock == INT_MAX:
            self.renew()
        self.expansion.clock += 1
        self.done.end_record, self.best_word_end = -1, -INFINITY
        return 0

    cdef int renew(self) except -1 with gil:
        scratch = []
        cdef Node* nodes = <Node*>kept(scratch, self.n_slots * sizeof(Node))
        cdef int slot
        for slot in range(self.n_slots):
            if self.owners[slot] >= 0:
                nodes[slot] = self.node(self.owners[slot])[0]
        self.expansion.renew(nodes, self.owners, self.n_slots)
        for slot in range(self.n_slots):
            if self.owners[slot] >= 0:
                self.node(self.owners[slot]).slot = slot

    cdef int follow(self, int source, Token token, int depth) except -1 nogil:
        """Pass a token along a node's links, and on through junctions, as far as the beam allows."""
        if self.node(source).n_links < 0:
            self.expansion.expand(source)
        cdef int first = self.node(source).first_link, at
        cdef Link link
        cdef Node* node
        cdef Token moved
        for at in range(first, first + self.node(source).n_links if depth < MOST_DEPTH else first):
            link = (<Link*>self.expansion.link_buffer.data)[at]
            moved = Token(token.score + link.log_weight, token.trail)
            if not moved.score > self.sweep.cutoff:
                break
            if not moved.score + OUTLOOK_FACTOR * self.losses[link.phone] > self.sweep.cutoff:
                continue
            if link.target < 0:
                link.target = self.expansion.target(source, at)
            node = self.node(link.target)
            if node.hmm >= 0:
                self.enter(link.target, moved, depth)
                continue
            if node.slot == self.expansion.clock and node.score >= moved.score:
                continue
            node.slot, node.score = self.expansion.clock, moved.score
            if node.kind == WORD:
                moved.trail = trail(record_of(moved), link.what)
            elif node.kind == END:
                self.end_path(moved)
                continue
            elif node.kind == BOUNDARY and not self.end_word(link.target, &moved):
                continue
            self.follow(link.target, moved, depth + 1)
        return 0

    cdef int end_word(self, int number, Token* token) except -1 nogil:
        """Whether it is within the beam for word ends."""
        self.best_word_end = max(self.best_word_end, token.score)
        if token.score < self.best_word_end - self.word_beam:
            return False
        if self.node(number).n_links < 0:
            self.expansion.expand(number)
        cdef Token plain = Token(token.score - self.node(number).ahead, token.trail)
        if not self.record(&plain, self.expansion.state_of(self.node(number).history)):
            out_of_memory()
        token.trail = plain.trail
        return True

    cdef int end_path(self, Token token) except -1 nogil:
        cdef int best = self.done.end_record
        cdef bint is_best = best < 0 or token.score > (<Record*>self.record_buffer.data)[best].score
        token.trail = trail(record_of(token), 0)
        if not self.record(&token, -1):
            out_of_memory()
        if is_best:
            self.done.end_record = record_of(token)
        return 0

    cdef inline int enter(self, int number, Token token, int depth) except -1 nogil:
        cdef int slot = self.node(number).slot, at
        if not (0 <= slot < self.n_slots and self.owners[slot] == number):
            slot = self.take_slot(number)
        cdef const int* first = self.slot_moves[slot]
        cdef Token moved
        for at in range(first[0], first[1]):
            moved = Token(token.score + self.hmms.moves[at].log_weight, token.trail)
            if self.hmms.moves[at].state != OUT:
                self.arrive(slot * self.n_lanes + self.hmms.moves[at].state, moved)
            else:
                self.follow(number, moved, depth + 1)
        return 0

    cdef inline void arrive(self, unsigned int place, Token token) noexcept nogil:
        cdef double* held = score_at(self.sweep.tokens, place)
        cdef uint64_t* held_trail = trail_at(self.sweep.tokens, place)
        cdef uint64_t wins = -<uint64_t>(token.score > held[0])
        held[0] = max(held[0], token.score)
        held_trail[0] ^= (held_trail[0] ^ token.trail) & wins
        self.sweep.awake[place // GROUP // 64] |= <uint64_t>1 << (place // GROUP % 64)

    cdef int take_slot(self, int number) except -1 nogil:
        if not self.n_free:
            self.add_slots()
        self.n_free -= 1
        cdef int slot = self.free_slots[self.n_free], shift = self.hmms.shift, at
        cdef size_t hmm = self.node(number).hmm, group = slot << shift
        self.owners[slot], self.node(number).slot = number, slot
        self.slot_moves[slot] = self.hmms.first_move + hmm * (self.n_lanes + 2)
        self.taken[group // 64] |= <uint64_t>1 << group % 64
        for at in range(1 << shift):
            (<Chain*>self.sweep.chains)[group + at] = self.hmms.chains[(hmm << shift) + at]
            self.sweep.ready[group + at] = 0
        return slot

    cdef void release_slots(self) noexcept nogil:
        """Those that the sweep found empty. The lowest will be taken first, to stay in the cache."""
        cdef int word, step, slot
        cdef uint64_t awake, asleep
        for word in range(self.sweep.n_words - 1, -1, -1):
            awake = self.sweep.awake[word]
            for step in range(self.hmms.shift):
                awake |= awake >> (1 << step)
            asleep = self.taken[word] & ~awake
            self.taken[word] ^= asleep
            while asleep:
                slot = (64 * word + lowest_bit(asleep)) >> self.hmms.shift
                asleep &= asleep - 1
                self.owners[slot], self.free_slots[self.n_free] = -1, slot
                self.n_free += 1

    cdef int add_slots(self) except -1 with gil:
        cdef Sweep* sweep = &self.sweep
        cdef size_t old = self.n_groups, n_slots = max(2 * self.n_slots, FIRST_SLOTS), at
        cdef size_t new = n_slots << self.hmms.shift
        if new > INT_MAX // GROUP // 2:
            out_of_memory()
        sweep.chains = <Chain*>self.moved(sweep.chains, old, new, sizeof(Chain))
        sweep.tokens = <Tokens*>self.moved(sweep.tokens, old, new, sizeof(Tokens))
        sweep.ready = <uint8_t*>self.moved(sweep.ready, old, new, 1)
        sweep.awake = <uint64_t*>self.moved(sweep.awake, old // 64, new // 64, 8)
        self.taken = <uint64_t*>self.moved(self.taken, old // 64, new // 64, 8)
        sweep.leaving = <Tokens*>kept(self.storage, (new + 1) * sizeof(Tokens))
        sweep.leaving_groups = <int*>kept(self.storage, (new + 1) * sizeof(int))
        sweep.leaving_lanes = <uint8_t*>kept(self.storage, new + 1)
        self.owners = <int*>self.moved(self.owners, self.n_slots, n_slots, sizeof(int))
        self.slot_moves = <const int**>self.moved(self.slot_moves, self.n_slots, n_slots, sizeof(int*))
        self.free_slots = <int*>kept(self.storage, n_slots * sizeof(int))
        for at in range(old * GROUP, new * GROUP):
            score_at(sweep.tokens, at)[0] = -INFINITY
        self.n_free = n_slots - self.n_slots
        for at in range(n_slots - self.n_slots):
            self.free_slots[at], self.owners[n_slots - 1 - at] = n_slots - 1 - at, -1
        self.n_slots, self.n_groups, sweep.n_words = n_slots, new, new // 64

    cdef void* moved(self, const void* items, size_t n_old, size_t n_new, size_t size) except NULL:
        cdef void* room = kept(self.storage, n_new * size)
        return memcpy(room, items, n_old * size) if n_old else room
