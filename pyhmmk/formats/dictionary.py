"""Pronunciation dictionaries. A line is `word [[output]] [probability] {phone}`, in any order."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple

from pyhmmk.errors import InputError
from pyhmmk.files.writing import PathLike, write_bytes
from pyhmmk.formats.htk_text import encode, quote, read_text, split_tokens, unquote
from pyhmmk.formats.labels import MLF_HEADER, NUMBER
from pyhmmk.kernels.entries import is_sorted_ascii, phones_to_spell, split_entries, words_to_spell
from pyhmmk.model.dictionary import Dictionary, Pronunciation

COMMENT = ";;;"
COLUMN_WIDTH = 15
PADDING = {n: " " * (COLUMN_WIDTH - n) for n in range(COLUMN_WIDTH)}  # by the length of a word
NUMBER_START = frozenset("0123456789.+-")
# Within a packed name, blanks and newlines become surrogates that no decoded text holds.
HIDDEN = {0x20: 0xD820, 0x0A: 0xD80A}
SHOWN = {hidden: shown for shown, hidden in HIDDEN.items()}


class Entries(NamedTuple):
    """A dictionary as columns, with a row for each pronunciation, for work on all rows at once."""

    words: list[str]
    phones: list[str]  # packed
    outputs: list[str | None]
    probabilities: list[float]
    sources: list[str]

    def take(self, rows: Sequence[int]) -> Entries:
        return Entries._make([*map(column.__getitem__, rows)] for column in self)

    def in_byte_order(self) -> Entries:
        """The order that HTK's HDMan needs. A word's pronunciations keep theirs."""
        if is_sorted_ascii(self.words):
            return self
        keys = self.words if "".join(self.words).isascii() else [*map(encode, self.words)]
        return self.take(sorted(range(len(keys)), key=keys.__getitem__))


def packed(names: Iterable[str]) -> str:
    """One string, with a blank before each name."""
    return "".join([" " + (x.translate(HIDDEN) if " " in x or "\n" in x else x) for x in names])


def unpacked(text: str) -> list[str]:
    names = text.split(" ")[1:]
    return [x.translate(SHOWN) for x in names] if "\ud820" in text or "\ud80a" in text else names


def in_blocks(rows: list[str]) -> Iterator[list[str]]:
    """Of a size whose names, once unpacked, still fit the processor's cache."""
    return (rows[first : first + 1024] for first in range(0, len(rows), 1024))


def read_dictionary(path: PathLike) -> Dictionary:
    return parse_dictionary([read_text(path)], str(path))


def parse_dictionary(lines: Iterable[str], source: str, *, raw: bool = False) -> Dictionary:
    dictionary: Dictionary = {}
    entries = parse_entries("\n".join(lines), source, raw=raw)
    for word, phones, output, chance, _ in zip(*entries, strict=True):
        said = Pronunciation(tuple(unpacked(phones)), output, chance)
        dictionary.setdefault(word, []).append(said)
    return dictionary


def parse_entries(text: str, source: str, *, raw: bool = False, comment_marks: str = "") -> Entries:
    """Entries keep the order of the lines. With `raw`, quotes and backslashes are plain text."""
    words, phones, others = split_entries(text, comment_marks)
    n_rows, marks, empty = len(words), tuple(comment_marks), []
    name = os.path.basename(source)
    entries = Entries(words, phones, [None] * n_rows, [1.0] * n_rows, [name] * n_rows)
    for row, number, line in others:
        if line.lstrip().startswith(marks) or not (names := _names(line, raw)):
            empty.append(row)
            continue
        try:
            said, entries.outputs[row], entries.probabilities[row] = _pronunciation(names[1:])
        except ValueError as cause:
            raise InputError(f"{source}, line {number}: {cause}: {line.strip()[:80]}") from None
        words[row], phones[row] = names[0], packed(said)
    entries = without_rows(entries, empty)
    if MLF_HEADER in entries.words:
        raise InputError(f"{source}: this is a master label file, not a dictionary")
    for mark in ",;|\xa0":
        if all(mark in word for word in entries.words) and len(set(entries.words)) > 1:
            raise InputError(f"{source}: every word holds {mark!r}; part the fields with blanks")
    return entries


def without_rows(entries: Entries, rows: Sequence[int]) -> Entries:
    """`rows` are in order, and usually few."""
    if not rows:
        return entries
    kept = Entries([], [], [], [], [])
    columns: list[tuple[Any, Any]] = list(zip(kept, entries, strict=True))
    for before, end in zip([-1, *rows], [*rows, len(entries.words)], strict=True):
        for new, old in columns:
            new += old[before + 1 : end]
    return kept


