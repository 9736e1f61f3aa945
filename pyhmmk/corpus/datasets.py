"""A user's own data, in any of the forms that docs/data.md describes."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from unicodedata import normalize

from pyhmmk.corpus.data.files import Contents, Recording, Sample, kind_of
from pyhmmk.corpus.data.segments import segment
from pyhmmk.corpus.data.sources import DataFile, find_sources
from pyhmmk.corpus.failures import all_or_faults, attempt, skip_or_refuse
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.files.guard import will_read
from pyhmmk.files.names import slashed
from pyhmmk.files.reading import keeping_pipes
from pyhmmk.formats.pen.files import pen_format
from pyhmmk.parallel.workers import ordered_map

Read = tuple[DataFile, list[Sample]]


@dataclass(frozen=True, eq=False)
class Dataset:
    input: str  # "audio", "HTK", "table" or "pen"
    names: list[str]
    labels: list[str]  # "" where there is none
    groups: list[str] | None
    contents: list[Contents]
    skipped: list[str] = field(default_factory=list)  # the damaged files that were left out

    def __len__(self) -> int:
        return len(self.names)


@keeping_pipes()  # so that a pipe can be looked at, and then read
def read_dataset(paths: Sequence[str], labelled: bool, skip_bad: bool = False) -> Dataset:
    """Folders are read in sorted order; the paths and a manifest's rows keep their own.

    If `labelled`, every sample needs a label. Otherwise labels are kept where there are any.
    With `skip_bad`, files that cannot be read are left out with a warning. Audio is then decoded
    here in full, to find all its damage.
    """
    found = all_or_faults(attempt(lambda p: find_sources(os.fspath(p), labelled), p) for p in paths)
    sources = [source for of_path in found for source in of_path]
    will_read([*paths, *(source.path for source in sources)])
    if labelled:
        _check_repeats(sources)
    files: dict[str, list[Sample]] = {}  # each is read once, however many segments it has
    outcomes = [attempt(partial(_read, files), source) for source in sources]
    if skip_bad:
        outcomes = list(ordered_map(_decoded, outcomes))
    read = [(s, got) for s, got in zip(sources, outcomes, strict=True) if isinstance(got, list)]
    faults = [(s, x) for s, x in zip(sources, outcomes, strict=True) if isinstance(x, InputError)]
    skip_or_refuse([fault for _, fault in faults], skip_bad, bool(read))
    samples = _labelled(read)
    if not samples:
        raise InputError("no data was given")
    examples = {kind_of(sample.contents): sample.name for sample in reversed(samples)}
    if len(examples) > 1:
        described = listing(f"{kind} ({name})" for kind, name in sorted(examples.items()))
        raise InputError(f"the data mixes kinds of input: {described}; one model takes one kind")
    if labelled and (bare := [sample.name for sample in samples if not sample.label]):
        raise InputError(
            "give the parent folder, with a subfolder for each class, or a CSV manifest of path "
            f"and label; there is no label for {listing(bare)}"
        )
    groups = [normalize("NFC", sample.group) for sample in samples]
    if labelled and any(groups) and not all(groups):
        bare = [sample.name for sample in samples if not sample.group]
        warn(f"no group for {listing(bare)}; these count as one group")
    origins = [os.path.abspath(source.path) for source, held in read for _ in held]
    is_cut = any(source.span for source in sources) and 1 < len(set(origins)) < len(origins)
    if labelled and is_cut and not any(groups):  # a file's segments must share a held-out fold
        groups = [slashed(os.path.normpath(source.path)) for source, held in read for _ in held]
    return Dataset(
        next(iter(examples)),
        [sample.name for sample in samples],
        [normalize("NFC", sample.label) for sample in samples],
        groups if any(groups) else None,
        [sample.contents for sample in samples],
        [source.path for source, _ in faults],
    )


def _read(files: dict[str, list[Sample]], source: DataFile) -> list[Sample]:
    if source.span is None:
        return source.read()
    if source.path not in files:
        files[source.path] = source.read()
    return [segment(sample, source.span) for sample in files[source.path]]


def _decoded(outcome: list[Sample] | InputError) -> list[Sample] | InputError:
    if isinstance(outcome, list) and isinstance(recording := outcome[0].contents, Recording):
        samples = attempt(Recording.samples, recording)
        return samples if isinstance(samples, InputError) else outcome
    return outcome


def _labelled(read: list[Read]) -> list[Sample]:
    """A manifest's labels prevail. So do subfolders' names, except in a corpus that has its own."""
    is_mixed = [len({sample.label for sample in held}) > 1 for _, held in read]
    pairs = list(zip(read, is_mixed, strict=True))
    has_inner_labels = any(
        mixed or (source.format == "pen" and held[0].label and pen_format(source.path) == "iam")
        for (source, held), mixed in pairs
        if source.label and not source.listed_at
    )
    samples = []
    for (source, held), mixed in pairs:
        if mixed and source.listed_at and source.label:
            raise InputError(f"{source.path}: it holds several classes, so leave its label empty")
        keeps_inner = has_inner_labels and source.format in ("pen", "ts") and not source.listed_at
        label = "" if keeps_inner else source.label
        samples += [s._replace(label=label or s.label, group=source.group or s.group) for s in held]
    return samples


def _check_repeats(sources: list[DataFile]) -> None:
    """A file that is there twice could fall on both sides of a held-out split."""
    counts = Counter(os.path.abspath(s.path) + (f"#{s.span}" if s.span else "") for s in sources)
    if repeated := [path for path, count in counts.items() if count > 1]:
        raise InputError(f"given more than once: {listing(repeated)}; keep one of each")
