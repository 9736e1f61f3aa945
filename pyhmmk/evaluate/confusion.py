"""Which labels are taken for which."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pyhmmk.errors import InputError, listing
from pyhmmk.evaluate.alignment import LabelAlignment, Pair

if TYPE_CHECKING:
    from pyhmmk.model.arrays import Offsets


class Confusions:
    """`counts[reference, recognised]`, with None for the gap of an insertion or a deletion."""

    def __init__(self) -> None:
        self.counts: Counter[Pair] = Counter()

    def add(self, alignment: LabelAlignment) -> None:
        self.counts.update(alignment.pairs())

    def check(self, names: Sequence[str]) -> None:
        seen = {name for pair in self.counts for name in pair if name is not None}
        if unlisted := sorted(seen.difference(names)):
            raise InputError(
                f"the label list lacks {listing(unlisted)}; a confusion matrix needs all"
            )

    def matrix(self, names: Sequence[str]) -> Offsets:
        """Rows are references. The extra last row holds insertions, the last column deletions."""
        import numpy as np  # scoring needs it nowhere else

        self.check(names)
        places = {name: place for place, name in enumerate([*names, None])}
        matrix = np.zeros((len(names) + 1, len(names) + 1), dtype=np.int64)
        for (reference, recognised), count in self.counts.items():
            matrix[places[reference], places[recognised]] = count
        return matrix
