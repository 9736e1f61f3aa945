"""HERest: one pass of embedded Baum-Welch training."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from pyhmmk.corpus.utterances import TranscribedCorpus, Utterance
from pyhmmk.errors import InputError, warn
from pyhmmk.files.guard import will_write
from pyhmmk.files.kinds import ACCUMULATORS, FAILURES, OCCUPANCY
from pyhmmk.files.writing import together, with_extension
from pyhmmk.graph.beams import Beams, NoPathError
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.statistics import PassTotals
from pyhmmk.parallel.merge_tree import tree_reduce
from pyhmmk.train.ml.embedded import Outcome, gather, herest_update, with_percentile_floor

from .cli.label_options import LABEL_OPTIONS
from .cli.model_options import (
    HTK_FLOOR_OPTIONS,
    LOADING,
    SAVING,
    UPDATE_FLAGS,
    load_listed_models,
    will_save,
)
from .cli.options import Option, UsageError, count, letters, positive, whole
from .cli.pass_options import PASS_OPTIONS, floors, save_pass
from .cli.progress import progress
from .cli.standard import SCHEDULER, SOURCE_FORMAT, STANDARD, THREADS, HtkCall, start
from .cli.tool import Call, Tool
from .cli.transform_options import (
    TRANSFORM_OPTIONS,
    configured_method,
    given_transforms,
    has_aligner,
    transform_store,
    will_write_transforms,
    with_parent,
)
from .cli.utterances import BEAM, FAILURE_OPTIONS, Tally, beams, read_corpus

if TYPE_CHECKING:
    from pyhmmk.adapt.passes import Setting

OPTIONS = (
    Option("-c f", "occupancy_beam", "ignore occupancies below exp(-f) (default: 10)", (positive,)),
    *PASS_OPTIONS,
    Option(
        "-p n",
        "part",
        "write the statistics to HERn.acc; with 0, update the models from such files",
        (whole,),
    ),
    BEAM,
    UPDATE_FLAGS._replace(
        spelling="-u tmvwaps",
        help="update transitions, means, variances, weights; a: speakers' transforms; "
        "p: by MAP; s: with a semi-tied transform",
        converters=(letters("tmvwaps"),),
    ),
    Option("-r", "has_pairs", "align the first file of each pair, and train on the second"),
    Option("-a", "applies_transforms", "align with the speakers' transforms, from -J"),
    *TRANSFORM_OPTIONS,
    Option("-l n", "most_files", "estimate a speaker's transform from at most n files", (count,)),
    Option(
        "-z [file]",
        "joint_file",
        "the one file for all transforms, if KEEPXFORMDISTINCT = F",
        (str,),
        n_optional=1,
    ),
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


def run(raw_call: Call) -> int:
    call = start(raw_call)
    given = call.options
    _check_usage(call)
    will_write(given.occupancy_file, OCCUPANCY)
    will_write(given.failure_list, FAILURES)
    list_path, *words = call.arguments
    models = with_parent(call, load_listed_models(call, list_path))
    if "a" in given.flags:
        return _adapt(call, words, models)
    part_path = os.path.join(given.output_folder or "", f"HER{given.part}.acc")
    if given.part:
        will_write(part_path, ACCUMULATORS)
    else:
        will_save(call, models, given.output_extension)
    if "s" in given.flags:
        configured_method(call.config, ["SEMIT"]).slices(models.vector_size)
        will_write_transforms(call, [call.config.text("SEMITIEDMACRO", "SEMITIED")])
    _report_loaded(call, models)
    totals, status = (
        (_merged(words, models), 0) if given.part == 0 else _gathered(call, words, models)
    )
    if given.part:
        from pyhmmk.formats.native.accumulators import fingerprint, write_accumulators

        write_accumulators(part_path, totals, fingerprint(models))
        return status
    if not totals.n_frames:
        raise InputError("the accumulators hold no frames")
    with together():  # a semi-tied transform is written too
        save_pass(call, models, totals, _updated(call, models, totals))
    return status


def _report_loaded(call: HtkCall, models: ModelSet) -> None:
    call.report(
        f"{len(models.logical)} Logical/{len(set(models.logical.values()))} Physical Models "
        f"Loaded, VecSize={models.vector_size}"
    )


def _check_usage(call: HtkCall) -> None:
    given, flags = call.options, set(call.options.flags)
    if len(call.arguments) < 2:
        raise UsageError("name the model list, then the training files or -S")
    if ("a" in flags and len(flags) > 1) or {"p", "s"} <= flags or {"p", "t"} <= flags:
        raise UsageError("-u takes a alone, p with m, v or w, or s with t and w")
    if given.part is not None and flags & {"a", "s"}:
        raise UsageError("transforms are not estimated in parts; use --threads or --scheduler")
    if "a" in flags and (given.has_pairs or has_aligner(call)):
        raise UsageError("-u a takes neither -r nor a second set of models")
    if given.has_pairs and given.part != 0 and len(call.arguments) % 2 == 0:
        raise UsageError("with -r the files come in pairs, but their number is odd")
    if given.output_place and not flags & {"a", "s"}:
        warn("-K has no effect without -u a or -u s, so the models themselves are updated")
    if not 0 <= call.config.real("VARFLOORPERCENTILE", 0.0) < 100:
        raise call.config.invalid("VARFLOORPERCENTILE", "at least 0 and under 100")


def _updated(call: HtkCall, models: ModelSet, totals: PassTotals) -> ModelSet:
    given, flags = call.options, call.options.flags
    if has_aligner(call) and "t" in flags:
        warn("two-model re-estimation leaves the transitions as they are")
    if "p" in flags:
        from .cli.adaptive_training import with_priors

        new = with_priors(call, models, totals)
    else:
        new = herest_update(models, totals, flags, given.min_examples, *floors(call))
    if "s" in flags:
        from .cli.adaptive_training import projected

        new = projected(call, models, totals, new)
    if given.has_pairs and (kind := call.config.of_channel(2).text("TARGETKIND", None)):
        new = replace(new, kind=ParameterKind.parse(kind).without("CK"))
    percentile = call.config.real("VARFLOORPERCENTILE", 0.0)
    return with_percentile_floor(new, percentile) if percentile and set("vs") & set(flags) else new


class _Progress:
    """Takes the outcomes of these utterances, in order."""

    def __init__(self, call: HtkCall, utterances: Sequence[Utterance]) -> None:
        self.call, self.tally = call, Tally(call, len(utterances), "were used")
        self._waiting = iter(progress(utterances, len(utterances), "files"))

    def __call__(self, outcomes: list[Outcome]) -> None:
        call = self.call
        for outcome, utterance in zip(outcomes, self._waiting, strict=False):
            if call.trace & 1:
                name = utterance.entry.logical.rpartition("/")[2]
                label = with_extension(name, call.options.label_extension)
                sys.stdout.write(f" Processing Data: {name}; Label {label}\n")
            if isinstance(outcome, NoPathError):
                self.tally.fail(utterance.entry.logical, outcome)
            elif call.trace & 1:
                sys.stdout.write(f" Utterance prob per frame = {outcome:e}\n")
        sys.stdout.flush()

    def finish(self) -> int:
        next(self._waiting, None)  # ends the progress bar
        return self.tally.finish()


def _limits(call: HtkCall) -> tuple[Beams, float]:
    beam = call.options.occupancy_beam or call.config.real("MINFORPROB", 10.0)
    return beams(call), math.exp(-min(beam, 100))


def _setting(call: HtkCall, models: ModelSet, corpus: TranscribedCorpus) -> Setting:
    from pyhmmk.adapt.passes import Setting

    given, (widths, least) = call.options, _limits(call)
    if not (given.applies_transforms or given.parent_place or "a" in given.flags):
        return Setting(widths, least)
    entries = [utterance.entry for utterance in corpus.utterances]
    setting = given_transforms(call, transform_store(call, models), entries)
    return setting._replace(beams=widths, chain_floor=least)


def _adapt(call: HtkCall, words: Sequence[str], models: ModelSet) -> int:
    from .cli.adaptive_training import by_speaker, estimate_transforms, save_transforms

    corpus = read_corpus(call, models, words, timed=False)
    corpus.tasks()  # reports missing files
    speakers, setting = by_speaker(call, corpus), _setting(call, models, corpus)
    report = _Progress(call, [utterance for said in speakers.values() for utterance in said])
    transforms = estimate_transforms(call, models, corpus, speakers, setting, report)
    status = report.finish()
    save_transforms(call, setting, transforms)
    return status


def _gathered(call: HtkCall, words: Sequence[str], models: ModelSet) -> tuple[PassTotals, int]:
    given = call.options
    firsts, seconds = (words[::2], words[1::2]) if given.has_pairs else (words, ())
    first_call = call._replace(config=call.config.of_channel(1)) if seconds else call
    corpus = read_corpus(first_call, models, firsts, timed=False)
    report, (widths, least) = _Progress(call, corpus.utterances), _limits(call)
    has_transforms = given.applies_transforms or given.parent_place
    if not (has_transforms or seconds or has_aligner(call) or "s" in given.flags):
        return gather(models, corpus, widths, call.workers, None, report, least), report.finish()
    from pyhmmk.adapt.passes import gather_retargeted

    from .cli.adaptive_training import retraining

    plan = _setting(call, models, corpus), retraining(call, corpus, seconds)
    return gather_retargeted(models, corpus, *plan, call.workers, report), report.finish()


def _merged(paths: Sequence[str], models: ModelSet) -> PassTotals:
    from pyhmmk.formats.native.accumulators import read_parts

    return tree_reduce(PassTotals.add, read_parts(paths, models))


TOOL = Tool(
    "HERest",
    "hmmList trainFiles...",
    "Re-estimate a set of models on transcribed utterances: one pass of embedded Baum-Welch.",
    "HERest -t 250 150 1000 -I phones.mlf -S train.scp -H hmm0/hmmdefs -M hmm1 monophones",
    OPTIONS,
    run,
)
