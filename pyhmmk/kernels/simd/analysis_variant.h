/* The loops of analysis.h. The includer defines OWN, LANES, TARGET and ROOT. */

#ifndef vec
#define vec OWN(vec)
#define INLINE static inline __attribute__((always_inline)) TARGET
#define SPLAT(x) ((x) - (vec){0})
typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));
#endif

typedef float vec __attribute__((vector_size(4 * LANES), may_alias));

/* Four samples of four frames at a time are transposed in registers. */
INLINE void OWN(gather)(const float *const *rows, ptrdiff_t length, vec *frame)
{
    ptrdiff_t i = 0;
    for (; i + 4 <= length; i += 4)
        for (int lane = 0; lane < LANES; lane += 4) {
            quad a = *(const quad *)(rows[lane] + i), b = *(const quad *)(rows[lane + 1] + i);
            quad c = *(const quad *)(rows[lane + 2] + i), d = *(const quad *)(rows[lane + 3] + i);
            quad ab0 = {a[0], b[0], a[1], b[1]}, ab2 = {a[2], b[2], a[3], b[3]};
            quad cd0 = {c[0], d[0], c[1], d[1]}, cd2 = {c[2], d[2], c[3], d[3]};
            float *out = (float *)(frame + i) + lane;
            *(quad *)out = (quad){ab0[0], ab0[1], cd0[0], cd0[1]};
            *(quad *)(out + LANES) = (quad){ab0[2], ab0[3], cd0[2], cd0[3]};
            *(quad *)(out + 2 * LANES) = (quad){ab2[0], ab2[1], cd2[0], cd2[1]};
            *(quad *)(out + 3 * LANES) = (quad){ab2[2], ab2[3], cd2[2], cd2[3]};
        }
    for (; i < length; i++)
        for (int lane = 0; lane < LANES; lane++) frame[i][lane] = rows[lane][i];
}

/* Dithers, centres, pre-emphasises and tapers `n_live` frames. Returns their energies. */
INLINE vec OWN(prepare)(hmmk_analysis *job, ptrdiff_t first, int n_live, vec *frame)
{
    const hmmk_framing f = *job->framing;
    const float *rows[LANES];
    for (int lane = 0; lane < LANES; lane++)
        rows[lane] = job->samples + (first + (lane < n_live ? lane : 0)) * f.shift;
    OWN(gather)(rows, f.length, frame);
    for (int lane = 0; f.dither && lane < n_live; lane++)
        for (ptrdiff_t i = 0; i < f.length; i++)
            frame[i][lane] += (next_uniform(&job->random) * 2.0 - 1.0) * f.dither;
    vec mean = {0};
    for (ptrdiff_t i = 0; f.zero_mean && i < f.length; i++) mean += frame[i];
    mean /= (float)f.length;
    vec before = frame[0] - mean;
    frame[0] = before * (1 - f.preemphasis) * f.taper[0];
    vec raw = before * before, shaped = frame[0] * frame[0];
    for (ptrdiff_t i = 1; i < f.length; i++) {
        vec now = frame[i] - mean, value = (now - before * f.preemphasis) * f.taper[i];
        raw += now * now;
        shaped += value * value;
        frame[i] = value;
        before = now;
    }
    return f.raw_energy ? raw : shaped;
}

INLINE void OWN(rotate)(vec *out, vec r, vec i, vec cosine, vec sine)
{
    out[0] = r * cosine - i * sine;
    out[1] = r * sine + i * cosine;
}

