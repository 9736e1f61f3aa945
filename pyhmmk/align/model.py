"""An aligner's model folder: one that we saved, or someone else's HTK models and config."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

from pyhmmk.align.front_ends import HIGHEST_HZ, HtkFrontEnd, OwnFrontEnd
from pyhmmk.align.search import RULES
from pyhmmk.errors import InputError, warn
from pyhmmk.features.loader import FeatureLoader
from pyhmmk.files.guard import will_fill
from pyhmmk.files.writing import together
from pyhmmk.formats.config import read_config
from pyhmmk.formats.models.files import load_models, read_model_list, write_model_list, write_models
from pyhmmk.formats.native.documents import read_document, write_document
from pyhmmk.formats.trees import Forest, read_trees, write_trees
from pyhmmk.graph.contexts import ContextRules
from pyhmmk.model.model_set import ModelSet

DOCUMENT, FORMAT, VERSION = "aligner.json", "pyhmmk-aligner", 1
MODEL_FILES = ("macros", "vFloors", "hmmdefs")
MODEL_LISTS = ("tiedlist", "hmmlist")
CONFIGS = ("wav_config", "config")  # read in this order: the last says what the models take


def will_save_aligner(folder: str) -> None:
    will_fill(folder, ("hmmdefs", "hmmlist", "trees"), DOCUMENT, FORMAT)


class AlignmentModel(NamedTuple):
    models: ModelSet
    front_end: OwnFrontEnd | HtkFrontEnd
    rules: ContextRules = RULES
    trees: Forest | None = None

    @together()
    def save(self, folder: str) -> None:
        if not isinstance(self.front_end, OwnFrontEnd):
            raise ValueError("only a model trained here is saved")
        write_models(os.path.join(folder, "hmmdefs"), self.models)
        write_model_list(os.path.join(folder, "hmmlist"), self.models)
        if self.trees:
            write_trees(os.path.join(folder, "trees"), self.trees)
        fields = {"high_hz": self.front_end.high_hz, "has_trees": bool(self.trees)}
        write_document(os.path.join(folder, DOCUMENT), FORMAT, VERSION, fields)

    @classmethod
    def load(
        cls, folder: str, configs: Sequence[str] = (), rate_hz: float | None = None
    ) -> AlignmentModel:
        def present(names: Sequence[str]) -> list[str]:
            return [path for name in names if os.path.isfile(path := os.path.join(folder, name))]

        if not present(["hmmdefs"]) and os.path.isfile(os.path.join(folder, "model", DOCUMENT)):
            folder = os.path.join(folder, "model")  # an earlier run's whole output
        if not present(["hmmdefs"]):
            raise InputError(f"{folder} has no file hmmdefs; name the folder that holds the models")
        lists = present(MODEL_LISTS)
        models = load_models(present(MODEL_FILES), read_model_list(lists[0]) if lists else None)
        if documents := present([DOCUMENT]):
            if configs or rate_hz:
                raise InputError(
                    f"{folder} has its own front end; leave out the config and the rate"
                )
            fields = read_document(documents[0], FORMAT, VERSION)
            high_hz = fields.get("high_hz")
            if not isinstance(high_hz, float | int) or not 100 < high_hz <= HIGHEST_HZ:
                raise InputError(f"{documents[0]} is damaged: high_hz is {high_hz!r}")
            trees = read_trees(os.path.join(folder, "trees")) if fields.get("has_trees") else None
            return cls(models, OwnFrontEnd(high_hz), RULES, trees)

        if not (configs := configs or present(CONFIGS)):
            raise InputError(f"{folder} has no file config; name the models' HTK config")
        config = read_config(configs, tool="HVite")
        rules = ContextRules.from_config(config)
        rules = rules._replace(force=config.boolean("FORCECXTEXP", True))
        if not rate_hz and (period_100ns := config.real("SOURCERATE", 0.0)):
            rate_hz = round(1e7 / period_100ns)
        if not rate_hz:
            warn("the config does not give the models' sample rate, so recordings keep their own")
        # Whatever the config was for, here it must lead from audio to the models' kind.
        config = config.overridden(
            SOURCEKIND="WAVEFORM", SOURCEFORMAT="WAV", TARGETKIND=str(models.kind)
        )
        return cls(models, HtkFrontEnd(FeatureLoader(config), rate_hz), rules)
