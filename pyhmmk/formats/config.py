"""HTK's config files: lines of `[MODULE:] NAME = value`."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, TypeVar

from pyhmmk.errors import InputError, suggestion, warn
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.config_variables import KNOWN, LACKING, MODULE_VARIABLES, TOOL_VARIABLES
from pyhmmk.formats.htk_text import read_lines, unquote_path

Default = TypeVar("Default")

DEEPEST_INCLUDE = 16
MOST_FILES = 1000
INCLUDE = re.compile(r"""\s*#\s*include\s+("[^"]+"|'[^']+')|\s*#include\s+([^\s#]+)\s*$""", re.I)
ASSIGNMENT = re.compile(
    r"""\s*(?:(\w+)\s*:\s*)?(\w+)\s*=\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s#"'][^\s#]*)"""
)
NOTHING_MORE = re.compile(r"\s*(#|$)")
TRUTH = {"T": True, "TRUE": True, "F": False, "FALSE": False}


class Setting(NamedTuple):
    value: str
    place: str = ""  # "file:line: ", to begin a message
    prefix: str = ""


class Config:
    """The settings that hold for one tool. Immutable; names are upper case."""

    def __init__(self, settings: Mapping[str, Setting] | None = None) -> None:
        self._settings = dict(settings or {})

    def __contains__(self, name: str) -> bool:
        return name.upper() in self._settings

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Config) and self._values() == other._values()

    def __hash__(self) -> int:
        return hash(frozenset(self._values().items()))

    def __repr__(self) -> str:
        return f"Config({self._values()})"

    def _values(self) -> dict[str, str]:
        return {name: setting.value for name, setting in self._settings.items()}

    def text(self, name: str, default: Default) -> str | Default:
        setting = self._settings.get(name.upper())
        return default if setting is None else setting.value

    def integer(self, name: str, default: Default) -> int | Default:
        if name not in self:
            return default
        if not (value := self.real(name, 0.0)).is_integer():
            raise self.invalid(name, "a whole number")
        return int(value)

    def real(self, name: str, default: Default) -> float | Default:
        """As in C, a whole number with a leading 0 is octal, and with 0x hexadecimal."""
        if (text := self.text(name, None)) is None:
            return default
        base = 8 if re.fullmatch(r"[-+]?0[0-7]+", text) else 16 if "x" in text.lower() else None
        try:
            value = float(int(text, base) if base else text)
        except (ValueError, OverflowError):
            value = math.nan
        if not math.isfinite(value):
            raise self.invalid(name, "a number, such as 12 or 0.97")
        return value

    def boolean(self, name: str, default: Default) -> bool | Default:
        if (text := self.text(name, None)) is None:
            return default
        if text.upper() not in TRUTH:
            raise self.invalid(name, "T or F")
        return TRUTH[text.upper()]

    def invalid(self, name: str, expected: str) -> InputError:
        """The error for a bad value, naming the line that set it."""
        setting = self._settings[name.upper()]
        return InputError(f"{setting.place}{name.upper()} must be {expected}, not {setting.value}")

    def overridden(self, **settings: object) -> Config:
        """A copy with other values. None removes a setting."""
        merged = dict(self._settings)
        for name, value in settings.items():
            merged.pop(name.upper(), None)
            if value is not None:
                merged[name.upper()] = Setting(str(value))
        return Config(merged)

    def of_channel(self, number: int) -> Config:
        """With the settings for HPARM1 or HPARM2, the two files of a pair, in force."""
        prefix, settings = f"HPARM{number}:", self._settings
        special = {x.removeprefix(prefix): settings[x] for x in settings if x.startswith(prefix)}
        return Config({name: x for name, x in settings.items() if ":" not in name} | special)

    def describe(self) -> str:
        """The table that -D prints."""
        if not self._settings:
            return "\nNo HTK Configuration Parameters Set\n"
        rows = [("Module/Tool", "Parameter", "Value")]
        rows += [(s.prefix, name, s.value) for name, s in reversed(self._settings.items())]
        table = "".join(f"  {prefix:<15} {name:<15} {value:>16}\n" for prefix, name, value in rows)
        return f"\nHTK Configuration Parameters[{len(self._settings)}]\n{table}"


def read_config(paths: Iterable[PathLike], tool: str = "") -> Config:
    """Later settings win, except that one with a prefix beats one without, as in HTK."""
    tool = tool.upper()
    settings: dict[str, Setting] = {}
    for path in paths:
        for name, setting in _assignments(os.fspath(path), 0, []):
            is_masked = name in settings and settings[name].prefix and not setting.prefix
            if setting.prefix in ("HPARM1", "HPARM2"):
                if _applies(name, setting._replace(prefix="HPARM"), tool):
                    settings[f"{setting.prefix}:{name}"] = setting
            elif _applies(name, setting, tool) and not is_masked:
                settings[name] = setting
    for name, setting in settings.items():
        lack = LACKING.get(name.rpartition(":")[2])
        if not lack or setting.value.upper() in lack.harmless:
            continue
        if not lack.tools or tool in lack.tools:
            raise InputError(f"{setting.place}{name} ({lack.feature}) is not supported; remove it")
    return Config(settings)


def _assignments(path: str, depth: int, opened: list[str]) -> Iterator[tuple[str, Setting]]:
    opened.append(path)
    for number, line in enumerate(read_lines(path), 1):
        place = f"{path}:{number}: "
        if include := INCLUDE.match(line):
            if depth >= DEEPEST_INCLUDE or len(opened) >= MOST_FILES:
                raise InputError(f"{place}too many nested #includes; does a file include itself?")
            included = os.path.join(os.path.dirname(path), unquote_path(include[1] or include[2]))
            yield from _assignments(included, depth + 1, opened)
            continue
        position = 0
        while not NOTHING_MORE.match(line, position):
            if not (found := ASSIGNMENT.match(line, position)):
                raise InputError(
                    f"{place}expected NAME = value, not {line.strip()[:60]!r}; "
                    "begin a comment with #, and quote a value that has blanks"
                )
            yield found[2].upper(), Setting(unquote_path(found[3]), place, (found[1] or "").upper())
            position = found.end()


def _applies(name: str, setting: Setting, tool: str) -> bool:
    prefix, place = setting.prefix, setting.place
    if name not in KNOWN:
        warn(f"{place}ignoring unknown variable {name}{suggestion(name, KNOWN)}")
    elif prefix in ("", tool):
        return True
    elif prefix in MODULE_VARIABLES:
        if name in MODULE_VARIABLES[prefix].split():
            return True
        if name != "TRACE":  # a module's trace is not the tool's
            warn(f"{place}ignoring {name}, which {prefix} does not read; remove the prefix")
    elif prefix not in TOOL_VARIABLES:
        hint = suggestion(prefix, [*MODULE_VARIABLES, *TOOL_VARIABLES])
        warn(f"{place}ignoring {name} for unknown module {prefix}{hint}")
    return False
