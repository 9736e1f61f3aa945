"""Recognising audio as it comes."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.live import NAME, LiveFeatures, Normalisation
from pyhmmk.decode.decoder import Decoder, Search
from pyhmmk.decode.hypothesis import Word
from pyhmmk.errors import InputError
from pyhmmk.features.configured import ConfigInput
from pyhmmk.features.online import InContext, Piece
from pyhmmk.files.writing import PathLike
from pyhmmk.graph.acoustics import StoredScores
from pyhmmk.graph.transcripts import PAUSE_MODELS
from pyhmmk.model.arrays import Floats
from pyhmmk.model.neural_net import Hybrid
from pyhmmk.model.ngram import CLOSINGS, OPENINGS
from pyhmmk.systems.folder import System

POLL_FRAMES = 32  # the search takes its frames in such blocks
OVERLAP_FRAMES = 16  # of a pause, searched again since a weak sound may have begun in them
IMPATIENT_SHARE = 2 / 3  # of the longest utterance, after which any pause ends it
SETTLED_FRAMES, KEPT_FRAMES = 50, 400  # with no pause, the cut is a word's end this far back


class TimedWord(NamedTuple):
    text: str
    start: float  # in seconds from the stream's first sample
    end: float


class Utterance(NamedTuple):
    words: tuple[TimedWord, ...]
    start: float
    end: float
    is_complete: bool  # whether its path reached the network's end

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)


class Stream:
    """`feed` and `finish` return the utterances that have ended; `partial` the one under way.

    No final result depends on how the audio is cut into pieces. A stream is for one thread.
    """

    def __init__(
        self,
        system: System,
        decoder: Decoder,
        start: Callable[[Decoder], Search],
        rate_hz: float,
        normalisation: Normalisation | PathLike | None,
        keeps_adapting: bool,
        pause: float | None,
        longest: float | None,
    ) -> None:
        for name, seconds, least in (("pause", pause, 0.01), ("longest", longest, 2)):
            if seconds is not None and not least <= seconds < math.inf:
                raise InputError(f"{name} must be None, or seconds from {least}; not {seconds}")
        models, net = system.models, system.scorer if isinstance(system.scorer, Hybrid) else None
        source = system.front_end, system.config, models.input_transform
        if system.net_front_end:
            source = system.net_front_end, system.config, None
        if net and net.input.variables:
            source = None, ConfigInput(net.input.variables).over(system.config), None
        self._features = LiveFeatures(*source, rate_hz, normalisation, keeps_adapting)
        example = self._features.example
        decoder.acoustics.check(example.kind, example.frames.shape[1], NAME)
        self._scored = InContext(lambda frames: frames, 0)
        if net:  # the search would show it only one piece at a time
            self._scored = InContext(net.scores, net.net.reach, POLL_FRAMES)
            decoder = decoder.with_acoustics(StoredScores(models.n_states))
        self._start, self._quiet_states = partial(start, decoder), _quiet_states(system, decoder)
        self._pause, self._longest = (
            (seconds or math.inf) / self._features.seconds for seconds in (pause, longest)
        )
        self._recent: list[Floats] = []  # the frames before `_now`, of which KEPT_FRAMES are needed
        self._now, self._is_finished = 0, False
        self._begin(0)

    @property
    def normalisation(self) -> Normalisation | None:
        """As it now stands, for a later stream of the same speaker. It can be pickled."""
        return self._features.normalisation

    def feed(self, audio: Piece) -> list[Utterance]:
        """Takes 16-bit integers, their little-endian bytes, or floats from -1 to 1."""
        self._check_open()
        return self._heard(audio, is_last=False)

    def partial(self) -> Utterance:
        """Later audio may change its words."""
        words = () if self._is_finished else self._search.partial().words
        return self._utterance(words, self._now, False)

    def finish(self) -> list[Utterance]:
        self._check_open()
        self._is_finished = True
        ended = self._heard(b"", is_last=True)
        ended += self._taken(self._scored(np.empty((0, 0), np.float32), is_last=True))
        return ended + self._ended()

    def _check_open(self) -> None:
        if self._is_finished:
            raise InputError("the stream is finished; start another")

    def _begin(self, n_again: int) -> None:
        self._search, self._first = self._start(), self._now - n_again
        self._has_speech, self._quiet_since, self._n_spoken = False, math.inf, 0
        if n_again:
            self._search.advance(np.concatenate(self._recent)[-n_again:])

    def _heard(self, audio: Piece, is_last: bool) -> list[Utterance]:
        blocks = self._features.frames(audio, is_last)
        return self._taken(scored for frames in blocks for scored in self._scored(frames))

    def _taken(self, blocks: Iterable[Floats]) -> list[Utterance]:
        ended = []
        for frames in blocks:
            while len(frames):
                n_due = POLL_FRAMES - (self._now - self._first) % POLL_FRAMES
                part, frames = np.ascontiguousarray(frames[:n_due]), frames[n_due:]
                self._search.advance(part)
                self._recent.append(part)
                self._now += len(part)
                if len(part) == n_due:
                    ended += self._polled()
        return ended

    def _polled(self) -> list[Utterance]:
        while sum(map(len, self._recent[1:])) >= KEPT_FRAMES:
            del self._recent[0]
        state, n_frames = self._search.best_state, self._now - self._first
        if is_quiet := state in self._quiet_states:
            # A whole word may have come and gone since the last look.
            n_spoken = sum(map(_is_spoken, self._search.partial().words))
            since = self._quiet_since if n_spoken == self._n_spoken else math.inf
            self._quiet_since, self._n_spoken = min(since, self._now), n_spoken
        else:
            self._has_speech, self._quiet_since = True, math.inf
        has_paused = self._now - self._quiet_since >= self._pause
        if has_paused or state < 0 or (is_quiet and n_frames >= IMPATIENT_SHARE * self._longest):
            ended = self._ended()
            self._begin(OVERLAP_FRAMES * has_paused)
            return ended
        return self._cut_short(n_frames) if n_frames + POLL_FRAMES > self._longest else []

    def _ended(self) -> list[Utterance]:
        words = self._search.partial().words
        if self._now == self._first or not (self._has_speech or words or self._pause == math.inf):
            return []  # finishing would force words on mere silence
        best = found.best() if (found := self._search.finish()) else None
        words = best.words if best else words
        utterance = self._utterance(words, self._now, bool(best and not best.is_partial))
        return [utterance] if any(map(_is_spoken, words)) else []

    def _cut_short(self, n_frames: int) -> list[Utterance]:
        """The words that are settled, and then a new search of the frames after them."""
        words = [x for x in self._search.partial().words if x.end <= n_frames - SETTLED_FRAMES]
        n_again = n_frames - (words[-1].end if words else 0)
        if n_again > min(KEPT_FRAMES, n_frames - POLL_FRAMES):
            words, n_again = list(self._search.partial().words), 0
        utterance = self._utterance(words, self._now - n_again, False)
        self._begin(n_again)
        self._has_speech = bool(n_again)
        return [utterance] if any(map(_is_spoken, words)) else []

    def _utterance(self, words: Iterable[Word], end: int, is_complete: bool) -> Utterance:
        def time(frame: int) -> float:
            return round(
                (self._features.n_skipped + self._first + frame) * self._features.seconds, 6
            )

        timed = tuple(TimedWord(x.output, time(x.start), time(x.end)) for x in words if x.output)
        return Utterance(timed, time(0), time(end - self._first), is_complete)


def _is_spoken(word: Word) -> bool:
    return bool(word.output) and word.name not in OPENINGS + CLOSINGS


def _quiet_states(system: System, decoder: Decoder) -> set[int]:
    """Those of the usual models of pauses, and of the models of the sentence's ends."""
    ends = (x for word in OPENINGS + CLOSINGS for x in decoder.dictionary.get(word, ()))
    return set(system.models.states_of([*PAUSE_MODELS, *(name for x in ends for name in x.phones)]))
