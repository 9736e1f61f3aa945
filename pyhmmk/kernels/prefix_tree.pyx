"""A prefix tree of pronunciations, joined to an n-gram only where a search goes.

A phone's HMM is chosen together with the next phone, so a word is known before its last HMM runs,
and that HMM can depend on the next word. A token carries the best n-gram score of the words that
it may still become. Where its history lists none of them, it backs off to a shorter one and joins
the tokens there. That is exact: a listed n-gram is never bypassed.
"""

import numpy as np

from pyhmmk.kernels.checks import indices, own, require

cimport cython
from libc.limits cimport INT_MAX
from libc.math cimport INFINITY
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memset

from pyhmmk.kernels.ngram cimport Step
from pyhmmk.kernels.search_graph cimport kept

PAUSE, OPENING, CLOSING = IS_PAUSE, IS_OPENING, IS_CLOSING


cdef struct Entry:
    int leaf
    float score


cdef struct History:
    int state
    int shorter  # a history, with a lower number; -1 for none
    float backoff
    int first_entry, end_entry  # in order of their leaves


@cython.final
@cython.auto_pickle(False)
cdef class PrefixTree:
    """Threads share it.

    A leaf is a row of `spellings`; the rows are sorted, and padded with -1. Phone 0 alone is the
    end of the utterance, and those from `first_pause` on are pauses. Those from `first_quiet` on
    take the place of a tail, and do not follow each other.
    `hmms[left, phone, right]` is by the phones' `contexts`, where 0 is none. If a leaf is
    an OPENING, it must come first. If one is CLOSING, `last_word` leads only to that.
    """

    def __cinit__(self, Trie trie not None, spellings, words, tails, leaf_weights, contexts, hmms,
                  bint crosses_words, int first_quiet, int first_pause, int first_state, int last_word,
                  double scale):
        self.hmms = hmms = own(hmms, np.int32, (-1, -1, -1), "hmms")
        n_contexts, n_phones, _ = hmms.shape
        spellings = own(spellings, np.int32, (-1, -1), "spellings")
        require(spellings.size and spellings[:, 0].min() >= 0 and spellings.min() >= -1
                and spellings.max() < n_phones, "a phone is out of range")
        require(hmms.shape[2] == n_contexts and 0 <= first_state < trie.n_nodes, "out of range")
        require(hmms.size and -1 <= hmms.min() and hmms.max() < INT_MAX, "an HMM is out of range")
        n_leaves = len(spellings)
        self.contexts = indices(contexts, n_phones, 0, n_contexts, "contexts")
        self.words = words = indices(words, n_leaves, IS_CLOSING, trie.n_words, "words")
        self.tails = tails = indices(tails, n_leaves, -1, INT_MAX, "tails")
        self.leaf_weights = own(leaf_weights, np.float64, (n_leaves,), "leaf_weights")
        self.n_hmms = max(hmms.max(), tails.max()) + 1
        self.trie, self.scale, self.crosses_words = trie, scale, crosses_words
        self.first_quiet, self.first_pause, self.first_state = first_quiet, first_pause, first_state
        self.last_word = last_word if (words == IS_CLOSING).any() else trie.n_words
        order = np.argsort(words, kind="stable")
        self.word_leaves = order.astype(np.int32)
        starts = np.searchsorted(words[order], np.arange(IS_CLOSING, trie.n_words + 1))
        self.word_start = starts.astype(np.int32)
        branches = _branches(spellings)
        self.phones, self.first_leaf, self.end_leaf, self.n_ending, self.first_child = branches
        self.n_roots = self.first_child[0]
        unigrams = scale * np.asarray(trie.log_probabilities)[np.maximum(words, 0) + 1].astype(float)
        scores = np.append(np.where(words >= 0, unigrams + self.leaf_weights, -np.inf), 0)
        bests = np.maximum.reduceat(scores, np.column_stack(branches[1:3]).ravel())[::2]
        self.unigram_aheads = bests.astype(np.float32)

    def steps(self, records):
        """For a search's records: the scores without look-ahead, their n-grams' log probabilities,
        and the states after them."""
        cdef const int[::1] previous = indices(records["previous"], -1, -1, len(records), "records")
        cdef const int[::1] leaves = indices(records["arc"], -1, 0, len(self.words), "leaves")
        cdef const int[::1] reached = records["history"].copy()
        result = records["score"].copy(), np.zeros(len(records)), np.zeros(len(records), np.int32)
        cdef double[::1] scores = result[0], log_probabilities = result[1]
        cdef int[::1] states = result[2]
        cdef int at, state
        cdef Step step
        for at in range(previous.shape[0]):
            step = Step(0, states[previous[at]] if previous[at] >= 0 else self.first_state)
            if previous[at] >= 0 and self.words[leaves[at]] >= 0:
                step = self.trie.step(step.state, self.words[leaves[at]])
            log_probabilities[at], states[at], state = step.log_probability, step.state, step.state
            while at and state and 0 <= reached[at] != state:  # the back-offs that it paid early
                scores[at] -= self.scale * self.trie.backoffs[state]
                state = self.trie.suffixes[state]
        return result


