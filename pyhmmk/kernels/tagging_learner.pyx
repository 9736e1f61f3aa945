# distutils: extra_compile_args = -ftree-vectorize
"""The structured perceptron's update, and the HM-SVM's dual ascent on one sentence at a time.

With psi(y) = phi(reference) - phi(y), the weights are the sum of alpha(y) psi(y), and the dual is
sum alpha(y) loss(y) - |w|^2 / 2. A sentence's alphas sum to C, the reference's taking up the rest.
"""

import numpy as np

from libc.math cimport INFINITY
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from pyhmmk.kernels.buffer cimport Buffer, reserve
from pyhmmk.kernels.tagging cimport PLAIN, Tokens, best_path, lead, path_loss, search_for
from pyhmmk.kernels.tagging_weights cimport Cell, SparseWeights, scratch

from pyhmmk.kernels.checks import indices, own, ranges, require

cdef double NEGLIGIBLE = 1e-10  # a violation that rounding could explain
cdef int STEPS_PER_PATH = 4  # solving further is wasted while the other sentences still move


cdef struct Member:
    double alpha, loss
    double gradient  # its violation of the margin
    double change  # in alpha, on this visit


cdef struct WorkingSet:
    Py_ssize_t size  # the reference is member 0
    Buffer members
    Buffer paths  # (size, n)
    Buffer products  # of the members' psi: a lower triangle, by rows


