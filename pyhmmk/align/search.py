"""Aligning one recording with trained models."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pyhmmk.align.front_ends import Clip
from pyhmmk.align.records import AlignedWord, Alignment, Interval
from pyhmmk.corpus.speech.records import Item, Passage
from pyhmmk.decode.decoder import Decoder, Pruning
from pyhmmk.decode.hypothesis import Phone, Word
from pyhmmk.errors import InputError, listing
from pyhmmk.graph.beams import Beams
from pyhmmk.graph.contexts import ContextRules
from pyhmmk.graph.engine import Engine, check_fit
from pyhmmk.graph.transcripts import GENERAL, PAUSE, PAUSE_MODELS, transcript_network
from pyhmmk.graph.word_graph import Weights
from pyhmmk.model.arrays import Doubles, Floats
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.model.model_set import ABSENT, Hmm, Macro, ModelSet
from pyhmmk.model.topology import transition_matrix

RULES = ContextRules(force=True)  # word-internal triphones, where the set has any
MOST_SEARCH_STEPS = 1_000_000_000  # frames x active states: it bounds a hopeless search
GENERAL_COMPONENTS = 256
SCORE_ROWS = 1024
MOST_OVERHANG = 0.25  # seconds by which an interval may outlast the recording


def pruning_for(n_frames: int) -> Pruning:
    return Pruning(
        Beams(250, 0, 1e5, factor=6), max_active=max(MOST_SEARCH_STEPS // n_frames, 1000)
    )


def with_general_model(models: ModelSet) -> ModelSet:
    """Add a model of any speech: a mixture of Gaussians drawn evenly from the phones' states."""
    if models.is_discrete:
        raise InputError("discrete models cannot be used here; use HVite")
    speech = (hmm for name, hmm in models.logical.items() if name not in (*PAUSE_MODELS, GENERAL))
    states = np.unique([state for hmm in set(speech) for state in models.hmms[hmm].states])
    if not len(states):
        raise InputError("the models are all of pauses; name a folder with models of phones")
    gaussians, weights = [], []
    for stream in range(models.n_streams):
        own = np.flatnonzero(np.isin(models.component_mixture, states * models.n_streams + stream))
        own = own[:: -(-len(own) // GENERAL_COMPONENTS)]
        gaussians.append(models.component_gaussian[own])
        weights.append(models.component_weight[own] / models.component_weight[own].sum())
    ends = models.mixture_start[-1] + np.cumsum([len(own) for own in weights])
    hmm = Hmm(" general", (models.n_states,) * 3, len(models.transitions))
    return replace(
        models,
        component_gaussian=np.concatenate([models.component_gaussian, *gaussians]),
        component_weight=np.concatenate([models.component_weight, *weights]),
        mixture_start=np.append(models.mixture_start, ends).astype(np.int32),
        state_stream_weights=np.append(models.state_stream_weights, [ABSENT]).astype(np.int32),
        transitions=(*models.transitions, transition_matrix(3, "linear")),
        hmms=(*models.hmms, hmm),
        logical=models.logical | {GENERAL: len(models.hmms)},
        macros=(*models.macros, Macro("h", hmm.name, len(models.hmms), "")),
    )


class Aligner:
    """Threads may share one. `dictionary` names models; `lexicon` has the user's own phones."""

    def __init__(
        self, models: ModelSet, dictionary: Dictionary, lexicon: Dictionary, rules: ContextRules
    ) -> None:
        self.decoder, self.lexicon = Decoder(Engine(models), dictionary, rules), lexicon

    def align(self, item: Item, clip: Clip) -> Alignment:
        """Passages that fail are left out, unless all do."""
        models = self.decoder.engine.models
        check_fit(models, models.kind, clip.frames.shape[1], "the config's output")
        tiers: dict[str, list[AlignedWord]] = {passage.tier: [] for passage in item.passages}
        shortfall, n_frames, left_out = 0.0, 0, []
        for passage in item.passages:
            try:
                words, own_shortfall, own_frames = self._passage(passage, clip)
            except InputError as error:
                tier = f"tier {passage.tier} " if passage.tier else ""
                times = f"from {passage.start:.2f} to {passage.end:.2f} s: " if passage.end else ""
                left_out.append(f"{tier}{times}{error}")
                continue
            tiers[passage.tier] += words
            shortfall += own_shortfall
            n_frames += own_frames
        if not n_frames:
            raise InputError(listing(left_out, "; "))
        fit = shortfall / n_frames
        return Alignment(item.name, item.audio, clip.duration, tiers, fit, tuple(left_out))

    def _passage(self, passage: Passage, clip: Clip) -> tuple[list[AlignedWord], float, int]:
        """Its words, their fit summed over its frames, and the number of those."""
        end_time = clip.duration if passage.end is None else passage.end
        if passage.start >= clip.duration or end_time > clip.duration + MOST_OVERHANG:
            raise InputError(
                f"the TextGrid is longer than the recording, which ends at {clip.duration:.2f} s"
            )
        end_time = min(end_time, clip.duration)
        first, end = clip.frame_at(passage.start), clip.frame_at(end_time)
        frames = clip.frames[first:end]
        network = self.decoder.compile(transcript_network(passage.tokens), Weights(), "phones")
        found = self.decoder.search(frames, network, pruning_for(len(frames) + 1)).best()
        times = clip.time_of(first) + clip.shift * np.arange(len(frames) + 1)
        times[[0, -1]] = passage.start, end_time
        ceilings = self._ceilings(frames)
        words = [word for word in found.words if word.name != PAUSE]
        shortfall = float(found.acoustic_score - ceilings[-1])
        return list(self._words(passage, words, times, ceilings)), shortfall, len(frames)

    def _ceilings(self, frames: Floats) -> Doubles:
        """The running sum of each frame's best state score, from 0."""
        engine = self.decoder.engine
        rows = (
            engine.arranged(frames[at : at + SCORE_ROWS])
            for at in range(0, len(frames), SCORE_ROWS)
        )
        best = np.concatenate([[0.0], *(engine.scorer.scores(own).max(axis=1) for own in rows)])
        return np.cumsum(best)

    def _words(
        self, passage: Passage, words: Sequence[Word], times: Doubles, ceilings: Doubles
    ) -> Iterator[AlignedWord]:
        def interval(label: str, phones: Sequence[Phone]) -> Interval:
            start, end, score = phones[0].start, phones[-1].end, sum(p.score for p in phones)
            fit = float(score - ceilings[end] + ceilings[start]) / (end - start)
            return Interval(
                label, float(times[start]), float(times[end]), score / (end - start), fit
            )

        for token, word in zip(passage.tokens, words, strict=True):
            if word.end == word.start:  # it has no phones, or only ones that can be skipped
                continue
            if token.key is None:
                phones = [interval(GENERAL, word.phones)]
            else:
                spelled = zip(
                    self.lexicon[token.key][word.variant].phones, word.phones, strict=True
                )
                phones = [interval(name, [own]) for name, own in spelled if own.end > own.start]
            yield AlignedWord(interval(token.text, word.phones), phones, token.key is not None)
