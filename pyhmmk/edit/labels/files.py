"""Editing the transcriptions of label files and master label files."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pyhmmk.corpus.label_finder import LabelFinder
from pyhmmk.edit.labels.editor import LabelEditor
from pyhmmk.edit.missing_words import describe_missing
from pyhmmk.errors import InputError, blaming
from pyhmmk.formats.htk_text import read_text, split_names
from pyhmmk.formats.labels import Transcription, parse_labels
from pyhmmk.formats.mlf import MlfEntry, is_mlf, parse_mlf


class LabelFile(NamedTuple):
    name: str
    transcription: Transcription
    entry: MlfEntry | None  # where it stands, if it is part of an MLF that was named as a whole


def edit_files(
    paths: Iterable[str], finder: LabelFinder, editor: LabelEditor
) -> Iterator[LabelFile]:
    """After the last file, one error lists all the words that the editor's dictionary lacks."""
    places: dict[str, str] = {}
    for file, text in _read(paths, finder):
        with blaming(file.name):
            edited = editor.edit(file.transcription)
        if unknown := [word for word in editor.unknown if word not in places]:
            places.update(_places(unknown, file, text))
        yield file._replace(transcription=edited)
    if places:
        raise InputError(
            f"the dictionary lacks {len(places)} of the words; add them, or mend the labels:"
            + describe_missing(places, editor.dictionary or ())
        )


def _read(paths: Iterable[str], finder: LabelFinder) -> Iterator[tuple[LabelFile, str]]:
    for path in paths:
        text = read_text(path) if os.path.exists(path) else ""
        if is_mlf(text):
            for entry in parse_mlf(text, path):
                if entry.arrow:
                    raise InputError(
                        f"{path}, line {entry.line}: this entry holds no labels; "
                        "give the MLF with -I and name the label files"
                    )
                name = entry.pattern.removeprefix("*/")
                labels = finder.filter.apply(entry.transcription(finder.format), name)
                yield LabelFile(name, labels, entry), entry.body
        elif text and (not os.path.isfile(path) or finder.is_same_source(path, path)):
            labels = parse_labels(text.split("\n"), path, format=finder.format)
            yield LabelFile(path, finder.filter.apply(labels, path), None), text
        else:
            yield LabelFile(path, finder.load(path), None), ""


def _places(words: list[str], file: LabelFile, text: str) -> dict[str, str]:
    source, first = (file.entry.source, file.entry.line) if file.entry else (file.name, 1)
    utterance = f"{file.name} in " if file.entry else ""
    lines: dict[str, str] = {}
    for number, line in enumerate(text.split("\n"), first):
        for name in split_names(line):
            lines.setdefault(name, f", line {number}")
    return {word: f"{utterance}{source}{lines.get(word, '')}" for word in words}
