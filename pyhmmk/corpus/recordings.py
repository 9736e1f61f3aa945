"""Loading files through the front end that is stored with a model."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from pyhmmk.corpus.data.files import data_format, read_samples
from pyhmmk.corpus.failures import attempts
from pyhmmk.corpus.feature_folder import FRONT_END_FILE, read_front_end
from pyhmmk.corpus.moments import Moments, frame_moments, pooled
from pyhmmk.corpus.preparation import Preparation
from pyhmmk.corpus.samples import CACHE_BYTES
from pyhmmk.corpus.speech.channels import Spans, Turns, own_channels
from pyhmmk.errors import InputError
from pyhmmk.features.configured import Clip
from pyhmmk.features.loader import FeatureLoader
from pyhmmk.formats.config import Config
from pyhmmk.formats.feature_file import Features, read_features
from pyhmmk.formats.script import ScriptEntry
from pyhmmk.parallel.workers import Progress

WHOLE: Turns = {"": [(0.0, None)]}
PRIOR_FRAMES = 100  # of the whole recording, which steady the moments of one who says little


class _Voice(NamedTuple):
    channel: int | None  # None for the mean of all
    moments: Moments | None


class Recordings:
    """Threads may share one. A file whose speaker has not been measured is a speaker of its own.

    So is each of a file's several tiers, who is heard on their own channel if they have one.
    """

    def __init__(self, front_end: Preparation, config: Config | None = None) -> None:
        self.front_end, self._stored = front_end, FeatureLoader(config or Config())
        self.lengths: dict[str, Clip] = {}  # of the files measured; their frames have no columns
        self._voices: dict[str, dict[str, _Voice]] = {}  # by file and tier
        self._speakers: Mapping[str, str] = {}
        self._turns: Mapping[str, Turns] = {}
        self._tiers: dict[ScriptEntry, str] = {}
        self._kept: dict[tuple[str, int | None], Clip] = {}  # by file and channel
        self._made_in: dict[str, Preparation | None] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_kept": {}, "lengths": {}, "_speakers": {}, "_turns": {}}

    def through(self, front_end: Preparation) -> Recordings:
        """With another front end that has the same statics, so that nothing is measured again."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), front_end=front_end)
        return other

    def remeasured(self, front_end: Preparation, n_threads: int | None) -> Recordings:
        """The same files and speakers, with a front end that has other statics."""
        other = type(self)(front_end)
        other._tiers = self._tiers
        other.measure(self._speakers, n_threads, turns=self._turns)
        return other

    def measure(
        self,
        speakers: Mapping[str, str],
        n_threads: int | None = None,
        progress: Progress = lambda *_: None,
        turns: Mapping[str, Turns] | None = None,
    ) -> dict[str, InputError]:
        """Read each recording, for its speakers' moments. Returns those that cannot be read."""
        self._speakers = {**self._speakers, **speakers}
        self._turns = {**self._turns, **(turns := turns or {})}
        failures, room, totals = {}, CACHE_BYTES, dict[str, Moments]()
        outcomes = attempts(lambda x: self._read(x, turns.get(x) or WHOLE), [*speakers], n_threads)
        solos = []
        for number, (path, outcome) in enumerate(zip(speakers, outcomes, strict=True)):
            progress("reading recordings", number, len(speakers))
            if isinstance(outcome, InputError):
                failures[path] = outcome
                continue
            self._voices[path], clips = outcome
            for channel, clip in clips.items():
                no_columns = np.empty((len(clip.frames), 0), np.float32)
                self.lengths[path] = clip._replace(frames=no_columns)
                if (room := room - clip.frames.nbytes) >= 0:
                    self._kept[path, channel] = clip
            (tier, (_, moments)), *others = self._voices[path].items()
            if moments and not others:
                earlier = totals.get(speaker := speakers[path])
                totals[speaker] = pooled(earlier, moments) if earlier else moments
                solos.append((path, tier))
        self._voices |= {path: {tier: _Voice(None, totals[speakers[path]])} for path, tier in solos}
        return failures

    def clips(self, path: str, turns: Turns) -> dict[str, Clip]:
        """For each tier, the frames of the whole recording."""
        voices, statics = self._voices.get(path, {}), dict[int | None, Clip]()
        if not turns.keys() <= voices.keys():
            voices, statics = self._read(path, turns)
        for channel in {voices[tier].channel for tier in turns} - statics.keys():
            statics[channel] = self._kept.get((path, channel)) or self.front_end.clip(path, channel)
        clips = {}
        for tier in turns:
            channel, moments = voices[tier]
            frames = self.front_end.finished(statics[channel].frames, moments)
            clips[tier] = statics[channel]._replace(frames=frames.astype(np.float32, copy=False))
        return clips

    def entry(self, name: str, path: str, tier: str) -> ScriptEntry:
        """By which `load` gives the frames of one tier of a measured file."""
        self._tiers[entry := ScriptEntry(f"{name} ({tier})" if tier else name, path)] = tier
        return entry

    def _read(self, path: str, turns: Turns) -> tuple[dict[str, _Voice], dict[int | None, Clip]]:
        """Each tier's voice, and the statics of the channels that those are on."""
        channels = own_channels(path, turns)
        clips = {x: self.front_end.clip(path, x) for x in {*map(channels.get, turns)}}
        voices = {}
        for tier, spans in turns.items():
            channel = channels.get(tier)
            is_needed = self.front_end.per_speaker
            moments = self.moments_of(path, clips[channel], spans) if is_needed else None
            voices[tier] = _Voice(channel, moments)
        return voices, clips

    def moments_of(self, path: str, statics: Clip, spans: Spans) -> Moments:
        """Of the frames in a speaker's turns."""
        frames, is_theirs = statics.frames, np.zeros(len(statics.frames), bool)
        for start, end in spans:
            is_theirs[statics.frame_at(start) : None if end is None else statics.frame_at(end)] = (
                True
            )
        if is_theirs.all() or not is_theirs.any():
            return frame_moments(frames)
        sample = frame_moments(frames[:: len(frames) // (20 * PRIOR_FRAMES) + 1])
        prior = sample._replace(n_frames=min(sample.n_frames, PRIOR_FRAMES))
        return pooled(frame_moments(frames[is_theirs]), prior)

    def load(self, entry: ScriptEntry) -> Features:
        """Feature files are taken as they are only where that is known to be right."""
        front_end, path = self.front_end, entry.path
        if path in self._voices and entry.first is None:
            tier = self._tiers.get(entry, "")
            frames = self.clips(path, {tier: WHOLE[""]})[tier].frames
            return Features(frames, front_end.period_100ns, front_end.kind)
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


def measured(
    front_end: Preparation, config: Config, speakers: Mapping[str, str] | None
) -> Recordings:
    """`speakers` says whose each path is."""
    recordings = Recordings(front_end, config)
    if speakers and front_end.per_speaker:
        recordings.measure(speakers)  # any that cannot be read fail again in their turn
    return recordings
