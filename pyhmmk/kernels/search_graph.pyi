from numpy.typing import ArrayLike

from pyhmmk.kernels.graph import Graph

RECORDED: int
BRANCHING: int
WORD_END: int

class SearchGraph:
    graph: Graph
    def __init__(self, graph: Graph, marks: ArrayLike) -> None: ...
