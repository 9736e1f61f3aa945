from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Floats = NDArray[np.float32]

class Framer:
    def __init__(
        self,
        taper: ArrayLike,
        shift: int,
        preemphasis: float,
        dither: float,
        zero_mean: bool,
        raw_energy: bool,
    ) -> None: ...

class Filterbank:
    def __init__(
        self, fft_size: int, first_bins: ArrayLike, weights: Sequence[ArrayLike], use_power: bool
    ) -> None: ...

def filterbank_amplitudes(
    samples: _Floats, framer: Framer, bank: Filterbank, seed: int, first_frame: int = 0
) -> tuple[_Floats, _Floats]: ...
def autocorrelations(
    samples: _Floats, framer: Framer, order: int, seed: int, first_frame: int = 0
) -> tuple[_Floats, _Floats]: ...
