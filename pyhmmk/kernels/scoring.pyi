import numpy as np
from numpy.typing import ArrayLike, NDArray

def instruction_sets() -> list[str]: ...
def instruction_set() -> str: ...
def padded_size(width: int) -> int: ...

class Scorer:
    n_states: int
    width: int
    def __init__(self, n_states: int) -> None: ...
    def scores(self, frames: NDArray[np.float32]) -> NDArray[np.float32]: ...

class MixtureScorer(Scorer):
    n_streams: int
    n_components: int

class GaussianScorer(MixtureScorer):
    is_full: bool
    n_gaussians: int
    padded_width: int
    def __init__(
        self,
        stream_widths: ArrayLike,
        mixture_start: ArrayLike,
        stream_weights: ArrayLike,
        offsets: ArrayLike,
        component_gaussian: ArrayLike,
        means: ArrayLike,
        factors: ArrayLike,
        versions: ArrayLike | None = None,
        n_versions: int = 1,
    ) -> None: ...

class DiscreteScorer(MixtureScorer):
    def __init__(
        self,
        n_streams: int,
        mixture_start: ArrayLike,
        stream_weights: ArrayLike,
        log_probabilities: ArrayLike,
    ) -> None: ...
