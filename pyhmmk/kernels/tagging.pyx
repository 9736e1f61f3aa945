# distutils: extra_compile_args = -ftree-vectorize
"""Scoring tokens' features, and the best paths of tags, with or without a margin.

`transitions` is square, [from, to]; its last row and column stand for the sentence's edge.
"""

import numpy as np

from libc.math cimport INFINITY

from pyhmmk.kernels.checks import indices, own, ranges, require

from pyhmmk.kernels.dense cimport best_moves

cdef extern from *:
    void __builtin_prefetch(const void*) noexcept nogil

cdef enum:
    LOOK_AHEAD = 16  # features between asking for a row's place, asking for it, and using it
    BLOCK = 32  # tokens whose inner products are taken together


cdef class Tokens:
    """Sparse rows: token t has the features ids[starts[t]:starts[t + 1]], of which -1 is none.

    Without `values`, every feature counts 1.
    """

    def __cinit__(self, starts, ids, values, Py_ssize_t n_features):
        require(0 <= n_features < 2**31, "the number of features is out of range")
        ids = own(ids, np.int32, (-1,), "ids")
        require(not len(ids) or -1 <= ids.min() <= ids.max() < n_features, "ids are out of range")
        starts = indices(starts, -1, 0, len(ids) + 1, "starts")
        require(len(starts) and (np.diff(starts) >= 0).all(), "starts must not fall")
        self.starts, self.ids, self.has_values = starts, ids, values is not None
        self.n_tokens, self.n_features = len(starts) - 1, n_features
        if self.has_values:
            self.values = own(values, np.float32, (len(ids),), "values")

    def times(self, Tokens weights not None, Py_ssize_t first, Py_ssize_t stop):
        """(stop - first, n_tags), for a range of tokens. Each feature has a row over the tags."""
        require(0 <= first <= stop <= self.n_tokens, "the range is outside the tokens")
        require(weights.n_tokens == self.n_features, "each feature needs a row of weights")
        require(weights.has_values, "the weights need values")
        cdef double[:, ::1] out = np.zeros((stop - first, weights.n_features))
        cdef Py_ssize_t t, j, k, row, last = self.starts[stop]
        cdef double value
        cdef double* sums
        with nogil:
            for t in range(first, stop if weights.ids.shape[0] and weights.n_features else first):
                sums = &out[t - first, 0]
                for j in range(self.starts[t], self.starts[t + 1]):
                    if j + 2 * LOOK_AHEAD < last:
                        __builtin_prefetch(&weights.starts[max(self.ids[j + 2 * LOOK_AHEAD], 0)])
                        k = weights.starts[max(self.ids[j + LOOK_AHEAD], 0)]
                        __builtin_prefetch(&weights.ids[0] + k)
                        __builtin_prefetch(&weights.values[0] + k)
                    row = self.ids[j]
                    if row >= 0:
                        value = self.values[j] if self.has_values else 1
                        for k in range(weights.starts[row], weights.starts[row + 1]):
                            if weights.ids[k] >= 0:
                                sums[weights.ids[k]] += value * weights.values[k]
        return np.asarray(out)

    def inner_products(self, rows, Tokens other not None, Py_ssize_t first, Py_ssize_t stop):
        """(len(rows), stop - first): these tokens against a range of the other's."""
        require(other.n_features == self.n_features, "the tokens have different features")
        require(0 <= first <= stop <= other.n_tokens, "the range is outside the tokens")
        cdef const int[::1] chosen = indices(rows, -1, 0, self.n_tokens, "rows")
        cdef double[:, ::1] out = np.zeros((chosen.shape[0], stop - first))
        # A block of the other's tokens is made dense over the features that it has. Slot 0 is none.
        cdef int[::1] slots = np.zeros(self.n_features, np.int32)
        cdef double[:, ::1] block
        cdef Py_ssize_t start = first, n, t, j, r, n_slots
        cdef double value
        cdef double* sums
        cdef const double* column
        while start < stop:
            n, n_slots = min(<Py_ssize_t>BLOCK, stop - start), 0
            block = np.zeros((other.starts[start + n] - other.starts[start] + 1, n))
            with nogil:
                for t in range(n):
                    for j in range(other.starts[start + t], other.starts[start + t + 1]):
                        if other.ids[j] >= 0:
                            if not slots[other.ids[j]]:
                                n_slots += 1
                                slots[other.ids[j]] = n_slots
                            value = other.values[j] if other.has_values else 1
                            block[slots[other.ids[j]], t] += value
                for r in range(chosen.shape[0]):
                    sums = &out[r, start - first]
                    for j in range(self.starts[chosen[r]], self.starts[chosen[r] + 1]):
                        if self.ids[j] >= 0 and slots[self.ids[j]]:
                            column = &block[slots[self.ids[j]], 0]
                            value = self.values[j] if self.has_values else 1
                            for t in range(n):
                                sums[t] += value * column[t]
                for j in range(other.starts[start], other.starts[start + n]):
                    if other.ids[j] >= 0:
                        slots[other.ids[j]] = 0
            start += n
        return np.asarray(out)

    def squared_norms(self):
        cdef double[::1] out = np.zeros(self.n_tokens), totals = np.zeros(self.n_features)
        cdef Py_ssize_t t, j
        with nogil:
            for t in range(self.n_tokens):
                for j in range(self.starts[t], self.starts[t + 1]):  # a feature may be repeated
                    if self.ids[j] >= 0:
                        totals[self.ids[j]] += self.values[j] if self.has_values else 1
                for j in range(self.starts[t], self.starts[t + 1]):
                    if self.ids[j] >= 0:
                        out[t] += totals[self.ids[j]] * totals[self.ids[j]]
                        totals[self.ids[j]] = 0
        return np.asarray(out)

    def arrays(self):
        """Copies of the starts, ids and values."""
        values = np.array(self.values) if self.has_values else None
        return np.array(self.starts), np.array(self.ids), values

    def __reduce__(self):
        return Tokens, (*self.arrays(), self.n_features)