cdef inline Py_ssize_t cell(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return a * (a + 1) // 2 + b if a >= b else b * (b + 1) // 2 + a


cdef inline void add(double* row, double step, const double* direction, int n) noexcept nogil:
    cdef Py_ssize_t y
    for y in range(n):
        row[y] += step * direction[y]


cdef class Learner:
    """A perceptron if `margin` is None. A hard margin has C = inf. Not for several threads at once.

    In the dual form, each token is its own one feature, and `visit` brings the kernel's values.
    `likeness` is a positive definite kernel between tags: a step for one moves those like it too.
    """

    cdef Tokens tokens
    cdef const int[::1] bounds, tags
    cdef int[::1] local_ids, rival
    cdef int n_tags, search
    cdef double C, n_visits, elapsed
    cdef bint is_unbounded
    cdef Py_ssize_t n_sentences
    cdef WorkingSet* sets
    # An average is the present value less `lag` / `elapsed`; so an update need not touch the rest.
    cdef SparseWeights weights
    cdef double[:, ::1] transitions_, transition_lag
    cdef Cell[::1] steps
    cdef double[:, ::1] scores, lattice, changes, spread, arc_spread
    cdef double[::1] gaps_, direction
    cdef const double[:, ::1] likeness

    def __cinit__(
        self, Tokens tokens not None, bounds, tags, int n_tags, str margin, double C, likeness=None
    ):
        require(0 < n_tags < 1 << 15 and C > 0, "n_tags and C must be positive")
        require(tokens.n_tokens and tokens.n_features, "there must be tokens and features")
        self.tokens, self.n_tags, self.search, self.C = tokens, n_tags, search_for(margin), C
        self.bounds = ranges(bounds, tokens.n_tokens, "bounds")
        self.tags = indices(tags, tokens.n_tokens, 0, n_tags, "tags")
        likeness = np.eye(n_tags) if likeness is None else likeness
        self.likeness = own(likeness, np.float64, (n_tags, n_tags), "likeness")
        self.n_sentences, self.direction = self.bounds.shape[0] - 1, np.zeros(n_tags)
        longest = np.diff(self.bounds).max()
        self.weights, self.steps = SparseWeights(tokens.n_features, n_tags), scratch(n_tags)
        arcs = np.zeros((3, n_tags + 1, n_tags + 1))
        self.transitions_, self.transition_lag, self.arc_spread = arcs
        self.scores, self.lattice, self.changes = np.zeros((3, longest + 1, n_tags))
        self.rival, self.gaps_ = np.zeros(longest, np.int32), np.zeros(self.n_sentences)
        self.spread = np.zeros((max(self.number_locally(), longest), n_tags))
        self.sets = <WorkingSet*>calloc(self.n_sentences, sizeof(WorkingSet))
        if self.sets == NULL:
            raise MemoryError

    def __dealloc__(self):
        cdef Py_ssize_t s
        for s in range(self.n_sentences if self.sets else 0):
            free(self.sets[s].members.data)
            free(self.sets[s].paths.data)
            free(self.sets[s].products.data)
        free(self.sets)

    cdef Py_ssize_t number_locally(self) except -1:
        """Number each sentence's features from 0, so that `spread` is small. Returns the most."""
        cdef int[::1] latest = np.full(self.tokens.n_features, -1, np.int32)
        cdef Py_ssize_t s, j, first, feature, n_local, most = 0
        self.local_ids = np.full(self.tokens.ids.shape[0], -1, np.int32)
        for s in range(self.n_sentences):
            first, n_local = self.tokens.starts[self.bounds[s]], 0
            for j in range(first, self.tokens.starts[self.bounds[s + 1]]):
                feature = self.tokens.ids[j]
                if feature >= 0 and latest[feature] >= first:
                    self.local_ids[j] = self.local_ids[latest[feature]]
                elif feature >= 0:
                    latest[feature], self.local_ids[j] = j, n_local
                    n_local += 1
            most = max(most, n_local)
        return most

    def sweep(self, order):
        """Visit these sentences, scoring them with the explicit weights."""
        cdef const int[::1] chosen = indices(order, -1, 0, self.n_sentences, "order")
        cdef Py_ssize_t k, s
        with nogil:
            for k in range(chosen.shape[0]):
                s = chosen[k]
                self.weights.score(
                    self.tokens, self.bounds[s], self.bounds[s + 1] - self.bounds[s],
                    &self.scores[0, 0],
                )
                self.learn(s, &self.scores[0, 0], NULL)

    def visit(
        self, Py_ssize_t s, const double[:, ::1] scores not None, const double[:, ::1] gram not None
    ):
        """Visit a sentence, given its scores and the kernel between its own tokens."""
        require(0 <= s < self.n_sentences, "there is no such sentence")
        cdef Py_ssize_t n = self.bounds[s + 1] - self.bounds[s]
        require(scores.shape[0] == n and scores.shape[1] == self.n_tags, "scores are misshapen")
        require(gram.shape[0] == n and gram.shape[1] == n, "gram is misshapen")
        with nogil:
            self.learn(s, &scores[0, 0], &gram[0, 0])

    def current(self):
        """The weights and the transitions, which further visits change."""
        return self.weights, np.asarray(self.transitions_)

    def averaged(self):
        """Their means over all visits. The HM-SVM counts visit k with the weight k^2."""
        share, (weights, transitions) = 1 / max(self.elapsed, 1), self.current()
        return weights.less_lag(share), transitions - share * np.asarray(self.transition_lag)

    def gaps(self):
        """How far each sentence was from its own optimum when last visited; 0 if it was there."""
        return np.array(self.gaps_)

    def weighted_loss(self):
        """The dual's linear term: infinite once a sentence has ruled out a hard margin."""
        cdef double total = 0
        cdef Py_ssize_t s, k
        cdef Member* members
        for s in range(self.n_sentences):
            members = <Member*>self.sets[s].members.data
            for k in range(1, self.sets[s].size):
                total += members[k].alpha * members[k].loss
        return INFINITY if self.is_unbounded else total

    cdef int learn(self, Py_ssize_t s, const double* scores, const double* gram) except -1 nogil:
        cdef Py_ssize_t first = self.bounds[s], n = self.bounds[s + 1] - first
        cdef const int* reference = &self.tags[first]
        best_path(
            scores, n, self.n_tags, &self.transitions_[0, 0], reference, self.search,
            &self.lattice[0, 0], &self.rival[0],
        )
        if self.search == PLAIN:
            self.gaps_[s] = path_loss(reference, &self.rival[0], n, PLAIN)
            if self.gaps_[s]:
                self.move(reference, &self.rival[0], n, 1)
                self.commit(first, n)
        else:
            self.ascend(s, scores, gram)
        self.n_visits += 1
        self.elapsed += 1 if self.search == PLAIN else self.n_visits * self.n_visits
        return 0

    cdef int ascend(self, Py_ssize_t s, const double* scores, const double* gram) except -1 nogil:
        cdef Py_ssize_t first = self.bounds[s], n = self.bounds[s + 1] - first, k
        cdef const int* reference = &self.tags[first]
        cdef const double* arcs = &self.transitions_[0, 0]
        cdef WorkingSet* working = &self.sets[s]
        cdef double loss = path_loss(reference, &self.rival[0], n, self.search)
        cdef double worst = 0, spent = 0
        cdef double violation = loss + lead(scores, n, self.n_tags, arcs, reference, &self.rival[0])
        if not working.size:
            self.admit(s, reference, Member(self.C, 0, 0, 0), gram)
        cdef Member* members = <Member*>working.members.data
        members[0].gradient = 0
        for k in range(1, working.size):
            members[k].gradient = members[k].loss + lead(
                scores, n, self.n_tags, arcs, reference, <int*>working.paths.data + k * n
            )
            worst = max(worst, members[k].gradient)
            spent += members[k].alpha * members[k].gradient
        if violation > worst + NEGLIGIBLE:
            self.admit(s, &self.rival[0], Member(0, loss, violation, 0), gram)
            members, worst = <Member*>working.members.data, violation
        self.gaps_[s] = worst * self.C - spent if self.C < INFINITY else worst + abs(spent)
        if working.size > 1:
            self.solve(working)
            for k in range(1, working.size):
                if members[k].change:
                    self.move(reference, <int*>working.paths.data + k * n, n, members[k].change)
                members[k].change = 0
            self.commit(first, n)
            self.prune(working, n)
        return 0

    cdef void solve(self, WorkingSet* working) noexcept nogil:
        """Sequential minimal optimisation: move alpha from the least violated path to the most."""
        cdef Member* members = <Member*>working.members.data
        cdef const double* products = <double*>working.products.data
        cdef Py_ssize_t _, k, up, down
        cdef double slope, curvature, step
        for _ in range(STEPS_PER_PATH * working.size):
            up, down = 0, -1
            for k in range(working.size):
                if members[k].gradient > members[up].gradient:
                    up = k
                if members[k].alpha > 0:
                    if down < 0 or members[k].gradient < members[down].gradient:
                        down = k
            if down < 0 or not members[up].gradient - members[down].gradient > NEGLIGIBLE:
                return
            slope, step = members[up].gradient - members[down].gradient, members[down].alpha
            curvature = products[cell(up, up)] + products[cell(down, down)]
            curvature -= 2 * products[cell(up, down)]
            if curvature > 0:
                step = min(step, slope / curvature)
            if step == INFINITY:
                self.is_unbounded = True
                return
            members[up].alpha += step
            members[up].change += step
            members[down].alpha -= step
            members[down].change -= step
            for k in range(1, working.size):
                members[k].gradient -= step * (products[cell(k, up)] - products[cell(k, down)])

    cdef void prune(self, WorkingSet* working, Py_ssize_t n) noexcept nogil:
        """Drop the paths whose alpha is 0."""
        cdef Member* members = <Member*>working.members.data
        cdef double* products = <double*>working.products.data
        cdef int* paths = <int*>working.paths.data
        cdef Py_ssize_t a, b, n_cells = 1, n_kept = 1
        for a in range(1, working.size):
            for b in range(a + 1 if members[a].alpha > 0 else 0):
                if b == 0 or members[b].alpha > 0:
                    products[n_cells] = products[cell(a, b)]
                    n_cells += 1
        for a in range(1, working.size):
            if members[a].alpha > 0:
                if n_kept < a:
                    members[n_kept] = members[a]
                    memcpy(paths + n_kept * n, paths + a * n, n * sizeof(int))
                n_kept += 1
        working.size = n_kept

    cdef int admit(
        self, Py_ssize_t s, const int* path, Member member, const double* gram
    ) except -1 nogil:
        """Add a path to the working set, with its inner product with every member."""
        cdef WorkingSet* working = &self.sets[s]
        cdef Py_ssize_t first = self.bounds[s], n = self.bounds[s + 1] - first
        cdef Py_ssize_t k, t, j, new = working.size
        cdef const int* reference = &self.tags[first]
        cdef const int* starts = &self.tokens.starts[first]
        cdef const int* other
        cdef double value, product
        if not (
            reserve(&working.members, (new + 1) * sizeof(Member))
            and reserve(&working.paths, (new + 1) * n * sizeof(int))
            and reserve(&working.products, cell(new + 1, 0) * sizeof(double))
        ):
            with gil:
                raise MemoryError
        (<Member*>working.members.data)[new] = member
        memcpy(<int*>working.paths.data + new * n, path, n * sizeof(int))
        working.size += 1
        # `spread` becomes psi(path); in the dual form, its product with each token.
        for t in range(n):
            if path[t] == reference[t]:
                continue
            self.aim(reference[t], path[t])
            for j in range(n if gram else 0):
                add(&self.spread[j, 0], gram[t * n + j], &self.direction[0], self.n_tags)
            for j in range(starts[t], starts[t] if gram else starts[t + 1]):
                if self.local_ids[j] >= 0:
                    value = self.tokens.values[j] if self.tokens.has_values else 1
                    add(&self.spread[self.local_ids[j], 0], value, &self.direction[0], self.n_tags)
        self.add_arcs(&self.arc_spread[0, 0], reference, path, n, 1)
        for k in range(new + 1):
            other = <int*>working.paths.data + k * n
            # `changes` is all zero here, so this is the transitions' share alone.
            product = -lead(
                &self.changes[0, 0], n, self.n_tags, &self.arc_spread[0, 0], reference, other
            )
            for t in range(n):
                if other[t] != reference[t]:
                    for j in range(starts[t], starts[t + 1]):
                        if self.local_ids[j] >= 0:
                            value = self.tokens.values[j] if self.tokens.has_values else 1
                            product += value * (
                                self.spread[self.local_ids[j], reference[t]]
                                - self.spread[self.local_ids[j], other[t]]
                            )
            (<double*>working.products.data)[cell(new, k)] = product
        self.add_arcs(&self.arc_spread[0, 0], reference, path, n, -1)
        if gram:
            memset(&self.spread[0, 0], 0, n * self.n_tags * sizeof(double))
        for t in range(0 if gram else n):
            if path[t] != reference[t]:
                for j in range(starts[t], starts[t + 1]):
                    if self.local_ids[j] >= 0:
                        memset(&self.spread[self.local_ids[j], 0], 0, self.n_tags * sizeof(double))
        return 0

    cdef void aim(self, int right, int wrong) noexcept nogil:
        """Set `direction` to what one wrong tag adds to the weights of its token's features."""
        cdef Py_ssize_t y
        for y in range(self.n_tags):
            self.direction[y] = self.likeness[right, y] - self.likeness[wrong, y]

    cdef void add_arcs(
        self, double* arcs, const int* reference, const int* path, Py_ssize_t n, double step
    ) noexcept nogil:
        cdef Py_ssize_t t, right, wrong, width = self.n_tags + 1
        cdef Py_ssize_t last_right = self.n_tags, last_wrong = self.n_tags
        for t in range(n + 1):
            right = reference[t] if t < n else self.n_tags
            wrong = path[t] if t < n else self.n_tags
            if right != wrong or last_right != last_wrong:
                arcs[last_right * width + right] += step
                arcs[last_wrong * width + wrong] -= step
            last_right, last_wrong = right, wrong

    cdef void move(
        self, const int* reference, const int* path, Py_ssize_t n, double step
    ) noexcept nogil:
        """Add step * psi(path): to the transitions now, and to the weights at `commit`."""
        cdef Py_ssize_t t
        self.add_arcs(&self.transitions_[0, 0], reference, path, n, step)
        self.add_arcs(&self.transition_lag[0, 0], reference, path, n, step * self.elapsed)
        for t in range(n):
            if path[t] != reference[t]:
                self.changes[t, reference[t]] += step
                self.changes[t, path[t]] -= step

    cdef int commit(self, Py_ssize_t first, Py_ssize_t n) except -1 nogil:
        cdef const int* starts = &self.tokens.starts[first]
        cdef double* direction = &self.direction[0]
        cdef Py_ssize_t t
        cdef int y, n_steps
        cdef bint has_changed
        for t in range(n):
            has_changed, n_steps = False, 0
            memset(direction, 0, self.n_tags * sizeof(double))
            for y in range(self.n_tags):
                if self.changes[t, y]:
                    add(direction, self.changes[t, y], &self.likeness[y, 0], self.n_tags)
                    self.changes[t, y], has_changed = 0, True
            for y in range(self.n_tags if has_changed else 0):
                if direction[y]:
                    self.steps[n_steps] = Cell(direction[y], self.elapsed * direction[y], y)
                    n_steps += 1
            if n_steps and starts[t] < starts[t + 1]:
                self.weights.add(
                    &self.tokens.ids[starts[t]],
                    &self.tokens.values[starts[t]] if self.tokens.has_values else NULL,
                    starts[t + 1] - starts[t], &self.steps[0], n_steps,
                )
        return 0
