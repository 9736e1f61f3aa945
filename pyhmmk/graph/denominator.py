"""A graph of everything that could have been said, built from the training transcripts."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pyhmmk.graph.contexts import split_name
from pyhmmk.graph.engine import HmmNetwork
from pyhmmk.model.arrays import Indices
from pyhmmk.model.model_set import ModelSet

EDGE = ""  # stands for the phone before the first and after the last


class PhoneBigram:
    """Any phone may follow any that it has followed in the transcripts, with that frequency.

    Context-dependent models meet only where their contexts agree. The grammar stays a bigram of
    base phones, which is weak enough to yield rivals.
    """

    def __init__(self, transcripts: Sequence[Sequence[str]], models: ModelSet) -> None:
        self.models = models
        padded = ([EDGE, *transcript, EDGE] for transcript in transcripts)
        self._pairs = Counter(pair for names in padded for pair in pairwise(names))
        counts, totals = Counter[tuple[str, str]](), Counter[str]()
        for (before, after), count in self._pairs.items():
            counts[_base(before), _base(after)] += count
            totals[_base(before)] += count
        self._logs = {pair: math.log(count / totals[pair[0]]) for pair, count in counts.items()}
        self._least = min(self._logs.values())

    def log_probability(self, transcript: Sequence[str]) -> float:
        pairs = pairwise(map(_base, [EDGE, *transcript, EDGE]))
        return sum(self._logs.get(pair, self._least) for pair in pairs)

    def network(self) -> HmmNetwork:
        logical, transitions = self.models.logical, self.models.transitions
        used = sorted({logical[name] for pair in self._pairs for name in pair if name != EDGE})
        # Each model's exit is the junction after its entry.
        entry = {hmm: 2 * rank + 1 for rank, hmm in enumerate(used)}
        links = [(entry[hmm], entry[hmm] + 1, hmm, 0.0) for hmm in used]
        is_tee = {hmm: transitions[self.models.hmms[hmm].transition][0, -1] > 0 for hmm in used}
        meetings = defaultdict[tuple[str, str, bool], tuple[set[int], set[int]]](
            lambda: (set(), set())
        )
        for before, after in self._pairs:
            if all(name != EDGE and is_tee[logical[name]] for name in (before, after)):
                continue  # two tee models in a row could loop without consuming a frame
            exits, entries = meetings[_base(before), _base(after), "+" in before]
            exits.add(0 if before == EDGE else entry[logical[before]] + 1)
            entries.add(-1 if after == EDGE else entry[logical[after]])
        n_junctions = 2 * len(used) + 1
        for (before, after, _), (exits, entries) in meetings.items():
            log = self._logs[before, after]
            if len(exits) * len(entries) <= len(exits) + len(entries) + 1:
                links += [(a, b, -1, log) for a in sorted(exits) for b in sorted(entries)]
            else:
                links += [(a, n_junctions, -1, log) for a in sorted(exits)]
                links += [(n_junctions, b, -1, 0.0) for b in sorted(entries)]
                n_junctions += 1
        *numbers, logs = zip(*dict.fromkeys(links), strict=True)
        sources, targets, hmms = np.array(numbers, np.int32)
        targets[targets < 0] = n_junctions
        return HmmNetwork(sources, targets, hmms, np.array(logs))


def state_phones(models: ModelSet) -> Indices:
    """A number for each state's base phone. Phones that share a state (sil and sp) are one."""
    phones = np.full(models.n_states, -1, np.int32)
    numbers: dict[str, int] = {}
    for entry in dict.fromkeys(models.logical.values()):
        name, states, _ = models.hmms[entry]
        known = phones[list(states)].max()
        phones[list(states)] = numbers.setdefault(
            _base(name), known if known >= 0 else len(numbers)
        )
    return phones


def _base(name: str) -> str:
    return split_name(name)[1]
