"""Sums over lists of posteriors, and the row-by-row update of a transform with a Jacobian."""

import numpy as np

from pyhmmk.kernels.checks import aligned_zeros, indices, own, require
from pyhmmk.kernels.scoring import Scorer as _Scorer

from libc.math cimport copysign, fabs, isfinite, log, sqrt

from pyhmmk.kernels.scoring cimport Scorer
from pyhmmk.kernels.simd cimport BLOCK, PAD, Variant


def add_moments(frames, rows, gaussians, weights, centres, double[:, ::1] first not None,
                double[:, ::1] second not None):
    """As an `Accumulator` does: add the powers of frames[rows[i]] - centres[gaussians[i]]."""
    cdef Py_ssize_t padded = first.shape[1], n = len(weights), at = 0
    _, width = np.shape(frames)
    require(0 < width <= padded and padded % PAD == 0 and first.shape[0] == second.shape[0]
            and second.shape[1] in (padded, padded * padded), "the sums do not fit the frames")
    wide, wide_centres = np.zeros((len(frames), padded)), np.zeros((first.shape[0], padded), np.float32)
    wide[:, :width], wide_centres[:, :width] = frames, centres
    cdef const double[:, ::1] values = wide
    cdef const float[:, ::1] centre = wide_centres
    cdef const int[::1] row = indices(rows, n, 0, len(frames), "rows")
    cdef const int[::1] gaussian = indices(gaussians, n, 0, first.shape[0], "gaussians")
    cdef const double[::1] weight = own(weights, np.float64, (n,), "weights")
    cdef double[::1] work = aligned_zeros(BLOCK * padded + 1, np.float64)
    cdef const Variant* variant = (<Scorer>_Scorer(1)).variant
    cdef (const double*)[BLOCK] run
    cdef int length, g
    with nogil:
        while at < n:
            g, length = gaussian[at], 0
            while length < BLOCK and at + length < n and gaussian[at + length] == g:
                run[length] = &values[row[at + length], 0]
                length += 1
            if second.shape[1] == padded:
                variant.add_diagonal(run, &weight[at], length, &centre[g, 0], padded, &first[g, 0],
                                     &second[g, 0])
            else:
                variant.add_full(run, &weight[at], length, &centre[g, 0], padded, &first[g, 0],
                                 &second[g, 0], &work[0])
            at += length


def weighted_products(const double[:, ::1] points not None, const double[:, :] weights not None):
    """For each column of weights, the upper triangle of the points' weighted outer products."""
    cdef Py_ssize_t n = points.shape[0], padded = points.shape[1], number, at, t, column
    require(weights.shape[0] == n and 0 < padded and padded % PAD == 0, "a padded point for each row")
    result = aligned_zeros(weights.shape[1] * padded * padded, np.float64).reshape(-1, padded, padded)
    cdef double[:, :, ::1] sums = result
    cdef double[::1] work = aligned_zeros((BLOCK + 1) * padded, np.float64)
    cdef const float[::1] origin = np.zeros(padded, np.float32)
    cdef const Variant* variant = (<Scorer>_Scorer(1)).variant
    cdef (const double*)[BLOCK] run
    cdef double[BLOCK] weight
    cdef int length
    with nogil:
        for number in range((n + BLOCK - 1) // BLOCK):
            at = number * BLOCK
            length = min(n - at, BLOCK)
            for column in range(weights.shape[1]):
                for t in range(length):
                    run[t], weight[t] = &points[at + t, 0], weights[at + t, column]
                variant.add_full(run, weight, length, &origin[0], padded, &work[BLOCK * padded],
                                 &sums[column, 0, 0], &work[0])
    return result


def weighted_rows(const double[:, ::1] table not None, sources, targets, weights, int n_targets):
    """result[targets[i]] is the sum of weights[i] x table[sources[i]]."""
    cdef Py_ssize_t n = len(weights), width = table.shape[1], at, column
    cdef const int[::1] source = indices(sources, n, 0, table.shape[0], "sources")
    cdef const int[::1] target = indices(targets, n, 0, n_targets, "targets")
    cdef const double[::1] weight = own(weights, np.float64, (n,), "weights")
    result = np.zeros((n_targets, width))
    cdef double[:, ::1] sums = result
    cdef double* into
    cdef const double* row
    cdef double factor
    with nogil:
        for at in range(n if width else 0):
            into, row, factor = &sums[target[at], 0], &table[source[at], 0], weight[at]
            for column in range(width):
                into[column] += factor * row[column]
    return result


def raised_rows(start, inverses, targets, double count, int n_sweeps):
    """Raise count x log|A| + the sum over rows i of (w_i . k_i - w_i G_i w_i / 2), row by row.

    W is (n, m): A, and perhaps a last column for the bias. `inverses` holds each G_i's inverse,
    and `targets` each k_i. This is Gales's update (1998).
    """
    result = np.array(start, np.float64, order="C")
    cdef double[:, ::1] W = result
    cdef Py_ssize_t n = W.shape[0], m = W.shape[1], sweep, i, j, k
    require(0 < n <= m <= n + 1 and count > 0, "a square matrix, perhaps a bias, and a count")
    cdef const double[:, :, ::1] inverse = own(inverses, np.float64, (n, m, m), "inverses")
    cdef const double[:, ::1] target = own(targets, np.float64, (n, m), "targets")
    cdef double[:, ::1] cofactors = np.linalg.inv(result[:, :n]).T.copy()  # up to a factor
    cdef const double[:, ::1] offset = np.einsum("ijk,ik->ij", inverse, target, order="C")
    cdef double[::1] direction = np.empty(m)
    cdef double a, b, root, step, overlap
    with nogil:
        for sweep in range(n_sweeps):
            for i in range(n):
                direction[:] = 0
                for j in range(n):
                    for k in range(m):
                        direction[k] += cofactors[i, j] * inverse[i, j, k]
                a = b = 0
                for j in range(n):
                    a += cofactors[i, j] * direction[j]
                    b += cofactors[i, j] * offset[i, j]
                # The better root of a step^2 + b step = count is the one with b's sign.
                root = sqrt(b * b + 4 * a * count)
                step = copysign(2 * count / (fabs(b) + root), b if b else 1)
                if not (a > 0 and isfinite(log(fabs(step)))):
                    continue
                for k in range(m):
                    W[i, k] = step * direction[k] + offset[i, k]
                for k in range(n):  # Sherman and Morrison's formula
                    cofactors[i, k] *= step / count
                for j in range(n):
                    overlap = 0
                    for k in range(n if j != i else 0):
                        overlap += cofactors[j, k] * W[i, k]
                    for k in range(n):
                        cofactors[j, k] -= overlap * cofactors[i, k]
    return result
