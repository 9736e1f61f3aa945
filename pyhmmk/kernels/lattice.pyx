"""Walking the arcs of a lattice."""

import numpy as np

from pyhmmk.kernels.checks import indices, own

from libc.math cimport INFINITY, exp, log1p


def arc_order(int n_nodes, sources, targets):
    """The arcs, each after all that enter its source. Those in or behind a loop are left out."""
    sources = indices(sources, -1, 0, n_nodes, "sources")
    targets = indices(targets, len(sources), 0, n_nodes, "targets")
    n_entering = np.bincount(targets, minlength=n_nodes).astype(np.int32)
    free = np.flatnonzero(n_entering == 0).astype(np.int32)
    order = np.empty(len(sources), np.int32)
    cdef const int[::1] source = sources, target = targets
    cdef int[::1] ordered = order, waiting = n_entering, ready = np.resize(free, n_nodes)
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

    The arcs must be in the order of `arc_order`.
    """
    cdef const int[::1] source = indices(sources, -1, 0, n_nodes, "sources")
    cdef const int[::1] target = indices(targets, len(source), 0, n_nodes, "targets")
    cdef const double[::1] weight = own(weights, np.float64, (len(source),), "weights")
    indices([start], 1, 0, n_nodes, "the start")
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
