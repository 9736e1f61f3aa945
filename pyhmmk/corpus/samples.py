"""Reading files into a corpus of samples: whole files, or their labelled segments."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.corpus import BATCH_FRAMES, Corpus, Origin, Part, joined_part
from pyhmmk.corpus.label_finder import LabelFinder
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.features.loader import Loader
from pyhmmk.formats.labels import Label
from pyhmmk.formats.script import ScriptEntry
from pyhmmk.model.arrays import Floats
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.parallel.workers import Workers, is_cluster, ordered_map

CACHE_BYTES = 192 << 20  # frames past this are read again on every pass
FILES_PER_TASK = 32
# Frames need a whole window, so they end a little before the recording and its labels do.
MOST_FRAMES_PAST_END = 5
LEAST_COVER = 0.01  # labels that all end earlier have their times in another unit


class FrameRange(NamedTuple):
    """Frames `first:end` of a file."""

    entry: ScriptEntry
    first: int
    end: int


class Reread(NamedTuple):
    """Frames that did not fit in the cache."""

    loader: Loader
    cuts: Sequence[FrameRange]

    def read(self) -> Floats:
        files = {entry: self.loader.load(entry).frames for entry in {c.entry for c in self.cuts}}
        for entry, _, end in self.cuts:
            if len(files[entry]) < end:
                raise InputError(f"{entry.path} changed while it was in use")
        return np.concatenate([files[entry][first:end] for entry, first, end in self.cuts])


class Loaded(NamedTuple):
    """A file. From a cluster, whose workers read it again as needed, its frames have no columns."""

    frames: Floats
    width: int
    period_100ns: int
    kind: ParameterKind


def load_samples(
    entries: Sequence[ScriptEntry],
    loader: Loader,
    finder: LabelFinder | None = None,
    label: str | None = None,
    workers: Workers = None,
    *,
    ignored: Collection[str] = (),
    cache_bytes: int = CACHE_BYTES,
) -> Corpus:
    """Without a finder each file is a sample. With one, each label is, or each that is `label`.

    A file's only label needs no times. As in HTK, a segment includes the frame at its end time.
    """
    if not entries:
        raise InputError("no data files were given; name them, or list them in a file with -S")
    wanted = _wanted_labels(entries, finder, label, ignored)
    if is_cluster(workers):
        cache_bytes = -1
    parts: list[Part] = []
    origins: list[Origin] = []
    labels: list[str] = []
    lengths: list[int] = []
    skipped: list[str] = []
    waiting: list[tuple[FrameRange, Floats]] = []
    n_waiting_frames = 0
    barely_labelled: list[str] = []

    def close_part() -> None:
        nonlocal cache_bytes, n_waiting_frames
        cuts, sequences = zip(*waiting, strict=True)
        part = joined_part(sequences, len(lengths) - len(cuts))
        cache_bytes -= sum(frames.nbytes for frames in sequences)
        parts.append(part if cache_bytes >= 0 else part._replace(frames=Reread(loader, cuts)))
        waiting.clear()
        n_waiting_frames = 0

    numbers = [number for number, chosen in enumerate(wanted) if chosen]
    for number, features in zip(
        numbers, _read_alike([entries[n] for n in numbers], loader, workers), strict=True
    ):
        last_time = wanted[number][-1].end or math.inf
        if label is None and last_time < LEAST_COVER * len(features.frames) * features.period_100ns:
            barely_labelled.append(entries[number].logical)
        for segment in wanted[number]:
            origin = Origin(entries[number].logical, number, segment.start, segment.end)
            first, end = _frame_range(segment, features)
            if first >= end:
                skipped.append(str(origin))
                continue
            waiting.append((FrameRange(entries[number], first, end), features.frames[first:end]))
            origins.append(origin)
            labels.append(segment.name)
            lengths.append(end - first)
            n_waiting_frames += end - first
        if n_waiting_frames >= BATCH_FRAMES:
            close_part()
    if waiting:
        close_part()
    if not lengths:
        raise InputError(f"no sample has a frame: {listing(skipped)}")
    if len(barely_labelled) == len(numbers):
        raise InputError(
            f"the labels of {listing(barely_labelled)} end within the first {LEAST_COVER:.0%} of "
            "their files; times are in units of 100 ns, or in samples with -G TIMIT"
        )
    if skipped:
        warn(f"skipped {len(skipped)} that are empty or past their file's end: {listing(skipped)}")
    return Corpus(
        features.kind,
        features.width,
        features.period_100ns,
        origins,
        labels,
        np.array(lengths, np.int64),
        parts,
        workers,
        len(skipped),
    )


def _read_alike(
    entries: Sequence[ScriptEntry], loader: Loader, workers: Workers
) -> Iterator[Loaded]:
    """Files of one kind and width. All that are not, or cannot be read, are named at the end."""

    is_remote = is_cluster(workers)

    def attempt(entry: ScriptEntry) -> Loaded | str:
        try:
            frames, period_100ns, kind = loader.load(entry)
        except InputError as error:
            return str(error)
        except OSError as error:
            if is_remote:
                raise  # the cluster says which worker it was
            return f"{error.filename or entry.path}: {error.strerror}"
        if kind.base == "WAVEFORM":
            return f"{entry.path} is audio; code it with HCopy, or set TARGETKIND with -C"
        return Loaded(frames[:, :0] if is_remote else frames, frames.shape[1], period_100ns, kind)

    tasks = [entries[at : at + FILES_PER_TASK] for at in range(0, len(entries), FILES_PER_TASK)]
    results = ordered_map(lambda task: [(e.path, attempt(e)) for e in task], tasks, workers)
    faults: dict[str, None] = {}
    by_shape: dict[tuple[ParameterKind, int], list[str]] = {}
    by_period: dict[int, str] = {}
    for path, features in (result for task in results for result in task):
        if isinstance(features, str):
            faults[features] = None
            continue
        by_shape.setdefault((features.kind, features.width), []).append(path)
        by_period.setdefault(features.period_100ns, path)
        if not faults and len(by_shape) == 1:
            yield features
    shapes = sorted(by_shape, key=lambda shape: -len(by_shape[shape]))
    for kind, width in shapes[1:]:
        usual = shapes[0]
        for path in by_shape[kind, width]:
            faults[f"{path} is {kind} x {width}, but most files are {usual[0]} x {usual[1]}"] = None
    if not by_shape and len({fault.partition(" ")[2] for fault in faults}) == 1 < len(faults):
        raise InputError(f"none of the {len(entries)} files can be used. {next(iter(faults))}")
    if faults:
        heading = f"{len(faults)} files cannot be used:\n  " if len(faults) > 1 else ""
        raise InputError(heading + listing(faults, "\n  "))
    if len(by_period) > 1:
        periods = listing(f"{period / 1e4:g} ms ({path})" for period, path in by_period.items())
        warn(f"the files have different frame periods: {periods}")


def _wanted_labels(
    entries: Sequence[ScriptEntry],
    finder: LabelFinder | None,
    label: str | None,
    ignored: Collection[str],
) -> list[list[Label]]:
    if finder is None:
        return [[Label("")]] * len(entries)
    wanted, untimed, unlabelled, unseen = [], [], [], set(ignored)
    found = finder.find_all([entry.logical for entry in entries])
    for entry, labels in zip(entries, found, strict=True):
        if not labels and label is None:
            unlabelled.append(entry.logical)
        unseen.difference_update(one.name for one in labels)
        labels = [one for one in labels if one.name not in ignored]
        chosen = [one for one in labels if label in (None, one.name)]
        if len(labels) > 1 and any(one.start is None or one.end is None for one in chosen):
            untimed.append(entry.logical)
        wanted.append(chosen)
    if unseen:
        warn(f"no file has the label {listing(sorted(unseen))}, so there is nothing to ignore")
    if unlabelled:
        raise InputError(
            f"the labels of {listing(unlabelled)} are empty; add them or drop the file"
        )
    if untimed:
        raise InputError(
            f"several labels without start and end times for {listing(untimed)}; "
            "give each file one label, or give the times (HERest and HDisc's --criterion mmi "
            "train on such transcripts)"
        )
    if not any(wanted):
        raise InputError(f"no file has {'a label that is not ignored' if label is None else label}")
    return wanted


def _frame_range(segment: Label, features: Loaded) -> tuple[int, int]:
    n_frames = len(features.frames)
    if segment.start is None or segment.end is None:
        return 0, n_frames
    first = max(segment.start // features.period_100ns, 0)
    if 0 < n_frames <= first < n_frames + MOST_FRAMES_PAST_END:
        first = n_frames - 1
    return first, min(segment.end // features.period_100ns + 1, n_frames)