def _branches(spellings):
    """By depth. A branch has a range of leaves, of which the first may end there."""
    n_leaves, depth = spellings.shape
    is_new, levels = np.arange(n_leaves) == 0, []
    for column in range(depth):
        phones = spellings[:, column]
        is_new[1:] |= phones[1:] != phones[: n_leaves - 1]
        edges = np.append(np.flatnonzero(is_new), n_leaves)
        is_real = phones[edges[: len(edges) - 1]] >= 0
        first, end = edges[: len(edges) - 1][is_real], edges[1:][is_real]
        ends_here = spellings[:, column + 1] < 0 if column + 1 < depth else np.ones(n_leaves, bool)
        ended = np.append(0, np.cumsum(ends_here))
        places = column * np.int64(n_leaves) + first
        levels.append((phones[first], first, end, ended[end] - ended[first], places))
    *arrays, places = map(np.concatenate, zip(*levels))
    arrays.append(np.append(np.searchsorted(places, places + n_leaves), len(places)))
    return [array.astype(np.int32) for array in arrays]


@cython.final
@cython.auto_pickle(False)
cdef class Expansion:
    """The nodes and links that searches have needed so far. One search at a time may have it."""

    def __cinit__(self, PrefixTree tree not None):
        self.tree, self.storage = tree, {}
        self.renew(NULL, NULL, 0)

    cdef int64_t n_bytes(self) noexcept nogil:
        return (self.n_nodes * sizeof(Node) + self.n_links * sizeof(Link) + self.table_size * sizeof(Key)
                + self.n_entries * sizeof(Entry) + self.n_histories * sizeof(Ahead) * self.tree.n_roots)

    cdef int renew(self, Node* kept, int* numbers, int n_kept) except -1 nogil:
        """Forget all but these copies of nodes, and give their new numbers. -1 stands for none."""
        cdef int at
        for at in range(n_kept):
            if numbers[at] >= 0:
                kept[at].history = self.state_of(kept[at].history)
        self.n_nodes = self.n_keys = self.n_links = self.n_histories = self.n_entries = self.clock = 0
        if self.table:
            memset(self.table, 0, self.table_size * sizeof(Key))
        self.history_of(0)
        for at in range(n_kept):
            if numbers[at] >= 0:
                kept[at].history = self.history_of(kept[at].history)
                numbers[at] = self.find(kept[at])
        return 0

    cdef int start(self) except -1 nogil:
        cdef bint opens = self.tree.word_start[2] > self.tree.word_start[1]
        cdef Node node = blank(BOUNDARY, self.history_of(IS_OPENING if opens else self.tree.first_state))
        node.group = self.tree.hmms[0, 0, 0]
        return self.find(node)

    cdef int state_of(self, int history) noexcept nogil:
        return (<History*>self.history_buffer.data)[history].state

    cdef int target(self, int source, int number) except -1 nogil:
        """The node at the end of a link that has not been taken before."""
        cdef Link link = (<Link*>self.link_buffer.data)[number]
        cdef Node node = (<Node*>self.node_buffer.data)[source]
        # A junction with few other ways in is not worth looking up: its HMMs will be shared anyway.
        cdef bint is_own = link.target == -BOUNDARY or (
            node.kind == IN_WORD and link.history == node.history and node.branch >= self.tree.n_roots
        )
        if node.kind == BOUNDARY:
            node.left = edge(self.tree, node.branch)
        elif node.kind == IN_WORD:
            node.left = self.tree.contexts[self.tree.phones[node.branch]]
        node.kind, node.history, node.hmm = -link.target, link.history, -1
        if node.kind == PHONE or node.kind == END:
            node.branch, node.tail, node.pauses = link.what, -1, -1
        elif node.kind == WORD:
            node.branch, node.tail = self.tree.phones[node.branch], self.tree.tails[link.what]
            node.history = self.history_of(link.history)
        elif node.kind == IN_WORD or node.kind == LAST_PHONE:
            node.hmm = node.group = link.what
        else:
            node.hmm, node.pauses = node.tail if node.kind == TAIL else -1, link.what
            node.tail = -1
        link.target = self.add(node) if is_own else self.find(node)
        (<Link*>self.link_buffer.data)[number].target = link.target
        return link.target

    cdef int expand(self, int number) except -1 nogil:
        """List a node's links, the best first."""
        cdef Node node = (<Node*>self.node_buffer.data)[number]
        cdef int child, first, end, hmm, pauses, at
        cdef Ahead ahead
        cdef float best = -INFINITY
        cdef Link link
        node.first_link = (<Node*>self.node_buffer.data)[number].first_link = self.n_links
        first, end = followers(self.tree, &node)
        for child in range(first, end):
            if (hmm := hmm_before(self.tree, &node, child)) == -2:
                continue
            ahead = self.ahead(node.history, child)
            link = Link(ahead.score, -PHONE, ahead.history, child, 0)
            if node.kind == PHONE or node.kind == WORD:
                link.target, link.what = -IN_WORD if node.kind == PHONE else -LAST_PHONE, hmm
            elif node.kind == LAST_PHONE and node.tail >= 0:
                link.what = self.tree.phones[child] >= self.tree.first_quiet
                link.target = -BOUNDARY if link.what else -TAIL
            elif node.kind == LAST_PHONE or node.kind == TAIL:
                link.target, link.what = -BOUNDARY, node.pauses
            elif not self.tree.phones[child]:
                link.target, link.log_weight = -END, self.end_score(node.history)
            else:
                link.phone = self.tree.phones[child]
            best = max(best, ahead.score)
            self.link(link, node.first_link if link.target != -PHONE else self.n_links)
        if node.kind == PHONE:
            best = self.ahead(node.history, node.branch).score
            self.link_words(&node)
        elif node.kind == WORD:
            best = self.ahead(node.history, -1).score if node.branch >= self.tree.first_pause else 0
        cdef Link* links = <Link*>self.link_buffer.data + node.first_link
        node.n_links, node.ahead = self.n_links - node.first_link, best
        for end in range(node.n_links):
            link, at = links[end], end
            link.log_weight -= best
            while at and links[at - 1].log_weight < link.log_weight:
                links[at] = links[at - 1]
                at -= 1
            links[at] = link
        (<Node*>self.node_buffer.data)[number] = node
        return 0

    cdef double end_score(self, int history) noexcept nogil:
        cdef int state = self.state_of(history), word = self.tree.words[0]
        if word < 0 or state < 0:
            return self.tree.leaf_weights[0] if word == state else -INFINITY
        return self.tree.leaf_weights[0] + self.tree.scale * self.tree.trie.step(state, word).log_probability

    cdef int link(self, Link link, int first_alike) except -1 nogil:
        """It joins one with the same kind of target, from `first_alike` on, if there is one."""
        cdef Link* links = <Link*>self.link_buffer.data
        cdef int at
        if not link.log_weight > -INFINITY:
            return 0
        for at in range(first_alike, self.n_links):
            if links[at].what == link.what and links[at].target == link.target:
                links[at].log_weight = max(links[at].log_weight, link.log_weight)
                links[at].history = max(links[at].history, link.history)
                return 0
        (<Link*>self.room(&self.link_buffer, self.n_links + 1, sizeof(Link)))[self.n_links] = link
        self.n_links += 1
        return 0

    cdef int link_words(self, const Node* node) except -1 nogil:
        cdef int first = self.tree.first_leaf[node.branch], state = self.state_of(node.history)
        cdef int leaf, word
        cdef Step step
        for leaf in range(first, first + self.tree.n_ending[node.branch]):
            word = self.tree.words[leaf]
            if word == IS_OPENING == state:
                step = Step(0, self.tree.first_state)
            elif word == IS_PAUSE and state >= 0:
                step = Step(self.ahead(node.history, -1).score, state)
            elif word >= 0 and state >= 0:
                step = self.tree.trie.step(state, word)
                step.log_probability *= self.tree.scale
                step.state = IS_CLOSING if word == self.tree.last_word else step.state
            else:
                continue
            step.log_probability += self.tree.leaf_weights[leaf]
            self.link(Link(step.log_probability, -WORD, step.state, leaf, 0), self.n_links)
        return 0

    cdef int find(self, Node node) except -1 nogil:
        """The number of the node that has the same future as this one, which is added if new."""
        if 2 * self.n_keys >= self.table_size:
            self.widen_table()
        node.key = key_of(self.tree, &node)
        cdef Key* place = self.place_of(node.key)
        if not place.number:
            place[0] = Key(node.key >> 32, self.add(node) + 1)
            self.n_keys += 1
        return place.number - 1

    cdef int add(self, Node node) except -1 nogil:
        node.slot = node.first_link = node.n_links = -1
        (<Node*>self.room(&self.node_buffer, self.n_nodes + 1, sizeof(Node)))[self.n_nodes] = node
        self.n_nodes += 1
        return self.n_nodes - 1

    cdef inline Key* place_of(self, uint64_t key) noexcept nogil:
        cdef unsigned int half = key >> 32, at = half & (self.table_size - 1)
        cdef const Node* nodes = <Node*>self.node_buffer.data
        while self.table[at].number and not (
            self.table[at].half == half and nodes[self.table[at].number - 1].key == key
        ):
            at = (at + 1) & (self.table_size - 1)
        return self.table + at

    cdef int widen_table(self) except -1 with gil:
        cdef const Key* old = self.table
        cdef unsigned int at, place, size = max(4 * self.table_size, 1024)
        earlier, storage = self.table_storage, []
        self.table, self.table_storage = <Key*>kept(storage, size * sizeof(Key)), storage
        for at in range(self.table_size):
            if old[at].number:
                place = old[at].half & (size - 1)
                while self.table[place].number:
                    place = (place + 1) & (size - 1)
                self.table[place] = old[at]
        self.table_size = size

    cdef inline void* room(self, Buffer* buffer, size_t count, size_t size) except NULL nogil:
        if count * size > buffer.size:
            self.grow(buffer, count * size)
        return buffer.data

    cdef int grow(self, Buffer* buffer, size_t size) except -1 with gil:
        """NumPy asks for large pages, without which most reads here would miss the TLB."""
        if size > INT_MAX:
            raise MemoryError
        size, storage = 4 * size + 4096, []
        cdef void* data = kept(storage, size)
        if buffer.size:
            memcpy(data, buffer.data, buffer.size)
        buffer[0], self.storage[<size_t>buffer] = Buffer(data, size), storage

    cdef int history_of(self, int state) except -1 nogil:
        cdef int number = self.find(blank(HISTORY, state)), child, word, at
        if (<Node*>self.node_buffer.data)[number].slot >= 0:
            return (<Node*>self.node_buffer.data)[number].slot
        cdef History history = History(state, -1, -INFINITY, 0, 0)
        if state > 0:
            history.shorter = self.history_of(self.tree.trie.suffixes[state])
            history.backoff = self.tree.scale * self.tree.trie.backoffs[state]
        history.first_entry = self.n_entries
        if state < 0:
            self.add_entries(state, 0)
        elif state > 0:
            for child in range(self.tree.trie.first_child[state], self.tree.trie.first_child[state + 1]):
                self.add_entries(self.tree.trie.last_words[child],
                                 self.tree.scale * self.tree.trie.log_probabilities[child])
        history.end_entry, at = self.n_entries, self.n_histories
        if history.end_entry > history.first_entry + 1:
            qsort(<Entry*>self.entry_buffer.data + history.first_entry,
                  history.end_entry - history.first_entry, sizeof(Entry), by_leaf)
        (<History*>self.room(&self.history_buffer, at + 1, sizeof(History)))[at] = history
        cdef Py_ssize_t row = self.tree.n_roots + 1  # the best of all words comes first
        cdef Ahead* aheads = <Ahead*>self.room(&self.ahead_buffer, at + 1, row * sizeof(Ahead)) + at * row
        cdef const Entry* entries = <Entry*>self.entry_buffer.data
        cdef int entry = history.first_entry
        cdef Ahead ahead
        aheads[0] = Ahead(-INFINITY, 0)
        for child in range(self.tree.n_roots):
            ahead = Ahead(-INFINITY if state else self.tree.unigram_aheads[child], 0)
            if self.tree.phones[child] >= self.tree.first_pause:
                ahead = aheads[0] if state >= 0 else ahead
                ahead.score += self.tree.leaf_weights[self.tree.first_leaf[child]]
            else:
                if state > 0:
                    ahead = self.ahead(history.shorter, child)
                    ahead.score += history.backoff
                while entry < history.end_entry and entries[entry].leaf < self.tree.end_leaf[child]:
                    ahead, entry = Ahead(max(ahead.score, entries[entry].score), at), entry + 1
                aheads[0] = Ahead(max(aheads[0].score, ahead.score), max(aheads[0].history, ahead.history))
            aheads[child + 1] = ahead
        self.n_histories += 1
        (<Node*>self.node_buffer.data)[number].slot = at
        return at

    cdef int add_entries(self, int word, double score) except -1 nogil:
        cdef int at, leaf
        word -= IS_CLOSING
        for at in range(self.tree.word_start[word], self.tree.word_start[word + 1]):
            leaf = self.tree.word_leaves[at]
            self.room(&self.entry_buffer, self.n_entries + 1, sizeof(Entry))
            (<Entry*>self.entry_buffer.data)[self.n_entries] = Entry(
                leaf, score + self.tree.leaf_weights[leaf]
            )
            self.n_entries += 1
        return 0

    cdef Ahead ahead(self, int history, int branch) noexcept nogil:
        """Branch -1 is the whole tree."""
        if branch >= self.tree.n_roots:
            return self.listed(history, branch)
        return (<Ahead*>self.ahead_buffer.data)[<size_t>history * (self.tree.n_roots + 1) + branch + 1]

    cdef Ahead listed(self, int number, int branch) noexcept nogil:
        if not number:
            return Ahead(self.tree.unigram_aheads[branch], 0)
        cdef History history = (<History*>self.history_buffer.data)[number]
        cdef const Entry* entries = <Entry*>self.entry_buffer.data
        cdef Ahead ahead = Ahead(-INFINITY, 0)
        if history.shorter >= 0:
            ahead = self.ahead(history.shorter, branch)
            ahead.score += history.backoff
        cdef int at = history.first_entry, count = history.end_entry - at, half
        cdef int first = self.tree.first_leaf[branch], end = self.tree.end_leaf[branch]
        while count:
            half = (count + 1) // 2
            at += half if entries[at + half - 1].leaf < first else 0
            count //= 2
        while at < history.end_entry and entries[at].leaf < end:
            ahead = Ahead(max(ahead.score, entries[at].score), number)
            at += 1
        return ahead


