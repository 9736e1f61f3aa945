"""What all of HTK's text files share: their encoding, and the quoting of names."""

from __future__ import annotations

import math
import re

from pyhmmk.errors import InputError
from pyhmmk.files.names import slashed
from pyhmmk.files.text import plain_newlines, read_bytes
from pyhmmk.files.writing import PathLike, write_bytes

# A quote opens a name only if it closes on the same line before a blank, so 'EM is a plain word.
TOKEN = re.compile(
    r""""(?:[^"\\]|\\.)*"(?!\S)|'(?:[^'\\]|\\.)*'(?!\S)|(?:[^\s\\]|\\.?)+""", re.ASCII
)
ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)", re.DOTALL)
# A backslash, a quote, or a character in UTF-8; not the start of a folder's name such as \2019.
WRITTEN_ESCAPE = re.compile(r"""\\[\\"']|\\3[0-7]{2}(?:\\2[0-7]{2})+""")
PLAIN_LINE = re.compile(r"[\t !#-&(-\[\]-~]*")


def decode(data: bytes) -> str:
    """Bytes that are not UTF-8 survive, so names in a legacy encoding pass through unchanged."""
    return data.decode("utf-8-sig", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def read_text(path: PathLike) -> str:
    return as_text(read_bytes(path), path)


def as_text(data: bytes, path: PathLike) -> str:
    if "\0" in (text := decode(data)):
        raise InputError(
            f"{path}: not a text file, or UTF-16 with no byte order mark; save it as UTF-8"
        )
    return plain_newlines(text)


def read_lines(path: PathLike) -> list[str]:
    return read_text(path).split("\n")


def write_lines(path: PathLike, lines: list[str]) -> None:
    write_bytes(path, encode("\n".join([*lines, ""])))


def split_tokens(line: str) -> list[str]:
    """The blank-separated tokens of a line, still quoted and escaped."""
    return line.split() if PLAIN_LINE.fullmatch(line) else TOKEN.findall(line)


def unquote(token: str) -> str:
    if len(token) > 1 and token[0] in "\"'" and token[-1] == token[0]:
        token = token[1:-1]
    if "\\" not in token:
        return token
    data = ESCAPE.sub(lambda m: bytes([int(m[1], 8)]) if len(m[1]) == 3 else m[1], encode(token))
    return data.decode("utf-8", "surrogateescape")  # not `decode`, which drops a leading U+FEFF


def unquote_path(token: str) -> str:
    """On Windows backslashes part folders, unless they all are escapes such as HTK writes."""
    if has_windows_folders(token):
        token = slashed(token)
    return slashed(unquote(token))


def has_windows_folders(text: str) -> bool:
    return "\\" in text and slashed(rest := WRITTEN_ESCAPE.sub("", text)) != rest


def number_or_nan(token: str) -> float:
    try:
        return float(token)
    except ValueError:
        return math.nan


def split_names(line: str) -> list[str]:
    return [unquote(token) for token in split_tokens(line)]


def quote(name: str, *, always: bool = False, octal: bool = True, mark: str | None = None) -> str:
    """Spell a name so that it reads back. Without `octal`, non-ASCII text is left as it is.

    `mark` is the quote to use where one is needed, or `always`.
    """
    if always or not name or " " in name or name[0] in "\"'":
        mark = mark or ("'" if name.startswith('"') and not always else '"')
    elif "\t" not in name and PLAIN_LINE.fullmatch(name):
        return name
    else:
        mark = ""
    spelled = []
    for character in name:
        if character in ("\\", mark):
            spelled.append("\\" + character)
        elif " " <= character <= "~" or (not octal and "\x7f" < character != "\ufeff"):
            spelled.append(character)
        else:
            spelled.extend(f"\\{byte:03o}" for byte in encode(character))
    return mark + "".join(spelled) + mark
