"""HERest: one pass of embedded Baum-Welch training."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Sequence

from pyhmmk.errors import InputError
from pyhmmk.files.guard import will_write
from pyhmmk.files.kinds import ACCUMULATORS, FAILURES, OCCUPANCY
from pyhmmk.files.writing import renamed, together
from pyhmmk.formats.occupancy import write_occupancy
from pyhmmk.graph.beams import NoPathError
from pyhmmk.model.model_set import MIN_WEIGHT, ModelSet
from pyhmmk.model.statistics import PassTotals
from pyhmmk.parallel.merge_tree import tree_reduce
from pyhmmk.train.ml.embedded import Outcome, gather, herest_update

from .cli.label_options import LABEL_OPTIONS
from .cli.model_options import (
    HTK_FLOOR_OPTIONS,
    LOADING,
    SAVING,
    UPDATE_FLAGS,
    load_listed_models,
    save,
    will_save,
)
from .cli.options import Option, UsageError, positive, whole
from .cli.progress import progress
from .cli.standard import SCHEDULER, SOURCE_FORMAT, STANDARD, THREADS, HtkCall, start
from .cli.tool import Call, Tool
from .cli.utterances import BEAM, FAILURE_OPTIONS, Tally, beams, read_corpus

OPTIONS = (
    Option("-c f", "occupancy_beam", "drop occupancies under exp(-f) (default: 10)", (positive,)),
    Option("-m n", "min_examples", "leave models with fewer examples unchanged", (whole,), 3),
    Option("-o ext", "output_extension", "extension of the new models' own files", (str,)),
    Option("-p n", "part", "write HERn.acc; with 0, update from such files", (whole,)),
    Option("-s file", "occupancy_file", "write each state's occupancy, for HHEd", (str,)),
    BEAM,
    UPDATE_FLAGS,
    *HTK_FLOOR_OPTIONS,
    *LOADING,
    *SAVING,
    SOURCE_FORMAT,
    *LABEL_OPTIONS,
    *STANDARD,
    THREADS,
    SCHEDULER,
    *FAILURE_OPTIONS,
)
ADAPTATION = dict.fromkeys(("-a", "-h", "-l", "-z", "-E", "-J", "-K"), "speaker adaptation")


def run(raw_call: Call) -> int:
    call = start(raw_call)
    given = call.options
    if len(call.arguments) < 2:
        raise UsageError("name the model list, then the training files or -S")
    will_write(given.occupancy_file, OCCUPANCY)
    will_write(given.failure_list, FAILURES)
    list_path, *words = call.arguments
    models = load_listed_models(call, list_path)
    part_path = os.path.join(given.output_folder or "", f"HER{given.part}.acc")
    if given.part:
        will_write(part_path, ACCUMULATORS)
    else:
        will_save(call, models, given.output_extension)
    n_physical = len(set(models.logical.values()))
    call.report(
        f"{len(models.logical)} Logical/{n_physical} Physical Models Loaded, "
        f"VecSize={models.vector_size}"
    )
    status = 0
    if given.part == 0:
        totals = _merged(words, models)
    else:
        totals, status = _gathered(call, words, models)
    if given.part:
        from pyhmmk.formats.native.accumulators import fingerprint, write_accumulators

        write_accumulators(part_path, totals, fingerprint(models))
        return status
    if not totals.n_frames:
        raise InputError("the accumulators hold no frames")
    floors = given.min_variance or 0.0, (given.min_weight or 0.0) * MIN_WEIGHT
    updated = herest_update(models, totals, given.flags, given.min_examples, *floors)
    with together():
        save(call, updated, given.output_extension)
        if given.occupancy_file:
            occupancy = totals.state_occupancy(models)
            write_occupancy(given.occupancy_file, models, totals.n_examples, occupancy)
    call.report(
        f"Saving hmm's to dir {given.output_folder or 'Current'}",
        "Reestimation complete - average log prob per frame = "
        f"{totals.log_likelihood / totals.n_frames:e}",
        f"     - total frames seen          = {totals.n_frames:e}",
    )
    return status


def _gathered(call: HtkCall, words: Sequence[str], models: ModelSet) -> tuple[PassTotals, int]:
    corpus, given = read_corpus(call, models, words, timed=False), call.options
    entries = [utterance.entry for utterance in corpus.utterances]
    least = math.exp(-min(given.occupancy_beam or call.config.real("MINFORPROB", 10.0), 100))
    tally = Tally(call, len(entries), "were used")

    waiting = iter(progress(entries, len(entries), "files"))

    def report(outcomes: list[Outcome]) -> None:
        for outcome, entry in zip(outcomes, waiting, strict=False):
            if call.trace & 1:
                paths = entry.logical, renamed(entry.logical, None, given.label_extension)
                print(" Processing Data: {}; Label {}".format(*map(os.path.basename, paths)))
            if isinstance(outcome, NoPathError):
                tally.fail(entry.logical, outcome)
            elif call.trace & 1:
                print(f" Utterance prob per frame = {outcome:e}")
        sys.stdout.flush()

    totals = gather(models, corpus, beams(call), call.workers, None, report, least)
    next(waiting, None)  # ends the progress bar
    return totals, tally.finish()


def _merged(paths: Sequence[str], models: ModelSet) -> PassTotals:
    from pyhmmk.formats.native.accumulators import fingerprint, read_accumulators

    if len({os.path.realpath(path) for path in paths}) < len(paths):
        raise InputError("an accumulator file is given twice, and would count double")
    expected = fingerprint(models)
    return tree_reduce(PassTotals.add, (read_accumulators(p, models, expected) for p in paths))


TOOL = Tool(
    "HERest",
    "hmmList trainFiles...",
    "Re-estimate a set of models on transcribed utterances: one pass of embedded Baum-Welch.",
    "HERest -t 250 150 1000 -I phones.mlf -S train.scp -H hmm0/hmmdefs -M hmm1 monophones",
    OPTIONS,
    run,
    ADAPTATION | {"-r": "single-pass retraining"},
)
