import numpy as np
from numpy.typing import ArrayLike, NDArray

def arc_order(n_nodes: int, sources: ArrayLike, targets: ArrayLike) -> NDArray[np.int32]: ...
def sweep(
    n_nodes: int, sources: ArrayLike, targets: ArrayLike, weights: ArrayLike, start: int, sums: bool
) -> tuple[NDArray[np.float64], NDArray[np.int32]]: ...
