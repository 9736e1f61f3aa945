"""HInit: first estimates of one model, or of one model for each label."""

from __future__ import annotations

import os

from pyhmmk.decode.priors import save_priors
from pyhmmk.files.guard import will_write
from pyhmmk.files.kinds import TEXT
from pyhmmk.files.writing import together
from pyhmmk.formats.models.files import load_single_model, write_model_list, write_models
from pyhmmk.model.selection import renamed_hmm, replicate
from pyhmmk.train.floors import LEAST_LIVE_WEIGHT
from pyhmmk.train.ml.reestimate import MlIteration
from pyhmmk.train.ml.update import MlUpdate
from pyhmmk.train.start.initialise import N_VITERBI_ITERATIONS, initialise

from .cli import isolated
from .cli.model_options import save, saves_binary, will_save, will_update_models
from .cli.options import Option, UsageError, whole
from .cli.sample_options import floors, load_corpus, will_update_priors
from .cli.standard import start
from .cli.tool import Call, Tool

HTK_MIN_VARIANCE, HTK_ITERATIONS = 0.01, 20

OPTIONS = (
    Option(
        "--all",
        "all",
        "train a copy of the prototype for each label, and write hmmdefs and hmmlist",
    ),
    Option("-i n", "max_iterations", "the most iterations (default: 20; 4 with --all)", (whole,)),
    Option("-n", "keeps_start", "start from the given model, not from a uniform segmentation"),
    Option("-o name", "new_name", "give the model this name", (str,)),
    *isolated.ISOLATED_OPTIONS,
)


def describe(step: MlIteration, gain: float | None) -> str:
    change = "" if gain is None else f"  Change ={gain:12.5f}"
    return f"Iteration {step.number}: Average LogP ={step.log_likelihood:12.5f}{change}"


def run(raw_call: Call) -> int:
    call = start(raw_call)
    given = call.options
    path, words = isolated.split_arguments(call, "the prototype")
    if given.all and given.new_name:
        raise UsageError("--all names the models after their labels, so -o cannot be given too")
    if given.max_iterations is None:
        given.max_iterations = N_VITERBI_ITERATIONS if given.all else HTK_ITERATIONS
    ignores_variances = "v" in given.flags and not given.keeps_start
    models = load_single_model(given.model_files, path, prototype=ignores_variances)
    ((name, hmm),) = models.logical.items()
    target, list_path = (os.path.join(given.output_folder or "", n) for n in ("hmmdefs", "hmmlist"))
    if given.all:
        will_update_models([target], models)
        will_update_priors([target])
        will_write(list_path, TEXT)
        corpus = load_corpus(call, words, models, labelled=True)
        models = replicate(models, name, sorted(set(corpus.labels)))
        hmms = isolated.hmms_of_labels(call, models, corpus)
        limits = floors(call, models, corpus)
    else:
        models = renamed_hmm(models, name, given.new_name or name)
        will_save(call, models)
        corpus, hmms = isolated.load_for_one_model(
            call, words, models, len(models.hmms[hmm].states)
        )
        limits = floors(call, models, corpus, HTK_MIN_VARIANCE)
        if not models.is_discrete:  # where HTK dies of an empty Gaussian, we keep it alive
            limits = limits._replace(weight=max(limits.weight, LEAST_LIVE_WEIGHT))
    models, keep_free_ending = isolated.with_ending(call, models)
    update = MlUpdate(limits, given.flags, keep_free_ending)
    if not given.all:
        update = update._replace(symbols="truncated, unscaled")

    call.report(f"Initialising  HMM {path} . . . \n{len(corpus)} Observation Sequences Loaded")
    if not given.keeps_start:
        models = initialise(models, corpus, hmms, update)
    call.report("Starting Estimation Process")
    models, status = isolated.iterate(call, models, corpus, hmms, update, describe, viterbi=True)

    if given.all:
        with together():
            write_models(target, models, binary=saves_binary(call))
            save_priors(target, isolated.as_classifier(models, corpus))
            write_model_list(list_path, models)
    else:
        save(call, models)
    call.report(f"Output written to directory {given.output_folder or 'current'}")
    return status


TOOL = Tool(
    "HInit",
    "prototype trainFiles...",
    "Initialise models by uniform segmentation, clustering and Viterbi training.\n"
    "Without --all, variances are floored at 0.01, as in HTK.",
    "HInit --all -I train.mlf -S train.scp -M init proto\n"
    "HInit -l iy -o iy -I phones.mlf -S train.scp -M hmm0 proto",
    OPTIONS,
    run,
)
