# Declarations of simd/simd.h, which documents them.

cdef extern from "simd.h" nogil:
    enum:
        BLOCK "HMMK_BLOCK"
        PAD "HMMK_PAD"

    ctypedef struct Mixture "hmmk_mixture":
        const float* parameters
        Py_ssize_t stride
        const int* gaussians
        const float* offsets
        int n_components
        int width
        int is_full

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

    const Variant* supported_variant "hmmk_supported_variant"(int index)
