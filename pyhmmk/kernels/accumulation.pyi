import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyhmmk.kernels.scoring import MixtureScorer

class Accumulator:
    scorer: MixtureScorer
    def __init__(
        self,
        scorer: MixtureScorer,
        transition_counts: NDArray[np.float64],
        component_counts: NDArray[np.float64],
        first: NDArray[np.float64] | None,
        second: NDArray[np.float64] | None,
        best_component: bool = False,
        least_occupancy: float = 0,
    ) -> None: ...
    def add_states(
        self, frames: NDArray[np.float32], rows: ArrayLike, states: ArrayLike, weights: ArrayLike
    ) -> None: ...
    def take(
        self, frames: NDArray[np.float32]
    ) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float64]]: ...
