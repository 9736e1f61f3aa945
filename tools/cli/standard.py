"""The options that HTK's tools have in common."""

from __future__ import annotations

import os
from types import SimpleNamespace
from typing import NamedTuple

from pyhmmk import __version__
from pyhmmk.errors import require_extra
from pyhmmk.files.guard import will_read
from pyhmmk.formats.config import Config, read_config
from pyhmmk.formats.script import SEGMENT, read_script
from pyhmmk.parallel.workers import Workers, default_threads

from .options import Option, count
from .tool import Call


def trace_flags(text: str) -> int:
    """As in C, a leading 0 makes the number octal and 0x hexadecimal."""
    try:
        return int(text, 8 if text.isdecimal() and text.startswith("0") else 0)
    except ValueError:
        raise ValueError("a whole number") from None


STANDARD = (
    Option("-A", "echo", "print the command line"),
    Option("-C file", "configs", "read a config file; later ones win", (str,), repeat=True),
    Option("-D", "show_config", "print the configuration"),
    Option("-S file", "scripts", "take further arguments from a script file", (str,), repeat=True),
    Option("-T flags", "trace", "trace flags; 1 reports progress", (trace_flags,)),
    Option("-V", "show_version", "print the version"),
)
THREADS = Option("--threads n", "n_threads", "the number of CPUs to use (default: all)", (count,))
SCHEDULER = Option(
    "--scheduler address",
    "scheduler",
    "work on a Dask cluster; 'local' starts one within this process",
    (str,),
)
ENCODING = Option(
    "--encoding name",
    "encoding",
    "the encoding of text that is not Unicode (default: guessed)",
    (str,),
)
STRICT = Option("--strict", "strict", "exit with status 3 if any input had to be skipped")
SOURCE_FORMAT = Option("-F format", "source_format", "format of the data files", (str,))


class HtkCall(NamedTuple):
    """A call with the standard options carried out."""

    options: SimpleNamespace
    arguments: list[str]  # those of the command line, then those of the script files
    config: Config
    trace: int
    workers: Workers

    def report(self, *lines: str) -> None:
        """Print at -T 1."""
        if self.trace & 1:
            print(*lines, sep="\n", flush=True)


def start(call: Call, inputs: slice = slice(None)) -> HtkCall:
    """`inputs` are the arguments that name files to read."""
    options = call.options
    if options.echo:
        print(" ".join(call.words) + " ")
    if options.show_version:
        print(f"{call.words[0]} (pyhmmk) {__version__}")
    inherited = [path] if (path := os.environ.get("HCONFIG")) else []
    config = read_config([*inherited, *options.configs], tool=call.words[0])
    if options.show_config:
        print(config.describe())
    if getattr(options, SOURCE_FORMAT.name, None):
        config = config.overridden(SOURCEFORMAT=options.source_format)
    scripted = [word for script in options.scripts for word in read_script(script)]
    arguments = call.arguments + scripted
    will_read(path for word in arguments[inputs] for path in _possible_paths(word))
    trace = config.integer("TRACE", 0) if options.trace is None else options.trace
    return HtkCall(options, arguments, config, trace, workers_for(call))


def _possible_paths(word: str) -> set[str]:
    """Only the tool knows which arguments are extended names, such as name=path[first,last]."""
    return {word, SEGMENT.sub("", word).split("=", 1)[-1]}


def forked(n_threads: int | None) -> Workers:
    if (n_threads := n_threads or default_threads()) == 1:
        return 1
    from pyhmmk.parallel.forks import Forks, can_fork

    return Forks(n_threads) if can_fork() else n_threads


def workers_for(call: Call) -> Workers:
    n_threads = getattr(call.options, THREADS.name, None)
    if not hasattr(call.options, SCHEDULER.name):
        return n_threads
    if (address := call.options.scheduler) is None:  # jobs that can go there can also be forked
        return forked(n_threads)
    require_extra("distributed", "cluster", "--scheduler needs Dask")
    from pyhmmk.parallel.cluster import connected

    return call.resources.enter_context(connected(address, n_threads or default_threads()))
