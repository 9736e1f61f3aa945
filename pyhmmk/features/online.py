"""The front end's steps for a signal that comes in pieces."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from pyhmmk.errors import InputError
from pyhmmk.features.front_end import frame_samples, static_features
from pyhmmk.features.mixing import Mixer
from pyhmmk.features.resampling import resampler
from pyhmmk.features.settings import FrontEnd
from pyhmmk.formats.sound.sound import FULL_SCALE
from pyhmmk.model.arrays import Floats
from pyhmmk.model.kinds import ParameterKind

Piece = ArrayLike | bytes | bytearray | memoryview
BLOCK_FRAMES = 8
LOUDEST_FLOAT = 8.0  # a filter may overshoot 1, but more means the scale of integers
MOST_CHANNELS = 32
LONGEST_REACH = 200  # frames
ROUNDING = 1e-4  # running sums carry a change's rounding error to frames that do not depend on it


class Statics:
    """Makes static features in blocks of one size, so no result depends on the pieces' sizes.

    Energies are plain logs, since their peak is not known yet.
    """

    def __init__(
        self, kind: ParameterKind, settings: FrontEnd, rate_hz: float, models_rate_hz: float
    ) -> None:
        period = 1e7 / models_rate_hz
        self._analysis = period, kind, settings._replace(normalise_energy=False)
        self._n_window, self._shift = frame_samples(settings, period)
        self.seconds = self._shift / models_rate_hz  # from one frame to the next
        example, self.kind = static_features(np.ones(self._n_window, np.float32), *self._analysis)
        self.width = example.shape[1]
        self._mixed, self._resampled = Mixer(rate_hz), resampler(rate_hz, models_rate_hz)
        self._held, self._odd_byte = np.empty(0, np.float32), b""
        self._first = self._n_frames = 0  # the first sample that is held, and the frames made

    def blocks(self, piece: Piece, is_last: bool = False) -> Iterator[tuple[Floats, Floats]]:
        """Each block's features, and its frames' powers."""
        mono = self._mixed(self._samples(piece), is_last)
        self._held = np.append(self._held, self._resampled(mono, is_last))
        n_wanted = (BLOCK_FRAMES - 1) * self._shift + self._n_window
        while True:
            skip = min(self._n_frames * self._shift - self._first, len(self._held))
            self._held, self._first = self._held[skip:], self._first + skip
            if len(samples := self._held[:n_wanted]) < (self._n_window if is_last else n_wanted):
                return
            statics = static_features(samples, *self._analysis, self._n_frames)[0]
            self._n_frames += len(statics)
            # Differences leave out rumble, whose power swings as much as that of speech.
            sums = np.append(0, np.cumsum(np.diff(samples) ** 2, dtype=float))
            starts = self._shift * np.arange(len(statics))
            yield statics, (sums[starts + self._n_window - 1] - sums[starts]).astype(np.float32)

    def _samples(self, piece: Piece) -> Floats:
        if isinstance(piece, memoryview) and piece.itemsize > 1:
            piece = np.asarray(piece)
        elif isinstance(piece, bytes | bytearray | memoryview):
            data = self._odd_byte + piece
            self._odd_byte = data[len(data) // 2 * 2 :]
            piece = np.frombuffer(data, "<i2", len(data) // 2)
        values = np.asarray(piece)
        is_float = values.dtype.kind == "f"
        is_shaped = values.ndim == 1 or (values.ndim == 2 and 0 < values.shape[1] <= MOST_CHANNELS)
        if not (is_shaped and (is_float or (values.dtype.kind == "i" and values.itemsize > 1))):
            raise InputError(
                "audio must be bytes, or 16-bit integers or floats of shape (samples,) or "
                f"(samples, channels); not {values.dtype} of shape {values.shape}"
            )
        samples = values.astype(np.float32)
        if not (peak := abs(samples).max(initial=0)) <= (LOUDEST_FLOAT if is_float else FULL_SCALE):
            raise InputError(
                f"a sample of size {peak:g} is out of range: floats go from -1 to 1, and "
                f"integers from -{FULL_SCALE} to {FULL_SCALE - 1}"
            )
        samples = samples if samples.ndim == 2 else samples[:, None]
        return samples * np.float32(FULL_SCALE) if is_float else samples


class InContext:
    """Applies a function that looks `reach` frames to each side, as if to the whole sequence."""

    def __init__(self, function: Callable[[Floats], Floats], reach: int, least: int = 1) -> None:
        """It waits until it can give `least` frames."""
        self._function, self._reach, self._least = function, reach, least
        self._held: list[Floats] = []
        self._n_done = 0  # of those held, which stay as context

    def __call__(self, frames: Floats, is_last: bool = False) -> Iterator[Floats]:
        self._held += [frames] * bool(len(frames))
        end = sum(map(len, self._held)) - (0 if is_last else self._reach)
        if end - self._n_done >= (1 if is_last else self._least):
            window, start = np.concatenate(self._held), self._n_done
            self._n_done = min(end, self._reach + 1)  # V1COMPAT treats a shorter window apart
            self._held = [window[end - self._n_done :]]
            yield self._function(window)[start:end]


def reach_of(function: Callable[[Floats], Floats], width: int) -> int:
    """Found by changing one frame, so that it holds for any chain of deltas and transforms."""
    frames = np.random.default_rng(0).normal(size=(2 * LONGEST_REACH + 1, width)).astype(np.float32)
    before = function(frames.copy())
    frames[LONGEST_REACH] += 100
    changed = np.flatnonzero(abs(function(frames) - before).max(axis=1) > ROUNDING)
    reach = int(abs(changed - LONGEST_REACH).max(initial=0))
    if reach == LONGEST_REACH or len(before) != len(frames):
        raise InputError("the models' front end needs whole recordings, so it cannot stream")
    return reach
