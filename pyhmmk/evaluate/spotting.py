"""Word spotting: hits, false alarms and NIST's figure of merit for each keyword."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pyhmmk.errors import InputError
from pyhmmk.evaluate.report import bar
from pyhmmk.formats.labels import UNITS_PER_SECOND, Label

TOP_RATE = 10  # false alarms per keyword and unit of time


class Spot(NamedTuple):
    score: float
    is_hit: bool


class Merit(NamedTuple):
    hits: int
    false_alarms: int
    n_actual: int
    figure: float  # the mean percentage of hits, over rates of false alarms up to TOP_RATE
    curve: list[float]  # the percentage of hits at 0, 1, ... TOP_RATE false alarms


class Spotting:
    """Collects the spots of a set of keywords, sentence by sentence."""

    def __init__(self, keywords: Iterable[str]) -> None:
        self.spots: dict[str, list[Spot]] = {keyword: [] for keyword in keywords}
        self.n_actual = dict.fromkeys(self.spots, 0)
        self.n_others = 0  # spots of words that are not keywords
        self.duration_100ns = 0

    def add(self, reference: Sequence[Label], spots: Sequence[Label], name: str) -> None:
        """A spot is a hit if it covers the middle of an occurrence that no better one has found."""
        middles: dict[str, list[float]] = {}
        for label in reference:
            if label.name in self.spots:
                middles.setdefault(label.name, []).append(sum(_span(label, name)) / 2)
                self.n_actual[label.name] += 1
        for times in middles.values():
            times.sort()
        for label in sorted(spots, key=lambda label: -(label.score or 0)):
            if label.name not in self.spots:
                self.n_others += 1
                continue
            start, end = _span(label, name)
            times = middles.get(label.name, [])
            at = bisect_left(times, start)
            if is_hit := at < len(times) and times[at] <= end:
                del times[at]
            self.spots[label.name].append(Spot(label.score or 0, is_hit))
        self.duration_100ns += max((label.end or 0 for label in (*reference, *spots)), default=0)

    def merits(self, unit_hours: float = 1) -> tuple[dict[str, Merit], Merit]:
        """Those of each keyword, and of all together."""
        n_actual = sum(self.n_actual.values())
        if not n_actual or not self.duration_100ns:
            raise InputError("no keyword of the label list occurs in the references")
        n_units = self.duration_100ns / (3600 * UNITS_PER_SECOND * unit_hours)
        merits = {keyword: self._merit(keyword, n_units) for keyword in self.spots}
        each = merits.values()
        return merits, Merit(
            sum(merit.hits for merit in each),
            sum(merit.false_alarms for merit in each),
            n_actual,
            sum(merit.figure * merit.n_actual for merit in each) / n_actual,
            [
                sum(m.curve[rate] * m.n_actual for m in each) / n_actual
                for rate in range(TOP_RATE + 1)
            ],
        )

    def _merit(self, keyword: str, n_units: float) -> Merit:
        n_actual = self.n_actual[keyword]
        hits, hits_before = 0, [0]  # the hits that outscore the i-th false alarm
        # Of equal scores the later comes first, as in HTK.
        for spot in sorted(self.spots[keyword], key=lambda spot: spot.score)[::-1]:
            if spot.is_hit:
                hits += 1
            else:
                hits_before.append(hits)
        false_alarms = len(hits_before) - 1
        scale = 100 / n_actual if n_actual else 0

        def found(alarm: int) -> float:
            return scale * (hits_before[alarm] if alarm <= false_alarms else hits)

        def interpolated(alarms: float) -> float:
            # The i-th false alarm stands at i - 1/2. Before the first, the line is extended.
            below = max(1, math.floor(alarms + 0.5))
            return found(below) + (alarms + 0.5 - below) * (found(below + 1) - found(below))

        # FOM = (p_1 + ... + p_N + a p_(N+1)) / 10T, with N + a = 10T (the HTK Book, HResults).
        allowed = TOP_RATE * n_units
        n = math.floor(allowed + 0.5)
        total = scale * (sum(hits_before[: n + 1]) + max(0, n - false_alarms) * hits)
        figure = (total + (allowed - n) * found(n + 1)) / allowed
        curve = [interpolated(rate * n_units) if n else found(1) for rate in range(TOP_RATE + 1)]
        return Merit(hits, false_alarms, n_actual, figure, curve)


def _span(label: Label, name: str) -> tuple[int, int]:
    if label.start is None or label.end is None:
        raise InputError(
            f"{name}: word spotting needs start and end times, and {label.name} has none"
        )
    return label.start, label.end


def spotting_lines(spotting: Spotting, unit_hours: float, with_curves: bool) -> Iterator[str]:
    """HTK's report."""
    merits, overall = spotting.merits(unit_hours)
    rows = [*merits.items(), ("Overall", overall)]
    if with_curves:
        yield bar("ROC Information")
        yield f"\n{'KeyWord':>13}:" + "".join(f"{rate:5}" for rate in range(TOP_RATE + 1))
        for name, merit in rows:
            yield f"{name:>13}:" + "".join(
                f" {f'{max(0, value):4.1f}':.4}" for value in merit.curve
            )
    yield bar("Figures of Merit")
    yield f"\n{'KeyWord':>13}:    #Hits     #FAs  #Actual      FOM"
    for name, (hits, false_alarms, n_actual, figure, _) in rows:
        yield f"{name:>13}: {hits:8} {false_alarms:8} {n_actual:8} {figure:8.2f}"
    others = f" {spotting.n_others} non keywords found in test files"
    yield "\n" + (others if spotting.n_others else "") + bar()
