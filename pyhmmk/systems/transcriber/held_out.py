"""Judging stages, and settling the decoding weights, on speech that training does not see."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise, product
from operator import attrgetter

import numpy as np

from pyhmmk.corpus.speech.records import Item
from pyhmmk.decode.paths import Paths, Scales
from pyhmmk.evaluate.alignment import Counts
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.model.ngram import NGram
from pyhmmk.systems.folder import System
from pyhmmk.systems.schedule import Stage
from pyhmmk.systems.transcriber.language import Sentence
from pyhmmk.systems.transcriber.passes import PERIOD_100NS, Heard, Passes
from pyhmmk.systems.transcriber.transcriber import Settings, compared

HELD_SHARE, MOST_SHARE, MOST_HELD_SECONDS = 0.08, 0.15, 300.0
NET_WEIGHTS = 5.0, 0.0
FACTORS, SHIFTS = (0.7, 0.85, 1.0, 1.2, 1.4), (-1.0, -0.5, 0.0, 0.5, 1.0)
FEWEST_JUDGED_PAIRS, MOST_UNSEEN = 100, 0.02


def held_out_items(items: Sequence[Item], seconds: Mapping[str, float]) -> list[Item]:
    """Whole speakers if a few will do, or else some recordings of all; or none. By `Item.audio`."""
    total = sum(seconds[item.audio] for item in items)
    wanted = min(HELD_SHARE * total, MOST_HELD_SECONDS)
    for key in map(attrgetter, ("speaker", "audio")):
        groups: dict[str, list[Item]] = {}
        for item in items:
            groups.setdefault(key(item), []).append(item)
        held, length = list[Item](), 0.0
        for group in random.Random(0).sample(list(groups.values()), len(groups)):
            own = sum(seconds[item.audio] for item in group)
            if length < wanted and length + own <= min(MOST_SHARE * total, 4 * MOST_HELD_SECONDS):
                held, length = held + group, length + own
        if length >= wanted / 2:
            return sorted(held, key=lambda item: item.name)
    return []


def has_seen(ngram: NGram, sentences: Sequence[Sentence]) -> bool:
    """Whether it lists nearly every pair of their words, as one estimated from them does."""
    numbers = {word.lower(): number for word, number in ngram.numbers.items()}
    pairs = [pair for own in sentences for pair in pairwise(own)]
    n_unseen = 0
    for first, second in ((numbers.get(word.lower(), -1) for word in pair) for pair in pairs):
        listed = ngram.last_words[ngram.first_child[first + 1] : ngram.first_child[first + 2]]
        n_unseen += first < 0 or second not in listed
    return len(pairs) >= FEWEST_JUDGED_PAIRS and n_unseen <= MOST_UNSEEN * len(pairs)


def untuned(system: System) -> Settings:
    scorers = system.scorer, (system.second_pass or system).scorer
    return Settings(*(NET_WEIGHTS if scorer else Settings().last for scorer in scorers))


class Judge:
    """Call it with each stage and its system. A stage that clearly adds errors is not kept."""

    def __init__(
        self,
        items: Sequence[Item],
        dictionary: Dictionary,
        ngram: NGram,
        tunes_scale: bool,
        n_threads: int | None,
        report: Callable[[Stage, float, bool], None],
    ) -> None:
        self._items, self._dictionary, self._ngram = items, dictionary, ngram
        self._factors = FACTORS if tunes_scale else (1.0,)
        self._n_threads, self._report = n_threads, report
        self.settings, self.n_errors = Settings(), math.inf

    def __call__(self, stage: Stage, system: System) -> bool:
        n_errors, n_words, settings = self.judged(system)
        if is_kept := n_errors <= self.n_errors + math.sqrt(self.n_errors):
            self.settings, self.n_errors = settings, n_errors
        self._report(stage, n_errors / n_words, is_kept)
        return is_kept

    def judged(self, system: System) -> tuple[int, int, Settings]:
        """Its errors, the words, and the best weights near those of the stage before."""
        if has_net := bool((system.second_pass or system).scorer):
            start = Settings(NET_WEIGHTS if system.scorer else self.settings.first, NET_WEIGHTS)
            start = self._tuned(system, start)[2]  # they may be far from the usual ones
        return self._tuned(system, start if has_net else self.settings)

    def _tuned(self, system: System, start: Settings) -> tuple[int, int, Settings]:
        passes = Passes(system, self._dictionary, self._ngram, start.weights, self._n_threads)
        adapts = bool(system.second_pass)
        found = passes.heard(self._items, lattices=True, adapts=adapts)
        heard = [each for each in found if isinstance(each, Heard)]
        scale, penalty = start.last
        grid = [
            (round(scale * factor, 2), round(penalty + scale * shift, 2))
            for factor, shift in product(self._factors, SHIFTS)
        ]
        counts = [self._counts(heard, Scales(*weights)) for weights in grid]
        at = _steadiest(np.reshape([own.errors for own in counts], (len(self._factors), -1)))
        settings = Settings(grid[at] if start.first == start.last else start.first, grid[at])
        return counts[at].errors, counts[at].n_labels, settings

    def _counts(self, heard: Sequence[Heard], scales: Scales) -> Counts:
        texts = [
            (Paths(lattice, scales).best(PERIOD_100NS) if lattice else best).text
            for _, best, lattice, _ in heard
        ]
        return compared(self._items, heard, texts).words


def _steadiest(errors: np.ndarray) -> int:
    """With so few words, the best cell is mostly luck. So its neighbours and the middle count."""
    padded = np.pad(errors, 1, "edge")
    rows, columns = errors.shape
    near = sum(padded[x : x + rows, y : y + columns] for x, y in product(range(3), repeat=2)) / 9
    away = abs(np.arange(rows)[:, None] - rows // 2) + abs(np.array(SHIFTS))
    return int(np.argmin((errors + near) / 2 + 0.15 * math.sqrt(errors.min() + 1) * away))
