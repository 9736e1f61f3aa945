"""The front end that suits a data set, and is stored with a model trained on it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from pyhmmk.corpus.data.columns import Columns
from pyhmmk.corpus.data.files import Contents, Recording, check_values
from pyhmmk.corpus.datasets import Dataset
from pyhmmk.corpus.failures import SKIP_HINT, all_or_faults, attempt, attempts
from pyhmmk.corpus.moments import Moments, frame_moments, pooled
from pyhmmk.errors import InputError, blaming
from pyhmmk.features.bandwidth import EDGES_HZ, band_hz
from pyhmmk.features.configured import N_NET_CHANNELS, Clip, ConfigInput
from pyhmmk.features.conversion import convert, plain_kind
from pyhmmk.features.pen import PenSettings, pen_features
from pyhmmk.features.recordings import AudioSettings, NarrowBandError, check_band, recording_cepstra
from pyhmmk.features.settings import FrontEnd
from pyhmmk.features.transforms import Whitening, check_count, segment_averages, with_deltas
from pyhmmk.features.views import Frames, View
from pyhmmk.features.writing import WritingSettings
from pyhmmk.formats.config import Config
from pyhmmk.formats.feature_file import Features
from pyhmmk.formats.native.records import from_json_data, to_json_data
from pyhmmk.formats.pen.ink import Ink
from pyhmmk.formats.sound.files import audio_rate, read_audio
from pyhmmk.formats.tables.sheets import Sheet
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.parallel.workers import ordered_map

HIGHEST_RATE_HZ = 16000.0
DEFAULT_DELTAS = {"audio": 2, "table": 1, "HTK": 0, "pen": 0}
FRAME_PERIOD_100NS = 100_000
BATCH_SAMPLES = 32
DELTA_WINDOWS = ("delta_window", "acceleration_window", "third_window")
SINCE_VERSION_1 = {"config": None, "per_speaker": False, "view": None, "writing": None}
PARTS_SINCE: dict[str, dict[str, Any]] = {"audio": {"band_hz": None}, "table": {"by_time": False}}


class Choices(NamedTuple):
    """A user's overrides. None leaves the choice to the kind of input."""

    deltas: int | None = None  # how many orders to append
    whiten: bool = False
    n_components: int | None = None  # implies `whiten`
    n_segments: int | None = None
    trim: bool | None = None
    pen: PenSettings | None = None


class HtkInput(NamedTuple):
    kind: str
    width: int
    period_100ns: int


