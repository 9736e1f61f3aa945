"""The text of an InkML trace: points separated by commas, perhaps as differences."""

from __future__ import annotations

import re

import numpy as np

from pyhmmk.errors import InputError
from pyhmmk.model.arrays import Doubles

# A mode, a value, or else one stray character. Values need no space between them: 3-5 is two, and
# so is 0.9.4. A minus sign may stand apart from its number.
NUMBER = r"(?:-\s*)?(?:#[\dA-Fa-f]{1,16}|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
TOKEN = re.compile(rf"""([!'"])|({NUMBER}|[TF*?])|(\S)""")


def decode_trace(text: str, n_channels: int, n_needed: int | None = None) -> Doubles:
    """The first `n_channels` values of each point; any more are intermittent channels.

    A channel keeps its mode (! explicit, ' first difference, " second) until it is given another.
    Channels after the first `n_needed` are left out if some point lacks them.
    """
    rows, width = [], n_channels
    modes, values, steps = ["!"] * n_channels, [0.0] * n_channels, [0.0] * n_channels
    changes = [0.0] * n_channels
    for number, point in enumerate(filter(str.strip, text.split(",")), 1):
        channel = 0
        for mode, value, stray in TOKEN.findall(point):
            if stray:
                raise InputError(f"point {number} has {stray!r} where a number should be")
            if channel == n_channels:
                break
            if mode:
                modes[channel] = mode
                continue
            # * repeats whatever the mode gives: the value, its step, or the step's change.
            given = None if value in "*?" else _number(value, number)
            if modes[channel] == "!":
                new = values[channel] if given is None else given
                step = new - values[channel] if number > 1 else 0.0
            else:
                if modes[channel] == "'":
                    step = steps[channel] if given is None else given
                else:
                    step = steps[channel] + (changes[channel] if given is None else given)
                new = values[channel] + step
            values[channel], steps[channel], changes[channel] = new, step, step - steps[channel]
            channel += 1
        if (width := min(width, channel)) < (n_needed or n_channels):
            raise InputError(f"point {number} has {channel} values, expected {n_channels}")
        rows.append(values.copy())
    points = np.array(rows, np.float64).reshape(-1, n_channels)[:, :width]
    if not np.isfinite(points).all():
        raise InputError("the points must be finite numbers")
    return points


def _number(text: str, point: int) -> float:
    if text in "TF":
        return float(text == "T")
    text = "".join(text.split())
    try:
        return float(int(text.replace("#", ""), 16) if "#" in text else text)
    except ValueError:
        raise InputError(f"point {point} has {text[:40]!r} where a number should be") from None
