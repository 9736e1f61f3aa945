"""HHEd: edit a model set with a script."""

from __future__ import annotations

import os
from contextlib import nullcontext

from pyhmmk.edit.models.cloning import without_aliases
from pyhmmk.edit.models.editor import Editor
from pyhmmk.edit.models.script import read_script
from pyhmmk.files.guard import will_write
from pyhmmk.files.kinds import CLASSES, TEXT
from pyhmmk.files.writing import file_named, together, write_bytes
from pyhmmk.formats.models.files import write_models
from pyhmmk.formats.models.transforms import TransformWriter

from .cli.model_options import (
    LOADING,
    SAVING,
    carry_front_end,
    load_listed_models,
    save,
    saves_binary,
    will_save,
    will_update_models,
)
from .cli.options import Option, UsageError
from .cli.standard import STANDARD, start
from .cli.tool import Call, Tool
from .cli.transform_options import TRANSFORM_FOLDERS

OPTIONS = (
    Option(
        "-o ext",
        "output_extension",
        "extension for edited models that are saved in separate files",
        (str,),
    ),
    Option("-w file", "output_file", "save everything in this one file", (str,)),
    Option("-z", "drops_aliases", "use only the physical models' names"),
    TRANSFORM_FOLDERS._replace(help="find an input transform here"),
    *LOADING,
    *SAVING,
    *STANDARD,
)
OUTPUT_ARGUMENTS = {"CO": slice(1), "MT": slice(1, 2), "ST": slice(1)}


def run(raw_call: Call) -> None:
    call = start(raw_call)
    given = call.options
    if len(call.arguments) != 2:
        raise UsageError("name the edit script, then the model list")
    script_path, list_path = call.arguments
    commands = read_script(script_path)
    output = given.output_file and os.path.join(given.output_folder or "", given.output_file)
    written = [
        path for c in commands for path in c.arguments[OUTPUT_ARGUMENTS.get(c.name, slice(0))]
    ]
    words = [word for command in commands for word in command.arguments if isinstance(word, str)]
    # A script may read a file and write it again, and CO may shorten the model list itself.
    reused = [path for path in written if words.count(path) > 1]
    for path in written:
        will_write(path, TEXT, source=path, updates=[list_path, *reused])
    models = load_listed_models(call, list_path)
    extension = given.output_extension or given.model_extension
    trees = {
        (type, name): file_named(given.output_folder or "", name)
        for command in commands
        if command.name == "RC"
        for type, name in (
            ("b", f"{command.arguments[1]}.base"),
            ("r", f"{command.arguments[1]}.tree"),
        )
    }
    for path in trees.values():
        will_write(path, CLASSES)
    # As in HTK, a script that only grows regression trees saves no models.
    saves = not trees or any(
        command.name not in ("LS", "RC", "TR", "RO", "SH") for command in commands
    )
    if output:
        will_update_models([output], models)
    elif saves:
        will_save(call, models, extension)
    if given.drops_aliases:
        models = without_aliases(models)
    call.report(f"HHEd\n {len(models.logical)}/{len(set(models.logical.values()))} Models Loaded")
    # The script's own files wait for the models, unless it may read one of them back.
    with nullcontext() if reused else together():
        models = (editor := Editor(models, call.config, print, call.trace)).run(commands)
        for key, definition in editor.regression.items():
            write_bytes(trees[key], TransformWriter().file({key: definition}))
        call.report("\nSaving new HMM files ...")
        if output:
            write_models(output, models, binary=saves_binary(call))
            carry_front_end(call, models, output)
        elif saves:
            will_save(call, models, extension)  # the edits may have added files
            save(call, models, extension)
    call.report("Edit Complete")


TOOL = Tool(
    "HHEd",
    "script hmmlist",
    "Edit models with a script: split mixtures, and clone, tie or cluster models.\n"
    "An empty script converts between text and binary files.",
    "HHEd -H hmm4/macros -H hmm4/hmmdefs -M hmm5 sil.hed monophones",
    OPTIONS,
    run,
    {"-Q": "a summary of the commands; see docs/hhed.md"},
)
