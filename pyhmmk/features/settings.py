"""The settings of the front end, and the config variables that they come from."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from pyhmmk.errors import InputError
from pyhmmk.formats.config import Config


class FrontEnd(NamedTuple):
    """The defaults are HTK's, except that HTK has none for the frame period."""

    period_100ns: float = 100000.0
    window_100ns: float = 256000.0
    dither: float = 0.0  # below 0, the noise differs from call to call
    zero_mean_source: bool = False
    preemphasis: float = 0.97
    hamming: bool = True
    double_fft: bool = False
    use_power: bool = False
    n_channels: int = 20
    low_hz: float = -1.0  # below 0 for no limit
    high_hz: float = -1.0
    warp: float = 1.0
    warp_low_hz: float = 0.0
    warp_high_hz: float = 0.0
    lpc_order: int = 12
    compression: float = 0.33
    n_cepstra: int = 12
    lifter: int = 22
    cepstral_scale: float = 1.0
    raw_energy: bool = True
    normalise_energy: bool = True
    energy_scale: float = 0.1
    silence_floor_db: float = 50.0
    delta_window: int = 2
    acceleration_window: int = 2
    third_window: int = 2
    simple_differences: bool = False
    v1_compatible: bool = False

    @classmethod
    def from_config(cls, config: Config) -> FrontEnd:
        readers: dict[type, Any] = {bool: config.boolean, int: config.integer, float: config.real}
        defaults = cls._field_defaults.items()
        return cls(*(readers[type(value)](VARIABLES[name][0], value) for name, value in defaults))

    def check(self, *fields: str) -> None:
        """Refuse values out of range, among these fields or else all."""
        for field in fields or self._fields:
            variable, low, high = VARIABLES[field]
            if not low <= (value := getattr(self, field)) <= high:
                raise InputError(
                    f"{variable} ({field}) must be from {low:g} to {high:g}, not {value:g}"
                )


SWITCH = (0, 1)
ANY = (-math.inf, math.inf)
# Each field's variable, and its least and greatest values.
VARIABLES: dict[str, tuple[str, float, float]] = {
    "period_100ns": ("TARGETRATE", 1, 2**31 - 1),
    "window_100ns": ("WINDOWSIZE", 1, 2**31 - 1),
    "dither": ("ADDDITHER", -32768, 32768),
    "zero_mean_source": ("ZMEANSOURCE", *SWITCH),
    "preemphasis": ("PREEMCOEF", 0, 1),
    "hamming": ("USEHAMMING", *SWITCH),
    "double_fft": ("DOUBLEFFT", *SWITCH),
    "use_power": ("USEPOWER", *SWITCH),
    "n_channels": ("NUMCHANS", 1, 1000),
    "low_hz": ("LOFREQ", *ANY),
    "high_hz": ("HIFREQ", *ANY),
    "warp": ("WARPFREQ", 0.5, 2),
    "warp_low_hz": ("WARPLCUTOFF", 0, math.inf),
    "warp_high_hz": ("WARPUCUTOFF", 0, math.inf),
    "lpc_order": ("LPCORDER", 1, 1000),
    "compression": ("COMPRESSFACT", 0.001, 1),
    "n_cepstra": ("NUMCEPS", 1, 1000),
    "lifter": ("CEPLIFTER", 0, 1000),
    "cepstral_scale": ("CEPSCALE", -1e6, 1e6),
    "raw_energy": ("RAWENERGY", *SWITCH),
    "normalise_energy": ("ENORMALISE", *SWITCH),
    "energy_scale": ("ESCALE", -1e6, 1e6),
    "silence_floor_db": ("SILFLOOR", 0, 1e6),
    "delta_window": ("DELTAWINDOW", 1, 1000),
    "acceleration_window": ("ACCWINDOW", 1, 1000),
    "third_window": ("THIRDWINDOW", 1, 1000),
    "simple_differences": ("SIMPLEDIFFS", *SWITCH),
    "v1_compatible": ("V1COMPAT", *SWITCH),
}
CLUSTER_VARIABLES = (
    *("CMEANDIR", "CMEANMASK", "CMEANPATHMASK"),
    *("VARSCALEDIR", "VARSCALEMASK", "VARSCALEPATHMASK", "VARSCALEFN"),
)
REQUIRED_RATE = "REQUIREDRATE"  # of recordings, in Hz. Only a neural net's front end sets it.
DEFAULTS = FrontEnd()
