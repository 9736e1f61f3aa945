"""Passes over a corpus that align with one set of Gaussians, and gather sums for another."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from pyhmmk.adapt.classes import Classes
from pyhmmk.adapt.estimation import Method, SpeakerSums
from pyhmmk.adapt.posteriors import Posteriors, matched
from pyhmmk.adapt.store import Naming, TransformStore
from pyhmmk.corpus.utterances import TranscribedCorpus, Utterance
from pyhmmk.edit.pools import components_of, indices
from pyhmmk.errors import InputError
from pyhmmk.formats.script import ScriptEntry
from pyhmmk.graph.beams import Beams, NoPathError
from pyhmmk.graph.engine import Engine, check_fit
from pyhmmk.model.arrays import Floats, Indices, starts_of
from pyhmmk.model.model_set import Hmm, ModelSet
from pyhmmk.model.statistics import PassTotals
from pyhmmk.model.transforms import Transform
from pyhmmk.parallel.pickling import PickledAsArguments
from pyhmmk.parallel.workers import Workers, map_reduce, ordered_map
from pyhmmk.train.ml.embedded import Matcher, Outcome, checked_frames, training_engine


class Setting(NamedTuple):
    """How each utterance is aligned, and in what space its sums are gathered."""

    beams: Beams = Beams()
    chain_floor: float = 0.0
    store: TransformStore | None = None
    input: Naming | None = None  # of the transforms that the alignment uses
    parent: Naming | None = None  # of those that the sums are gathered under

    def names(self, entry: ScriptEntry) -> tuple[str | None, str | None]:
        return self.input and self.input.of(entry), self.parent and self.parent.of(entry)

    def under(self, name: str | None, models: ModelSet) -> ModelSet:
        return self.store.applied(name) if self.store and name else models

    def matcher(self, engine: Engine, totals: PassTotals, name: str | None = None) -> Matcher:
        """One that records, with the engine's models under this transform."""
        engine = engine.with_gaussians(self.under(name, engine.models)) if name else engine
        return Matcher(engine, totals, self.beams, self.chain_floor, records=True)


class Estimate(NamedTuple):
    transform: Transform
    outcomes: list[Outcome]
    log_likelihood: float
    n_frames: int


def speaker_transforms(
    models: ModelSet,
    corpus: TranscribedCorpus,
    speakers: Sequence[Sequence[Utterance]],
    classes: Classes,
    method: Method,
    setting: Setting,
    workers: Workers = None,
) -> Iterator[Estimate]:
    job = _SpeakerPass(models, corpus.with_only(()), classes, method, setting)
    return ordered_map(job, speakers, workers)


class _SpeakerPass(PickledAsArguments):
    def __init__(
        self,
        models: ModelSet,
        corpus: TranscribedCorpus,
        classes: Classes,
        method: Method,
        setting: Setting,
    ) -> None:
        self.engine, self.corpus = training_engine(models), corpus
        self.classes, self.method, self.setting = classes, method, setting

    def __call__(self, utterances: Sequence[Utterance]) -> Estimate:
        setting, models, outcomes = self.setting, self.engine.models, []
        totals, parent = PassTotals.zeros(models), setting.names(utterances[0].entry)[1]
        sums = SpeakerSums(setting.under(parent, models), self.classes, self.method)
        for (name, other_parent), run in _by_names(setting, utterances):
            if other_parent != parent:
                raise InputError(
                    f"one transform cannot have both {parent} and {other_parent} as its parent"
                )
            matcher = setting.matcher(self.engine, totals, name)
            for utterance in run:
                frames = checked_frames(self.corpus, utterance, matcher.engine)
                outcome, found = matched(matcher, frames, utterance.words)
                outcomes.append(outcome)
                if found:
                    sums.add(found)
        transform = sums.transform(parent or models.parent_transform or None)
        return Estimate(transform, outcomes, totals.log_likelihood, totals.n_frames)


class Retraining(NamedTuple):
    """What sets a pass apart from plain Baum-Welch."""

    second: TranscribedCorpus | None = None  # the same utterances, with the features to learn
    aligner: ModelSet | None = None  # other models, whose states the frames are shared out by
    is_full: bool = False  # gather outer products, as for full covariances


