import numpy as np
from numpy.typing import NDArray

from pyhmmk.kernels.scoring import Scorer
from pyhmmk.kernels.search_graph import SearchGraph

class Search:
    mean_active: float
    best_state: int
    def advance(self, frames: NDArray[np.float32]) -> None: ...

class BeamSearch(Search):
    def __init__(
        self,
        scorer: Scorer,
        graph: SearchGraph,
        beam: float = ...,
        word_beam: float = ...,
        max_active: int = 0,
        max_branches: int = 1,
    ) -> None: ...
    def partial(self) -> NDArray[np.void]: ...  # records: score, previous, arc, frame, history
    def finish(self) -> tuple[NDArray[np.void], NDArray[np.void]] | None: ...  # and branches
