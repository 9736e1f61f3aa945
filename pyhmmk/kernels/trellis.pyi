from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyhmmk.kernels.accumulation import Accumulator
from pyhmmk.kernels.graph import Graph
from pyhmmk.kernels.scoring import Scorer

class Trellis:
    def __init__(
        self,
        scorer: Scorer,
        *,
        viterbi: bool = False,
        beam: float = ...,
        min_frames: int = 0,
        chain_floor: float = 0,
        least_posterior: float = 0,
    ) -> None: ...
    def run(
        self,
        graphs: Sequence[Graph],
        frames: NDArray[np.float32],
        starts: ArrayLike,
        lengths: ArrayLike,
        graph_numbers: ArrayLike,
        accumulator: Accumulator | None = None,
        weights: ArrayLike | None = None,
    ) -> NDArray[np.float64]: ...
    def trace(
        self, graph: Graph, frames: NDArray[np.float32]
    ) -> tuple[
        float, NDArray[np.int32], NDArray[np.int32], NDArray[np.float64], NDArray[np.float64]
    ]: ...
