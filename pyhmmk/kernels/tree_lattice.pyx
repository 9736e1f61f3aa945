"""A lattice from all the word ends of a prefix tree's search.

A word may follow any that ended at its start, with the n-gram of that one's best path. The phones'
contexts at such a join may not be those that were scored, so no rival is let overtake a word's own
predecessor. The lattice's best path is then the search's.
"""

import numpy as np

from pyhmmk.kernels.checks import indices, own, require

from libc.math cimport INFINITY, fabs

from pyhmmk.kernels.prefix_tree cimport IS_PAUSE, PrefixTree

cdef double LEAST_LOSS = 0.05  # more than a lattice file's rounding


def rival_arcs(PrefixTree tree not None, previous, leaves, frames, states, scores, int last,
               double beam, int most):
    """The arcs of paths within the beam of the best, at most so many into each record.

    They are by target: sources, targets, log probabilities, and gains on the acoustic scores.
    """
    cdef const double[::1] score = own(scores, np.float64, (-1,), "scores")
    cdef int n = score.shape[0], n_leaves = tree.words.shape[0]
    cdef const int[::1] before = indices(previous, n, -1, n, "previous")
    cdef const int[::1] leaf = indices(leaves, n, 0, n_leaves, "leaves")
    cdef const int[::1] state = indices(states, n, 0, tree.trie.n_nodes, "states")
    require(0 <= last < n and most > 0 and (np.asarray(before[1:]) >= 0).all(), "out of range")
    frames = indices(frames, n, 0, 1 << 30, "frames")
    cdef const int[::1] frame = frames
    cdef const Py_ssize_t[::1] frame_start = np.searchsorted(frames, np.arange(frames.max() + 2))
    cdef double[::1] slack = np.full(n, np.inf)
    cdef int[::1] key = np.zeros(n, np.int32)  # rivals differ in it
    cdef int[::1] best = np.zeros(n_leaves + tree.trie.n_words, np.int32)
    cdef int at, end, chosen, word, rival
    cdef double arrival, log_probability, gain, loss
    for at in range(n):
        key[at] = leaf[at]
        if tree.words[leaf[at]] == IS_PAUSE:
            key[at] = n_leaves + tree.trie.last_words[state[at]]
    arcs, slack[last] = [], 0
    for at in range(n, 0, -1):
        end = last if at == n else at
        if at == last or not end or slack[end] == INFINITY:
            continue
        chosen, word = before[end], tree.words[leaf[end]]
        log_probability = tree.trie.step(state[chosen], word).log_probability if word >= 0 else 0
        arrival, found = score[chosen] + tree.scale * log_probability, [(0.0, chosen, log_probability, 0.0)]
        for rival in range(frame_start[frame[chosen]], frame_start[frame[chosen] + 1]):
            if frame[best[key[rival]]] != frame[rival] or score[rival] > score[best[key[rival]]]:
                best[key[rival]] = rival
        for rival in range(frame_start[frame[chosen]], frame_start[frame[chosen] + 1] if chosen else 0):
            if (best[key[rival]] != rival or key[rival] == key[chosen] or not leaf[rival]
                    or word == IS_PAUSE == tree.words[leaf[rival]]
                    or (tree.words[leaf[rival]] == tree.last_word)
                    != (tree.words[leaf[chosen]] == tree.last_word)):
                continue
            log_probability = tree.trie.step(state[rival], word).log_probability if word >= 0 else 0
            gain = arrival - score[rival] - tree.scale * log_probability
            loss = max(fabs(gain), LEAST_LOSS)
            if slack[end] + loss <= beam:
                found.append((loss, rival, log_probability, gain - loss))
        for loss, rival, log_probability, gain in sorted(found)[:most]:
            slack[rival] = min(slack[rival], slack[end] + loss)
            arcs.append((rival, end, log_probability, gain))
    sources, targets, log_probabilities, gains = np.reshape(arcs[::-1], (-1, 4)).T
    return sources.astype(np.int32), targets.astype(np.int32), log_probabilities, gains
