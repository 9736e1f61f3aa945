import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float32]
_Indices = NDArray[np.int32]

def tiled(frames: _Floats) -> _Floats: ...
def nearest(
    tiles: _Floats, centres: _Floats, weights: _Floats | None = None, offsets: _Floats | None = None
) -> _Indices: ...
def reassign(
    frames: _Floats,
    targets: _Indices,
    assignments: _Indices,
    sums: NDArray[np.float64],
    counts: _Indices,
) -> int: ...
def spread(frames: _Floats, members: NDArray[np.intp], centre: _Floats) -> tuple[float, int]: ...
def beyond_centre(
    frames: _Floats, members: NDArray[np.intp], centre: _Floats, start: _Floats
) -> NDArray[np.bool_]: ...
