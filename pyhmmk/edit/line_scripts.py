"""The edit scripts of HLEd and HDMan: a command and its names on each line."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pyhmmk.errors import InputError
from pyhmmk.formats.htk_text import split_names


class LineCommand(NamedTuple):
    name: str
    arguments: list[str]
    place: str  # file and line, for messages


def parse_commands(
    lines: Iterable[str], source: str, usages: Mapping[str, str], aliases: Mapping[str, str]
) -> list[LineCommand]:
    """A usage such as `X [Y] ...` says how many names a command takes.

    Only a whole line can be a comment, since `#` is also a common label.
    """
    commands = []
    for number, line in enumerate(lines, 1):
        if line.lstrip().startswith("#") or not (names := split_names(line)):
            continue
        place, arguments = f"{source}, line {number}", names[1:]
        name = aliases.get(names[0].upper(), names[0].upper())
        if name not in usages:
            raise InputError(f"{place}: unknown command {names[0][:40]}; use {' '.join(usages)}")
        slots = usages[name].split()
        n_needed = sum(slot[0] not in "[." for slot in slots)
        if len(arguments) < n_needed or ("..." not in slots and len(arguments) > len(slots)):
            form = " ".join([name, *slots])
            raise InputError(f"{place}: expected `{form}`, but found: {line.strip()[:80]}")
        commands.append(LineCommand(name, arguments, place))
    return commands


class ContextSets:
    """The sets that a script's DC commands define. `*` is any name; any other name is itself."""

    def __init__(self, commands: Iterable[LineCommand]) -> None:
        self.sets = {c.arguments[0]: set(c.arguments[1:]) for c in commands if c.name == "DC"}

    def check(self, command: LineCommand, *contexts: str) -> None:
        for context in contexts:
            if context != "*" and context not in self.sets:
                raise InputError(f"{command.place}: define the context {context} with DC")

    def holds(self, context: str, name: str | None) -> bool:
        return context == "*" or name in self.sets.get(context, (context,))
