"""HCopy: convert, cut and join audio and feature files."""

from __future__ import annotations

import os
from types import SimpleNamespace

from pyhmmk.errors import InputError
from pyhmmk.features.copying import Copied, Copier, CopyJob, guard_jobs
from pyhmmk.features.excerpts import Cut
from pyhmmk.files.guard import will_write
from pyhmmk.files.kinds import MLF, TEXT
from pyhmmk.files.writing import renamed
from pyhmmk.formats.htk_text import read_lines
from pyhmmk.formats.script import parse_entry
from pyhmmk.parallel.workers import ordered_map

from .cli.label_options import LABEL_OPTIONS, label_finder
from .cli.options import Option, UsageError, count, non_negative, one_of, real
from .cli.progress import progress
from .cli.result_options import write_transcriptions
from .cli.standard import SCHEDULER, SOURCE_FORMAT, STANDARD, THREADS, start
from .cli.tool import Call, Tool

TRACE_FILES, TRACE_KINDS = 1, 2
LABEL_FLAGS = {"-i", "-l", "-n", "-x", "-G", "-I", "-L", "-P", "-X"}


def position(text: str) -> int:
    if not (value := real(text)) or not value.is_integer():
        raise ValueError("a position, counted from 1 or back from -1")
    return int(value)


OPTIONS = (
    Option("-a level", "level", "the level of labels for -n and -x", (count,), 1),
    Option(
        "-e time",
        "end",
        "end of the copy, in units of 100 ns; a negative time counts back from the end",
        (real,),
    ),
    Option("-i mlf", "output_mlf", "write the labels to a master label file", (str,)),
    Option(
        "-l folder", "output_folder", "write label files here (default: beside the targets)", (str,)
    ),
    Option("-m time", "margin", "margin around the labels of -n and -x", (non_negative,), 0),
    Option("-n i [j]", "positions", "copy label i, or i to j", (position, position), n_optional=1),
    Option("-s time", "start", "start of the copy, in units of 100 ns", (non_negative,)),
    Option("-t width", "trace_width", "width of the trace's lines", (count,), 70),
    Option("-x label [n]", "label", "copy this label's nth occurrence", (str, count), n_optional=1),
    Option("-O format", "target_format", "format of the targets", (one_of("htk", "nohead"),)),
    Option("-P format", "target_labels", "format of the labels written", (one_of("htk"),)),
    SOURCE_FORMAT,
    *LABEL_OPTIONS,
    *STANDARD,
    THREADS,
    SCHEDULER,
)


def run(raw_call: Call) -> None:
    call = start(raw_call, inputs=slice(0))
    given, config = call.options, call.config
    jobs, cut = _jobs(call.arguments), _cut(given)
    _check_pairing(jobs, raw_call)
    if given.target_format:
        config = config.overridden(TARGETFORMAT=given.target_format)
    finder = label_finder(call) if LABEL_FLAGS.intersection(raw_call.words) else None
    copier = Copier(config, cut, finder.alternatives if finder else None)
    if finder:
        if not given.target_labels and config.text("TARGETLABEL", "HTK").upper() != "HTK":
            raise config.invalid("TARGETLABEL", "a supported format (HTK)")
        finder.check([entry.logical for job in jobs for entry in job.sources])
    is_ordered = guard_jobs(jobs, copier.target_kinds)
    will_write(given.output_mlf, MLF)
    if finder and not given.output_mlf:
        for job in jobs:  # the labels of a file that is updated in place are updated with it
            name = renamed(job.target, given.output_folder, given.label_extension)
            in_place = [finder.label_name(e.logical) for e in job.sources if e.path == job.target]
            will_write(name, TEXT, source=job.target, updates=in_place)
    results = ordered_map(copier.copy, jobs, 1 if is_ordered else call.workers)
    labelled = []
    for job, copied in zip(jobs, progress(results, len(jobs), "files"), strict=True):
        if call.trace & TRACE_KINDS:
            _trace_kinds(job, copied)
        if call.trace & TRACE_FILES:
            print(_trace(job, given.trace_width))
        if finder:
            name = renamed(job.target, given.output_folder, given.label_extension)
            labelled.append((name, copied.labels))
    write_transcriptions(call, given.output_mlf, labelled)


def _jobs(words: list[str]) -> list[CopyJob]:
    jobs, at = [], 0
    while at < len(words):
        first = at
        while words[at + 1 : at + 2] == ["+"]:
            at += 2
        if at + 1 >= len(words) or "+" in (words[at], words[at + 1]):
            raise UsageError(f"no target for {words[first]}: files come as source [+ ...] target")
        jobs.append(
            CopyJob([parse_entry(word) for word in words[first : at + 1 : 2]], words[at + 1])
        )
        at += 2
    if not jobs:
        raise UsageError("expected a source and a target")
    return jobs


def _check_pairing(jobs: list[CopyJob], call: Call) -> None:
    """Taken in pairs, a plain list of features would turn every second file into its neighbour."""
    if not all(
        len(job.sources) == 1
        and os.path.splitext(job.target)[1] == os.path.splitext(job.sources[0].path)[1]
        and job.target != job.sources[0].path
        and os.path.isfile(job.target)
        for job in jobs
    ):
        return
    scripts, named = call.options.scripts, call.arguments
    n_lines = sum(bool(line.strip()) for script in scripts for line in read_lines(script))
    is_list = bool(scripts) and not named and n_lines != len(jobs)
    is_wildcard = len(named) > 2 and len({os.path.dirname(word) for word in named}) == 1
    if is_list or (is_wildcard and named == sorted(named)):
        raise InputError(
            f"{scripts[0] if is_list else 'the command line'} looks like a list of files, of which "
            f"every second one, such as {jobs[0].target}, would be overwritten; give a script "
            "with a source and its target on each line"
        )


def _cut(given: SimpleNamespace) -> Cut:
    if sum(map(bool, (given.start or given.end, given.label, given.positions))) > 1:
        raise UsageError("choose one way to cut: -s and -e, or -n, or -x")
    label = given.label and (given.label[0], given.label[1] or 1)
    positions = given.positions and (given.positions[0], given.positions[1] or given.positions[0])
    return Cut(given.start or 0.0, given.end or 0.0, label, positions, given.margin, given.level)


def _trace_kinds(job: CopyJob, copied: Copied) -> None:
    (old, new), *appended = copied.conversions
    print(f"Source file format: {old.format} [{old.kind}]")
    print(f"Target file format: {new.format} [{new.kind}]")
    print(f"Source rate: {old.period_100ns:.0f} Target rate: {new.period_100ns:.0f} ")
    for entry, (old, new) in zip(job.sources[1:], appended, strict=True):
        result = "" if new.kind.base == "WAVEFORM" else f"->[{new.kind}]"
        print(f"Appending file {entry.logical} format: {old.format} [{old.kind}]{result}")


def _trace(job: CopyJob, width: int) -> str:
    words = [word for entry in job.sources for word in ("+", entry.logical)][1:]
    lines = [""]
    for word in (*words, "->", job.target):
        if len(lines[-1]) > width:
            lines.append("    ")
        lines[-1] += f"{word} "
    return "\n".join(lines)


TOOL = Tool(
    "HCopy",
    "source [+ source ...] target ...",
    "Compute features from audio; convert, cut and join files.\n"
    "The config's TARGETKIND says what to make. With any label option, labels are copied too.",
    "HCopy -C code.cfg -S code.scp",
    OPTIONS,
    run,
)
