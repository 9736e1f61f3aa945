"""Making codebooks for vector quantisation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.corpus.moments import Moments, moments
from pyhmmk.errors import InputError, warn
from pyhmmk.features.quantise import nearest_nodes
from pyhmmk.features.streams import stream_columns
from pyhmmk.formats.codebook import MOST_SYMBOLS, Codebook, Metric, Nodes
from pyhmmk.kernels.nearest import reassign
from pyhmmk.model.arrays import Doubles, Floats, Indices
from pyhmmk.model.model_set import ABSENT
from pyhmmk.parallel.workers import Workers
from pyhmmk.train.clustering import cluster
from pyhmmk.train.floors import GUARD
from pyhmmk.train.start.flat_start import safe_precisions

TOLERANCE = 0.002  # refinement ends when no more than this share of the frames moves


class CodebookSettings(NamedTuple):
    metric: Metric = "euclidean"
    is_tree: bool = False
    shares_covariance: bool = False  # every node takes the covariance of all the data
    max_iterations: int = 10
    min_cluster_size: int = 3  # in a linear codebook


def check_size(n_symbols: int, is_tree: bool) -> None:
    if not 1 <= n_symbols <= MOST_SYMBOLS:
        raise InputError(f"a codebook has from 1 to {MOST_SYMBOLS} symbols, not {n_symbols}")
    if is_tree and n_symbols.bit_count() != 1:
        raise InputError(f"the size of a tree codebook must be a power of 2, not {n_symbols}")


def train_codebook(
    corpus: Corpus,
    stream_widths: Sequence[int],
    sizes: Sequence[int],
    settings: CodebookSettings | None = None,
) -> Codebook:
    """A codebook with `sizes[s]` symbols for stream s. Holds one stream's frames at a time."""
    settings = settings or CodebookSettings()
    if corpus.kind.base in ("DISCRETE", "WAVEFORM"):
        raise InputError(f"cannot cluster {corpus.kind} data; give feature files or a TARGETKIND")
    all_columns = stream_columns(corpus.kind, corpus.width, stream_widths)
    data = moments(corpus, full=settings.metric == "full")
    for size in sizes:
        check_size(size, settings.is_tree)
        needed = size * (1 if settings.is_tree else settings.min_cluster_size)
        if data.n_frames < needed:
            raise InputError(
                f"{size} symbols need at least {needed} frames, but there are {data.n_frames}; "
                "choose a smaller codebook"
            )
    streams = []
    for number, (columns, size) in enumerate(zip(all_columns, sizes, strict=True), 1):
        frames = np.concatenate([b.used_frames().take(columns, axis=1) for b in corpus.batches()])
        builder = _CodebookBuilder(settings, data, columns, corpus.workers)
        nodes, n_used = (builder.tree if settings.is_tree else builder.linear)(frames, size)
        if n_used < size:
            warn(f"stream {number}: the frames fill only {n_used} of the {size} symbols")
        streams.append(nodes)
    return Codebook(corpus.kind.without("CKV"), tuple(streams))


