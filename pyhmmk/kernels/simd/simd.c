/* Compiles variant.h once per instruction set, so that one binary chooses at run time.
 *
 * Each variant names what vector extensions lack or do poorly: maxima, widening floats, a bit
 * for each lane where a > b, and moving a vector up one lane with the last of another shifted in. */
#include "simd.h"

#define VARIANT baseline /* SSE2 on x86-64, NEON on Arm */
#define LANES 4
#define TARGET
#define HIGHEST(v) OWN(highest_of_four)(v)
#define LOAD_WIDE(p) ((wide){(p)[0], (p)[1]})
#define LANE_BITS(a, b) (((a)[0] > (b)[0]) | ((a)[1] > (b)[1]) << 1)
#define SHIFTED_IN(a, b) ((flags){(a)[1], (b)[0]})
#if defined(__x86_64__)
#include <immintrin.h>
#define LARGER(a, b) _mm_max_ps(a, b)
#define WIDE_LARGER(a, b) _mm_max_pd(a, b)
#else
#define WIDE_LARGER(a, b) CHOOSE((a) > (b), a, b)
#define LARGER(a, b) (vec)(((a > b) & (ivec)a) | (~(a > b) & (ivec)b))
#endif
#include "variant.h"

#if defined(__x86_64__)
#define VARIANT avx2
#define LANES 8
#define TARGET __attribute__((target("avx2,fma")))
#define LARGER(a, b) _mm256_max_ps(a, b)
#define WIDE_LARGER(a, b) _mm256_max_pd(a, b)
#define HIGHEST(v) OWN(highest_of_four)((quad)_mm_max_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1)))
#define LOAD_WIDE(p) _mm256_cvtps_pd(_mm_loadu_ps(p))
#define LANE_BITS(a, b) _mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_GT_OQ))
#define SHIFTED_IN(a, b) \
    (flags)_mm256_alignr_epi8((__m256i)(b), _mm256_permute2x128_si256((__m256i)(a), (__m256i)(b), 0x21), 8)
#include "variant.h"

#define VARIANT avx512
#define LANES 16
#define TARGET __attribute__((target("avx512f,avx512dq,avx2,fma")))
#define LARGER(a, b) _mm512_max_ps(a, b)
#define WIDE_LARGER(a, b) _mm512_max_pd(a, b)
#define HIGHEST(v) _mm512_reduce_max_ps(v)
#define LOAD_WIDE(p) _mm512_cvtps_pd(_mm256_loadu_ps(p))
#define LANE_BITS(a, b) _mm512_cmp_pd_mask(a, b, _CMP_GT_OQ)
#define SHIFTED_IN(a, b) (flags)_mm512_alignr_epi64((__m512i)(b), (__m512i)(a), 7)
#include "variant.h"
#endif

const hmmk_variant *hmmk_supported_variant(int index)
{
    if (index == 0) return &table_baseline;
#if defined(__x86_64__)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return NULL;
    if (index == 1) return &table_avx2;
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512dq")) return NULL;
    if (index == 2) return &table_avx512;
#endif
    return NULL;
}
