from numpy.typing import ArrayLike

from pyhmmk.model.arrays import Doubles

def add_moments(
    frames: ArrayLike,
    rows: ArrayLike,
    gaussians: ArrayLike,
    weights: ArrayLike,
    centres: ArrayLike,
    first: Doubles,
    second: Doubles,
) -> None: ...
def weighted_products(points: Doubles, weights: Doubles) -> Doubles: ...
def weighted_rows(
    table: Doubles, sources: ArrayLike, targets: ArrayLike, weights: ArrayLike, n_targets: int
) -> Doubles: ...
def raised_rows(
    start: ArrayLike, inverses: ArrayLike, targets: ArrayLike, count: float, n_sweeps: int
) -> Doubles: ...
