"""Aligning one recording with trained models."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pyhmmk.align.records import AlignedWord, Alignment, Interval
from pyhmmk.corpus.speech.records import Item, Passage, Token
from pyhmmk.decode.decoder import Decoder
from pyhmmk.decode.forced import pruning_for
from pyhmmk.decode.hypothesis import Phone, Word
from pyhmmk.errors import InputError, listing
from pyhmmk.features.configured import Clip
from pyhmmk.graph.contexts import ContextRules
from pyhmmk.graph.engine import Engine, check_fit
from pyhmmk.graph.transcripts import GENERAL, PAUSE, PAUSE_MODELS, transcript_network, word_of
from pyhmmk.graph.word_graph import Weights
from pyhmmk.model.arrays import Doubles, Floats
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.model.model_set import ABSENT, Hmm, Macro, ModelSet
from pyhmmk.model.topology import transition_matrix
from pyhmmk.systems.folder import System
from pyhmmk.systems.words import in_model_names, with_triphones_of

GENERAL_COMPONENTS = 256
SCORE_ROWS = 1024
MOST_OVERHANG = 0.25  # seconds by which an interval may outlast the recording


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
        drawn = np.flatnonzero(
            np.isin(models.component_mixture, states * models.n_streams + stream)
        )
        drawn = drawn[:: -(-len(drawn) // GENERAL_COMPONENTS)]
        gaussians.append(models.component_gaussian[drawn])
        weights.append(models.component_weight[drawn] / models.component_weight[drawn].sum())
    ends = models.mixture_start[-1] + np.cumsum([len(mixture) for mixture in weights])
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
    """Threads may share one. It can align these tokens, whose phones the lexicon has."""

    def __init__(self, system: System, tokens: Sequence[Token], lexicon: Dictionary) -> None:
        system = system._replace(models=with_general_model(system.models))
        dictionary, self.lexicon = in_model_names(tokens, lexicon, system.models), lexicon
        rules = ContextRules.from_config(system.config)
        rules = rules._replace(force=system.config.boolean("FORCECXTEXP", True))
        self.decoder = Decoder(Engine(with_triphones_of(system, dictionary)), dictionary, rules)

    def align(self, item: Item, clips: Sequence[Clip]) -> Alignment:
        """Passages that fail are left out, unless all do."""
        models = self.decoder.engine.models
        check_fit(models, models.kind, clips[0].frames.shape[1], "the config's output")
        tiers: dict[str, list[AlignedWord]] = {passage.tier: [] for passage in item.passages}
        shortfall, n_frames, left_out = 0.0, 0, []
        for passage, clip in zip(item.passages, clips, strict=True):
            try:
                words, its_shortfall, its_frames = self._passage(passage, clip)
            except InputError as error:
                tier = f"tier {passage.tier} " if passage.tier else ""
                times = f"from {passage.start:.2f} to {passage.end:.2f} s: " if passage.end else ""
                left_out.append(f"{tier}{times}{error}")
                continue
            tiers[passage.tier] += words
            shortfall += its_shortfall
            n_frames += its_frames
        if not n_frames:
            raise InputError(listing(left_out, "; "))
        fit = shortfall / n_frames
        return Alignment(
            item.name, item.audio, clip.duration, tiers, fit, tuple(left_out), (), item.passages
        )

    def _passage(self, passage: Passage, clip: Clip) -> tuple[list[AlignedWord], float, int]:
        """Its words, their fit summed over its frames, and the number of those."""
        end_time = clip.duration if passage.end is None else passage.end
        if passage.start >= clip.duration or end_time > clip.duration + MOST_OVERHANG:
            raise InputError(
                f"the TextGrid is longer than the recording, which ends at {clip.duration:.2f} s"
            )
        end_time = min(end_time, clip.duration)
        first, end = clip.frame_at(passage.start), clip.frame_at(end_time)
        frames, said = clip.frames[first:end], list(map(word_of, passage.tokens))
        network = self.decoder.compile(transcript_network(said), Weights(), "phones")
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
        best = np.concatenate([[0.0], *(engine.scorer.scores(block).max(axis=1) for block in rows)])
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
                phones = [
                    interval(name, [phone]) for name, phone in spelled if phone.end > phone.start
                ]
            yield AlignedWord(interval(token.text, word.phones), phones, token.key is not None)
