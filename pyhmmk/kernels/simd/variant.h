/* The loops of simd.h for vectors of LANES floats, in GCC's and Clang's vector extensions.
 * The includer defines VARIANT, LANES, TARGET, LARGER, HIGHEST and LOAD_WIDE. */

#ifndef OWN
#define JOIN(a, b) a##_##b
#define EXPAND_JOIN(a, b) JOIN(a, b)
#define OWN(name) EXPAND_JOIN(name, VARIANT)
#define SPELL(name) #name
#define EXPAND_SPELL(name) SPELL(name)
#define INLINE static inline __attribute__((always_inline)) TARGET
#define EACH(i, n) _Pragma("GCC unroll 16") for (int i = 0; i < (n); i++)
/* A tile is GROUP Gaussians by one or two vectors of frames. Eight sums in flight keep two
 * multiply-add units busy, and with two vectors each parameter that is loaded is used twice. */
#define GROUP 4
#define WIDE_LANES (LANES / 2)
#define vec OWN(vec)
#define ivec OWN(ivec)
#define wide OWN(wide)
#define AT(type, pointer) (*(type *)(pointer))
#define SPLAT(x) ((x) - (vec){0})
#if defined(__clang__)
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (iquad){__VA_ARGS__})
#endif
typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));
typedef int iquad __attribute__((vector_size(16)));
#endif

typedef float vec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int ivec __attribute__((vector_size(4 * LANES)));
typedef double wide __attribute__((vector_size(4 * LANES), aligned(8), may_alias));

/* Gives b where a is NaN. */
INLINE vec OWN(larger)(vec a, vec b) { return LARGER(a, b); }

/* exp(x) for x <= 0, to 2e-7: 2^n times a polynomial in the remainder. It stops at e^-80, since
 * subnormal results are slow. */
INLINE vec OWN(exp)(vec x)
{
    const float rounder = 12582912.0f; /* adding 1.5 * 2^23 leaves the nearest integer */
    x = OWN(larger)(x, SPLAT(-80.0f));
    vec shifted = x * 1.44269504f + rounder;
    vec r = x - (shifted - rounder) * 0.693147181f;
    vec p = r * 8.2903e-3f + 4.18979e-2f;
    p = ((((p * r) + 0.16667636f) * r + 0.4999915f) * r + 0.9999997f) * r + 1.0f;
    return (vec)((ivec)p + ((ivec)shifted << 23));
}

/* log(x) for x >= 1: with x = 2^n m and m near 1, log m = 2 atanh((m - 1) / (m + 1)). */
INLINE vec OWN(log)(vec x)
{
    ivec n = ((ivec)x - 0x3f3504f3) >> 23; /* the bits of sqrt(1/2) */
    vec m = (vec)((ivec)x - (n << 23));
    vec s = (m - 1.0f) / (m + 1.0f), s2 = s * s;
    vec series = ((s2 * (2.0f / 7) + 2.0f / 5) * s2 + 2.0f / 3) * s2 + 2.0f;
    return __builtin_convertvector(n, vec) * 0.693147181f + series * s;
}

