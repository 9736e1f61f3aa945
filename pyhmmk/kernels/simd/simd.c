/* Compiles variant.h once per instruction set, so that one binary chooses at run time.
 *
 * Vector extensions have no maximum and widen floats poorly, so each variant names those two. */
#include "simd.h"

#define VARIANT baseline /* SSE2 on x86-64, NEON on Arm */
#define LANES 4
#define TARGET
#define LOAD_WIDE(p) ((wide){(p)[0], (p)[1]})
#if defined(__x86_64__)
#include <immintrin.h>
#define LARGER(a, b) _mm_max_ps(a, b)
#else
#define LARGER(a, b) (vec)(((a > b) & (ivec)a) | (~(a > b) & (ivec)b))
#endif
#include "variant.h"

#if defined(__x86_64__)
#define VARIANT avx2
#define LANES 8
#define TARGET __attribute__((target("avx2,fma")))
#define LARGER(a, b) _mm256_max_ps(a, b)
#define LOAD_WIDE(p) _mm256_cvtps_pd(_mm_loadu_ps(p))
#include "variant.h"

#define VARIANT avx512
#define LANES 16
#define TARGET __attribute__((target("avx512f,avx512dq,avx2,fma")))
#define LARGER(a, b) _mm512_max_ps(a, b)
#define LOAD_WIDE(p) _mm512_cvtps_pd(_mm256_loadu_ps(p))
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
