"""What the tools that train and apply classifiers share: their samples, floors and priors."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.corpus.moments import moments
from pyhmmk.corpus.samples import load_samples
from pyhmmk.decode.classify import Classifier, check_corpus
from pyhmmk.decode.priors import priors_beside, save_priors, with_priors, with_uniform_priors
from pyhmmk.files.guard import will_write
from pyhmmk.files.writing import together
from pyhmmk.formats.native.priors import priors_path, read_priors
from pyhmmk.formats.script import parse_entry
from pyhmmk.model.model_set import MIN_WEIGHT, ModelSet
from pyhmmk.train.floors import Floors, default_floors, htk_floors

from .label_options import label_finder
from .loaders import loader_for
from .model_options import HTK_FLOOR_OPTIONS, save, will_save
from .options import Option, one_of, real
from .standard import HtkCall

IGNORE = Option(
    "--ignore label", "ignored", "leave out the samples with this label", (str,), repeat=True
)
HELD_OUT = Option(
    "--held-out file",
    "held_out",
    "a script file of development data, used to choose the best iteration",
    (str,),
)
PRIORS = Option(
    "--priors file",
    "priors",
    "class priors, or 'uniform' (default: the .priors file beside a model file)",
    (str,),
)
SCORES = Option(
    "--scores viterbi|forward",
    "scores",
    "score a class by its best path, or by the sum over all paths",
    (one_of("viterbi", "forward"),),
    "viterbi",
)
FLOOR_OPTIONS = (
    *HTK_FLOOR_OPTIONS,
    Option(
        "--floor fraction",
        "floor_fraction",
        "the variance floor, as a fraction of the data's variance (default: 0.01 for a whole set "
        "of models, unless -v or a varFloor macro is given)",
        (lambda text: real(text, 0, 1),),
    ),
)


def load_corpus(
    call: HtkCall, words: Sequence[str], models: ModelSet, labelled: bool, label: str | None = None
) -> Corpus:
    corpus = load_samples(
        entries := [parse_entry(word) for word in words],
        loader_for(call, models, entries),
        label_finder(call) if labelled else None,
        label,
        call.workers,
        ignored=call.options.ignored,
    )
    check_corpus(models, corpus)
    return corpus


def floors(
    call: HtkCall, models: ModelSet, corpus: Corpus, htk_min_variance: float | None = None
) -> Floors:
    """Our own defaults or, given its tool's default for -v, HTK's."""
    given, variance = call.options, moments(corpus).safe_variance
    minimum = given.min_variance
    if minimum is None and "MINVARFLOOR" in call.config:
        minimum = call.config.real("MINVARFLOOR", 0.0)
    weight = None if given.min_weight is None else given.min_weight * MIN_WEIGHT
    if htk_min_variance is None:
        return default_floors(models, variance, minimum, weight, given.floor_fraction)
    minimum = htk_min_variance if minimum is None else minimum
    return htk_floors(models, variance, minimum, weight or 0.0, given.floor_fraction or 0.0)


def load_classifier(call: HtkCall, fallback: Classifier) -> Classifier:
    """The models with the priors that --priors names, or that lie beside them, or as they are."""
    models, beside = fallback.models, priors_beside(fallback.models)
    if call.options.priors == "uniform":
        return with_uniform_priors(models, read_priors(beside).scale if beside else fallback.scale)
    path = call.options.priors or beside
    return with_priors(models, path) if path else fallback


def will_save_classifier(call: HtkCall, models: ModelSet) -> None:
    will_update_priors(_with_priors(will_save(call, models), models))


def will_update_priors(model_paths: Iterable[str]) -> None:
    for path in map(priors_path, model_paths):
        will_write(path, updates=[path])


@together()
def save_classifier(call: HtkCall, classifier: Classifier) -> None:
    for path in _with_priors(save(call, classifier.models), classifier.models):
        save_priors(path, classifier)


def _with_priors(paths: list[str], models: ModelSet) -> list[str]:
    """The priors go beside every file that holds a model, so that none is left with old ones."""
    names = {os.path.basename(macro.source) for macro in models.macros if macro.type == "h"}
    return [path for path in paths if os.path.basename(path) in names] or paths[-1:]
