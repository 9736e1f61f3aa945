"""What the front ends for scanned lines and for pen traces share."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyhmmk.errors import InputError

MOST_FRAMES = 50_000


class WritingSettings(NamedTuple):
    is_pen: bool = False
    step: float = 0.4  # from frame to frame, in units of the writing's size
    slant: float = 0.0  # the usual one, for a line that is too short to show its own
    size: float = 0.1  # likewise, as a share of an image's height
    right_to_left: bool = False  # the line is then mirrored

    def check(self) -> None:
        if not (0.01 <= self.step <= 10 and abs(self.slant) <= 2 and 0 < self.size <= 1):
            raise InputError("the front end for handwriting is damaged")


class Traced(NamedTuple):
    frames: NDArray[np.float32]
    ends: NDArray[np.complex128]  # (n_frames, 2): where each frame's ink lies in its file
    slant: float = 0.0
    size: float = 0.0


class Distortion(NamedTuple):
    """For more training data. Factors, but for the slant and tilt, which are added."""

    width: float = 1.0
    height: float = 1.0
    slant: float = 0.0
    tilt: float = 0.0

    @classmethod
    def drawn(cls, *seed: int) -> Distortion:
        width, height, slant, tilt = np.random.default_rng(seed).uniform(-1, 1, 4).tolist()
        return cls(1.2**width, 1.2**height, 0.25 * slant, 0.08 * tilt)


def n_frames_in(length: float, step: float) -> int:
    if not length / step < MOST_FRAMES:
        raise InputError(f"the line would have over {MOST_FRAMES:,} frames; cut it")
    return int(length / step) + 1
