"""Choosing how data files are loaded: by the config, or by the models' own front end."""

from __future__ import annotations

import os
from collections.abc import Sequence

from pyhmmk.features.loader import FeatureLoader, Loader
from pyhmmk.formats.script import ScriptEntry
from pyhmmk.model.model_set import ModelSet

from .model_options import stored_system
from .standard import HtkCall


def loader_for(call: HtkCall, models: ModelSet, entries: Sequence[ScriptEntry]) -> Loader:
    if not (system := stored_system(call, models)):
        return FeatureLoader(call.config, models.input_transform)
    return system._replace(scorer=None).loader(speakers_by_folder(entries))


def speakers_by_folder(entries: Sequence[ScriptEntry]) -> dict[str, str]:
    return {entry.path: os.path.dirname(entry.logical) for entry in entries}
