"""Files that list the transcripts of many recordings, a line each."""

from __future__ import annotations

import re
from typing import NamedTuple

from pyhmmk.errors import InputError
from pyhmmk.files.text import read_text
from pyhmmk.formats.tables.cells import Row, heading, read_rows

HEADINGS = {  # for each role, the likeliest first
    "file": (
        r"(audio|wav)?(file|filename|filepath|path)|audio|wav|recording",
        r"(utt|utterance|audio|file)?(id|name)",
    ),
    "text": (
        r"normali[sz]ed(text|transcript(ion)?)|(text|transcript(ion)?)normali[sz]ed",
        r"text|transcript(ion)?|sentence",
    ),
    "speaker": (r"speaker(id|name)?|clientid",),
}
ANY_HEADING = re.compile("|".join(x for patterns in HEADINGS.values() for x in patterns))
MOST_TITLE_ROWS = 10


class Listed(NamedTuple):
    file: str  # with or without its folder and extension
    text: str
    speaker: str = ""


def is_listing(file: str) -> bool:
    return file.endswith(".trans.txt") or file.lower() in ("metadata.csv", "metadata.tsv")


def read_listing(path: str) -> list[Listed]:
    if path.endswith(".txt"):  # LibriSpeech's
        lines = filter(None, map(str.split, read_text(path).split("\n")))
        return [Listed(name, " ".join(words)) for name, *words in lines]
    rows, separator = read_rows(path, _merit, is_prose=True)
    first = next((n for n, row in enumerate(rows[:MOST_TITLE_ROWS]) if _roles(row.cells)), None)
    if first is None and separator not in "|\t":
        raise InputError(
            f"{path} has neither LJSpeech's name|text, nor a header such as file_name,text"
        )
    if first is None:
        column = _spoken_column(rows := [row for row in rows if not _is_remark(row)])
        return [Listed(row.cell(0), row.cell(column) or row.cell(1)) for row in rows]
    header, roles = rows[first].cells, _roles(rows[first].cells)
    listed = []
    for row in rows[first + 1 :]:
        if row.cells == header or _is_remark(row):
            continue
        if len(row.cells) > len(header) and roles["text"] < len(header) - 1:
            raise InputError(
                f"{path}, line {row.line}: more cells than the header has; "
                "put quotes round a text that holds the separator"
            )
        file, text, speaker = (row.cell(roles[role]) if role in roles else "" for role in HEADINGS)
        listed.append(
            Listed(file, f"{separator} ".join([text, *row.cells[len(header) :]]), speaker)
        )
    return listed


def _is_remark(row: Row) -> bool:
    return row.cells[0].startswith("#")


def _merit(cells: list[str]) -> float:
    """A name stands alone in the first cell. Blanks and commas part the text's words too."""
    is_parted = len(cells) > 1 and not re.search(r"[|\t]|\.\w{3,4}[,;]", cells[0])
    return is_parted * (1 + any(" " in cell for cell in cells)) + 100 * bool(_roles(cells))


def _roles(cells: list[str]) -> dict[str, int]:
    """Each role's column, if this is a header."""
    names = [heading(cell).replace("-", "").replace(" ", "") for cell in cells]
    if not any(map(ANY_HEADING.fullmatch, names)):  # as in all rows but one
        return {}
    roles = {}
    for role, patterns in HEADINGS.items():
        found = (n for x in patterns for n, name in enumerate(names) if re.fullmatch(x, name))
        if (column := next(found, None)) is not None:
            roles[role] = column
    return roles if {"file", "text"} <= roles.keys() else {}


def _spoken_column(rows: list[Row]) -> int:
    """LJSpeech's third column spells out the second's numbers. Other corpora put speakers there."""
    second, third = (sum(map(len, {row.cell(n) for row in rows if row.cell(2)})) for n in (1, 2))
    return 2 if third > 0.75 * second else 1
