"""Stages that know who is speaking."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, reduce
from itertools import repeat

from pyhmmk.adapt.personal import SPEECH_LABELS, personalised
from pyhmmk.adapt.posteriors import matched, statistics_of
from pyhmmk.adapt.speakers import SPEAKER_FRAMES, posteriors_along, speaker_transform
from pyhmmk.errors import InputError
from pyhmmk.graph.engine import Engine
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.statistics import PassTotals, Statistics
from pyhmmk.model.transforms import Linear
from pyhmmk.parallel.workers import ordered_map
from pyhmmk.systems.schedule import Training
from pyhmmk.systems.stages.passes import NO_FIT, align, cut_long_utterances, networks_of, realign
from pyhmmk.systems.stages.rebuilding import (
    ADAPTED,
    UNADAPTED,
    check_sizes,
    grow,
    retie,
    smoothed_update,
)
from pyhmmk.train.ml.embedded import Matcher
from pyhmmk.train.ml.paths import TASK_FRAMES_PER_GAUSSIAN, Aligned

TRANSFORM_STEPS = (4, 9, 13)


@dataclass(frozen=True)
class Adapt:
    """MLLR and then MAP of the means, for a corpus of one person's speech."""

    n_passes: int = 2

    def __call__(self, training: Training) -> None:
        if training.long and training.cuts is None:
            cut_long_utterances(training)
        corpus, networks = training.pieces, networks_of(training, training.pieces)
        start, beams = training.models, training.tuning.beams
        for number in range(self.n_passes):
            training.progress("adapting", number, self.n_passes)
            matcher = Matcher(
                Engine(training.models), PassTotals.zeros(start), beams, 0, records=True
            )
            pairs = zip(corpus.utterances, networks or repeat(None), strict=False)
            found = (
                matched(matcher, corpus.frames(x), x.words, network)[1] for x, network in pairs
            )
            training.models = personalised(start, filter(None, found), SPEECH_LABELS)
            if not matcher.totals.n_frames:
                raise InputError(NO_FIT)


@dataclass(frozen=True)
class AdaptiveTraining:
    """Cross-word triphones on frames that each speaker's own CMLLR transform has mapped.

    They become the system's second pass. Its models are the same Gaussians, fitted to the frames
    as they are.
    """

    n_states: int | None = None
    n_gaussians: int | None = None
    is_adaptive = True

    def __post_init__(self) -> None:
        check_sizes(self.n_states, self.n_gaussians)

    def __call__(self, training: Training) -> None:
        def transform(step: int, data: Aligned) -> Aligned:
            return _with_transforms(training, data) if step in TRANSFORM_STEPS else data

        data = retie(training, _with_transforms(training, align(training)), self.n_states)
        data = grow(training, data, self.n_gaussians, transform, ADAPTED)
        models = training.models
        job = partial(_unadapted_sums, Engine(models))
        parts = data.map(job, training.workers, TASK_FRAMES_PER_GAUSSIAN * models.n_gaussians)
        first = smoothed_update(training, reduce(Statistics.add, parts), UNADAPTED)
        training.system = training.system._replace(models=first, second_pass=models)


@contextmanager
def last_pass(training: Training) -> Iterator[None]:
    """Within it, the system is its second pass, if it has one, and the frames are adapted."""
    if not (second := training.system.second_pass):
        yield
        return
    data = _with_transforms(training, align(training), second)
    first, corpus = training.system, training.corpus
    training.models = second.with_hmms_of(first.models)
    transforms = _with_transforms(training, realign(training, data)).corpus.transforms
    training.corpus = corpus._replace(transforms=transforms)
    yield
    training.system, training.corpus = first._replace(second_pass=training.models), corpus


def _with_transforms(training: Training, data: Aligned, target: ModelSet | None = None) -> Aligned:
    """The models share out the frames among Gaussians, which by default are also the target."""
    training.progress("adapting to speakers", 0, 1)
    numbers: dict[str, list[int]] = {}
    for number, utterance in enumerate(data.corpus.utterances):
        numbers.setdefault(utterance.speaker, []).append(number)
    work = [data.only(rows).sample(SPEAKER_FRAMES) for rows in numbers.values()]
    job = partial(_transform, Engine(training.models), target)
    found = zip(numbers, ordered_map(job, work, training.workers), strict=True)
    transforms = {speaker: linear for speaker, linear in found if linear}
    return data._replace(corpus=data.corpus._replace(transforms=transforms))


def _transform(engine: Engine, target: ModelSet | None, speech: Aligned) -> Linear | None:
    seen = speech.corpus.transforms.get(speech.corpus.utterances[0].speaker)
    found = posteriors_along(engine, _unadapted(speech).pairs(), seen)
    return speaker_transform(target or engine.models, found)


def _unadapted(data: Aligned) -> Aligned:
    return data._replace(corpus=data.corpus._replace(transforms={}))


def _unadapted_sums(engine: Engine, part: Aligned) -> Statistics:
    pairs = zip(posteriors_along(engine, part.pairs()), _unadapted(part).pairs(), strict=True)
    found = (posteriors._replace(frames=frames) for (posteriors, _), (frames, _) in pairs)
    return statistics_of(engine.models, found)
