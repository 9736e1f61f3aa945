import numpy as np
from numpy.typing import NDArray

from pyhmmk.kernels.graph import Topologies
from pyhmmk.kernels.phone_outlook import PhoneOutlook
from pyhmmk.kernels.prefix_tree import Expansion
from pyhmmk.kernels.scoring import Scorer
from pyhmmk.kernels.search import Search

class HmmChains:
    def __init__(self, topologies: Topologies) -> None: ...

class TreeSearch(Search):
    def __init__(
        self,
        scorer: Scorer,
        network: tuple[HmmChains, PhoneOutlook, Expansion, int],
        beam: float = ...,
        word_beam: float = ...,
        max_active: int = 0,
        max_branches: int = 1,
    ) -> None: ...
    def partial(self) -> NDArray[np.void]: ...
    def finish(self) -> tuple[NDArray[np.void], int, bool]: ...
