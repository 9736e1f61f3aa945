/* One frame of the beam search, for variant.h. It needs LANE_BITS and SHIFTED_IN from the includer. */

#define flags OWN(flags)
#define narrow OWN(narrow)
typedef int64_t flags __attribute__((vector_size(4 * LANES), aligned(8), may_alias));
typedef float narrow __attribute__((vector_size(2 * LANES)));

INLINE flags OWN(either)(flags first_wins, flags first, flags second)
{
    return (first_wins & first) | (~first_wins & second);
}

TARGET static int OWN(sweep)(hmmk_sweep *sweep)
{
    enum { N_PARTS = HMMK_GROUP / WIDE_LANES };
    const wide dead = -INFINITY - (wide){0}, cutoff = sweep->cutoff - (wide){0};
    const hmmk_chain *chains = sweep->chains;
    const float *scores = sweep->scores;
    hmmk_tokens *all_tokens = sweep->tokens, *leaving = sweep->leaving;
    uint8_t *leaving_lanes = sweep->leaving_lanes, *ready = sweep->ready;
    int *leaving_groups = sweep->leaving_groups;
    ptrdiff_t n_leaving = 0, n_alive = 0;
    wide best = dead, moving = dead;
    flags moving_trail = {0};
    uint64_t carry = 0; /* whether a token moves on from the last lane of the group before */
    for (ptrdiff_t word = 0; word < sweep->n_words; word++) {
        uint64_t waiting = sweep->awake[word] | carry, awake = 0;
        while (waiting) {
            const int bit = __builtin_ctzll(waiting);
            const ptrdiff_t group = 64 * word + bit;
            const hmmk_chain *chain = chains + group;
            hmmk_tokens *tokens = all_tokens + group;
            unsigned alive = 0;
            EACH(p, N_PARTS)
                alive |= LANE_BITS(AT(wide, tokens->scores + p * WIDE_LANES), cutoff) << p * WIDE_LANES;
            if (__builtin_expect(alive & ~ready[group], 0)
                && !sweep->prepare(sweep->context, group, alive & ~ready[group]))
                return 0;
            awake |= (uint64_t)((alive | carry) != 0) << bit;
            carry = (alive & chain->advancing) >> (HMMK_GROUP - 1);
            waiting = (waiting & (waiting - 1)) | carry << bit << 1;
            EACH(p, N_PARTS) {
                const int at = p * WIDE_LANES;
                const wide before = AT(wide, tokens->scores + at);
                const flags trail = AT(flags, tokens->trails + at);
                narrow emitted;
                EACH(lane, WIDE_LANES) emitted[lane] = scores[chain->offsets[at + lane]];
                const wide sum = before + LOAD_WIDE((float *)&emitted);
                const wide now = (wide)OWN(either)(before > cutoff, (flags)sum, (flags)dead);
                best = (wide)OWN(either)(now > best, (flags)now, (flags)best);
                AT(wide, leaving[n_leaving].scores + at) = now;
                AT(flags, leaving[n_leaving].trails + at) = trail;
                const wide stays = now + LOAD_WIDE(chain->stay + at);
                const wide moves = now + LOAD_WIDE(chain->advance + at);
                const flags arrives = SHIFTED_IN((flags)moving, (flags)moves);
                const flags stay_wins = stays > (wide)arrives;
                AT(flags, tokens->scores + at) = OWN(either)(stay_wins, (flags)stays, arrives);
                AT(flags, tokens->trails + at) =
                    OWN(either)(stay_wins, trail, SHIFTED_IN(moving_trail, trail));
                moving = moves, moving_trail = trail;
            }
            /* Written in any case, and kept if it counts: which groups do is too irregular to predict. */
            leaving_groups[n_leaving] = group;
            leaving_lanes[n_leaving] = alive & chain->exiting;
            n_leaving += (alive & chain->exiting) != 0;
            n_alive += __builtin_popcount(alive);
        }
        sweep->awake[word] = awake;
    }
    sweep->best = -INFINITY;
    EACH(lane, WIDE_LANES) sweep->best = best[lane] > sweep->best ? best[lane] : sweep->best;
    sweep->n_leaving = n_leaving, sweep->n_alive = n_alive;
    return 1;
}

#undef flags
#undef narrow
#undef LANE_BITS
#undef SHIFTED_IN
