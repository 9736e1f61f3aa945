"""Carrying out a label edit script."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, groupby
from operator import ne

from pyhmmk.edit.labels.levels import count_levels, delete_level, names_at, rename
from pyhmmk.edit.line_scripts import ContextSets, LineCommand, parse_commands
from pyhmmk.edit.name_sequences import add_contexts, find_runs
from pyhmmk.errors import InputError, warn
from pyhmmk.formats.labels import (
    BARE_LABELS,
    Label,
    Transcription,
    are_bare,
    at_level,
    strip_context,
)
from pyhmmk.memo import Memo
from pyhmmk.model.dictionary import Dictionary

COMMANDS = {
    "CH": ("X A Y B", "change Y to X between the contexts A and B"),
    "DC": ("A B ...", "define the context A as the labels B ..."),
    "DE": ("A ...", "delete the labels A ..."),
    "DL": ("[N]", "delete the current level, or level N"),
    "EX": ("", "expand words by the dictionary or, without one, A_B into A and B"),
    "FG": ("X", "fill gaps with the label X"),
    "FI": ("A Y B", "count Y between the contexts A and B"),
    "IS": ("A B", "insert A at the start and B at the end"),
    "IT": ("", "let CH and FI see a-b+c as b"),
    "LC": ("[X]", "add left contexts; X is that of the first label"),
    "ME": ("X A ...", "merge the sequence A ... into X"),
    "ML": ("N", "move to level N"),
    "NB": ("X ...", "let contexts reach across X"),
    "RC": ("[X]", "add right contexts; X is that of the last label"),
    "RE": ("X A ...", "replace the labels A ... by X"),
    "SB": ("X", "let CH and FI see X beyond both ends"),
    "SO": ("", "sort by time"),
    "SP": ("", "split the levels into alternatives"),
    "TC": ("[X] [Y]", "make triphones; X and Y are the contexts beyond the ends"),
    "WB": ("X ...", "make X a word boundary, which takes and gives no context"),
}
OLD_NAMES = {
    "B": "SB", "C": "CH", "D": "DE", "E": "EX", "F": "FI", "G": "RC", "I": "FG", "L": "LC",
    "M": "ME", "R": "RE", "S": "SO", "T": "TC", "V": "NB", "W": "WB", "X": "DC", "Z": "IT",
}  # fmt: skip
DECLARATIONS = ("DC", "IT", "NB", "SB", "WB")  # these hold for the whole script
TALLIES = ("adds", "deletes", "replaces", "changes", "merges")
DEFAULT_GAP = 50_000.0


class LabelEditor:
    """`tally` counts the last transcription's edits; `found` sums FI's counts over all of them.

    Words that the dictionary lacks stay as they are and are put in `unknown`, which each
    transcription starts afresh.
    """

    def __init__(
        self,
        lines: Iterable[str],
        source: str = "the edit script",
        dictionary: Dictionary | None = None,
        min_gap: float = DEFAULT_GAP,
    ) -> None:
        usages = {name: usage for name, (usage, _) in COMMANDS.items()}
        commands = parse_commands(lines, source, usages, OLD_NAMES)
        self.dictionary, self.min_gap = dictionary, min_gap
        self.contexts = ContextSets(commands)
        declared = {
            name: [word for c in commands if c.name == name for word in c.arguments]
            for name in DECLARATIONS
        }
        self.boundaries, self.skipped = set(declared["WB"]), set(declared["NB"])
        self.edge = declared["SB"][-1] if declared["SB"] else None
        self.ignores_contexts = any(command.name == "IT" for command in commands)
        self.tally: Counter[str] = Counter()
        self.found = {c.place: (c.arguments, 0) for c in commands if c.name == "FI"}
        self.unknown: list[str] = []
        self._warned: set[str] = set()
        self._parts = Memo(self._parts_of)
        self._steps = self._plan([c for c in commands if c.name not in DECLARATIONS])

    def _plan(self, commands: list[LineCommand]) -> list[tuple[int, list[LineCommand]]]:
        """Each step's level and commands. Only consecutive CH commands share a step."""
        steps, level = [], 1
        for name, group in groupby(commands, key=lambda command: command.name):
            block = list(group)
            for command in block:
                command_level = level
                if name in ("CH", "FI"):
                    self.contexts.check(command, command.arguments[-3], command.arguments[-1])
                elif name in ("ML", "DL") and command.arguments:
                    text = command.arguments[0]
                    if not (text.isdecimal() and len(text) < 3 and int(text) > 0):
                        raise InputError(f"{command.place}: a level is a number from 1 to 99")
                    command_level = int(text)
                elif name in ("EX", "FG", "IS") and level > 1:
                    raise InputError(f"{command.place}: {name} works only at level 1; add ML 1")
                if name == "ML":
                    level = command_level
                elif name != "CH":
                    steps.append((command_level, [command]))
            if name == "CH":
                steps.append((level, block))
        return steps

    def edit(self, transcription: Transcription) -> Transcription:
        self.tally, self.unknown = Counter(), []
        for level, block in self._steps:
            if block[0].name == "SP":
                transcription = [
                    at_level(labels, n + 1)
                    for labels in transcription
                    for n in range(count_levels(labels))
                ]
            else:
                transcription = [self._apply(labels, level, block) for labels in transcription]
        return transcription

    def _apply(self, labels: list[Label], level: int, block: list[LineCommand]) -> list[Label]:
        name, arguments, place = block[0]
        if not labels:
            return labels
        if level > 1 and level > count_levels(labels):
            if place not in self._warned:
                self._warned.add(place)
                warn(f"{place}: {name} is skipped where labels have no level {level}")
            return labels
        match name:
            case "DL":
                if count_levels(labels) == 1:
                    raise InputError(f"{place}: DL cannot delete the only level")
                return delete_level(labels, level)
            case "EX":
                return self._expanded(labels)
            case "FG":
                return self._fill_gaps(labels, arguments[0])
            case "IS":
                self.tally["adds"] += 2
                start, end = labels[0].start, labels[-1].end
                return [Label(arguments[0], start, start), *labels, Label(arguments[1], end, end)]
            case "ME":
                return self._merge(labels, level, arguments[0], arguments[1:])
            case "SO":
                return sorted(labels, key=lambda label: (label.start or 0, label.end or 0))
        return rename(labels, level, self._new_names(names_at(labels, level), block))

    def _new_names(self, names: list[str], block: list[LineCommand]) -> Sequence[str | None]:
        command, arguments, place = block[0]
        if command in ("DE", "RE"):
            new, old = (None, arguments) if command == "DE" else (arguments[0], arguments[1:])
            self.tally["deletes" if new is None else "replaces"] += sum(map(names.count, set(old)))
            return [*map(dict.fromkeys(old, new).get, names, names)]
        if command == "FI":
            n_found = self.found[place][1] + len(self._matches(names, *arguments))
            self.found[place] = (arguments, n_found)
            return names
        if command == "CH":
            changed = list(names)
            for _, (target, *pattern), _ in block:
                for index in self._matches(names, *pattern):
                    changed[index] = target
                    self.tally["changes"] += 1
            return changed
        changed = add_contexts(names, command, arguments, self.boundaries, self.skipped)
        if not arguments:
            changed[0], changed[-1] = names[0], names[-1]
        self.tally["changes"] += sum(map(ne, names, changed))
        return changed

    def _matches(self, names: list[str], left: str, centre: str, right: str) -> list[int]:
        seen = [
            self.edge,
            *(map(strip_context, names) if self.ignores_contexts else names),
            self.edge,
        ]
        holds = self.contexts.holds
        return [
            index
            for index in range(len(names))
            if seen[index + 1] == centre
            and holds(left, seen[index])
            and holds(right, seen[index + 2])
        ]

    def _merge(self, labels: list[Label], level: int, new: str, run: list[str]) -> list[Label]:
        old = names_at(labels, level)
        if run[0] not in old:
            return labels
        names: list[str | None] = list(old)
        labels = list(labels)
        for first in find_runs(old, run):
            names[first : first + len(run)] = [new, *[None] * (len(run) - 1)]
            if level == 1:
                labels[first] = labels[first]._replace(end=labels[first + len(run) - 1].end)
            self.tally["merges"] += 1
        return rename(labels, level, names)

    def _expanded(self, labels: list[Label]) -> list[Label]:
        names = names_at(labels, 1)
        if (dictionary := self.dictionary) is not None:
            self.unknown += [name for name in names if name not in dictionary]
        parts = [*map(self._parts.__getitem__, names)]
        expanded = [
            *chain.from_iterable(parts if are_bare(labels) else map(_shared, labels, parts))
        ]
        self.tally["adds"] += len(expanded) - len(parts) + parts.count([])
        return expanded

    def _parts_of(self, name: str) -> list[Label]:
        if self.dictionary is None:
            parts: Sequence[str] = [part for part in name.split("_") if part] or [name]
        else:
            parts = self.dictionary[name][0].phones if name in self.dictionary else [name]
        return [BARE_LABELS[part] for part in parts]

    def _fill_gaps(self, labels: list[Label], filler: str) -> list[Label]:
        filled = labels[:1]
        for label in labels[1:]:
            end = filled[-1].end
            if end is not None and label.start is not None and label.start - end > self.min_gap:
                filled.append(Label(filler, end, label.start))
                self.tally["adds"] += 1
            filled.append(label)
        return filled


def _shared(label: Label, parts: list[Label]) -> list[Label]:
    """The parts share the label's time evenly. The first keeps its score and higher labels."""
    if len(parts) < 2:
        return [Label(part.name, *label[1:]) for part in parts]
    names, times = names_at(parts, 1), [label.start, *[None] * (len(parts) - 1), label.end]
    if label.start is not None and label.end is not None:
        step = (label.end - label.start) / len(parts)
        times = [round(label.start + n * step) for n in range(len(parts) + 1)]
    first = Label(names[0], times[0], times[1], label.score, label.higher)
    return [first, *map(Label, names[1:], times[1:], times[2:])]
