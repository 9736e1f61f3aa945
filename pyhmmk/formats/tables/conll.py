"""Tagged text: CoNLL columns (the word first or after its number, the tag last) and CoNLL-U."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from pyhmmk.errors import InputError
from pyhmmk.files.reading import plain_suffix
from pyhmmk.files.text import read_text
from pyhmmk.files.writing import PathLike

Row = list[str]  # a token's columns, from its word on
CONLLU_FIELDS = {"upos": 2, "xpos": 3, "feats": 4, "deprel": 6}  # places in a Row
CONLLU_WIDTH = 10
CONLLU_ID = re.compile(r"[0-9]+([-.][0-9]+)?")  # with a suffix, a range or an empty node
# In columns, # alone may be a word.
COMMENT = re.compile(r"# (\w[\w.]*( \w+)? = |new(doc|par)$)")
FIELD = re.compile(r"[^ \t]+")  # a no-break space may be part of a word
DOCUMENT_START = "-DOCSTART-"
# 7; 7.0 from a spreadsheet; or 2-7, which is a range, or token 7 of sentence 2.
NUMBER = re.compile(r"([0-9]{1,9}[-.])??([0-9]{1,9})(?:\.0)?")
LEAST_COUNTING = 0.8  # of the lines, and of the steps between them; corpora have their slips


class Document(NamedTuple):
    path: str
    is_conllu: bool
    lines: list[str]
    sentences: list[list[Row]]
    places: list[int]  # each token's index in `lines`

    def labelled(self, field: str = "upos") -> tuple[list[list[Row]], list[list[str]]]:
        """The sentences without their tags, and the tags. `field` matters only to CoNLL-U."""
        if not self.sentences:
            raise InputError(f"{self.path} has no tokens")
        column = CONLLU_FIELDS[field] if self.is_conllu else len(self.sentences[0][0]) - 1
        if not column:
            raise InputError(
                f"{self.path}, line {self.places[0] + 1}: there is no tag; "
                "put one after each word, with a space or a tab between (a number before it "
                "that counts the tokens is not the word)"
            )
        tags = [[row[column] for row in rows] for rows in self.sentences]
        if self.is_conllu and all(tag == "_" for tag in chain.from_iterable(tags)):
            raise InputError(f"{self.path} has no tags: its {field.upper()} field is empty")
        return [[row[:column] for row in rows] for rows in self.sentences], tags

    def with_tags(self, tags: Iterable[Sequence[str]], field: str = "upos") -> str:
        """The text with the tags as a new last column, or in CoNLL-U's field."""
        lines = self.lines.copy()
        rows = chain.from_iterable(self.sentences)
        for place, row, tag in zip(self.places, rows, chain.from_iterable(tags), strict=True):
            if self.is_conllu:
                fields = lines[place].split("\t")
                fields[CONLLU_FIELDS[field] + 1] = tag
                lines[place] = "\t".join(fields)
            else:
                cell = tag if row[-1] else f"\t{tag}"  # a blank word keeps its column
                lines[place] = _extended(lines[place], cell)
        for place, line in enumerate(self.lines):
            if line.startswith(DOCUMENT_START) and not self.is_conllu:
                lines[place] = _extended(line, "O")
        return "".join(f"{line}\n" for line in lines)


def _extended(line: str, tag: str) -> str:
    return line.rstrip(" \t") + ("\t" if "\t" in line else " ") + tag


def read_conll(path: PathLike) -> Document:
    text = read_text(path)
    lines = text.removesuffix("\n").split("\n") if text else []
    first = next((line for line in lines if line.strip() and line[0] != "#"), "").split("\t")
    is_conllu = plain_suffix(path) == ".conllu" or (
        len(first) == CONLLU_WIDTH and bool(CONLLU_ID.fullmatch(first[0])) and first[0][0] in "01"
    )
    document = Document(str(path), is_conllu, lines, [], [])
    (_read_conllu if is_conllu else _read_columns)(document)
    return document


