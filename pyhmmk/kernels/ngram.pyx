"""Looking words up in a back-off n-gram. `NGram` describes the arrays."""

import numpy as np

from pyhmmk.kernels.checks import indices, require

cimport cython


@cython.final
@cython.auto_pickle(False)
cdef class Trie:
    """Threads share it. It keeps the arrays without copying them, so they must not change."""

    def __cinit__(self, int n_words, last_words, first_child, log_probabilities, backoffs):
        self.last_words, self.first_child = last_words, first_child
        self.log_probabilities, self.backoffs = log_probabilities, backoffs
        n = len(last_words)
        require(0 < n_words < n == len(first_child) - 1 == len(backoffs) == len(log_probabilities),
                "the arrays must have an element for each node")
        require(first_child[0] == 1 and first_child[1] == n_words + 1 and first_child[n] == n
                and (first_child[:n] <= first_child[1:]).all(), "the children must be in order")
        require((last_words[1 : n_words + 1] == np.arange(n_words)).all()
                and 0 <= last_words.min() and last_words.max() < n_words, "a word is out of range")
        self.n_words, self.n_nodes = n_words, n
        cdef int[::1] suffixes = np.zeros(n, np.int32)
        self.suffixes = suffixes
        cdef int parent, node, shorter, found
        for parent in range(1, self.n_nodes):
            if self.first_child[parent] <= parent:
                raise ValueError("a node must come before its children")
            for node in range(self.first_child[parent], self.first_child[parent + 1]):
                shorter = suffixes[parent]
                while (found := self.child(shorter, self.last_words[node])) < 0:
                    shorter = suffixes[shorter]
                suffixes[node] = found

    def steps(self, states, words):
        """The log probability of each word in its state, and the states after them."""
        cdef const int[::1] before = indices(states, -1, 0, self.n_nodes, "states")
        cdef const int[::1] said = indices(words, before.shape[0], 0, self.n_words, "words")
        scores, states = np.empty(before.shape[0]), np.empty(before.shape[0], np.int32)
        cdef double[::1] score = scores
        cdef int[::1] after = states
        cdef Py_ssize_t at
        cdef Step step
        for at in range(before.shape[0]):
            step = self.step(before[at], said[at])
            score[at], after[at] = step.log_probability, step.state
        return scores, states

    cdef int child(self, int node, int word) noexcept nogil:
        """-1 if it has none for this word."""
        if not node:
            return word + 1
        cdef int low = self.first_child[node], end = self.first_child[node + 1], middle
        cdef int count = end - low
        while count > 1:
            middle = count // 2
            low += middle if self.last_words[low + middle] <= word else 0
            count -= middle
        return low if count and self.last_words[low] == word else -1

    cdef Step step(self, int state, int word) noexcept nogil:
        cdef double total = 0
        cdef int node = self.child(state, word)
        while node < 0:
            total += self.backoffs[state]
            state = self.suffixes[state]
            node = self.child(state, word)
        total += self.log_probabilities[node]
        while node and self.first_child[node] == self.first_child[node + 1] and not self.backoffs[node]:
            node = self.suffixes[node]
        return Step(total, node)
