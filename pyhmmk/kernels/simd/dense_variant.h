/* The dense trellis of simd.h. A part of variant.h.
 *
 * With few states a frame is a handful of operations, so each loop is compiled for those sizes.
 * Scaled values are brought back to 1 only when they have shrunk, which keeps the division out of
 * the chain from frame to frame. */

#ifndef BY_SIZE
#define SHRUNK 1e-18
#define UNSAFE 1e-70 /* a sum so small may be made of likelihoods that were raised to their floor */
#define BY_SIZE(n, call, ...) \
    (n == 2   ? call(2, __VA_ARGS__) : n == 3 ? call(3, __VA_ARGS__) : n == 4 ? call(4, __VA_ARGS__) \
     : n == 5 ? call(5, __VA_ARGS__) : call(n, __VA_ARGS__))
#define FEW(n) (n < 6 || n < WIDE_LANES)
#define ROW(dense, t) (dense->table + (dense->rows ? dense->rows[t] : t) * n)
/* The last vector overlaps the one before it, so that no row needs padding. */
#define PAIRS_OF_VECTORS(n, a, b) \
    for (ptrdiff_t at = 0, a, b, last = n - WIDE_LANES; \
         a = at < last ? at : last, b = at + WIDE_LANES < last ? at + WIDE_LANES : last, at < n; \
         at += 2 * WIDE_LANES)
#define CHOOSE(mask, a, b) (wide)(((mask) & (OWN(bits))(a)) | (~(mask) & (OWN(bits))(b)))
#define ALL(n, i) _Pragma("GCC unroll 5") for (ptrdiff_t i = 0; i < (n); i++)
#endif

typedef long long OWN(bits) __attribute__((vector_size(4 * LANES)));

INLINE wide OWN(wide_exp)(wide x)
{
    const double rounder = 6755399441055744.0; /* as in `exp` */
    x = CHOOSE(x > HMMK_LEAST_LOG, x, HMMK_LEAST_LOG - (wide){0});
    wide shifted = x * 1.4426950408889634 + rounder, whole = shifted - rounder;
    wide r = x - whole * 0.6931471803691238 - whole * 1.9082149292705877e-10, sum = 1 - (wide){0};
    EACH(k, 12) sum = sum * (r * (1.0 / (12 - k))) + 1;
    return (wide)((OWN(bits))sum + ((OWN(bits))shifted << 52));
}

INLINE int OWN(less_peaks)(ptrdiff_t n, const double *scores, ptrdiff_t length, double *out, double *peaks)
{
    for (ptrdiff_t t = 0; t < length; t++, scores += n, out += n) {
        double peak = scores[0];
        ALL(n, i) peak = scores[i] > peak ? scores[i] : peak;
        ALL(n, i) out[i] = scores[i] - peak;
        peaks[t] = peak;
    }
    return 0;
}

TARGET static void OWN(likelihoods)(const double *scores, ptrdiff_t length, ptrdiff_t n, double *out, double *peaks)
{
    BY_SIZE(n, OWN(less_peaks), scores, length, out, peaks);
    for (ptrdiff_t at = 0; at < length * n; at += WIDE_LANES) AT(wide, out + at) = OWN(wide_exp)(AT(wide, out + at));
}

/* out = row . matrix */
INLINE void OWN(times)(ptrdiff_t n, const double *restrict row, const double *restrict matrix, double *restrict out)
{
    if (FEW(n)) {
        ALL(n, j) {
            double sum = row[0] * matrix[j];
            ALL(n - 1, i) sum += row[i + 1] * matrix[(i + 1) * n + j];
            out[j] = sum;
        }
        return;
    }
    PAIRS_OF_VECTORS(n, a, b) {
        wide low = {0}, high = {0};
        ALL(n, i) {
            low += row[i] * AT(wide, matrix + i * n + a);
            high += row[i] * AT(wide, matrix + i * n + b);
        }
        AT(wide, out + a) = low, AT(wide, out + b) = high;
    }
}

/* out = one * other; returns its sum. */
INLINE double OWN(product)(ptrdiff_t n, const double *one, const double *other, double *out)
{
    double sum = 0;
    ptrdiff_t done = FEW(n) ? 0 : n / WIDE_LANES * WIDE_LANES;
    wide sums = {0};
    for (ptrdiff_t i = 0; i < done; i += WIDE_LANES) sums += AT(wide, out + i) = AT(wide, one + i) * AT(wide, other + i);
    ALL(n - done, i) sum += out[done + i] = one[done + i] * other[done + i];
    if (done) EACH(lane, WIDE_LANES) sum += sums[lane];
    return sum;
}

/* out = factor * row, or with `adds` out += factor * row. */
INLINE void OWN(scale)(ptrdiff_t n, const double *row, double factor, int adds, double *out)
{
    ptrdiff_t done = FEW(n) ? 0 : n / WIDE_LANES * WIDE_LANES;
    for (ptrdiff_t i = 0; i < done; i += WIDE_LANES)
        AT(wide, out + i) = adds ? AT(wide, out + i) + factor * AT(wide, row + i) : factor * AT(wide, row + i);
    ALL(n - done, i) out[done + i] = adds ? out[done + i] + factor * row[done + i] : factor * row[done + i];
}