class Preparation(NamedTuple):
    """The stored front end.

    Statics come from the settings of one kind of input. Then follow a speaker's normalisation,
    deltas, segment averages, whitening, and the view that a classifier chose.
    """

    audio: AudioSettings | None = None
    table: Columns | None = None
    htk: HtkInput | None = None
    pen: PenSettings | None = None
    deltas: int = 0
    delta_window: int = 2
    n_segments: int | None = None
    whitening: Whitening | None = None
    config: ConfigInput | None = None
    per_speaker: bool = False  # statics get a mean of 0 and a variance of 1 for each speaker
    view: View | None = None
    writing: WritingSettings | None = None  # `corpus/writing` makes the statics

    @classmethod
    def for_speech(cls, high_hz: float) -> Preparation:
        return cls(config=ConfigInput.for_speech(high_hz), per_speaker=True, deltas=2)

    @classmethod
    def fit(
        cls, dataset: Dataset, choices: Choices | None = None, n_threads: int | None = None
    ) -> Preparation:
        choices = choices or Choices()
        for choice, needed in ((choices.trim, "audio"), (choices.pen, "pen")):
            if choice is not None and dataset.input != needed:
                raise InputError(f"options for {needed} input do not suit {dataset.input} input")
        deltas = DEFAULT_DELTAS[dataset.input] if choices.deltas is None else choices.deltas
        fitted = _statics_for(dataset, choices, n_threads)
        fitted = fitted._replace(deltas=deltas, n_segments=choices.n_segments)
        fitted._check()
        if not (choices.whiten or choices.n_components):
            return fitted
        whitening = Whitening.fit(fitted.apply(dataset, n_threads), choices.n_components)
        return fitted._replace(whitening=whitening)._check()

    def for_net(self) -> Preparation:
        """The same frames, before they are reduced to what suits Gaussians."""
        if self.writing:
            return Preparation(writing=self.writing)
        if not (self.config and self.per_speaker):
            return self
        filterbank = {"TARGETKIND": "FBANK", "NUMCHANS": str(N_NET_CHANNELS)}
        config = self.config._replace(variables=self.config.variables | filterbank)
        return Preparation(config=config, per_speaker=True)

    @property
    def input(self) -> str:
        if self.writing:
            return "handwriting"
        is_audio = self.audio or self.config
        return "audio" if is_audio else "table" if self.table else "HTK" if self.htk else "pen"

    @property
    def kind(self) -> ParameterKind:
        if self.whitening or self.view or self.table or self.pen or self.writing:
            return ParameterKind("USER")
        return self._static_kind.adding("DAT"[: self.deltas])

    @property
    def period_100ns(self) -> int:
        if self.config:
            return int(self.config.over(Config()).real("TARGETRATE", FRAME_PERIOD_100NS))
        return self.htk.period_100ns if self.htk else FRAME_PERIOD_100NS

    @property
    def changes_only_the_kind(self) -> bool:
        """Whether the kind and width of feature files show if they are the right ones."""
        return bool(self.htk or self.table) and not (self.whitening or self.n_segments or self.view)

    @property
    def _static_kind(self) -> ParameterKind:
        name = self.config.variables.get("TARGETKIND", "ANON") if self.config else "MFCC_0"
        return ParameterKind.parse(self.htk.kind if self.htk else name)

    def apply(self, dataset: Dataset, n_threads: int | None = None) -> list[Frames]:
        """Each sample's (n_frames, width) features. Every sample that has none is named at once."""
        if dataset.input != self.input:
            raise InputError(
                f"{dataset.names[0]} is {dataset.input} input, but the front end was made for "
                f"{self.input} input; give data of the kind used in training"
            )
        samples = list(zip(dataset.contents, dataset.names, strict=True))
        batches = [samples[n : n + BATCH_SAMPLES] for n in range(0, len(samples), BATCH_SAMPLES)]
        make = self._statics if self.per_speaker else self.frames
        prepare = partial(attempt, lambda sample: make(*sample))
        is_audio = self.input == "audio"  # the rest holds the GIL, and shows its damage earlier
        outcomes = ordered_map(
            lambda x: list(map(prepare, x)), batches, n_threads if is_audio else 1
        )
        every = list(chain.from_iterable(outcomes))
        can_skip = is_audio and not any(isinstance(x, NarrowBandError) for x in every)
        sequences = all_or_faults(every, SKIP_HINT * can_skip)
        if not self.per_speaker:
            return sequences
        pairs = list(zip(sequences, dataset.groups or dataset.names, strict=True))
        totals: dict[str, Moments] = {}
        for statics, speaker in pairs:
            moments = frame_moments(statics)
            totals[speaker] = pooled(totals[speaker], moments) if speaker in totals else moments
        return [self.finished(statics, totals[speaker]) for statics, speaker in pairs]

    def frames(self, contents: Contents, name: str) -> Frames:
        return self.finished(self._statics(contents, name))

    def clip(self, path: str, channel: int | None = None) -> Clip:
        """A recording's statics with their times, which no trimming or padding may shift."""
        if self.config:
            return self.config.read(path, channel)
        if not self.audio or self.n_segments:
            raise InputError(f"these models do not take the frames of recordings, such as {path}")
        held = None if channel is None else read_audio(path, channel=channel).samples
        samples = Recording(path, rate_hz := audio_rate(path), held=held).samples()
        check_band(samples, rate_hz, self.audio, path)
        whole = self.audio._replace(trimming=None, padding_s=0.0)
        statics = recording_cepstra(samples, round(rate_hz), whole)
        shift, window = (time / 1e7 for time in whole.analysis[:2])
        return Clip(statics, len(samples) / rate_hz, shift, window)

    def finished(self, frames: Frames, speaker: Moments | None = None) -> Frames:
        """From statics. Without their speaker's moments, they stand for the speaker."""
        if self.per_speaker:
            speaker = speaker or frame_moments(frames)
            frames = (frames - speaker.mean) / np.sqrt(speaker.safe_variance)
        if self.htk or self.config:
            windows: dict[str, Any] = dict.fromkeys(DELTA_WINDOWS, self.delta_window)
            kinds = self._static_kind, self._static_kind.adding("DAT"[: self.deltas])
            frames = convert(frames.astype(np.float32, copy=False), *kinds, FrontEnd(**windows))
        elif self.deltas:
            frames = with_deltas(frames, self.deltas, self.delta_window)
        if self.n_segments:
            frames = segment_averages(frames, self.n_segments)
        frames = self.whitening.apply(frames) if self.whitening else frames
        return self.view.apply([frames])[0] if self.view else frames

    def to_dict(self) -> dict[str, Any]:
        return to_json_data(self)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Preparation:
        if isinstance(data, dict):
            parts = [name for name in PARTS_SINCE if isinstance(data.get(name), dict)]
            data = SINCE_VERSION_1 | data | {name: PARTS_SINCE[name] | data[name] for name in parts}
        return from_json_data(cls, data, "the front end")._check()

    def _check(self) -> Preparation:
        if sum(part is not None for part in (*self[:4], self.config, self.writing)) != 1:
            raise InputError("a front end needs the settings of exactly one kind of input")
        check_count(self.deltas, "the orders of deltas", 0, 3)
        check_count(self.delta_window, "the delta window", 1, 1000)
        if self.n_segments is not None:
            check_count(self.n_segments, "the number of segments")
        for part in (self.audio, self.table, self.pen, self.config, self.view, self.writing):
            if part is not None:
                part.check()
        is_discrete = self.htk and ParameterKind.parse(self.htk.kind).base == "DISCRETE"
        if is_discrete and (self.deltas or self.n_segments or self.whitening):
            raise InputError("discrete symbols have no deltas, averages or whitening")
        return self

    def _statics(self, contents: Contents, name: str) -> Frames:
        if self.htk and isinstance(contents, Features):
            kind, width = plain_kind(contents.kind), contents.frames.shape[1]
            if (str(kind), width) != self.htk[:2]:
                raise InputError(
                    f"{name}: {kind} of width {width}, expected {self.htk.kind} of width "
                    f"{self.htk.width}; make all the files with one configuration"
                )
            return contents.frames
        if self.config and isinstance(contents, Recording):
            clip = self.config.read(contents.path)
            if not contents.span:
                return clip.frames
            with blaming(name):
                contents.span.check(0, clip.duration, "seconds")
            first, end = map(clip.frame_at, np.clip(contents.span, 0, clip.duration))
            return clip.frames[min(first, len(clip.frames) - 1) : max(end, first + 1)]
        if self.audio and isinstance(contents, Recording):
            check_band(samples := contents.samples(), contents.rate_hz, self.audio, name)
            return recording_cepstra(samples, contents.rate_hz, self.audio)
        if self.table and isinstance(contents, Sheet):
            return check_values(self.table.select(contents, name), name)
        if not (self.pen and isinstance(contents, Ink)):
            raise InputError(
                f"{name} is not the {self.input} input that the models' own front end takes; "
                "give that, or features from `pyhmmk features --like MODEL`, left in its folder"
            )
        with blaming(name):
            return pen_features(contents, self.pen)


def _statics_for(dataset: Dataset, choices: Choices, n_threads: int | None) -> Preparation:
    contents: Sequence[Any] = dataset.contents
    if dataset.input == "audio":
        # At the lowest rate every recording fills the band, so its rate cannot tell its class.
        audio = AudioSettings(min(HIGHEST_RATE_HZ, *(float(x.rate_hz) for x in contents)))
        top = audio.rate_hz / 2
        wide = contents if top > EDGES_HZ[0] else []
        bands = attempts(lambda x: band_hz(x.samples(), x.rate_hz, top), wide, n_threads)
        # `apply` names the recordings that cannot be read.
        audio = audio._replace(band_hz=min([top, *(x for x in bands if isinstance(x, float))]))
        return Preparation(audio=audio._replace(trimming=None) if choices.trim is False else audio)
    if dataset.input == "table":
        return Preparation(table=Columns.fit(contents, dataset.names))
    if dataset.input == "HTK":
        frames, period, kind = contents[0]
        return Preparation(htk=HtkInput(str(plain_kind(kind)), frames.shape[1], period))
    return Preparation(pen=choices.pen or PenSettings())
