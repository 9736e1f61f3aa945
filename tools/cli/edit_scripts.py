"""What the editors of labels and dictionaries share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from pyhmmk.formats.dictionary import spell
from pyhmmk.formats.htk_text import write_lines

from .options import Option

SUMMARY = Option("-Q", "summary", "list the edit commands")


def show_commands(commands: Mapping[str, tuple[str, str]]) -> None:
    for name, (usage, meaning) in commands.items():
        print(f"{name} {usage:9} {meaning}")


def write_names(path: str, names: Iterable[str], octal: bool) -> None:
    write_lines(path, [spell(name, octal) for name in names])
