"""Growing trees by the gain in likelihood (Young, Odell and Woodland, 1994)."""

from __future__ import annotations

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from pyhmmk.edit.trees.moments import log_likelihood, merging_costs
from pyhmmk.formats.trees import Branch, Split
from pyhmmk.model.arrays import Doubles, Mask, Offsets

SAME_GAIN = 1e-9  # relative; of questions this close, the first is taken, whatever the rounding


@dataclass(eq=False)
class Node:
    items: Offsets
    question: int = -1  # the best one, whether or not the node has been split
    gain: float = -math.inf
    children: tuple[Node, ...] = ()  # no, yes


class GrowingTree:
    """`answers` has the shape (n_questions, n_items)."""

    def __init__(self, moments: Doubles, answers: Mask, min_occupancy: float) -> None:
        self.moments, self._answers, self._min_occupancy = moments, answers, min_occupancy
        self._split_nodes: list[Node] = []
        self.root = self._node(np.arange(len(moments)))

    def _node(self, items: Offsets) -> Node:
        moments = self.moments[items]
        frames = moments[..., 0].sum(axis=1)
        if len(items) < 2 or frames.sum() < 2 * self._min_occupancy:
            return Node(items)
        yes = self._answers[:, items].astype(np.float64)
        least = np.minimum(yes @ frames, (1 - yes) @ frames)
        allowed = np.flatnonzero((least >= self._min_occupancy) & (least > 0))
        if not len(allowed):
            return Node(items)
        sides = np.concatenate([np.ones((1, len(items))), yes[allowed], 1 - yes[allowed]])
        pooled = sides @ moments.reshape(len(items), -1)
        scores = log_likelihood(pooled.reshape(-1, *moments.shape[1:]))
        gains = scores[1:].reshape(2, -1).sum(axis=0) - scores[0]
        best = int(np.argmax(gains >= gains.max() - SAME_GAIN * abs(gains.max())))
        return Node(items, int(allowed[best]), float(gains[best]))

    def split(self, node: Node) -> None:
        yes = self._answers[node.question, node.items]
        node.children = self._node(node.items[~yes]), self._node(node.items[yes])
        self._split_nodes.append(node)

    def leaves(self) -> list[Node]:
        """With each no before its yes."""
        leaves, waiting = [], [self.root]
        while waiting:
            node = waiting.pop()
            waiting += reversed(node.children)
            if not node.children:
                leaves.append(node)
        return leaves

    def clusters(self, merge_below: float = -math.inf) -> list[list[Node]]:
        """The leaves in groups. From the last back, each takes in its cheapest earlier partner."""
        groups = [[leaf] for leaf in self.leaves()]
        pooled = np.array([self.moments[leaf.items].sum(axis=0) for (leaf,) in groups])
        at = len(groups) - 1 if merge_below > 0 else 0
        while at > 0:
            costs = merging_costs(pooled[at], pooled[:at])
            if costs[partner := int(costs.argmin())] < merge_below:
                groups[at] += groups[partner]
                pooled[at] += pooled[partner]
                del groups[partner]
                pooled = np.delete(pooled, partner, axis=0)
                at -= 1
            at -= 1
        return groups

    def branches(
        self, questions: Sequence[str], leaf_names: dict[Node, str]
    ) -> tuple[Branch, tuple[Split, ...]]:
        """The root, and the splits in the order in which they were made."""
        branch: dict[Node, Branch] = {node: at for at, node in enumerate(self._split_nodes)}
        branch.update(leaf_names)
        return branch[self.root], tuple(
            Split(questions[node.question], *(branch[child] for child in node.children))
            for node in self._split_nodes
        )


def grow(trees: Sequence[GrowingTree], threshold: float, most_leaves: float = math.inf) -> None:
    """Split the best leaf of all the trees, for as long as that gains more than the threshold."""
    order = count()
    waiting = [(-tree.root.gain, next(order), tree, tree.root) for tree in trees]
    heapq.heapify(waiting)
    while waiting and len(waiting) < most_leaves and -waiting[0][0] > threshold:
        *_, tree, node = heapq.heappop(waiting)
        tree.split(node)
        for child in node.children:
            heapq.heappush(waiting, (-child.gain, next(order), tree, child))
