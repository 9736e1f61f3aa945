"""Searching one person's frames: once to adapt to them, and again for the words."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from pyhmmk.adapt.speakers import SPEAKER_FRAMES
from pyhmmk.decode.confidences import confidences
from pyhmmk.decode.decoder import Decoder, Language
from pyhmmk.decode.hypothesis import Hypothesis, PartialHypothesis, Word
from pyhmmk.decode.lattice import Lattice
from pyhmmk.decode.tree import Network, TreeNetwork, WordEnds
from pyhmmk.errors import InputError
from pyhmmk.formats.native.records import from_json_data
from pyhmmk.graph.acoustics import BlendedAcoustics, MappedAcoustics
from pyhmmk.graph.beams import Beams, NoPathError, Pruning
from pyhmmk.graph.engine import Acoustics
from pyhmmk.graph.word_graph import Weights
from pyhmmk.model.arrays import Floats
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.model.neural_net import Hybrid
from pyhmmk.model.ngram import NGram
from pyhmmk.model.words import WordNetwork
from pyhmmk.parallel.workers import ordered_map
from pyhmmk.systems.folder import System
from pyhmmk.systems.recogniser import Recogniser
from pyhmmk.systems.second_pass import SpeakerAdapter

SECTION = "transcriber"
# Beams, in units of the language scale, and states. Adapted models need no more than the second.
FIRST_LIMITS, LAST_LIMITS = (9.0, 600), (11.5, 1500)
N_PREDECESSORS, PERIOD_100NS = 8, 100_000
FRAMES_AT_ONCE = 100_000
# Adapting to words that were far wrong can spoil the models, and a piece that loses so many nats a
# frame is searched without it. On development data of AN4 and CEDAR, none lost over 6.
MOST_LOSS = 10.0


class PassWeights(NamedTuple):
    """As stored: a language scale and a word penalty for the first pass, and for the last."""

    first: Sequence[float]
    last: Sequence[float]
    blend: float = 0.0  # the share of the Gaussians' scores that the last pass adds to a net's

    @classmethod
    def of(cls, system: System) -> PassWeights:
        stored = from_json_data(cls, system.sections.get(SECTION), "the model's weights")
        is_sound = all(len(x) == 2 and max(map(abs, x)) < 1e4 for x in stored[:2])
        if not (is_sound and 0 <= stored.blend <= 1):
            raise InputError("the model's weights are damaged")
        return stored


class Piece(NamedTuple):
    """What is searched at once."""

    item: int
    frames: Floats
    net_frames: Floats | None = None  # if the net has a front end of its own
    passage: int = 0
    first: int = 0  # frame, in the whole recording

    @property
    def scorer_frames(self) -> Floats:
        return self.frames if self.net_frames is None else self.net_frames


class Heard(NamedTuple):
    piece: Piece
    best: Hypothesis
    lattice: WordNetwork | None
    weights: Weights

    @property
    def fit(self) -> float:
        """The best path's acoustic score a frame; NaN if it has none."""
        n_frames = self.best.words[-1].end if self.best.words else 0
        return self.best.acoustic_score / n_frames if n_frames else math.nan

    def written(self) -> list[tuple[Word, float | None]]:
        """The best path's words that have any output, and their confidences if it has a lattice."""
        words = [word for word in self.best.words if word.output]
        if not self.lattice:
            return [(word, None) for word in words]
        spans = [(word.name, word.start / 100, word.end / 100) for word in words]
        return list(zip(words, confidences(self.lattice, spans, *self.weights[:2]), strict=True))