INLINE double OWN(forward_of)(ptrdiff_t n, const hmmk_dense *dense, double *ahead)
{
    double few[5], *next = n <= 5 ? few : ahead, *alpha = dense->lattice, kept = 1, total = 0;
    const double *moves = dense->moves;
    ALL(n, i) next[i] = ahead[i];
    for (ptrdiff_t t = 0; t < dense->length; t++, alpha += n) {
        double sum = OWN(product)(n, next, ROW(dense, t), alpha);
        if (__builtin_expect(!(sum > SHRUNK) || t == dense->length - 1, 0)) {
            if (!(sum > UNSAFE)) return __builtin_nan("");
            OWN(scale)(n, alpha, 1 / sum, 0, alpha);
            if ((kept *= sum) < 1e-200) total += __builtin_log(kept), kept = 1;
        }
        OWN(times)(n, alpha, moves, next);
    }
    ALL(n, i) ahead[i] = next[i];
    return total + __builtin_log(kept);
}

TARGET static double OWN(forward)(const hmmk_dense *dense, double *ahead)
{
    return BY_SIZE(dense->n_states, OWN(forward_of), dense, ahead);
}

INLINE int OWN(backward_of)(ptrdiff_t n, const hmmk_dense *dense, double weight, int has_later,
                            double *later, double *pairs)
{
    double few[3][5], *beta = n <= 5 ? few[0] : dense->work, *next = n <= 5 ? few[1] : later;
    double *both = n <= 5 ? few[2] : dense->work + n;
    const double *moves = dense->moves_back;
    const ptrdiff_t stride = HMMK_PADDED(n);
    ALL(n, i) next[i] = later[i], beta[i] = 1;
    for (ptrdiff_t t = dense->length - 1; t >= 0; t--, has_later = 1) {
        double *alpha = dense->lattice + t * n;
        if (has_later) OWN(times)(n, next, moves, beta);
        double share = weight / OWN(product)(n, alpha, beta, both);
        if (!(share * UNSAFE * SHRUNK * SHRUNK <= weight)) return 0;
        if (pairs && has_later) ALL(n, i) OWN(scale)(FEW(n) ? n : stride, next, share * alpha[i], 1, pairs + i * stride);
        OWN(scale)(n, both, share, 0, alpha);
        double sum = OWN(product)(n, beta, ROW(dense, t), next);
        if (__builtin_expect(!(sum > SHRUNK), 0)) {
            if (!(sum > UNSAFE)) return 0;
            OWN(scale)(n, next, 1 / sum, 0, next);
        }
    }
    ALL(n, i) later[i] = next[i];
    return 1;
}

TARGET static int OWN(backward)(const hmmk_dense *dense, double weight, int has_later, double *later, double *pairs)
{
    return BY_SIZE(dense->n_states, OWN(backward_of), dense, weight, has_later, later, pairs);
}

INLINE void OWN(best_moves_of)(ptrdiff_t n, const double *restrict row, const double *restrict moves,
                               ptrdiff_t stride, double *restrict out, uint16_t *restrict origins)
{
    if (FEW(n)) {
        ALL(n, j) {
            double best = row[0] + moves[j];
            int origin = 0;
            ALL(n - 1, i) {
                double score = row[i + 1] + moves[(i + 1) * stride + j];
                origin += (score > best) * ((int)i + 1 - origin); /* a branch would be mispredicted */
                best = score > best ? score : best;
            }
            out[j] = best;
            if (origins) origins[j] = (uint16_t)origin;
        }
        return;
    }
    PAIRS_OF_VECTORS(n, a, b) {
        const ptrdiff_t firsts[2] = {a, b};
        wide best[2], from[2] = {{0}, {0}}, number = {0};
        EACH(k, 2) best[k] = -__builtin_inf() - (wide){0};
        for (ptrdiff_t i = 0; i < n; i++, number += 1) EACH(k, 2) {
            wide score = row[i] + AT(wide, moves + i * stride + firsts[k]);
            if (origins) from[k] = WIDE_LARGER((wide)((score > best[k]) & (OWN(bits))number), from[k]);
            best[k] = WIDE_LARGER(score, best[k]);
        }
        EACH(k, 2) {
            AT(wide, out + firsts[k]) = best[k];
            if (origins) EACH(lane, WIDE_LANES) origins[firsts[k] + lane] = (uint16_t)from[k][lane];
        }
    }
}

TARGET static void OWN(best_moves)(ptrdiff_t n, const double *row, const double *moves, ptrdiff_t stride, double *out)
{
    OWN(best_moves_of)(n, row, moves, stride, out, NULL);
}

INLINE int OWN(viterbi_of)(ptrdiff_t n, const hmmk_dense *dense, double *ahead, uint16_t *origins)
{
    double few[2][5], *next = n <= 5 ? few[0] : ahead, *best = n <= 5 ? few[1] : dense->work;
    const double *moves = dense->moves;
    ALL(n, i) next[i] = best[i] = ahead[i];
    for (ptrdiff_t t = 0; t < dense->length; t++) {
        const double *scores = ROW(dense, t);
        ALL(n, i) best[i] = next[i] + scores[i];
        OWN(best_moves_of)(n, best, moves, n, next, origins + t * n);
    }
    ALL(n, i) ahead[i] = next[i], dense->work[i] = best[i];
    return 0;
}

TARGET static __attribute__((nonnull)) void OWN(viterbi)(const hmmk_dense *dense, double *ahead, uint16_t *origins)
{
    BY_SIZE(dense->n_states, OWN(viterbi_of), dense, ahead, origins);
}
