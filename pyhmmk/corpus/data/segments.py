"""The part of a file between a manifest's start and end."""

from __future__ import annotations

import numpy as np

from pyhmmk.corpus.data.clocks import PERHAPS_TIME, row_times
from pyhmmk.corpus.data.files import Contents, Recording, Sample
from pyhmmk.errors import InputError, blaming
from pyhmmk.formats.feature_file import Features
from pyhmmk.formats.tables.manifests import Span
from pyhmmk.formats.tables.sheets import Sheet
from pyhmmk.model.arrays import Doubles, Mask


def segment(sample: Sample, span: Span) -> Sample:
    with blaming(name := f"{sample.name}#{span}"):
        return sample._replace(name=name, contents=_cut(sample.contents, span))


def _cut(contents: Contents, span: Span) -> Contents:
    if isinstance(contents, Recording):
        return contents._replace(span=span)
    if isinstance(contents, Features):
        seconds = np.arange(len(contents.frames), dtype=np.float64) * (contents.period_100ns / 1e7)
        return contents._replace(frames=contents.frames[_within(seconds, span, "seconds")])
    if not isinstance(contents, Sheet):
        raise InputError("pen files cannot be cut; leave the manifest's start and end empty")
    named = (n for n, name in enumerate(contents.columns or ()) if _is_time(name))
    if (times := row_times(contents, named)) is None:
        return contents.rows(_within(np.arange(len(contents.values), dtype=float), span, "rows"))
    return contents.rows(_within(times, span, "times"))


def _is_time(name: str) -> bool:
    return bool(PERHAPS_TIME.fullmatch(name)) or name.startswith("date")


def _within(times: Doubles, span: Span, unit: str) -> Mask:
    distinct = np.unique(times)
    step = float(np.median(np.diff(distinct))) if len(distinct) > 1 else 1.0
    span.check(distinct[0], distinct[-1] + step, unit)
    nudged = times + 1e-4 * step  # 0.3 may be written 0.29999999999999993
    inside = (nudged >= span.start) & (nudged < span.end)
    if not inside.any():
        raise InputError(f"none of its {unit} lie between the manifest's start and end")
    return inside