def gather_retargeted(
    models: ModelSet,
    corpus: TranscribedCorpus,
    setting: Setting,
    retraining: Retraining,
    workers: Workers = None,
    report: Callable[[list[Outcome]], None] = lambda _: None,
) -> PassTotals:
    """For speaker-adaptive training, single-pass retraining, and semi-tied transforms."""
    second = retraining.second
    pairs = list(zip(corpus.utterances, (second or corpus).utterances, strict=True))
    least_bytes = 16 * models.means.size * (models.vector_size // 2 if retraining.is_full else 1)
    work = [pairs[task.start : task.stop] for task in corpus.tasks(least_bytes)]
    retraining = retraining._replace(second=second and second.with_only(()))
    job = _RetargetedPass(models, corpus.with_only(()), setting, retraining)
    return map_reduce(job, PassTotals.add, work, workers, report)


class _RetargetedPass(PickledAsArguments):
    def __init__(
        self, models: ModelSet, corpus: TranscribedCorpus, setting: Setting, retraining: Retraining
    ) -> None:
        if models.is_discrete or models.n_streams > 1:
            raise InputError("this kind of training needs Gaussians, in one stream")
        self.engine, self.corpus = training_engine(models), corpus
        self.setting, self.retraining = setting, retraining
        self.aligner, self.own_states = None, indices([])
        if retraining.aligner:
            paired, self.own_states = _paired(retraining.aligner, models)
            self.aligner = training_engine(paired)

    def __call__(
        self, task: Sequence[tuple[Utterance, Utterance]]
    ) -> tuple[PassTotals, list[Outcome]]:
        setting, models, outcomes = self.setting, self.engine.models, []
        totals, seconds = PassTotals.zeros(models), iter(second for _, second in task)
        statistics = totals.statistics
        if self.retraining.is_full:
            statistics.second = np.zeros((models.n_gaussians, statistics.first.shape[1] ** 2))
        for (name, parent), run in _by_names(setting, [first for first, _ in task]):
            matcher = setting.matcher(self.engine, totals, name)
            engine = matcher.engine
            target = engine.models if parent == name else setting.under(parent, models)
            if target.means is not models.means or target.variances is not models.variances:
                raise InputError(f"{parent}: adaptive training takes only CMLLR transforms")
            for utterance, second in zip(run, seconds, strict=False):
                frames = checked_frames(self.corpus, utterance, engine)
                arranged = engine.arranged(frames)
                if self.aligner:
                    outcomes.append(self._add_by_aligner(matcher, frames, arranged, utterance))
                else:
                    outcomes.append(matcher.add(arranged, utterance.words, None))
                if not isinstance(outcomes[-1], NoPathError):
                    found = Posteriors.taken(
                        matcher.adder, models, arranged, self._learnt(frames, second)
                    )
                    found.as_seen_by(target).add_to(statistics.first, statistics.second, models)
        return totals, outcomes

    def _learnt(self, frames: Floats, second: Utterance) -> Floats:
        if not self.retraining.second:
            return frames
        other = self.retraining.second.frames(second)
        if other.shape != frames.shape:
            raise InputError(
                f"{second.entry.path} has {len(other)} frames of {other.shape[1]} values, but the "
                f"first file of its pair has {len(frames)} of {frames.shape[1]}"
            )
        return other

    def _add_by_aligner(
        self, matcher: Matcher, frames: Floats, arranged: Floats, utterance: Utterance
    ) -> Outcome:
        assert self.aligner
        seen = self.aligner.arranged(frames)
        aligning = self.setting.matcher(self.aligner, PassTotals.zeros(self.aligner.models))
        if isinstance(outcome := aligning.add(seen, utterance.words, None), NoPathError):
            return outcome
        rows, components, weights = aligning.adder.take(seen)
        matcher.adder.add_states(arranged, rows, self.own_states[components], weights)
        hmms = [matcher.engine.models.logical[word] for word in utterance.words]
        matcher.count(hmms, outcome * len(frames), len(frames))
        return outcome


def _by_names(
    setting: Setting, utterances: Sequence[Utterance]
) -> Iterator[tuple[tuple[str | None, str | None], Iterator[Utterance]]]:
    return groupby(utterances, lambda utterance: setting.names(utterance.entry))


def _paired(aligner: ModelSet, models: ModelSet) -> tuple[ModelSet, Indices]:
    """The aligner, with a state for each pair of its own and the models' that a name brings.

    Also gives the models' state for each of its components.
    """
    check_fit(aligner, models.kind, models.vector_size, "the model set to update")
    states, numbers = dict[tuple[int, int], int](), dict[tuple[int, int], int]()
    hmms, logical = list[Hmm](), {}
    for name, hmm in models.logical.items():
        other = aligner.hmms[aligner.logical[name]] if name in aligner.logical else None
        if not other or len(other.states) != len(models.hmms[hmm].states):
            raise InputError(f"the aligning models need a {name} with as many states as it has")
        logical[name] = numbers.setdefault((aligner.logical[name], hmm), len(hmms))
        if logical[name] == len(hmms):
            pairs = zip(other.states, models.hmms[hmm].states, strict=True)
            hmms.append(
                other._replace(states=tuple(states.setdefault(x, len(states)) for x in pairs))
            )
    theirs, ours = map(indices, zip(*states, strict=True))
    components, sizes = components_of(aligner, theirs), np.diff(aligner.mixture_start)[theirs]
    paired = replace(
        aligner,
        component_gaussian=aligner.component_gaussian[components],
        component_weight=aligner.component_weight[components],
        mixture_start=starts_of(sizes),
        state_stream_weights=aligner.state_stream_weights[theirs],
        hmms=tuple(hmms),
        logical=logical,
    )
    return paired, ours.repeat(sizes)
