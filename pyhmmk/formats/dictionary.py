"""Pronunciation dictionaries. A line is `word [[output]] [probability] {phone}`, in any order."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from pyhmmk.errors import InputError
from pyhmmk.formats.files import PathLike
from pyhmmk.formats.htk_text import quote, read_lines, split_tokens, unquote, write_lines
from pyhmmk.formats.labels import NUMBER
from pyhmmk.model.dictionary import Dictionary, Pronunciation

COMMENT = ";;;"
WORD_WIDTH = 15


def read_dictionary(path: PathLike) -> Dictionary:
    return parse_dictionary(read_lines(path), str(path))


def parse_dictionary(lines: Iterable[str], source: str) -> Dictionary:
    """Words and their pronunciations keep the order of the lines."""
    dictionary: Dictionary = {}
    for number, line in enumerate(lines, 1):
        tokens = split_tokens(line)
        if not tokens or tokens[0].startswith(COMMENT):
            continue
        if "\\" in line or '"' in line or "'" in line:
            tokens = [unquote(token) for token in tokens]
        try:
            dictionary.setdefault(tokens[0], []).append(_pronunciation(tokens[1:]))
        except ValueError as cause:
            raise InputError(f"{source}, line {number}: {cause}: {line.strip()[:80]}") from None
    return dictionary


def _pronunciation(fields: list[str]) -> Pronunciation:
    output, probability = None, 1.0
    if fields and fields[0].startswith("[") and fields[0].endswith("]"):
        output = fields.pop(0)[1:-1]
    if fields and fields[0][:1] <= "9" and NUMBER.fullmatch(fields[0]):
        probability = float(fields.pop(0))
        if not 0 < probability <= 1:
            raise ValueError("a probability must be above 0 and at most 1")
    return Pronunciation(tuple(fields), output, probability)


def write_dictionary(path: PathLike, dictionary: Dictionary) -> None:
    write_lines(path, list(format_dictionary(dictionary)))


def format_dictionary(dictionary: Dictionary) -> Iterator[str]:
    for word, pronunciations in dictionary.items():
        for phones, output, probability in pronunciations:
            fields = [quote(word).ljust(WORD_WIDTH)]
            if output is not None:
                fields.append(quote(f"[{output}]"))
            if probability != 1:
                fields.append(f"{probability:g}")
            yield " ".join([*fields, *map(quote, phones)])
