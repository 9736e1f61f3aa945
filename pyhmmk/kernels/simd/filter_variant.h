/* Banks of short filters, for variant.h. Each lane holds another filter, so a run of frames may
 * have any length. */

#define N_VECTORS (HMMK_FILTERS / LANES)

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

TARGET static void OWN(count_responses)(const float *signal, ptrdiff_t n, ptrdiff_t dilation,
                                        const float *filters, const float *levels, float *counts)
{
    ivec totals[HMMK_LEVELS + 1][N_VECTORS] = {0};
    for (ptrdiff_t t = 0; t < n; t++) {
        vec responses[N_VECTORS];
        EACH(v, N_VECTORS) responses[v] = AT(vec, filters + v * LANES) * signal[t];
        EACH(tap, HMMK_TAPS - 1) {
            float value = signal[t + (tap + 1) * dilation];
            EACH(v, N_VECTORS)
                responses[v] += AT(vec, filters + (tap + 1) * HMMK_FILTERS + v * LANES) * value;
        }
        vec highest = responses[0];
        EACH(v, N_VECTORS - 1) highest = OWN(larger)(highest, responses[v + 1]);
        highest = SPLAT(HIGHEST(highest));
        EACH(v, N_VECTORS) { /* a comparison that holds gives -1 */
            EACH(level, HMMK_LEVELS)
                totals[level][v] -= responses[v] > AT(vec, levels + level * HMMK_FILTERS + v * LANES);
            /* On a flat signal the responses are only rounding, and none of them wins. */
            totals[HMMK_LEVELS][v] -= (responses[v] >= OWN(larger)(highest, SPLAT(1e-5f)));
        }
    }
    EACH(level, HMMK_LEVELS + 1) EACH(v, N_VECTORS)
        AT(vec, counts + level * HMMK_FILTERS + v * LANES) += __builtin_convertvector(totals[level][v], vec);
}

#undef N_VECTORS
