"""The document that describes a model folder, and the two older ones that it replaces."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from pyhmmk.errors import InputError
from pyhmmk.files.writing import PathLike

DOCUMENT, FORMAT, VERSION = "pyhmmk-model.json", "pyhmmk-model", 1
CLASSIFIER, ALIGNER = "classifier.json", "aligner.json"
FORMATS = {DOCUMENT: FORMAT, CLASSIFIER: "pyhmmk-classifier", ALIGNER: "pyhmmk-aligner"}
MODELS, MODEL_LIST, TREES = "hmmdefs", "hmmlist", "trees"
DICTIONARY, SCORER = "dict", "scorer.safetensors"
ML_MODELS, CENTRED_MODELS = "hmmdefs.ml", "hmmdefs.centred"
SAT_MODELS, NGRAM = "hmmdefs.sat", "lm.arpa"
SCORE_SPACE, BACKGROUND = "score-space.safetensors", "background.hmm"


def document_in(folder: PathLike) -> str | None:
    """The name of the folder's document, if it is a model folder of ours."""
    return next((name for name in FORMATS if os.path.isfile(os.path.join(folder, name))), None)


def describes(model_files: Sequence[str]) -> bool:
    """Whether a document beside the last of these files describes it."""
    folder, name = os.path.split(model_files[-1]) if model_files else ("", "")
    return name.startswith(MODELS) and document_in(folder) is not None


def read_model_document(folder: PathLike) -> dict[str, Any]:
    """In today's form, whichever was written. A folder with no document has no fields."""
    from pyhmmk.formats.native.documents import read_document

    if not (name := document_in(folder)):
        return {}
    fields = read_document(path := os.path.join(folder, name), FORMATS[name], VERSION)
    files = [name, MODELS, MODEL_LIST]
    if name == ALIGNER:
        files += [TREES] * bool(fields.get("has_trees"))
        config = {"FORCECXTEXP": "T"}
        return {"files": files, "config": config, "adds_pauses": True, "high_hz": 0} | fields
    if name == CLASSIFIER:
        models = [MODELS, CENTRED_MODELS, *[ML_MODELS] * bool(fields.get("has_ml_models"))]
        files += [*models, *(f"{file}.priors" for file in models)]
        classifier = fields | {"ml_is_centred": True}
        return {"files": files, "front_end": fields.get("front_end"), "classifier": classifier}
    listed = fields.get("files")
    if not isinstance(listed, list) or not all(x == os.path.basename(str(x)) for x in listed):
        raise InputError(f"{path} is damaged: it does not list the files of its folder")
    return fields
