"""A neural net that predicts a frame's state from the frames around it, run with NumPy alone."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyhmmk.errors import InputError
from pyhmmk.model.arrays import LARGEST_VALUE, Floats, Indices
from pyhmmk.model.kinds import ParameterKind

BLOCK_FRAMES = 2048  # at a time, so that a long recording needs no long activations
ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "relu": lambda x: np.maximum(x, 0, out=x),
    "sigmoid": lambda x: 0.5 + 0.5 * np.tanh(0.5 * x),
}


class Layer(NamedTuple):
    """An affine map of an odd number of frames, `dilation` apart and centred on its output."""

    weight: Floats  # (n_taps, n_inputs, n_outputs)
    bias: Floats
    dilation: int = 1

    @property
    def reach(self) -> int:
        return len(self.weight) // 2 * self.dilation

    def __call__(self, inputs: Floats) -> Floats:
        """The outputs are `reach` frames shorter at each end."""
        n_outputs = len(inputs) - 2 * self.reach
        starts = range(0, 2 * self.reach + 1, self.dilation)
        spliced = np.hstack([inputs[start : start + n_outputs] for start in starts])
        return spliced @ self.weight.reshape(-1, len(self.bias)) + self.bias


class Convolution(NamedTuple):
    """An affine map of patches of a picture, whose columns are frames. Zeros lie around it."""

    weight: Floats  # (n_frames, n_rows, n_inputs, n_outputs)
    bias: Floats
    frame_step: int
    row_step: int

    @property
    def reach(self) -> int:
        return (len(self.weight) - self.frame_step) // 2

    def __call__(self, inputs: Floats) -> Floats:
        n_rows = self.weight.shape[1]
        padded = np.pad(inputs, ((0, 0), (n_rows // 2, n_rows // 2), (0, 0)))
        windows = sliding_window_view(padded, self.weight.shape[:3])
        patches = windows[:: self.frame_step, :: self.row_step, 0]
        weight = self.weight.reshape(-1, len(self.bias))
        outputs = patches.reshape(-1, len(weight)) @ weight + self.bias
        return outputs.reshape(*patches.shape[:2], -1)


class NeuralNet(NamedTuple):
    """A time-delay net. With one tap in every layer but the first, it is a plain deep one."""

    mean: Floats  # the input is (frame - mean) * scale
    scale: Floats
    layers: tuple[Layer, ...]
    activation: str
    skips: bool  # each hidden layer after the first adds its input to its output
    convolutions: tuple[Convolution, ...] = ()  # before the layers; only the first skips frames

    @property
    def step(self) -> int:
        """So many frames share an output."""
        return self.convolutions[0].frame_step if self.convolutions else 1

    @property
    def reach(self) -> int:
        first, *later = (layer.reach for layer in self.convolutions + self.layers)
        return first + self.step * sum(later)

    def log_posteriors(self, frames: Floats) -> Floats:
        """A row for each `step` frames."""
        with np.errstate(all="ignore"):
            logs = in_blocks(self._block, frames, self.reach, len(self.layers[-1].bias), self.step)
        if not logs.min(initial=0) > -LARGEST_VALUE:
            raise InputError("the net overflows: it is damaged, or was not trained on such data")
        return logs

    def _block(self, frames: Floats) -> Floats:
        values = (frames - self.mean) * self.scale
        for convolution in self.convolutions:
            values = ACTIVATIONS["relu"](convolution(np.atleast_3d(values)))
        values = values.reshape(len(values), -1)
        for number, layer in enumerate(self.layers[:-1]):
            outputs = ACTIVATIONS[self.activation](layer(values))
            if self.skips and number:
                outputs += values[layer.reach : len(values) - layer.reach]
            values = outputs
        logits = self.layers[-1](values)
        logits -= logits.max(axis=1, keepdims=True)
        return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


def in_blocks(
    function: Callable[[Floats], Floats], frames: Floats, reach: int, width: int, step: int = 1
) -> Floats:
    """Apply a function that needs `reach` more frames on each side. The end frames repeat.

    It gives a row for each `step` frames.
    """
    result = np.empty((-(-len(frames) // step), width), np.float32)
    for start in range(0, len(frames), BLOCK_FRAMES):
        end = min(start + BLOCK_FRAMES, len(frames))
        rows = range(start - reach, end + (start - end) % step + reach)
        result[start // step : -(-end // step)] = function(frames.take(rows, 0, mode="clip"))
    return result


def for_each_frame(rows: Floats, step: int, n_frames: int) -> Floats:
    return rows if step == 1 else rows.repeat(step, axis=0)[:n_frames]


class NetInput(NamedTuple):
    """The frames that a net takes, and the config variables or front end that make them."""

    kind: ParameterKind
    width: int
    variables: dict[str, str]
    preparation: dict[str, Any] | None = None  # as `Preparation.to_dict` gives it

    def check(self, kind: ParameterKind, width: int, name: str) -> None:
        if kind.base == "WAVEFORM":
            raise InputError(
                f"{name} is a recording, but the net takes {self.kind}; make that with -C"
            )
        if (kind.without("CK"), width) != (self.kind.without("CK"), self.width):
            raise InputError(
                f"{name} has {width} values a frame of kind {kind}, but the net takes {self.width} "
                f"of kind {self.kind}; give it files like those that it was trained on"
            )


class Hybrid(NamedTuple):
    """A net whose outputs stand in for the Gaussians of one model set."""

    net: NeuralNet
    input: NetInput
    log_priors: Floats  # of the net's classes
    state_class: Indices

    def scores(self, frames: Floats) -> Floats:
        logs = self.net.log_posteriors(frames)
        scores = scaled_likelihoods(logs, self.log_priors, self.state_class)
        return for_each_frame(scores, self.net.step, len(frames))


def scaled_likelihoods(log_posteriors: Floats, log_priors: Floats, state_class: Indices) -> Floats:
    """By Bayes' rule: each state's log likelihood, less a term that all states share."""
    return (log_posteriors - log_priors).take(state_class, axis=1)
