"""`pyhmmk train` and `evaluate`, for recognisers."""

from __future__ import annotations

from pyhmmk.errors import MOST_LISTED, listing, warn
from pyhmmk.evaluate.transcripts import TranscriptScores
from pyhmmk.files.guard import will_read

from .options import Option, UsageError
from .progress import stage_bar
from .standard import SCHEDULER, workers_for
from .tool import INCOMPLETE, Call

DICTIONARY = Option(
    "--dictionary file", "dictionaries", "words and their phones", (str,), repeat=True
)
LM = Option("--lm file", "lm", "a language model, as an ARPA file", (str,))
GRAMMAR = Option(
    "--grammar file", "grammar", "commands, one a line; or a grammar or network of HTK's", (str,)
)
TRAINING_OPTIONS = (
    DICTIONARY._replace(help="words and their phones (default: letters are the units)"),
    LM._replace(help="a language model, as an ARPA file (default: one of the transcripts)"),
    Option(
        "--text file", "texts", "more text for that model, a sentence a line", (str,), repeat=True
    ),
    Option("--net", "net", "also train a neural net, which needs PyTorch"),
    SCHEDULER,
)


def train(call: Call) -> int:
    from pyhmmk.systems.transcriber.training import RecogniserJob

    given = call.options
    if len(call.arguments) != 1:
        raise UsageError("name one corpus, and give any dictionary with --dictionary")
    will_read([*given.dictionaries, *given.texts, *filter(None, [given.lm])])
    job = RecogniserJob(
        call.arguments[0], given.output, given.dictionaries, given.lm, given.texts, given.net
    )
    with stage_bar() as progress:
        job.run(workers_for(call) if given.scheduler else given.n_threads, progress, progress.print)
    print(f"saved {given.output}")
    return INCOMPLETE if job.left_out else 0


def evaluate(call: Call) -> int:
    from pyhmmk.evaluate.transcript_report import write_transcript_report
    from pyhmmk.systems.transcriber.transcriber import Transcriber

    given = call.options
    if len(call.arguments) != 2:
        raise UsageError("name the model, then one corpus")
    model, corpus = call.arguments
    transcriber = Transcriber(
        model,
        lm=given.lm,
        grammar=given.grammar,
        dictionary=given.dictionaries,
        n_threads=given.n_threads,
    )
    with stage_bar() as progress:
        scores, failures = transcriber.evaluate(corpus, progress)
    _print_scores(scores)
    if failures:
        warn(f"failed: {listing((f'{name}: {cause}' for name, cause in failures), '; ')}")
    if given.report:
        write_transcript_report(given.report, scores, f"{model} on {corpus}")
    return INCOMPLETE if failures else 0


def _print_scores(scores: TranscriptScores) -> None:
    print(f"word error: {scores.word_error:.1%}")
    print(f"character error: {scores.character_error:.1%}")
    if (words := scores.word_interval) and (characters := scores.character_interval):
        spans = (f"{low:.1%} to {high:.1%}" for low, high in (words, characters))
        print("95% intervals: words {}, characters {}".format(*spans))
    counts = scores.words
    print(
        f"{counts.n_labels} words: {counts.substitutions} substituted, {counts.deletions} "
        f"deleted, {counts.insertions} inserted"
    )
    if len(scores.by_speaker) > 1:
        print("speakers:")
        for name, own in scores.by_speaker.items():
            print(f"{own.errors / max(own.n_labels, 1):8.1%}  {name} ({own.n_labels} words)")
    if scores.confusions:
        print("commonest confusions (said -> recognised):")
    for (said, found), n in scores.confusions.most_common(MOST_LISTED):
        print(f"{n:8}  {said or '(nothing)'} -> {found or '(nothing)'}")
