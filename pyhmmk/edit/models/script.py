"""Reading an HHEd script. All of it is checked before any command runs."""

from __future__ import annotations

import math
import re
from typing import Any, NamedTuple

from pyhmmk.edit.models.items import ITEM_NAMES, parse_item_list
from pyhmmk.edit.models.scanner import Scanner
from pyhmmk.errors import InputError
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.htk_text import read_text
from pyhmmk.model.kinds import ParameterKind

# Arguments: n a count, z a whole number, f a number, w a word, p a path, + a count or an increment,
# k a parameter kind, s a kind of set, {types} an item list, ? optional if the line ends, * as many
# as the count before.
SIGNATURES = {
    "AT": "n n f {t}",
    "AU": "p",
    "CL": "p",
    "CO": "p",
    "DP": "w n w*",
    "FA": "f",
    "FC": "",
    "FV": "p",
    "HK": "s",
    "JO": "n f",
    "LS": "p",
    "LT": "p",
    "MD": "n {p}",
    "MM": "w {tswmuv}",
    "MT": "p p?",
    "MU": "+ {p}",
    "NC": "n w {s}",
    "PS": "f f n?",
    "QS": "w {h}",
    "RC": "n w {pm}?",
    "RM": "p",
    "RN": "w",
    "RO": "f p?",
    "RT": "n n {t}",
    "SH": "",
    "SK": "k",
    "SS": "n",
    "ST": "p",
    "SU": "n n*",
    "SW": "n n",
    "TB": "f w {sh}",
    "TC": "f w {s}",
    "TI": "w {htswpmuv}",
    "TR": "z",
    "UT": "{tswmuv}",
    "XF": "p",
}
REFUSED = {
    "PR": "projection by a transform",
    "UF": "choosing the file of new macros",
}
SET_KINDS = ("PLAINHS", "SHAREDHS", "TIEDHS", "DISCRETEHS")
COMMAND = re.compile(r"[A-Za-z]{2}(?![^\s{])")
NEXT_COMMAND = re.compile(rf"\s*(?:#|//\s|(?:{'|'.join(SIGNATURES)})(?!\S))")
END = r"(?![^\s{])"
WHOLE = re.compile(rf"\+?[0-9]{{1,9}}{END}")
REAL = re.compile(rf"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?{END}")


class Increment(int):
    """The +n of MU."""


class Command(NamedTuple):
    name: str
    arguments: tuple[Any, ...]
    place: str


def read_script(path: PathLike) -> list[Command]:
    return parse_script(read_text(path), str(path))


def parse_script(text: str, source: str = "script") -> list[Command]:
    scanner, commands = Scanner(text), []
    while scanner.has_more():
        place = f"{source}, line {scanner.line}"
        try:
            name = scanner.take(COMMAND, "a command of two letters").upper()
            if name in REFUSED:
                raise InputError(f"{name} ({REFUSED[name]}) is not supported")
            if name not in SIGNATURES:
                raise InputError(f"unknown command {name}")
            place += f": {name}"
            commands.append(Command(name, _arguments(scanner, SIGNATURES[name]), place))
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
    return commands


def _arguments(scanner: Scanner, signature: str) -> tuple[Any, ...]:
    values: list[Any] = []
    for form in signature.split():
        if form.endswith("*"):
            values.append([_argument(scanner, form[0]) for _ in range(values.pop())])
        elif not (form.endswith("?") and scanner.is_at_line_end()):
            values.append(_argument(scanner, form.removesuffix("?")))
    return tuple(values)


def _argument(scanner: Scanner, form: str) -> object:
    if form[0] == "{":
        items = parse_item_list(scanner)
        if items[0].type not in form:
            wanted = " or ".join(ITEM_NAMES[type] for type in form[1:-1])
            raise InputError(f"the item list names {ITEM_NAMES[items[0].type]}, not {wanted}")
        return items
    if form == "s":
        if (kind := scanner.word("a kind of set").upper()) not in SET_KINDS:
            raise InputError(f"expected {' or '.join(SET_KINDS)}, but found {kind}")
        return kind
    if form in "wpk":
        # Or a forgotten name would swallow the next line's command.
        if scanner.is_at_line_end() and NEXT_COMMAND.match(scanner.text, scanner.at):
            raise InputError("a name is missing at the end of the line")
        word = scanner.path() if form == "p" else scanner.word("a name")
        return ParameterKind.parse(word) if form == "k" else word
    if form == "f":
        if not 0 <= (value := float(text := scanner.take(REAL, "a number"))) < math.inf:
            raise InputError(f"expected a number that is 0 or more, but found {text}")
        return value
    text = scanner.take(WHOLE, "a whole number")
    if form != "z" and not int(text):
        raise InputError("expected a number above 0, but found 0")
    return Increment(text) if form == "+" and text[0] == "+" else int(text)
