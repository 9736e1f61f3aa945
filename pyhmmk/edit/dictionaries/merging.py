"""Making one dictionary from several sources."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from pyhmmk.edit.dictionaries.editor import DictionaryEditor, Entries, Phones, Variant
from pyhmmk.errors import warn
from pyhmmk.formats.dictionary import COLUMN_WIDTH, COMMENT, format_entry, parse_dictionary
from pyhmmk.formats.htk_text import encode, read_lines, split_names
from pyhmmk.formats.labels import strip_context
from pyhmmk.model.dictionary import Pronunciation


class SourceDictionary(NamedTuple):
    name: str
    entries: Entries


class Merged(NamedTuple):
    entries: Entries  # in the order of the words' bytes
    missing: list[str]
    n_required: int

    def phone_counts(self) -> Counter[str]:
        variants = chain.from_iterable(self.entries.values())
        return Counter(chain.from_iterable(variant.phones for variant in variants))

    def phone_list(self) -> tuple[list[str], list[str]]:
        """HTK's list, and what it leaves out: each bare phone first met inside a triphone."""
        listed: list[str] = []
        left_out: list[str] = []
        centres = set()
        for phone in self.phone_counts():
            (left_out if phone in centres else listed).append(phone)
            centres.add(strip_context(phone))
        return listed, left_out

    def lines(
        self, *, outputs: bool, probabilities: bool, tags: bool, octal: bool
    ) -> Iterator[str]:
        # The usual line has nothing to spell out, and is made several times faster without asking.
        is_bare = not (outputs or probabilities) and all(map(_is_plain, self.phone_counts()))
        for word, variants in self.entries.items():
            usual = word if variants[0].output is None else variants[0].output
            for phones, output, probability, source in variants:
                if is_bare and phones and word.isascii() and word.isalnum():
                    line = f"{word.ljust(COLUMN_WIDTH)} {' '.join(phones)}"
                else:
                    symbol = (usual if output is None else output) if outputs else None
                    shown = Pronunciation(phones, symbol, probability if probabilities else 1.0)
                    line = format_entry(word, shown, octal=octal, with_probability=probabilities)
                yield f"{line}   [{source}]" if tags else line


def _is_plain(phone: str) -> bool:
    return format_entry("w", Pronunciation((phone,))).split() == ["w", phone]


def read_source(
    path: str,
    editor: DictionaryEditor,
    comment_marks: str = "#",
    n_skipped: int = 0,
    *,
    raw: bool = False,
) -> SourceDictionary:
    """A source after its own edits."""
    name, marks = os.path.basename(path), tuple(comment_marks)
    lines = ["" if line.lstrip().startswith(marks) else line for line in read_lines(path)]
    lines[:n_skipped] = [""] * len(lines[:n_skipped])
    dictionary = parse_dictionary(lines, path, raw=raw or editor.is_raw)
    if not dictionary:
        warn(f"{path} holds no pronunciations")
    entries = {
        word: [Variant(phones, output, chance, name) for phones, output, chance in pronunciations]
        for word, pronunciations in dictionary.items()
    }
    return SourceDictionary(name, editor.edit(entries))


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
    found: Entries = {}
    for source in sources:
        pooled = {
            word: found[word] + source.entries[word] if from_all else found[word]
            for word in found.keys() & source.entries.keys()
        }
        found |= source.entries
        found |= pooled
    required = _in_byte_order(found if words is None else set(words))
    chosen = {word: _distinct(found[word]) for word in required if word in found}
    edited = editor.edit(chosen)
    entries = {word: _distinct(edited[word]) for word in _in_byte_order(edited)}
    return Merged(entries, [word for word in required if word not in found], len(required))


def _in_byte_order(words: Collection[str]) -> list[str]:
    return sorted(words) if "".join(words).isascii() else sorted(words, key=encode)


def _distinct(variants: list[Variant]) -> list[Variant]:
    if len(variants) == 1:
        return variants
    firsts: dict[Phones, Variant] = {}
    for variant in variants:
        firsts.setdefault(variant.phones, variant)
    return list(firsts.values())
