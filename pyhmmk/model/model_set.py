"""A set of HMMs as pools of parameters. Tying is a shared index.

The vocabulary, from the bottom up:

Gaussian    a mean and either a variance or a precision (inverse covariance) matrix
component   a weight and a Gaussian; in a discrete set, the probability of one symbol
mixture     the components of one state in one stream: number `state * n_streams + stream`
state       an emitting state, possibly shared by several HMMs
HMM         a physical model: its states and a transition matrix
logical     a name under which an HMM is used
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.model.arrays import Doubles, Floats, Indices, starts_of
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.transforms import Definition, FeatureMaps, InputTransform

ABSENT = -1
MIN_WEIGHT = 1e-5  # HTK's MINMIX: the unit of -w, and a smaller weight counts as zero


class Hmm(NamedTuple):
    name: str
    states: tuple[int, ...]  # the emitting states, which HTK numbers from 2
    transition: int


class Macro(NamedTuple):
    """A name given to a pool entry, and the file that defines it."""

    type: str  # u mean, v variance, i precision, m Gaussian, w stream weights, s state,
    #            t transition matrix, h HMM
    name: str
    entry: int
    source: str  # one of `ModelSet.sources`, an HMM's own file, or "" if it was not read


@dataclass(frozen=True, eq=False)
class ModelSet:
    """Treated as immutable: an update returns a new set made with `dataclasses.replace`.

    Vectors of all streams share the pools, so rows are as long as the widest stream. Past its
    own width a mean is 0, a variance 1 and a precision the identity.
    """

    kind: ParameterKind
    stream_widths: tuple[int, ...]

    means: Floats  # (n_means, width)
    mean_widths: Indices  # (n_means,)
    variances: Floats  # (n_variances, width)
    variance_widths: Indices
    precisions: Floats  # (n_precisions, width, width), symmetric
    precision_widths: Indices

    gaussian_mean: Indices  # (n_gaussians,)
    gaussian_variance: Indices  # ABSENT for a full covariance
    gaussian_precision: Indices  # ABSENT for a diagonal one

    component_gaussian: Indices  # (n_components,); ABSENT in a discrete set
    component_weight: Doubles
    mixture_start: Indices  # (n_states * n_streams + 1,) ranges of components

    stream_weights: Floats  # (n_weight_vectors, n_streams)
    state_stream_weights: Indices  # (n_states,); ABSENT where every weight is 1

    transitions: tuple[Doubles, ...]  # square, with the entry state first and the exit state last
    hmms: tuple[Hmm, ...]
    logical: dict[str, int]  # the models in use, in the order of their list
    macros: tuple[Macro, ...] = ()  # in the order of definition; every HMM has one
    sources: tuple[str, ...] = ()  # the macro files that were read, in order
    file_options: dict[str, str] = field(default_factory=dict)  # kept only to be written back
    # Each Gaussian's <GCONST> in its file, or NaN. It holds only for a set exactly as loaded.
    stored_gconsts: Doubles | None = None

    input_transform: InputTransform | None = None  # for the loader of the features
    parent_transform: str = ""  # the name of a semi-tied one, which `maps` must then hold
    maps: FeatureMaps | None = None
    transform_macros: dict[tuple[str, str], Definition] = field(default_factory=dict)

    @property
    def n_streams(self) -> int:
        return len(self.stream_widths)

    @property
    def n_states(self) -> int:
        return len(self.state_stream_weights)

    @property
    def n_gaussians(self) -> int:
        return len(self.gaussian_mean)

    @property
    def vector_size(self) -> int:
        return sum(self.stream_widths)

    @property
    def is_discrete(self) -> bool:
        return bool(len(self.component_gaussian)) and self.n_gaussians == 0

    @property
    def has_full_covariances(self) -> bool:
        return bool((self.gaussian_precision != ABSENT).any())

    @property
    def component_mixture(self) -> Indices:
        """The mixture that each component belongs to."""
        sizes = np.diff(self.mixture_start)
        return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)

    @property
    def gaussian_stream(self) -> Indices:
        streams = np.zeros(self.n_gaussians, np.int32)
        if self.n_gaussians:
            streams[self.component_gaussian] = self.component_mixture % self.n_streams
        return streams

    @property
    def transition_start(self) -> Indices:
        """Where each matrix begins in `flat_transitions`, and where the last ends."""
        return starts_of([matrix.size for matrix in self.transitions])

    @property
    def flat_transitions(self) -> Doubles:
        return np.concatenate([matrix.ravel() for matrix in self.transitions])

    def gaussian_spreads(self) -> Doubles:
        """Each Gaussian's variances or, if any in the set has one, its covariance matrix."""
        if not self.has_full_covariances:
            return self.variances[self.gaussian_variance].astype(np.float64)
        width = max(self.stream_widths)
        is_full = self.gaussian_precision != ABSENT
        spreads = np.empty((self.n_gaussians, width, width))
        precisions = self.precisions[self.gaussian_precision[is_full]]
        spreads[is_full] = np.linalg.inv(precisions.astype(np.float64))
        spreads[~is_full] = self.variances[self.gaussian_variance[~is_full], None] * np.eye(width)
        return spreads

    def gaussian_constants(self) -> Doubles:
        """HTK's gConst: log((2 pi)^n |covariance|). The padding adds nothing to a determinant."""
        least = np.finfo(np.float32).tiny  # a prototype's variances may be 0
        diagonal = np.log(np.maximum(self.variances, least)).sum(axis=1, dtype=np.float64)
        full = np.nan_to_num(-np.linalg.slogdet(self.precisions.astype(np.float64))[1], posinf=0)
        logs = np.append(diagonal, 0)[self.gaussian_variance]  # ABSENT finds the 0
        logs += np.append(full, 0)[self.gaussian_precision]
        return self.mean_widths[self.gaussian_mean] * np.log(2 * np.pi) + logs

    def states_of(self, names: Iterable[str]) -> list[int]:
        """The states of those of these logical models that the set has."""
        hmms = (self.hmms[self.logical[name]] for name in names if name in self.logical)
        return [state for hmm in hmms for state in hmm.states]

    def with_hmms_of(self, other: ModelSet) -> ModelSet:
        """The other set must have the same states, and may join them in more ways."""
        return replace(self, hmms=other.hmms, logical=other.logical, macros=other.macros)

    def check_plain(self, use: str) -> None:
        if self.input_transform or self.parent_transform:
            raise InputError(f"{use} cannot take models that have an input or semi-tied transform")

    def macro(self, type: str, name: str) -> Macro | None:
        return next((m for m in self.macros if m.type == type and m.name == name), None)
