"""`pyhmmk COMMAND ...`: every command under one name."""

from __future__ import annotations

import sys
from importlib import import_module

from pyhmmk import __version__
from pyhmmk.errors import suggestion

from .cli.interrupts import run_interruptibly
from .cli.tool import MISUSED, Tool

COMMANDS = (
    "train", "evaluate", "predict", "transcribe", "adapt", "align",
    "proto", "HCopy", "HList", "HQuant", "HCompV", "HInit", "HRest", "HDisc", "HClassify",
    "HERest", "HHEd", "HLEd", "HDMan", "HParse", "HLStats", "HBuild", "HVite", "HResults",
    "HDecode", "HLRescore", "HSmooth", "HLargeMargin", "HHybrid", "HTag", "lm", "LPlex", "HSGen",
    "convert", "features", "demo",
)  # fmt: skip


def load(command: str) -> Tool:
    return import_module(f"{__package__}.{command.lower()}").TOOL


def main() -> int:
    return run_interruptibly(_dispatch)


def _dispatch() -> int:
    command, *words = sys.argv[1:] or ["--help"]
    if command in ("--help", "-h"):
        print("USAGE: pyhmmk COMMAND [options] ...\n")
        for name in COMMANDS:
            print(f"  {name:<10} {load(name).summary.splitlines()[0]}")
        print("\n`pyhmmk COMMAND --help` describes each.")
    elif command in ("--version", "-V"):
        print(f"pyhmmk {__version__}")
    elif command in COMMANDS:
        return load(command)(words)
    else:
        hint = suggestion(command, COMMANDS)
        print(f"pyhmmk: error: unknown command {command}{hint}; see --help", file=sys.stderr)
        return MISUSED
    return 0
