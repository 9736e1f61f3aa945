"""Reading audio or stored features, and converting them to the config's TARGETKIND."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from pyhmmk.errors import InputError, blaming, warn
from pyhmmk.features.conversion import convert, plain_kind
from pyhmmk.features.settings import CLUSTER_VARIABLES, REQUIRED_RATE, FrontEnd
from pyhmmk.formats.config import Config
from pyhmmk.formats.feature_file import AudioFileError, Features, read_features
from pyhmmk.formats.script import ScriptEntry
from pyhmmk.model.arrays import LARGEST_VALUE, Floats
from pyhmmk.model.kinds import ParameterKind

# What only some configs need is imported where it is used, since tools start hundreds of times.
if TYPE_CHECKING:
    from pyhmmk.features.normalisation import ClusterNormaliser
    from pyhmmk.formats.codebook import Codebook
    from pyhmmk.formats.sound.files import Audio, Pcm
    from pyhmmk.model.transforms import InputTransform

ANON, WAVEFORM, DISCRETE = map(ParameterKind, ("ANON", "WAVEFORM", "DISCRETE"))
HEADERLESS_FORMATS = ("NOHEAD", "ALIEN", "SCRIBE")
# These only say "audio with a header": a file's contents tell which.
AUDIO_FORMATS = ("WAV", "WAVE", "NIST", "TIMIT", "AIFF", "SUNAU8", "FLAC", "OGG", "MP3", "AUDIO")
SCRIBE_PERIOD_100NS = 500.0
CHANNELS = {"LEFT": 0, "RIGHT": 1}


class StoredFrames(NamedTuple):
    """What a file holds, before any conversion. Audio is a column of kind WAVEFORM."""

    frames: Floats
    period_100ns: float
    kind: ParameterKind
    format: str


class Loader(Protocol):
    def load(self, entry: ScriptEntry) -> Features: ...


class Transformed(NamedTuple):
    """Another loader's features, through the models' input transform."""

    loader: Loader
    transform: InputTransform

    def load(self, entry: ScriptEntry) -> Features:
        frames, period_100ns, kind = self.loader.load(entry)
        with blaming(entry.path):
            return Features(transformed(frames, kind, self.transform), period_100ns, kind)


class FeatureLoader:
    """Threads may share a loader, and it can be pickled."""

    def __init__(self, config: Config, transform: InputTransform | None = None) -> None:
        """`transform` is that of the models, which wins over MATTRANFN."""
        if not transform and (name := config.text("MATTRANFN", None)):
            from pyhmmk.formats.models.reader import read_input_transform

            transform = read_input_transform(name)
        self._transform = transform
        self.settings = FrontEnd.from_config(config)
        self.source_kind = plain_kind(_configured_kind(config, "SOURCEKIND"))
        requested = _configured_kind(config, "TARGETKIND")
        self.quantises = requested.has("V") or requested.base == "DISCRETE"
        self.target_kind = ANON if requested.base == "DISCRETE" else plain_kind(requested)
        self._codebook: Codebook | None = None
        if self.quantises and (path := config.text("VQTABLE", None)):
            from pyhmmk.formats.codebook import read_codebook

            self._codebook = read_codebook(path)
        self._normaliser: ClusterNormaliser | None = None
        if any(name in config for name in CLUSTER_VARIABLES):
            from pyhmmk.features import normalisation

            self._normaliser = normalisation.ClusterNormaliser(config)
        self.format = config.text("SOURCEFORMAT", "HTK").upper()
        if self.format not in (formats := ("HTK", *HEADERLESS_FORMATS, *AUDIO_FORMATS)):
            raise config.invalid("SOURCEFORMAT", f"a supported format ({', '.join(formats)})")
        self._has_frame_period = "TARGETRATE" in config
        self._sample_period = config.real("SOURCERATE", 0.0)
        if self._sample_period and not 1 <= self._sample_period < 2**31:
            raise config.invalid("SOURCERATE", "a period in units of 100 ns, 625 for 16 kHz")
        self._required_rate = config.real(REQUIRED_RATE, 0.0)
        self._channel = CHANNELS.get(config.text("STEREOMODE", "").upper())
        if self._channel is None and "STEREOMODE" in config:
            raise config.invalid("STEREOMODE", "LEFT or RIGHT")
        self._headerless = self._headerless_layout(config)

    def _headerless_layout(self, config: Config) -> Pcm | None:
        if self.format not in HEADERLESS_FORMATS:
            return None
        from pyhmmk.formats.sound.files import Pcm

        if self.format == "SCRIBE":
            self._sample_period = self._sample_period or SCRIBE_PERIOD_100NS
        if not self._sample_period:
            raise InputError(f"{self.format} audio needs SOURCERATE, such as 625 for 16 kHz")
        offset = config.integer("HEADERSIZE", -1) if self.format == "ALIEN" else 0
        if not 0 <= offset < 2**31:
            raise InputError("ALIEN audio needs HEADERSIZE, the number of bytes to skip")
        big_endian = config.text("BYTEORDER", "VAX").upper() != "VAX"
        return Pcm(offset, big_endian=big_endian, format=self.format)

    def load(self, entry: ScriptEntry) -> Features:
        """The features that models see: symbols of kind DISCRETE, if TARGETKIND has _V."""
        features = self.converted(self.read(entry), entry)
        return self.quantised(features, entry) if self.quantises else features

    def quantised(self, features: Features, entry: ScriptEntry) -> Features:
        if features.kind == DISCRETE:
            return features
        if self._codebook is None:
            raise InputError(f"{entry.path}: making symbols needs VQTABLE, and _V in TARGETKIND")
        from pyhmmk.features.quantise import quantise

        try:
            symbols = quantise(self._codebook, features.frames, features.kind)
        except InputError as error:
            raise InputError(f"{entry.path}: {error}") from None
        return Features(symbols.astype(np.float32), features.period_100ns, DISCRETE)

    def read(self, entry: ScriptEntry) -> StoredFrames:
        source = self._stored(entry) if self.format == "HTK" else self._recorded(entry)
        if self._required_rate:
            self._check_rate(source, entry)
        if source.kind.base == "WAVEFORM" and (period := self._sample_period):
            if abs(source.period_100ns - period) > 0.01 * period and source.period_100ns:
                warn(
                    f"{entry.path}: sampled at {1e7 / source.period_100ns:.0f} Hz, but SOURCERATE "
                    f"makes it count as {1e7 / period:.0f} Hz; resample it or remove SOURCERATE"
                )
            source = source._replace(period_100ns=period)
        return source

    def _check_rate(self, source: StoredFrames, entry: ScriptEntry) -> None:
        if source.kind.base not in ("WAVEFORM", self.target_kind.base):
            raise InputError(f"{entry.path} holds {source.kind}, but the net takes recordings")
        period = source.period_100ns or self._sample_period
        if source.kind.base == "WAVEFORM" and abs(period * self._required_rate / 1e7 - 1) > 0.01:
            raise InputError(
                f"{entry.path} is not sampled at the {self._required_rate:.0f} Hz of the net's "
                "recordings; resample it"
            )

    def _stored(self, entry: ScriptEntry) -> StoredFrames:
        try:
            return StoredFrames(*read_features(entry.path, entry.first, entry.last), "HTK")
        except AudioFileError:
            return _as_source(self._audio(entry))

    def _recorded(self, entry: ScriptEntry) -> StoredFrames:
        from pyhmmk.formats.sound.files import NotAudioError

        try:
            return _as_source(self._audio(entry))
        except NotAudioError as not_audio:
            try:  # people give HCopy's config to the tools that read its output
                return StoredFrames(*read_features(entry.path, entry.first, entry.last), "HTK")
            except InputError:
                raise not_audio from None

    def _audio(self, entry: ScriptEntry) -> Audio:
        from pyhmmk.formats.sound.files import read_audio

        return read_audio(
            entry.path, entry.first, entry.last, channel=self._channel, headerless=self._headerless
        )

    def converted(self, source: StoredFrames, entry: ScriptEntry) -> Features:
        """The features in TARGETKIND, before any quantisation."""
        try:
            return self._converted(source, entry)
        except InputError as error:
            raise InputError(f"{entry.path}: {error}") from None

    def _converted(self, source: StoredFrames, entry: ScriptEntry) -> Features:
        frames, period, kind = source.frames, source.period_100ns, plain_kind(source.kind)
        if self.source_kind.base not in ("ANON", kind.base):
            raise InputError(f"it holds {kind}, but SOURCEKIND is {self.source_kind}")
        target = self.target_kind
        if target.base == "ANON":
            target = kind if target == ANON else target._replace(base=kind.base)
        if kind == DISCRETE and self.quantises:
            return Features(frames, int(period), kind)
        if kind.base != "WAVEFORM":
            _check_finite(frames, entry.first or 0, "")
        elif target != WAVEFORM:
            if not self._has_frame_period:
                raise InputError("converting audio needs TARGETRATE, such as 100000 for 10 ms")
            from pyhmmk.features.front_end import static_features

            frames, kind = static_features(frames[:, 0], period, target, self.settings)
            period = self.settings.period_100ns
        by_cluster = self._normaliser and self._normaliser.subtracts_mean
        plain = target.without("Z") if by_cluster else target
        if (transform := self._transform) and transform.is_before_deltas:
            statics = plain.without("DATN")
            frames, kind = (
                transformed(convert(frames, kind, statics, self.settings), statics, transform),
                statics,
            )
        frames = convert(frames, kind, plain, self.settings)
        if self._normaliser and target != WAVEFORM:
            frames = self._normaliser.apply(frames, target, entry.logical, source.kind)
        if transform and not transform.is_before_deltas:
            frames = transformed(frames, target, transform)
        if frames is not source.frames:
            _check_finite(frames, 0, f" once converted to {target}")
        return Features(frames, int(period), target)


def _configured_kind(config: Config, name: str) -> ParameterKind:
    try:
        return ParameterKind.parse(config.text(name, "ANON"))
    except InputError as error:
        raise config.invalid(name, f"a parameter kind ({error})") from None


def transformed(frames: Floats, kind: ParameterKind, transform: InputTransform) -> Floats:
    width = transform.linear.matrix.shape[1]
    if frames.shape[1] != width or kind.without("Z") != plain_kind(transform.kind).without("Z"):
        raise InputError(
            f"it gives {frames.shape[1]} values of kind {kind}, but the input transform takes "
            f"{width} of kind {transform.kind}"
        )
    return transform.linear.apply(frames).astype(np.float32)


def _as_source(audio: Audio) -> StoredFrames:
    return StoredFrames(audio.samples[:, None], audio.period_100ns, WAVEFORM, audio.format)


def _check_finite(frames: Floats, first: int, when: str) -> None:
    if not -LARGEST_VALUE <= frames.min(initial=0) <= frames.max(initial=0) <= LARGEST_VALUE:
        frame, column = np.argwhere(~(abs(frames) <= LARGEST_VALUE))[0]
        raise InputError(
            f"frame {first + frame} holds {frames[frame, column]} in component {column + 1}{when}; "
            "remake the file or leave it out"
        )