def _names(line: str, raw: bool) -> list[str]:
    is_spelled = not raw and ("\\" in line or '"' in line or "'" in line)
    if is_spelled:
        tokens = split_tokens(line)
    else:  # str.split would also part names at the blanks of other alphabets
        tokens = line.split() if line.isascii() else [*filter(None, line.expandtabs(1).split(" "))]
    if not tokens or tokens[0].startswith(COMMENT):
        return []
    return [*map(unquote, tokens)] if is_spelled else tokens


def _pronunciation(fields: list[str]) -> Pronunciation:
    output, probability = _take_output(fields), 1.0
    if fields and fields[0][:1] in NUMBER_START:
        if NUMBER.fullmatch(fields[0]):
            probability = float(fields.pop(0))
            if not 0 < probability <= 1:
                raise ValueError(
                    "a probability must be above 0 and at most 1; if this is a phone, put 1.0 first"
                )
            output = _take_output(fields) if output is None else output
        elif fields[0][:2] in ("0,", "1,") and fields[0][2:].isdecimal():
            raise ValueError("write the probability with a decimal point")
    return Pronunciation(tuple(fields), output, probability)


def _take_output(fields: list[str]) -> str | None:
    if fields and fields[0][:1] == "[":
        if fields[0].endswith("]"):
            return fields.pop(0)[1:-1]
        if any(field.endswith("]") for field in fields):
            raise ValueError('quote an output symbol that holds blanks, as "[a b]"')
    return None


def write_dictionary(path: PathLike, dictionary: Dictionary, *, octal: bool = True) -> None:
    rows = [(word, packed(x), *rest, "") for word in dictionary for x, *rest in dictionary[word]]
    entries = Entries._make([row[n] for row in rows] for n in range(len(Entries._fields)))
    write_bytes(path, encode(format_entries(entries.in_byte_order(), octal=octal)))


def format_entries(
    entries: Entries, *, octal: bool = True, with_probabilities: bool = False, tags: bool = False
) -> str:
    """A symbol or probability is also written where the first phone would be taken for one."""
    words, phones, outputs, chances, _ = entries
    odd_words, odd_phones, n_rows = words_to_spell(words), phones_to_spell(phones), len(words)
    if odd_words or odd_phones:
        words, phones, outputs = words.copy(), phones.copy(), outputs.copy()
    shown_chances = [""] * n_rows
    for row in odd_phones:
        names = unpacked(phones[row])
        if outputs[row] is None and names[0].startswith("["):
            outputs[row] = words[row]
        if _looks_numeric(names[0]):
            shown_chances[row] = _probability(chances[row])
        phones[row] = "".join([" " + spell(name, octal) for name in names])
    for row in odd_words:
        words[row] = spell(words[row], octal)
    columns = [words, [*map(PADDING.get, map(len, words), repeat(""))]]
    if outputs.count(None) < n_rows:
        symbols = [x if x is None else f"[{x}]" for x in outputs]
        for row in words_to_spell(outputs):
            if x := outputs[row]:
                symbols[row] = spell(f"[{x}]", octal) if " " in x else f"[{spell(x, octal)}]"
        columns.append([f" {x.ljust(COLUMN_WIDTH)}" if x else "" for x in symbols])
    if with_probabilities or chances.count(1.0) < n_rows:
        pairs = zip(chances, shown_chances, strict=True)
        shown_chances = [_probability(x) if with_probabilities or x != 1 else y for x, y in pairs]
    columns += [shown_chances, phones] if any(shown_chances) else [phones]
    columns.append([f"   [{x}]\n" for x in entries.sources] if tags else ["\n"] * n_rows)
    pieces = [""] * (n_rows * len(columns))  # so that no string is made for a line
    for place, column in enumerate(columns):
        pieces[place :: len(columns)] = column
    return "".join(pieces)


@lru_cache(maxsize=1 << 8)
def _probability(value: float) -> str:
    return f" {value:f}" if value >= 1e-4 else f" {value:g}"


def _looks_numeric(phone: str) -> bool:
    return phone[:1].isdigit() or bool(NUMBER.fullmatch(phone))


@lru_cache(maxsize=1 << 14)
def spell(name: str, octal: bool = True) -> str:
    """As HTK's dictionaries and lists have it: a leading quote is escaped, not quoted."""
    if " " in name or not name.startswith(("'", '"', COMMENT)):
        return quote(name, octal=octal)
    return f"\\{name[0]}" + quote(f"x{name[1:]}", octal=octal)[1:]
