"""The options with which tools load and save models."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from pyhmmk.errors import InputError, warn
from pyhmmk.files.guard import will_write
from pyhmmk.files.kinds import MODELS, TEXT, other_kind
from pyhmmk.files.writing import together
from pyhmmk.formats.models.files import load_models, model_layout, read_model_list, save_models
from pyhmmk.formats.native.model_documents import describes
from pyhmmk.model.model_set import ModelSet

from .options import Option, letters, non_negative, real
from .standard import HtkCall

if TYPE_CHECKING:
    from pyhmmk.systems.folder import System


def model_file(path: str) -> str:
    return os.path.join(path, "hmmdefs") if os.path.isdir(path) else path


MODEL_FILES = Option(
    "-H file",
    "model_files",
    "load a model file, or the hmmdefs in a folder",
    (model_file,),
    repeat=True,
)
MODEL_FOLDER = Option("-d folder", "model_folder", "where to find models not loaded by -H", (str,))
MODEL_EXTENSION = Option("-x ext", "model_extension", "extension of those models' files", (str,))
OUTPUT_FOLDER = Option(
    "-M folder",
    "output_folder",
    "the folder to save in (default: the current one, but -H files are overwritten)",
    (str,),
)
BINARY = Option("-B", "binary", "save the models in binary form")


UPDATE_FLAGS = Option(
    "-u tmvw", "flags", "update transitions, means, variances, weights", (letters("tmvw"),), "tmvw"
)

HTK_FLOOR_OPTIONS = (
    Option(
        "-v f",
        "min_variance",
        "the variance floor, unless a varFloor macro is loaded",
        (non_negative,),
    ),
    Option("-w f", "min_weight", "the floor on mixture weights, in units of 1e-5", (non_negative,)),
)
TIED_BEAM = Option("-c f", "tied_beam", "ignored: HTK's beam for tied mixtures", (real,))
LOADING = (MODEL_FILES, MODEL_FOLDER, MODEL_EXTENSION)
SAVING = (OUTPUT_FOLDER, BINARY)


def load_listed_models(call: HtkCall, list_path: str) -> ModelSet:
    """For a tool that has -H, and perhaps -d and -x."""
    try:
        names = read_model_list(list_path)
    except InputError:
        if found := other_kind(list_path, (TEXT, MODELS)):
            raise InputError(
                f"{list_path} holds {found.name}, not a model list; is the list missing?"
            ) from None
        raise
    if not names:
        raise InputError(f"{list_path}: the model list is empty")
    return load_models(
        call.options.model_files,
        names,
        folder=getattr(call.options, MODEL_FOLDER.name, None),
        extension=getattr(call.options, MODEL_EXTENSION.name, None),
        transform_folders=[folder for folder, _ in getattr(call.options, "input_places", ())],
    )


def stored_system(call: HtkCall, models: ModelSet) -> System | None:
    """The models with all that lies beside them, if they came from a model folder."""
    if not describes(call.options.model_files):
        return None
    from pyhmmk.systems.folder import System

    return System.around(models, os.path.dirname(call.options.model_files[-1]), call.config)


def saves_binary(call: HtkCall) -> bool:
    return call.config.boolean("SAVEBINARY", False) or call.options.binary


def will_save(call: HtkCall, models: ModelSet, extension: str | None = None) -> list[str]:
    """The paths that `save` will write. As in HTK, they may be those that the models came from."""
    keep_distinct = call.config.boolean("KEEPDISTINCT", False)
    paths = list(model_layout(models, call.options.output_folder, extension, keep_distinct))
    will_update_models(paths, models)
    if system := _travelling(call, models, paths[-1]):
        system.will_save(os.path.dirname(paths[-1]) or os.curdir, has_models=False)
    return paths


def will_update_models(paths: Iterable[str], models: ModelSet) -> None:
    sources = {*models.sources, *(macro.source for macro in models.macros if macro.source)}
    by_real_path = {os.path.realpath(source): [source] for source in sources}
    for path in paths:
        if path in sources and not os.path.isfile(path):
            raise InputError(f"{path} is a pipe, so the models cannot be saved over it; give -M")
        will_write(path, MODELS, source=path, updates=by_real_path.get(os.path.realpath(path), ()))


def save(call: HtkCall, models: ModelSet, extension: str | None = None) -> list[str]:
    """Save as -M and -B ask, and return the paths."""
    folder, keep_distinct = call.options.output_folder, call.config.boolean("KEEPDISTINCT", False)
    with together():
        paths = save_models(
            models,
            folder,
            extension=extension,
            binary=saves_binary(call),
            keep_distinct=keep_distinct,
        )
        carry_front_end(call, models, paths[-1])
    return paths


def carry_front_end(call: HtkCall, models: ModelSet, saved: str) -> None:
    """From the folder that the models came from to that of the file `saved`."""
    if system := _travelling(call, models, saved):
        system.save(os.path.dirname(saved) or os.curdir, has_models=False)
    elif describes(call.options.model_files) and not describes([saved]):
        warn(f"{saved} lacks the models' own front end, which goes only with files named hmmdefs")


def _travelling(call: HtkCall, models: ModelSet, saved: str) -> System | None:
    """Without a scorer, which would not fit new models."""
    folder, name = os.path.split(os.path.realpath(saved))
    homes = {os.path.dirname(os.path.realpath(path)) for path in call.options.model_files}
    system = (
        stored_system(call, models) if name.startswith("hmmdefs") and folder not in homes else None
    )
    return system and system._replace(scorer=None)
