from array import array
from collections.abc import Iterable

def number_features(
    sentences: Iterable[Iterable[object]], numbers: dict[str, int], grows: bool
) -> tuple[list[int], array[int], array[float]]: ...
