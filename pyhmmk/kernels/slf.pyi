from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Lines = tuple[NDArray[np.intp], dict[str, list[str] | NDArray[np.float64]]]

def scan(data: bytes, first: int) -> tuple[_Lines, _Lines] | None: ...

class Column:
    @staticmethod
    def numbers(letter: str, values: ArrayLike, width: int, decimals: int) -> Column: ...
    @staticmethod
    def of_texts(texts: Iterable[bytes], chosen: ArrayLike) -> Column: ...

def spelled(columns: Iterable[Column]) -> bytes: ...
