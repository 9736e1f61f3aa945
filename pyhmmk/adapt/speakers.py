"""One constrained MLLR transform for a speaker whose frames are aligned to states."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from pyhmmk.adapt.classes import Classes
from pyhmmk.adapt.estimation import Method, SpeakerSums
from pyhmmk.adapt.posteriors import Posteriors
from pyhmmk.graph.engine import Engine
from pyhmmk.graph.transcripts import PAUSE_MODELS
from pyhmmk.model.arrays import Floats
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.statistics import Statistics
from pyhmmk.model.transforms import Linear
from pyhmmk.train.ml.paths import LEAST_POSTERIOR, Path

# The prior holds the transform of one who says little near the identity.
METHOD = Method("CMLLR", least_frames=0, n_sweeps=20, prior_frames=100)
LEAST_SPEECH_FRAMES = 150
SPEAKER_FRAMES = 30_000  # more would hardly change a transform


def posteriors_along(
    engine: Engine, pairs: Iterable[tuple[Floats, Path]], seen: Linear | None = None
) -> Iterator[tuple[Posteriors, Path]]:
    """Of the Gaussians within each frame's state, which see the frames through `seen`."""
    recorder = engine.recorder(Statistics.zeros(engine.models), LEAST_POSTERIOR)
    for frames, path in pairs:
        path.add_to(recorder, arranged := engine.arranged(seen.mapped(frames) if seen else frames))
        yield Posteriors.taken(recorder, engine.models, arranged, frames), path


def speaker_transform(target: ModelSet, found: Iterable[tuple[Posteriors, Path]]) -> Linear | None:
    """None if there is too little speech. Pauses say nothing of a voice, and are left out."""
    is_speech = np.ones(target.n_states, bool)
    is_speech[target.states_of(PAUSE_MODELS)] = False
    sums, n_frames = SpeakerSums(target, Classes.single(target), METHOD), 0
    for (frames, rows, gaussians, weights), path in found:
        n_frames += int(is_speech[path.states].sum())
        kept = is_speech[path.states[rows]]
        sums.add(Posteriors(frames, rows[kept], gaussians[kept], weights[kept]))
    return sums.transform().linears[0] if n_frames >= LEAST_SPEECH_FRAMES else None
