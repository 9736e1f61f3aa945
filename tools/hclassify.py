"""HClassify: choose the most probable class for each file or segment."""

from __future__ import annotations

from itertools import groupby

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.decode.classify import Classifier, default_scale
from pyhmmk.decode.priors import with_uniform_priors
from pyhmmk.files.guard import will_write
from pyhmmk.files.kinds import table
from pyhmmk.formats.labels import Label
from pyhmmk.formats.script import parse_entry
from pyhmmk.formats.tables.writing import write_table
from pyhmmk.model.arrays import Doubles

from .cli.label_options import LABEL_OPTIONS
from .cli.model_options import LOADING, load_listed_models
from .cli.options import Option, UsageError
from .cli.result_options import RESULT_OPTIONS, will_write_results, write_results
from .cli.sample_options import IGNORE, PRIORS, SCORES, load_classifier, load_corpus
from .cli.standard import SOURCE_FORMAT, STANDARD, THREADS, start
from .cli.tool import INCOMPLETE, Call, Tool

COLUMNS = ("file", "start", "end", "class")
OPTIONS = (
    *RESULT_OPTIONS,
    Option("--posteriors file", "posteriors", "write a table of posteriors (TSV or .csv)", (str,)),
    SCORES,
    PRIORS,
    IGNORE,
    *LOADING,
    SOURCE_FORMAT,
    *LABEL_OPTIONS,
    *STANDARD,
    THREADS,
)


def run(raw_call: Call) -> int:
    call = start(raw_call)
    given = call.options
    if len(call.arguments) < 2:
        raise UsageError("name the model list, then the files to classify or -S")
    will_write_results(call, map(parse_entry, call.arguments[1:]))
    will_write(given.posteriors, table(*COLUMNS))
    models = load_listed_models(call, call.arguments[0])
    by_segment = bool(
        given.mlfs or given.label_folder or given.label_format or "-X" in raw_call.words
    )
    corpus = load_corpus(call, call.arguments[1:], models, labelled=by_segment)
    classifier = load_classifier(call, with_uniform_priors(models, default_scale(corpus)))
    scores = classifier.scores(corpus, viterbi=given.scores == "viterbi")
    decisions = _decisions(classifier, corpus, scores)
    pairs = zip(corpus.origins, decisions, strict=True)
    by_file = groupby(pairs, lambda pair: (pair[0].name, pair[0].number))
    write_results(call, ((name, [[label for _, label in group]]) for (name, _), group in by_file))
    if given.posteriors:
        posteriors = classifier.posteriors(scores).tolist()
        rows: list[list[str | float]] = [
            [origin.name, label.start or 0, label.end or 0, label.name, *row]
            for origin, label, row in zip(corpus.origins, decisions, posteriors, strict=True)
        ]
        write_table(given.posteriors, [[*COLUMNS, *classifier.classes], *rows])
    if call.trace & 1:
        for origin, label in zip(corpus.origins, decisions, strict=True):
            print(f"{origin}: {label.name}")
    return INCOMPLETE if corpus.n_skipped else 0


def _decisions(classifier: Classifier, corpus: Corpus, scores: Doubles) -> list[Label]:
    classes, durations = classifier.classes, (corpus.lengths * corpus.period_100ns).tolist()
    best = zip(scores.argmax(axis=1).tolist(), scores.max(axis=1).tolist(), strict=True)
    return [
        Label(classes[number], origin.start or 0, origin.end or duration, score)
        for origin, duration, (number, score) in zip(corpus.origins, durations, best, strict=True)
    ]


TOOL = Tool(
    "HClassify",
    "hmmList testFiles...",
    "Give each file the class with the highest posterior.\n"
    "With -I, -L, -G or -X, each labelled segment is classified instead; only its times are used.",
    "HClassify -H mm/hmmdefs -S test.scp -i rec.mlf init/hmmlist",
    OPTIONS,
    run,
)
