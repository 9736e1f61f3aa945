"""Carrying out a dictionary edit script."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import reduce
from itertools import groupby

from pyhmmk.edit.line_scripts import ContextSets, LineCommand, parse_commands
from pyhmmk.edit.name_sequences import BREAK, LONGEST_EDITED, add_contexts
from pyhmmk.errors import InputError
from pyhmmk.formats.dictionary import Entries, in_blocks, packed, unpacked, without_rows
from pyhmmk.kernels.entries import repeats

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
# Only A to Z change, as in HTK, so that existing word lists and models still match.
CASES = {"L": {n: n + 32 for n in range(65, 91)}, "U": {n + 32: n for n in range(65, 91)}}
NAME_END = "(?=[ \n])"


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
        """The words come and go in byte order. Those that end up with one spelling are pooled."""
        originals = entries.words  # until then, each is still edited apart
        for edits_words, commands in groupby(self.commands, _edits_words):
            if edits_words:
                for command in commands:
                    entries, originals = _edit_words(entries, originals, command)
                continue
            run, phones = list(commands), list[str]()
            for rows in in_blocks(entries.phones):
                phones += reduce(self._edit_phones, run, "\n".join([*rows, ""])).split("\n")[:-1]
            entries = entries._replace(phones=phones)
        return entries if entries.words is originals else entries.in_byte_order()

    def _edit_phones(self, text: str, command: LineCommand) -> str:
        """The text has a line of packed phones for each pronunciation."""
        name, arguments, _ = command
        first, rest = packed(arguments[:1]), arguments[1:]
        match name:
            case "AS":
                return text.replace("\n", first + "\n")
            case "CR":
                old, change = packed(arguments[2:3]), self._changed_in_context
                return "\n".join(
                    [change(arguments, x) if old in x else x for x in text.split("\n")]
                )
            case "DP":
                return _replaced(text, [packed([phone]) for phone in arguments], "")
            case "LP" | "UP":
                return text.translate(CASES[name[0]])
            case "MP":
                return _replaced(text, [packed(rest)], first)
            case "RP":
                return _replaced(text, [packed([phone]) for phone in rest], first)
            case "RS":
                return re.sub("[0-9](?<! .)" + NAME_END, "", text)
            case "SP":
                sizes = (x.count(" ") + x.count(first) * len(rest) for x in text.split("\n"))
                if max(sizes) > LONGEST_EDITED:
                    raise InputError(
                        f"SP {arguments[0]} would give a word over {LONGEST_EDITED:,} phones"
                    )
                return _replaced(text, [first], packed(rest))
        boundary, *edges = packed([self.boundary, *arguments]).split(" ")[1:]
        phones = text.replace("\n", " " + BREAK).split(" ")[1:]
        text = " ".join(["", *add_contexts(phones, name, edges, [boundary])])
        return text.replace(" " + BREAK, "\n")

    def _changed_in_context(self, arguments: list[str], phones: str) -> str:
        new, left, old, right = arguments
        seen, holds = [self.boundary, *unpacked(phones), self.boundary], self.contexts.holds
        for n in range(1, len(seen) - 1):
            if seen[n] == old and holds(left, seen[n - 1]) and holds(right, seen[n + 1]):
                seen[n] = new
        return packed(seen[1:-1])


def _edits_words(command: LineCommand) -> bool:
    """Otherwise it turns each pronunciation into one other, whatever the word."""
    return len(command.arguments) > 1 if command.name == "AS" else command.name in WORD_COMMANDS


def _replaced(text: str, olds: list[str], new: str) -> str:
    if not (found := [re.escape(old) for old in olds if old in text]):
        return text
    return re.sub(f"(?:{'|'.join(found)}){NAME_END}", new.replace("\\", "\\\\"), text)


def _edit_words(
    entries: Entries, originals: list[str], command: LineCommand
) -> tuple[Entries, list[str]]:
    name, arguments, _ = command
    words, phones, named = entries.words, entries.phones, set(arguments)
    match name:
        case "AS":
            rows, endings = _with_each_ending(originals, arguments)
            entries = entries.take(rows)
            phones = [start + end for start, end in zip(entries.phones, endings, strict=True)]
            return entries._replace(phones=phones), [originals[row] for row in rows]
        case "FW":
            phones = [
                packed(f"{word}.{x}" for x in unpacked(said)) if word in named else said
                for word, said in zip(words, phones, strict=True)
            ]
            return entries._replace(phones=phones), originals
        case "LW" | "UW":
            outputs = [
                x if x is not None else w for w, x in zip(words, entries.outputs, strict=True)
            ]
            words = [word.translate(CASES[name[0]]) for word in words]
            return entries._replace(words=words, outputs=list(outputs)), originals
        case "RW":
            words = [*map(dict.fromkeys(arguments[1:], arguments[0]).get, words, words)]
            return entries._replace(words=words), originals
        case "DD":
            start = packed(arguments[1:]) + " "
            fitting = [row for row, word in enumerate(words) if word == arguments[0]]
            unwanted = _firsts([n for n in fitting if f"{phones[n]} ".startswith(start)], originals)
        case "DS":
            shared = sorted({n for row in repeats(originals) for n in (row - 1, row)})
            unwanted = _firsts([n for n in shared if entries.sources[n] == arguments[0]], originals)
        case _:
            unwanted = [row for row, word in enumerate(words) if word in named]
    gone = set(unwanted)
    return without_rows(entries, unwanted), [x for n, x in enumerate(originals) if n not in gone]


def _firsts(rows: list[int], words: list[str]) -> list[int]:
    return [next(group) for _, group in groupby(rows, words.__getitem__)]


def _with_each_ending(words: list[str], phones: list[str]) -> tuple[list[int], list[str]]:
    """In HTK's order: a word's rows with the first phone, then backwards with each other one."""
    first, *others = (packed([phone]) for phone in phones)
    rows, endings = list[int](), list[str]()
    for word, group in groupby(range(len(words)), words.__getitem__):
        if len(said := list(group)) * len(phones) > LONGEST_EDITED:
            raise InputError(f"AS would give {word} over {LONGEST_EDITED:,} pronunciations")
        rows += said + [row for row in said[::-1] for _ in others]
        endings += [first] * len(said) + others * len(said)
    return rows, endings
