"""A corpus's frames, normalised for each speaker where the front end is ours."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from pyhmmk.align.front_ends import Clip, HtkFrontEnd, OwnFrontEnd
from pyhmmk.corpus.moments import Moments, frame_moments, pooled
from pyhmmk.corpus.samples import CACHE_BYTES
from pyhmmk.corpus.speech.records import Failure, Item
from pyhmmk.errors import InputError
from pyhmmk.features.conversion import add_deltas
from pyhmmk.parallel.workers import ordered_map

Progress = Callable[[str, int, int], None]


class Clips:
    """With our front end every recording is read once here; `failures` are those that cannot be."""

    def __init__(
        self,
        items: Sequence[Item],
        front_end: OwnFrontEnd | HtkFrontEnd,
        n_threads: int | None,
        progress: Progress,
    ) -> None:
        self.front_end = front_end
        self.items, self.failures = list(items), list[Failure]()
        self.n_frames: dict[str, int] = {}
        self._kept: dict[str, Clip] = {}
        self._moments: dict[str, Moments] = {}
        if isinstance(front_end, HtkFrontEnd):
            return
        room, self.items = CACHE_BYTES, []
        clips = ordered_map(self._attempt, items, n_threads)
        for number, (item, clip) in enumerate(zip(items, clips, strict=True)):
            progress("reading recordings", number, len(items))
            if isinstance(clip, Failure):
                self.failures.append(clip)
                continue
            self.items.append(item)
            self.n_frames[item.name] = len(clip.frames)
            own, earlier = frame_moments(clip.frames), self._moments.get(item.speaker)
            self._moments[item.speaker] = pooled(earlier, own) if earlier else own
            if (room := room - clip.frames.nbytes) >= 0:
                self._kept[item.name] = clip

    def __getitem__(self, item: Item) -> Clip:
        clip = self._kept.get(item.name) or self.front_end.read(item.audio)
        if (speaker := self._moments.get(item.speaker)) is None:
            return clip
        scaled = (clip.frames - speaker.mean) / np.sqrt(speaker.safe_variance)
        return clip._replace(frames=add_deltas(scaled, 2))

    def _attempt(self, item: Item) -> Clip | Failure:
        try:
            return self.front_end.read(item.audio)
        except (InputError, OSError) as error:
            return Failure(item.name, str(error))
