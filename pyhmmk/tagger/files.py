"""A tagger as one safetensors file. docs/tagging.md describes it."""

from __future__ import annotations

import json

import numpy as np

from pyhmmk.files.writing import PathLike
from pyhmmk.formats.native.tensor_files import Tensors, opened_tensors, write_tensors
from pyhmmk.kernels.checks import require
from pyhmmk.kernels.tagging import Tokens
from pyhmmk.tagger.encoders import ENCODERS
from pyhmmk.tagger.model import Kernel, Tagger
from pyhmmk.tagger.training import MOST_STATES

FORMAT = "pyhmmk-tagger"
PARTS = ("starts", "ids", "values")


def write_tagger(path: PathLike, tagger: Tagger) -> None:
    fields, arrays = tagger.encoder.state()
    description = {
        "tags": tagger.tags,
        "source": tagger.source,
        "has_numbers": tagger.has_numbers,
        "scale": tagger.scale,
        "kernel": tagger.kernel and tagger.kernel._asdict(),
        "encoder": {"kind": tagger.encoder.kind, **fields},
    }
    tensors = {f"encoder.{name}": array for name, array in arrays.items()}
    # As a tensor, because a vocabulary may be larger than a safetensors header can be.
    tensors["description"] = np.frombuffer(json.dumps(description).encode(), np.uint8)
    tensors["transitions"] = tagger.transitions
    for name, rows in (("weights", tagger.weights), ("support", tagger.support)):
        for part, array in zip(PARTS, rows.arrays() if rows else (), strict=False):
            if array is not None:
                tensors[f"{name}.{part}"] = array
    write_tensors(path, FORMAT, {}, tensors)


def read_tagger(path: PathLike) -> Tagger:
    with opened_tensors(path, FORMAT) as (_, tensors):
        return _tagger(tensors)


def _tagger(tensors: Tensors) -> Tagger:
    description = json.loads(tensors["description"].tobytes())
    fields, tags = description["encoder"], [str(tag) for tag in description["tags"]]
    for name, array in tensors.items():
        if name.startswith("encoder."):
            fields[name.removeprefix("encoder.")] = array
    encoder = ENCODERS[fields.pop("kind")](**fields)
    n_features = encoder.encode([]).n_features

    def rows(name: str, width: int) -> Tokens:
        starts, ids = tensors[f"{name}.starts"], tensors[f"{name}.ids"]
        return Tokens(starts, ids, tensors.get(f"{name}.values"), width)

    kernel = support = None
    if given := description["kernel"]:
        numbers = int(given["degree"]), float(given["gamma"]), float(given["coef0"])
        kernel, support = Kernel(given["name"], *numbers), rows("support", n_features)
    weights, transitions = rows("weights", len(tags)), tensors["transitions"]
    scale = float(description.get("scale", 1))
    require(
        0 < len(tags) <= MOST_STATES
        and 0 < scale < np.inf
        and "weights.values" in tensors
        and weights.n_tokens == (support.n_tokens if support else n_features)
        and transitions.shape == (len(tags) + 1,) * 2,
        "its parts do not fit together",
    )
    source, has_numbers = str(description["source"]), bool(description["has_numbers"])
    return Tagger(encoder, tags, transitions, weights, kernel, support, source, has_numbers, scale)
