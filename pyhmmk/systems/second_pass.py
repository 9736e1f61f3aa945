"""Acoustics for one speaker, from their frames and the words that a first pass found in them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pyhmmk.adapt.applying import check_adaptable
from pyhmmk.adapt.speakers import SPEAKER_FRAMES, posteriors_along, speaker_transform
from pyhmmk.errors import InputError
from pyhmmk.graph.acoustics import MappedAcoustics
from pyhmmk.graph.beams import Beams
from pyhmmk.graph.contexts import ContextRules, Contexts
from pyhmmk.graph.engine import Acoustics, Engine
from pyhmmk.graph.transcripts import NO_PAUSE, transcript_network
from pyhmmk.graph.word_graph import Weights, expand_words
from pyhmmk.model.arrays import Floats
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.parallel.pickling import PickledAsArguments
from pyhmmk.systems.folder import System
from pyhmmk.systems.words import whole_in_model_names, with_triphones_of
from pyhmmk.train.ml.paths import best_path

BEAMS = Beams(150, 0, 600, factor=4)


class SpeakerAdapter(PickledAsArguments):
    """For a system that we trained, and a dictionary of all the words that it may be given.

    Without a second pass, the system's own Gaussians are adapted. Threads may share one.
    """

    def __init__(self, system: System, dictionary: Dictionary | None = None) -> None:
        if not system.front_end or not (words := dictionary or system.dictionary):
            raise InputError("this needs models from `train_system`; adapt others with HERest -u a")
        check_adaptable(system.models)
        self._dictionary = words | NO_PAUSE
        if system.adds_pauses:
            self._dictionary = whole_in_model_names(words, system.models)
        self._first = Engine(models := with_triphones_of(system, self._dictionary))
        rules = ContextRules.from_config(system.config)
        self._contexts = Contexts(models.logical, self._dictionary, rules)
        self.unadapted: Acoustics = self._first
        second = system.second_pass
        self._second = Engine(second.with_hmms_of(models)) if second else self._first

    def acoustics(self, utterances: Iterable[tuple[Floats, Sequence[str]]]) -> Acoustics:
        """They take the same frames, and score the same states, as the system's models.

        Only the first five minutes are read. With under 1.5 s of speech, this is `unadapted`.
        """
        pairs, room = [], SPEAKER_FRAMES
        expansion = self._dictionary, self._contexts, self._first.topologies, Weights()
        for frames, words in utterances:
            network = expand_words(transcript_network(words), *expansion).network
            if words and (path := best_path(self._first, network, frames, BEAMS)):
                pairs.append((frames, path))
                if (room := room - len(frames)) <= 0:
                    break
        second = self._second
        if not (linear := speaker_transform(second.models, posteriors_along(self._first, pairs))):
            return self.unadapted
        for at, (frames, path) in enumerate(pairs):
            again = best_path(second, path.network, linear.mapped(frames), BEAMS)
            pairs[at] = frames, again or path
        linear = speaker_transform(second.models, posteriors_along(second, pairs, linear)) or linear
        return MappedAcoustics(second, linear)
