"""A model's features for live audio, whose speaker's moments are not known beforehand."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from functools import reduce
from itertools import chain
from numbers import Real
from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.moments import Moments, frame_moments, pooled
from pyhmmk.corpus.preparation import Preparation
from pyhmmk.errors import InputError, warn
from pyhmmk.features.front_end import relative_energies
from pyhmmk.features.loader import FeatureLoader, StoredFrames, transformed
from pyhmmk.features.mixing import heard_blocks
from pyhmmk.features.online import BLOCK_FRAMES, InContext, Piece, Statics, reach_of
from pyhmmk.features.settings import REQUIRED_RATE
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.config import Config
from pyhmmk.formats.feature_file import Features
from pyhmmk.formats.script import ScriptEntry
from pyhmmk.formats.sound.files import audio_rate
from pyhmmk.formats.sound.sound import FULL_SCALE
from pyhmmk.model.arrays import Floats
from pyhmmk.model.transforms import InputTransform

NAME = "the stream"
ENTRY = ScriptEntry(NAME, NAME)
MEMORY_FRAMES = 3000  # the running moments forget at this pace
WAITING_FRAMES = 200  # from the first sound, before any frame is normalised
# Only blocks where the power has lately swung are counted. Otherwise a long pause would make the
# background the average sound.
RECENT_BLOCKS, LEAST_SWING_DB = 6, 8.0
CLICK_FRAMES = (RECENT_BLOCKS + 1) * BLOCK_FRAMES  # the most that a click gets counted


class Normalisation(NamedTuple):
    """Of a speaker's static features."""

    moments: Moments
    peak: float  # of the last column, which is the log energy if there is one

    @classmethod
    def of(cls, statics: Floats) -> Normalisation:
        return cls(frame_moments(statics), float(statics[:, -1].max()))

    def joined(self, later: Normalisation, memory: int | None = None) -> Normalisation:
        moments, peak = self
        if memory:
            moments = moments._replace(n_frames=min(moments.n_frames, memory))
            peak -= later.moments.n_frames / memory
        return Normalisation(pooled(moments, later.moments), max(peak, later.peak))


