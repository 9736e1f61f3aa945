"""The steps of k-means and of vector quantisation.

Distances are sums of squared differences, never expanded into products, so they stay accurate
far from the origin.
"""

import numpy as np

from libc.math cimport fabs

cdef extern from *:
    """
    enum { TILE = 16 };
    typedef float floats4 __attribute__((vector_size(16), aligned(4), may_alias));
    typedef int ints4 __attribute__((vector_size(16), aligned(4), may_alias));
    #define EACH_QUARTER(step) step(0) step(1) step(2) step(3)

    /* A lane is a frame, so each distance is summed in the order of its dimensions. */
    static inline void nearest_in_tile(const float *tile, const float *centres,
                                       const float *weights, const float *offsets,
                                       Py_ssize_t n_centres, Py_ssize_t width, int *winners) {
        const floats4 zero = {0};
        floats4 least[4];
        ints4 *winner = (ints4 *)winners;
        #define START(q) least[q] = zero + __builtin_inff(); winner[q] = (ints4)zero;
        EACH_QUARTER(START)
        for (Py_ssize_t k = 0; k < n_centres; k++) {
            const float *centre = centres + k * width;
            const floats4 *x = (const floats4 *)tile;
            const floats4 offset = zero + (offsets ? offsets[k] : 0);
            floats4 sum[4] = {offset, offset, offset, offset}, gap;
            #define PLAIN(q) gap = x[q] - centre[j]; sum[q] += gap * gap;
            #define WEIGHTED(q) gap = x[q] - centre[j]; sum[q] += gap * gap * weights[k*width + j];
            if (weights)
                for (Py_ssize_t j = 0; j < width; j++, x += 4) { EACH_QUARTER(WEIGHTED) }
            else
                for (Py_ssize_t j = 0; j < width; j++, x += 4) { EACH_QUARTER(PLAIN) }
            ints4 wins;
            #define KEEP(q) wins = sum[q] < least[q]; \\
                least[q] = (floats4)((wins & (ints4)sum[q]) | (~wins & (ints4)least[q])); \\
                winner[q] = (wins & (int)k) | (~wins & winner[q]);
            EACH_QUARTER(KEEP)
        }
    }

    /* (x - origin) . (y - base) */
    static inline float centred_dot(const float *x, const float *origin, const float *y,
                                    const float *base, Py_ssize_t width) {
        #define AT(p) (*(const floats4 *)(p + j))
        floats4 sums = {0};
        Py_ssize_t j = 0;
        for (; j + 4 <= width; j += 4) sums += (AT(x) - AT(origin)) * (AT(y) - AT(base));
        float sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
        for (; j < width; j++) sum += (x[j] - origin[j]) * (y[j] - base[j]);
        return sum;
    }

    static inline void add_scaled(double *restrict sums, const float *restrict x, double factor,
                                  Py_ssize_t width) {
        Py_ssize_t j = 0;
        #define ADD(q) sums[j + q] += factor * x[j + q];
        for (; j + 4 <= width; j += 4) { EACH_QUARTER(ADD) }
        for (; j < width; j++) { ADD(0) }
    }
    """
    enum: TILE
    void nearest_in_tile(
        const float *, const float *, const float *, const float *, Py_ssize_t, Py_ssize_t, int *
    ) noexcept nogil
    float centred_dot(
        const float *, const float *, const float *, const float *, Py_ssize_t) noexcept nogil
    void add_scaled(double *, const float *, double, Py_ssize_t) noexcept nogil

cdef enum:
    AXIS_FRAMES = 128  # a split needs only a rough axis
    AXIS_STEPS = 4


