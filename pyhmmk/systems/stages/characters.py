"""Models of handwritten characters from nothing, each with states in proportion to its width."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from pyhmmk.corpus.moments import frame_moments
from pyhmmk.corpus.writing.characters import MARGIN, SPACE
from pyhmmk.errors import InputError
from pyhmmk.graph.transcripts import PAUSE
from pyhmmk.model.arrays import Doubles, starts_of
from pyhmmk.model.model_set import ModelSet
from pyhmmk.systems.folder import System
from pyhmmk.systems.schedule import Training
from pyhmmk.systems.stages.flat_start import thinned
from pyhmmk.systems.stages.passes import align, reestimate
from pyhmmk.systems.stages.rebuilding import grow
from pyhmmk.systems.stages.shapes import flat_models
from pyhmmk.train.ml.paths import Aligned, Path

FLAT_START_FRAMES, N_FLAT_PASSES = 250_000, 8
STATES_A_FRAME, SKIP = 0.8, 0.03
PRIOR_CHARACTERS = 2  # of the usual width, which steady that of a rare one
EMPTIEST_SHARE = 0.1


@dataclass(frozen=True)
class CharacterStart:
    """Flat models of one length, which then twice get the lengths that their characters need."""

    is_start = True

    def __call__(self, training: Training) -> None:
        corpus = training.corpus
        if not (dictionary := corpus.dictionary):
            raise InputError("character models need a corpus with a dictionary")
        names = sorted({name for entry in dictionary.values() for name in entry[0].phones})
        usual = corpus.n_frames / sum(len(utterance.words) for utterance in corpus.utterances)
        sizes = {name: 1 if name in (MARGIN, SPACE) else round(usual / 2.2) + 1 for name in names}
        models = _flat(training, {x: (n, usual) for x, n in sizes.items()}, 0)
        if (writing := training.front_end and training.front_end.writing) and not writing.is_pen:
            ink = training.sample[:, 0]  # the first principal component
            blank = frame_moments(training.sample[ink <= np.quantile(ink, EMPTIEST_SHARE)])
            for hmm in (hmm for hmm in models.hmms if hmm.name in (MARGIN, SPACE)):
                models.means[list(hmm.states)] = blank.mean
                models.variances[list(hmm.states)] = 0.3 * training.variance
        written = {word: entry for word, entry in dictionary.items() if word != PAUSE}
        training.system = System(models, dictionary=written)
        reestimate(training, "flat start", thinned(corpus, FLAT_START_FRAMES), N_FLAT_PASSES, "mv")
        for n_gaussians in (2, 4):
            data = _resized(training, align(training))
            n_frames = FLAT_START_FRAMES * n_gaussians // 2
            grow(training, data.sample(n_frames), n_gaussians * training.models.n_states)


def _resized(training: Training, data: Aligned) -> Aligned:
    """New flat models, and paths that share each character's frames evenly among its states."""
    old = training.models
    n_old = np.array([len(hmm.states) for hmm in old.hmms])
    owners = [np.repeat(range(len(x.hmms)), n_old[x.hmms])[x.places] for x in data.paths]
    widths = np.concatenate([np.bincount(owner) for owner in owners])
    hmms, usual = np.concatenate([path.hmms for path in data.paths]), np.median(widths)
    sizes = {}
    for number, hmm in enumerate(old.hmms):
        width = np.median(np.append(widths[hmms == number], [usual] * PRIOR_CHARACTERS))
        n_states = round(STATES_A_FRAME * np.clip(width, usual / 3, usual * 2.2))
        sizes[hmm.name] = {MARGIN: 1, SPACE: 3}.get(hmm.name, max(n_states, 2)), float(width)
    training.models = new = _flat(training, sizes, SKIP)
    n_new, paths = np.array([len(hmm.states) for hmm in new.hmms]), []
    for path, owner in zip(data.paths, owners, strict=True):
        lengths, n_states = np.bincount(owner), n_new[path.hmms]
        within = (np.arange(len(owner)) + 0.5 - starts_of(lengths)[owner]) / lengths[owner]
        places = starts_of(n_states)[owner] + (within * n_states[owner]).astype(int)
        names = [new.hmms[hmm].name for hmm in path.hmms]
        paths.append(Path(path.hmms, places, path.states).through(new, names))
    return data._replace(paths=paths)


def _flat(training: Training, sizes: Mapping[str, tuple[int, float]], skip: float) -> ModelSet:
    """`sizes` has each name's number of states, and its usual frames."""
    models = flat_models({x: n for x, (n, _) in sizes.items()}, training.kind, training.sample)
    return replace(models, transitions=tuple(_moves(*size, skip) for size in sizes.values()))


def _moves(n_states: int, n_frames: float, skip: float) -> Doubles:
    stay = float(np.clip(1 - n_states * (1 - skip) / n_frames, 0.2, 0.85))
    size = n_states + 2
    moves = stay * np.eye(size) + (1 - stay) * (
        (1 - skip) * np.eye(size, k=1) + skip * np.eye(size, k=2)
    )
    moves[0], moves[-1] = np.eye(size)[1], 0
    moves[1:-1] /= moves[1:-1].sum(axis=1, keepdims=True)
    return moves