def _read_conllu(document: Document) -> None:
    rows: list[Row] = []
    for place, line in enumerate(document.lines):
        if not line.strip():
            rows = []
        elif line[0] != "#":
            fields = line.rstrip(" \t").split("\t")
            if len(fields) != CONLLU_WIDTH:
                raise InputError(
                    f"{document.path}, line {place + 1}: {len(fields)} columns, but CoNLL-U has "
                    f"{CONLLU_WIDTH}; part them with tabs, and write _ in empty ones"
                )
            if not (number := CONLLU_ID.fullmatch(fields[0].strip())):
                raise InputError(
                    f"{document.path}, line {place + 1}: '{fields[0]}' is not a CoNLL-U word number"
                )
            if not number[1]:
                if not rows:
                    document.sentences.append(rows)
                rows.append(fields[1:])
                document.places.append(place)


def _read_columns(document: Document) -> None:
    split = [
        [] if fields[:1] == [DOCUMENT_START] else fields
        for fields in map(FIELD.findall, document.lines)
    ]
    numbered = _numbered_tokens(split)
    rows: list[Row] = []
    for place, (line, fields) in enumerate(zip(document.lines, split, strict=True)):
        if not fields:
            rows = []
        elif numbered and place not in numbered:  # a range, an empty node or a comment may be here
            if not NUMBER.fullmatch(fields[0]) and (rows or line[0] != "#"):
                raise InputError(
                    f"{document.path}, line {place + 1}: the first column counts the tokens, but "
                    f"here it is '{fields[0]}'; number the token, or remove the line"
                )
        elif rows or not COMMENT.match(line):
            if not rows:
                document.sentences.append(rows)
            rows.append(fields)
            document.places.append(place)
    rows = list(chain.from_iterable(document.sentences))
    if len(set(map(len, rows))) > 1:
        _even_out(document, rows, bool(numbered))
    for row in rows if numbered else ():
        del row[0]


def _numbered_tokens(split: list[Row]) -> dict[int, int]:
    """Each token's number by its line, if the first column counts them, as words would not."""
    lines = [(place, row[0]) for place, row in enumerate(split) if row and row[0][0] != "#"]
    found = [(place, number) for place, first in lines if (number := NUMBER.fullmatch(first))]
    if len(found) < LEAST_COUNTING * len(lines) or not any(len(row) > 1 for row in split):
        return {}
    tokens = [(place, number) for place, number in found if not number[1]] or found
    numbers = {place: int(number[2]) for place, number in tokens}
    steps = [numbers[place + 1] - n for place, n in numbers.items() if place + 1 in numbers]
    return numbers if steps.count(1) >= LEAST_COUNTING * len(steps) > 0 else {}


def _even_out(document: Document, rows: list[Row], is_numbered: bool) -> None:
    """Find the words that are blank or hold spaces, and refuse any other odd line."""
    lines = [document.lines[place] for place in document.places]
    if 2 * sum("\t" in line for line in lines) > len(lines):
        for row, line in zip(rows, lines, strict=True):
            if "\t" in line:
                row[:] = filter(None, (field.strip(" ") for field in line.split("\t")))
    ((usual, _),) = Counter(map(len, rows)).most_common(1)
    tags, word = {row[-1] for row in rows if len(row) == usual}, int(is_numbered)
    for row, line, place in zip(rows, lines, document.places, strict=True):
        if len(row) == usual - 1:
            cells = line.split("\t")
            # Between spaces a blank word is a wider gap, which only a known tag tells from a slip.
            rest = line.lstrip(" ").partition(" ")[2] if is_numbered else line
            is_empty = len(cells) >= usual and not cells[word].strip(" ")
            if is_empty or (rest.startswith(" ") and row[-1] in tags):
                row.insert(word, "")
        if len(row) != usual:
            raise InputError(
                f"{document.path}, line {place + 1}: {len(row)} columns, but other lines have "
                f"{usual}; put one token on each line, with the same columns"
            )
