"""Alignment and recognition from Python, in a few calls."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyhmmk.corpus.data.arrays import check_sequences
from pyhmmk.corpus.live import Normalisation
from pyhmmk.corpus.speech.lexicon import Lexicon, read_lexicon
from pyhmmk.corpus.speech.tokens import tokens
from pyhmmk.corpus.utterances import file_tasks
from pyhmmk.decode.decoder import Decoder, Language
from pyhmmk.decode.files import DecodingJob, FailedFile, best_or_failure
from pyhmmk.decode.hypothesis import Hypothesis
from pyhmmk.decode.lattice import Lattice
from pyhmmk.decode.traceback import SearchNetwork
from pyhmmk.decode.tree import Network
from pyhmmk.errors import InputError, listing
from pyhmmk.files.reading import path_list
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.arpa import is_arpa, read_arpa
from pyhmmk.formats.config import Config
from pyhmmk.formats.dictionary import read_dictionary
from pyhmmk.formats.script import ScriptEntry
from pyhmmk.formats.slf import read_network
from pyhmmk.graph.acoustics import acoustics_of
from pyhmmk.graph.beams import Beams, NoPathError, Pruning
from pyhmmk.graph.contexts import ContextRules
from pyhmmk.graph.engine import Engine
from pyhmmk.graph.transcripts import PAUSE, with_pauses
from pyhmmk.graph.word_graph import Weights, check_words
from pyhmmk.model.arrays import Floats
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.neural_net import Hybrid
from pyhmmk.model.ngram import CLOSINGS, OPENINGS, UNKNOWNS, NGram
from pyhmmk.model.words import WordNetwork
from pyhmmk.parallel.pickling import PickledAsArguments
from pyhmmk.parallel.workers import ordered_map, workers_of
from pyhmmk.systems.folder import System
from pyhmmk.systems.stream import Stream
from pyhmmk.systems.words import whole_in_model_names, with_triphones_of

NGRAM_SCALE = 15.0
SENTENCE_ENDS = {*OPENINGS, *CLOSINGS}
NO_WORDS = {*SENTENCE_ENDS, *UNKNOWNS}
MOST_NORMALISED_POWER = 3.0  # with their deltas, normalised features have under 1


class Recogniser(PickledAsArguments):
    """A model set and a dictionary. Threads may share one.

    `data` is the path of a recording or feature file, which goes through the models' own front end
    or else the config's, or a (frames, dimensions) array of their features. Results have words,
    phones and states, with times in frames. If there is no path, NoPathError (an InputError) gives
    the reason. `scorer` is a file from HHybrid or HLargeMargin, which then scores the states.
    """

    def __init__(
        self,
        models: ModelSet | System,
        dictionary: Dictionary | None = None,
        config: Config | None = None,
        scorer: PathLike | None = None,
        *,
        speakers: Mapping[str, str] | None = None,
    ) -> None:
        system = models if isinstance(models, System) else System(models, None, config or Config())
        self.system = system = system.with_scorer(scorer)
        if not (dictionary := dictionary or system.dictionary):
            raise InputError("these models come with no dictionary; give one")
        self.models = system.models
        self._lexicon = Lexicon(dictionary) if system.adds_pauses else None
        acoustics = system.scorer and acoustics_of(system.scorer, system.models)
        rules = ContextRules.from_config(system.config)
        words = {} if self._lexicon else dictionary
        self._decoder = Decoder(Engine(system.models), words, rules, acoustics)
        self._dictionary, self._loader = dictionary, system.loader(speakers)

    @classmethod
    def load(
        cls,
        model_files: PathLike | Sequence[PathLike],
        dictionary: PathLike | None = None,
        model_list: PathLike | None = None,
        config: PathLike | None = None,
        scorer: PathLike | None = None,
    ) -> Recogniser:
        """A model folder, or the files that HVite takes. Without a list, every model is used."""
        system = System.load(model_files, model_list, [config] if config else [])
        if dictionary and system.adds_pauses:
            return cls(system, read_lexicon([dictionary]).dictionary, None, scorer)
        return cls(system, read_dictionary(dictionary) if dictionary else None, None, scorer)

    def for_speaker(self, paths: Iterable[PathLike]) -> Recogniser:
        """One that normalises these recordings together, if the models' front end does that."""
        return Recogniser(
            self.system, self._dictionary, speakers=dict.fromkeys(path_list(paths), "")
        )

    def align(
        self, data: ArrayLike | PathLike, words: str | Sequence[str], *, beam: float | None = None
    ) -> Hypothesis:
        """Find the times of these words, choosing among their pronunciations."""
        if isinstance(words, str) and self._lexicon:
            words = [token.text for token in tokens(words, self._lexicon)]
        if not (words := words.split() if isinstance(words, str) else list(words)):
            raise InputError("there are no words to align")
        return self.recognise(data, self.compile(WordNetwork.chain(words)), beam=beam)

    def compile(
        self,
        network: Language | PathLike,
        language_scale: float | None = None,
        word_penalty: float = 0.0,
        *,
        n_best: bool = False,
    ) -> Network:
        """Prepare a network or an n-gram, or an SLF or ARPA file, once for many searches.

        The scale is 1 for a network, and 15 for an n-gram. An n-gram's results have no phones.
        """
        decoder, words = self.decoder_for(network)
        weights = _weights(words, language_scale, word_penalty)
        if isinstance(words, NGram):
            return decoder.compile_ngram(words, weights, n_best)
        return decoder.compile(words, weights, "states", n_best)

    def recognise(
        self, data: ArrayLike | PathLike, network: Network, *, beam: float | None = None
    ) -> Hypothesis:
        pruning = _pruning(beam, network)
        return _spoken(self._decoder.search(self._frames(data), network, pruning).best())

    def stream(
        self,
        network: Network,
        rate_hz: float = 16000,
        *,
        normalisation: Normalisation | PathLike | None = None,
        keeps_adapting: bool = False,
        pause: float | None = 0.6,
        longest: float | None = 30.0,
        beam: float | None = None,
    ) -> Stream:
        """Recognise audio as it comes. An utterance ends after `pause` or `longest` seconds.

        The normalisation runs, unless a recording or an earlier stream gives one. That one is
        fixed or, with `keeps_adapting`, where the running one starts.
        """
        start = partial(Decoder.start, network=network, pruning=_pruning(beam, network))
        settings = rate_hz, normalisation, keeps_adapting, pause, longest
        return Stream(self.system, self._decoder, start, *settings)

    def recognise_files(
        self,
        paths: Iterable[PathLike],
        network: Language | PathLike,
        language_scale: float | None = None,
        word_penalty: float = 0.0,
        *,
        beam: float | None = None,
        client: Any = None,
        strict: bool = True,
    ) -> Iterator[Hypothesis | FailedFile]:
        """One result for each file, in order, on all CPUs or a `distributed.Client`'s workers.

        With `strict`, an error that names every `FailedFile` is raised after the last result.
        """
        if isinstance(paths, str | os.PathLike):
            raise InputError(f"paths must be in a list, not {paths!r}")
        entries = [ScriptEntry(os.fspath(path), os.fspath(path)) for path in paths]
        decoder, words = self.decoder_for(network)
        weights = _weights(words, language_scale, word_penalty)
        loader = self.system.loader({entry.path: os.path.dirname(entry.path) for entry in entries})
        job = DecodingJob(decoder, loader, words, weights, _limits(beam), "states")
        exists = [os.path.exists(entry.path) for entry in entries]
        present = list(compress(entries, exists))
        tasks = file_tasks(present) if present or not entries else []
        work = [present[task.start : task.stop] for task in tasks]
        workers, errors = workers_of(client, None, os.getcwd()), []
        results = chain.from_iterable(ordered_map(partial(best_or_failure, job), work, workers))
        for entry, is_there in zip(entries, exists, strict=True):
            missing = FailedFile(entry.path, InputError(f"{entry.path} cannot be found"))
            result = next(results) if is_there else missing
            if isinstance(result, FailedFile):
                errors.append(result.error)
            yield result if isinstance(result, FailedFile) else _spoken(result)
        if errors and strict:
            kind = NoPathError if all(isinstance(e, NoPathError) for e in errors) else InputError
            raise kind(
                f"{len(errors)} of {len(entries)} files failed (strict=False allows that): "
                + listing(map(str, errors), "; ")
            )

    def n_best(
        self,
        data: ArrayLike | PathLike,
        network: SearchNetwork,
        n: int,
        *,
        beam: float | None = None,
    ) -> list[Hypothesis]:
        if not isinstance(n, int | np.integer) or n < 1:
            raise InputError(f"n must be a whole number from 1, not {n!r}")
        if not (isinstance(network, SearchNetwork) and network.keeps_rivals):
            raise InputError("compile a network of words with n_best=True")
        pruning = _pruning(beam, network)._replace(n_predecessors=int(n))
        lattice = Lattice(self._decoder.search(self._frames(data), network, pruning))
        return list(map(_spoken, lattice.n_best(n)))

    def decoder_for(self, network: Language | PathLike) -> tuple[Decoder, Language]:
        """Models that we trained get their pauses, phones' names and unseen triphones here."""
        if isinstance(network, Network):
            raise InputError("give the network of words or its file, not one that is compiled")
        if isinstance(network, Language):
            words = network
        else:
            words = read_arpa(network) if is_arpa(network) else read_network(network)
        if not (lexicon := self._lexicon):
            return self._decoder, words
        keys = {word: lexicon.find(word) for word in words.words if word}
        entries = {word: lexicon.dictionary[key] for word, key in keys.items() if key}
        if isinstance(words, WordNetwork):
            unknown = [word for word in keys.keys() - SENTENCE_ENDS if not keys[word]]
            check_words(unknown, lexicon.dictionary)
        else:  # a look-up would take <s> for the letter
            entries = {word: x for word, x in entries.items() if word not in NO_WORDS}
        dictionary = whole_in_model_names(entries, self.models)
        engine = Engine(with_triphones_of(self.system, dictionary))
        decoder = Decoder(engine, dictionary, self._decoder.contexts.rules, self._decoder.acoustics)
        if isinstance(words, NGram):
            return decoder, words
        spoken = [word if word in entries else None for word in words.words]
        return decoder, with_pauses(words._replace(words=spoken))

    def _frames(self, data: ArrayLike | PathLike) -> Floats:
        if isinstance(data, str | os.PathLike):
            path = os.fspath(data)
            frames, _, kind = self._loader.load(ScriptEntry(path, path))
            self._decoder.acoustics.check(kind, frames.shape[1], path)
            return frames
        (given,) = check_sequences([data])
        scorer, front_end = self.system.scorer, self.system.front_end
        kind = scorer.input.kind if isinstance(scorer, Hybrid) else self.models.kind
        self._decoder.acoustics.check(kind, given.shape[1], "the array")
        if front_end and front_end.per_speaker and np.mean(given**2) > MOST_NORMALISED_POWER:
            raise InputError("the array is not of the models' own front end; give the recording")
        return np.ascontiguousarray(given, np.float32)


def _spoken(hypothesis: Hypothesis) -> Hypothesis:
    return hypothesis._replace(words=tuple(word for word in hypothesis.words if word.name != PAUSE))


def _weights(words: Language, language_scale: float | None, word_penalty: float) -> Weights:
    usual = NGRAM_SCALE if isinstance(words, NGram) else 1.0
    return Weights(usual if language_scale is None else language_scale, word_penalty)


def _limits(beam: float | None) -> dict[str, Any]:
    """Those that replace the network's own."""
    if beam is None:
        return {}
    if not beam >= 0:
        raise InputError(f"the beam must be above 0, or 0 for none; not {beam}")
    return {"beams": Beams(beam or math.inf), "max_active": 0}


def _pruning(beam: float | None, network: Network) -> Pruning:
    if not isinstance(network, Network):
        raise InputError("the network must be one that `compile` gave")
    return network.pruning._replace(**_limits(beam))
