"""The stage that ties triphones."""

from __future__ import annotations

from dataclasses import dataclass, replace

from pyhmmk.edit.models.cloning import clone_models
from pyhmmk.edit.trees.automatic import derive_questions, tie_triphones
from pyhmmk.errors import InputError
from pyhmmk.graph.transcripts import GENERAL, SILENCE, triphone_names
from pyhmmk.systems.schedule import Training
from pyhmmk.systems.stages.passes import align, count_occupancy, reestimate
from pyhmmk.systems.stages.rebuilding import check_sizes, grow, retie
from pyhmmk.systems.stages.shapes import with_named_transitions

TRIPHONE_FRAMES, FRAMES_PER_STATE, MOST_STATES = 120_000, 1200, 2000


@dataclass(frozen=True)
class TieTriphones:
    """Triphones, tied by trees whose questions come from the monophones. Sizes follow the data.

    Word-internal ones get one Gaussian a state, and by default under twenty minutes keep
    monophones. Cross-word ones can follow any stage, and grow to `n_gaussians` in all.
    """

    n_states: int | None = None
    cross_word: bool = False
    n_gaussians: int | None = None

    def __post_init__(self) -> None:
        check_sizes(self.n_states, self.n_gaussians)
        if self.n_gaussians and not self.cross_word:
            raise InputError("n_gaussians is for cross-word triphones; use SplitMixtures")

    def __call__(self, training: Training) -> None:
        if self.cross_word:
            grow(training, retie(training, align(training), self.n_states), self.n_gaussians)
            return
        corpus, monophones = training.pieces, training.models
        if not self.n_states and corpus.n_frames < TRIPHONE_FRAMES:
            return
        is_mixed = len(monophones.component_weight) > monophones.n_states * monophones.n_streams
        if not corpus.dictionary or training.system.trees or is_mixed:
            raise InputError("tying needs a dictionary, and monophones of one Gaussian a state")
        count_occupancy(training)
        pauses = (SILENCE, GENERAL)
        phones = {name: hmm for name, hmm in monophones.logical.items() if name not in pauses}
        questions = derive_questions(replace(monophones, logical=phones), training.occupancy)
        names = sorted({*triphone_names(corpus.dictionary, phones), *monophones.logical})
        training.models = clone_models(with_named_transitions(monophones), names)
        reestimate(training, "triphones", corpus, 1, "mv")
        n_states = self.n_states or min(corpus.n_frames // FRAMES_PER_STATE, MOST_STATES)
        models, trees = tie_triphones(training.models, training.occupancy, questions, n_states)
        training.system = training.system._replace(models=models, trees=trees)
        reestimate(training, "triphones", corpus, 1)
