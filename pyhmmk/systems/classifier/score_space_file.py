"""A score space as one safetensors file. Its background HMM lies beside it, in HTK's format."""

from __future__ import annotations

from pyhmmk.features.filter_bank import FilterBank
from pyhmmk.features.views import Frames, View
from pyhmmk.formats.models.files import load_models
from pyhmmk.formats.native.records import from_json_data, to_json_data
from pyhmmk.formats.native.tensor_files import opened_tensors, write_tensors
from pyhmmk.systems.classifier.background import Background
from pyhmmk.systems.classifier.score_space import Block, ScoreSpace

FORMAT = "pyhmmk-score-space"


def write_score_space(path: str, space: ScoreSpace) -> None:
    tensors: dict[str, Frames] = {
        "mean": space.mean,
        "deviation": space.deviation,
        "biases": space.biases,
    }
    tensors["offset"] = space.background.offset
    for name, bank, weights in space.blocks:
        arrays = bank._asdict() | {"weights": weights}
        tensors |= {f"{name}.{field}": array for field, array in arrays.items()}
    marks = {
        "blocks": [block.name for block in space.blocks],
        "view": to_json_data(space.background.view),
    }
    write_tensors(path, FORMAT, marks, tensors)


def read_score_space(path: str, background_path: str, n_classes: int) -> ScoreSpace:
    models = load_models([background_path])
    with opened_tensors(path, FORMAT) as (marks, tensors):
        (view := from_json_data(View, marks["view"], "its view")).check()
        blocks = [
            Block(
                name,
                FilterBank(*(tensors[f"{name}.{x}"] for x in FilterBank._fields)),
                tensors[f"{name}.weights"],
            )
            for name in marks["blocks"]
        ]
        background = Background(models, view, tensors["offset"])
        space = ScoreSpace(
            tensors["mean"], tensors["deviation"], blocks, tensors["biases"], background
        )
        if space.scores([space.mean[None]], 1).shape != (1, n_classes):  # it tries every part
            raise ValueError("it has other classes")
        return space
