"""Linear transforms of models and features, as plain data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pyhmmk.model.arrays import Doubles, Floats, Indices
from pyhmmk.model.kinds import ParameterKind

KINDS = ("MLLRMEAN", "MLLRVAR", "MLLRCOV", "CMLLR", "SEMIT")


class Linear(NamedTuple):
    matrix: Doubles  # (outputs, inputs), and 0 outside its blocks
    blocks: tuple[int, ...]  # the inputs of each
    bias: Doubles | None = None
    log_det: float | None = None  # twice the log determinant, as HTK stores it
    floor: Doubles | None = None  # on the variances of a semi-tied set

    def apply(self, vectors: Floats | Doubles) -> Doubles:
        return vectors @ self.matrix.T + (0 if self.bias is None else self.bias)

    def mapped(self, frames: Floats) -> Floats:
        """`apply` in single precision, as the scorer takes frames."""
        products = frames @ self.matrix.T.astype(np.float32)
        return products if self.bias is None else products + self.bias.astype(np.float32)


class Transform(NamedTuple):
    """HTK's ~a. Its parent is applied first."""

    kind: str  # one of KINDS
    classes: str  # the name of its base classes
    linears: tuple[Linear, ...]
    linear_of: Mapping[int, int]  # for each base class that changes; both count from 0
    is_from_tree: bool = False
    parent: Transform | str | None = None
    n_classes: int = 1


class InputTransform(NamedTuple):
    """HTK's ~j, which is applied to features as they load."""

    linear: Linear
    kind: ParameterKind  # of its input
    is_before_deltas: bool = False
    mask: str = "*"  # of the model sets that it suits
    name: str = ""


class BaseClasses(NamedTuple):
    """HTK's ~b: the groups of Gaussians that share a transform."""

    item_lists: tuple[str, ...]
    mask: str = "*"


class RegressionTree(NamedTuple):
    """HTK's ~r. Nodes count from 1, which is the root."""

    classes: str
    children: Mapping[int, tuple[int, ...]]
    leaves: Mapping[int, tuple[int, ...]]  # their base classes, counted from 0


Definition = Transform | InputTransform | BaseClasses | RegressionTree


class FeatureMaps(NamedTuple):
    """Each Gaussian sees the frames through one of these affine maps."""

    matrices: Doubles  # (n_maps, width, width)
    biases: Doubles
    of_gaussian: Indices

    def apply(self, frames: Floats) -> Floats:
        """All the maps' outputs, side by side."""
        mapped = frames @ self.matrices.reshape(-1, frames.shape[1]).T + self.biases.ravel()
        return mapped.astype(np.float32)

    @property
    def log_jacobians(self) -> Doubles:
        """For each Gaussian."""
        return np.linalg.slogdet(self.matrices)[1][self.of_gaussian]
