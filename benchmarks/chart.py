"""The ratios to the peers, as bars."""

from collections.abc import Sequence

from harness import Ratio
from matplotlib.figure import Figure


def draw(ratios: Sequence[Ratio], path: str) -> None:
    ratios = sorted(ratios, key=lambda ratio: ratio.speed)
    figure = Figure((8, 0.7 + 0.27 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(
        [f"{work} / {peer}" for work, peer, _ in ratios],
        [speed - 1 for *_, speed in ratios],
        left=1,
        color=["#2a6f97" if speed > 1 else "#c8553d" for *_, speed in ratios],
    )
    axes.bar_label(bars, [f"{speed:.{3 if speed > 10 else 2}g}" for *_, speed in ratios], padding=3)
    axes.set(xscale="log", xlabel="the peer's time over pyhmmk's")
    axes.set_xlim(min(ratios[0].speed / 2.5, 1), ratios[-1].speed * 2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)
