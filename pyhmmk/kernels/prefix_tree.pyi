import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyhmmk.kernels.ngram import Trie

PAUSE: int
OPENING: int
CLOSING: int

class PrefixTree:
    def __init__(
        self,
        trie: Trie,
        spellings: ArrayLike,
        words: ArrayLike,
        tails: ArrayLike,
        leaf_weights: ArrayLike,
        contexts: ArrayLike,
        hmms: ArrayLike,
        crosses_words: bool,
        first_quiet: int,
        first_pause: int,
        first_state: int,
        last_word: int,
        scale: float,
    ) -> None: ...
    def steps(
        self, records: NDArray[np.void]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.int32]]: ...

class Expansion:
    def __init__(self, tree: PrefixTree) -> None: ...
