import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyhmmk.kernels.graph import Graph
from pyhmmk.kernels.scoring import Scorer

RECORDED: int
BRANCHING: int
WORD_END: int

class SearchGraph:
    graph: Graph
    def __init__(self, graph: Graph, marks: ArrayLike) -> None: ...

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
