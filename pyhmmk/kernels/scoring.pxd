from libc.stdint cimport int64_t

from pyhmmk.kernels.simd cimport BLOCK, Mixture, Variant


cdef class Scorer:
    cdef readonly int n_states, width
    cdef Py_ssize_t work_size
    cdef const Variant* variant
    cdef void score(self, int state, const float* block, int begin, int end, float* work,
                    float* out) noexcept nogil


cdef class MixtureScorer(Scorer):
    cdef readonly int n_streams, n_components
    cdef const int[::1] stream_start
    cdef const int[::1] mixture_start
    cdef const float[:, ::1] stream_weights
    cdef const float[::1] offsets
    cdef void score_mixture(self, int mixture, int stream, const float* block, int begin, int end,
                            float* work, float* out) noexcept nogil


cdef class GaussianScorer(MixtureScorer):
    cdef readonly bint is_full
    cdef readonly int n_gaussians, padded_width
    cdef const int[::1] gaussians, columns
    cdef const float[:, ::1] centres
    cdef const float[:, ::1] parameters


cdef class DiscreteScorer(MixtureScorer):
    cdef int component(self, int mixture, float symbol) noexcept nogil


cdef class ScoreCache:
    cdef Scorer scorer
    cdef const float* frames
    cdef int64_t n_rows, n_frames
    cdef int64_t first_block_tag, first_score_tag
    cdef int64_t[::1] block_tags, score_tags
    cdef float[::1] blocks, scores, work

    cdef void start(self, const float* frames, int64_t n_rows, int64_t n_frames) noexcept nogil
    cdef void rewind(self) noexcept nogil
    cdef const float* row(self, int64_t frame) noexcept nogil
    cdef const float* block(self, int64_t number) noexcept nogil
    cdef void fill(self, int state, int64_t frame) noexcept nogil
