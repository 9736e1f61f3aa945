"""HLEd: edit label files by a script."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

from pyhmmk.corpus.label_finder import LabelFinder
from pyhmmk.edit.labels.editor import COMMANDS, DEFAULT_GAP, TALLIES, LabelEditor
from pyhmmk.edit.labels.files import LabelFile, edit_files
from pyhmmk.edit.labels.levels import with_even_scores
from pyhmmk.errors import InputError
from pyhmmk.files.guard import will_write, will_write_each
from pyhmmk.files.kinds import MLF, NAMES, TEXT
from pyhmmk.files.writing import renamed
from pyhmmk.formats.dictionary import read_dictionary
from pyhmmk.formats.htk_text import read_lines
from pyhmmk.formats.labels import Transcription, name_of

from .cli.edit_scripts import SUMMARY, show_commands, write_names
from .cli.label_options import LABEL_OPTIONS
from .cli.options import Option, UsageError, non_negative
from .cli.result_options import RESULT_OPTIONS, write_transcriptions
from .cli.standard import STANDARD, HtkCall, start
from .cli.tool import Call, Tool

OPTIONS = (
    Option("-b", "no_times", "leave the times out"),
    Option("-d file", "dictionary", "the dictionary for EX", (str,)),
    Option(
        "-g time",
        "gap",
        "FG fills gaps longer than this, in units of 100 ns",
        (non_negative,),
        DEFAULT_GAP,
    ),
    *(option for option in RESULT_OPTIONS if option.flag in ("-i", "-l")),
    Option("-m", "monophones", "read a-b+c as b"),
    Option("-n file", "name_list", "list the labels that were written", (str,)),
    *(option for option in LABEL_OPTIONS if option.flag in ("-G", "-I")),
    Option("-P format", "target_format", "format of the results: HTK", (str,)),
    SUMMARY,
    Option("-X ext", "extension", "extension of the results", (str,), "lab"),
    *STANDARD,
)


def result_name(call: HtkCall, file: LabelFile) -> str:
    given = call.options
    name = renamed(file.name, given.result_folder, given.extension)
    is_rooted = name.startswith("/") or os.path.splitdrive(name)[0]
    is_pattern_a_path = file.entry and not given.result_mlf and given.result_folder is None
    if is_pattern_a_path and (is_rooted or ".." in name.split("/") or "*" in name):
        raise InputError(f"the pattern {file.name} is not a file in this folder; give -l or -i")
    return name


def results(
    call: HtkCall, files: Iterable[LabelFile], editor: LabelEditor, names: dict[str, None]
) -> Iterator[tuple[LabelFile, str, Transcription]]:
    """Every label name is added to `names`."""
    for file in files:
        if call.trace:
            tallies = "; ".join(f"{editor.tally[kind]} {kind}" for kind in TALLIES)
            call.report(f"Editing file: {file.name}", f"   {tallies}")
        alternatives = [with_even_scores(labels) for labels in file.transcription]
        if call.options.no_times:
            alternatives = [
                [x._replace(start=None, end=None) for x in labels] for labels in alternatives
            ]
        for labels in alternatives if call.options.name_list else ():
            names.update(dict.fromkeys(map(name_of, labels)))
        yield file, result_name(call, file), alternatives


def check_call(call: HtkCall) -> None:
    given = call.options
    if len(call.arguments) < 2:
        raise UsageError("an edit script and at least one label file are needed")
    target = given.target_format or call.config.text("TARGETLABEL", "HTK")
    if target.upper() != "HTK":
        raise UsageError(f"labels cannot be written in the format {target}, only as HTK")
    if not given.result_mlf and given.result_folder in ("*", "'*'"):
        raise UsageError("-l '*' makes the patterns of a master label file; name one with -i")
    will_write(given.result_mlf, MLF)
    will_write(given.name_list, NAMES)


def run(raw_call: Call) -> None:
    call = start(raw_call)
    given, config = call.options, call.config
    if given.summary:
        return show_commands(COMMANDS)
    check_call(call)
    script, *paths = call.arguments
    dictionary = read_dictionary(given.dictionary) if given.dictionary else None
    editor = LabelEditor(read_lines(script), script, dictionary, given.gap)
    finder = LabelFinder(given.mlfs, format=given.label_format, config=config)
    if given.monophones:
        finder.filter = finder.filter._replace(strip_contexts=True)
    octal = not config.boolean("NONUMESCAPES", False)
    names: dict[str, None] = {}
    edited = results(call, edit_files(paths, finder, editor), editor, names)
    if given.result_mlf:
        write_transcriptions(call, given.result_mlf, (result[1:] for result in edited))
    else:
        files: dict[str, Transcription] = {}
        sources: dict[str, str] = {}
        for file, path, transcription in edited:  # all first: a result may replace its own input
            if files.setdefault(path, transcription) != transcription:
                raise InputError(f"two transcriptions would be written to {path}; use -i")
            sources[path] = "" if file.entry else file.name
        will_write_each(((source, path) for path, source in sources.items()), TEXT, in_place=True)
        write_transcriptions(call, None, files.items())
    if given.name_list:
        write_names(given.name_list, names, octal)
    if editor.found:
        print("Find Totals:")
    for (left, centre, right), n_found in reversed(editor.found.values()):
        print(f"{n_found:5}  {left}-{centre}+{right}")
    return None


TOOL = Tool(
    "HLEd",
    "editScript labelFiles...",
    "Edit label files or master label files with a script.\n-Q lists the edit commands.",
    "HLEd -l '*' -d dict -i phones.mlf mkphones.led words.mlf",
    OPTIONS,
    run,
)
