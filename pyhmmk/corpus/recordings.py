"""Loading files through the front end that is stored with a model."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from pyhmmk.corpus.data.files import attempt, data_format, read_samples
from pyhmmk.corpus.feature_folder import FRONT_END_FILE, read_front_end
from pyhmmk.corpus.moments import Moments, frame_moments, pooled
from pyhmmk.corpus.preparation import Preparation
from pyhmmk.corpus.samples import CACHE_BYTES
from pyhmmk.errors import InputError
from pyhmmk.features.configured import Clip
from pyhmmk.features.loader import FeatureLoader
from pyhmmk.formats.config import Config
from pyhmmk.formats.feature_file import Features, read_features
from pyhmmk.formats.script import ScriptEntry
from pyhmmk.parallel.workers import Progress, ordered_map


class Recordings:
    """Threads may share one. A file whose speaker has not been measured is a speaker of its own."""

    def __init__(self, front_end: Preparation, config: Config | None = None) -> None:
        self.front_end, self._stored = front_end, FeatureLoader(config or Config())
        self.lengths: dict[str, Clip] = {}  # of the files measured; their frames have no columns
        self._moments: dict[str, Moments] = {}  # of each file's speaker
        self._kept: dict[str, Clip] = {}
        self._made_in: dict[str, Preparation | None] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_kept": {}, "lengths": {}}

    def measure(
        self,
        speakers: Mapping[str, str],
        n_threads: int | None = None,
        progress: Progress = lambda *_: None,
    ) -> dict[str, InputError]:
        """Read each recording, for its speaker's moments. Returns those that cannot be read."""
        failures, room, totals = {}, CACHE_BYTES, dict[str, Moments]()
        clips = ordered_map(partial(attempt, self.front_end.clip), list(speakers), n_threads)
        for number, ((path, speaker), clip) in enumerate(zip(speakers.items(), clips, strict=True)):
            progress("reading recordings", number, len(speakers))
            if isinstance(clip, InputError):
                failures[path] = clip
                continue
            self.lengths[path] = clip._replace(frames=np.empty((len(clip.frames), 0), np.float32))
            moments, earlier = frame_moments(clip.frames), totals.get(speaker)
            totals[speaker] = pooled(earlier, moments) if earlier else moments
            if (room := room - clip.frames.nbytes) >= 0:
                self._kept[path] = clip
        self._moments |= {path: totals[speakers[path]] for path in speakers if path not in failures}
        return failures

    def clip(self, path: str) -> Clip:
        clip = self._kept.get(path) or self.front_end.clip(path)
        frames = self.front_end.finished(clip.frames, self._moments.get(path))
        return clip._replace(frames=frames.astype(np.float32, copy=False))

    def load(self, entry: ScriptEntry) -> Features:
        """Feature files are taken as they are only where that is known to be right."""
        front_end, path = self.front_end, entry.path
        if path in self._moments and entry.first is None:
            return Features(self.clip(path).frames, front_end.period_100ns, front_end.kind)
        made_by, view = self._maker(path), front_end.view
        if made_by and view and made_by.to_dict() == front_end._replace(view=None).to_dict():
            frames, period_100ns, _ = read_features(path, entry.first, entry.last)
            return Features(
                view.apply([frames])[0].astype(np.float32), period_100ns, front_end.kind
            )
        if made_by and made_by.to_dict() != front_end.to_dict():
            raise InputError(f"{path} was made by another front end than the models'; use --like")
        if made_by or front_end.changes_only_the_kind:
            return self._stored.load(entry)
        samples = read_samples(path, data_format(path))
        if len(samples) > 1 or entry.first is not None:
            raise InputError(f"{path}: the models' front end takes whole files of one sample")
        frames = front_end.frames(samples[0].contents, path).astype(np.float32, copy=False)
        return Features(frames, front_end.period_100ns, front_end.kind)

    def _maker(self, path: str) -> Preparation | None:
        """The front end of the run of `pyhmmk features` that wrote a file."""
        if (folder := os.path.dirname(os.path.realpath(path))) not in self._made_in:
            mark = os.path.join(os.path.dirname(folder), FRONT_END_FILE)
            is_made = os.path.basename(folder) == "features" and os.path.isfile(mark)
            self._made_in[folder] = read_front_end(mark) if is_made else None
        return self._made_in[folder]
