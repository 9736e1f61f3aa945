import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyhmmk.kernels.prefix_tree import PrefixTree

def rival_arcs(
    tree: PrefixTree,
    previous: ArrayLike,
    leaves: ArrayLike,
    frames: ArrayLike,
    states: ArrayLike,
    scores: ArrayLike,
    last: int,
    beam: float,
    most: int,
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float64], NDArray[np.float64]]: ...