TARGET static void OWN(transpose)(const float *const *rows, int end, int width, float *block)
{
    if (width < 4) {
        for (int d = 0; d < width; d++)
            for (int t = 0; t < end; t++) block[d * HMMK_BLOCK + t] = rows[t][d];
        return;
    }
    for (int t = 0; t < end; t += 4) {
        const float *r0 = rows[t], *r1 = rows[t + 1], *r2 = rows[t + 2], *r3 = rows[t + 3];
        for (int next = 0; next < width; next += 4) {
            int d = next + 4 > width ? width - 4 : next; /* the last square overlaps */
            quad a = AT(quad, r0 + d), b = AT(quad, r1 + d);
            quad c = AT(quad, r2 + d), e = AT(quad, r3 + d);
            quad ab_low = SHUFFLE(a, b, 0, 4, 1, 5), ab_high = SHUFFLE(a, b, 2, 6, 3, 7);
            quad ce_low = SHUFFLE(c, e, 0, 4, 1, 5), ce_high = SHUFFLE(c, e, 2, 6, 3, 7);
            float *out = block + d * HMMK_BLOCK + t;
            AT(quad, out) = SHUFFLE(ab_low, ce_low, 0, 1, 4, 5);
            AT(quad, out + HMMK_BLOCK) = SHUFFLE(ab_low, ce_low, 2, 3, 6, 7);
            AT(quad, out + 2 * HMMK_BLOCK) = SHUFFLE(ab_high, ce_high, 0, 1, 4, 5);
            AT(quad, out + 3 * HMMK_BLOCK) = SHUFFLE(ab_high, ce_high, 2, 3, 6, 7);
        }
    }
}

INLINE void OWN(store_score)(float *out, float offset, vec distance)
{
    AT(vec, out) = OWN(larger)(offset - 0.5f * distance, SPLAT(HMMK_LOWEST_SCORE));
}

/* Scores n components as the sum of (x s - m)^2. A Gaussian's parameters are the pairs
 * (s, m) = (1 / sd, mean / sd). Unlike the expanded form, this keeps its digits far from 0. */
INLINE void OWN(distances_diagonal)(const hmmk_mixture *mixture, int first, const int n,
                                    const int n_parts, const float *block, float *components)
{
    const int n_chains = n * n_parts >= 4 ? 1 : 4 / (n * n_parts); /* so that no sum waits on itself */
    const float *pairs[GROUP];
    vec sums[GROUP][2];
    EACH(g, n) pairs[g] = mixture->parameters + mixture->gaussians[first + g] * mixture->stride;
    EACH(g, n * n_chains) EACH(p, n_parts) sums[g][p] = (vec){0};
#define ADD_DIMENSION(d, chain)                                                                    \
    EACH(g, n) EACH(p, n_parts) {                                                                    \
        vec z = AT(vec, block + (d) * HMMK_BLOCK + p * LANES) * pairs[g][2 * (d)]                  \
                - pairs[g][2 * (d) + 1];                                                           \
        sums[(chain) * n + g][p] += z * z;                                                         \
    }
    ptrdiff_t d = 0, width = mixture->width;
    for (; d + n_chains <= width; d += n_chains) EACH(c, n_chains) ADD_DIMENSION(d + c, c)
    for (; d < width; d++) ADD_DIMENSION(d, 0)
#undef ADD_DIMENSION
    EACH(g, n) EACH(p, n_parts) {
        EACH(c, n_chains - 1) sums[g][p] += sums[(c + 1) * n + g][p];
        OWN(store_score)(components + (first + g) * HMMK_BLOCK + p * LANES,
                         mixture->offsets[first + g], sums[g][p]);
    }
}

/* Scores one component as |U (x - mean)|^2. Its parameters are the mean and then the columns of
 * the upper triangular U, each padded with zeros to a multiple of HMMK_PAD. */
INLINE void OWN(distances_full)(const hmmk_mixture *mixture, int component, const int n_parts,
                                const float *block, float *centred, float *components)
{
    const int width = mixture->width, padded = (width + HMMK_PAD - 1) / HMMK_PAD * HMMK_PAD;
    const float *mean = mixture->parameters + mixture->gaussians[component] * mixture->stride;
    vec distance[2] = {{0}};
    for (int d = 0; d < width; d++) EACH(p, n_parts) {
        int at = d * HMMK_BLOCK + p * LANES;
        AT(vec, centred + at) = AT(vec, block + at) - mean[d];
    }
    for (int row = 0; row < width; row += GROUP) {
        vec sums[GROUP][2];
        EACH(r, GROUP) EACH(p, n_parts) sums[r][p] = (vec){0};
        for (ptrdiff_t d = row; d < width; d++) {
            const float *column = mean + (d + 1) * padded + row;
            EACH(r, GROUP) EACH(p, n_parts)
                sums[r][p] += AT(vec, centred + d * HMMK_BLOCK + p * LANES) * column[r];
        }
        EACH(r, GROUP) EACH(p, n_parts) distance[p] += sums[r][p] * sums[r][p];
    }
    EACH(p, n_parts) OWN(store_score)(components + component * HMMK_BLOCK + p * LANES,
                                    mixture->offsets[component], distance[p]);
}

