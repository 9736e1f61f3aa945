"""HRest: Baum-Welch re-estimation of one model, or of one model for each label."""

from __future__ import annotations

import os

from pyhmmk.formats.models.files import load_single_model
from pyhmmk.train.ml.reestimate import MlIteration
from pyhmmk.train.ml.sharing import unshared_flags
from pyhmmk.train.ml.update import MlUpdate

from .cli import isolated
from .cli.model_options import (
    MODEL_EXTENSION,
    MODEL_FOLDER,
    TIED_BEAM,
    load_listed_models,
    save,
    will_save,
)
from .cli.options import Option, UsageError, whole
from .cli.sample_options import floors, load_corpus, save_classifier, will_save_classifier
from .cli.standard import start
from .cli.tool import Call, Tool

OPTIONS = (
    Option("--all", "all", "train every model of a list on the samples with its label"),
    TIED_BEAM,
    Option("-i n", "max_iterations", "the most iterations", (whole,), 20),
    Option("-t", "keeps_short", "use samples with fewer frames than the model has states"),
    MODEL_FOLDER._replace(help="with --all: " + MODEL_FOLDER.help),
    MODEL_EXTENSION,
    *isolated.ISOLATED_OPTIONS,
)


def describe(step: MlIteration, gain: float | None) -> str:
    used = f"using {step.n_used} examples" + ("" if gain is None else f"  change = {gain:10.5f}")
    return f"Ave LogProb at iter {step.number} = {step.log_likelihood:10.5f} {used}"


def run(raw_call: Call) -> int:
    call = start(raw_call)
    given = call.options
    path, words = isolated.split_arguments(call, "the model list" if given.all else "the model")
    if given.all:
        models = load_listed_models(call, path)
        will_save_classifier(call, models)
        corpus = load_corpus(call, words, models, labelled=True)
        hmms = isolated.hmms_of_labels(call, models, corpus)
    else:
        if given.model_files and os.path.basename(path) == "hmmlist":
            raise UsageError(f"{path} is a list of models; give --all to train them")
        models = load_single_model(given.model_files, path)
        will_save(call, models)
        (hmm,) = models.logical.values()
        min_frames = 1 if given.keeps_short else len(models.hmms[hmm].states)
        corpus, hmms = isolated.load_for_one_model(call, words, models, min_frames)
    limits = floors(call, models, corpus, None if given.all else 0.0)
    models, keep_free_ending = isolated.with_ending(call, models)
    flags = unshared_flags(models, given.flags, given.all)

    call.report(f"Reestimating HMM {path} . . . ")
    longest, shortest = corpus.lengths.max(), corpus.lengths.min()
    call.report(f"{len(corpus)} Examples loaded, Max length = {longest}, Min length = {shortest}")
    update = MlUpdate(limits, flags, keep_free_ending, "exact" if given.all else "truncated")
    models, status = isolated.iterate(call, models, corpus, hmms, update, describe)

    if given.all:
        save_classifier(call, isolated.as_classifier(models, corpus))
    else:
        save(call, models)
    return status


TOOL = Tool(
    "HRest",
    "hmm|hmmList trainFiles...",
    "Re-estimate models on isolated samples by Baum-Welch.",
    "HRest --all -I train.mlf -S train.scp -H init/hmmdefs -M ml init/hmmlist\n"
    "HRest -l iy -I phones.mlf -S train.scp -M hmm1 hmm0/iy",
    OPTIONS,
    run,
)
