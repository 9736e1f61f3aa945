"""Decoding lists of files."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from pyhmmk.decode.decoder import Decoder, Language
from pyhmmk.decode.hypothesis import Hypothesis
from pyhmmk.decode.traceback import Level, Traceback
from pyhmmk.errors import InputError, listing
from pyhmmk.features.loader import Loader
from pyhmmk.formats.script import ScriptEntry
from pyhmmk.formats.slf import read_network
from pyhmmk.graph.beams import NoPathError
from pyhmmk.graph.engine import Acoustics
from pyhmmk.graph.word_graph import Weights
from pyhmmk.model.ngram import NGram
from pyhmmk.model.words import WordNetwork
from pyhmmk.parallel.pickling import PickledAsArguments

if TYPE_CHECKING:
    from pyhmmk.decode.tree import Network

# A file's own network: its words, or the path of its lattice. None where all share one.
NetworkSource = list[str] | str | None


class Result(NamedTuple):
    hypotheses: list[Hypothesis]  # best first
    lattice: WordNetwork | None
    n_frames: int
    period_100ns: int
    mean_active: float  # states a frame


class DecodingJob(PickledAsArguments):
    """The job of one task: a result, or the reason why there is none, for each of some files."""

    def __init__(
        self,
        decoder: Decoder,
        loader: Loader,
        network: Language | None,
        weights: Weights,
        limits: Mapping[str, Any],
        level: Level,
        n_predecessors: int = 1,
        n_best: int = 1,
        makes_lattices: bool = False,
        adapted: Callable[[ScriptEntry], Acoustics] | None = None,
        ends: tuple[str, str] | None = None,
    ) -> None:
        """`limits` replace fields of the network's own pruning. `ends` are an n-gram's."""
        self.decoder, self.loader, self.adapted = decoder, loader, adapted
        self.weights, self.limits, self.level, self.ends = weights, limits, level, ends
        self.n_predecessors, self.n_best = n_predecessors, n_best
        self.makes_lattices = makes_lattices
        self.shared = self._compile(network) if network else None

    def check(self, sources: Iterable[NetworkSource]) -> None:
        """Report all missing lattices and models now, not when their file's turn comes."""
        named = [source for source in sources if source]
        if missing := [
            path for path in named if isinstance(path, str) and not os.path.exists(path)
        ]:
            raise InputError(f"lattices that cannot be found: {listing(missing)}; check -L and -X")
        words = {word: None for source in named if isinstance(source, list) for word in source}
        if words and not self.decoder.contexts.crosses_words:
            self.decoder.compile(WordNetwork.chain(list(words)), self.weights, "words")

    def __call__(
        self, task: Sequence[tuple[ScriptEntry, NetworkSource]]
    ) -> list[Result | NoPathError]:
        results: list[Result | NoPathError] = []
        for entry, source in task:
            try:
                results.append(self._decode(entry, source))
            except NoPathError as error:
                results.append(error.with_traceback(None))
        return results

    def _compile(self, network: Language) -> Network:
        keeps_rivals = self.n_best > 1 or self.makes_lattices
        if isinstance(network, NGram):
            return self.decoder.compile_ngram(network, self.weights, keeps_rivals, self.ends)
        return self.decoder.compile(network, self.weights, self.level, keeps_rivals)

    def _decode(self, entry: ScriptEntry, source: NetworkSource) -> Result:
        frames, period_100ns, kind = self.loader.load(entry)
        self.decoder.acoustics.check(kind, frames.shape[1], entry.path)
        if self.shared:
            network = self.shared
        elif isinstance(source, str):
            network = self._compile(read_network(source))
        elif source:
            network = self._compile(WordNetwork.chain(source))
        else:
            raise NoPathError("its transcript is empty")
        pruning = network.pruning._replace(**{**self.limits, "n_predecessors": self.n_predecessors})
        decoder = self.decoder.with_acoustics(self.adapted(entry)) if self.adapted else self.decoder
        traceback = decoder.search(frames, network, pruning)
        hypotheses, as_network = [traceback.best()], None
        if not isinstance(traceback, Traceback):
            if self.makes_lattices:
                as_network = traceback.lattice(period_100ns, self.n_predecessors)
        elif network.keeps_rivals:
            from pyhmmk.decode.lattice import Lattice

            lattice = Lattice(traceback)
            hypotheses = lattice.n_best(self.n_best)
            if self.makes_lattices:
                as_network = lattice.as_network(period_100ns, self.weights.language_scale)
        return Result(hypotheses, as_network, len(frames), period_100ns, traceback.mean_active)


@dataclass(frozen=True)
class FailedFile:
    """Holds the place of a file that has no hypothesis. Using it as one raises its error."""

    path: str
    error: InputError

    def __getattr__(self, name: str) -> NoReturn:
        raise self.error if name[:1] != "_" and hasattr(Hypothesis, name) else AttributeError(name)


def best_or_failure(
    job: DecodingJob, entries: Sequence[ScriptEntry]
) -> list[Hypothesis | FailedFile]:
    """A task in which a file that cannot be read fails alone, like one that has no path."""

    def outcome(entry: ScriptEntry) -> Hypothesis | FailedFile:
        try:
            (result,) = job([(entry, None)])
        except (InputError, OSError) as error:
            place = "" if entry.path in str(error) else f"{entry.path}: "
            return FailedFile(entry.path, InputError(f"{place}{error}"))
        if isinstance(result, NoPathError):
            return FailedFile(entry.path, NoPathError(f"{entry.path}: {result}"))
        return result.hypotheses[0]

    return list(map(outcome, entries))
