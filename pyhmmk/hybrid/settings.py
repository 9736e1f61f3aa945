"""What to train, and how."""

from __future__ import annotations

import math
from typing import NamedTuple


class NetSettings(NamedTuple):
    n_layers: int = 6  # hidden ones
    n_units: int = 192
    context: int = 2  # frames on each side that the first layer sees
    time_delay: bool = True  # later layers also see a frame on each side, with skips and batch norm
    activation: str = "relu"
    dropout: float = 0.0
    perturbs: bool = True  # change the speed of each piece, and mask parts of it
    n_passes: int = 24
    rate: float = 0.006
    decay: float = 0.1  # of the weights, as the optimiser counts it
    optimiser: str = "adam"
    piece_frames: int = 96
    batch_frames: int = 1536
    realignments: int = 1
    targets: str = "senones"
    input: str = "fbank"
    seed: int = 0
    most_dilation: int = 3
    convolutions: tuple[tuple[int, int], ...] = ()  # for scans: each one's channels and row step
    prior_weight: float = 1.0  # the power of the priors by which posteriors are divided

    @property
    def shapes(self) -> list[tuple[int, int]]:
        """The taps and dilation of each hidden layer."""
        later = range(1, self.n_layers)
        return [
            (2 * self.context + 1, 1),
            *((3, min(n, self.most_dilation)) if self.time_delay else (1, 1) for n in later),
        ]

    @property
    def reach(self) -> int:
        later = sum(n_taps // 2 * dilation for n_taps, dilation in self.shapes)
        return self.step * (later + len(self.convolutions))

    @property
    def step(self) -> int:
        """So many frames share an output."""
        return 2 if self.convolutions else 1

    def rate_at(self, done: float) -> float:
        """The step size when this share of the training is done."""
        if self.optimiser == "sgd":
            return self.rate if done < 0.5 else self.rate / 40
        return self.rate * min(done / 0.05 + 0.02, 0.5 + 0.5 * math.cos(math.pi * done))

    @property
    def realigning_passes(self) -> set[int]:
        """Those after which the net aligns the data afresh."""
        n_stretches = self.realignments + 1
        return {n * self.n_passes // n_stretches for n in range(1, n_stretches)} - {0}


PRESETS = {
    "default": NetSettings(),
    # Dahl et al.'s net and schedule, but narrower than their 2,048 units.
    "dahl": NetSettings(
        n_layers=3,
        n_units=512,
        context=5,
        time_delay=False,
        activation="sigmoid",
        perturbs=False,
        n_passes=12,
        rate=0.08,
        decay=0.0,
        optimiser="sgd",
        piece_frames=1,
        batch_frames=256,
        realignments=0,
        input="same",
    ),
}
SCANS = NetSettings(
    context=1,
    n_passes=22,
    realignments=0,
    piece_frames=192,
    batch_frames=3072,
    convolutions=((16, 2), (48, 2), (48, 2)),
    prior_weight=0.5,
)
PEN = SCANS._replace(
    convolutions=(), n_layers=7, n_units=160, most_dilation=6, n_passes=20, prior_weight=0.3
)
PRETRAINING = PRESETS["dahl"]._replace(n_passes=3, rate=0.01, decay=2e-4)
