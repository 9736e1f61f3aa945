"""`pyhmmk COMMAND ...`: every command under one name."""

from __future__ import annotations

import sys
from importlib import import_module

from pyhmmk import __version__
from pyhmmk.errors import suggestion

from .cli.interrupts import run_interruptibly
from .cli.tool import MISUSED, Tool

JOBS = {
    "Classify, align and transcribe": "demo train evaluate predict transcribe align adapt",
    "Features": "features convert HCopy HList HQuant",
    "Train models step by step": "proto HCompV HInit HRest HERest HHEd HSmooth",
    "Train models discriminatively": "HDisc HLargeMargin HHybrid HTag",
    "Labels, dictionaries and language models": "HLEd HDMan HParse HLStats HBuild HSGen lm LPlex",
    "Decode and score": "HClassify HVite HDecode HLRescore HResults",
}
COMMANDS = tuple(" ".join(JOBS.values()).split())


def load(command: str) -> Tool:
    return import_module(f"{__package__}.{command.lower()}").TOOL


def main() -> int:
    return run_interruptibly(_dispatch)


def _dispatch() -> int:
    command, *words = sys.argv[1:] or ["--help"]
    if command in ("--help", "-h"):
        lines = ["USAGE: pyhmmk COMMAND [options] ..."]
        for job, names in JOBS.items():
            lines += ["", f"{job}:"]
            lines += (f"  {x:<12} {load(x).summary.splitlines()[0]}" for x in names.split())
        print("\n".join([*lines, "", "`pyhmmk COMMAND --help` describes each."]))
    elif command in ("--version", "-V"):
        print(f"pyhmmk {__version__}")
    elif command in COMMANDS:
        return load(command)(words)
    else:
        hint = suggestion(command, COMMANDS)
        print(f"pyhmmk: error: unknown command {command}{hint}; see --help", file=sys.stderr)
        return MISUSED
    return 0
