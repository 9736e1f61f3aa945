"""Making a model set piece by piece."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from pyhmmk.errors import InputError
from pyhmmk.model.arrays import Doubles, Floats, Indices
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.model_set import ABSENT, Hmm, Macro, ModelSet

MOST_POOL_VALUES = 1 << 30

# The Gaussians of a mixture (ABSENT for the symbols of a discrete one), and their weights.
Mixture = tuple[Iterable[int], Iterable[float]]


class _Pool:
    """Vectors or square matrices of any widths, end to end until the widest stream is known."""

    def __init__(self) -> None:
        self.values = bytearray()
        self.widths = array("i")

    def extend(self, entries: ArrayLike) -> range:
        block = np.asarray(entries, np.float32)
        first = len(self.widths)
        self.values += block.tobytes()
        self.widths += array("i", block.shape[-1:]) * len(block)
        return range(first, len(self.widths))

    def append(self, entry: ArrayLike) -> int:
        return self.extend(np.asarray(entry)[None]).start

    def padded(self, width: int, n_axes: int, padding: float) -> tuple[Floats, Indices]:
        """A matrix has the padding on its diagonal only."""
        widths = np.array(self.widths, np.int32)
        shape = (len(widths), *[width] * n_axes)
        if (widths > width).any():
            raise ValueError(f"an entry is wider than the widest stream ({width})")
        if len(widths) * width**n_axes > MOST_POOL_VALUES:
            raise InputError(f"the models need over {MOST_POOL_VALUES:,} values of one kind")
        values = np.frombuffer(self.values, np.float32)
        if (widths == width).all():
            return values.reshape(shape).copy(), widths
        inside = np.arange(width) < widths[:, None]
        pool = np.empty(shape, np.float32)
        pool[:] = padding if n_axes == 1 else padding * np.eye(width, dtype=np.float32)
        pool[inside if n_axes == 1 else inside[:, :, None] & inside[:, None, :]] = values
        return pool, widths


class ModelSetBuilder:
    """Each `add_` method returns the index of the new entry. To tie, use an index twice."""

    def __init__(self) -> None:
        self._means, self._variances, self._precisions = _Pool(), _Pool(), _Pool()
        self._stream_weights = _Pool()
        self._gaussian_mean = array("i")
        self._gaussian_variance = array("i")
        self._gaussian_precision = array("i")
        self._component_gaussian = array("i")
        self._component_weight = array("d")
        self._mixture_start = array("i", [0])
        self._state_stream_weights = array("i")
        self._transitions: list[Doubles] = []
        self._hmms: list[Hmm] = []
        self.macros: list[Macro] = []

    @property
    def n_components(self) -> int:
        return len(self._component_gaussian)

    def size_of(self, type: str, entry: int) -> int:
        """The width of a u, v, i, w or m entry, or the number of states of a t."""
        if type == "t":
            return len(self._transitions[entry])
        if type == "m":
            return self._means.widths[self._gaussian_mean[entry]]
        pools = (self._means, self._variances, self._precisions, self._stream_weights)
        return pools["uviw".index(type)].widths[entry]

    def is_full(self, gaussian: int) -> bool:
        return self._gaussian_precision[gaussian] != ABSENT

    def add_mean(self, mean: ArrayLike) -> int:
        return self._means.append(mean)

    def add_variance(self, variance: ArrayLike) -> int:
        return self._variances.append(variance)

    def add_precision(self, precision: ArrayLike) -> int:
        return self._precisions.append(precision)

    def add_stream_weights(self, weights: ArrayLike) -> int:
        return self._stream_weights.append(weights)

    def add_gaussian(self, mean: int, variance: int = ABSENT, precision: int = ABSENT) -> int:
        if (variance == ABSENT) == (precision == ABSENT):
            raise ValueError("a Gaussian has either a variance or a precision")
        self._gaussian_mean.append(mean)
        self._gaussian_variance.append(variance)
        self._gaussian_precision.append(precision)
        return len(self._gaussian_mean) - 1

    def add_diagonal_gaussians(self, means: ArrayLike, variances: ArrayLike) -> range:
        """Untied Gaussians from two arrays of shape (n, width)."""
        if np.ndim(means) != 2 or np.shape(means) != np.shape(variances):
            raise ValueError("means and variances must have the same shape, (n, width)")
        first = len(self._gaussian_mean)
        added = self._means.extend(means)
        self._gaussian_mean.extend(added)
        self._gaussian_variance.extend(self._variances.extend(variances))
        self._gaussian_precision += array("i", [ABSENT]) * len(added)
        return range(first, first + len(added))

    def add_state(self, mixtures: Iterable[Mixture], stream_weights: int = ABSENT) -> int:
        """`mixtures` has a pair (Gaussians, weights) for each stream."""
        for gaussians, weights in mixtures:
            self._component_gaussian.extend(gaussians)
            self._component_weight.extend(weights)
            if len(self._component_weight) != self.n_components:
                raise ValueError("a mixture needs one weight for each Gaussian")
            self._mixture_start.append(self.n_components)
        self._state_stream_weights.append(stream_weights)
        return len(self._state_stream_weights) - 1

    def add_transition(self, matrix: ArrayLike) -> int:
        self._transitions.append(np.array(matrix, np.float64))
        return len(self._transitions) - 1

    def add_hmm(self, name: str, states: Iterable[int], transition: int, source: str = "") -> int:
        """Adds the HMM's macro too."""
        hmm = Hmm(name, tuple(states), transition)
        if self._transitions[transition].shape != (len(hmm.states) + 2,) * 2:
            raise ValueError(f"the transition matrix of {name} does not fit its states")
        self._hmms.append(hmm)
        self.add_macro("h", name, len(self._hmms) - 1, source)
        return len(self._hmms) - 1

    def replace_with_last_hmm(self, entry: int) -> None:
        """The HMM just added takes an earlier one's place and macro."""
        self._hmms[entry] = self._hmms.pop()
        self.macros.pop()

    def add_macro(self, type: str, name: str, entry: int, source: str = "") -> None:
        self.macros.append(Macro(type, name, entry, source))

    def build(self, kind: ParameterKind, stream_widths: Sequence[int]) -> ModelSet:
        """The set so far, with every HMM in use under its own name."""
        width, n_streams = max(stream_widths), len(stream_widths)
        if len(self._mixture_start) != len(self._state_stream_weights) * n_streams + 1:
            raise ValueError("every state needs one mixture for each stream")
        return ModelSet(
            kind,
            tuple(stream_widths),
            *self._means.padded(width, 1, 0),
            *self._variances.padded(width, 1, 1),
            *self._precisions.padded(width, 2, 1),
            gaussian_mean=np.array(self._gaussian_mean, np.int32),
            gaussian_variance=np.array(self._gaussian_variance, np.int32),
            gaussian_precision=np.array(self._gaussian_precision, np.int32),
            component_gaussian=np.array(self._component_gaussian, np.int32),
            component_weight=np.array(self._component_weight, np.float64),
            mixture_start=np.array(self._mixture_start, np.int32),
            stream_weights=self._stream_weights.padded(n_streams, 1, 1)[0],
            state_stream_weights=np.array(self._state_stream_weights, np.int32),
            transitions=tuple(self._transitions),
            hmms=tuple(self._hmms),
            logical={hmm.name: index for index, hmm in enumerate(self._hmms)},
            macros=tuple(self.macros),
        )
