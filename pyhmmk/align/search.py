"""Aligning one recording with trained models."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from pyhmmk.align.any_speech import with_filler, with_general_model
from pyhmmk.align.boundaries import BoundaryFinder, kept_apart
from pyhmmk.align.conventions import Boundaries, Conventions
from pyhmmk.align.corrections import plain_phone
from pyhmmk.align.fit import FillerAcoustics, Yardsticks
from pyhmmk.align.placing import FILLER, SKIP_COST, Placed, Placer, leads
from pyhmmk.align.records import POOR_FIT, AlignedWord, Alignment, Interval, Stretch
from pyhmmk.align.stretches import doubtful_stretches
from pyhmmk.corpus.speech.records import Item, Passage, Token
from pyhmmk.decode.decoder import Decoder
from pyhmmk.decode.hypothesis import Phone
from pyhmmk.errors import InputError, listing
from pyhmmk.features.configured import Clip
from pyhmmk.formats.native.records import from_json_data
from pyhmmk.graph.beams import NoPathError
from pyhmmk.graph.contexts import ContextRules
from pyhmmk.graph.engine import Engine
from pyhmmk.graph.transcripts import GENERAL, word_of
from pyhmmk.model.arrays import Doubles, Floats
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.systems.folder import System
from pyhmmk.systems.words import in_model_names, with_triphones_of

SHORTEST_SECONDS = 0.005
MOST_OVERHANG = 0.25  # seconds by which an interval may outlast the recording


class _Run(NamedTuple):
    """Words with no filler between them."""

    placed: list[Placed]
    phones: list[Phone]  # those that take any frames
    labels: list[str]  # "" for a pause
    times: Doubles


class Aligner:
    """Threads may share one. It can align these tokens, whose phones the lexicon has."""

    def __init__(self, system: System, tokens: Sequence[Token], lexicon: Dictionary) -> None:
        system = system._replace(models=with_general_model(system.models))
        dictionary, self.lexicon = in_model_names(tokens, lexicon, system.models), lexicon
        rules = ContextRules.from_config(system.config)
        rules = rules._replace(force=system.config.boolean("FORCECXTEXP", True))
        self.engine = Engine(with_filler(with_triphones_of(system, dictionary)))
        self.placer = Placer(Decoder(self.engine, dictionary, rules))
        self.finder = BoundaryFinder(self.engine.models)
        self.n_threads: int | None = 1  # within one recording
        self.conventions = stored_conventions(system)

    def align(self, item: Item, clips: Sequence[Clip], fine: Sequence[Clip] = ()) -> Alignment:
        """Passages that fail are left out, unless all do. Conventions need the `fine` clips."""
        tiers: dict[str, list[AlignedWord]] = {passage.tier: [] for passage in item.passages}
        totals, left_out, stretches = np.zeros(4), [], list[Stretch]()
        for number, (passage, clip) in enumerate(zip(item.passages, clips, strict=True)):
            try:
                runs, placed, sticks, time_of = self._passage(passage, clip)
            except InputError as error:
                tier = f"tier {passage.tier} " if passage.tier else ""
                times = f"from {passage.start:.2f} to {passage.end:.2f} s: " if passage.end else ""
                left_out.append(f"{tier}{times}{error}")
                continue
            for run in runs:
                if self.conventions:
                    moved = self.conventions.moved(_boundaries(run, fine[number]))
                    run = run._replace(times=kept_apart(moved, SHORTEST_SECONDS))
                tiers[passage.tier] += self._words(passage, run, sticks)
            stretches += doubtful_stretches(passage, placed, sticks, time_of)
            totals += _totals(placed, sticks)
        shortfall, n_frames, lead, n_speech = totals.tolist()
        if not n_frames:
            raise InputError(listing(left_out, "; "))
        stretches.sort(key=lambda stretch: stretch.start)
        lead -= SKIP_COST * sum(stretch.kind != POOR_FIT for stretch in stretches)
        details = tuple(left_out), stretches, item.passages, lead / max(n_speech, 1)
        return Alignment(
            item.name, item.audio, clip.duration, tiers, shortfall / n_frames, *details
        )

    def boundaries(
        self, item: Item, clips: Sequence[Clip], fine: Sequence[Clip]
    ) -> list[tuple[str, Boundaries]]:
        """Before any conventions, each with its speaker's tier."""
        found = []
        for passage, clip, fine_clip in zip(item.passages, clips, fine, strict=True):
            with suppress(InputError):  # aligning it will name the fault
                runs = self._passage(passage, clip)[0]
                found += [(passage.tier, _boundaries(run, fine_clip)) for run in runs]
        return found

    def sure_words(self, passage: Passage, clip: Clip) -> list[tuple[float, float]]:
        """The starts and ends of those that fit better than the filler."""
        try:
            _, placed, sticks, time_of = self._placed(passage, clip)
        except InputError:  # aligning it will name the fault
            return []
        words = [each for each in placed if each.is_word]
        pairs = zip(words, leads(words, sticks), strict=True)
        return [(time_of(x.word.start), time_of(x.word.end)) for x, lead in pairs if lead > 0]

    def _placed(
        self, passage: Passage, clip: Clip
    ) -> tuple[Floats, list[Placed], Yardsticks, Callable[[Any], Any]]:
        """The first result is its frames, and the last gives the times of places among them."""
        self.engine.check(self.engine.models.kind, clip.frames.shape[1], "the config's output")
        end_time = clip.duration if passage.end is None else passage.end
        if passage.start >= clip.duration or end_time > clip.duration + MOST_OVERHANG:
            raise InputError(
                f"the TextGrid is longer than the recording, which ends at {clip.duration:.2f} s"
            )
        end_time = min(end_time, clip.duration)
        first, end = clip.frame_at(passage.start), clip.frame_at(end_time)
        frames, said = clip.frames[first:end], list(map(word_of, passage.tokens))
        sticks = FillerAcoustics(self.engine).yardsticks(frames, self.n_threads)
        try:
            placed = self.placer.place(frames, said, sticks)
        except NoPathError as error:
            raise InputError(
                f"the transcript does not fit into {end_time - passage.start:.2f} s "
                f"({error}); is it this recording's?"
            ) from None
        times = clip.time_of(first) + clip.shift * np.arange(len(frames) + 1)
        times[[0, -1]] = passage.start, end_time
        return frames, placed, sticks, partial(np.interp, xp=np.arange(len(times)), fp=times)

    def _passage(
        self, passage: Passage, clip: Clip
    ) -> tuple[list[_Run], list[Placed], Yardsticks, Callable[[Any], Any]]:
        frames, placed, sticks, time_of = self._placed(passage, clip)
        arranged, runs = self.engine.arranged(frames), []
        for is_filler, group in groupby(placed, lambda each: each.word.name == FILLER):
            members = list(group)
            pairs = [pair for each in members for pair in self._spelled(passage, each)]
            if pairs and not is_filler:
                phones, labels = [phone for phone, _ in pairs], [label for _, label in pairs]
                runs.append(
                    _Run(members, phones, labels, time_of(self.finder.boundaries(arranged, phones)))
                )
        return runs, placed, sticks, time_of

    def _spelled(self, passage: Passage, placed: Placed) -> list[tuple[Phone, str]]:
        """The phones that take any frames, with the dictionary's names for them."""
        word = placed.word
        names: Sequence[str]
        if placed.is_word and (key := passage.tokens[placed.token].key) is not None:
            names = self.lexicon[key][word.variant].phones
        else:
            names = [GENERAL * placed.is_word] * len(word.phones)
        return [
            pair for pair in zip(word.phones, names, strict=True) if pair[0].end > pair[0].start
        ]

    def _words(self, passage: Passage, run: _Run, sticks: Yardsticks) -> Iterator[AlignedWord]:
        times, end = run.times.tolist(), 0

        def interval(label: str, first: int, end: int) -> Interval:
            phones = run.phones[first:end]
            low, high, score = phones[0].start, phones[-1].end, sum(x.score for x in phones)
            fit = float(score - sticks.best[high] + sticks.best[low]) / (high - low)
            return Interval(label, times[first], times[end], score / (high - low), fit)

        for placed in run.placed:
            first, end = end, end + sum(phone.end > phone.start for phone in placed.word.phones)
            if placed.is_word and end > first:  # or it has only phones that can be skipped
                text, key = passage.tokens[placed.token]
                if key is None:
                    phones = [interval(GENERAL, first, end)]
                else:
                    phones = [interval(run.labels[at], at, at + 1) for at in range(first, end)]
                yield AlignedWord(interval(text, first, end), phones, key is not None)


def stored_conventions(system: System) -> Conventions | None:
    data = system.sections.get("boundaries")
    if conventions := from_json_data(Conventions | None, data, "the model's boundaries"):
        conventions.check()
    return conventions


def _boundaries(run: _Run, fine: Clip) -> Boundaries:
    return Boundaries(fine, run.times, list(map(plain_phone, run.labels)))


def _totals(placed: Sequence[Placed], sticks: Yardsticks) -> Doubles:
    """The score less the best states', the frames, the words' lead, and the frames of speech."""
    shortfall = sum(word.acoustic_score for _, word in placed) - sticks.best[-1]
    lead = sum(leads([each for each in placed if each.is_word], sticks))
    return np.array([shortfall, len(sticks.best) - 1, lead, sticks.speech[-1]])