INLINE vec OWN(peak)(const float *components, int n)
{
    vec peak = AT(vec, components);
    for (int c = 1; c < n; c++) peak = OWN(larger)(AT(vec, components + c * HMMK_BLOCK), peak);
    return peak;
}

INLINE void OWN(score_tiles)(const hmmk_mixture *mixture, const int n_parts, const float *block,
                             float *work, float *components, float *total)
{
    const int n = mixture->n_components;
    int done = 0;
    if (mixture->is_full) {
        for (; done < n; done++) OWN(distances_full)(mixture, done, n_parts, block, work, components);
    }
    for (; mixture->columns && done < n; done++) {
        const float *own = block + (ptrdiff_t)mixture->columns[mixture->gaussians[done]] * HMMK_BLOCK;
        OWN(distances_diagonal)(mixture, done, 1, n_parts, own, components);
    }
    for (; n - done >= GROUP; done += GROUP)
        OWN(distances_diagonal)(mixture, done, GROUP, n_parts, block, components);
    if (n - done >= 2) {
        OWN(distances_diagonal)(mixture, done, 2, n_parts, block, components);
        done += 2;
    }
    if (done < n) OWN(distances_diagonal)(mixture, done, 1, n_parts, block, components);

    vec peak[2], sum[2] = {{0}};
    EACH(p, n_parts) peak[p] = OWN(peak)(components + p * LANES, n);
    if (n > 1) {
        for (int c = 0; c < n; c++) EACH(p, n_parts)
            sum[p] += OWN(exp)(AT(vec, components + c * HMMK_BLOCK + p * LANES) - peak[p]);
        EACH(p, n_parts) peak[p] += OWN(log)(sum[p]);
    }
    EACH(p, n_parts) AT(vec, total + p * LANES) = peak[p];
}

TARGET static void OWN(score)(const hmmk_mixture *mixture, const float *block, int begin, int end,
                              float *work, float *components, float *total)
{
    int t = begin / LANES * LANES;
    for (; end - t > LANES; t += 2 * LANES)
        OWN(score_tiles)(mixture, 2, block + t, work, components + t, total + t);
    if (t < end) OWN(score_tiles)(mixture, 1, block + t, work, components + t, total + t);
}

TARGET static void OWN(posteriors)(float *components, int n, int begin, int end)
{
    for (int t = begin / LANES * LANES; t < end; t += LANES) {
        float *scores = components + t;
        vec peak = OWN(peak)(scores, n), sum = {0};
        for (int c = 0; c < n; c++) {
            vec share = OWN(exp)(AT(vec, scores + c * HMMK_BLOCK) - peak);
            AT(vec, scores + c * HMMK_BLOCK) = share;
            sum += share;
        }
        vec inverse = 1.0f / sum;
        for (int c = 0; c < n; c++) AT(vec, scores + c * HMMK_BLOCK) *= inverse;
    }
}

TARGET static void OWN(exponentiate)(float *scores, int n, float *peaks)
{
    for (int t = 0; t < HMMK_BLOCK; t += LANES) {
        vec peak = AT(vec, peaks + t) = OWN(peak)(scores + t, n);
        for (ptrdiff_t at = t; at < (ptrdiff_t)n * HMMK_BLOCK; at += HMMK_BLOCK)
            AT(vec, scores + at) = OWN(exp)(AT(vec, scores + at) - peak);
    }
}

