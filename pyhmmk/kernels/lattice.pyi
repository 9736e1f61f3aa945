import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyhmmk.kernels.ngram import Trie

def arc_order(n_nodes: int, sources: ArrayLike, targets: ArrayLike) -> NDArray[np.int32]: ...
def sweep(
    n_nodes: int, sources: ArrayLike, targets: ArrayLike, weights: ArrayLike, start: int, sums: bool
) -> tuple[NDArray[np.float64], NDArray[np.int32]]: ...
def expand(
    trie: Trie,
    sources: ArrayLike,
    targets: ArrayLike,
    words: ArrayLike,
    start: int,
    opening: int,
    closing: int,
    most: int,
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float64]] | None: ...
