"""A model set as .npz: its pools as they are, so that ties, macros and streams survive."""

from __future__ import annotations

import json
import os
import tempfile
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyhmmk.errors import InputError
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.arrays.numpy_files import Member, read_npz, write_npz
from pyhmmk.formats.models.files import load_models, write_models
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.model_set import ABSENT, Hmm, Macro, ModelSet

HEADER, VERSION = "pyhmmk_models", 1
# Each array's type and number of axes.
ARRAYS: dict[str, tuple[Any, int]] = {
    "means": (np.float32, 2), "mean_widths": (np.int32, 1),
    "variances": (np.float32, 2), "variance_widths": (np.int32, 1),
    "precisions": (np.float32, 3), "precision_widths": (np.int32, 1),
    "gaussian_mean": (np.int32, 1), "gaussian_variance": (np.int32, 1),
    "gaussian_precision": (np.int32, 1), "component_gaussian": (np.int32, 1),
    "component_weight": (np.float64, 1), "mixture_start": (np.int32, 1),
    "stream_weights": (np.float32, 2), "state_stream_weights": (np.int32, 1),
    "flat_transitions": (np.float64, 1),
}  # fmt: skip


def holds_models(path: PathLike) -> bool:
    with suppress(InputError):  # whichever reader comes next reports the damage
        return any(member.name == HEADER for member in read_npz(path))
    return False


def write_npz_models(path: PathLike, models: ModelSet) -> None:
    models.check_plain("an .npz file")
    header = {
        "version": VERSION,
        "kind": str(models.kind),
        "stream_widths": models.stream_widths,
        "transition_sizes": [len(matrix) for matrix in models.transitions],
        "hmms": models.hmms,
        "logical": models.logical,
        "macros": [macro[:3] for macro in models.macros],
        "file_options": models.file_options,
    }
    arrays = {HEADER: np.frombuffer(json.dumps(header, default=int).encode(), np.uint8)}
    for name, (type, _) in ARRAYS.items():
        is_missing = name == "flat_transitions" and not models.transitions  # a file of macros
        arrays[name] = np.asarray([] if is_missing else getattr(models, name), type)
    write_npz(path, (Member(*pair) for pair in arrays.items()))


def read_npz_models(path: PathLike) -> ModelSet:
    arrays = {member.name: member.array for member in read_npz(path)}
    try:
        models = _assembled(arrays)
        _check_indices(models)
        # The rules on values and widths are those of HTK's files, and their reader holds them.
        with tempfile.TemporaryDirectory() as folder:
            write_models(copy := os.path.join(folder, "models"), models, binary=True)
            try:
                load_models([copy], prototype=True)
            except InputError as cause:
                raise ValueError(str(cause).replace(copy, "as an HTK file")) from None
    except KeyError as name:
        raise InputError(f"{path}: not a whole model set: {name} is missing") from None
    except (
        ValueError,
        TypeError,
        IndexError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as cause:
        raise InputError(f"{path}: not a usable model set: {cause}") from None
    return models


def _require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"bad {what}")


def _assembled(arrays: dict[str, NDArray[Any]]) -> ModelSet:
    header = json.loads(arrays[HEADER].tobytes())
    if header["version"] != VERSION:
        raise ValueError(f"it has version {header['version']}, and this pyhmmk reads {VERSION}")
    pools: dict[str, Any] = {}
    for name, (type, n_axes) in ARRAYS.items():
        array = arrays[name]
        _require(array.ndim == n_axes and np.can_cast(array.dtype, type, "same_kind"), name)
        with np.errstate(over="ignore"):
            pools[name] = array.astype(type)
        _require((abs(pools[name]) <= np.finfo(np.float32).max).all(), name)
    sizes = header["transition_sizes"]
    *pieces, rest = np.split(pools.pop("flat_transitions"), np.cumsum([n * n for n in sizes]))
    _require(not rest.size, "flat_transitions")
    return ModelSet(
        kind=ParameterKind.parse(header["kind"]),
        stream_widths=tuple(header["stream_widths"]),
        transitions=tuple(piece.reshape(n, n) for piece, n in zip(pieces, sizes, strict=True)),
        hmms=tuple(Hmm(name, tuple(states), matrix) for name, states, matrix in header["hmms"]),
        logical=dict(header["logical"]),
        macros=tuple(Macro(type, name, entry, "") for type, name, entry in header["macros"]),
        file_options=dict(header["file_options"]),
        **pools,
    )


def _check_indices(models: ModelSet) -> None:
    def within(what: str, values: Any, low: int, end: int, length: int | None = None) -> None:
        array = np.asarray(values)
        _require(array.ndim == 1 and length in (None, len(array)), what)
        is_sound = array.dtype.kind == "i" and ((low <= array) & (array < end)).all()
        _require(is_sound or not array.size, what)

    within("stream_widths", models.stream_widths, 1, 2**15)
    width, n_gaussians = max(models.stream_widths), models.n_gaussians
    for name in ("mean", "variance", "precision"):
        pool, widths = getattr(models, f"{name}s"), getattr(models, f"{name}_widths")
        _require(set(pool.shape[1:]) == {width}, f"{name}s")
        within(f"{name}_widths", widths, 1, width + 1, len(pool))
        low = 0 if name == "mean" else ABSENT
        within(f"gaussian_{name}", getattr(models, f"gaussian_{name}"), low, len(pool), n_gaussians)
    is_diagonal = models.gaussian_variance != ABSENT
    _require((is_diagonal == (models.gaussian_precision == ABSENT)).all(), "gaussian_variance")
    _require((models.variances[models.gaussian_variance[is_diagonal]] >= 0).all(), "variances")
    n_components, starts = len(models.component_weight), models.mixture_start
    low = 0 if n_gaussians else ABSENT
    within("component_gaussian", models.component_gaussian, low, n_gaussians, n_components)
    _require((models.component_weight >= 0).all(), "component_weight")
    _require(len(starts) == models.n_states * models.n_streams + 1, "mixture_start")
    _require(
        (starts[0], starts[-1]) == (0, n_components) and (np.diff(starts) > 0).all(),
        "mixture_start",
    )
    _require(models.stream_weights.shape[1] == models.n_streams, "stream_weights")
    within("state_stream_weights", models.state_stream_weights, ABSENT, len(models.stream_weights))
    within("hmms", [state for hmm in models.hmms for state in hmm.states], 0, models.n_states)
    within("hmms", [hmm.transition for hmm in models.hmms], 0, len(models.transitions))
    within("logical", list(models.logical.values()), 0, len(models.hmms))
    # An entry past its pool's end is found when the macro is written.
    within("macros", [macro.entry for macro in models.macros], 0, 2**31)
    named = sorted((macro.entry, macro.name) for macro in models.macros if macro.type == "h")
    _require(named == list(enumerate(hmm.name for hmm in models.hmms)), "macros")