/* In-place FFT of n_bins complex points: decimation in frequency, two stages in each pass. */
INLINE void OWN(transform)(const hmmk_filterbank *bank, vec *z)
{
    const float *cosines = bank->cosines, *sines = bank->sines;
    ptrdiff_t n = bank->n_bins, span = n;
    for (; span >= 4; span /= 4) {
        ptrdiff_t step = 2 * n / span, gap = span / 2;
        for (vec *block = z; block < z + 2 * n; block += 2 * span)
            for (ptrdiff_t j = 0, w = 0; j < gap; j += 2, w += step) {
                vec *a = block + j, *b = a + gap, *c = b + gap, *d = c + gap;
                vec pr = a[0] + c[0], pi = a[1] + c[1], mr = a[0] - c[0], mi = a[1] - c[1];
                vec qr = b[0] + d[0], qi = b[1] + d[1], dr = b[0] - d[0], di = b[1] - d[1];
                a[0] = pr + qr, a[1] = pi + qi;
                if (j == 0) {
                    b[0] = pr - qr, b[1] = pi - qi;
                    c[0] = mr + di, c[1] = mi - dr;
                    d[0] = mr - di, d[1] = mi + dr;
                } else {
                    OWN(rotate)(b, pr - qr, pi - qi, SPLAT(cosines[2 * w]), SPLAT(sines[2 * w]));
                    OWN(rotate)(c, mr + di, mi - dr, SPLAT(cosines[w]), SPLAT(sines[w]));
                    OWN(rotate)(d, mr - di, mi + dr, SPLAT(cosines[3 * w]), SPLAT(sines[3 * w]));
                }
            }
    }
    for (vec *a = z; span == 2 && a < z + 2 * n; a += 4) {
        vec pr = a[0] + a[2], pi = a[1] + a[3], mr = a[0] - a[2], mi = a[1] - a[3];
        a[0] = pr, a[1] = pi, a[2] = mr, a[3] = mi;
    }
}

/* The real signal's spectrum, from the FFT that took its odd samples for imaginary parts. */
INLINE void OWN(untangle)(const hmmk_filterbank *bank, const vec *z, vec *spectrum)
{
    const hmmk_filterbank f = *bank;
    for (ptrdiff_t k = 1; k <= f.n_bins / 2; k++) {
        const vec *a = z + f.places[k], *b = z + f.places[f.n_bins - k];
        vec even_r = a[0] + b[0], even_i = a[1] - b[1], odd[2];
        OWN(rotate)(odd, a[1] + b[1], b[0] - a[0], SPLAT(f.cosines[k]), SPLAT(f.sines[k]));
        vec pr = even_r + odd[0], pi = even_i + odd[1], mr = even_r - odd[0], mi = even_i - odd[1];
        vec low = (pr * pr + pi * pi) * 0.25f, high = (mr * mr + mi * mi) * 0.25f;
        spectrum[k] = f.use_power ? low : ROOT(low);
        spectrum[f.n_bins - k] = f.use_power ? high : ROOT(high);
    }
}

INLINE void OWN(scatter)(vec value, float *out, ptrdiff_t step, int n_live)
{
    for (int lane = 0; lane < n_live; lane++) out[lane * step] = value[lane];
}

TARGET static void OWN(analyse)(hmmk_analysis *job)
{
    const hmmk_filterbank *bank = job->bank;
    const ptrdiff_t length = job->framing->length, width = job->width;
    vec *frame = (vec *)(((uintptr_t)job->scratch + sizeof(vec) - 1) & -sizeof(vec));
    for (ptrdiff_t t = 0; t < job->n_frames; t += LANES) {
        int n_live = job->n_frames - t < LANES ? job->n_frames - t : LANES;
        float *out = job->values + t * width;
        OWN(scatter)(OWN(prepare)(job, t, n_live, frame), job->energies + t, 1, n_live);
        if (!bank) {
            for (ptrdiff_t lag = 0; lag < width; lag++) {
                vec total = {0};
                for (ptrdiff_t i = lag; i < length; i++) total += frame[i - lag] * frame[i];
                OWN(scatter)(total, out + lag, width, n_live);
            }
            continue;
        }
        vec *spectrum = frame + 2 * bank->n_bins;
        for (vec *padding = frame + length; padding < spectrum; padding++) *padding = (vec){0};
        OWN(transform)(bank, frame);
        OWN(untangle)(bank, frame, spectrum);
        for (ptrdiff_t c = 0; c < width; c++) {
            const vec *bin = spectrum + bank->first_bins[c];
            vec total = {0};
            for (ptrdiff_t i = bank->offsets[c]; i < bank->offsets[c + 1]; i++)
                total += *bin++ * bank->weights[i];
            OWN(scatter)(total, out + c, width, n_live);
        }
    }
}

#undef OWN
#undef LANES
#undef TARGET
#undef ROOT
