"""HDMan: edit and merge pronunciation dictionaries."""

from __future__ import annotations

import os

from pyhmmk.edit.dictionaries.editor import COMMANDS, DictionaryEditor
from pyhmmk.edit.dictionaries.log import log_lines
from pyhmmk.edit.dictionaries.merging import merge, read_name_list, read_source
from pyhmmk.edit.missing_words import describe_missing
from pyhmmk.errors import listing, warn
from pyhmmk.files.guard import will_read, will_write
from pyhmmk.files.kinds import DICTIONARY_LOG, NAMES, TEXT
from pyhmmk.files.writing import renamed, write_bytes
from pyhmmk.formats.htk_text import encode, read_lines, write_lines

from .cli.edit_scripts import SUMMARY, show_commands, write_names
from .cli.options import Option, UsageError, count, whole
from .cli.standard import STANDARD, start
from .cli.tool import Call, Tool

OPTIONS = (
    Option("-a marks", "comment_marks", "characters that start comment lines", (str,), "#"),
    Option("-b phone", "boundary", "the word boundary symbol", (str,), "#"),
    Option("-e folder", "script_folder", "folder of the edit scripts", (str,)),
    Option(
        "-g file",
        "global_script",
        "the edit script to apply after merging (default: global.ded)",
        (str,),
    ),
    Option("-h n j", "headers", "skip n lines of the j-th source", (whole, count), repeat=True),
    Option("-i", "outputs", "write output symbols"),
    Option("-j", "probabilities", "write pronunciation probabilities"),
    Option("-l file", "log", "write statistics and the missing words", (str,)),
    Option("-m", "from_all", "take a word from all sources, not only the first that has it"),
    Option("-n file", "phone_list", "list the phones that are used", (str,)),
    Option("-o", "no_dictionary", "do not write the dictionary"),
    Option("-p file", "known_phones", "list these phones separately in the log", (str,)),
    Option("-t", "tags", "end each line with its source"),
    Option("-w file", "word_list", "keep only the words of this list", (str,)),
    SUMMARY,
    *STANDARD,
)


def run(raw_call: Call) -> None:
    call = start(raw_call, inputs=slice(1, None))
    given = call.options
    if given.summary:
        return show_commands(COMMANDS)
    if len(call.arguments) < 2:
        raise UsageError("a dictionary to write and at least one source are needed")
    target, *paths = call.arguments
    headers = {position - 1: n_lines for n_lines, position in given.headers}
    if max(headers, default=0) >= len(paths):
        raise UsageError(f"-h names source {max(headers) + 1}, but there are only {len(paths)}")
    scripts = [renamed(f"{path}.ded", given.script_folder) for path in paths]
    global_script = renamed(given.global_script or "global.ded", given.script_folder)
    if given.global_script and not os.path.exists(global_script):
        global_script = given.global_script
    will_read([*scripts, global_script])
    will_write(None if given.no_dictionary else target, TEXT)
    will_write(given.phone_list, NAMES)
    will_write(given.log, DICTIONARY_LOG)

    def editor(script: str, is_needed: bool = False) -> DictionaryEditor:
        lines = read_lines(script) if is_needed or os.path.exists(script) else []
        return DictionaryEditor(lines, script, given.boundary)

    global_editor = editor(global_script, bool(given.global_script))
    words = read_name_list(given.word_list) if given.word_list else None
    known_phones = read_name_list(given.known_phones) if given.known_phones else {}
    call.report(f"Output dictionary {target} opened ")
    sources = []
    for index, (path, script) in enumerate(zip(paths, scripts, strict=True)):
        marks, n_skipped = given.comment_marks, headers.get(index, 0)
        sources.append(
            read_source(path, editor(script), marks, n_skipped, raw=global_editor.is_raw)
        )
        call.report(f"Source dictionary {path} opened ")
    merged = merge(sources, global_editor, words, from_all=given.from_all)
    octal = not call.config.boolean("NONUMESCAPES", False)
    if not given.no_dictionary:
        text = merged.text(
            outputs=given.outputs, probabilities=given.probabilities, tags=given.tags, octal=octal
        )
        write_bytes(target, encode(text))
    if given.phone_list:
        phones, left_out = merged.phone_list()
        write_names(given.phone_list, phones, octal)
        if left_out:
            warn(
                f"as in HTK, {given.phone_list} lacks {listing(left_out)}, which the dictionary "
                "also uses without contexts; add the monophones to make a full model list"
            )
    if given.log:
        notes = [f"WARNING: no script file {path}" for path in scripts if not os.path.exists(path)]
        write_lines(given.log, [*notes, *log_lines(target, merged, sources, known_phones)])
    if words and merged.missing:
        places = {word: f"{given.word_list}, line {words[word]}" for word in merged.missing}
        known = dict.fromkeys(word for source in sources for word in source.entries.words)
        warn(f"no source has {len(places)} of the words:{describe_missing(places, known)}")
    call.report(
        f"Dictionary {target} created - {merged.n_required} words processed, "
        f"{len(merged.missing)} missing"
    )
    return None


TOOL = Tool(
    "HDMan",
    "newDictionary sources...",
    "Merge pronunciation dictionaries, and edit them with scripts.\n"
    "The sources need not be sorted. -Q lists the edit commands.",
    "HDMan -m -w words -n phones -l log dict cmudict extra.dic",
    OPTIONS,
    run,
)
