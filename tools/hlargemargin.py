"""HLargeMargin: Sha and Saul's large-margin output models for a set of HMMs."""

from __future__ import annotations

from pyhmmk.errors import warn
from pyhmmk.files.guard import will_write
from pyhmmk.files.kinds import tensors
from pyhmmk.formats.native.scorer_files import LARGE_MARGIN, write_scorer
from pyhmmk.train.large_margin.hmms import train_output_models

from .cli.label_options import LABEL_OPTIONS
from .cli.model_options import LOADING, load_listed_models
from .cli.options import Option, UsageError, count, non_negative, one_of, positive
from .cli.sample_options import HELD_OUT
from .cli.standard import SOURCE_FORMAT, STANDARD, THREADS, start
from .cli.tool import INCOMPLETE, Call, Tool
from .cli.transcribed import load_transcribed

OPTIONS = (
    Option("-o file", "output", "the model file to write, for HVite --scorer", (str,)),
    Option(
        "--objective frame|utterance",
        "objective",
        "require a margin of 1 at every frame, or a margin over each competing path equal to its "
        "number of wrong frames",
        (one_of("frame", "utterance"),),
        "utterance",
    ),
    Option("-i n", "n_passes", "passes over the data", (count,), 4),
    Option("--rate x", "rate", "the initial learning rate", (positive,), 0.003),
    Option(
        "--trace-weight x", "regulariser", "the strength of regularisation", (non_negative,), 0.0
    ),
    HELD_OUT,
    *LOADING,
    SOURCE_FORMAT,
    *LABEL_OPTIONS,
    *STANDARD,
    THREADS,
)


def run(raw_call: Call) -> int:
    call = start(raw_call)
    given = call.options
    if len(call.arguments) < 2 or not given.output:
        raise UsageError("give -o, and name the model list and then the training files or -S")
    will_write(given.output, tensors(LARGE_MARGIN))
    models = load_listed_models(call, call.arguments[0])
    data, held_out = load_transcribed(call, models)
    schedule = given.n_passes, given.rate, given.regulariser
    for step in train_output_models(models, data, held_out, given.objective, *schedule):
        latest, error, best = step
        checked = "" if error is None else f"; held-out frame error {error:.2%}"
        print(
            f"pass {latest.number}: objective {latest.objective:.6f} a frame{checked}", flush=True
        )
    write_scorer(given.output, best.ellipsoids, models)
    print(f"saved pass {best.number}")
    if not best.number:
        warn("no pass was better than the starting models; try a lower --rate")
    return INCOMPLETE if data.corpus.n_skipped or (held_out and held_out.corpus.n_skipped) else 0


TOOL = Tool(
    "HLargeMargin",
    "hmmList trainFiles...",
    "Train large-margin emission models for a set of HMMs, starting from their Gaussians.",
    "HLargeMargin -I phones.mlf -S train.scp -H em/hmmdefs -o margin.safetensors hmmlist\n"
    "HVite --scorer margin.safetensors -s 1 -H em/hmmdefs -w bigram.slf -S test.scp dict hmmlist",
    OPTIONS,
    run,
)
