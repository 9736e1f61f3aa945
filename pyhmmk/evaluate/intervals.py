"""How sure an accuracy is."""

from __future__ import annotations

import math

from pyhmmk.errors import InputError

Z_95 = 1.959963984540054  # the normal distribution's 97.5% point


def wilson_interval(n_correct: int, n_total: int) -> tuple[float, float]:
    """The 95% Wilson score interval, as fractions, for a count of independent decisions."""
    if n_total < 1 or not 0 <= n_correct <= n_total:
        raise InputError(f"{n_correct} correct out of {n_total} is not an accuracy")
    centre = n_correct + Z_95**2 / 2
    spread = Z_95 * math.sqrt(n_correct * (n_total - n_correct) / n_total + Z_95**2 / 4)
    low, high = ((centre + side * spread) / (n_total + Z_95**2) for side in (-1, 1))
    return 0.0 if n_correct == 0 else low, 1.0 if n_correct == n_total else high
