"""pyhmmk convert: features and models between HTK's, Kaldi's and NumPy's files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from zipfile import ZipFile, is_zipfile

from pyhmmk.errors import InputError
from pyhmmk.files.guard import check_folder, will_read, will_write, will_write_each
from pyhmmk.files.kinds import ARK, FEATURES, MODELS, NPY, NPZ, SCRIPT
from pyhmmk.files.reading import open_input, plain_suffix
from pyhmmk.files.writing import file_named
from pyhmmk.formats.arrays.kaldi import LOCATION, write_archive
from pyhmmk.formats.arrays.matrices import (
    NOTE,
    Named,
    read_matrices,
    script_format,
    write_folder,
    write_matrices,
)
from pyhmmk.formats.htk_text import read_lines
from pyhmmk.formats.labels import UNITS_PER_SECOND
from pyhmmk.formats.models.files import load_models, write_models
from pyhmmk.formats.models.npz import HEADER, holds_models, read_npz_models, write_npz_models
from pyhmmk.formats.script import parse_entry, read_script
from pyhmmk.model.kinds import ParameterKind

from .cli.options import Option, UsageError, one_of, real, refuse_given
from .cli.tool import Call, Tool

KINDS = {"htk": FEATURES, "npy": NPY, "npz": NPZ, "ark": ARK}
TARGETS = tuple(KINDS)
SOURCES = (*TARGETS, "htk-script", "kaldi-script", "models")
TABLES = {"csv", "tsv", "xlsx"}
MODEL_START = re.compile(rb"(\xef\xbb\xbf)?\s*(~[a-z]|<[a-z]{3})", re.IGNORECASE)
OPTIONS = (
    Option("--from format", "source", f"IN's format: {', '.join(SOURCES)}", (one_of(*SOURCES),)),
    Option("--to format", "target", f"OUT's format: {', '.join(TARGETS)}", (one_of(*TARGETS),)),
    Option("--script file", "script", "also list the output in a script file", (str,)),
    Option("--text", "text", "write a text .ark"),
    Option("--kind kind", "kind", "the parameter kind (default: that of IN, or USER)", (str,)),
    Option(
        "--period seconds", "period", "the frame period (default: that of IN, or 0.01)",
        (lambda text: real(text, 1e-7, 200),),
    ),
    Option("-H file", "macros", "load these macros before IN's models", (str,), repeat=True),
    Option("-B", "binary", "write HTK models in binary"),
)  # fmt: skip


def run(call: Call) -> None:
    if len(call.arguments) != 2:
        raise UsageError("name one input and one output")
    source, target = call.arguments
    will_read([source, *call.options.macros])
    if _extension(target) == "scp":
        raise UsageError(f"write the features to an .ark or a folder/, with --script {target}")
    if os.path.isdir(source):
        raise UsageError(f"{source} is a folder; name a model file, or a script of feature files")
    if not call.options.target and {_extension(source), _extension(target)} & TABLES:
        raise UsageError("tables are not converted here; `pyhmmk features` reads them")
    source_format = call.options.source or _format_of(source)
    by_name = _extension(target) if _extension(target) in TARGETS else "htk"
    target_format = call.options.target or by_name
    has_models = source_format == "models" or (source_format == "npz" and holds_models(source))
    if target_format == "npz":
        _check_earlier_archive(target, has_models)
    if has_models:
        _convert_models(call, source_format, target_format)
    else:
        _convert_features(call, source_format, target_format)


def _check_earlier_archive(path: str, has_models: bool) -> None:
    """An .npz may hold anything, so its first bytes do not show that it is one of ours."""
    if not os.path.isfile(path) or not is_zipfile(path):
        return
    with ZipFile(path) as archive:
        has_features = all(NOTE.fullmatch(entry.comment) for entry in archive.infolist())
        if not (f"{HEADER}.npy" in archive.namelist() if has_models else has_features):
            raise InputError(f"{path} holds other arrays, which would be lost; name another file")


def _convert_models(call: Call, source_format: str, target_format: str) -> None:
    source, target = call.arguments
    if target_format not in ("htk", "npz") or _is_folder(target):
        raise UsageError("models can be written only as one HTK file or an .npz")
    _allow(call, macros=source_format == "models", binary=target_format == "htk")
    will_write(target, NPZ if target_format == "npz" else MODELS)
    if source_format == "npz":
        models = read_npz_models(source)
    else:
        models = load_models([*call.options.macros, source], prototype=True)
    if target_format == "npz":
        write_npz_models(target, models)
    else:
        write_models(target, models, binary=call.options.binary)


def _convert_features(call: Call, source_format: str, target_format: str) -> None:
    given, (source, target) = call.options, call.arguments
    is_ark, is_folder = target_format == "ark", _is_folder(target)
    if is_folder and target_format not in ("htk", "npy"):
        raise UsageError("a folder takes htk or npy files")
    has_header = target_format in ("htk", "npz")
    _allow(call, script=is_ark or is_folder, text=is_ark, kind=has_header, period=has_header)
    kind = ParameterKind.parse(given.kind) if given.kind else None
    if kind and kind != kind.without("CK"):
        raise UsageError("--kind cannot have _C or _K; compress the result with HCopy")
    period = round(given.period * UNITS_PER_SECOND) if given.period else None
    will_read(_listed_files(source, source_format))
    will_write(given.script, SCRIPT)
    items = read_matrices(source, source_format, kind, period)
    if is_folder:
        items = _guarded(items, target, target_format)
    else:
        will_write(target, KINDS[target_format])
    if is_ark:
        matrices = ((key, features.frames) for key, features in items)
        write_archive(target, matrices, given.script, text=given.text)
    elif is_folder:
        write_folder(target, target_format, items, given.script)
    else:
        write_matrices(target, target_format, items)


def _listed_files(source: str, format: str) -> Iterator[str]:
    if format == "htk-script":
        yield from (parse_entry(word).path for word in read_script(source))
    elif format == "kaldi-script":
        lines = (line.strip().split(None, 1) for line in read_lines(source))
        yield from (found[1] for w in lines if w and (found := LOCATION.fullmatch(w[-1])))


def _guarded(items: Iterable[Named], folder: str, format: str) -> Iterator[Named]:
    """An archive's keys are known only as it is read."""
    check_folder(folder)
    for key, features in items:
        will_write_each([(key, f"{file_named(folder, key)}.{format}")], KINDS[format])
        yield key, features


def _allow(call: Call, **applies: bool) -> None:
    others = [option for option in OPTIONS[2:] if not applies.get(option.name)]
    refuse_given(call.options, others, "to this conversion")


def _extension(path: str) -> str:
    return plain_suffix(path)[1:]


def _is_folder(path: str) -> bool:
    return path.endswith(("/", os.sep)) or os.path.isdir(path)


def _format_of(path: str) -> str:
    if (extension := _extension(path)) in ("npy", "npz", "ark"):
        return extension
    if extension == "scp":
        return script_format(path)
    with open_input(path) as stream:
        return "models" if MODEL_START.match(stream.read(4096)) else "htk"


TOOL = Tool(
    "pyhmmk convert",
    "IN OUT",
    "Convert features between HTK, Kaldi and NumPy files, or models between HTK and .npz.\n"
    "Extensions give the formats. An OUT that ends in / gets a file for each entry.",
    "pyhmmk convert --kind MFCC --script train.scp feats.scp mfc/",
    OPTIONS,
    run,
)
