"""Listing where a passage's transcript and its speech disagree."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from pyhmmk.align.fit import Yardsticks, losing_runs
from pyhmmk.align.placing import FILLER, LEAST_LOSS, Placed, leads
from pyhmmk.align.records import POOR_FIT, UNREAD, UNTRANSCRIBED, Stretch
from pyhmmk.corpus.speech.records import Passage

LEAST_SPEECH = 30  # frames; a filler with fewer took a breath or a click


def doubtful_stretches(
    passage: Passage, placed: Sequence[Placed], sticks: Yardsticks, time_of: Callable[[int], float]
) -> Iterator[Stretch]:
    def stretch(kind: str, start: int, end: int, tokens: slice) -> Stretch:
        text = " ".join(token.text for token in passage.tokens[tokens])
        return Stretch(kind, float(time_of(start)), float(time_of(end)), passage.tier, text)

    n_passed, reached = 0, 0
    for is_word, group in groupby(placed, lambda each: each.is_word):
        members = list(group)
        if fillers := [word for _, word in members if word.name == FILLER]:
            start, end = fillers[0].start, fillers[-1].end
            if sticks.speech[end] - sticks.speech[start] >= LEAST_SPEECH:
                yield stretch(UNTRANSCRIBED, start, end, slice(0))
        for token, word in members if is_word else ():
            if token > n_passed:
                yield stretch(UNREAD, reached, reached, slice(n_passed, token))
            n_passed, reached = token + 1, word.end
    if n_passed < len(passage.tokens):
        yield stretch(UNREAD, reached, reached, slice(n_passed, None))
    for run in losing_runs(leads(placed, sticks), LEAST_LOSS):
        first, last = placed[run.start], placed[run.stop - 1]
        tokens = slice(first.token, last.n_passed)
        yield stretch(POOR_FIT, first.word.start, last.word.end, tokens)
