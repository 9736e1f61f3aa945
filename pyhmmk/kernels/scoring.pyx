"""Log likelihoods of states, a block of frames at a time. The trellis sees nothing else."""

import os

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.kernels.checks import aligned_zeros, indices, own, ranges, require

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy

from pyhmmk.kernels.simd cimport PAD, supported_variant

cdef enum:
    KEPT_BLOCKS = 16  # transposed blocks kept, so that each rival model need not redo them


def instruction_sets():
    """The variants of the vector code that this processor can run, slowest first."""
    names = []
    while supported_variant(len(names)) != NULL:
        names.append(supported_variant(len(names)).name.decode())
    return names


def instruction_set():
    """The variant that new scorers use: the fastest, unless PYHMMK_SIMD names another."""
    names = instruction_sets()
    name = os.environ.get("PYHMMK_SIMD") or names[len(names) - 1]
    if name not in names:
        raise InputError(f"PYHMMK_SIMD is {name}, but this processor has only {', '.join(names)}")
    return name


@cython.auto_pickle(False)
cdef class Scorer:
    """Scores states on frames of `width` values. It is not changed by use, so threads share it.

    This base class reads the scores from the frames themselves: column i is state i's.
    """

    def __cinit__(self, *arguments, **keywords):
        self.variant = supported_variant(instruction_sets().index(instruction_set()))

    def __init__(self, int n_states):
        require(type(self) is Scorer and self.n_states == 0, "a scorer is initialised only once")
        require(n_states > 0, "a scorer needs a state")
        self.n_states = self.width = n_states

    cdef void score(self, int state, const float* block, int begin, int end, float* work,
                    float* out) noexcept nogil:
        """Write out[begin:end] for those frames of the block; the rest of out may change too."""
        memcpy(out, block + <Py_ssize_t>state * BLOCK, BLOCK * sizeof(float))

    def scores(self, const float[:, ::1] frames not None):
        """Every state's log likelihood for every frame: (n_frames, n_states)."""
        require(frames.shape[1] == self.width, f"frames must have {self.width} values")
        result = np.empty((frames.shape[0], self.n_states), np.float32)
        if frames.shape[0] == 0:
            return result
        cdef float[:, ::1] table = result
        cdef ScoreCache cache = ScoreCache(self)
        cdef int64_t n_frames = frames.shape[0], number, frame
        cdef int state
        with nogil:
            cache.start(&frames[0, 0], n_frames, n_frames)
            for number in range((n_frames + BLOCK - 1) // BLOCK):
                for state in range(self.n_states):
                    cache.fill(state, number * BLOCK)
                for frame in range(number * BLOCK, min(n_frames, (number + 1) * BLOCK)):
                    for state in range(self.n_states):
                        table[frame, state] = cache.scores[state * BLOCK + frame % BLOCK]
        return result


@cython.auto_pickle(False)
cdef class MixtureScorer(Scorer):
    """States that are a weighted sum, over streams, of each stream's log likelihood.

    The streams lie one after another in a frame. `offsets` holds each component's log weight,
    with its Gaussian's normalising constant.
    """

    def __init__(self, stream_widths, mixture_start, stream_weights, offsets):
        require(self.n_streams == 0, "a scorer is initialised only once")
        widths = indices(stream_widths, -1, 1, 1 << 16, "stream_widths")
        require(0 < len(widths) < 1 << 12, "a scorer needs a stream")
        self.n_streams = len(widths)
        self.stream_start = np.concatenate([[0], np.cumsum(widths)]).astype(np.int32)
        self.offsets = own(offsets, np.float32, (-1,), "offsets")
        self.n_components = self.offsets.shape[0]
        self.stream_weights = own(stream_weights, np.float32, (-1, len(widths)), "stream_weights")
        self.mixture_start = ranges(mixture_start, self.n_components, "mixture_start")
        n_mixtures = self.stream_weights.shape[0] * self.n_streams
        require(0 < n_mixtures == self.mixture_start.shape[0] - 1, "a mixture per state and stream")
        self.width = widths.sum()

    cdef void score(self, int state, const float* block, int begin, int end, float* work,
                    float* out) noexcept nogil:
        cdef float[BLOCK] part
        cdef int stream, t
        cdef float weight
        if self.n_streams == 1 and self.stream_weights[state, 0] == 1:
            self.score_mixture(state, 0, block, begin, end, work, out)
            return
        for t in range(BLOCK):
            out[t] = 0
        for stream in range(self.n_streams):
            weight = self.stream_weights[state, stream]
            if weight != 0:
                self.score_mixture(state * self.n_streams + stream, stream, block, begin, end, work,
                                   part)
                for t in range(begin, end):
                    out[t] += weight * part[t]

    cdef void score_mixture(self, int mixture, int stream, const float* block, int begin, int end,
                            float* work, float* out) noexcept nogil:
        pass  # a subclass sets n_states; until then no state can be asked for


@cython.auto_pickle(False)
cdef class GaussianScorer(MixtureScorer):
    """Gaussian mixtures.

    `means` is (n_gaussians, widest stream). `factors` has that shape and holds 1 / sd, or is
    (n_gaussians, widest, widest) and holds upper triangular U with U'U the precision matrix.
    A frame may hold several versions of itself side by side; `versions` has each Gaussian's.
    """

    def __init__(self, stream_widths, mixture_start, stream_weights, offsets, component_gaussian,
                 means, factors, versions=None, int n_versions=1):
        super().__init__(stream_widths, mixture_start, stream_weights, offsets)
        widest = int(np.diff(self.stream_start).max())
        means = own(means, np.float32, (-1, widest), "means")
        self.n_gaussians = n = len(means)
        self.gaussians = indices(component_gaussian, self.n_components, 0, n, "component_gaussian")
        self.padded_width = padded = padded_size(widest)
        self.centres = np.pad(means, ((0, 0), (0, padded - widest)))
        self.is_full = np.ndim(factors) == 3
        if self.is_full:
            factors = own(factors, np.float32, (n, widest, widest), "factors")
            self.parameters = _full_parameters(self, means, factors)
        else:
            factors = own(factors, np.float32, (n, widest), "factors")
            self.parameters = np.stack([factors, factors * means], axis=2).reshape(n, -1)
        self.columns = None
        if n_versions != 1:
            require(not self.is_full and self.n_streams == 1 and 0 < n_versions < (1 << 24) // widest,
                    "only one stream of diagonal Gaussians can have versions")
            self.columns = indices(versions, n, 0, n_versions, "versions") * np.int32(widest)
            self.width *= n_versions
        self.work_size = (padded + int(np.diff(self.mixture_start).max())) * BLOCK
        self.n_states = self.stream_weights.shape[0]

    cdef void score_mixture(self, int mixture, int stream, const float* block, int begin, int end,
                            float* work, float* out) noexcept nogil:
        """Also leaves the components' scores in work, from padded_width * BLOCK on."""
        cdef int first = self.mixture_start[mixture]
        cdef Mixture view
        view.parameters = &self.parameters[0, 0]
        view.stride = self.parameters.shape[1]
        view.gaussians = &self.gaussians[first]
        view.offsets = &self.offsets[first]
        view.columns = <const int*>NULL if self.columns is None else &self.columns[0]
        view.n_components = self.mixture_start[mixture + 1] - first
        view.width = self.stream_start[stream + 1] - self.stream_start[stream]
        view.is_full = self.is_full
        self.variant.score(&view, block + <Py_ssize_t>self.stream_start[stream] * BLOCK, begin,
                           end, work, work + self.padded_width * BLOCK, out)


def padded_size(width):
    """The length of a row of statistics for vectors of this width."""
    return (width + PAD - 1) // PAD * PAD


cdef _full_parameters(GaussianScorer scorer, means, factors):
    """Each Gaussian's mean and then its factor's columns, padded for its own stream's width."""
    parameters = np.zeros((len(means), (scorer.padded_width + 1) * scorer.padded_width), np.float32)
    sizes = np.diff(scorer.mixture_start)
    component_stream = np.repeat(np.arange(len(sizes)) % scorer.n_streams, sizes)
    for stream, width in enumerate(np.diff(scorer.stream_start).tolist()):
        chosen = np.zeros(len(means), bool)
        chosen[np.asarray(scorer.gaussians)[component_stream == stream]] = True
        rows = np.zeros((chosen.sum(), width + 1, padded_size(width)), np.float32)
        rows[:, 0, :width] = means[chosen, :width]
        rows[:, 1:, :width] = np.triu(factors[chosen, :width, :width]).transpose(0, 2, 1)
        parameters[chosen, : rows[0].size] = rows.reshape(len(rows), -1)
    return parameters


@cython.auto_pickle(False)
cdef class DiscreteScorer(MixtureScorer):
    """Tables of log probabilities. A frame holds a symbol for each stream, counted from 1."""

    def __init__(self, n_streams, mixture_start, stream_weights, log_probabilities):
        super().__init__([1] * n_streams, mixture_start, stream_weights, log_probabilities)
        self.n_states = self.stream_weights.shape[0]

    cdef int component(self, int mixture, float symbol) noexcept nogil:
        """The symbol's place in the table, or -1 if it has none."""
        cdef int first = self.mixture_start[mixture]
        if 1 <= symbol <= <double>(self.mixture_start[mixture + 1] - first):
            return first + <int>symbol - 1
        return -1

    cdef void score_mixture(self, int mixture, int stream, const float* block, int begin, int end,
                            float* work, float* out) noexcept nogil:
        cdef int t, component
        for t in range(begin, end):
            component = self.component(mixture, block[stream * BLOCK + t])
            out[t] = self.offsets[component] if component >= 0 else -INFINITY


@cython.final
@cython.auto_pickle(False)
cdef class ScoreCache:
    """One thread's scores for one sequence at a time, computed only for states that are asked for.

    While score_tags[state] is first_score_tag + b, scores[state * BLOCK ...] holds block b from
    the frame at which it was filled. Tags only grow, so starting again clears nothing.
    """

    def __cinit__(self, Scorer scorer not None):
        require(scorer.n_states > 0, "the scorer is not initialised")
        self.scorer = scorer
        self.first_block_tag = self.first_score_tag = 1
        self.block_tags = np.zeros(KEPT_BLOCKS, np.int64)
        self.score_tags = np.zeros(scorer.n_states, np.int64)
        self.blocks = aligned_zeros(<Py_ssize_t>scorer.width * BLOCK * KEPT_BLOCKS, np.float32)
        self.scores = aligned_zeros(<Py_ssize_t>scorer.n_states * BLOCK, np.float32)
        self.work = aligned_zeros(scorer.work_size + 1, np.float32)

    cdef void start(self, const float* frames, int64_t n_rows, int64_t n_frames) noexcept nogil:
        """Where n_frames exceeds n_rows, rows are repeated evenly."""
        self.rewind()
        self.first_block_tag += self.n_frames // BLOCK + 1
        self.frames = frames
        self.n_rows = n_rows
        self.n_frames = n_frames

    cdef void rewind(self) noexcept nogil:
        """Forget the scores, before going through the same sequence again."""
        self.first_score_tag += self.n_frames // BLOCK + 1

    cdef const float* row(self, int64_t frame) noexcept nogil:
        frame = min(frame, self.n_frames - 1)
        if self.n_rows != self.n_frames:
            frame = frame * self.n_rows // self.n_frames
        return self.frames + frame * self.scorer.width

    cdef const float* block(self, int64_t number) noexcept nogil:
        cdef Py_ssize_t slot = number % KEPT_BLOCKS
        cdef float* block = &self.blocks[slot * self.scorer.width * BLOCK]
        cdef (const float*)[BLOCK] rows
        cdef int t, end = min(<int64_t>BLOCK, self.n_frames - number * BLOCK)
        if self.block_tags[slot] != self.first_block_tag + number:
            self.block_tags[slot] = self.first_block_tag + number
            for t in range((end + 3) // 4 * 4):
                rows[t] = self.row(number * BLOCK + t)
            self.scorer.variant.transpose(rows, end, self.scorer.width, block)
        return block

    cdef void fill(self, int state, int64_t frame) noexcept nogil:
        """Score a state from this frame to the end of its block."""
        cdef int64_t number = frame // BLOCK
        self.score_tags[state] = self.first_score_tag + number
        self.scorer.score(state, self.block(number), frame % BLOCK,
                          min(<int64_t>BLOCK, self.n_frames - number * BLOCK), &self.work[0],
                          &self.scores[<Py_ssize_t>state * BLOCK])
