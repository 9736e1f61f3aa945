"""Recordings as pieces to search, speaker by speaker."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pyhmmk.corpus.failures import Failure
from pyhmmk.corpus.speech.records import Item
from pyhmmk.features.configured import Clip
from pyhmmk.parallel.workers import Progress
from pyhmmk.systems.passes import Heard, Passes, Piece
from pyhmmk.systems.speech import measure_items, passage_clips
from pyhmmk.systems.transcriber.cuts import SpeechRecordings, spans_of


class Hearing:
    def __init__(self, passes: Passes, items: Sequence[Item]) -> None:
        self._passes, self._items = passes, items
        self.lengths: dict[str, Clip] = {}  # of the recordings that have been reached

    def heard(
        self, *, lattices: bool, adapts: bool = True, progress: Progress = lambda *_: None
    ) -> Iterator[Heard | Failure]:
        """Speaker by speaker, and for each in order. A failure bears its recording's path."""
        system, items = self._passes.system, self._items
        voices: dict[tuple[str, str], list[int]] = {}
        for number, item in enumerate(items):
            has_tiers = len({passage.tier for passage in item.passages}) > 1
            voices.setdefault((item.speaker, item.audio * has_tiers), []).append(number)
        n_done = 0
        for numbers in voices.values():
            sources = [SpeechRecordings(x) for x in (system.front_end, system.net_front_end) if x]
            for source in sources:
                theirs = [items[at] for at in numbers]
                _, failures = measure_items(source, theirs, self._passes.n_threads)
                unread = (item.audio for item in theirs if item.audio not in source.lengths)
                yield from map(Failure, unread, (cause for _, cause in failures))
                numbers = [at for at in numbers if items[at].audio in source.lengths]
            self.lengths |= sources[0].lengths
            for tier in dict.fromkeys(x.tier for at in numbers for x in items[at].passages):
                pieces = (x for at in numbers for x in self._pieces(sources, at, tier))
                for each in self._passes.of_person(pieces, lattices, adapts):
                    progress("transcribing", n_done + numbers.index(each.piece.item), len(items))
                    yield each
            n_done += len(numbers)

    def _pieces(self, sources: list[SpeechRecordings], number: int, tier: str) -> Iterator[Piece]:
        item = self._items[number]
        clips, *net_clips = (passage_clips(source, item) for source in sources)
        for at, (passage, clip) in enumerate(zip(item.passages, clips, strict=True)):
            if passage.tier != tier:
                continue
            first, end = map(clip.frame_at, (passage.start, passage.end or clip.duration))
            sounds = sources[0].sounds.get(item.audio) if end - first == len(clip.frames) else None
            for span in spans_of(clip.frames[first:end], sounds, self._passes.decoder.engine):
                rows = slice(first + span.start, first + span.stop)
                net_frames = net_clips[0][at].frames[rows] if net_clips else None
                yield Piece(number, clip.frames[rows], net_frames, at, rows.start)
