import numpy as np
from numpy.typing import NDArray

def differentiate(
    frames: NDArray[np.float32], source: int, width: int, window: int, simple: bool, v1_ends: bool
) -> None: ...
