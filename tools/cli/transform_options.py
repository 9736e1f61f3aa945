"""HTK's options and variables for transforms, which HERest and HVite share."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from pyhmmk.files.guard import will_write
from pyhmmk.files.kinds import TRANSFORMS
from pyhmmk.files.writing import file_named, together, write_bytes
from pyhmmk.formats.config import Config
from pyhmmk.formats.models.transforms import TransformWriter
from pyhmmk.formats.script import ScriptEntry
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.transforms import Definition

from .model_options import saves_binary
from .options import Option
from .standard import HtkCall

# Most runs adapt nothing, and must start quickly.
if TYPE_CHECKING:
    from pyhmmk.adapt.classes import Classes
    from pyhmmk.adapt.estimation import Method
    from pyhmmk.adapt.passes import Setting
    from pyhmmk.adapt.store import Naming, TransformStore

MOST_SWEEPS = 10_000
SPEAKER_KINDS = ("MLLRMEAN", "CMLLR", "MLLRCOV")


def _place(flag: str, name: str, help: str, repeat: bool = False) -> Option:
    return Option(f"{flag} folder [ext]", name, help, (str, str), repeat=repeat, n_optional=1)


TRANSFORM_FOLDERS = _place(
    "-J", "input_places", "look here for transforms, base classes and regression trees", repeat=True
)
TRANSFORM_OPTIONS = (
    Option(
        "-h mask",
        "speaker_mask",
        "a pattern whose % signs mark the speaker in a file's name",
        (str,),
        "*.%%%",
    ),
    TRANSFORM_FOLDERS,
    _place("-E", "parent_place", "use the speakers' transforms in this folder as parents"),
    _place("-K", "output_place", "save the new transforms here"),
)


def transform_store(call: HtkCall, models: ModelSet) -> TransformStore:
    from pyhmmk.adapt.store import TransformStore

    given = call.options
    places = filter(None, [*given.input_places, given.parent_place])
    beside = map(os.path.dirname, models.sources)
    return TransformStore(models, [*(folder for folder, _ in places), *beside])


def with_parent(call: HtkCall, models: ModelSet) -> ModelSet:
    return transform_store(call, models).models if models.parent_transform else models


def has_aligner(call: HtkCall) -> bool:
    """Whether a second set of models aligns the data."""
    return "ALIGNMODELMMF" in call.config or "ALIGNHMMLIST" in call.config


def output_naming(call: HtkCall) -> Naming:
    from pyhmmk.adapt.store import Naming

    return Naming(call.options.speaker_mask, (call.options.output_place or (None, None))[1])


def given_transforms(
    call: HtkCall, store: TransformStore, entries: Sequence[ScriptEntry]
) -> Setting:
    """Those of -J, if they are to be applied, and of -E."""
    from pyhmmk.adapt.passes import Setting
    from pyhmmk.adapt.store import Naming

    given, setting = call.options, Setting(store=store)
    mask = call.config.text("INXFORMMASK", given.speaker_mask)
    if given.applies_transforms:
        extensions = [None, *filter(None, (extension for _, extension in given.input_places))]
        setting = setting._replace(input=Naming(mask, extensions[-1]))
    if given.parent_place:
        parent_mask = call.config.text("PAXFORMMASK", given.speaker_mask)
        setting = setting._replace(parent=Naming(parent_mask, given.parent_place[1]))
    store.check([name for entry in entries for name in setting.names(entry) if name])
    return setting


def configured_method(config: Config, kinds: Sequence[str] = SPEAKER_KINDS) -> Method:
    from pyhmmk.adapt.estimation import Method

    if (kind := config.text("TRANSKIND", kinds[0]).upper()) not in kinds:
        raise config.invalid("TRANSKIND", f"{' or '.join(kinds)} here")
    found = re.fullmatch(
        r"(?i)\s*(?:IntVec\s+(\d{1,5}))?((?:\s*\b[1-9]\d{0,4}\b)*)\s*", config.text("BLOCKSIZE", "")
    )
    blocks = tuple(map(int, found[2].split())) if found else ()
    if not found or len(blocks) != int(found[1] or len(blocks)):
        raise config.invalid("BLOCKSIZE", 'a count and so many sizes, such as "IntVec 3 13 13 13"')
    return Method(
        kind,
        blocks,
        config.boolean("USEBIAS", True),
        max(config.real("SPLITTHRESH", 1000.0), 0),
        iteration_count(config, "MAXXFORMITER"),
        config.boolean("MLLRDIAGCOV", False),
    )


def iteration_count(config: Config, name: str) -> int:
    if not 1 <= (value := config.integer(name, 10)) <= MOST_SWEEPS:
        raise config.invalid(name, f"from 1 to {MOST_SWEEPS:,}")
    return value


def configured_classes(config: Config, store: TransformStore) -> Classes:
    usual = "TREE" if "REGTREE" in config and "BASECLASS" not in config else "BASE"
    if (choice := config.text("ADAPTKIND", usual).upper()) == "BASE":
        return store.classes(config.text("BASECLASS", "global"))
    if choice != "TREE" or "REGTREE" not in config:
        raise config.invalid("ADAPTKIND", "BASE, or TREE with a REGTREE")
    return store.tree(config.text("REGTREE", ""))


def transform_path(call: HtkCall, name: str) -> str:
    """Unless KEEPXFORMDISTINCT = F puts all in one file, each has its own."""
    if not call.config.boolean("KEEPXFORMDISTINCT", True):
        name = (
            given if isinstance(given := getattr(call.options, "joint_file", None), str) else "TMF"
        )
    return file_named((call.options.output_place or ("",))[0], name)


def will_write_transforms(call: HtkCall, names: Iterable[str]) -> None:
    for path in dict.fromkeys(transform_path(call, name) for name in dict.fromkeys(names)):
        will_write(path, TRANSFORMS)


def write_transforms(call: HtkCall, transforms: Mapping[str, Definition], type: str = "a") -> None:
    files: dict[str, dict[tuple[str, str], Definition]] = {}
    for name, transform in transforms.items():
        files.setdefault(transform_path(call, name), {})[type, name] = transform
    with together():
        for path, definitions in files.items():
            write_bytes(path, TransformWriter(saves_binary(call)).file(definitions))
