/* Banks of short filters, for variant.h. Each lane holds another filter, so a run of frames may
 * have any length. */

#define N_VECTORS (HMMK_FILTERS / LANES)
#define TOGETHER (4 / N_VECTORS)

INLINE float OWN(highest_of_four)(quad values)
{
    float low = values[0] > values[1] ? values[0] : values[1];
    float high = values[2] > values[3] ? values[2] : values[3];
    return low > high ? low : high;
}

TARGET static void OWN(add_scaled)(const float *row, float weight, ptrdiff_t n, float *sum)
{
    for (ptrdiff_t t = 0; t < n; t += LANES) AT(vec, sum + t) += AT(vec, row + t) * weight;
}

/* Several frames at once keep the processor busy while each waits for its last product. */
INLINE void OWN(count_frames)(const float *signal, int n_frames, ptrdiff_t dilation,
                              const float *filters, const float *levels,
                              ivec totals[HMMK_LEVELS + 1][N_VECTORS])
{
    vec responses[TOGETHER][N_VECTORS], highest[TOGETHER];
    EACH(t, n_frames) EACH(v, N_VECTORS) responses[t][v] = AT(vec, filters + v * LANES) * signal[t];
    EACH(tap, HMMK_TAPS - 1) EACH(t, n_frames) EACH(v, N_VECTORS)
        responses[t][v] += AT(vec, filters + (tap + 1) * HMMK_FILTERS + v * LANES)
                           * signal[t + (tap + 1) * dilation];
    EACH(t, n_frames) {
        highest[t] = responses[t][0];
        EACH(v, N_VECTORS - 1) highest[t] = OWN(larger)(highest[t], responses[t][v + 1]);
        /* On a flat signal the responses are only rounding, and none of them wins. */
        highest[t] = OWN(larger)(SPLAT(HIGHEST(highest[t])), SPLAT(1e-5f));
    }
    EACH(t, n_frames) EACH(v, N_VECTORS) { /* a comparison that holds gives -1 */
        EACH(level, HMMK_LEVELS)
            totals[level][v] -= responses[t][v] > AT(vec, levels + level * HMMK_FILTERS + v * LANES);
        totals[HMMK_LEVELS][v] -= responses[t][v] >= highest[t];
    }
}

TARGET static void OWN(count_responses)(const float *signal, ptrdiff_t n, ptrdiff_t dilation,
                                        const float *filters, const float *levels, float *counts)
{
    ivec totals[HMMK_LEVELS + 1][N_VECTORS] = {0};
    ptrdiff_t t = 0;
    for (; t + TOGETHER <= n; t += TOGETHER)
        OWN(count_frames)(signal + t, TOGETHER, dilation, filters, levels, totals);
    for (; t < n; t++) OWN(count_frames)(signal + t, 1, dilation, filters, levels, totals);
    EACH(level, HMMK_LEVELS + 1) EACH(v, N_VECTORS)
        AT(vec, counts + level * HMMK_FILTERS + v * LANES) += __builtin_convertvector(totals[level][v], vec);
}

#undef N_VECTORS
#undef TOGETHER