cdef inline Node blank(Kind kind, int history) noexcept nogil:
    return Node(0, 0, -1, -1, -1, 0, history, 0, 0, -1, -1, -1, kind, -1)


cdef inline int edge(PrefixTree tree, int phone) noexcept nogil:
    """The context that it gives a neighbouring word."""
    return tree.contexts[phone] if tree.crosses_words else 0


cdef inline (int, int) followers(PrefixTree tree, const Node* node) noexcept nogil:
    if node.kind == PHONE or node.kind == IN_WORD:
        return tree.first_child[node.branch], tree.first_child[node.branch + 1]
    return 0, tree.n_roots


cdef inline int hmm_before(PrefixTree tree, const Node* node, int child) noexcept nogil:
    """That of the node's phone, if this branch comes next; -2 if it cannot."""
    cdef int hmm, phone = tree.phones[child]
    cdef bint is_quiet = phone >= tree.first_quiet
    if node.kind == PHONE or node.kind == IN_WORD:
        hmm = tree.hmms[node.left, tree.phones[node.branch], tree.contexts[phone]]
    elif (is_quiet and node.branch >= tree.first_quiet) or node.pauses == (not is_quiet):
        return -2
    else:
        hmm = tree.hmms[node.left, node.branch, edge(tree, phone)]
    if node.kind == PHONE or node.kind == WORD:
        return hmm if hmm >= 0 else -2
    return hmm if hmm == node.group else -2


cdef uint64_t key_of(PrefixTree tree, const Node* node) noexcept nogil:
    """A hash of all that its future depends on. With 64 bits, two will not be the same."""
    cdef uint64_t key = mixed(mixed(node.kind, node.history), node.hmm)
    cdef int child, first, end
    if node.kind == HISTORY or node.kind == END:
        return key
    key = mixed(key, node.tail)
    if node.kind == PHONE or node.kind == WORD:
        return mixed(mixed(key, node.branch), node.left)
    first, end = followers(tree, node)
    for child in range(first, end):
        if hmm_before(tree, node, child) != -2:
            key = mixed(key, child)
    return key if node.kind == IN_WORD else mixed(key, edge(tree, node.branch))


cdef inline uint64_t mixed(uint64_t key, int value) noexcept nogil:
    key = (key * 0x9E3779B97F4A7C15ULL ^ <unsigned int>value) * 0xD6E8FEB86659FD93ULL
    return key ^ key >> 32


cdef int by_leaf(const void* a, const void* b) noexcept nogil:
    return (<const Entry*>a).leaf - (<const Entry*>b).leaf
