"""Carrying out a dictionary edit script."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import groupby
from typing import NamedTuple

from pyhmmk.edit.line_scripts import ContextSets, LineCommand, parse_commands
from pyhmmk.edit.name_sequences import LONGEST_EDITED, add_contexts, find_runs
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
WORD_COMMANDS = ("DD", "DS", "DW", "FW", "LW", "RW", "UW")
Phones = tuple[str, ...]
PhoneEdit = Callable[[Phones], Phones]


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
        if not self.commands:
            return entries
        words, pronunciations = list(entries), list(entries.values())
        for edits_words, commands in groupby(self.commands, _edits_words):
            if not edits_words:
                pronunciations = _edit_phones(pronunciations, map(self._phone_edit, commands))
                continue
            for name, arguments, _ in commands:
                for n, word in enumerate(words):
                    words[n], pronunciations[n] = _edit_word(
                        word, pronunciations[n], name, arguments
                    )
        edited: Entries = {}
        for word, variants in zip(words, pronunciations, strict=True):
            if word in edited:
                edited[word] = edited[word] + variants
            elif variants:
                edited[word] = variants
        return edited

    def _phone_edit(self, command: LineCommand) -> PhoneEdit:
        name, arguments, _ = command
        first, rest = tuple(arguments[:1]), tuple(arguments[1:])
        match name:
            case "AS":
                return lambda phones: phones + first
            case "CR":
                return partial(self._changed_in_context, arguments)
            case "DP":
                return lambda phones: tuple(p for p in phones if p not in arguments)
            case "LP" | "UP":
                return _for_each_phone(lambda phone: _recased(phone, name))
            case "MP":
                return lambda phones: _merged(phones, rest, first) if rest[0] in phones else phones
            case "RP":
                return _for_each_phone(lambda phone: first[0] if phone in rest else phone)
            case "RS":
                return _for_each_phone(lambda p: p[:-1] if p[1:] and p[-1] in "0123456789" else p)
            case "SP":
                return partial(_split, first[0], rest)
        return lambda phones: tuple(add_contexts(phones, name, arguments, [self.boundary]))

    def _changed_in_context(self, arguments: list[str], phones: Phones) -> Phones:
        new, left, old, right = arguments
        seen, holds = [self.boundary, *phones, self.boundary], self.contexts.holds
        for n in range(1, len(seen) - 1):
            if seen[n] == old and holds(left, seen[n - 1]) and holds(right, seen[n + 1]):
                seen[n] = new
        return tuple(seen[1:-1])


def _edits_words(command: LineCommand) -> bool:
    """Otherwise it turns each pronunciation into one other, whatever the word."""
    return len(command.arguments) > 1 if command.name == "AS" else command.name in WORD_COMMANDS


def _edit_phones(
    pronunciations: list[list[Variant]], edits: Iterable[PhoneEdit]
) -> list[list[Variant]]:
    """Making a variant costs more than most edits, so it is done once for a run of them."""
    spellings = [v.phones for variants in pronunciations for v in variants]
    for edit in edits:
        spellings = list(map(edit, spellings))
    edited = iter(spellings)
    return [
        [Variant(next(edited), output, chance, source) for _, output, chance, source in variants]
        for variants in pronunciations
    ]


def _for_each_phone(change: Callable[[str], str]) -> PhoneEdit:
    changed = cache(change)
    return lambda phones: tuple(map(changed, phones))


def _merged(phones: Phones, run: Phones, replacement: Phones) -> Phones:
    merged = list(phones)
    for first in reversed(find_runs(phones, run)):
        merged[first : first + len(run)] = replacement
    return tuple(merged)


def _split(old: str, parts: Phones, phones: Phones) -> Phones:
    if len(phones) + phones.count(old) * len(parts) > LONGEST_EDITED:
        raise InputError(f"SP {old} would give a word over {LONGEST_EDITED:,} phones")
    return tuple(part for phone in phones for part in (parts if phone == old else [phone]))


def _edit_word(
    word: str, variants: list[Variant], name: str, arguments: list[str]
) -> tuple[str, list[Variant]]:
    match name:
        case "AS":
            if len(variants) * len(arguments) > LONGEST_EDITED:
                raise InputError(f"AS would give {word} over {LONGEST_EDITED:,} pronunciations")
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
