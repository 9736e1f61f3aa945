"""Loading a model set from its files and lists, and saving it, as HTK's tools do.

`ModelSet.sources` lists the macro files (-H). An HMM whose `Macro.source` is some other path was
read from a file of its own.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from numpy.typing import ArrayLike

from pyhmmk.errors import InputError, listing, suggestion
from pyhmmk.files.reading import plain_name
from pyhmmk.files.writing import PathLike, file_named, renamed, replacing, together, write_bytes
from pyhmmk.formats.htk_text import quote, read_lines, split_names, write_lines
from pyhmmk.formats.models.reader import ModelReader
from pyhmmk.formats.models.spelling import TextSpelling
from pyhmmk.formats.models.writer import ModelWriter
from pyhmmk.model.model_set import Macro, ModelSet

NEW_MACROS = "newMacros"


def read_model_list(path: PathLike) -> dict[str, str]:
    """The physical model's name for each logical name."""
    names: dict[str, str] = {}
    for number, line in enumerate(read_lines(path), 1):
        if not (words := split_names(line)):
            continue
        if len(words) > 2 or "" in words or words[0] in ("~o", "~h"):
            raise InputError(
                f"{path}, line {number}: expected a model's name, or a logical and a physical "
                "name; is this a model list?"
            )
        if names.setdefault(words[0], words[-1]) != words[-1]:
            raise InputError(
                f"{path}, line {number}: {words[0]} already stands for {names[words[0]]}"
            )
    return names


def write_model_list(path: PathLike, models: ModelSet) -> None:
    pairs = ((name, models.hmms[entry].name) for name, entry in models.logical.items())
    write_lines(path, [" ".join(map(quote, dict.fromkeys(pair))) for pair in pairs])


def load_models(
    files: Iterable[PathLike],
    names: Mapping[str, str] | None = None,
    *,
    folder: PathLike | None = None,
    extension: str | None = None,
    prototype: bool = False,
    transform_folders: Sequence[str] = (),
) -> ModelSet:
    """Read macro files (-H), then each listed model that they lack from folder/name.extension.

    `names` maps logical to physical names; None takes every HMM in the files. HMMs that are not
    listed stay in the set, though not in `logical`, so that saving loses nothing.
    """
    reader, sources = _read_macro_files(files, prototype)
    if names is None:
        if not sources:
            raise InputError("no model file was given; name one with -H")
        return replace(reader.finish(transform_folders), sources=tuple(sources))
    if not names:
        raise InputError("the model list is empty")
    own_files = {
        name: os.path.join(folder or "", _with_extension(name, extension))
        for name in names.values()
        if ("h", name) not in reader.defined
    }
    if missing := [name for name, path in own_files.items() if not os.path.isfile(path)]:
        raise _missing_models(missing, own_files[missing[0]], reader, sources)
    for name, path in own_files.items():
        if ("h", name) not in reader.defined:
            _read_own_file(reader, sources, path, name)
    return _finish(reader, sources, names, transform_folders)


def load_single_model(
    files: Iterable[PathLike], path: PathLike, *, prototype: bool = False
) -> ModelSet:
    """The model named like the file, less its folder and extension.

    It is taken from the macro files if they define it, and from `path` otherwise.
    """
    reader, sources = _read_macro_files(files, prototype)
    path = os.fspath(path)
    whole_name = os.path.basename(path)
    spellings = (path, whole_name, os.path.splitext(plain_name(whole_name))[0])
    name = next((name for name in spellings if ("h", name) in reader.defined), None)
    if name is None:
        if sources and not os.path.exists(path):
            raise _missing_models([spellings[-1]], path, reader, sources)
        name = _read_own_file(reader, sources, path, spellings[-1], whole_name)
    return _finish(reader, sources, {name: name})


def save_models(
    models: ModelSet,
    folder: PathLike | None = None,
    *,
    extension: str | None = None,
    binary: bool = False,
    keep_distinct: bool = True,
) -> list[str]:
    """Write the files of `model_layout`. Returns the paths, in the order in which to load them."""
    contents = model_layout(models, folder, extension, keep_distinct)
    writer = ModelWriter(models, binary=binary)
    with together():
        for number, (path, macros) in enumerate(contents.items(), 1):
            _write_pieces(path, writer.file(macros, is_last=number == len(contents)))
    return list(contents)


