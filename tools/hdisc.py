"""HDisc: conditional-likelihood and maximum-margin training, of classes or of utterances."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.errors import warn
from pyhmmk.model.model_set import ModelSet
from pyhmmk.train.discriminative.ascent import GIVEN, AscentSettings, Iteration
from pyhmmk.train.discriminative.classes import train_discriminatively, with_lambda
from pyhmmk.train.discriminative.cross_validation import cross_validate_lambda
from pyhmmk.train.discriminative.ebw import ALL_PARAMETERS
from pyhmmk.train.discriminative.sequence import SETTINGS
from pyhmmk.train.discriminative.statistics import Performance

from .cli.isolated import as_classifier
from .cli.label_options import LABEL_OPTIONS
from .cli.model_options import LOADING, SAVING, load_listed_models, save, will_save
from .cli.options import (
    Option,
    UsageError,
    count,
    letters,
    non_negative,
    one_of,
    positive,
    real,
    whole,
    with_given,
)
from .cli.sample_options import (
    FLOOR_OPTIONS,
    HELD_OUT,
    IGNORE,
    PRIORS,
    SCORES,
    floors,
    load_classifier,
    load_corpus,
    save_classifier,
    will_save_classifier,
)
from .cli.sequence_training import SEQUENCE_CRITERIA, SEQUENCE_OPTIONS, start_sequence_training
from .cli.standard import SCHEDULER, SOURCE_FORMAT, STANDARD, THREADS, HtkCall, start
from .cli.tool import INCOMPLETE, Call, Tool
from .cli.utterances import held_out_files, warn_of_overlap

DEFAULTS = AscentSettings()


def lambdas(text: str) -> list[float]:
    """No values stand for the default candidates."""
    return [] if text.lower() == "cv" else [positive(part) for part in text.split(",")]


OPTIONS = (
    Option(
        "--criterion name",
        "criterion",
        "cll or margin for classes; mmi, mpe or mpfe for transcribed utterances",
        (one_of("cll", "margin", *SEQUENCE_CRITERIA),),
        "margin",
    ),
    Option(
        "--update default|thesis",
        "update",
        "the extended Baum-Welch rule: pyhmmk's, or that of Mutsam's thesis",
        (one_of("default", "thesis"),),
        "default",
    ),
    SCORES,
    Option(
        "-u ptmvw",
        "flags",
        "update priors, transitions, means, variances, weights or discrete outputs",
        (letters(ALL_PARAMETERS),),
        ALL_PARAMETERS,
    ),
    Option(
        "--scale k",
        "scale",
        "factor on the scores in CLL and in class probabilities (default: 1.5 / mean frames; 1 "
        "for CLL with --update thesis); for utterances, on the acoustic scores (default: 0.1)",
        (positive,),
    ),
    Option(
        "--lambda x|x,y...|cv",
        "lambdas",
        "the scale of the margin (default: 0.4 / mean frames, or less if widened); give a list, "
        "or cv for multiples of the default, to choose it by 3-fold cross-validation",
        (lambdas,),
    ),
    Option(
        "--widen yes|no",
        "widening",
        "before margin training with the default rule, widen narrow Gaussians and the default "
        "margin, which helps on new people (default: yes, unless a variance floor is given)",
        (one_of("yes", "no"),),
    ),
    Option(
        "--eta x",
        "eta",
        "margin: how sharply the best competing class dominates the others (default: 2)",
        (lambda t: real(t, 1),),
    ),
    Option(
        "--E x",
        "e",
        "default rule: smoothing for each competing frame; more takes smaller steps (default: 2)",
        (non_negative,),
    ),
    Option(
        "--tau x",
        "tau",
        "default rule: smoothing added to every Gaussian; more takes smaller steps (default: 20)",
        (non_negative,),
    ),
    Option(
        "--F x",
        "f",
        "thesis rule: factor on the smoothing (default: the first of 4, 8, 16... that raises the "
        "objective)",
        (lambda text: real(text, 1),),
    ),
    Option(
        "-i n", "max_iterations", "the most iterations (default: 20; 6 for utterances)", (whole,)
    ),
    Option(
        "-e f",
        "tolerance",
        "stop when the objective rises by less than this",
        (non_negative,),
        DEFAULTS.tolerance,
    ),
    HELD_OUT,
    Option(
        "--patience n",
        "patience",
        "stop after n iterations with no gain on the held-out data (default: 5; 2 for utterances)",
        (count,),
    ),
    *SEQUENCE_OPTIONS,
    *FLOOR_OPTIONS,
    PRIORS,
    IGNORE,
    *LOADING,
    *SAVING,
    SOURCE_FORMAT,
    *LABEL_OPTIONS,
    *STANDARD,
    THREADS,
    SCHEDULER,
)


def run(raw_call: Call) -> int:
    call = start(raw_call)
    given = call.options
    if len(call.arguments) < 2:
        raise UsageError("name the model list, then the training files or -S")
    settings = _settings(call)
    models = load_listed_models(call, call.arguments[0])
    if given.criterion in SEQUENCE_CRITERIA:
        will_save(call, models)
        steps, corpora = start_sequence_training(call, models, settings)
        last = _logged(steps)
        save(call, last.best)
    else:
        will_save_classifier(call, models)
        steps, corpora = _start_classifier_training(call, models, settings)
        last = _logged(steps)
        save_classifier(call, last.best)
    kept = "as given" if last.best_number == GIVEN else f"of iteration {last.best_number}"
    print(f"{_why_stopped(last, settings)}; saved the models {kept}")
    return INCOMPLETE if any(corpus.n_skipped for corpus in corpora) else 0


def _start_classifier_training(
    call: HtkCall, models: ModelSet, settings: AscentSettings
) -> tuple[Iterator[Iteration[Any]], list[Corpus]]:
    given = call.options
    corpus = load_corpus(call, call.arguments[1:], models, labelled=True)
    held_out = None
    if given.held_out:
        held_out = load_corpus(call, held_out_files(given.held_out), models, labelled=True)
        warn_of_overlap(*([origin.name for origin in each.origins] for each in (corpus, held_out)))
    classifier = load_classifier(call, as_classifier(models, corpus))
    limits = floors(call, models, corpus)
    has_floor = (given.floor_fraction, given.min_variance) != (None, None) or limits.explicit[0, 0]
    settings = settings._replace(widen=given.widening == "yes" if given.widening else not has_floor)

    if given.lambdas is not None and len(given.lambdas) == 1:
        settings = settings._replace(lambda_=given.lambdas[0])
    elif given.lambdas is not None:
        trials = cross_validate_lambda(classifier, corpus, limits, settings, given.lambdas)
        for trial in sorted(trials):
            print(f"lambda {trial.lambda_:.6g}: cross-validated accuracy {trial.accuracy:.2%}")
        settings = settings._replace(lambda_=max(trials, key=lambda t: t.accuracy).lambda_)
    settings = with_lambda(classifier, corpus, limits, settings)
    constant = "lambda" if settings.criterion == "margin" else "scale"
    print(
        f"{len(corpus)} sequences, {len(models.logical)} classes; {settings.criterion} criterion, "
        f"{constant} {settings.make_criterion(corpus).slope:.6g}, {settings.update} update"
    )
    steps = train_discriminatively(classifier, corpus, limits, settings, held_out)
    return steps, [corpus, held_out] if held_out else [corpus]


def _logged(steps: Iterator[Iteration[Any]]) -> Iteration[Any]:
    for step in steps:
        checked = f"; held-out {_described(step.held_out)}" if step.held_out else ""
        print(f"iteration {step.number}: {_described(step.training)}{checked}", flush=True)
    return step


def _settings(call: HtkCall) -> AscentSettings:
    given = call.options
    is_margin, is_thesis = given.criterion == "margin", given.update == "thesis"
    applies = {"lambdas": is_margin, "eta": is_margin, "f": is_thesis}
    applies |= {"e": not is_thesis, "tau": not is_thesis, "patience": bool(given.held_out)}
    is_sequence = given.criterion in SEQUENCE_CRITERIA
    if is_sequence and (is_thesis or given.ignored):
        raise UsageError("--update thesis and --ignore are for cll and margin")
    if not is_sequence and (
        flags := [each.flag for each in SEQUENCE_OPTIONS if getattr(given, each.name) is not None]
    ):
        raise UsageError(f"{flags[0]} is for utterances: give --criterion mmi, mpe or mpfe")
    applies |= {"priors": not is_sequence, "widening": is_margin and not is_thesis}
    for option in OPTIONS:
        if not applies.get(option.name, True) and getattr(given, option.name) is not None:
            warn(f"{option.flag} has no effect with these options")
            setattr(given, option.name, None)
    settings = with_given(SETTINGS if is_sequence else DEFAULTS, given)
    return settings._replace(viterbi=given.scores == "viterbi")


def _why_stopped(last: Iteration[Any], settings: AscentSettings) -> str:
    if last.number == settings.max_iterations:
        return "reached the limit of -i"
    if last.number - last.best_number >= settings.patience:
        return "no more gain on the held-out data"
    return f"no further step raises the objective by {settings.tolerance:g} (-e)"


def _described(performance: Performance) -> str:
    return f"objective {performance.objective:.8f}, accuracy {performance.accuracy:.2%}"


TOOL = Tool(
    "HDisc",
    "hmmList trainFiles...",
    "Train the models of a classifier or a recogniser discriminatively.\n"
    "Classifiers use conditional likelihood or maximum margin, and recognisers MMI or MPE.",
    "HDisc --criterion margin -I train.mlf -S train.scp -H ml/hmmdefs -M mm init/hmmlist\n"
    "HDisc --criterion mmi --boost 0.1 -I phones.mlf -S train.scp -H ml/hmmdefs -M mmi tiedlist",
    OPTIONS,
    run,
)
