import numpy as np
from numpy.typing import ArrayLike, NDArray

class Trie:
    n_words: int
    n_nodes: int
    def __init__(
        self,
        n_words: int,
        last_words: NDArray[np.int32],
        first_child: NDArray[np.int32],
        log_probabilities: NDArray[np.float32],
        backoffs: NDArray[np.float32],
    ) -> None: ...
    def steps(
        self, states: ArrayLike, words: ArrayLike
    ) -> tuple[NDArray[np.float64], NDArray[np.int32]]: ...
