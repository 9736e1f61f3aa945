from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyhmmk.kernels.graph import Graph
from pyhmmk.kernels.scoring import Scorer
from pyhmmk.kernels.trellis import Trellis

_Cells = tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float64]]

class BoostedScorer(Scorer):
    def __init__(
        self, inner: Scorer, state_phones: ArrayLike, scale: float, boost: float
    ) -> None: ...

class RivalTrellis(Trellis):
    def __init__(
        self,
        scorer: Scorer,
        *,
        viterbi: bool = False,
        beam: float = ...,
        least_posterior: float = 0,
        is_loop: bool = False,
    ) -> None: ...
    def occupy(
        self, graph: Graph, frames: NDArray[np.float32], within: ArrayLike | None = None
    ) -> tuple[float, _Cells, NDArray[np.float64]]: ...
    def visited(self) -> NDArray[np.integer[Any]]: ...
    def expect(
        self, state_phones: ArrayLike, phones: ArrayLike, rewards: ArrayLike, entry_reward: float
    ) -> tuple[float, _Cells, NDArray[np.float64]]: ...
