/* Short-time analysis of audio, compiled once per instruction set.
 *
 * Each lane of a vector holds another frame, so the FFT needs no shuffles. No variant uses fused
 * multiply-adds on x86, so features have the same bits on all such machines. */
#include <math.h>
#include <stddef.h>
#include <stdint.h>

#define HMMK_MOST_LANES 8

typedef struct {
    const float *taper;
    ptrdiff_t length, shift;
    float preemphasis, dither;
    int zero_mean, raw_energy;
} hmmk_framing;

typedef struct {
    ptrdiff_t n_bins, n_channels;          /* n_bins is half the size of the FFT */
    const float *cosines, *sines;          /* of -pi i / n_bins, for i < 2 n_bins */
    const ptrdiff_t *places;               /* where the FFT leaves each bin's real part */
    const ptrdiff_t *first_bins, *offsets; /* channel c has weights[offsets[c] : offsets[c + 1]] */
    const float *weights;
    int use_power;
} hmmk_filterbank;

typedef struct {
    const hmmk_framing *framing;
    const hmmk_filterbank *bank; /* NULL for autocorrelations */
    const float *samples;
    ptrdiff_t n_frames, width;
    float *values, *energies; /* output: (n_frames, width) and (n_frames,) */
    float *scratch;           /* max(length, 3 n_bins) + 1 vectors of HMMK_MOST_LANES */
    uint64_t random;
} hmmk_analysis;

/* POSIX's drand48, with a state of its own. */
static inline float next_uniform(uint64_t *state)
{
    *state = (*state * 0x5DEECE66DULL + 11) & 0xFFFFFFFFFFFFULL;
    return *state / 281474976710656.0;
}

#define OWN(name) name##_baseline
#define LANES 4
#define TARGET
#if defined(__x86_64__)
#include <immintrin.h>
#define ROOT(x) _mm_sqrt_ps(x)
#else
#define ROOT(x) ((vec){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])})
#endif
#include "analysis_variant.h"

#if defined(__x86_64__)
#define OWN(name) name##_avx2
#define LANES 8
#define TARGET __attribute__((target("avx2")))
#define ROOT(x) _mm256_sqrt_ps(x)
#include "analysis_variant.h"
#endif

static void hmmk_analyse(hmmk_analysis *job, int may_use_avx2)
{
#if defined(__x86_64__)
    if (may_use_avx2 && __builtin_cpu_supports("avx2")) {
        analyse_avx2(job);
        return;
    }
#endif
    analyse_baseline(job);
}
