"""Running a command: its help, its exit status, and how errors and warnings are shown."""

from __future__ import annotations

import io
import os
import sys
import textwrap
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from types import SimpleNamespace
from typing import NamedTuple

from pyhmmk import __version__
from pyhmmk.errors import InputError, InputWarning
from pyhmmk.files.guard import guarding
from pyhmmk.files.names import IS_WINDOWS
from pyhmmk.files.reading import keeping_pipes

from . import windows
from .interrupts import INTERRUPTED, run_interruptibly
from .options import Option, UsageError, parse

FAILED, MISUSED, INCOMPLETE, PIPE_CLOSED = 1, 2, 3, 141


class Call(NamedTuple):
    """One invocation of a tool."""

    options: SimpleNamespace
    arguments: list[str]
    words: list[str]  # the whole command line, the tool's name first
    resources: ExitStack  # released when it ends


class Tool(NamedTuple):
    """A command. Calling it runs it and returns the exit status, as console scripts expect."""

    name: str
    usage: str  # what follows "[options]"
    summary: str
    example: str
    options: Sequence[Option]
    run: Callable[[Call], int | None]
    refused: dict[str, str] | None = None  # HTK's flags that we lack, and what each is for

    def __call__(self, words: Sequence[str] | None = None) -> int:
        if words is None:
            return run_interruptibly(lambda: self(sys.argv[1:]))
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):  # names pass through as the bytes they were
                stream.reconfigure(encoding="utf-8", errors="surrogateescape", newline="\n")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("always", InputWarning)
                warnings.showwarning = lambda message, *_, **__: self._say(f"warning: {message}")
                status = self._run(list(words))
            sys.stdout.flush()
            return status
        except UsageError as error:
            self._say(f"error: {error}; see {self.name} --help")
            return MISUSED
        except InputError as error:
            self._say(f"error: {error}")
        except BrokenPipeError:
            return PIPE_CLOSED
        except OSError as error:
            if IS_WINDOWS and windows.is_closed_pipe(error):
                return PIPE_CLOSED
            place = f"{error.filename}: " if error.filename else ""
            self._say(f"error: {place}{error.strerror or error}{windows.advice(error)}")
        except MemoryError:
            self._say("error: out of memory")
        except KeyboardInterrupt:
            return INTERRUPTED
        finally:
            _flush_or_drop_output()
        return FAILED

    def _run(self, words: list[str]) -> int:
        if not words or "--help" in words:
            print(self.help())
        elif words in (["--version"], ["-V"]):
            print(f"{self.name} (pyhmmk) {__version__}")
        else:
            parser = windows.parse_as_shell if IS_WINDOWS else parse
            options, arguments = parser(words, self.options, self.refused or {})
            with guarding(), keeping_pipes(), ExitStack() as resources:
                if hasattr(options, "encoding"):
                    from pyhmmk.files.text import assumed_encoding

                    resources.enter_context(assumed_encoding(options.encoding))
                return self.run(Call(options, arguments, [self.name, *words], resources)) or 0
        return 0

    def _say(self, message: str) -> None:
        print(f"{self.name}: {message}", file=sys.stderr)

    def help(self) -> str:
        lines = [f"USAGE: {self.name} [options] {self.usage}", "", self.summary, ""]
        for option in self.options:
            default = "" if option.default is None else f" (default: {option.default})"
            head = f"  {option.spelling} ".ljust(24)
            text = option.help + default
            lines.append(textwrap.fill(text, 100, initial_indent=head, subsequent_indent=" " * 24))
        return "\n".join([*lines, "", "Example:", textwrap.indent(self.example, "  ")])


def _flush_or_drop_output() -> None:
    """Python would try again at exit, and complain of the closed pipe or full disk in its way."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