class LiveFeatures:
    """The features of a stored front end or else a config, followed by the models' transform."""

    def __init__(
        self,
        front_end: Preparation | None,
        config: Config,
        transform: InputTransform | None,
        rate_hz: float,
        normalisation: Normalisation | PathLike | None = None,
        keeps_adapting: bool = False,
    ) -> None:
        self._front_end, self._transform = front_end, transform
        config, self._rate_hz = _audio_config(front_end, config, rate_hz)
        self._loader = loader = FeatureLoader(config, None if front_end else transform)
        if rate_hz < 1.98 * (top if (top := loader.settings.high_hz) > 0 else self._rate_hz / 2):
            warn(f"{NAME} is sampled at {rate_hz:g} Hz, and lacks part of the models' band")
        self._statics = self._statics_at(rate_hz)
        self.seconds, width = self._statics.seconds, self._statics.width
        kind, per_speaker = loader.target_kind, bool(front_end and front_end.per_speaker)
        if per_speaker and kind != self._statics.kind:
            raise InputError(f"a stream cannot normalise {kind} for each speaker, only statics")
        self._scales_energy = kind.has("E") and loader.settings.normalise_energy
        is_needed = per_speaker or kind.has("Z") or self._scales_energy
        self._adapts = is_needed and (keeps_adapting or normalisation is None)
        if not isinstance(normalisation, Normalisation | None):
            normalisation = self._measured(normalisation)
        elif normalisation and len(normalisation.moments.mean) != width:
            raise InputError("the normalisation is that of another front end")
        self.normalisation = normalisation
        self._neutral = Normalisation(Moments(1, np.zeros(width), np.ones(width)), 0.0)
        self.example = self._features(np.ones((1, width), np.float32))
        self._in_context = InContext(
            lambda statics: self._features(statics, self.normalisation).frames,
            reach_of(lambda statics: self._features(statics).frames, width),
        )
        self._powers: deque[Floats] = deque(maxlen=RECENT_BLOCKS)
        self._waiting: list[Floats] | None = [] if self._adapts and not normalisation else None
        self.n_skipped = 0  # frames of steady background before the first sound

    def frames(self, piece: Piece, is_last: bool = False) -> Iterator[Floats]:
        for statics, powers in self._statics.blocks(piece, is_last):
            if self._adapts:
                self._adapt(statics, powers)
            if self._waiting is None:
                yield from self._in_context(statics)
                continue
            self._waiting.append(statics)
            if len(self._waiting) >= RECENT_BLOCKS + WAITING_FRAMES // BLOCK_FRAMES:
                if self.normalisation and self.normalisation.moments.n_frames > CLICK_FRAMES:
                    waiting, self._waiting = self._waiting, None
                    yield from self._in_context(np.concatenate(waiting))
                    continue
                self.normalisation = None
            while not self.normalisation and len(self._waiting) > RECENT_BLOCKS:
                self.n_skipped += len(self._waiting.pop(0))
        if is_last:
            rest = self._waiting if self._waiting and self.normalisation else []
            nothing = np.empty((0, self._statics.width), np.float32)
            yield from self._in_context(np.concatenate([nothing, *rest]), is_last=True)

    def _adapt(self, statics: Floats, powers: Floats) -> None:
        is_live = powers > 0  # digital silence says nothing of the speaker or the channel
        self._powers.append(powers[is_live])
        recent = np.concatenate(self._powers)
        if is_live.any() and recent.max() > recent.min() * 10 ** (LEAST_SWING_DB / 10):
            earlier, new = self.normalisation, Normalisation.of(statics[is_live])
            self.normalisation = earlier.joined(new, MEMORY_FRAMES) if earlier else new

    def _features(self, statics: Floats, normalisation: Normalisation | None = None) -> Features:
        """A window has one normalisation throughout, so its changes stay out of the deltas."""
        loader, kind, statics = self._loader, self._statics.kind, statics.copy()
        moments, peak = normalisation or self._neutral
        if self._scales_energy:
            statics[:, -1] = relative_energies(statics[:, -1], peak, loader.settings)
        if loader.target_kind.has("Z"):
            centred = slice(-1 if kind.has("E") else None)
            statics[:, centred] -= moments.mean[centred].astype(np.float32)
            kind = kind.adding("Z")
        stored = StoredFrames(statics, loader.settings.period_100ns, kind, "HTK")
        features = loader.converted(stored, ENTRY)
        if loader.quantises:
            features = loader.quantised(features, ENTRY)
        if not self._front_end:
            return features
        frames = self._front_end.finished(features.frames, moments).astype(np.float32, copy=False)
        if self._transform:
            frames = transformed(frames, self._front_end.kind, self._transform)
        return Features(frames, features.period_100ns, self._front_end.kind)

    def _statics_at(self, rate_hz: float) -> Statics:
        return Statics(self._loader.target_kind, self._loader.settings, rate_hz, self._rate_hz)

    def _measured(self, path: PathLike) -> Normalisation:
        """As when the recording is decoded whole."""
        statics = self._statics_at(round(audio_rate(path)))
        pieces: Iterator[tuple[Piece, bool]]
        pieces = chain(((x / FULL_SCALE, False) for x in heard_blocks(path)), [(b"", True)])
        each = (Normalisation.of(x) for piece in pieces for x, _ in statics.blocks(*piece))
        if not (first := next(each, None)):
            raise InputError(f"{path} is too short to give a normalisation")
        return reduce(Normalisation.joined, each, first)


def _audio_config(
    front_end: Preparation | None, config: Config, rate_hz: float
) -> tuple[Config, float]:
    """The config that makes the first features from audio, and the sample rate that it takes."""
    if not (isinstance(rate_hz, Real) and 1000 <= rate_hz <= 1e6):
        raise InputError(f"{rate_hz!r} is not a sample rate of audio, in Hz")
    if front_end and not front_end.config:
        raise InputError("the models' front end needs whole files, so it cannot stream")
    if front_end and front_end.config:
        config, rate_hz = front_end.config.over(Config()), front_end.config.rate_hz or rate_hz
    if not ("TARGETRATE" in config and "TARGETKIND" in config):
        raise InputError("a stream needs the config that made the models' features from audio")
    if "VARSCALEFN" in config:
        raise InputError("VARSCALEFN needs a file's name to find its speaker, so it cannot stream")
    stated = 1e7 / (config.real("SOURCERATE", 0.0) or math.inf)
    rate_hz = config.real(REQUIRED_RATE, 0.0) or stated or rate_hz
    return config.overridden(SOURCEKIND=None, CMEANDIR=None, CMEANMASK=None), rate_hz
