# Declarations of simd/simd.h, which documents them.

from libc.stdint cimport uint8_t, uint16_t, uint64_t

cdef extern from "simd.h" nogil:
    enum:
        BLOCK "HMMK_BLOCK"
        PAD "HMMK_PAD"
        GROUP "HMMK_GROUP"
        FILTERS "HMMK_FILTERS"
        TAPS "HMMK_TAPS"
        LEVELS "HMMK_LEVELS"

    ctypedef struct Mixture "hmmk_mixture":
        const float* parameters
        Py_ssize_t stride
        const int* gaussians
        const float* offsets
        const int* columns
        int n_components
        int width
        int is_full

    ctypedef struct Chain "hmmk_chain":
        float stay[8]
        float advance[8]
        int offsets[8]
        uint8_t advancing, exiting

    ctypedef struct Tokens "hmmk_tokens":
        double scores[8]
        uint64_t trails[8]

    ctypedef struct Sweep "hmmk_sweep":
        const Chain* chains
        Tokens* tokens
        uint64_t* awake
        Py_ssize_t n_words
        uint8_t* ready
        int (*prepare)(void* context, int group, unsigned int lanes) noexcept nogil
        void* context
        const float* scores
        double cutoff
        Tokens* leaving
        int* leaving_groups
        uint8_t* leaving_lanes
        Py_ssize_t n_leaving, n_alive
        double best

    Py_ssize_t PADDED "HMMK_PADDED"(Py_ssize_t n)

    ctypedef struct Dense "hmmk_dense":
        Py_ssize_t n_states, length
        const double* moves
        const double* moves_back
        const double* table
        const int* rows
        double* lattice
        double* work

    ctypedef struct Variant "hmmk_variant":
        const char* name
        void (*transpose)(const float** rows, int end, int width, float* block) noexcept nogil
        void (*score)(const Mixture* mixture, const float* block, int begin, int end, float* work,
                      float* components, float* total) noexcept nogil
        void (*posteriors)(float* components, int n_components, int begin, int end) noexcept nogil
        void (*widen)(const float* row, int width, double* wide_row) noexcept nogil
        void (*add_diagonal)(const double** rows, const double* weights, int n_rows,
                             const float* centre, int padded_width, double* first,
                             double* second) noexcept nogil
        void (*add_full)(const double** rows, const double* weights, int n_rows,
                         const float* centre, int padded_width, double* first, double* second,
                         double* work) noexcept nogil
        int (*sweep)(Sweep* sweep) noexcept nogil
        void (*add_scaled)(const float* row, float weight, Py_ssize_t n, float* total) noexcept nogil
        void (*count_responses)(const float* signal, Py_ssize_t n, Py_ssize_t dilation,
                                const float* filters, const float* levels,
                                float* counts) noexcept nogil
        void (*likelihoods)(const double* scores, Py_ssize_t length, Py_ssize_t n, double* out,
                            double* peaks) noexcept nogil
        double (*forward)(const Dense* dense, double* ahead) noexcept nogil
        int (*backward)(const Dense* dense, double weight, int has_later, double* later,
                        double* pairs) noexcept nogil
        void (*best_moves)(Py_ssize_t n, const double* row, const double* moves, Py_ssize_t stride,
                           double* out) noexcept nogil
        void (*viterbi)(const Dense* dense, double* ahead, uint16_t* origins) noexcept nogil
        void (*exponentiate)(float* scores, int n, float* peaks) noexcept nogil

    const Variant* supported_variant "hmmk_supported_variant"(int index)
