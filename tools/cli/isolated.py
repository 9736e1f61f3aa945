"""What HInit and HRest share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.decode.classify import Classifier, class_frequencies, class_numbers, default_scale
from pyhmmk.errors import InputError, listing
from pyhmmk.model.arrays import Indices
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.topology import with_free_ending
from pyhmmk.train.ml.reestimate import MlIteration, reestimate
from pyhmmk.train.ml.update import MlUpdate

from .label_options import LABEL_OPTIONS
from .model_options import MODEL_FILES, SAVING, UPDATE_FLAGS
from .options import Option, UsageError, count, non_negative, one_of
from .progress import progress
from .sample_options import FLOOR_OPTIONS, IGNORE, load_corpus
from .standard import SOURCE_FORMAT, STANDARD, STRICT, THREADS, HtkCall
from .tool import INCOMPLETE

HTK_MIN_SAMPLES = 3

ISOLATED_OPTIONS = (
    Option(
        "-e f",
        "tolerance",
        "stop when the log likelihood changes by less than this",
        (non_negative,),
        1e-4,
    ),
    Option("-l label", "label", "train on the segments with this label", (str,)),
    Option(
        "-m n", "min_samples", "the fewest samples for a model (default: 3; 1 with --all)", (count,)
    ),
    UPDATE_FLAGS,
    *FLOOR_OPTIONS,
    Option(
        "--ending exit|free",
        "ending",
        "paths end through the exit state, or in any state at no cost (default: as the models do)",
        (one_of("exit", "free"),),
    ),
    IGNORE,
    MODEL_FILES,
    *SAVING,
    SOURCE_FORMAT,
    *LABEL_OPTIONS,
    *STANDARD,
    THREADS,
    STRICT,
)


def split_arguments(call: HtkCall, first: str) -> tuple[str, Sequence[str]]:
    if len(call.arguments) < 2:
        raise UsageError(f"name {first}, then the training files or -S")
    if call.options.all and call.options.label is not None:
        raise UsageError("--all trains every label, so -l cannot be given too")
    return call.arguments[0], call.arguments[1:]


def load_for_one_model(
    call: HtkCall, words: Sequence[str], models: ModelSet, min_frames: int
) -> tuple[Corpus, Indices]:
    """The samples that are long enough, and the model's number for each."""
    label = call.options.label
    corpus = load_corpus(call, words, models, label is not None, label)
    ((name, hmm),) = models.logical.items()
    n_found = len(corpus)
    corpus = corpus.skipping(corpus.lengths < min_frames, f"fewer than {min_frames} frames")
    if len(corpus) < (needed := call.options.min_samples or HTK_MIN_SAMPLES):
        raise InputError(
            f"{label or name} has {n_found} samples, {len(corpus)} of them with {min_frames} "
            f"frames or more, but needs {needed}; lower -m, use fewer states, or train with --all"
        )
    return corpus, np.full(len(corpus), hmm, np.int32)


def hmms_of_labels(call: HtkCall, models: ModelSet, corpus: Corpus) -> Indices:
    targets = class_numbers(corpus, list(models.logical))
    counts, needed = Counter(corpus.labels), call.options.min_samples or 1
    if rare := [f"{name} ({counts[name]})" for name in models.logical if counts[name] < needed]:
        raise InputError(
            f"fewer than {needed} samples of {listing(rare)}; add samples, or drop those models"
        )
    return np.array(list(models.logical.values()), np.int32)[targets]


def with_ending(call: HtkCall, models: ModelSet) -> tuple[ModelSet, bool]:
    """The models as --ending wants them, and whether a free ending is to be kept."""
    ending = call.options.ending
    if ending == "free":
        return with_free_ending(models), True
    return models, call.options.all and ending is None


def iterate(
    call: HtkCall,
    models: ModelSet,
    corpus: Corpus,
    hmms: Indices,
    update: MlUpdate,
    describe: Callable[[MlIteration, float | None], str],
    viterbi: bool = False,
) -> tuple[ModelSet, int]:
    """The trained models and the exit status. `describe` also gets the gain in log likelihood."""
    given, last = call.options, None
    steps = reestimate(
        models,
        corpus,
        hmms,
        update,
        viterbi=viterbi,
        max_iterations=given.max_iterations,
        tolerance=given.tolerance,
        stretch=given.all,
    )
    for step in progress(steps, given.max_iterations, "iterations"):
        call.report(describe(step, step.log_likelihood - last.log_likelihood if last else None))
        models, last = step.models, step
    if last:  # HTK's HInit counts one more
        outcome = "converged" if last.has_converged else "aborted"
        call.report(f"Estimation {outcome} at iteration {last.number + viterbi}")
    has_skipped = corpus.n_skipped or (last and last.n_used < len(corpus))
    return models, INCOMPLETE if has_skipped and (given.strict or given.all) else 0


def as_classifier(models: ModelSet, corpus: Corpus) -> Classifier:
    targets = class_numbers(corpus, list(models.logical))
    return Classifier(
        models, class_frequencies(targets, len(models.logical)), default_scale(corpus)
    )
