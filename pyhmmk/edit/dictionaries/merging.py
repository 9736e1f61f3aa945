"""Making one dictionary from several sources."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from operator import add
from typing import NamedTuple

from pyhmmk.edit.dictionaries.editor import DictionaryEditor
from pyhmmk.errors import warn
from pyhmmk.formats.dictionary import (
    COMMENT,
    Entries,
    format_entries,
    in_blocks,
    parse_entries,
    unpacked,
    without_rows,
)
from pyhmmk.formats.htk_text import encode, read_lines, read_text, split_names
from pyhmmk.formats.labels import strip_context
from pyhmmk.kernels.entries import repeats


class SourceDictionary(NamedTuple):
    name: str
    entries: Entries


class Merged(NamedTuple):
    entries: Entries  # in the order of the words' bytes
    missing: list[str]
    n_required: int

    def _phones(self) -> Iterator[str]:
        return chain.from_iterable(map(unpacked, map("".join, in_blocks(self.entries.phones))))

    def phone_counts(self) -> Counter[str]:
        return Counter(self._phones())

    def phone_list(self) -> tuple[list[str], list[str]]:
        """HTK's list, and what it leaves out: each bare phone first met inside a triphone."""
        listed: list[str] = []
        left_out: list[str] = []
        centres = set()
        for phone in dict.fromkeys(self._phones()):
            (left_out if phone in centres else listed).append(phone)
            centres.add(strip_context(phone))
        return listed, left_out

    def text(self, *, outputs: bool, probabilities: bool, tags: bool, octal: bool) -> str:
        entries, n_rows = self.entries, len(self.entries.words)
        shown = entries._replace(
            outputs=_symbols(entries) if outputs else [None] * n_rows,
            probabilities=entries.probabilities if probabilities else [1.0] * n_rows,
        )
        return format_entries(shown, octal=octal, with_probabilities=probabilities, tags=tags)


def _symbols(entries: Entries) -> list[str | None]:
    """A pronunciation with no output symbol takes that of the word's first, or else the word."""
    words, outputs = entries.words, entries.outputs
    usual: list[str | None] = [w if x is None else x for w, x in zip(words, outputs, strict=True)]
    for row in repeats(words):
        usual[row] = usual[row - 1]
    return [first if x is None else x for first, x in zip(usual, outputs, strict=True)]


def read_source(
    path: str,
    editor: DictionaryEditor,
    comment_marks: str = "#",
    n_skipped: int = 0,
    *,
    raw: bool = False,
) -> SourceDictionary:
    """A source after its own edits."""
    lines = read_text(path).split("\n", n_skipped)
    text = "\n" * (len(lines) - 1) + "".join(lines[n_skipped:])
    entries = parse_entries(text, path, raw=raw or editor.is_raw, comment_marks=comment_marks)
    if " # " in text and (note := re.search(r"[A-Z0-9] (# [a-z].*)", text)):
        warn(f"{path}: as in HTK, {note[1]!r} counts as phones; remove it if it is a comment")
    if not entries.words:
        warn(f"{path} holds no pronunciations")
    return SourceDictionary(os.path.basename(path), editor.edit(entries.in_byte_order()))


def read_name_list(path: str) -> dict[str, int]:
    """The first name of each line, with the number of the line where it first stands."""
    numbers: dict[str, int] = {}
    for number, line in enumerate(read_lines(path), 1):
        if not line.startswith(COMMENT) and (names := split_names(line)):
            numbers.setdefault(names[0], number)
    return numbers


def merge(
    sources: Sequence[SourceDictionary],
    editor: DictionaryEditor,
    words: Collection[str] | None = None,
    *,
    from_all: bool = False,
) -> Merged:
    """A word comes from the first source that has it, or from all. Then `editor` is applied."""
    parts = [source.entries for source in sources]
    if words is not None:
        parts = [part.take([n for n, x in enumerate(part.words) if x in words]) for part in parts]
    found = parts[0]
    for part in parts[1:]:
        taken = set(() if from_all else found.words)
        new = without_rows(part, [row for row, word in enumerate(part.words) if word in taken])
        found = Entries._make(map(add, found, new))
    found = _distinct(found.in_byte_order() if parts[1:] else found)
    missing = sorted(set(words).difference(found.words), key=encode) if words else []
    n_required = n_words(found.words) + len(missing)
    return Merged(_distinct(editor.edit(found)), missing, n_required)


def n_words(words: list[str]) -> int:
    """How many different ones a sorted list has."""
    return len(words) - len(repeats(words))


def _distinct(entries: Entries) -> Entries:
    words, phones, seen, twins = entries.words, entries.phones, set(), []
    for row in repeats(words):
        seen.add((words[row], phones[row - 1]))
        if (words[row], phones[row]) in seen:
            twins.append(row)
    return without_rows(entries, twins)
