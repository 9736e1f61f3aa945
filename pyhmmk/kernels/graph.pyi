import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyhmmk.errors import InputError

class SilentCycleError(InputError):
    junction: int

class Graph:
    n_states: int
    n_parameters: int
    @property
    def n_nodes(self) -> int: ...
    @property
    def min_frames(self) -> int | None: ...
    def arc_table(self) -> NDArray[np.int32]: ...

class Topologies:
    def __init__(
        self,
        state_start: ArrayLike,
        states: ArrayLike,
        transition_start: ArrayLike,
        log_transitions: ArrayLike,
    ) -> None: ...
    @property
    def arrays(
        self,
    ) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.int32], NDArray[np.float64]]: ...
    def expand(
        self,
        n_junctions: int,
        sources: ArrayLike,
        targets: ArrayLike,
        hmms: ArrayLike,
        log_weights: ArrayLike,
    ) -> Graph: ...
