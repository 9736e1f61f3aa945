"""How sure an accuracy is."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pyhmmk.errors import InputError

Z_95 = 1.959963984540054  # the normal distribution's 97.5% point
FEWEST_UNITS = 5  # fewer say next to nothing of their own spread


def wilson_interval(n_correct: int, n_total: int) -> tuple[float, float]:
    """The 95% Wilson score interval, as fractions, for a count of independent decisions."""
    if n_total < 1 or not 0 <= n_correct <= n_total:
        raise InputError(f"{n_correct} correct out of {n_total} is not an accuracy")
    centre = n_correct + Z_95**2 / 2
    spread = Z_95 * math.sqrt(n_correct * (n_total - n_correct) / n_total + Z_95**2 / 4)
    low, high = ((centre + side * spread) / (n_total + Z_95**2) for side in (-1, 1))
    return 0.0 if n_correct == 0 else low, 1.0 if n_correct == n_total else high


def ratio_interval(errors: Sequence[int], sizes: Sequence[int]) -> tuple[float, float] | None:
    """The 95% interval of sum(errors) / sum(sizes), where only the pairs are independent.

    This is the variance of a ratio estimator, with Student's t. It is 0 if all the pairs have one
    rate, as when there are no errors, so the result is never narrower than Wilson's interval.
    """
    n, total, n_errors = len(sizes), sum(sizes), sum(errors)
    if sum(size > 0 for size in sizes) < FEWEST_UNITS:
        return None
    rate = n_errors / total
    scatter = sum((wrong - rate * size) ** 2 for wrong, size in zip(errors, sizes, strict=True))
    spread = _student_95(n - 1) * math.sqrt(scatter * n / (n - 1)) / total
    low, high = wilson_interval(min(n_errors, total), total)
    return max(0.0, min(low, rate - spread)), max(high, rate + spread)


def _student_95(freedom: int) -> float:
    """Fisher's series for t's 97.5% point, which is within 0.1% from 4 degrees of freedom."""
    z = Z_95
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return sum(term / freedom**power for power, term in enumerate(terms))
