"""The plots of a classifier's report. None of them holds a user's text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from pyhmmk.evaluate.page import Html, new_axes, plot_image
from pyhmmk.features.views import Frames
from pyhmmk.model.arrays import Doubles
from pyhmmk.systems.classifier.trained import Step

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, RED, ORANGE = "#2b6cb0", "#c53030", "#dd8a1e"
WIDTH, HEIGHT, N_BINS = 1020, 250, 50
OBJECTIVES = {"ml": "ML: log likelihood", "cll": "CLL: objective", "margin": "Margin: objective"}


def history_plot(history: Sequence[Step]) -> Html:
    criteria = list(dict.fromkeys(step.criterion for step in history))
    n_panels = len(criteria) + any(step.accuracy is not None for step in history)
    panels = new_axes(min(WIDTH, 500 * n_panels), HEIGHT, n_panels)
    for axes, criterion in zip(panels, criteria, strict=False):
        curve = [
            (step.iteration, step.objective) for step in history if step.criterion == criterion
        ]
        axes.plot(*zip(*curve, strict=True), ".-", color=BLUE)
        axes.set_title(f"{OBJECTIVES.get(criterion, 'Objective')} per sample", fontsize=11)
    if n_panels > len(criteria):
        _draw_accuracies(panels[-1], history)
    for axes in panels:
        axes.set_xlabel("iteration")
        axes.locator_params(axis="x", integer=True, min_n_ticks=1, nbins=7)
        axes.ticklabel_format(axis="y", useOffset=False)
        axes.grid(alpha=0.25)
    return plot_image(panels[0], "The objective and accuracy at each iteration")


def _draw_accuracies(axes: Axes, history: Sequence[Step]) -> None:
    curves = {
        ("training", BLUE): [step.accuracy for step in history],
        ("held out", ORANGE): [step.held_out_accuracy for step in history],
    }
    for (name, colour), accuracies in curves.items():
        pairs = zip(history, accuracies, strict=True)
        if points := [(step.iteration, 100 * share) for step, share in pairs if share is not None]:
            axes.plot(*zip(*points, strict=True), ".-", color=colour, label=name)
    axes.set_yticks([tick for tick in axes.get_yticks() if 0 <= tick <= 100 + 1e-9])
    axes.set_title("Accuracy (%)", fontsize=11)
    axes.legend(frameon=False)


def margin_plot(margins: Mapping[str, Doubles]) -> Html:
    """A histogram for each system, on common axes. The outer bins take in the far tails."""
    pooled = np.concatenate([*margins.values()])
    finite = np.append(pooled[np.isfinite(pooled)], 0)
    low, high = np.percentile(finite, [0.1, 99])
    step = (max(high, 0) - min(low, 0)) / N_BINS or 1.0
    # An edge at 0 keeps mistakes and wins in separate bins.
    edges = step * np.arange(min(np.floor(low / step), -1), max(np.ceil(high / step), 1) + 1)
    panels = new_axes(min(WIDTH, 600 * len(margins)), HEIGHT, len(margins))
    for axes, (name, gaps) in zip(panels, margins.items(), strict=True):
        counts, _ = np.histogram(np.clip(gaps, edges[0], edges[-1]), edges)
        colours = [RED if edge < 0 else BLUE for edge in edges[:-1]]
        axes.bar(edges[:-1], counts, step, align="edge", color=colours, edgecolor="white", lw=0.4)
        axes.axvline(0, color="#222", linewidth=0.8)
        axes.set_yscale("log")  # or the few mistakes could not be seen
        axes.yaxis.set_major_formatter("{x:g}")
        axes.tick_params(which="minor", labelleft=False)
        axes.set(xlabel="margin", ylabel="samples (log scale)")
        axes.set_title(name, fontsize=11)
    top = max(10, *(axes.get_ylim()[1] for axes in panels))
    for axes in panels:
        axes.set_ylim(0.6, top)
    return plot_image(panels[0], "Histograms of the margin")


def trace_plot(strokes: Sequence[Frames]) -> Html:
    (axes,) = new_axes(140, 140)
    for stroke in strokes:
        axes.plot(stroke[:, 0], stroke[:, 1], color="#222", linewidth=1.5)
        axes.plot(stroke[:1, 0], stroke[:1, 1], "o", color=ORANGE, markersize=5)
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_axis_off()
    return plot_image(axes, "The pen trace, with a dot where each stroke starts")
