"""A table-driven parser for HTK's command lines.

argparse cannot do this job: in `-t 250 150 1000 hmmlist` it takes the list for a fourth value.
"""

from __future__ import annotations

import math
import re
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeVar

from pyhmmk.errors import suggestion

Converter = Callable[[str], Any]
Settings = TypeVar("Settings", bound=NamedTuple)
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


class UsageError(Exception):
    """A command line that cannot be followed."""


class Option(NamedTuple):
    """`Option("-n stream size", "sizes", "help", (count, count), repeat=True)`.

    With no converter it is a switch. One converter gives a value, several a tuple.
    """

    spelling: str  # the flag, then a word for each value, as shown in the help
    name: str
    help: str
    converters: tuple[Converter, ...] = ()
    default: Any = None
    repeat: bool = False  # collect every use in a list
    n_optional: int = 0  # so many last values are taken only if such words follow; else None

    @property
    def flag(self) -> str:
        return self.spelling.split()[0]


def real(text: str, low: float = -math.inf, high: float = math.inf) -> float:
    if not NUMBER.fullmatch(text) or not math.isfinite(value := float(text)):
        raise ValueError("a number")
    if not low <= value <= high:
        raise ValueError(f"at least {low:g}" if value < low else f"at most {high:g}")
    return value


def non_negative(text: str) -> float:
    return real(text, 0)


def positive(text: str) -> float:
    if (value := real(text)) <= 0:
        raise ValueError("a number above 0")
    return value


def whole(text: str, low: int = 0) -> int:
    if not re.fullmatch(r"[-+]?[0-9]{1,18}", text) or int(text) < low:
        raise ValueError(f"a whole number, at least {low}")
    return int(text)


def count(text: str) -> int:
    return whole(text, 1)


def at_most(high: int, low: int = 1) -> Converter:
    def convert(text: str) -> int:
        if (value := whole(text, low)) > high:
            raise ValueError(f"at most {high}")
        return value

    return convert


def one_of(*choices: str) -> Converter:
    def convert(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(" or ".join(choices))
        return text.lower()

    return convert


def letters(allowed: str) -> Converter:
    def convert(text: str) -> str:
        if set(text) - set(allowed):
            raise ValueError(f"letters from '{allowed}'")
        return text

    return convert


def parse(
    words: Sequence[str], options: Sequence[Option], refused: dict[str, str]
) -> tuple[SimpleNamespace, list[str]]:
    """The options' values by name, and the remaining arguments."""
    by_flag = {option.flag: option for option in options}
    values: dict[str, Any] = {
        o.name: [] if o.repeat else o.default if o.converters else False for o in options
    }
    rest: list[str] = []
    queue = deque(words)
    while queue:
        word = queue.popleft()
        if word == "--":
            return SimpleNamespace(**values), [*rest, *queue]
        if not word.startswith("-") or word == "-" or NUMBER.fullmatch(word):
            rest.append(word)
            continue
        if word.startswith("--") and "=" in word:
            word, attached = word.split("=", 1)
            if word in by_flag and not by_flag[word].converters:
                raise UsageError(f"{word} takes no value")
            queue.appendleft(attached)
        if word in refused:
            raise UsageError(f"{word} ({refused[word]}) is not supported")
        if word not in by_flag:
            hint = suggestion(word, by_flag) if len(word) > 2 else ""
            raise UsageError(f"unknown option {word}{hint}")
        option = by_flag[word]
        value = _take_values(option, queue)
        values[option.name] = [*values[option.name], value] if option.repeat else value
    return SimpleNamespace(**values), rest


def with_given(defaults: Settings, options: SimpleNamespace) -> Settings:
    """The defaults, with each field replaced by the option of its name, if that was given."""
    given = {name: getattr(options, name, None) for name in defaults._fields}
    return defaults._replace(**{name: value for name, value in given.items() if value is not None})


def refuse_given(values: SimpleNamespace, options: Iterable[Option], reason: str) -> None:
    for option in options:
        value = getattr(values, option.name)
        if value is not False and value not in (option.default, []):
            raise UsageError(f"{option.flag} does not apply {reason}")


def _can_follow(word: str, convert: Converter) -> bool:
    return not word.startswith("-") if convert is str else bool(NUMBER.fullmatch(word))


def _take_values(option: Option, queue: deque[str]) -> Any:
    taken: list[Any] = []
    for position, convert in enumerate(option.converters):
        is_optional = position >= len(option.converters) - option.n_optional
        if is_optional and not (queue and _can_follow(queue[0], convert)):
            taken.append(None)
        elif not queue:
            raise UsageError(f"a value is missing: {option.spelling}")
        else:
            text = queue.popleft()
            try:
                taken.append(convert(text))
            except ValueError as expected:
                raise UsageError(f"{option.flag} needs {expected}, not '{text}'") from None
    if taken in ([], [None]):
        return True
    return taken[0] if len(taken) == 1 else tuple(taken)
