from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Doubles = NDArray[np.float64]
MOST_STATES: int

def choose_variant() -> None: ...
def smooth(
    scores: _Doubles,
    rows: NDArray[np.int32] | None,
    lengths: NDArray[np.int64],
    weights: _Doubles | None,
    log_starts: _Doubles,
    moves: _Doubles,
    log_later: _Doubles | None = None,
    wanted: Literal["scores", "filtered", "posteriors", "counts"] = "counts",
    is_exact: bool = False,
) -> tuple[_Doubles, _Doubles, _Doubles, _Doubles, _Doubles]: ...
def sum_by_row(posteriors: _Doubles, rows: NDArray[np.int32], n_rows: int) -> _Doubles: ...

class Viterbi:
    paths: NDArray[np.int32]
    totals: _Doubles
    def __init__(self, log_start: _Doubles, log_moves: _Doubles, lengths: ArrayLike) -> None: ...
    def advance(self, scores: _Doubles, rows: NDArray[np.int32] | None) -> None: ...
