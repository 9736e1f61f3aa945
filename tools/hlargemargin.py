"""HLargeMargin: Sha and Saul's large-margin output models for a set of HMMs."""

from __future__ import annotations

import numpy as np

from pyhmmk.corpus.corpus import Batch
from pyhmmk.corpus.moments import moments
from pyhmmk.errors import warn
from pyhmmk.formats.scorer_files import LARGE_MARGIN, write_ellipsoids
from pyhmmk.graph.engine import make_topologies
from pyhmmk.graph.rivals import state_phones
from pyhmmk.kernels.graph import Graph
from pyhmmk.kernels.trellis import Trellis
from pyhmmk.model.arrays import Indices
from pyhmmk.model.ellipsoids import Ellipsoids
from pyhmmk.train.large_margin import UtteranceLoss, frame_loss, labelled, train_large_margin
from pyhmmk.train.references import Transcribed
from pyhmmk.train.sequence import Rivalry

from .cli.label_options import LABEL_OPTIONS
from .cli.model_options import LOADING, load_listed_models
from .cli.options import Option, UsageError, count, non_negative, one_of, positive
from .cli.outputs import check_tensor_output
from .cli.standard import SOURCE_FORMAT, STANDARD, THREADS, start
from .cli.tool import INCOMPLETE, Call, Tool
from .cli.transcribed import load_transcribed

OPTIONS = (
    Option("-o file", "output", "the scorer to write, for HVite's --scorer", (str,)),
    Option(
        "--objective frame|utterance",
        "objective",
        "a unit margin at every frame, or a Hamming margin over rival paths",
        (one_of("frame", "utterance"),),
        "utterance",
    ),
    Option("-i n", "n_epochs", "passes over the data", (count,), 4),
    Option("--rate x", "rate", "Adam's first step, which then falls", (positive,), 0.003),
    Option(
        "--trace-weight x", "regulariser", "weight of the precisions' traces", (non_negative,), 0.0
    ),
    Option("--held-out file", "held_out", "script of files on which to keep the best pass", (str,)),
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
    check_tensor_output(given.output, LARGE_MARGIN)
    models = load_listed_models(call, call.arguments[0])
    data, held_out = load_transcribed(call, models)
    spread = moments(data.corpus, full=True)
    initial = Ellipsoids.from_gaussians(models, spread.mean, spread.safe_covariance)
    graph = Rivalry.of_phones(data, models).network.graph(make_topologies(models))
    examples = [
        labelled(initial, frames, reference.states)
        for batch in data.corpus.batches()
        for frames, reference in zip(batch.sequences(), data.references[batch.rows], strict=True)
    ]
    loss = frame_loss if given.objective == "frame" else UtteranceLoss(graph, models.n_states)
    phones, least_error = state_phones(models), np.inf
    for epoch in train_large_margin(
        initial, examples, loss, given.n_epochs, given.rate, given.regulariser
    ):
        error, checked = epoch.objective, ""
        if held_out:
            error = _frame_error(epoch.ellipsoids, held_out, graph, phones)
            checked = f"; held-out frame error {error:.2%}"
        print(f"pass {epoch.number}: objective {epoch.objective:.6f} a frame{checked}", flush=True)
        if error <= least_error:
            best, least_error = epoch, error
    write_ellipsoids(given.output, best.ellipsoids, models)
    print(f"saved pass {best.number}")
    if not best.number:
        warn("no pass was better than the starting models; try a lower --rate")
    return INCOMPLETE if data.corpus.n_skipped or (held_out and held_out.corpus.n_skipped) else 0


def _frame_error(ellipsoids: Ellipsoids, data: Transcribed, graph: Graph, phones: Indices) -> float:
    scorer = ellipsoids.scorer()

    def n_wrong(batch: Batch) -> int:
        trellis = Trellis(scorer, viterbi=True)
        found = [trellis.occupy(graph, frames)[1].argmax(axis=1) for frames in batch.sequences()]
        right = [reference.states for reference in data.references[batch.rows]]
        return int((phones[np.concatenate(found)] != phones[np.concatenate(right)]).sum())

    return sum(data.corpus.map(n_wrong)) / int(data.corpus.lengths.sum())


TOOL = Tool(
    "HLargeMargin",
    "hmmList trainFiles...",
    "Train large-margin output models for a set of HMMs, starting from their Gaussians.",
    "HLargeMargin -I phones.mlf -S train.scp -H em/hmmdefs -o margin.safetensors hmmlist\n"
    "HVite --scorer margin.safetensors -s 1 -H em/hmmdefs -w bigram.slf -S test.scp dict hmmlist",
    OPTIONS,
    run,
)