cdef int search_for(str margin) except -1:
    require(margin in (None, "hamming", "unit"), "the margin must be hamming, unit or None")
    return PLAIN if margin is None else HAMMING if margin == "hamming" else UNIT


cdef void best_path(
    const double* scores, Py_ssize_t n, int n_tags, const double* transitions,
    const int* reference, int search, double* lattice, int* path,
) noexcept nogil:
    # lattice[t, y] = scores[t, y] + max over p of lattice[t - 1, p] + transitions[p, y].
    # HAMMING takes 1 off the reference. UNIT finds the best path other than the reference, as
    # 2-best Viterbi would: its lattice holds only paths that have already left, and `kept` scores
    # the one that has not. Only maxima are stored. The lattice needs one row more than n.
    cdef Py_ssize_t t, p, y, width = n_tags + 1, following = n_tags, choice
    cdef double kept = 0, candidate, best
    cdef double* row
    cdef double* moved
    cdef const double* arcs
    for t in range(n):
        row = lattice + t * n_tags
        if t == 0 or search == UNIT:
            arcs = transitions + (reference[t - 1] if t else n_tags) * width
            for y in range(n_tags):
                row[y] = kept + arcs[y]
            if search == UNIT:
                kept = row[reference[t]] + scores[t * n_tags + reference[t]]
                row[reference[t]] = -INFINITY
        if t and search == UNIT:
            moved = lattice + n * n_tags
            best_moves(n_tags, row - n_tags, transitions, width, moved)
            for y in range(n_tags):
                row[y] = max(row[y], moved[y])
        elif t:
            best_moves(n_tags, row - n_tags, transitions, width, row)
        for y in range(n_tags):
            row[y] += scores[t * n_tags + y]
        if search == HAMMING:
            row[reference[t]] -= 1
    for t in range(n - 1, -1, -1):
        row, best, choice = lattice + t * n_tags, -INFINITY, 0
        for p in range(n_tags):
            candidate = row[p] + transitions[p * width + following]
            if candidate > best:
                best, choice = candidate, p
        if search == UNIT:
            p = reference[t]
            if t < n - 1 and following != reference[t + 1]:
                if kept + transitions[p * width + following] >= best:
                    for y in range(t + 1):
                        path[y] = reference[y]
                    return
            kept -= scores[t * n_tags + p]
            kept -= transitions[(reference[t - 1] if t else n_tags) * width + p]
        path[t] = following = choice


cdef double lead(
    const double* scores, Py_ssize_t n, int n_tags, const double* transitions,
    const int* reference, const int* path,
) noexcept nogil:
    """The path's score less the reference's."""
    cdef Py_ssize_t t, width = n_tags + 1, ours = n_tags, theirs = n_tags
    cdef double total = 0
    for t in range(n):
        if path[t] != reference[t] or ours != theirs:
            total += scores[t * n_tags + path[t]] - scores[t * n_tags + reference[t]]
            total += transitions[ours * width + path[t]]
            total -= transitions[theirs * width + reference[t]]
        ours, theirs = path[t], reference[t]
    return total + (transitions[ours * width + n_tags] - transitions[theirs * width + n_tags])


cdef double path_loss(
    const int* reference, const int* path, Py_ssize_t n, int search
) noexcept nogil:
    cdef Py_ssize_t t, n_wrong = 0
    for t in range(n):
        n_wrong += path[t] != reference[t]
    return n_wrong if search == HAMMING else n_wrong > 0


def decode(
    const double[:, ::1] scores not None, transitions, bounds, reference=None, str margin=None
):
    """Each token's tag on the best paths, and each sentence's violation of the margin.

    `bounds` cut the tokens into sentences, none empty. With a reference and a margin, the paths
    are those that violate it most.
    """
    cdef int n_tags = scores.shape[1], search = search_for(margin)
    require(n_tags > 0, "there must be a tag")
    require((reference is None) == (margin is None), "a margin and a reference go together")
    cdef const double[:, ::1] arcs = own(transitions, np.float64, (n_tags + 1,) * 2, "transitions")
    cdef const int[::1] cuts = ranges(bounds, scores.shape[0], "bounds")
    cdef int[::1] path = np.zeros(scores.shape[0], np.int32)
    cdef const int[::1] right = path
    if reference is not None:
        right = indices(reference, scores.shape[0], 0, n_tags, "reference")
    cdef double[::1] violations = np.zeros(cuts.shape[0] - 1)
    cdef double[::1] lattice = np.empty((int(np.diff(cuts).max(initial=1)) + 1) * n_tags)
    cdef Py_ssize_t s, t, n
    with nogil:
        for s in range(cuts.shape[0] - 1):
            t, n = cuts[s], cuts[s + 1] - cuts[s]
            best_path(
                &scores[t, 0], n, n_tags, &arcs[0, 0], &right[t], search, &lattice[0], &path[t]
            )
            if search != PLAIN:
                violations[s] = path_loss(&right[t], &path[t], n, search) + lead(
                    &scores[t, 0], n, n_tags, &arcs[0, 0], &right[t], &path[t]
                )
    return np.asarray(path), np.asarray(violations)
