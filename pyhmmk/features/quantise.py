"""Vector quantisation: frames to a codebook's symbols."""

from __future__ import annotations

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.features.streams import stream_columns
from pyhmmk.formats.codebook import Codebook, Nodes
from pyhmmk.kernels.nearest import nearest, tiled
from pyhmmk.model.arrays import Doubles, Floats, Indices
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.model_set import ABSENT

BLOCK_FRAMES = 1024  # bounds the scratch arrays, which may hold a matrix for each frame


def quantise(codebook: Codebook, frames: Floats, kind: ParameterKind) -> Indices:
    """The symbols, from 1, as (n_frames, n_streams). The codebook decides what the streams are."""
    made_from = codebook.kind.without("CKV"), sum(codebook.stream_widths)
    given = kind.without("CKV"), frames.shape[1]
    if given != made_from:
        raise InputError(
            "the codebook is for {} frames of {}, not {} frames of {}; ".format(*made_from, *given)
            + "change TARGETKIND, or make another codebook"
        )
    columns = stream_columns(kind, frames.shape[1], codebook.stream_widths)
    streams = zip(codebook.streams, columns, strict=True)
    return np.column_stack([n.symbols[nearest_nodes(n, frames.take(c, 1))] for n, c in streams])


def nearest_nodes(nodes: Nodes, frames: Floats) -> Indices:
    """The row of `nodes` that each frame of one stream falls to. Ties go to the first, or left."""
    frames = np.ascontiguousarray(frames, np.float32)
    rows = np.empty(len(frames), np.int32)
    for start in range(0, len(frames), BLOCK_FRAMES):
        block = slice(start, start + BLOCK_FRAMES)
        if nodes.children is None:
            rows[block] = _search_all(nodes, frames[block])
        else:
            rows[block] = _descend(nodes, nodes.children, frames[block])
    return rows


def _search_all(nodes: Nodes, frames: Floats) -> Indices:
    if nodes.precisions is None or nodes.precisions.ndim == 2:
        offsets = nodes.log_determinants.astype(np.float32)
        return nearest(tiled(frames), nodes.means, nodes.precisions, offsets)[: len(frames)]
    return np.argmin([_distances(nodes, row, frames) for row in range(len(nodes.means))], axis=0)


def _descend(nodes: Nodes, children: Indices, frames: Floats) -> Indices:
    rows = np.zeros(len(frames), np.int32)
    while len(moving := np.flatnonzero(children[rows, 0] != ABSENT)):
        (left, right), here = children[rows[moving]].T, frames[moving]
        goes_right = _distances(nodes, right, here) < _distances(nodes, left, here)
        rows[moving] = np.where(goes_right, right, left)
    return rows


def _distances(nodes: Nodes, rows: int | Indices, frames: Floats) -> Doubles:
    """From every frame to one node, or to a node of its own."""
    gaps = weighted = np.subtract(frames, nodes.means[rows], dtype=np.float64)
    if nodes.precisions is not None:
        precisions = nodes.precisions[rows]
        if nodes.precisions.ndim == 2:
            weighted = gaps * precisions
        elif precisions.ndim == 2:
            weighted = gaps @ precisions
        else:
            weighted = np.einsum("ti,tij->tj", gaps, precisions)
    return np.einsum("ti,ti->t", weighted, gaps) + nodes.log_determinants[rows]
