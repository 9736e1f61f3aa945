"""Placing a passage's words, where some may be unread and some speech untranscribed.

A plain search comes first. Only between the words around a stretch that fits badly is it done
again, with a filler that takes any speech and with arcs that skip words. So an error stays local.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from pyhmmk.align.fit import SCORE_ROWS, FillerAcoustics, Yardsticks, losing_runs
from pyhmmk.decode.decoder import Decoder, Search
from pyhmmk.decode.forced import pruning_for
from pyhmmk.decode.hypothesis import Word
from pyhmmk.decode.traceback import SearchNetwork
from pyhmmk.graph.beams import Beams, NoPathError, Pruning
from pyhmmk.graph.transcripts import PAUSE, transcript_network
from pyhmmk.graph.word_graph import Weights, expand_words
from pyhmmk.model.arrays import Floats
from pyhmmk.model.dictionary import Pronunciation
from pyhmmk.model.words import WordNetwork

FILLER = " filler"
# In the units of a lead: right words gain about 4 a frame, and wrong ones lose about 2.
LEAST_LOSS, ANCHOR_LEAD, FILLER_COST, SKIP_COST = 80.0, 600.0, 90.0, 90.0
BEAM, SKIPPING_BEAM = 300.0, 200.0  # the second is spent on the words that a skip passes
NEAR_REACH, MOST_STEPS = 25, 1.5e8  # words that a skip can pass; those x frames
MOST_SCATTERED = 5  # words among three fillers, which then most likely fit by chance
FEWEST_SKIPPED = 10  # phones; fewer are more likely to have been swallowed than left out
MOST_MISHEARD, PHONE_FRAMES = 8, (3, 20)  # words; the range of a mean phone's length
LONG_PASSAGE, LEAST_PLACED = 3000, 0.4  # frames; the share of a short passage's words
# Among many words, some fit any speech by chance, and would push the right path out of the beam.
# So a strong filler first finds the words that are sure, and a weak one then fills in between them.
SURE_BONUS = 2.0


class Placed(NamedTuple):
    token: int  # the word's number; for a pause or the filler, that of the next word
    word: Word

    @property
    def is_word(self) -> bool:
        return self.word.name not in (PAUSE, FILLER)

    @property
    def n_passed(self) -> int:
        return self.token + self.is_word


def leads(placed: Sequence[Placed], sticks: Yardsticks) -> list[float]:
    """An unknown word, whose name begins with a blank, cannot be judged."""
    return [
        0.0
        if word.name[0] == " " and word.name != PAUSE
        else word.acoustic_score - float(sticks.filler[word.end] - sticks.filler[word.start])
        for _, word in placed
    ]


class Placer:
    """The decoder's models must have FILLER. Threads may share one."""

    def __init__(self, decoder: Decoder) -> None:
        self.decoder = decoder

    def place(self, frames: Floats, said: Sequence[str], sticks: Yardsticks) -> list[Placed]:
        """They cover all the frames. Words that were not read are left out."""
        placed = forced = []
        with suppress(NoPathError):
            placed = forced = self._forced(frames, said, Pruning(Beams(BEAM)))
        for search in (self._near_anchors, self._far_anchors, self._between_anchors):
            for span in reversed(_troubled(placed, sticks)):
                before, after = placed[: span.start], placed[span.stop :]
                first, token = (before[-1].word.end, before[-1].n_passed) if before else (0, 0)
                end, end_token = (after[0].word.start, after[0].token) if after else (None, None)
                words = said[token:end_token]
                if new := search(frames[first:end], words):
                    moved = (Placed(token + at, _moved(word, first)) for at, word in new)
                    placed = [*before, *moved, *after]
        found = [each for each in placed if each.is_word]
        is_sure = sum(leads(found, sticks)) > max(ANCHOR_LEAD, SURE_BONUS * sticks.speech[-1])
        is_short = len(frames) < LONG_PASSAGE or not found
        if len(found) < LEAST_PLACED * len(said) and is_short and not is_sure:
            # With so little to go by, the words may be right and the sound poor.
            return forced or self._forced(frames, said, pruning_for(len(frames) + 1))
        return placed

    def _near_anchors(self, frames: Floats, said: Sequence[str]) -> list[Placed]:
        return self._loose(frames, said, SURE_BONUS, 0) if len(said) > NEAR_REACH else []

    def _far_anchors(self, frames: Floats, said: Sequence[str]) -> list[Placed]:
        return self._loose(frames, said, SURE_BONUS) if len(said) > NEAR_REACH else []

    def _between_anchors(self, frames: Floats, said: Sequence[str]) -> list[Placed]:
        placed, cost = self._loose(frames, said), FILLER_COST
        fillers = np.array([token for token, word in placed if word.name == FILLER])
        if np.any(fillers[2:] - fillers[:-2] <= MOST_SCATTERED):
            placed = self._loose(frames, said, filler_cost=(cost := 3 * cost)) or placed
        if self._is_misheard(placed, said):
            with suppress(NoPathError):
                return self._forced(frames, said, Pruning(Beams(np.inf)))
        # To be long enough, a skip may have taken in a word that was said.
        if loose := [
            at for run in _skips(placed, len(said)) if len(run) <= FEWEST_SKIPPED for at in run
        ]:
            return self._loose(frames, said, filler_cost=cost, lone=loose) or placed
        return placed

    def _is_misheard(self, placed: Sequence[Placed], said: Sequence[str]) -> bool:
        """Whether a few words were skipped, and the filler took about as long as they would."""
        skipped = [at for run in _skips(placed, len(said)) for at in run]
        n_phones = sum(len(self.decoder.dictionary[said[at]][0].phones) for at in skipped)
        n_frames = sum(word.end - word.start for _, word in placed if word.name == FILLER)
        shortest, longest = PHONE_FRAMES
        is_as_long = shortest * n_phones < n_frames < longest * n_phones
        return len(skipped) <= MOST_MISHEARD and is_as_long

    def _forced(self, frames: Floats, said: Sequence[str], pruning: Pruning) -> list[Placed]:
        network = self.decoder.compile(transcript_network(said), Weights(), "phones")
        words = self.decoder.search(frames, network, pruning).best().words
        return [Placed(number // 2, word) for number, word in enumerate(words)]

    def _loose(
        self,
        frames: Floats,
        said: Sequence[str],
        bonus: float = 0.0,
        most_steps: float = MOST_STEPS,
        filler_cost: float = FILLER_COST,
        lone: Sequence[int] = (),
    ) -> list[Placed]:
        """The `lone` words may be skipped however short they are."""
        decoder, engine = self.decoder, self.decoder.engine
        reach = max(min(len(said), int(most_steps / max(len(frames), 1))), NEAR_REACH)
        dictionary = {str(at): decoder.dictionary[word] for at, word in enumerate(said)}
        dictionary |= {PAUSE: decoder.dictionary[PAUSE], FILLER: [Pronunciation((FILLER,))]}
        sizes = [len(decoder.dictionary[word][0].phones) for word in said]
        for at in lone:
            sizes[at] = FEWEST_SKIPPED
        words = _loose_network(sizes, SKIPPING_BEAM / reach, filler_cost)
        graph = expand_words(words, dictionary, decoder.contexts, engine.topologies, Weights())
        beams = Beams(BEAM + SKIPPING_BEAM + filler_cost)
        search = Search(
            FillerAcoustics(engine, bonus),
            SearchNetwork(graph, engine.models.hmms, "phones", False),
            Pruning(beams),
        )
        for at in range(0, len(frames), SCORE_ROWS):
            search.advance(frames[at : at + SCORE_ROWS])
        if not (found := search.finish()):
            return []
        placed, token = [], len(said)
        for word in reversed(found.best().words):
            if word.name.isdecimal():
                word = word._replace(name=said[token := int(word.name)])
            placed.append(Placed(token, word))
        return placed[::-1]


def _skips(placed: Sequence[Placed], n_words: int) -> list[range]:
    found = [-1, *(each.token for each in placed if each.is_word), n_words]
    return [range(last + 1, at) for last, at in pairwise(found) if at > last + 1]


def _moved(word: Word, by: int) -> Word:
    phones = tuple(x._replace(start=x.start + by, end=x.end + by) for x in word.phones)
    return word._replace(start=word.start + by, end=word.end + by, phones=phones)


def _troubled(placed: Sequence[Placed], sticks: Yardsticks) -> list[range]:
    """What fits badly, was skipped or was filled, with enough on each side that surely is right."""
    if not placed:
        return [range(0)]
    each, n_passed = leads(placed, sticks), 0
    runs = losing_runs(each, LEAST_LOSS)
    for at, one in enumerate(placed):
        if one.word.name == FILLER or one.token > n_passed:
            runs.append(range(at, at + 1))
        n_passed = one.n_passed
    sure = [
        0.0,
        *accumulate(max(lead, 0) * one.is_word for lead, one in zip(each, placed, strict=True)),
    ]
    spans: list[range] = []
    for run in sorted(runs, key=lambda run: run.start):
        first = max(int(np.searchsorted(sure, sure[run.start] - ANCHOR_LEAD)) - 1, 0)
        end = min(int(np.searchsorted(sure, sure[run.stop] + ANCHOR_LEAD)), len(placed))
        if spans and first <= spans[-1].stop:
            first, end = spans[-1].start, max(end, spans.pop().stop)
        spans.append(range(first, end))
    return spans


def _loose_network(sizes: Sequence[int], step_cost: float, filler_cost: float) -> WordNetwork:
    """Each place has a pause, the filler, another pause, a null node for skipping, and its word."""
    n_words, passed = len(sizes), np.cumsum([0, *sizes])
    nearest = np.searchsorted(passed, passed + FEWEST_SKIPPED)
    leaps, last = np.flatnonzero(nearest < n_words), np.flatnonzero(nearest <= n_words)
    words = [x for at in range(n_words + 1) for x in (PAUSE, FILLER, PAUSE, None, str(at))]
    pause, filler, after, skip, word = np.arange(len(words), dtype=np.int32).reshape(-1, 5).T
    to_end = -SKIP_COST - np.minimum(step_cost * (n_words - last), SKIPPING_BEAM)
    arcs = [
        (pause, word, 0),
        (word[:-1], pause[1:], 0),
        (pause, filler, -filler_cost),
        (filler, after, 0),
        (after, word, 0),
        (skip[1:], word[1:], 0),
        (skip[1:-1], skip[2:], -step_cost),
        *((source[leaps], skip[nearest[leaps]], -SKIP_COST) for source in (pause, after)),
        *((source[last], np.full(len(last), word[-1]), to_end) for source in (pause, after)),
    ]
    sources, targets = (
        np.concatenate([arc[side] for arc in arcs], dtype=np.int32) for side in (0, 1)
    )
    costs = np.concatenate([np.zeros(len(source)) + cost for source, _, cost in arcs])
    return WordNetwork([*words[:-1], None], sources, targets, costs, 0, len(words) - 1)
