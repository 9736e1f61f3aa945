"""Time derivatives of features."""

cdef extern from *:
    """
    typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));
    static const quad ZEROS = {0, 0, 0, 0};
    """
    ctypedef float quad  # four floats: Cython passes the arithmetic on to C
    const quad ZEROS


def differentiate(
    float[:, ::1] frames not None, Py_ssize_t source, Py_ssize_t width, int window, bint simple,
    bint v1_ends,
):
    """Fill the `width` columns that follow columns `source` to `source + width` with their deltas.

    d[t] = sum_k k (c[t+k] - c[t-k]) / (2 sum_k k^2), the first and last frames being repeated.
    """
    cdef Py_ssize_t n_frames = frames.shape[0], t, i, block
    cdef int k, nearest = window if simple else 1
    cdef float divisor = window * (2.0 if simple else (window + 1.0) * (2.0 * window + 1) / 3)
    cdef float weight, total
    cdef quad totals
    cdef float *delta
    cdef float *later
    cdef float *earlier
    if source < 0 or width < 1 or width > (frames.shape[1] - source) // 2:
        raise ValueError("the columns lie outside the frames")
    if not 1 <= window <= 10000:
        raise ValueError("the window must be from 1 to 10000")
    with nogil:
        for t in range(n_frames):
            delta = &frames[t, source + width]
            if v1_ends and (t < window or t >= n_frames - window):
                i = min(t + 1, n_frames - 1) if t < window else t
                later, earlier = &frames[i, source], &frames[max(i - 1, 0), source]
                for i in range(width):
                    delta[i] = later[i] - earlier[i]
                continue
            if width >= 4:
                for block in range((width + 3) // 4):
                    i = min(4 * block, width - 4)  # the last block overlaps the one before
                    totals = ZEROS
                    for k in range(nearest, window + 1):
                        later = &frames[min(t + k, n_frames - 1), source + i]
                        earlier = &frames[max(t - k, 0), source + i]
                        weight = 1 if simple else k
                        totals += ((<quad*>later)[0] - (<quad*>earlier)[0]) * weight
                    (<quad*>&delta[i])[0] = totals / (ZEROS + divisor)
                continue
            for i in range(width):
                total = 0
                for k in range(nearest, window + 1):
                    later = &frames[min(t + k, n_frames - 1), source + i]
                    earlier = &frames[max(t - k, 0), source + i]
                    total += (later[0] - earlier[0]) * (1 if simple else k)
                delta[i] = total / divisor
