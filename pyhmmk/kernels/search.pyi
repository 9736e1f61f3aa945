import numpy as np
from numpy.typing import NDArray

from pyhmmk.kernels.scoring import Scorer
from pyhmmk.kernels.search_graph import SearchGraph

class BeamSearch:
    score: float
    mean_active: float
    records: NDArray[np.void]  # score, previous, arc, frame
    branches: NDArray[np.void]  # score, source, target
    def __init__(
        self,
        scorer: Scorer,
        graph: SearchGraph,
        frames: NDArray[np.float32],
        beam: float = ...,
        word_beam: float = ...,
        max_active: int = 0,
    ) -> None: ...
