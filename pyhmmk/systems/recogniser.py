"""Alignment and recognition from Python, in a few calls."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyhmmk.corpus.data.arrays import check_sequences
from pyhmmk.corpus.tasks import file_tasks
from pyhmmk.decode.decoder import Decoder, Pruning
from pyhmmk.decode.files import DecodingJob, FailedFile, best_or_failure
from pyhmmk.decode.hypothesis import Hypothesis
from pyhmmk.decode.lattice import Lattice
from pyhmmk.decode.traceback import SearchNetwork, Traceback
from pyhmmk.errors import InputError, listing
from pyhmmk.features.loader import FeatureLoader
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.config import Config, read_config
from pyhmmk.formats.dictionary import read_dictionary
from pyhmmk.formats.models.files import load_models, read_model_list
from pyhmmk.formats.script import ScriptEntry
from pyhmmk.formats.slf import read_network
from pyhmmk.graph.acoustics import NetAcoustics, load_scorer
from pyhmmk.graph.beams import Beams, NoPathError
from pyhmmk.graph.contexts import ContextRules
from pyhmmk.graph.engine import Engine
from pyhmmk.graph.word_graph import Weights
from pyhmmk.model.arrays import Floats
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.words import WordNetwork
from pyhmmk.parallel.pickling import PickledAsArguments
from pyhmmk.parallel.workers import ordered_map, workers_of

# A search that fails is tried again with a wider beam, and in the end with one that prunes nothing.
WIDENING = Beams(300, 0, 1e9, factor=8)


class Recogniser(PickledAsArguments):
    """A model set and a dictionary. Threads may share one.

    `data` is a (frames, dimensions) array of the models' kind, or the path of a feature file or a
    recording, which is converted as the config says. Results have words, phones and states, with
    times in frames. If there is no path, NoPathError (an InputError) gives the reason.
    `scorer` is a file from HHybrid or HLargeMargin, which then scores the states.
    """

    def __init__(
        self,
        models: ModelSet,
        dictionary: Dictionary,
        config: Config | None = None,
        scorer: PathLike | None = None,
    ) -> None:
        config = config or Config()
        self.models = models
        rules, acoustics = ContextRules.from_config(config), None
        if scorer:
            acoustics, config = load_scorer(scorer, models, config)
        self._decoder = Decoder(Engine(models), dictionary, rules, acoustics)
        self._kind = acoustics.input.kind if isinstance(acoustics, NetAcoustics) else models.kind
        self._loader = FeatureLoader(config)

    @classmethod
    def load(
        cls,
        model_files: PathLike | Sequence[PathLike],
        dictionary: PathLike,
        model_list: PathLike | None = None,
        config: PathLike | None = None,
        scorer: PathLike | None = None,
    ) -> Recogniser:
        """The files that HVite takes. Without a model list, every model in the files is used."""
        files = [model_files] if isinstance(model_files, str | os.PathLike) else model_files
        models = load_models(files, read_model_list(model_list) if model_list else None)
        settings = read_config([config] if config else [])
        return cls(models, read_dictionary(dictionary), settings, scorer)

    def align(
        self, data: ArrayLike | PathLike, words: str | Sequence[str], *, beam: float | None = None
    ) -> Hypothesis:
        """Find the times of these words, choosing among their pronunciations."""
        if not (words := words.split() if isinstance(words, str) else list(words)):
            raise InputError("there are no words to align")
        network = self._decoder.compile(WordNetwork.chain(words), Weights(), "states")
        return self._search(data, network, beam).best()

    def compile(
        self,
        network: WordNetwork | PathLike,
        language_scale: float = 1.0,
        word_penalty: float = 0.0,
        *,
        n_best: bool = False,
    ) -> SearchNetwork:
        """Prepare a network, or an SLF file, once for many calls of `recognise` or `n_best`."""
        words = network if isinstance(network, WordNetwork) else read_network(network)
        return self._decoder.compile(words, Weights(language_scale, word_penalty), "states", n_best)

    def recognise(
        self, data: ArrayLike | PathLike, network: SearchNetwork, *, beam: float | None = None
    ) -> Hypothesis:
        if not isinstance(network, SearchNetwork):
            raise InputError("the network must be one that `compile` gave")
        return self._search(data, network, beam).best()

    def recognise_files(
        self,
        paths: Iterable[PathLike],
        network: WordNetwork | PathLike,
        language_scale: float = 1.0,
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
        words = network if isinstance(network, WordNetwork) else read_network(network)
        weights = Weights(language_scale, word_penalty)
        job = DecodingJob(self._decoder, self._loader, words, weights, _pruning(beam), "states")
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
            yield result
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
            raise InputError("compile the network with n_best=True")
        return Lattice(self._search(data, network, beam), n).n_best(n)

    def _search(
        self, data: ArrayLike | PathLike, network: SearchNetwork, beam: float | None
    ) -> Traceback:
        return self._decoder.search(self._frames(data), network, _pruning(beam))

    def _frames(self, data: ArrayLike | PathLike) -> Floats:
        if isinstance(data, str | os.PathLike):
            path = os.fspath(data)
            frames, _, kind = self._loader.load(ScriptEntry(path, path))
            self._decoder.acoustics.check(kind, frames.shape[1], path)
            return frames
        (given,) = check_sequences([data])
        self._decoder.acoustics.check(self._kind, given.shape[1], "the array")
        return np.ascontiguousarray(given, np.float32)


def _pruning(beam: float | None) -> Pruning:
    if beam is None:
        return Pruning(WIDENING)
    if not beam >= 0:
        raise InputError(f"the beam must be above 0, or 0 for none; not {beam}")
    return Pruning(Beams(beam or math.inf))
