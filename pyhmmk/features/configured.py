"""A front end given by HTK's config variables, in the form that is stored with a model."""

from __future__ import annotations

import os
from typing import NamedTuple

import numpy as np

from pyhmmk.errors import InputError, warn
from pyhmmk.features.loader import WAVEFORM, FeatureLoader, StoredFrames
from pyhmmk.features.settings import CLUSTER_VARIABLES, REQUIRED_RATE, VARIABLES
from pyhmmk.formats.config import Config
from pyhmmk.formats.script import ScriptEntry
from pyhmmk.model.arrays import Floats

FRONT_END = ("TARGETKIND", *(variable for variable, _, _ in VARIABLES.values()))
N_NET_CHANNELS = 40
SPEECH_RATE_HZ, HIGHEST_SPEECH_HZ = 16_000, 7600.0
PIECE_SECONDS = 120  # a longer recording is read in pieces


class Clip(NamedTuple):
    """A recording's frames, and their times in seconds."""

    frames: Floats
    duration: float
    shift: float  # from one frame to the next
    window: float

    def time_of(self, frame: int) -> float:
        """The boundary before a frame lies midway between its centre and the last one's."""
        return frame * self.shift + (self.window - self.shift) / 2

    def frame_at(self, time: float) -> int:
        frame = round((time - self.time_of(0)) / self.shift)
        return min(max(frame, 0), len(self.frames))


class ConfigInput(NamedTuple):
    variables: dict[str, str]  # "" unsets one
    rate_hz: float | None = None  # recordings are brought to it; None leaves each at its own

    @classmethod
    def of(cls, config: Config, rate_hz: float | None = None) -> ConfigInput:
        names = (name for name in (*FRONT_END, *CLUSTER_VARIABLES) if name in config)
        return cls({name: config.text(name, "") for name in names}, rate_hz)

    @classmethod
    def for_speech(cls, high_hz: float) -> ConfigInput:
        """MFCCs at 16 kHz, so that the shift is exactly 10 ms whatever a recording's rate."""
        # The dither gives digital silence a spectrum.
        frames = {"TARGETRATE": "100000", "WINDOWSIZE": "250000", "ADDDITHER": "1"}
        band = {"NUMCHANS": "24", "LOFREQ": "60", "HIFREQ": str(high_hz)}
        return cls({"TARGETKIND": "MFCC_0"} | frames | band, SPEECH_RATE_HZ)

    @classmethod
    def for_net(cls, config: Config, rate_hz: float | None, filterbank: bool) -> ConfigInput:
        """The config's, or a filterbank with the same frames. Stored features have no rate."""
        variables = {name: config.text(name, "") for name in FRONT_END if name in config}
        if rate_hz:
            variables[REQUIRED_RATE] = f"{rate_hz:.0f}"
        if rate_hz and filterbank:
            variables |= dict.fromkeys(CLUSTER_VARIABLES, "")  # their files describe other features
            variables |= {"TARGETKIND": "FBANK_Z", "NUMCHANS": str(N_NET_CHANNELS)}
        return cls(variables)

    def over(self, config: Config) -> Config:
        """The config with this front end in place of its own, unless this has no variables."""
        changes = dict.fromkeys(FRONT_END, "") | self.variables if self.variables else {}
        return config.overridden(**{name: value or None for name, value in changes.items()})

    def check(self) -> None:
        FeatureLoader(self.over(Config())).settings.check()
        if not 1000 <= (self.rate_hz or 1000) <= 1e6:
            raise InputError(f"{self.rate_hz} Hz is not a sample rate of audio")

    def read(self, path: str, channel: int | None = None) -> Clip:
        """One channel, counted from 0, or all of them mixed."""
        from pyhmmk.features.mixing import heard_blocks
        from pyhmmk.features.resampling import resampled
        from pyhmmk.formats.sound.files import audio_rate

        if os.path.isfile(path) and os.path.getsize(path) == 0:
            raise InputError(f"{path}: the file is empty (0 bytes); copy or export it again")
        loader, stored_rate = FeatureLoader(self.over(Config())), round(audio_rate(path))
        rate, settings = self.rate_hz or stored_rate, loader.settings
        if stored_rate < 1.98 * (settings.high_hz if settings.high_hz > 0 else rate / 2):
            warn(f"{path} is sampled at {stored_rate} Hz, and lacks part of the models' band")
        # HTK rounds both down to whole samples: at 11,025 Hz a frame is 9.977 ms, not 10.
        shift, window = (int(time / (1e7 / rate)) for time in settings[:2])
        per_second, spare = divmod(round(rate), shift or 1)
        is_local = not spare and loader.target_kind.qualifiers <= {"0"}  # a frame needs no others
        longest = 2 * PIECE_SECONDS * stored_rate if is_local else np.inf

        def frames_of(samples: Floats) -> Floats:
            if len(samples := resampled(samples, stored_rate, rate)) < window:
                raise InputError(f"the recording lasts only {len(samples) / rate:.3f} s")
            source = StoredFrames(samples[:, None], 1e7 / rate, WAVEFORM, "WAV")
            return loader.converted(source, ScriptEntry(path, path)).frames

        held = [np.empty(0, np.float32)]  # from `margin` seconds before the next piece
        pieces, margin, n_held, n_samples, extremes = [], 0, 0, 0, set[float]()
        for block in heard_blocks(path, channel):
            held.append(block)
            n_held, n_samples = n_held + len(block), n_samples + len(block)
            if len(extremes) < 2 and len(block):
                extremes |= {block.min(), block.max()}
            while n_held > longest:
                # A second's margin on each side keeps the resampler's edges out.
                samples, end = np.concatenate(held), margin + PIECE_SECONDS
                frames = frames_of(samples[: (end + 1) * stored_rate])
                pieces.append(frames[margin * per_second : end * per_second])
                held, margin = [samples[(end - 1) * stored_rate :]], 1
                n_held = len(held[0])
        if n_samples > 1 == len(extremes):
            raise InputError(f"{path}: the recording is silent: all its samples are the same")
        pieces.append(frames_of(np.concatenate(held))[margin * per_second :])
        return Clip(np.concatenate(pieces), n_samples / stored_rate, shift / rate, window / rate)
