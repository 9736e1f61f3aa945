import numpy as np
from numpy.typing import ArrayLike, NDArray

N_FILTERS: int
N_TAPS: int
N_LEVELS: int

def pooled_responses(
    frames: NDArray[np.float32],
    lengths: ArrayLike,
    states: ArrayLike,
    n_states: int,
    channels: ArrayLike,
    signs: ArrayLike,
    dilations: ArrayLike,
    skips_edges: ArrayLike,
    filters: ArrayLike,
    levels: ArrayLike,
) -> NDArray[np.float32]: ...
