"""Carrying out a dictionary edit script."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from pyhmmk.edit.line_scripts import ContextSets, parse_commands
from pyhmmk.edit.name_sequences import add_contexts, find_runs
from pyhmmk.errors import InputError

COMMANDS = {
    "AS": ("A ...", "append A; each further name makes another pronunciation"),
    "CR": ("X A Y B", "change the phone Y to X between the contexts A and B"),
    "DC": ("A B ...", "define the context A as the phones B ..."),
    "DD": ("X [A] ...", "delete the first pronunciation of X that starts with A ..."),
    "DP": ("A ...", "delete the phones A ..."),
    "DS": ("S", "delete each word's first pronunciation from source S, unless it has no other"),
    "DW": ("X ...", "delete the words X ..."),
    "FW": ("X ...", "turn each phone A of the word X into X.A"),
    "IR": ("", "read the source raw: quotes and backslashes are plain text"),
    "LC": ("[X]", "add left contexts; X is that of the first phone"),
    "LP": ("", "put phones in lower case"),
    "LW": ("", "put words in lower case"),
    "MP": ("X A ...", "merge the sequence A ... into X"),
    "RC": ("[X]", "add right contexts; X is that of the last phone"),
    "RP": ("X A ...", "replace the phones A ... by X"),
    "RS": ("cmu", "remove stress marks"),
    "RW": ("X A ...", "replace the words A ... by X"),
    "SP": ("X A ...", "split the phone X into A ..."),
    "TC": ("[X] [Y]", "make triphones; X and Y are the contexts beyond the ends"),
    "UP": ("", "put phones in upper case"),
    "UW": ("", "put words in upper case"),
}
WORD_COMMANDS = ("AS", "DD", "DS", "DW", "FW", "LW", "RW", "UW")
Phones = tuple[str, ...]


class Variant(NamedTuple):
    """A pronunciation, and the name of the source that gave it."""

    phones: Phones
    output: str | None
    probability: float
    source: str


Entries = dict[str, list[Variant]]


class DictionaryEditor:
    def __init__(
        self,
        lines: Iterable[str] = (),
        source: str = "the edit script",
        boundary: str = "#",
    ) -> None:
        usages = {name: usage for name, (usage, _) in COMMANDS.items()}
        commands = parse_commands(lines, source, usages, {})
        self.boundary = boundary
        self.contexts = ContextSets(commands)
        self.is_raw = any(command.name == "IR" for command in commands)
        self.commands = [command for command in commands if command.name not in ("DC", "IR")]
        for command in commands:
            if command.name == "RS" and command.arguments[0].lower() != "cmu":
                raise InputError(f"{command.place}: the only system of stress marks is cmu")

    def edit(self, entries: Entries) -> Entries:
        """Words that end up with one spelling pool their pronunciations."""
        edited: Entries = {}
        for word, variants in entries.items():
            for name, arguments, _ in self.commands:
                if name in WORD_COMMANDS:
                    word, variants = _edit_word(word, variants, name, arguments)
                else:
                    variants = [
                        Variant(tuple(self._edit_phones(v.phones, name, arguments)), *v[1:])
                        for v in variants
                    ]
            if variants:
                edited.setdefault(word, []).extend(variants)
        return edited

    def _edit_phones(self, phones: Phones, name: str, arguments: list[str]) -> Iterable[str]:
        match name:
            case "RS":
                return [p[:-1] if p[-1:] in "0123456789" and p[1:] else p for p in phones]
            case "MP":
                if arguments[1] not in phones:
                    return phones
                merged = list(phones)
                for first in reversed(find_runs(phones, arguments[1:])):
                    merged[first : first + len(arguments) - 1] = arguments[:1]
                return merged
            case "LP" | "UP":
                return [_recased(phone, name) for phone in phones]
            case "DP":
                return [phone for phone in phones if phone not in arguments]
            case "RP":
                return [arguments[0] if phone in arguments[1:] else phone for phone in phones]
            case "SP":
                return [q for p in phones for q in (arguments[1:] if p == arguments[0] else [p])]
            case "CR":
                new, left, old, right = arguments
                seen, holds = [self.boundary, *phones, self.boundary], self.contexts.holds
                for n in range(1, len(seen) - 1):
                    if seen[n] == old and holds(left, seen[n - 1]) and holds(right, seen[n + 1]):
                        seen[n] = new
                return seen[1:-1]
        return add_contexts(phones, name, arguments, [self.boundary])


def _edit_word(
    word: str, variants: list[Variant], name: str, arguments: list[str]
) -> tuple[str, list[Variant]]:
    match name:
        case "AS":
            pairs = [(variant, arguments[0]) for variant in variants]
            pairs += [(variant, phone) for variant in variants[::-1] for phone in arguments[1:]]
            variants = [Variant((*v.phones, phone), *v[1:]) for v, phone in pairs]
        case "DD" if word == arguments[0]:
            start = tuple(arguments[1:])
            variants = _without_first(variants, lambda v: v.phones[: len(start)] == start)
        case "DS" if len(variants) > 1:
            variants = _without_first(variants, lambda v: v.source == arguments[0])
        case "DW" if word in arguments:
            variants = []
        case "FW" if word in arguments:
            variants = [v._replace(phones=tuple(f"{word}.{p}" for p in v.phones)) for v in variants]
        case "LW" | "UW":
            variants = [v._replace(output=word) if v.output is None else v for v in variants]
            word = _recased(word, name)
        case "RW" if word in arguments[1:]:
            word = arguments[0]
    return word, variants


def _recased(text: str, command: str) -> str:
    """Only A to Z change, as in HTK, so that existing word lists and models still match."""
    data = text.encode("utf-8", "surrogatepass")
    return (data.lower() if command[0] == "L" else data.upper()).decode("utf-8", "surrogatepass")


def _without_first(
    variants: list[Variant], is_unwanted: Callable[[Variant], bool]
) -> list[Variant]:
    first = next((index for index, variant in enumerate(variants) if is_unwanted(variant)), None)
    return [variant for index, variant in enumerate(variants) if index != first]
