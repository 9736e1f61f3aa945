"""The front end that suits a data set, and is stored with a model trained on it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from pyhmmk.corpus.data.columns import Columns
from pyhmmk.corpus.data.files import (
    SKIP_HINT,
    Contents,
    Recording,
    all_or_faults,
    attempt,
    check_values,
)
from pyhmmk.corpus.datasets import Dataset
from pyhmmk.errors import InputError
from pyhmmk.features.conversion import convert, plain_kind
from pyhmmk.features.pen import PenSettings, pen_features
from pyhmmk.features.recordings import AudioSettings, recording_cepstra
from pyhmmk.features.settings import FrontEnd
from pyhmmk.features.transforms import Whitening, check_count, segment_averages, with_deltas
from pyhmmk.formats.feature_file import Features
from pyhmmk.formats.native.records import from_json_data, to_json_data
from pyhmmk.formats.pen.ink import Ink
from pyhmmk.formats.tables.sheets import Sheet
from pyhmmk.model.arrays import Doubles, Floats
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.parallel.workers import ordered_map

HIGHEST_RATE_HZ = 16000.0
DEFAULT_DELTAS = {"audio": 2, "table": 1, "HTK": 0, "pen": 0}
FRAME_PERIOD_100NS = 100_000
BATCH_SAMPLES = 32
Frames = Floats | Doubles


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
    """Statics by the settings of one kind of input, then deltas, segment averages and whitening."""

    audio: AudioSettings | None = None
    table: Columns | None = None
    htk: HtkInput | None = None
    pen: PenSettings | None = None
    deltas: int = 0
    delta_window: int = 2
    n_segments: int | None = None
    whitening: Whitening | None = None

    @classmethod
    def fit(
        cls, dataset: Dataset, choices: Choices | None = None, n_threads: int | None = None
    ) -> Preparation:
        choices = choices or Choices()
        for choice, needed in ((choices.trim, "audio"), (choices.pen, "pen")):
            if choice is not None and dataset.input != needed:
                raise InputError(f"options for {needed} input do not suit {dataset.input} input")
        deltas = DEFAULT_DELTAS[dataset.input] if choices.deltas is None else choices.deltas
        fitted = _statics_for(dataset, choices)
        fitted = fitted._replace(deltas=deltas, n_segments=choices.n_segments)
        fitted._check()
        if not (choices.whiten or choices.n_components):
            return fitted
        whitening = Whitening.fit(fitted.apply(dataset, n_threads), choices.n_components)
        return fitted._replace(whitening=whitening)._check()

    @property
    def input(self) -> str:
        return "audio" if self.audio else "table" if self.table else "HTK" if self.htk else "pen"

    @property
    def kind(self) -> ParameterKind:
        if self.whitening or not (self.audio or self.htk):
            return ParameterKind("USER")
        statics = ParameterKind.parse(self.htk.kind if self.htk else "MFCC_0")
        return statics.adding("DAT"[: self.deltas])

    @property
    def period_100ns(self) -> int:
        return self.htk.period_100ns if self.htk else FRAME_PERIOD_100NS

    def apply(self, dataset: Dataset, n_threads: int | None = None) -> list[Frames]:
        """Each sample's (n_frames, width) features. Every sample that has none is named at once."""
        if dataset.input != self.input:
            raise InputError(
                f"{dataset.names[0]} is {dataset.input} input, but the front end was made for "
                f"{self.input} input; give data of the kind used in training"
            )
        samples = list(zip(dataset.contents, dataset.names, strict=True))
        batches = [samples[n : n + BATCH_SAMPLES] for n in range(0, len(samples), BATCH_SAMPLES)]
        prepare = partial(attempt, lambda sample: self._frames(*sample))
        n_threads = n_threads if self.audio else 1  # the rest holds the GIL
        outcomes = ordered_map(lambda batch: list(map(prepare, batch)), batches, n_threads)
        hint = SKIP_HINT if self.audio else ""  # some damage shows only now, in decoding
        return all_or_faults((outcome for batch in outcomes for outcome in batch), hint)

    def to_dict(self) -> dict[str, Any]:
        return to_json_data(self)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Preparation:
        return from_json_data(cls, data, "the front end")._check()

    def _check(self) -> Preparation:
        if sum(part is not None for part in (self.audio, self.table, self.htk, self.pen)) != 1:
            raise InputError("a front end needs the settings of exactly one kind of input")
        check_count(self.deltas, "the orders of deltas", 0, 3)
        check_count(self.delta_window, "the delta window", 1, 1000)
        if self.n_segments is not None:
            check_count(self.n_segments, "the number of segments")
        for part in (self.audio, self.table, self.pen):
            if part is not None:
                part.check()
        is_discrete = self.htk and ParameterKind.parse(self.htk.kind).base == "DISCRETE"
        if is_discrete and (self.deltas or self.n_segments or self.whitening):
            raise InputError("discrete symbols have no deltas, averages or whitening")
        return self

    def _frames(self, contents: Contents, name: str) -> Frames:
        windows = FrontEnd(
            delta_window=self.delta_window,
            acceleration_window=self.delta_window,
            third_window=self.delta_window,
        )
        frames: Frames
        if self.htk and isinstance(contents, Features):
            kind, width = plain_kind(contents.kind), contents.frames.shape[1]
            if (str(kind), width) != self.htk[:2]:
                raise InputError(
                    f"{name}: {kind} of width {width}, expected {self.htk.kind} of width "
                    f"{self.htk.width}; make all the files with one configuration"
                )
            frames = convert(contents.frames, kind, kind.adding("DAT"[: self.deltas]), windows)
        else:
            frames = self._statics(contents, name)
            if self.deltas:
                frames = with_deltas(frames, self.deltas, self.delta_window)
        if self.n_segments:
            frames = segment_averages(frames, self.n_segments)
        return self.whitening.apply(frames) if self.whitening else frames

    def _statics(self, contents: Contents, name: str) -> Frames:
        if self.audio and isinstance(contents, Recording):
            return recording_cepstra(contents.samples(), contents.rate_hz, self.audio)
        if self.table and isinstance(contents, Sheet):
            return check_values(self.table.select(contents, name), name)
        if not isinstance(contents, Ink):
            raise InputError(f"{name} is not {self.input} input")
        try:
            return pen_features(contents, self.pen)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None


def _statics_for(dataset: Dataset, choices: Choices) -> Preparation:
    contents: Sequence[Any] = dataset.contents
    if dataset.input == "audio":
        # At the lowest rate every recording fills the band, so its rate cannot tell its class.
        audio = AudioSettings(min(HIGHEST_RATE_HZ, *(float(x.rate_hz) for x in contents)))
        return Preparation(audio=audio._replace(trimming=None) if choices.trim is False else audio)
    if dataset.input == "table":
        return Preparation(table=Columns.fit(contents, dataset.names))
    if dataset.input == "HTK":
        frames, period, kind = contents[0]
        return Preparation(htk=HtkInput(str(plain_kind(kind)), frames.shape[1], period))
    return Preparation(pen=choices.pen or PenSettings())
