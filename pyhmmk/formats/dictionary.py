"""Pronunciation dictionaries. A line is `word [[output]] [probability] {phone}`, in any order."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

from pyhmmk.errors import InputError
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.htk_text import encode, quote, read_lines, split_tokens, unquote, write_lines
from pyhmmk.formats.labels import MLF_HEADER, NUMBER
from pyhmmk.model.dictionary import Dictionary, Pronunciation

COMMENT = ";;;"
COLUMN_WIDTH = 15
PLAIN_PHONES = re.compile(r"[-+\w ]+", re.ASCII)  # these need no spelling, which saves time
NUMBER_START = frozenset("0123456789.+-")


def read_dictionary(path: PathLike) -> Dictionary:
    return parse_dictionary(read_lines(path), str(path))


def parse_dictionary(lines: Iterable[str], source: str, *, raw: bool = False) -> Dictionary:
    """Entries keep the order of the lines. With `raw`, quotes and backslashes are plain text."""
    dictionary: Dictionary = {}
    for number, line in enumerate(lines, 1):
        is_spelled = "\\" in line or '"' in line or "'" in line
        if is_spelled and not raw:
            tokens = split_tokens(line)
        else:  # str.split would also part names at the blanks of other alphabets
            tokens = (
                line.split() if line.isascii() else [*filter(None, line.expandtabs(1).split(" "))]
            )
        if not tokens or tokens[0].startswith(COMMENT):
            continue
        word, *fields = map(unquote, tokens) if is_spelled and not raw else tokens
        try:
            dictionary.setdefault(word, []).append(_pronunciation(fields))
        except ValueError as cause:
            raise InputError(f"{source}, line {number}: {cause}: {line.strip()[:80]}") from None
    if MLF_HEADER in dictionary:
        raise InputError(f"{source}: this is a master label file, not a dictionary")
    for mark in ",;|\xa0":
        if dictionary and all(mark in word for word in dictionary) and len(dictionary) > 1:
            raise InputError(f"{source}: every word holds {mark!r}; part the fields with blanks")
    return dictionary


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
    """Words are sorted by their bytes, the order that HTK's HDMan needs."""
    lines = [
        format_entry(word, pronunciation, octal=octal)
        for word in sorted(dictionary, key=encode)
        for pronunciation in dictionary[word]
    ]
    write_lines(path, lines)


def format_entry(
    word: str, pronunciation: Pronunciation, *, octal: bool = True, with_probability: bool = False
) -> str:
    """A symbol or probability is also written where the first phone would be taken for one."""
    phones, output, probability = pronunciation
    first = phones[0] if phones else ""
    if output is None and first.startswith("["):
        output = word
    fields = [spell(word, octal)]
    if output is not None:
        symbol = spell(output, octal) if output else ""
        fields.append(spell(f"[{output}]", octal) if " " in output else f"[{symbol}]")
    fields = [field.ljust(COLUMN_WIDTH) for field in fields]
    if with_probability or probability != 1 or _looks_numeric(first):
        fields.append(f"{probability:f}" if probability >= 1e-4 else f"{probability:g}")
    if phones:
        text = " ".join(phones)
        is_plain = all(phones) and text.count(" ") < len(phones) and PLAIN_PHONES.fullmatch(text)
        fields += [text] if is_plain else [spell(phone, octal) for phone in phones]
    return " ".join(fields)


def _looks_numeric(phone: str) -> bool:
    return phone[:1].isdigit() or bool(NUMBER.fullmatch(phone))


@lru_cache(maxsize=1 << 14)
def spell(name: str, octal: bool = True) -> str:
    """As HTK's dictionaries and lists have it: a leading quote is escaped, not quoted."""
    if " " in name or not name.startswith(("'", '"', COMMENT)):
        return quote(name, octal=octal)
    return f"\\{name[0]}" + quote(f"x{name[1:]}", octal=octal)[1:]