def tiled(const float[:, ::1] frames not None):
    """Frames (n, width) as (ceil(n / 16), width, 16), the form that `nearest` takes."""
    cdef Py_ssize_t n = frames.shape[0], width = frames.shape[1], t, j
    result = np.zeros(((n + TILE - 1) // TILE, width, TILE), np.float32)
    cdef float[:, :, ::1] tiles = result
    with nogil:
        for t in range(n):
            for j in range(width):
                tiles[t // TILE, j, t % TILE] = frames[t, j]
    return result


def nearest(
    const float[:, :, ::1] tiles not None,
    const float[:, ::1] centres not None,
    const float[:, ::1] weights=None,
    const float[::1] offsets=None,
):
    """The first of the nearest centres for every place in the tiles, padding included.

    `weights`, shaped like `centres`, multiply the squared differences. `offsets`, one for each
    centre, are added to the distances.
    """
    cdef Py_ssize_t n_centres = centres.shape[0], width = centres.shape[1], i
    cdef const float *first_weight = NULL
    cdef const float *first_offset = NULL
    if not n_centres or not width or tiles.shape[1] != width or tiles.shape[2] != TILE:
        raise ValueError("expected tiles of frames, and at least one centre of the same width")
    if weights is not None:
        if weights.shape[0] != n_centres or weights.shape[1] != width:
            raise ValueError("the weights must have the shape of the centres")
        first_weight = &weights[0, 0]
    if offsets is not None:
        if offsets.shape[0] != n_centres:
            raise ValueError("expected an offset for each centre")
        first_offset = &offsets[0]
    result = np.empty(tiles.shape[0] * TILE, np.int32)
    cdef int[::1] winners = result
    with nogil:
        for i in range(tiles.shape[0]):
            nearest_in_tile(
                &tiles[i, 0, 0], &centres[0, 0], first_weight, first_offset, n_centres, width,
                &winners[i * TILE])
    return result


def reassign(
    const float[:, ::1] frames not None,
    const int[::1] targets not None,
    int[::1] assignments not None,  # updated; -1 for a frame that is in no cluster yet
    double[:, ::1] sums not None,  # (n_clusters, width), updated
    int[::1] counts not None,  # (n_clusters,), updated
):
    """Move each frame to its target cluster. Returns how many moved."""
    cdef Py_ssize_t n = frames.shape[0], width = frames.shape[1], t, n_moved = 0
    cdef int source, target
    if (targets.shape[0] != n or assignments.shape[0] != n or not width
            or sums.shape[0] != counts.shape[0] or sums.shape[1] != width):
        raise ValueError("the shapes of frames, assignments, sums and counts disagree")
    for t in range(counts.shape[0]):
        if not 0 <= counts[t] <= n < 1 << 30:
            raise ValueError("a cluster cannot have so many frames")
    with nogil:
        for t in range(n):
            source, target = assignments[t], targets[t]
            if source == target:
                continue
            if not (-1 <= source < counts.shape[0] and 0 <= target < counts.shape[0]):
                raise ValueError("no such cluster")
            if source >= 0:
                add_scaled(&sums[source, 0], &frames[t, 0], -1, width)
                counts[source] -= 1
            add_scaled(&sums[target, 0], &frames[t, 0], 1, width)
            counts[target] += 1
            assignments[t] = target
            n_moved += 1
    return n_moved


cdef check_members(const float[:, ::1] frames, const Py_ssize_t[::1] members, Py_ssize_t width):
    cdef Py_ssize_t i
    if not width or frames.shape[1] != width:
        raise ValueError("the centre must be as wide as the frames")
    for i in range(members.shape[0]):
        if not 0 <= members[i] < frames.shape[0]:
            raise ValueError("no such frame")


def spread(
    const float[:, ::1] frames not None,
    const Py_ssize_t[::1] members not None,
    const float[::1] centre not None,
):
    """The members' total squared distance from the centre, and the frame farthest from it."""
    cdef Py_ssize_t width = centre.shape[0], i, farthest = -1
    cdef double total = 0, distance, greatest = -1
    cdef const float *x
    check_members(frames, members, width)
    with nogil:
        for i in range(members.shape[0]):
            x = &frames[members[i], 0]
            distance = centred_dot(x, &centre[0], x, &centre[0], width)
            total += distance
            if distance > greatest:
                greatest, farthest = distance, members[i]
    return total, farthest


def beyond_centre(
    const float[:, ::1] frames not None,
    const Py_ssize_t[::1] members not None,
    const float[::1] centre not None,
    const float[::1] start not None,
):
    """Which members lie beyond the centre, along the axis on which they vary most.

    The axis comes from power iteration on a sample of them, beginning with the direction `start`.
    """
    cdef Py_ssize_t n = members.shape[0], width = centre.shape[0], i, j, step
    cdef Py_ssize_t n_sampled = min(n, AXIS_FRAMES)
    cdef double along, total, size
    cdef const float *x
    check_members(frames, members, width)
    if start.shape[0] != width:
        raise ValueError("the direction must be as wide as the frames")
    cdef float[::1] axis = np.array(start), zero = np.zeros(width, np.float32)
    cdef double[::1] image = np.empty(width)
    result = np.empty(n, np.uint8)
    cdef unsigned char[::1] is_beyond = result
    with nogil:
        for step in range(AXIS_STEPS):
            image[:] = 0
            total = size = 0
            for i in range(n_sampled):
                x = &frames[members[i * n // n_sampled], 0]
                along = centred_dot(x, &centre[0], &axis[0], &zero[0], width)
                add_scaled(&image[0], x, along, width)
                total += along
            add_scaled(&image[0], &centre[0], -total, width)
            for j in range(width):
                size = max(size, fabs(image[j]))
            if not size > 0:
                break
            for j in range(width):
                axis[j] = image[j] / size
        for i in range(n):
            x = &frames[members[i], 0]
            is_beyond[i] = centred_dot(x, &centre[0], &axis[0], &zero[0], width) > 0
    return result.view(np.bool_)
