"""K-means without random numbers: split the worst cluster until there are enough, then refine."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from pyhmmk.kernels.nearest import beyond_centre, nearest, reassign, spread, tiled
from pyhmmk.model.arrays import Doubles, Floats, Indices
from pyhmmk.parallel.workers import Workers, ordered_map

TILES_PER_TASK = 512


def cluster(
    frames: Floats,
    n_clusters: int,
    scale: Floats | Doubles | None = None,
    *,
    min_size: int = 1,
    max_iterations: int = 10,
    tolerance: float = 0.02,
    workers: Workers = 1,
) -> Indices:
    """The cluster, from 0, of each row of `frames`. Too few distinct rows leave some empty.

    `scale` multiplies each column: 1 / standard deviation makes them all count alike.
    A cluster is empty or has `min_size` frames, if there are so many.
    Refinement stops once no more than the share `tolerance` of the frames changes cluster.
    """
    if n_clusters <= 1 or not frames.size:
        return np.zeros(len(frames), np.int32)
    if scale is not None:
        frames = frames * np.asarray(scale, np.float32)
    partition = _Partition(np.ascontiguousarray(frames, np.float32), n_clusters, min_size)
    partition.fill_empty_clusters()
    tiles = tiled(partition.frames)
    tasks = [tiles[i : i + TILES_PER_TASK] for i in range(0, len(tiles), TILES_PER_TASK)]
    for _ in range(max_iterations):
        n_moved = partition.refine(tasks, workers)
        partition.dissolve_small_clusters()
        partition.fill_empty_clusters()
        if n_moved <= tolerance * len(frames):
            break
    return partition.assignments


class _Partition:
    """Frames in clusters, with each cluster's sum and count kept up to date."""

    def __init__(self, frames: Floats, n_clusters: int, min_size: int) -> None:
        self.frames = frames
        self.min_size = max(min_size, 1)
        self.assignments = np.full(len(frames), -1, np.int32)
        self.sums = np.zeros((n_clusters, frames.shape[1]))
        self.counts = np.zeros(n_clusters, np.int32)
        self._move(np.zeros(len(frames), np.int32))

    def refine(self, tasks: list[Floats], workers: Workers) -> int:
        """One step of Lloyd's algorithm. Returns how many frames moved."""
        used = np.flatnonzero(self.counts).astype(np.int32)
        centres = self._centre(used)
        winners = list(ordered_map(lambda tiles: nearest(tiles, centres), tasks, workers))
        return self._move(used.take(np.concatenate(winners)[: len(self.frames)]))

    def dissolve_small_clusters(self) -> None:
        is_large = self.counts >= self.min_size
        if is_large.all() or not is_large.any():
            return
        large, strays = np.flatnonzero(is_large).astype(np.int32), ~is_large[self.assignments]
        winners = nearest(tiled(self.frames[strays]), self._centre(large))
        targets = self.assignments.copy()
        targets[strays] = large[winners[: np.count_nonzero(strays)]]
        self._move(targets)

    def fill_empty_clusters(self) -> None:
        """Give each empty cluster one side of the cluster with the greatest distortion."""
        if self.counts.all():
            return
        empty = np.flatnonzero(self.counts == 0).tolist()
        spreads = {number: self._spread(number) for number in np.flatnonzero(self.counts).tolist()}
        while empty and spreads:
            worst = max(spreads, key=spreads.__getitem__)
            distortion, farthest = spreads.pop(worst)
            if not 0 < distortion < np.inf:
                continue
            if not len(leaving := self._one_side(worst, self.frames[farthest])):
                continue
            new = empty.pop(0)
            targets = self.assignments.copy()
            targets[leaving] = new
            self._move(targets)
            if empty:
                spreads |= {worst: self._spread(worst), new: self._spread(new)}

    def _one_side(self, number: int, farthest: Floats) -> NDArray[np.intp]:
        """The frames to split off a cluster; none if a side would be too small."""
        members, centre = np.flatnonzero(self.assignments == number), self._centre(number)
        fair_sizes = range(self.min_size, len(members) - self.min_size + 1)
        side = members[beyond_centre(self.frames, members, centre, farthest - centre)]
        if fair_sizes and len(side) not in fair_sizes:
            # Outliers have pulled the centre past all the rest, or rounding has.
            gaps = np.square(self.frames[members] - farthest, dtype=np.float64).sum(axis=1)
            side = members[gaps <= np.sort(gaps)[self.min_size - 1]]
        return side if len(side) in fair_sizes else members[:0]

    def _move(self, targets: Indices) -> int:
        return reassign(self.frames, targets, self.assignments, self.sums, self.counts)

    def _centre(self, numbers: int | Indices) -> Floats:
        return (self.sums[numbers] / self.counts[numbers, None]).astype(np.float32)

    def _spread(self, number: int) -> tuple[float, int]:
        return spread(self.frames, np.flatnonzero(self.assignments == number), self._centre(number))
