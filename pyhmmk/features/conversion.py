"""Converting features from one parameter kind to another.

A frame is a block of statics, then one block for each of _D, _A and _T. A block holds the base
coefficients, then C0 (_0), then the energy (_E). _N drops the last static.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pyhmmk.errors import InputError
from pyhmmk.features import prediction, spectra
from pyhmmk.features.settings import DEFAULTS, FrontEnd
from pyhmmk.kernels.deltas import differentiate
from pyhmmk.model.arrays import Floats
from pyhmmk.model.kinds import ParameterKind

FAMILIES = ({"LPC", "LPREFC", "LPCEPSTRA"}, {"MELSPEC", "FBANK", "MFCC"})
WINDOWS = ("delta_window", "acceleration_window", "third_window")


class FrameLayout(NamedTuple):
    n_base: int
    extras: str  # "0", "E", both or neither, in the order of their columns
    n_blocks: int

    @property
    def block_width(self) -> int:
        return self.n_base + len(self.extras)


def _extras(kind: ParameterKind) -> str:
    return "".join(filter(kind.has, "0E"))


@lru_cache(256)
def layout(kind: ParameterKind, width: int) -> FrameLayout:
    block_width, left_over = divmod(width + kind.has("N"), kind.n_blocks)
    if left_over or block_width < len(_extras(kind)):
        raise InputError(
            f"the kind {kind} cannot describe frames of width {width}; "
            "data of your own should have the kind USER (code 9)"
        )
    return FrameLayout(block_width - len(_extras(kind)), _extras(kind), kind.n_blocks)


def column_names(kind: ParameterKind, width: int) -> list[str]:
    n_base, extras, n_blocks = layout(kind, width)
    names = []
    for block in ("", "Del", "Acc", "Thd")[:n_blocks]:
        names += [f"{block or kind.base[:5]}-{n}" for n in range(1, n_base + 1)]
        names += [block + ("C0" if letter == "0" else letter) for letter in extras]
        if kind.has("N") and not block:
            names.pop()
    return names


@lru_cache(256)
def plain_kind(kind: ParameterKind) -> ParameterKind:
    """The kind of features in memory: without what only says how they are stored."""
    if kind.base == "LPDELCEP":
        kind = kind._replace(base="LPCEPSTRA").adding("D")
    elif kind.base == "IREFC":
        kind = kind._replace(base="LPREFC")
    for letter, needed in (("A", "D"), ("T", "A"), ("N", "D"), ("N", "E0")):
        if kind.has(letter) and not any(map(kind.has, needed)):
            raise InputError(f"{kind} is no valid kind: _{letter} needs _{' or _'.join(needed)}")
    return kind.without("CKV")


def add_deltas(frames: ArrayLike, n_orders: int = 2, settings: FrontEnd = DEFAULTS) -> Floats:
    """Append deltas (1), accelerations too (2), or third differentials too (3)."""
    statics = np.asarray(frames, np.float32)
    if statics.ndim != 2 or not statics.shape[1] or not 0 <= n_orders <= 3:
        raise InputError("expected frames of shape (n_frames, width), and 0 to 3 orders")
    return _extended(statics, 1, n_orders + 1, settings)


def convert(
    frames: Floats, source: ParameterKind, target: ParameterKind, settings: FrontEnd = DEFAULTS
) -> Floats:
    """As in HTK, stored derivatives are kept unless statics are dropped. `frames` is unchanged."""
    source, target = plain_kind(source), plain_kind(target)
    have = layout(source, frames.shape[1])
    if source == target:
        return frames
    extras, n_blocks = _plan(source, target)
    has_same_statics = source.base == target.base and (extras == have.extras or source.has("N"))
    n_kept = min(have.n_blocks, n_blocks) if has_same_statics else 1
    if source.has("N"):  # a stand-in, which the plan ensures is dropped again
        frames = np.insert(frames, have.block_width - 1, 0, axis=1)
    blocks = frames.reshape(len(frames), have.n_blocks, have.block_width)[:, :n_kept]
    if extras != have.extras:
        kept = [have.n_base + have.extras.index(letter) for letter in extras]
        blocks = blocks[:, :, [*range(have.n_base), *kept]]
    frames = blocks.reshape(len(frames), n_kept * blocks.shape[2])
    if source.base != target.base:
        bases = _other_base(frames[:, : have.n_base], source.base, target.base, settings)
        frames = np.hstack([bases, frames[:, have.n_base :]])
    width = frames.shape[1] // n_kept
    if not width:
        raise InputError(f"cannot convert {source} to {target}: nothing would be left")
    frames = _extended(frames, n_kept, n_blocks, settings)
    if target.has("Z") and (not source.has("Z") or source.base != target.base) and len(frames):
        centred = frames[:, : width - target.has("E")]
        centred -= (np.add.reduce(centred, 0, np.float64) / len(frames)).astype(np.float32)
    return np.delete(frames, width - 1, axis=1) if target.has("N") else frames


@lru_cache(256)
def _plan(source: ParameterKind, target: ParameterKind) -> tuple[str, int]:
    """The target's extras and number of blocks, if it can be reached."""
    bases, extras = {source.base, target.base}, _extras(target)
    if len(bases) > 1 and (source.base == "MFCC" or not any(bases <= f for f in FAMILIES)):
        cause = f"{target.base} cannot be derived from {source.base}"
    elif missing := [letter for letter in extras if not source.has(letter)]:
        cause = f"_{missing[0]} can only be computed from audio"
    elif (
        source.has("N")
        and _extras(source)[-1] in extras
        and not (target.has("N") and len(bases) == 1)
    ):
        cause = "the static energy was not stored"
    elif source.base == "DISCRETE":
        cause = "symbols take no qualifiers"
    else:
        return extras, target.n_blocks
    raise InputError(f"cannot convert {source} to {target}: {cause}; check TARGETKIND")


def _extended(frames: Floats, n_given: int, n_blocks: int, settings: FrontEnd) -> Floats:
    """A new array that has `n_blocks` blocks."""
    width = frames.shape[1] // n_given
    extended = np.empty((len(frames), n_blocks * width), np.float32)
    extended[:, : frames.shape[1]] = frames
    for block in range(n_given - 1, n_blocks - 1):
        settings.check(WINDOWS[block])
        window = getattr(settings, WINDOWS[block])
        v1_ends = settings.v1_compatible and len(frames) > 2 * window
        differentiate(extended, block * width, width, window, settings.simple_differences, v1_ends)
    return extended


def _other_base(values: Floats, source: str, target: str, settings: FrontEnd) -> Floats:
    settings.check("n_cepstra", "lifter")
    with np.errstate(all="ignore"):  # an unstable filter gives infinities, which the loader reports
        if target == "MELSPEC":
            return np.exp(values)
        if target in ("FBANK", "MFCC"):
            logs = spectra.log_amplitudes(values) if source == "MELSPEC" else values
            return logs if target == "FBANK" else spectra.mel_cepstra(logs, settings)[:, :-1]
        result = values.astype(np.float64)
        if source == "LPREFC":
            result = prediction.filters_from_reflections(result)
        elif source == "LPCEPSTRA":
            weights = spectra.lifter_weights(result.shape[1], settings.lifter)
            result = prediction.filters_from_cepstra(result / weights)
        if target == "LPREFC":
            result = prediction.reflections_from_filters(result)
        elif target == "LPCEPSTRA":
            result = prediction.cepstra_from_filters(result, settings.n_cepstra)
            result *= spectra.lifter_weights(settings.n_cepstra, settings.lifter)
        return result.astype(np.float32)