class _CodebookBuilder:
    """Clusters the frames of one stream."""

    def __init__(
        self, settings: CodebookSettings, data: Moments, columns: Indices, workers: Workers
    ) -> None:
        self.settings, self.workers = settings, workers
        self.mean = data.mean[columns]
        self.floor = GUARD * data.safe_variance[columns]
        spread = data.variance[columns]
        if data.covariance is not None:
            spread = data.covariance[np.ix_(columns, columns)]
        (self.precision,) = self._inverses(spread[None])

    def linear(self, frames: Floats, size: int) -> tuple[Nodes, int]:
        """The nodes, and how many are in use. The rest repeat those, and so never win."""
        nodes = self._partition(frames, size, self.settings.min_cluster_size)
        rows = np.arange(size) % len(nodes.means)
        precisions = None if nodes.precisions is None else nodes.precisions[rows]
        symbols = np.arange(1, size + 1, dtype=np.int32)
        return Nodes(symbols, nodes.means[rows], precisions), len(nodes.means)

    def tree(self, frames: Floats, size: int) -> tuple[Nodes, int]:
        """A full tree, stored depth first, and how many of its leaves are in use."""
        n_nodes = 2 * size - 1
        symbols = np.zeros(n_nodes, np.int32)
        children = np.full((n_nodes, 2), ABSENT, np.int32)
        sources: list[tuple[Nodes, int]] = []  # each node is a row of the partition that made it
        n_used = n_leaves = 0
        pending = [(frames, size, self._partition(frames, 1), 0)]
        while pending:
            members, n_below, siblings, rank = pending.pop()
            row = len(sources)
            sources.append((siblings, rank))
            if n_below == 1:
                symbols[row] = n_leaves = n_leaves + 1
                n_used += len(members) > 0
                continue
            children[row] = row + 1, row + n_below
            pair = self._partition(members, 2) if len(members) else siblings
            if len(members) and len(pair.means) == 2:
                goes_right = nearest_nodes(pair, members) == 1
                pending.append((members[goes_right], n_below // 2, pair, 1))
                pending.append((members[~goes_right], n_below // 2, pair, 0))
            else:  # both children repeat this node, and ties go left
                pending += [(part, n_below // 2, siblings, rank) for part in (members[:0], members)]
        means = np.stack([nodes.means[row] for nodes, row in sources])
        precisions = [n.precisions[row] for n, row in sources if n.precisions is not None]
        return Nodes(symbols, means, np.stack(precisions) if precisions else None, children), n_used

    def _partition(self, frames: Floats, size: int, min_size: int = 1) -> Nodes:
        """Up to `size` nodes: k-means under the data's covariance, then under each node's own."""
        settings = self.settings
        assignments = cluster(
            self._whitened(frames),
            size,
            min_size=min_size,
            max_iterations=settings.max_iterations,
            tolerance=TOLERANCE,
            workers=self.workers,
        )
        # Number the clusters without the empty ones.
        assignments = (np.cumsum(np.bincount(assignments) > 0, dtype=np.int32) - 1)[assignments]
        nodes = self._fit(frames, assignments)
        if settings.metric == "euclidean" or settings.shares_covariance:
            return nodes
        for _ in range(settings.max_iterations):
            previous, assignments = assignments, nearest_nodes(nodes, frames)
            if np.bincount(assignments, minlength=len(nodes.means)).min() < min_size:
                break
            nodes = self._fit(frames, assignments)
            if np.count_nonzero(assignments != previous) <= TOLERANCE * len(frames):
                break
        return nodes

    def _whitened(self, frames: Floats) -> Floats:
        if self.settings.metric == "euclidean":
            return frames
        centred = frames - self.mean.astype(np.float32)
        if self.settings.metric == "diagonal":
            return centred * np.sqrt(self.precision).astype(np.float32)
        return centred @ np.linalg.cholesky(self.precision).astype(np.float32)

    def _fit(self, frames: Floats, assignments: Indices) -> Nodes:
        """A node for each cluster; none is empty."""
        size, metric = int(assignments.max()) + 1, self.settings.metric
        sums, counts = np.zeros((size, frames.shape[1])), np.zeros(size, np.int32)
        reassign(frames, assignments, np.full_like(assignments, ABSENT), sums, counts)
        means = (sums / counts[:, None]).astype(np.float32)
        symbols = np.arange(1, size + 1, dtype=np.int32)
        if metric == "euclidean":
            return Nodes(symbols, means)
        if self.settings.shares_covariance:
            return Nodes(symbols, means, np.stack([self.precision.astype(np.float32)] * size))
        order = np.argsort(assignments.astype(np.int16), kind="stable")  # 16 bits sort by radix
        scatters = []
        for mean, group in zip(means, np.split(order, np.cumsum(counts)[:-1]), strict=True):
            gaps = (frames.take(group, axis=0) - mean).astype(np.float64)
            is_full = metric == "full"
            scatters.append(gaps.T @ gaps if is_full else np.einsum("ti,ti->i", gaps, gaps))
        # One imagined frame with the clusters' average spread keeps a small one from collapsing.
        average = np.sum(scatters, axis=0) / len(frames)
        spreads = np.stack([(s + average) / (n + 1) for s, n in zip(scatters, counts, strict=True)])
        return Nodes(symbols, means, self._inverses(spreads).astype(np.float32))

    def _inverses(self, spreads: Doubles) -> Doubles:
        if self.settings.metric == "full":
            return safe_precisions(spreads, self.floor)
        return 1 / np.maximum(spreads, self.floor)
