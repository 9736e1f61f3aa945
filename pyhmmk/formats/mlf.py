"""Master label files: many transcriptions, or the folders that hold them, each under a pattern."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from pyhmmk.errors import InputError, warn
from pyhmmk.files.names import slashed
from pyhmmk.files.writing import PathLike, replacing
from pyhmmk.formats.htk_text import encode, has_windows_folders, read_text, unquote
from pyhmmk.formats.labels import (
    MLF_HEADER,
    PATTERN_LINE,
    Transcription,
    format_labels,
    parse_labels,
)

NEXT_LINE = re.compile(r"\S[^\n]*")
DEFINITION = re.compile(r'"(.*?)"(?:\s*([-=]>)\s*"(.*)")?\s*')
# The dot that ends an entry, or what shows that the dot is missing.
ENTRY_END = re.compile(rf"\n[ \t]*(\.|{MLF_HEADER}|{PATTERN_LINE.pattern})[ \t]*$", re.MULTILINE)
ESCAPED_BYTES = re.compile(r"(?:\\[23][0-7]{2})+")


class MlfEntry(NamedTuple):
    """A pattern with either its labels, not yet parsed, or a folder to search."""

    pattern: str
    source: str
    line: int  # that of the pattern
    body: str = ""
    arrow: str | None = None  # "->" or "=>"
    folder: str = ""

    def transcription(self, format: str = "HTK") -> Transcription:
        return parse_labels(self.body.split("\n"), self.source, self.line, format)


def is_mlf(text: str) -> bool:
    """Whether a file's text opens as a master label file does."""
    first = NEXT_LINE.search(text)
    return first is not None and first[0].strip().upper() == MLF_HEADER


def read_mlf(path: PathLike) -> list[MlfEntry]:
    return parse_mlf(read_text(path), str(path))


def parse_mlf(text: str, source: str) -> list[MlfEntry]:
    if not is_mlf(text):
        raise InputError(f"{source}: not a master label file; its first line must be {MLF_HEADER}")
    entries = []
    position = counted = 0
    line = 1
    while head := NEXT_LINE.search(text, position):
        line += text.count("\n", counted, head.start())
        counted, position = head.span()
        if is_mlf(head[0]):  # the first line, or that of a file appended with cat
            continue
        if not (definition := DEFINITION.fullmatch(head[0])):
            raise InputError(
                f'{source}, line {line}: expected a pattern in double quotes, such as "*/a.lab", '
                f"but found: {head[0][:80]}"
            )
        if "\\" in (pattern := definition[1]):
            pattern = _unescaped(pattern)
        if definition[2]:
            entries.append(MlfEntry(pattern, source, line, "", definition[2], definition[3]))
            continue
        end = ENTRY_END.search(text, position)
        unclosed = f'{source}, line {line}: no line holding only a dot ends the entry "{pattern}"'
        if end is None:
            warn(f"{unclosed}; the file may be cut short")
        elif end[1] != ".":
            raise InputError(f"{unclosed} before {end[1]}; add one")
        stop, after = end.span() if end else (len(text), len(text))
        entries.append(MlfEntry(pattern, source, line, text[position:stop]))
        position = after
    return entries


def _unescaped(pattern: str) -> str:
    """Any backslash but an escaped byte's is literal, as in HTK."""
    if not has_windows_folders(pattern):
        pattern = ESCAPED_BYTES.sub(lambda escaped: unquote(escaped[0]), pattern)
    return slashed(pattern)


def write_mlf(
    path: PathLike,
    entries: Iterable[tuple[str, Transcription]],
    *,
    octal: bool = True,
    mark: str | None = None,
) -> None:
    """Write (pattern, transcription) pairs as they come. The options are `format_labels`'s."""
    with replacing(path) as stream:
        stream.write(encode(f"{MLF_HEADER}\n"))
        for pattern, transcription in entries:
            pattern = slashed(pattern)
            head = f'"{pattern}"'  # HTK does not undo escapes in a pattern
            definition = DEFINITION.fullmatch(head)
            if not definition or definition[1] != pattern or "\r" in pattern:
                raise InputError(f"{path}: the file name {pattern!r} cannot stand in an MLF")
            lines = [head, *format_labels(transcription, octal=octal, mark=mark), ".\n"]
            stream.write(encode("\n".join(lines)))
