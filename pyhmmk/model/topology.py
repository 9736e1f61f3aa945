"""Transition matrices of the usual shapes, and prototype models that use them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, get_args

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.model.arrays import Doubles, Mask
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.model_set import ABSENT, Hmm, Macro, ModelSet

Topology = Literal["linear", "left-right", "ergodic"]
Covariance = Literal["diag", "full"]
TOPOLOGIES: tuple[str, ...] = get_args(Topology)
STAY = 0.6
FREE_EXIT = 0.01  # any value would do: every class pays it once
MOST_STATES, MOST_COMPONENTS = 1000, 32_767


def transition_matrix(n_states: int, topology: Topology) -> Doubles:
    """Linear: to the next state. Left-right: to any later one. Ergodic: any start, move or end."""
    if topology not in TOPOLOGIES:
        raise InputError(f"the topology must be {', '.join(TOPOLOGIES)}, not {topology!r}")
    source, target = np.indices((n_states + 2, n_states + 2))
    if topology == "ergodic":
        moves = ((target != source) & (target > 0)).astype(np.float64)
    elif topology == "left-right":
        moves = np.where(target > source, 0.5 ** np.clip(target - source, 0, 10), 0)
    else:
        moves = (target == source + 1).astype(np.float64)
    moves[0, -1] = moves[-1] = 0
    moves[:-1] /= moves[:-1].sum(axis=1, keepdims=True)
    moves[1:-1] = (1 - STAY) * moves[1:-1] + STAY * (source == target)[1:-1]
    return _ending_freely(moves) if topology == "ergodic" else moves


def with_free_ending(models: ModelSet) -> ModelSet:
    """Let paths end in any state: every state gets the same exit probability."""
    return replace(models, transitions=tuple(map(_ending_freely, models.transitions)))


def _ending_freely(matrix: Doubles) -> Doubles:
    matrix = matrix.copy()
    inner = matrix[1:-1, 1:-1]
    inner += np.diag(inner.sum(axis=1) == 0)  # a state that could only leave now stays
    inner *= (1 - FREE_EXIT) / inner.sum(axis=1, keepdims=True)
    matrix[1:-1, -1] = FREE_EXIT
    return matrix


def free_exits(models: ModelSet) -> Mask:
    """The entries of `flat_transitions` that make a free ending, which training must not move."""
    masks = []
    for matrix in models.transitions:
        mask = np.zeros(matrix.shape, bool)
        exits = matrix[1:-1, -1]
        shared = exits[0] if len(exits) > 1 else FREE_EXIT  # a lone exit proves nothing
        mask[1:-1, -1] = shared > 0 and (abs(exits - shared) < 1e-7 * shared).all()
        masks.append(mask.ravel())
    return np.concatenate(masks)


def prototypes(
    sizes: Mapping[str, tuple[int, int | Sequence[int]]],
    kind: ParameterKind,
    stream_widths: Sequence[int],
    topology: Topology = "linear",
    covariance: Covariance = "diag",
) -> ModelSet:
    """Untrained HMMs. `sizes` gives each name its number of states, and of components a mixture.

    The latter may be one number per stream. For a DISCRETE kind it is the number of symbols.
    """
    if covariance not in get_args(Covariance):
        raise InputError(f"the covariance must be diag or full, not {covariance!r}")
    n_streams, width = len(stream_widths), max(stream_widths)
    hmms: list[Hmm] = []
    mixture_sizes: list[int] = []
    for name, (n_states, n_components) in sizes.items():
        per_stream = np.broadcast_to(n_components, n_streams).tolist()
        if not (
            1 <= n_states <= MOST_STATES and all(1 <= n <= MOST_COMPONENTS for n in per_stream)
        ):
            raise InputError(
                f"{name} needs 1 to {MOST_STATES} states and 1 to {MOST_COMPONENTS} components"
            )
        first = len(mixture_sizes) // n_streams
        hmms.append(Hmm(name, tuple(range(first, first + n_states)), len(hmms)))
        mixture_sizes += per_stream * n_states
    all_states = len(mixture_sizes) // n_streams
    n_gaussians = 0 if kind.base == "DISCRETE" else sum(mixture_sizes)
    n_full = n_gaussians if covariance == "full" else 0
    widths = np.repeat(np.tile(stream_widths, all_states), mixture_sizes).astype(np.int32)
    untied, absent = np.arange(n_gaussians, dtype=np.int32), np.full(len(widths), ABSENT, np.int32)
    return ModelSet(
        kind=kind,
        stream_widths=tuple(stream_widths),
        means=np.zeros((n_gaussians, width), np.float32),
        mean_widths=widths[:n_gaussians],
        variances=np.ones((n_gaussians - n_full, width), np.float32),
        variance_widths=widths[: n_gaussians - n_full],
        precisions=np.tile(np.eye(width, dtype=np.float32), (n_full, 1, 1)),
        precision_widths=widths[:n_full],
        gaussian_mean=untied,
        gaussian_variance=absent if n_full else untied,
        gaussian_precision=untied if n_full else absent[:n_gaussians],
        component_gaussian=untied if n_gaussians else absent,
        component_weight=np.repeat(1 / np.array(mixture_sizes), mixture_sizes),
        mixture_start=np.cumsum([0, *mixture_sizes], dtype=np.int32),
        stream_weights=np.zeros((0, n_streams), np.float32),
        state_stream_weights=np.full(all_states, ABSENT, np.int32),
        transitions=tuple(transition_matrix(len(hmm.states), topology) for hmm in hmms),
        hmms=tuple(hmms),
        logical={hmm.name: number for number, hmm in enumerate(hmms)},
        macros=tuple(Macro("h", hmm.name, number, "") for number, hmm in enumerate(hmms)),
    )