def model_layout(
    models: ModelSet, folder: PathLike | None, extension: str | None, keep_distinct: bool
) -> dict[str, list[Macro]]:
    """Each macro goes to a file named like its source, in `folder` or else over its macro file.

    New macros join the last macro file, or make one called newMacros. So do HMMs that are in no
    macro file, unless `keep_distinct` is set or the set has only one: then each has its own file,
    named after it, with `extension`.
    """
    folder = None if folder is None else os.fspath(folder)
    targets = {source: renamed(source, folder) for source in models.sources}
    last = targets[models.sources[-1]] if targets else renamed(NEW_MACROS, folder)
    contents: dict[str, list[Macro]] = {target: [] for target in (*targets.values(), last)}
    # Without a folder they go to the current one, as in HTK, which spares a prototype.
    own_files = {
        macro: file_named(folder or "", _with_extension(macro.name, extension))
        for macro in models.macros
        if macro.type == "h" and macro.source not in targets
        if keep_distinct or len(models.hmms) == 1
    }
    targets |= {macro.source: path for macro, path in own_files.items() if macro.source}
    for macro in models.macros:
        target = own_files.get(macro) or targets.get(macro.source, last)
        contents.setdefault(target, []).append(macro)
    if not models.sources and not contents[last]:
        del contents[last]
    return contents


def write_models(path: PathLike, models: ModelSet, *, binary: bool = False) -> None:
    """Write the whole set to one file."""
    _write_pieces(path, ModelWriter(models, binary=binary).file(models.macros))


def write_variance_floors(path: PathLike, floors: Sequence[ArrayLike]) -> None:
    """Write HCompV's vFloors: a macro varFloorN for each stream N, with no options."""
    pieces = []
    for stream, floor in enumerate(floors, 1):
        line = TextSpelling().numbers(floor)
        pieces.append(b"~v varFloor%d\n<Variance> %d\n%s" % (stream, len(line.split()), line))
    write_bytes(path, b"".join(pieces))


def _write_pieces(path: PathLike, pieces: list[bytes]) -> None:
    with replacing(path) as stream:
        stream.writelines(pieces)


def _with_extension(name: str, extension: str | None) -> str:
    return f"{name}.{extension}" if extension else name


def _read_macro_files(files: Iterable[PathLike], prototype: bool) -> tuple[ModelReader, list[str]]:
    reader = ModelReader(prototype=prototype)
    distinct: dict[str, str] = {}
    for path in files:
        distinct.setdefault(os.path.realpath(path), os.fspath(path))
    for source in distinct.values():
        reader.read(source)
    return reader, list(distinct.values())


def _read_own_file(reader: ModelReader, sources: list[str], path: str, *names: str) -> str:
    """Read a model's file, and return the one of these names that the model now has."""
    macros = reader.read(path, names)
    found = [macro.name for macro in macros if macro.type == "h"]
    if len(found) > 1:
        sources.append(path)  # it is really a macro file, and will be saved as one
    if name := next((name for name in names if name in found), None):
        return name
    if not found:
        raise InputError(f"{path}: the file defines no HMM")
    raise InputError(
        f"{path}: the file defines {listing(found)}, but not {names[0]}; "
        "load it with -H and name one of its models"
    )


def _missing_models(
    missing: list[str], first_path: str, reader: ModelReader, sources: list[str]
) -> InputError:
    one = len(missing) == 1
    subject = f"the model {missing[0]} is" if one else f"the models {listing(missing)} are"
    no_file = f"there is no file {first_path}" + ("" if one else " (nor one for the others)")
    if not sources:
        return InputError(f"{subject} not loaded with -H, and {no_file}")
    hint = suggestion(missing[0], (name for type, name in reader.defined if type == "h"))
    return InputError(f"{subject} not defined in {listing(sources)}{hint}, and {no_file}")


def _finish(
    reader: ModelReader, sources: list[str], names: Mapping[str, str], folders: Sequence[str] = ()
) -> ModelSet:
    logical = {name: reader.defined["h", physical].entry for name, physical in names.items()}
    return replace(reader.finish(folders), logical=logical, sources=tuple(sources))
