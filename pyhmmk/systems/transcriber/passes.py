"""Recognising each speaker's recordings: once to adapt to them, and again for the words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from pyhmmk.adapt.speakers import SPEAKER_FRAMES
from pyhmmk.corpus.recordings import Recordings
from pyhmmk.corpus.speech.records import Failure, Item
from pyhmmk.decode.decoder import Decoder, Language, Network
from pyhmmk.decode.hypothesis import Hypothesis, PartialHypothesis
from pyhmmk.decode.lattice import Lattice
from pyhmmk.decode.tree import TreeNetwork, WordEnds
from pyhmmk.features.configured import Clip
from pyhmmk.graph.beams import Beams, NoPathError, Pruning
from pyhmmk.graph.word_graph import Weights
from pyhmmk.model.arrays import Floats
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.model.ngram import NGram
from pyhmmk.model.words import WordNetwork
from pyhmmk.parallel.workers import Progress, ordered_map
from pyhmmk.systems.folder import System
from pyhmmk.systems.recogniser import Recogniser
from pyhmmk.systems.second_pass import SpeakerAdapter
from pyhmmk.systems.transcriber.cuts import pieces_of
from pyhmmk.systems.words import measure_items, passage_clips

# Beams, in units of the language scale, and states. Adapted models need no more than the second.
FIRST_LIMITS, LAST_LIMITS = (9.0, 600), (11.5, 1500)
N_PREDECESSORS, PERIOD_100NS = 8, 100_000
FRAMES_AT_ONCE = 100_000


class Piece(NamedTuple):
    item: int
    passage: int
    clip: Clip  # its times are the recording's; its frames are only the piece's
    first: int  # frame, in the recording

    def time_of(self, frame: int) -> float:
        return min(self.clip.time_of(self.first + frame), self.clip.duration)


class Heard(NamedTuple):
    piece: Piece
    best: Hypothesis
    lattice: WordNetwork | None
    weights: Weights


class Passes:
    """`weights` are for the first pass and for the last, which a net may score."""

    def __init__(
        self,
        system: System,
        dictionary: Dictionary,
        language: Language,
        weights: Sequence[Weights],
        n_threads: int | None,
    ) -> None:
        self.system, self.weights, self.n_threads = system, weights, n_threads
        self._dictionary = dictionary
        self.recogniser = Recogniser(system, dictionary)
        self._decoder, self._language = self.recogniser.decoder_for(language)
        self._networks: dict[tuple[Weights, bool], Network] = {}

    @cached_property
    def _adapter(self) -> SpeakerAdapter:
        return SpeakerAdapter(self.system, self._dictionary)

    def network(self, weights: Weights, keeps_rivals: bool) -> Network:
        if (key := (weights, keeps_rivals)) not in self._networks:
            if not isinstance(self._language, NGram):
                made: Network = self._decoder.compile(
                    self._language, weights, "words", keeps_rivals
                )
            elif other := self._networks.get((weights, not keeps_rivals)):
                assert isinstance(other, TreeNetwork)
                made = other.with_rivals(keeps_rivals)
            else:
                made = self._decoder.compile_ngram(self._language, weights, keeps_rivals)
            self._networks[key] = made
        return self._networks[key]

    def heard(
        self,
        items: Sequence[Item],
        *,
        lattices: bool,
        adapts: bool = True,
        progress: Progress = lambda *_: None,
    ) -> Iterator[Heard | Failure]:
        """Speaker by speaker, and for each in order. A failure bears its recording's path."""
        assert self.system.front_end
        voices: dict[tuple[str, str], list[int]] = {}
        for number, item in enumerate(items):
            has_tiers = len({passage.tier for passage in item.passages}) > 1
            voices.setdefault((item.speaker, item.audio * has_tiers), []).append(number)
        n_done = 0
        for numbers in voices.values():
            recordings = Recordings(self.system.front_end)
            unread = measure_items(recordings, [items[at] for at in numbers], self.n_threads)
            yield from (Failure(path, str(error)) for path, error in unread.items())
            numbers = [at for at in numbers if items[at].audio not in unread]
            tiers = dict.fromkeys(x.tier for at in numbers for x in items[at].passages)
            for tier in tiers:
                pieces = self._pieces(recordings, items, numbers, tier)
                for each in self._of_speaker(pieces, lattices, adapts):
                    progress("transcribing", n_done + numbers.index(each.piece.item), len(items))
                    yield each
            n_done += len(numbers)

    def _pieces(
        self, recordings: Recordings, items: Sequence[Item], numbers: list[int], tier: str
    ) -> Iterator[Piece]:
        for number in numbers:
            clips = passage_clips(recordings, items[number])
            for at, (passage, clip) in enumerate(zip(items[number].passages, clips, strict=True)):
                first, end = (
                    clip.frame_at(passage.start),
                    clip.frame_at(passage.end or clip.duration),
                )
                frames = clip.frames[first:end]
                for span in pieces_of(frames, self._decoder.engine) if passage.tier == tier else ():
                    own = clip._replace(frames=frames[span.start : span.stop])
                    yield Piece(number, at, own, first + span.start)

    def _of_speaker(self, pieces: Iterator[Piece], lattices: bool, adapts: bool) -> Iterator[Heard]:
        decoder, batch, weights = self._decoder, _some(pieces, SPEAKER_FRAMES), self.weights[0]
        if adapts:
            network = self.network(weights, False)
            pruning = _pruning(network, *FIRST_LIMITS)
            found = ordered_map(
                partial(_search, decoder, network, pruning, weights), batch, self.n_threads
            )
            acoustics = self._adapter.acoustics(list(map(_as_transcribed, found)))
            if acoustics is not self._adapter.unadapted:
                decoder, weights = decoder.with_acoustics(acoustics), self.weights[-1]
        pruning = _pruning(network := self.network(weights, lattices), *LAST_LIMITS)
        search = partial(_search, decoder, network, pruning, weights)
        while batch:
            yield from ordered_map(search, batch, self.n_threads)
            batch = _some(pieces, FRAMES_AT_ONCE)


def _pruning(network: Network, beam: float, n_states: int) -> Pruning:
    if isinstance(network, TreeNetwork):
        return Pruning(Beams(beam * network.unit), max_active=n_states)
    return network.pruning


def _some(pieces: Iterator[Piece], n_frames: int) -> list[Piece]:
    taken = []
    for piece in pieces:
        taken.append(piece)
        if (n_frames := n_frames - len(piece.clip.frames)) <= 0:
            break
    return taken


def _search(
    decoder: Decoder, network: Network, pruning: Pruning, weights: Weights, piece: Piece
) -> Heard:
    n_predecessors = N_PREDECESSORS if network.keeps_rivals else 1
    try:
        found = decoder.search(
            piece.clip.frames, network, pruning._replace(n_predecessors=n_predecessors)
        )
    except NoPathError:  # too short for any of a grammar's sentences
        return Heard(piece, PartialHypothesis((), 0.0), None, weights)
    if not network.keeps_rivals or not (best := found.best()).words:
        return Heard(piece, found.best(), None, weights)
    if isinstance(found, WordEnds):
        lattice = found.lattice(PERIOD_100NS, n_predecessors)
    else:
        lattice = Lattice(found).as_network(PERIOD_100NS, weights.language_scale)
    return Heard(piece, best, lattice, weights)


def _as_transcribed(heard: Heard) -> tuple[Floats, list[str]]:
    return heard.piece.clip.frames, [word.name for word in heard.best.words if word.output]
