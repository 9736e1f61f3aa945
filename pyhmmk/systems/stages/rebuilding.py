"""New cross-word triphones from an alignment, for whichever features the corpus now has."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyhmmk.edit.models.cloning import clone_models
from pyhmmk.edit.models.mixtures import split_mixtures
from pyhmmk.edit.trees.automatic import add_shared, derive_questions, tie_triphones
from pyhmmk.features.transforms import check_count
from pyhmmk.graph.contexts import split_name
from pyhmmk.graph.transcripts import (
    GENERAL,
    PAUSE_MODELS,
    SILENCE,
    cross_word_names,
    names_across_words,
)
from pyhmmk.model.arrays import Doubles, Floats, Indices, group_sums
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.selection import compacted
from pyhmmk.model.statistics import Statistics
from pyhmmk.systems.schedule import Training
from pyhmmk.systems.stages.passes import floors_of, realign
from pyhmmk.systems.stages.shapes import flat_models, with_named_transitions
from pyhmmk.train.floors import default_floors
from pyhmmk.train.ml.embedded import gather
from pyhmmk.train.ml.paths import Aligned
from pyhmmk.train.ml.update import MlUpdate

# Sizes for so many frames. States go with the 0.4th power of the data, and Gaussians with its root.
USUAL_FRAMES, USUAL_STATES, USUAL_GAUSSIANS = 300_000, 660, 5000
LEAST_STATE_FRAMES, LEAST_GAUSSIAN_FRAMES = 100, 25
SHARE_POWER = 0.3  # of a state's frames, which gives its share of the Gaussians
MOST_LISTED_PHONES = 60  # with more, the list has only the triphones of the training words
N_STEPS, N_GROWING_STEPS, REALIGNING_STEPS = 16, 12, (8, 13)


class Priors(NamedTuple):
    """How many frames each average counts as, in every Gaussian."""

    state_variance: float
    overall_variance: float
    state_mean: float


# New speakers' frames stray further from the training data if they are not adapted.
UNADAPTED, ADAPTED = Priors(40, 10, 8), Priors(10, 0, 0)


def check_sizes(n_states: int | None, n_gaussians: int | None) -> None:
    for name, size in (("n_states", n_states), ("n_gaussians", n_gaussians)):
        if size is not None:
            check_count(size, name)


def usual_sizes(n_frames: int) -> tuple[int, int]:
    """Of states and of Gaussians."""
    ratio = n_frames / USUAL_FRAMES
    n_gaussians = USUAL_GAUSSIANS * min(ratio**0.5, ratio)
    return max(round(USUAL_STATES * ratio**0.4), 1), max(round(n_gaussians), 1)


def retie(training: Training, data: Aligned, n_states: int | None) -> Aligned:
    """Replace the models by tied ones of one Gaussian a state. Gives the paths through those."""
    training.progress("tying states", 0, 1)
    bases = [split_name(hmm.name)[1] for hmm in training.models.hmms]
    spoken = [[bases[hmm] for hmm in path.hmms.tolist()] for path in data.paths]

    def through(models: ModelSet, names: list[list[str]]) -> Aligned:
        pairs = zip(data.paths, names, strict=True)
        return data._replace(paths=[path.through(models, chain) for path, chain in pairs])

    def fitted(models: ModelSet, names: list[list[str]]) -> tuple[ModelSet, Doubles]:
        statistics = through(models, names).gather(models, training.workers)
        floors = default_floors(models, training.variance, fraction=0.01)
        return MlUpdate(floors, "mv")(models, statistics), _occupancy(models, statistics)

    monophones, occupancy = fitted(_unfitted(training, bases), spoken)
    if not training.tuning.has_contexts:
        training.system = training.system._replace(models=monophones, scorer=None)
        return through(monophones, spoken)
    phones = monophones.logical.keys() - {GENERAL, *PAUSE_MODELS}
    contexts = {x: hmm for x, hmm in monophones.logical.items() if x in phones or x == SILENCE}
    questions = derive_questions(replace(monophones, logical=contexts), occupancy)
    chains = [names_across_words(chain, phones) for chain in spoken]
    lone = (names_across_words([name], phones) for name in monophones.logical)  # if never heard
    seen = sorted(set[str]().union(*chains, *lone))
    untied, occupancy = fitted(clone_models(monophones, seen), chains)
    n_states = n_states or usual_sizes(data.corpus.n_frames)[0]
    tied, trees = tie_triphones(untied, occupancy, questions, n_states, 0, LEAST_STATE_FRAMES)
    words = training.corpus.dictionary if len(phones) > MOST_LISTED_PHONES else None
    training.system = training.system._replace(
        models=add_shared(tied, trees, cross_word_names(phones, words)),
        trees=trees,
        config=training.system.config.overridden(FORCECXTEXP="T", ALLOWXWRDEXP="T"),
        scorer=None,
    )
    return through(training.models, chains)


def grow(
    training: Training,
    data: Aligned,
    n_gaussians: int | None,
    before_step: Callable[[int, Aligned], Aligned] = lambda _, data: data,
    priors: Priors = UNADAPTED,
) -> Aligned:
    """Add Gaussians in small steps, most of them on the same paths, and end with Baum-Welch."""
    n_frames, n_states = data.corpus.n_frames, training.models.n_states
    factor = max((n_gaussians or usual_sizes(n_frames)[1]) / n_states, 1)
    growing = priors._replace(state_mean=0)  # or the halves of a split could not part
    for step in range(N_STEPS):
        training.progress("adding Gaussians", step, N_STEPS)
        data = before_step(step, realign(training, data) if step in REALIGNING_STEPS else data)
        _update(training, data.gather(training.models, training.workers), growing)
        if step < N_GROWING_STEPS:
            total = n_states * factor ** ((step + 1) / N_GROWING_STEPS)
            training.models = compacted(split_mixtures(training.models, _shares(training, total)))
    networks = [path.network for path in data.paths]
    totals = gather(training.models, data.corpus, training.tuning.beams, training.workers, networks)
    _update(training, totals.statistics, priors)
    return data


def smoothed_update(training: Training, statistics: Statistics, priors: Priors) -> ModelSet:
    """A Gaussian with few frames keeps close to the others of its state."""
    models = MlUpdate(floors_of(training), "tmvw", False)(training.models, statistics)
    counts, weights = statistics.component_counts[:, None], models.component_weight[:, None]

    def smoothed(pool: Floats, owners: Indices, in_state: float, in_all: float = 0) -> Floats:
        if not in_state + in_all:
            return pool
        pool, rows = pool.copy(), owners[models.component_gaussian]
        state = np.add.reduceat(weights * pool[rows], models.mixture_start[:-1])
        sums = counts * pool[rows]
        prior = in_state * state[models.component_mixture] + in_all * sums.sum(0) / counts.sum()
        pool[rows] = (sums + prior) / (counts + in_state + in_all)
        return pool

    return replace(
        models,
        means=smoothed(models.means, models.gaussian_mean, priors.state_mean),
        variances=smoothed(
            models.variances,
            models.gaussian_variance,
            priors.state_variance,
            priors.overall_variance,
        ),
    )


def _update(training: Training, statistics: Statistics, priors: Priors) -> None:
    training.occupancy = _occupancy(training.models, statistics)
    training.models = smoothed_update(training, statistics, priors)


def _occupancy(models: ModelSet, statistics: Statistics) -> Doubles:
    return group_sums(models.component_mixture, statistics.component_counts)


def _shares(training: Training, total: float) -> Indices:
    """Each state's number of Gaussians: the next always goes where it is most overdue."""
    now, frames = np.diff(training.models.mixture_start), training.occupancy
    ranks = now[:, None] + np.arange(1, now.max() + 3)
    claims = frames[:, None] ** SHARE_POWER / ranks
    claims[ranks * LEAST_GAUSSIAN_FRAMES > frames[:, None]] = 0
    best = np.argsort(-claims, axis=None, kind="stable")[: max(round(total) - now.sum(), 0)]
    states = best[claims.flat[best] > 0] // ranks.shape[1]
    return (now + np.bincount(states, minlength=len(now))).astype(np.int32)


def _unfitted(training: Training, bases: list[str]) -> ModelSet:
    """Monophones with the models' transitions, whose states all fit the corpus as a whole."""
    old = training.models
    hmms = dict(sorted(zip(bases, old.hmms, strict=True)))
    kind = training.front_end.kind if training.front_end else old.kind
    models = flat_models({x: len(hmm.states) for x, hmm in hmms.items()}, kind, training.sample)
    transitions = tuple(old.transitions[hmm.transition] for hmm in hmms.values())
    return with_named_transitions(replace(models, transitions=transitions))
