/* The vectorised loops, in one table per instruction set.
 *
 * A block is HMMK_BLOCK consecutive frames, transposed: block[dimension][frame]. A function that
 * takes `begin` and `end` works on those frames of it, and on any that share their vectors. */
#ifndef HMMK_SIMD_H
#define HMMK_SIMD_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>

#define HMMK_BLOCK 32
#define HMMK_PAD 8 /* rows of statistics, and of full-covariance factors, are multiples of this */
#define HMMK_LOWEST_SCORE (-1e30f) /* where a score that would overflow stops */

typedef struct {
    const float *parameters; /* per Gaussian: see distances_diagonal and distances_full */
    ptrdiff_t stride;        /* floats from one Gaussian to the next */
    const int *gaussians;    /* per component */
    const float *offsets;    /* per component: log weight and normalising constant */
    const int *columns;      /* per diagonal Gaussian: where its values begin in a frame; or NULL */
    int n_components;
    int width;
    int is_full;
} hmmk_mixture;

#define HMMK_GROUP 8 /* neighbouring states of a search's graph */

typedef struct {
    float stay[HMMK_GROUP], advance[HMMK_GROUP];  /* log weights: to itself, and to the next */
    int offsets[HMMK_GROUP];                      /* of each one's row of scores */
    uint8_t advancing, exiting;                   /* bits: it has such an arc; it has any other */
    uint8_t padding[30];                          /* to whole cache lines */
} hmmk_chain;

typedef struct {
    double scores[HMMK_GROUP];
    uint64_t trails[HMMK_GROUP];
} hmmk_tokens;

/* Tokens above `cutoff` take their state's score, and then stay or advance, in place. Before that,
 * `prepare` sees those whose bit in `ready` is not set. Tokens that have other arcs are copied to
 * `leaving`. Only groups with a bit in `awake` are looked at; the others hold no token. */
typedef struct {
    const hmmk_chain *chains;
    hmmk_tokens *tokens;
    uint64_t *awake;
    ptrdiff_t n_words; /* of `awake` */
    uint8_t *ready;
    int (*prepare)(void *context, int group, unsigned lanes); /* 0 gives up */
    void *context;
    const float *scores;
    double cutoff;
    hmmk_tokens *leaving; /* these three have room for one more than all groups */
    int *leaving_groups;
    uint8_t *leaving_lanes;
    ptrdiff_t n_leaving, n_alive;
    double best;
} hmmk_sweep;

#define HMMK_FILTERS 16 /* in a group, which shares its input and its dilation */
#define HMMK_TAPS 9
#define HMMK_LEVELS 4

#define HMMK_LEAST_LOG (-230.0) /* of a likelihood over its frame's best */
#define HMMK_PADDED(n) (((n) + 7) / 8 * 8)

/* A stretch of one sequence, on the dense trellis. Its values are logs for Viterbi, else scaled. */
typedef struct {
    ptrdiff_t n_states, length;
    const double *moves, *moves_back; /* [from][to], and its transpose */
    const double *table;              /* [row][state] */
    const int *rows;                  /* of each frame; NULL if each has its own */
    double *lattice;                  /* [frame][state] */
    double *work;                     /* two rows */
} hmmk_dense;

typedef struct {
    const char *name;
    /* rows[HMMK_BLOCK][width] -> block */
    void (*transpose)(const float *const *rows, int end, int width, float *block);
    /* Writes components[n_components][HMMK_BLOCK] and their log-sum-exp, total[HMMK_BLOCK].
     * work holds width * HMMK_BLOCK floats. */
    void (*score)(const hmmk_mixture *mixture, const float *block, int begin, int end, float *work,
                  float *components, float *total);
    /* Turns component scores into posteriors, in place. */
    void (*posteriors)(float *components, int n_components, int begin, int end);
    void (*widen)(const float *row, int width, double *wide_row);
    /* Adds the weighted powers of (row - centre). Rows are readable up to padded_width. */
    void (*add_diagonal)(const double *const *rows, const double *weights, int n_rows,
                         const float *centre, int padded_width, double *first, double *second);
    /* Fills at least the upper triangle of second. work holds HMMK_BLOCK * padded_width doubles. */
    void (*add_full)(const double *const *rows, const double *weights, int n_rows,
                     const float *centre, int padded_width, double *first, double *second,
                     double *work);
    int (*sweep)(hmmk_sweep *sweep); /* 0 if `prepare` gave up */
    /* sum[n] += weight * row[n]. Both are readable and writable up to a multiple of 16. */
    void (*add_scaled)(const float *row, float weight, ptrdiff_t n, float *sum);
    /* Runs filters[TAPS][FILTERS] over n windows of the signal, and adds to counts[LEVELS + 1][FILTERS]
     * how often each response is above each of levels[LEVELS][FILTERS], and how often it is the highest. */
    void (*count_responses)(const float *signal, ptrdiff_t n, ptrdiff_t dilation, const float *filters,
                            const float *levels, float *counts);
    /* exp(scores - each row's peak), for which `out` has room up to a multiple of 8. */
    void (*likelihoods)(const double *scores, ptrdiff_t length, ptrdiff_t n, double *out, double *peaks);
    /* `ahead` is the prior of the first frame, and then of the one after the last. Returns the log
     * likelihood without the peaks, or NaN if scaling was not safe. */
    double (*forward)(const hmmk_dense *dense, double *ahead);
    /* Turns the lattice into weighted posteriors; 0 if that was not safe. `later`, padded, is the
     * likelihood of what follows, and then of this stretch too. Adds the expected moves, each still
     * to be multiplied by its probability, to any pairs[n][HMMK_PADDED(n)]. */
    int (*backward)(const hmmk_dense *dense, double weight, int has_later, double *later, double *pairs);
    /* out[to] = max over from of row[from] + moves[from * stride + to] */
    void (*best_moves)(ptrdiff_t n, const double *row, const double *moves, ptrdiff_t stride, double *out);
    /* origins[t][to] is the best state at t. The last frame's scores are left in `work`. */
    void (*viterbi)(const hmmk_dense *dense, double *ahead, uint16_t *origins);
    /* Turns scores[n][HMMK_BLOCK] into exp(score - peaks[frame]), in place; at least e^-80. */
    void (*exponentiate)(float *scores, int n, float *peaks);
} hmmk_variant;

/* The variants that this processor can run, slowest first; NULL past the last. */
const hmmk_variant *hmmk_supported_variant(int index);

#endif
