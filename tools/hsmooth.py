"""HSmooth: HERest's update from accumulators, with deleted interpolation of the weights."""

from __future__ import annotations

from collections.abc import Iterator

from pyhmmk.errors import InputError
from pyhmmk.files.guard import will_write
from pyhmmk.files.kinds import OCCUPANCY
from pyhmmk.formats.native.accumulators import read_parts
from pyhmmk.model.arrays import Doubles
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.statistics import PassTotals
from pyhmmk.parallel.merge_tree import tree_reduce
from pyhmmk.train.ml.embedded import herest_update
from pyhmmk.train.ml.smoothing import check_smoothable, deleted_interpolation

from .cli.model_options import (
    HTK_FLOOR_OPTIONS,
    LOADING,
    SAVING,
    UPDATE_FLAGS,
    load_listed_models,
    will_save,
)
from .cli.options import Option, UsageError, count, non_negative
from .cli.pass_options import PASS_OPTIONS, floors, save_pass
from .cli.standard import STANDARD, start
from .cli.tool import Call, Tool

OPTIONS = (
    Option(
        "-b f",
        "epsilon",
        "stop the bisection when the slope is within f of 0",
        (non_negative,),
        1e-4,
    ),
    Option("-c n", "max_steps", "the most steps of bisection", (count,), 16),
    *PASS_OPTIONS,
    UPDATE_FLAGS,
    *HTK_FLOOR_OPTIONS,
    *LOADING,
    *SAVING,
    *STANDARD,
)


def run(raw_call: Call) -> int:
    call = start(raw_call)
    given = call.options
    if len(call.arguments) < 3:
        raise UsageError("name the model list, then at least two files from HERest -p")
    will_write(given.occupancy_file, OCCUPANCY)
    list_path, *paths = call.arguments
    models = load_listed_models(call, list_path)
    check_smoothable(models)
    will_save(call, models, given.output_extension)
    blocks: list[Doubles] = []

    def parts() -> Iterator[PassTotals]:
        for part in read_parts(paths, models):
            blocks.append(part.statistics.component_counts.copy())  # merging adds in place
            yield part

    totals = tree_reduce(PassTotals.add, parts())
    if not totals.n_frames:
        raise InputError("the accumulators hold no frames")
    weights, shares = deleted_interpolation(models, blocks, given.max_steps, given.epsilon)
    if call.trace & 2:
        _print_shares(models, shares)
    new = herest_update(models, totals, given.flags, given.min_examples, *floors(call), weights)
    save_pass(call, models, totals, new)
    return 0


def _print_shares(models: ModelSet, shares: Doubles) -> None:
    for entry in dict.fromkeys(models.logical.values()):
        name, states, _ = models.hmms[entry]
        for number, state in enumerate(states, 2):
            print(f"Model {name} state {number} lambda =", *(f"{s:f}" for s in shares[state]))


TOOL = Tool(
    "HSmooth",
    "hmmList accFiles...",
    "Update discrete or tied-mixture models from HERest -p, smoothing them across contexts.",
    "HSmooth -w 2 -H hmm1/hmmdefs -M hmm2 triphones hmm2/HER1.acc hmm2/HER2.acc",
    OPTIONS,
    run,
)
