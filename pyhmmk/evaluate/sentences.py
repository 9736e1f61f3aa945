"""Pairing recognition results, in label files or MLFs, with their references."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from pyhmmk.corpus.label_finder import LabelFinder
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.formats.htk_text import read_text
from pyhmmk.formats.labels import Label, Transcription, at_level, parse_labels
from pyhmmk.formats.mlf import MlfEntry, is_mlf, parse_mlf


class Sentence(NamedTuple):
    name: str  # of the result, such as a.rec
    reference_name: str
    reference: list[Label]
    hypotheses: Transcription
    file_index: int  # which of the files of results it came from


def read_sentences(
    paths: Sequence[str],
    finder: LabelFinder,
    *,
    format: str | None = None,
    limit: int | None = None,
    reference_level: int = 0,
    test_level: int = 0,
) -> Iterator[Sentence]:
    """Every reference is located before the first sentence is returned. Levels count from 0."""
    results = list(islice(_results(paths, finder), limit))
    places = finder.check([name for name, _, _ in results])
    if results and len(results) != limit and (unscored := finder.unused(places)):
        n_references = len(unscored) + len(set(places))
        warn(
            f"{len(unscored)} of the {n_references} references have no result, and do not count "
            f"in the score: {listing(unscored[:3])}{', ...' * (len(unscored) > 3)}"
        )
    format = format or finder.format
    for name, found, file_index in results:
        if isinstance(found, MlfEntry):
            hypotheses = finder.filter.apply(found.transcription(format), name)
        elif found is None:
            hypotheses = finder.load(name, format)
        else:
            hypotheses = parse_labels(found.split("\n"), name, format=format)
            hypotheses = finder.filter.apply(hypotheses, name)
        reference_name = finder.label_name(name)
        if not isinstance(found, MlfEntry) and finder.is_same_source(name, reference_name):
            raise InputError(
                f"{name} would be scored against itself; name the references with -I, -L or -X"
            )
        reference = _at_level(finder.find(name), reference_level, reference_name)
        hypotheses = [_at_level(labels, test_level, name) for labels in hypotheses]
        yield Sentence(name, reference_name, reference, hypotheses, file_index)


def _results(
    paths: Iterable[str], finder: LabelFinder
) -> Iterator[tuple[str, MlfEntry | str | None, int]]:
    """Names, each with its MLF entry, its file's text, or None to look in the finder's MLFs."""
    for index, path in enumerate(paths):
        if finder.mlfs and not os.path.exists(path):
            yield path, None, index
        elif not is_mlf(text := read_text(path)):
            yield path, text, index
        else:
            for entry in parse_mlf(text, path):
                if entry.arrow:
                    raise InputError(
                        f"{path}, line {entry.line}: results must be written out, not redirected "
                        f"with {entry.arrow}; give this MLF with -I and name the files"
                    )
                yield entry.pattern.removeprefix("*/"), entry, index


def _at_level(labels: list[Label], level: int, name: str) -> list[Label]:
    if level == 0:
        return labels
    if level < 0 or (labels and not any(len(label.higher) >= level for label in labels)):
        raise InputError(
            f"{name} has no level {level}, counting from 0; see REFLEVEL and TESTLEVEL"
        )
    return at_level(labels, level + 1)
