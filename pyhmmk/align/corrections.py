"""Pairing the boundaries of corrected TextGrids with the aligner's own."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

import numpy as np

from pyhmmk.align.conventions import REACH, STEP, Boundaries, Example
from pyhmmk.align.output_folder import OutputFolder
from pyhmmk.align.outputs import textgrid_path
from pyhmmk.corpus.speech.records import Item
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.evaluate.alignment import align
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.praat.textgrid import Span, read_textgrid
from pyhmmk.graph.transcripts import PAUSE_MODELS, model_name

PIECE = 2000  # boundaries


def plain_phone(label: str) -> str:
    """Without stress, and "" for a pause. ARPAbet's case does not matter."""
    name = model_name(label := label.strip())
    if label in (*PAUSE_MODELS, "h#", "<eps>"):
        return ""
    return name.lower() if len(name) > 1 or name in "BDFGKLMNPRSTVWYZ" else name


def corrected_paths(folder: PathLike, items: Sequence[Item]) -> dict[str, str]:
    """By the recordings' names. In an earlier output, only those that were edited count."""
    paths = {item.name: textgrid_path(folder, item.name) for item in items}
    found = {name: path for name, path in paths.items() if os.path.isfile(path)}
    if not found:
        raise InputError(
            f"{folder} has no TextGrid of these recordings, such as {next(iter(paths.values()))}; "
            "lay it out like the corpus"
        )
    earlier = OutputFolder(os.fspath(folder), overwrite=False)
    if not (edited := {name: x for name, x in found.items() if not earlier.is_unedited(name)}):
        raise InputError(f"the TextGrids in {folder} are as the aligner wrote them; correct some")
    present = (os.path.join(place, x) for place, _, names in os.walk(folder) for x in names)
    used = set(map(os.path.normpath, found.values()))
    if others := [
        x for x in present if x.lower().endswith(".textgrid") and os.path.normpath(x) not in used
    ]:
        warn(f"no recording of the corpus is named like {listing(others)}")
    return edited


def examples(path: str, runs: Sequence[tuple[str, Boundaries]]) -> Iterator[Example]:
    """`runs` are the aligner's, each with its speaker's tier."""
    tiers = {
        tier.name.strip().lower().removesuffix("s"): tier.spans for tier in read_textgrid(path)
    }
    for speaker, run in runs:
        name = f"{speaker} - phones" if speaker else "phones"
        if (spans := tiers.get(name.lower()[:-1])) is None:
            raise InputError(f"{path} has no tier {name}")
        pairs = [
            pair for at in range(0, len(run.phones), PIECE) for pair in _paired(run, at, spans)
        ]
        if pairs:
            rows, times = zip(*pairs, strict=True)
            yield Example(run, np.array(rows, np.int32), np.array(times))


def _paired(run: Boundaries, first: int, spans: Sequence[Span]) -> Iterator[tuple[int, float]]:
    """Where the phones on both sides are neighbours in the correction too."""
    ours, reach = run.phones[first : first + PIECE + 1], REACH * STEP
    start, end = run.times[[first, first + len(ours)]]
    theirs = [Span(start, start, "")]
    for span in spans:
        if (name := plain_phone(span.text)) and span.end > start and span.start < end:
            if span.start > theirs[-1].end + 1e-3 and theirs[-1].text:
                theirs.append(Span(theirs[-1].end, span.start, ""))
            theirs.append(span._replace(text=name))
    theirs.append(Span(theirs[-1].end, end, ""))
    steps, at, other = align([span.text for span in theirs], ours).steps, 0, 0
    for before, step in zip(" " + steps, steps, strict=False):
        is_near = step in "HS" and abs(theirs[other].start - run.times[first + at]) < reach
        if is_near and before + step in ("HH", "HS", "SH"):
            yield first + at - 1, theirs[other].start
        at, other = at + (step != "D"), other + (step != "I")