TARGET static void OWN(widen)(const float *row, int width, double *wide_row)
{
    if (width < WIDE_LANES) {
        for (int d = 0; d < width; d++) wide_row[d] = row[d];
        return;
    }
    for (int d = 0; d < width - WIDE_LANES; d += WIDE_LANES)
        AT(wide, wide_row + d) = LOAD_WIDE(row + d);
    AT(wide, wide_row + width - WIDE_LANES) = LOAD_WIDE(row + width - WIDE_LANES);
}

INLINE void OWN(add_diagonal_columns)(const double *const *rows, const double *weights, int n_rows,
                                      const float *centre, int d, const int n, double *first,
                                      double *second)
{
    wide mean[4], sum[4], square[4];
    EACH(v, n) {
        mean[v] = LOAD_WIDE(centre + d + v * WIDE_LANES);
        sum[v] = AT(wide, first + d + v * WIDE_LANES);
        square[v] = AT(wide, second + d + v * WIDE_LANES);
    }
    for (int t = 0; t < n_rows; t++) EACH(v, n) {
        wide gap = AT(wide, rows[t] + d + v * WIDE_LANES) - mean[v];
        sum[v] += gap * weights[t];
        square[v] += gap * gap * weights[t];
    }
    EACH(v, n) {
        AT(wide, first + d + v * WIDE_LANES) = sum[v];
        AT(wide, second + d + v * WIDE_LANES) = square[v];
    }
}

TARGET static void OWN(add_diagonal)(const double *const *rows, const double *weights, int n_rows,
                                     const float *centre, int padded_width, double *first,
                                     double *second)
{
    int d = 0;
    for (; d + 4 * WIDE_LANES <= padded_width; d += 4 * WIDE_LANES)
        OWN(add_diagonal_columns)(rows, weights, n_rows, centre, d, 4, first, second);
    for (; d < padded_width; d += WIDE_LANES)
        OWN(add_diagonal_columns)(rows, weights, n_rows, centre, d, 1, first, second);
}

TARGET static void OWN(add_full)(const double *const *rows, const double *weights, int n_rows,
                                 const float *centre, int padded_width, double *first,
                                 double *second, double *gaps)
{
    const ptrdiff_t n = padded_width;
    for (int t = 0; t < n_rows; t++) {
        for (int d = 0; d < n; d += WIDE_LANES) {
            wide gap = AT(wide, rows[t] + d) - LOAD_WIDE(centre + d);
            AT(wide, gaps + t * n + d) = gap;
            AT(wide, first + d) += gap * weights[t];
        }
    }
    for (int row = 0; row < n; row += HMMK_PAD) {
        for (int d = row; d < n; d += WIDE_LANES) {
            wide sums[HMMK_PAD];
            EACH(r, HMMK_PAD) sums[r] = AT(wide, second + (row + r) * n + d);
            for (int t = 0; t < n_rows; t++) {
                wide weighted = AT(wide, gaps + t * n + d) * weights[t];
                EACH(r, HMMK_PAD) sums[r] += weighted * gaps[t * n + row + r];
            }
            EACH(r, HMMK_PAD) AT(wide, second + (row + r) * n + d) = sums[r];
        }
    }
}

#include "dense_variant.h"
#include "filter_variant.h"
#include "sweep_variant.h"

static const hmmk_variant OWN(table) = {
    EXPAND_SPELL(VARIANT), OWN(transpose),    OWN(score),    OWN(posteriors),
    OWN(widen),            OWN(add_diagonal), OWN(add_full), OWN(sweep),
    OWN(add_scaled),       OWN(count_responses), OWN(likelihoods), OWN(forward),
    OWN(backward),         OWN(best_moves),   OWN(viterbi),  OWN(exponentiate),
};

#undef VARIANT
#undef LANES
#undef TARGET
#undef LARGER
#undef WIDE_LARGER
#undef HIGHEST
#undef LOAD_WIDE
