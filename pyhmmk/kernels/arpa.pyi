from array import array

import numpy as np
from numpy.typing import NDArray

class Spellings:
    def __init__(self, spellings: list[bytes]) -> None: ...

def scan(
    data: bytes,
    start: int,
    order: int,
    known: Spellings | None,
    new: list[bytes],
    words: array[int],
    scores: array[float],
) -> int: ...
def spell(
    known: Spellings,
    rows: NDArray[np.int32],
    log_probabilities: NDArray[np.float32],
    backoffs: NDArray[np.float32],
    has_backoff: NDArray[np.uint8],
    decimals: int,
    plus: bool,
) -> bytes: ...
