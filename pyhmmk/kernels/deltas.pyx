"""Time derivatives of features."""


def differentiate(
    float[:, ::1] frames, Py_ssize_t source, Py_ssize_t width, int window, bint simple, bint v1_ends
):
    """Fill the `width` columns that follow columns `source` to `source + width` with their deltas.

    d[t] = sum_k k (c[t+k] - c[t-k]) / (2 sum_k k^2), the first and last frames being repeated.
    """
    cdef Py_ssize_t n_frames = frames.shape[0], t, i
    cdef int k
    cdef float divisor = 2.0 * window if simple else window * (window + 1.0) * (2.0 * window + 1) / 3
    cdef float weight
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
            for i in range(width):
                delta[i] = 0
            for k in range(window if simple else 1, window + 1):
                later = &frames[min(t + k, n_frames - 1), source]
                earlier = &frames[max(t - k, 0), source]
                weight = 1 if simple else k
                for i in range(width):
                    delta[i] += weight * (later[i] - earlier[i])
            for i in range(width):
                delta[i] /= divisor
