"""Walking the arcs of a lattice."""

import numpy as np

from pyhmmk.kernels.checks import indices, own, require

from libc.math cimport INFINITY, exp, log1p

from pyhmmk.kernels.ngram cimport Step, Trie


def arc_order(int n_nodes, sources, targets):
    """The arcs, each after all that enter its source. Those in or behind a loop are left out."""
    sources = indices(sources, -1, 0, n_nodes, "sources")
    targets = indices(targets, len(sources), 0, n_nodes, "targets")
    n_entering = np.bincount(targets, minlength=n_nodes).astype(np.int32)
    free = np.flatnonzero(n_entering == 0).astype(np.int32)
    order = np.empty(len(sources), np.int32)
    cdef const int[::1] source = sources, target = targets
    cdef int[::1] ready = np.append(free, np.empty(n_nodes - len(free), np.int32))
    cdef int[::1] ordered = order, waiting = n_entering
    cdef int[::1] first = np.full(n_nodes, -1, np.int32), following = np.empty_like(order)
    cdef int arc, n_ready = len(free), n_done = 0, n_ordered = 0
    with nogil:
        for arc in range(source.shape[0] - 1, -1, -1):
            following[arc] = first[source[arc]]
            first[source[arc]] = arc
        while n_done < n_ready:
            arc = first[ready[n_done]]
            n_done += 1
            while arc >= 0:
                ordered[n_ordered] = arc
                n_ordered += 1
                waiting[target[arc]] -= 1
                if not waiting[target[arc]]:
                    ready[n_ready] = target[arc]
                    n_ready += 1
                arc = following[arc]
    return order[:n_ordered]


def sweep(int n_nodes, sources, targets, weights, int start, bint sums):
    """Each node's log sum or maximum over the paths from `start`, and its best arc or -1.

    Each arc must come after all that enter its source.
    """
    cdef const int[::1] source = indices(sources, -1, 0, n_nodes, "sources")
    cdef const int[::1] target = indices(targets, len(source), 0, n_nodes, "targets")
    cdef const double[::1] weight = own(weights, np.float64, (len(source),), "weights")
    require(0 <= start < n_nodes, "the start is out of range")
    results = np.full(n_nodes, -np.inf), np.full(n_nodes, -1, np.int32)
    cdef double[::1] scores = results[0]
    cdef int[::1] best = results[1]
    cdef int arc
    cdef double new, old
    with nogil:
        scores[start] = 0
        for arc in range(source.shape[0]):
            new, old = scores[source[arc]] + weight[arc], scores[target[arc]]
            if new > old:
                scores[target[arc]], best[target[arc]] = new, arc
            if sums and min(new, old) > max(max(new, old) - 40, -INFINITY):  # else below rounding
                scores[target[arc]] += log1p(exp(-abs(new - old)))
    return results


def expand(
    Trie trie not None, sources, targets, words, int start, int opening, int closing, int most
):
    """Copy each node once for each state of the n-gram that a path from `start` has there.

    The arcs that enter a node must be together, after all that enter their sources. `words` has
    each node's number in the n-gram, -1 if the n-gram does not see it, or -2 to leave it out.
    Sentences begin in the state `opening`, and end with the word `closing`, which counts once.
    Returns each copy's node, and the new arcs' (arc, source, target) and log probabilities; or
    None if there would be more than `most` arcs.
    """
    cdef const int[::1] word = indices(words, -1, -2, trie.n_words, "words")
    cdef const int[::1] source = indices(sources, -1, 0, len(word), "sources")
    cdef const int[::1] target = indices(targets, len(source), 0, len(word), "targets")
    require(0 <= start < len(word) and 0 <= opening < trie.n_nodes, "the start is out of range")
    cdef int closed = trie.n_nodes, n_copies = 1, n_arcs = 0, room = 0, arc, copy, node, state
    cdef int[::1] first = np.zeros(len(word), np.int32), end = np.zeros(len(word), np.int32)
    cdef int[::1] latest = np.zeros(closed + 1, np.int32)  # the last copy made in each state
    copies = np.array([[start, opening]], np.int32)
    links, scores = np.empty((0, 3), np.int32), np.empty(0)
    cdef int[:, ::1] made = copies, link = links
    cdef double[::1] score = scores
    cdef Step step
    cdef Py_ssize_t needed
    end[start] = 1
    for arc in range(source.shape[0]):
        node = target[arc]
        if word[node] == -2 or node == start or node == source[arc]:
            continue
        if not end[node]:
            first[node] = end[node] = n_copies
        if (needed := <Py_ssize_t>n_arcs + end[source[arc]] - first[source[arc]]) > room:
            if needed > most:
                return None
            room = min(max(2 * needed, 4 * source.shape[0]), most)
            made = copies = enlarged(copies, n_copies, room + 1)
            link = links = enlarged(links, n_arcs, room)
            score = scores = enlarged(scores, n_arcs, room)
        for copy in range(first[source[arc]], end[source[arc]]):
            step = Step(0, state := made[copy, 1])
            if word[node] >= 0 and not (word[node] == closing and state == closed):
                step = trie.step(opening if state == closed else state, word[node])
            state = closed if word[node] == closing else step.state
            if latest[state] < first[node]:
                made[n_copies, 0], made[n_copies, 1], latest[state] = node, state, n_copies
                n_copies = end[node] = n_copies + 1
            link[n_arcs, 0], link[n_arcs, 1], link[n_arcs, 2] = arc, copy, latest[state]
            score[n_arcs], n_arcs = step.log_probability, n_arcs + 1
    return copies[:n_copies, 0], links[:n_arcs].T, scores[:n_arcs]


cdef enlarged(array, Py_ssize_t n_used, Py_ssize_t size):
    larger = np.empty((size, *array.shape[1:]), array.dtype)
    larger[:n_used] = array[:n_used]
    return larger
