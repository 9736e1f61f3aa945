"""Finding transforms and their classes by name, as HTK's -J, -E and -h do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from pyhmmk.adapt.applying import adapted, check_adaptable
from pyhmmk.adapt.classes import Classes
from pyhmmk.errors import InputError, blaming
from pyhmmk.formats.masks import mask_capture
from pyhmmk.formats.models.reader import definition_path, find_definition
from pyhmmk.formats.models.transforms import DEEPEST_CASCADE
from pyhmmk.formats.script import ScriptEntry
from pyhmmk.graph.engine import Engine
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.transforms import Transform
from pyhmmk.parallel.pickling import PickledAsArguments

KEPT_SPEAKERS = 4


class Naming(NamedTuple):
    """A file's transform is called SPEAKER.EXTENSION."""

    mask: str
    extension: str | None = None

    def of(self, entry: ScriptEntry) -> str:
        # So that */ also fits a name with no folder.
        name = entry.logical
        speaker = mask_capture(self.mask, name) or mask_capture(self.mask, f"/{name}")
        if not speaker:
            raise InputError(f"{entry.logical} does not fit the speaker mask {self.mask}; check -h")
        return f"{speaker}.{self.extension}" if self.extension else speaker


class TransformStore(PickledAsArguments):
    """Macros come from the models' own files, or from files named after them in these folders."""

    def __init__(self, models: ModelSet, folders: Sequence[str]) -> None:
        check_adaptable(models)
        self.models, self.folders, self._classes = models, folders, dict[str, Classes]()
        if (parent := models.parent_transform) and not models.maps:
            transform = self._find("a", parent)
            self.models = _with_floor(self.applied(transform), transform)

    def check(self, names: Sequence[str]) -> None:
        """Read the transforms now, so that a fault does not wait for its speaker's turn."""
        for name in dict.fromkeys(names):
            self._levels(name)

    def classes(self, name: str) -> Classes:
        if name not in self._classes:
            is_loaded = ("b", name) in self.models.transform_macros
            if name == "global" and not (is_loaded or definition_path(name, self.folders)):
                return Classes.single(self.models)
            self._classes[name] = Classes.of(name, self._find("b", name), self.models)
        return self._classes[name]

    def tree(self, name: str) -> Classes:
        tree = self._find("r", name)
        classes = self.classes(tree.classes)
        leaves = sorted(base for bases in tree.leaves.values() for base in bases)
        if leaves != list(range(classes.n_classes)):
            raise InputError(f'the leaves of ~r "{name}" are not the classes of {tree.classes}')
        return classes._replace(tree=tree)

    def applied(self, transform: Transform | str | None) -> ModelSet:
        """The models under this transform and its parents."""
        models = self.models
        for level, classes in reversed(self._levels(transform)):
            with blaming(transform if isinstance(transform, str) else level.kind):
                models = adapted(models, level, classes.of_gaussian)
        return models

    def _levels(self, transform: Transform | str | None) -> list[tuple[Transform, Classes]]:
        levels: list[tuple[Transform, Classes]] = []
        while transform and transform != self.models.parent_transform:
            level: Transform = (
                self._find("a", transform) if isinstance(transform, str) else transform
            )
            if len(levels) > DEEPEST_CASCADE:
                raise InputError(f"the parents of the transform {transform} go round in a circle")
            if (classes := self.classes(level.classes)).n_classes != level.n_classes:
                raise InputError(
                    f"a transform has {level.n_classes} classes, but its {level.classes} has "
                    f"{classes.n_classes}; was it made for another tree?"
                )
            levels.append((level, classes))
            transform = level.parent
        return levels

    def _find(self, type: str, name: str) -> Any:
        macros = self.models.transform_macros
        return macros.get((type, name)) or find_definition(type, name, self.folders)


class SpeakerEngines(PickledAsArguments):
    """Each file's engine, under its speaker's transform. Threads may share one."""

    def __init__(self, store: TransformStore, naming: Naming, engine: Engine) -> None:
        self.naming = naming
        self._made = lru_cache(KEPT_SPEAKERS)(
            lambda name: engine.with_gaussians(store.applied(name))
        )

    def __call__(self, entry: ScriptEntry) -> Engine:
        return self._made(self.naming.of(entry))


def _with_floor(models: ModelSet, semi_tied: Transform) -> ModelSet:
    """A semi-tied transform holds the variance floor of its own space."""
    floors = [linear.floor for linear in semi_tied.linears if linear.floor is not None]
    if not floors or not (macro := models.macro("v", "varFloor1")):
        return models
    variances = models.variances.copy()
    variances[macro.entry] = np.min(floors, axis=0)
    return replace(models, variances=variances)
