"""K-means without random numbers: split the worst cluster until there are enough, then refine."""

from __future__ import annotations

import numpy as np

from pyhmmk.corpus.parallel import ordered_map
from pyhmmk.kernels.nearest import beyond_centre, nearest, reassign, spread, tiled
from pyhmmk.model.arrays import Doubles, Floats, Indices

TILES_PER_TASK = 512


def cluster(
    frames: Floats,
    n_clusters: int,
    scale: Floats | Doubles | None = None,
    *,
    max_iterations: int = 10,
    tolerance: float = 0.02,
    n_threads: int | None = 1,
) -> Indices:
    """The cluster, from 0, of each row of `frames`. Too few distinct rows leave some empty.

    `scale` multiplies each column: 1 / standard deviation makes them all count alike.
    Refinement stops once no more than the share `tolerance` of the frames changes cluster.
    """
    if n_clusters <= 1 or not frames.size:
        return np.zeros(len(frames), np.int32)
    if scale is not None:
        frames = frames * np.asarray(scale, np.float32)
    partition = _Partition(np.ascontiguousarray(frames, np.float32), n_clusters)
    partition.fill_empty_clusters()
    tiles = tiled(partition.frames)
    tasks = [tiles[i : i + TILES_PER_TASK] for i in range(0, len(tiles), TILES_PER_TASK)]
    for _ in range(max_iterations):
        n_moved = partition.refine(tasks, n_threads)
        partition.fill_empty_clusters()
        if n_moved <= tolerance * len(frames):
            break
    return partition.assignments


class _Partition:
    """Frames in clusters, with each cluster's sum and count kept up to date."""

    def __init__(self, frames: Floats, n_clusters: int) -> None:
        self.frames = frames
        self.assignments = np.full(len(frames), -1, np.int32)
        self.sums = np.zeros((n_clusters, frames.shape[1]))
        self.counts = np.zeros(n_clusters, np.int32)
        self._move(np.zeros(len(frames), np.int32))

    def refine(self, tasks: list[Floats], n_threads: int | None) -> int:
        """One step of Lloyd's algorithm. Returns how many frames moved."""
        used = np.flatnonzero(self.counts).astype(np.int32)
        centres = (self.sums[used] / self.counts[used, None]).astype(np.float32)
        winners = list(ordered_map(lambda tiles: nearest(tiles, centres), tasks, n_threads))
        return self._move(used.take(np.concatenate(winners)[: len(self.frames)]))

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
            members, centre = np.flatnonzero(self.assignments == worst), self._centre(worst)
            leaves = beyond_centre(self.frames, members, centre, self.frames[farthest] - centre)
            if not 0 < np.count_nonzero(leaves) < len(members):
                # The frames are so alike that their centre was rounded onto some of them.
                leaves = (self.frames[members] == self.frames[farthest]).all(axis=1)
                if leaves.all():
                    continue
            new = empty.pop(0)
            targets = self.assignments.copy()
            targets[members[leaves]] = new
            self._move(targets)
            if empty:
                spreads |= {worst: self._spread(worst), new: self._spread(new)}

    def _move(self, targets: Indices) -> int:
        return reassign(self.frames, targets, self.assignments, self.sums, self.counts)

    def _centre(self, number: int) -> Floats:
        return (self.sums[number] / self.counts[number]).astype(np.float32)

    def _spread(self, number: int) -> tuple[float, int]:
        return spread(self.frames, np.flatnonzero(self.assignments == number), self._centre(number))
