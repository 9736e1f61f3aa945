"""An open recording, whatever decodes it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from pyhmmk.errors import InputError
from pyhmmk.files.writing import PathLike
from pyhmmk.model.arrays import Floats

BLOCK_SAMPLES = 1 << 20
FULL_SCALE = 32768
# Writers that cannot seek leave a size of 0, or one of these rounded to whole samples.
PLACEHOLDERS = (0x7F000000, 0x7FFFF000, 1 << 31, 1 << 32, 1 << 63, 1 << 64)

Blocks = Iterator[tuple[int, Floats]]


class Sound(NamedTuple):
    """`blocks(first, stop)` yields (position, samples) in order, covering at least that range.

    Samples are (n, n_channels), on the 16-bit scale. If the range passes the end, the last block
    ends there.
    """

    rate_hz: float
    format: str
    blocks: Callable[[int, int], Blocks]


class NotAudioError(InputError):
    """A file of no known audio format."""


def is_placeholder(n_bytes: int) -> bool:
    return not n_bytes or any(abs(n_bytes - size) <= 256 for size in PLACEHOLDERS)


def check_whole(n_promised: int, n_present: int, path: PathLike, unit: str = "bytes") -> None:
    if n_present < n_promised:
        raise InputError(
            f"{path}: truncated: its header describes {n_promised} {unit} of audio, "
            f"but it has {max(n_present, 0)}; copy or record it again"
        )


def joined(path: PathLike) -> InputError:
    return InputError(f"{path}: several files end to end; join them with an audio editor instead")


def scaled(samples: Floats, path: PathLike) -> Floats:
    if not (abs(samples) < 1e6).all():
        raise InputError(f"{path}: its samples hold NaN, infinity or values far beyond 1.0")
    return samples * FULL_SCALE
