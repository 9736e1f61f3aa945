"""USAGE: convergence.py PICTURE LOG...

Plot HDisc's logs, each named after its folder.
"""

from __future__ import annotations

import re
import sys
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

STEP = re.compile(r"^iteration (\d+): objective (\S+), accuracy (\S+?)%", re.MULTILINE)


def main(picture: str, *logs: str) -> None:
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    cll, margin, errors = figure.subplots(1, 3)
    for log in map(Path, logs):
        text = log.read_text(encoding="utf-8")
        iteration, objective, accuracy = np.array(STEP.findall(text), float).T
        panel = cll if "cll criterion" in text else margin
        color = colormaps["tab20"](2 * len(panel.lines) % 20 + (panel is margin))
        style = "--" if "thesis update" in text else "-"
        # The rules scale their scores differently, so only relative objectives compare.
        relative = objective / (abs(objective[0]) or 1)
        panel.plot(iteration, relative, style, color=color, label=log.parent.name)
        errors.plot(iteration, 100 - accuracy, style, color=color)
    titles = "CLL objective / |first|", "Margin objective / |first|", "Training errors, %"
    for panel, title in zip((cll, margin, errors), titles, strict=True):
        panel.set(title=title, xlabel="iteration")
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    figure.legend(loc="outside right upper", fontsize="small")
    figure.savefig(picture, dpi=80, metadata={"Software": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
