"""The front end that a neural net carries with it, so that decoding cannot use another."""

from __future__ import annotations

from pyhmmk.features.settings import CLUSTER_VARIABLES, REQUIRED_RATE, VARIABLES
from pyhmmk.formats.config import Config

FRONT_END = ("TARGETKIND", *(variable for variable, _, _ in VARIABLES.values()))
N_CHANNELS = 40


def front_end_of(config: Config, rate_hz: float | None, filterbank: bool) -> dict[str, str]:
    """The config's front end, or a filterbank with the same frames. "" unsets a variable.

    `rate_hz` is None for stored features.
    """
    variables = {name: config.text(name, "") for name in FRONT_END if name in config}
    if rate_hz:
        variables[REQUIRED_RATE] = f"{rate_hz:.0f}"
    if rate_hz and filterbank:
        variables |= dict.fromkeys(CLUSTER_VARIABLES, "")  # their files describe other features
        variables |= {"TARGETKIND": "FBANK_Z", "NUMCHANS": str(N_CHANNELS)}
    return variables


def with_front_end(config: Config, variables: dict[str, str]) -> Config:
    """A net that was trained on stored features has none, and leaves the config as it is."""
    if not variables:
        return config
    changes = dict.fromkeys(FRONT_END, "") | variables
    return config.overridden(**{name: value or None for name, value in changes.items()})
