# distutils: extra_compile_args = -ftree-vectorize
"""A learner's weights: a row over the tags for each feature, in memory that follows those in use.

Most features meet few tags, and their rows are short lists. The few that meet many are also the
frequent ones, so their rows become dense and are added as vectors.
"""

import numpy as np

from libc.string cimport memcpy, memset

from pyhmmk.kernels.tagging cimport Tokens

from pyhmmk.kernels.checks import indices, own, require

cdef extern from *:
    void __builtin_prefetch(const void*) noexcept nogil

cdef enum:
    DENSE = -1
    LEAST_SLAB = 1 << 16  # bytes
    MOST_SLAB = 1 << 25
    DENSE_SHARE = 4  # a list holds up to one in so many of the tags
    LOOK_AHEAD = 16  # features between asking for a row's place, asking for it, and using it


cdef class SparseWeights:
    """All 0 at first. Each weight has a lag, from which `less_lag` makes an average over time."""

    def __cinit__(self, Py_ssize_t n_rows, int n_tags):
        require(0 <= n_rows < 2**31 and 0 < n_tags < 1 << 15, "the size is out of range")
        self.n_rows, self.n_tags, self.slabs = n_rows, n_tags, []
        self.rows = <Row*>self.taken((n_rows + 1) * sizeof(Row))

    cdef void* taken(self, Py_ssize_t size) except NULL nogil:
        """Zeroed memory. NumPy asks for huge pages, without which scoring waits on the TLB."""
        cdef Py_ssize_t wanted = max(size, min(max(self.n_taken, <int>LEAST_SLAB), <int>MOST_SLAB))
        if size > self.room:
            with gil:
                self.slabs.append(np.zeros(wanted, np.uint8))
                self.unused = <unsigned char*><size_t>self.slabs[len(self.slabs) - 1].ctypes.data
            self.room = wanted
        self.unused, self.room = self.unused + size, self.room - size
        self.n_taken += size
        return self.unused - size

    @staticmethod
    def of(Tokens rows not None):
        """The inverse of `sparse`."""
        require(rows.has_values, "the weights need values")
        cdef SparseWeights made = SparseWeights(rows.n_tokens, rows.n_features)
        cdef Cell step
        cdef int r, k
        for r in range(rows.n_tokens):
            for k in range(rows.starts[r], rows.starts[r + 1]):
                step = Cell(rows.values[k], 0, rows.ids[k])
                made.add(&r, NULL, 1, &step, step.tag >= 0)
        return made

    cdef Cell* cell(self, Row* row, int tag) except? NULL nogil:
        """A list's cell for a tag, added if need be. NULL if that has made the row dense."""
        cdef Cell* cells = <Cell*>row.data
        cdef double* dense
        cdef int k, size = row.size, order = 0
        for k in range(size):
            if cells[k].tag == tag:
                return cells + k
        while 2 << order < size:  # a list has room for 2 << order cells
            order += 1
        if size >= self.n_tags // DENSE_SHARE:
            dense = <double*>self.taken(2 * self.n_tags * sizeof(double))
            for k in range(size):
                dense[cells[k].tag] = cells[k].value
                dense[self.n_tags + cells[k].tag] = cells[k].lag
            row[0] = Row(dense, DENSE)
        elif size == 0 or size == 2 << order:
            k = order + (size > 0)
            if self.spare[k]:
                row.data, self.spare[k] = self.spare[k], (<void**>self.spare[k])[0]
            else:
                row.data = self.taken((2 << k) * sizeof(Cell))
            if size:
                memcpy(row.data, cells, size * sizeof(Cell))
        if size and row.data != cells:
            (<void**>cells)[0], self.spare[order] = self.spare[order], cells
        if row.size == DENSE:
            return NULL
        cells = <Cell*>row.data
        cells[row.size] = Cell(0, 0, tag)
        row.size += 1
        return cells + row.size - 1

    cdef int add(
        self, const int* ids, const float* values, Py_ssize_t n, const Cell* steps, int n_steps
    ) except -1 nogil:
        """Add the steps to these rows, times each one's value (1 if there are none)."""
        cdef Py_ssize_t j, k
        cdef Row* row
        cdef Cell* cell
        cdef double value
        for j in range(n):
            row, value = self.rows + max(ids[j], 0), values[j] if values else 1
            for k in range(n_steps if ids[j] >= 0 else 0):
                cell = NULL if row.size == DENSE else self.cell(row, steps[k].tag)
                if cell:
                    cell.value += value * steps[k].value
                    cell.lag += value * steps[k].lag
                else:
                    (<double*>row.data)[steps[k].tag] += value * steps[k].value
                    (<double*>row.data)[self.n_tags + steps[k].tag] += value * steps[k].lag
        return 0

    cdef void score(
        self, Tokens tokens, Py_ssize_t first, Py_ssize_t n, double* out
    ) noexcept nogil:
        cdef Py_ssize_t t, j, k, n_tags = self.n_tags, stop = tokens.starts[first + n]
        cdef const int* ids = &tokens.ids[0] if stop else NULL
        cdef const char* coming
        cdef Row row
        cdef double value
        memset(out, 0, n * n_tags * sizeof(double))
        for t in range(first, first + n):
            for j in range(tokens.starts[t], tokens.starts[t + 1]):
                if j + 2 * LOOK_AHEAD < stop:
                    __builtin_prefetch(self.rows + max(ids[j + 2 * LOOK_AHEAD], 0))
                if j + LOOK_AHEAD < stop and ids[j + LOOK_AHEAD] >= 0:
                    coming = <char*>self.rows[ids[j + LOOK_AHEAD]].data
                    coming = coming if coming else <char*>out  # asking for NULL is slow
                    __builtin_prefetch(coming)
                    __builtin_prefetch(coming + 64)
                    __builtin_prefetch(coming + 128)
                if ids[j] < 0:
                    continue
                row, value = self.rows[ids[j]], tokens.values[j] if tokens.has_values else 1
                if row.size == DENSE:
                    for k in range(n_tags):
                        out[k] += value * (<double*>row.data)[k]
                else:
                    for k in range(row.size):
                        out[(<Cell*>row.data)[k].tag] += value * (<Cell*>row.data)[k].value
            out += n_tags

    cdef int gather(self, Py_ssize_t row, Cell* cells) noexcept nogil:
        """Write a row's weights that are not 0, and count them."""
        cdef Row stored = self.rows[row]
        cdef int k, n = 0
        for k in range(self.n_tags if stored.size == DENSE else stored.size):
            if stored.size == DENSE:
                cells[n] = Cell((<double*>stored.data)[k], 0, k)
            else:
                cells[n] = (<Cell*>stored.data)[k]
            n += cells[n].value != 0
        return n

    def scores(self, Tokens tokens not None, Py_ssize_t first, Py_ssize_t stop):
        """(stop - first, n_tags), for a range of the tokens."""
        require(tokens.n_features == self.n_rows, "each feature needs a row of weights")
        require(0 <= first <= stop <= tokens.n_tokens, "the range is outside the tokens")
        cdef double[:, ::1] out = np.empty((stop - first, self.n_tags))
        if first < stop:
            with nogil:
                self.score(tokens, first, stop - first, &out[0, 0])
        return np.asarray(out)

    def combined(self, rows, const double[:, ::1] factors not None):
        """factors.T @ these rows."""
        cdef const int[::1] chosen = indices(rows, factors.shape[0], 0, self.n_rows, "rows")
        cdef double[:, ::1] out = np.zeros((self.n_tags, factors.shape[1]))
        cdef Cell[::1] cells = scratch(self.n_tags)
        cdef Py_ssize_t r, k, t, n = factors.shape[1]
        cdef const double* source
        cdef double* sums
        cdef double value
        with nogil:
            for r in range(chosen.shape[0] if n else 0):
                for k in range(self.gather(chosen[r], &cells[0])):
                    sums, source, value = &out[cells[k].tag, 0], &factors[r, 0], cells[k].value
                    for t in range(n):
                        sums[t] += value * source[t]
        return np.ascontiguousarray(np.asarray(out).T)

    def dense(self, rows):
        cdef const int[::1] chosen = indices(rows, -1, 0, self.n_rows, "rows")
        cdef double[:, ::1] out = np.zeros((chosen.shape[0], self.n_tags))
        cdef Cell[::1] cells = scratch(self.n_tags)
        cdef Py_ssize_t r, k
        for r in range(chosen.shape[0]):
            for k in range(self.gather(chosen[r], &cells[0])):
                out[r, cells[k].tag] = cells[k].value
        return np.asarray(out)

    def sparse(self):
        """As a tagger keeps them: in single precision, with a token for each row."""
        cdef Cell[::1] cells = scratch(self.n_tags)
        cdef Py_ssize_t[::1] starts = np.zeros(self.n_rows + 1, np.intp)
        cdef Py_ssize_t r, k
        for r in range(self.n_rows):
            starts[r + 1] = starts[r] + self.gather(r, &cells[0])
        cdef int[::1] ids = np.empty(starts[self.n_rows], np.int32)
        cdef float[::1] values = np.empty(starts[self.n_rows], np.float32)
        for r in range(self.n_rows):
            for k in range(self.gather(r, &cells[0])):
                ids[starts[r] + k], values[starts[r] + k] = cells[k].tag, cells[k].value
        return Tokens(starts, ids, values, self.n_tags)

    def squared_norm(self, metric=None):
        """The sum over the rows of row @ metric @ row."""
        cdef const double[:, ::1] table = None
        if metric is not None:
            table = own(metric, np.float64, (self.n_tags, self.n_tags), "metric")
        cdef Cell[::1] cells = scratch(self.n_tags)
        cdef Py_ssize_t r, a, b, n
        cdef double total = 0, paired
        for r in range(self.n_rows):
            n = self.gather(r, &cells[0])
            for a in range(n):
                paired = cells[a].value if table is None else 0
                for b in range(0 if table is None else n):
                    paired += table[cells[a].tag, cells[b].tag] * cells[b].value
                total += cells[a].value * paired
        return total

    def less_lag(self, double share):
        """A copy, in which each weight is less by this share of its lag. It is only for reading."""
        cdef SparseWeights made = SparseWeights(self.n_rows, self.n_tags)
        cdef Py_ssize_t r, k, n_tags = self.n_tags
        cdef Row row
        cdef Cell* cells
        cdef double* dense
        for r in range(self.n_rows):
            row = self.rows[r]
            if row.size == DENSE:
                made.rows[r].data = dense = <double*>made.taken(n_tags * sizeof(double))
                for k in range(n_tags):
                    dense[k] = (<double*>row.data)[k] - share * (<double*>row.data)[n_tags + k]
            elif row.size:
                made.rows[r].data = cells = <Cell*>made.taken(row.size * sizeof(Cell))
                for k in range(row.size):
                    cells[k] = (<Cell*>row.data)[k]
                    cells[k].value -= share * cells[k].lag
            made.rows[r].size = row.size
        return made


cdef Cell[::1] scratch(int n):
    return np.zeros(n, np.dtype([("value", "f8"), ("lag", "f8"), ("tag", "i4")], align=True))
