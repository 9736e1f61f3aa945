"""Names for the array types used throughout."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]  # frames, means and variances
Doubles = NDArray[np.float64]  # probabilities, scores and statistics
Indices = NDArray[np.int32]
Offsets = NDArray[np.int64]  # frame positions and counts
Mask = NDArray[np.bool_]