class Passes:
    def __init__(
        self,
        system: System,
        dictionary: Dictionary,
        language: Language,
        weights: PassWeights,
        n_threads: int | None,
        limits: tuple[float, int] | None = None,
    ) -> None:
        self._limits = (limits, limits) if limits else (FIRST_LIMITS, LAST_LIMITS)
        self.system, self.weights, self.n_threads = system, weights, n_threads
        self._dictionary = dictionary
        self.recogniser = Recogniser(system, dictionary)
        self.decoder, self._language = self.recogniser.decoder_for(language)
        self._networks: dict[tuple[Weights, bool], Network] = {}

    @cached_property
    def _adapter(self) -> SpeakerAdapter:
        return SpeakerAdapter(self.system, self._dictionary)

    def network(self, weights: Weights, keeps_rivals: bool) -> Network:
        if (key := (weights, keeps_rivals)) not in self._networks:
            if not isinstance(self._language, NGram):
                made: Network = self.decoder.compile(self._language, weights, "words", keeps_rivals)
            elif other := self._networks.get((weights, not keeps_rivals)):
                assert isinstance(other, TreeNetwork)
                made = other.with_rivals(keeps_rivals)
            else:
                made = self.decoder.compile_ngram(self._language, weights, keeps_rivals)
            self._networks[key] = made
        return self._networks[key]

    def of_person(self, pieces: Iterator[Piece], lattices: bool, adapts: bool) -> Iterator[Heard]:
        batch, gaussians = _some(pieces, SPEAKER_FRAMES), self.decoder.engine
        first, last = Weights(*self.weights.first), Weights(*self.weights.last)
        unadapted, least_fits = self._scoring(gaussians, 0), iter(list[float]())
        acoustics: Acoustics = gaussians
        if adapts and (self.weights.blend or not self.system.scorer):
            found = list(self._searched(batch, unadapted, first, False, self._limits[0]))
            acoustics = self._adapter.acoustics(self._transcribed(x) for x in found if x.best.words)
            if isinstance(acoustics, MappedAcoustics) and not self.system.scorer:
                jacobian = np.linalg.slogdet(acoustics.transform.matrix)[1]
                least_fits = iter([each.fit - jacobian - MOST_LOSS for each in found])
        decoder = self._scoring(acoustics, self.weights.blend)
        while batch:
            for heard in self._searched(batch, decoder, last, lattices, self._limits[1]):
                if heard.fit < next(least_fits, -math.inf):
                    again = [heard.piece]
                    (heard,) = self._searched(again, unadapted, first, lattices, self._limits[1])
                yield heard
            batch = _some(pieces, FRAMES_AT_ONCE)

    def _scoring(self, gaussians: Acoustics, blend: float) -> Decoder:
        if isinstance(net := self.system.scorer, Hybrid):
            return self.decoder.with_acoustics(BlendedAcoustics(net, gaussians, blend))
        return self.decoder if net else self.decoder.with_acoustics(gaussians)

    def _searched(
        self,
        pieces: list[Piece],
        decoder: Decoder,
        weights: Weights,
        lattices: bool,
        limits: tuple[float, int],
    ) -> Iterator[Heard]:
        pruning = (network := self.network(weights, lattices)).pruning
        if isinstance(network, TreeNetwork):
            pruning = Pruning(Beams(limits[0] * network.unit), max_active=limits[1])
        search = partial(_search, decoder, network, pruning, weights)
        return ordered_map(search, pieces, self.n_threads)

    def _transcribed(self, heard: Heard) -> tuple[Floats, list[str]]:
        is_spelt_out = not self.system.adds_pauses
        return heard.piece.frames, [x.name for x in heard.best.words if x.output or is_spelt_out]


def _some(pieces: Iterator[Piece], n_frames: int) -> list[Piece]:
    taken = []
    for piece in pieces:
        taken.append(piece)
        if (n_frames := n_frames - len(piece.frames)) <= 0:
            break
    return taken


def _search(
    decoder: Decoder, network: Network, pruning: Pruning, weights: Weights, piece: Piece
) -> Heard:
    if not len(frames := piece.frames):
        return Heard(piece, Hypothesis((), 0.0), None, weights)
    if isinstance(decoder.acoustics, BlendedAcoustics):
        frames = np.hstack([piece.scorer_frames, frames])
    n_predecessors = N_PREDECESSORS if network.keeps_rivals else 1
    try:
        found = decoder.search(frames, network, pruning._replace(n_predecessors=n_predecessors))
        if isinstance(found, WordEnds) and not found.is_whole:
            wider = Pruning(Beams(2 * pruning.beams.first), max_active=4 * pruning.max_active)
            found = decoder.search(frames, network, wider._replace(n_predecessors=n_predecessors))
    except NoPathError:  # too short for any of a grammar's sentences
        return Heard(piece, PartialHypothesis((), 0.0), None, weights)
    if not ((best := found.best()).words and network.keeps_rivals):
        return Heard(piece, best, None, weights)
    if isinstance(found, WordEnds):
        lattice = found.lattice(PERIOD_100NS, n_predecessors)
    else:
        lattice = Lattice(found).as_network(PERIOD_100NS, weights.language_scale)
    return Heard(piece, best, lattice, weights)
