"""`pyhmmk train` and `evaluate`, for recognisers of speech and of handwriting."""

from __future__ import annotations

from pyhmmk.corpus.speech.records import Failure
from pyhmmk.corpus.writing.lines import find_lines, holds_writing
from pyhmmk.errors import MOST_LISTED, listing, warn
from pyhmmk.evaluate.transcripts import Pictures, TranscriptScores
from pyhmmk.files.guard import will_read
from pyhmmk.formats.native.model_documents import read_model_document

from .options import Option, UsageError, refuse_given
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
LEVEL = Option("--level name", "level", "which segments of UNIPEN files (default WORD)", (str,))
TRAINING_OPTIONS = (
    DICTIONARY._replace(
        help="words and their phones (default: letters); for handwriting, a word list"
    ),
    LM._replace(help="a language model, as an ARPA file (default: one of the transcripts)"),
    Option(
        "--text file", "texts", "more text for that model, a sentence a line", (str,), repeat=True
    ),
    Option("--net", "net", "also train a neural net, which needs PyTorch"),
    LEVEL,
    SCHEDULER,
)


def is_for_handwriting(model: str) -> bool:
    return "handwriting" in read_model_document(model)


def train(call: Call) -> int:
    from pyhmmk.systems.handwriting.training import HandwritingJob
    from pyhmmk.systems.transcriber.training import RecogniserJob

    given = call.options
    if len(call.arguments) != 1:
        raise UsageError("name one corpus, and give any dictionary with --dictionary")
    will_read([*given.dictionaries, *given.texts, *filter(None, [given.lm])])
    wishes = call.arguments[0], given.output, given.dictionaries, given.lm, given.texts, given.net
    job: HandwritingJob | RecogniserJob
    if holds_writing(call.arguments[0]):
        job = HandwritingJob(*wishes, given.level)
    else:
        refuse_given(given, [LEVEL], "to speech")
        job = RecogniserJob(*wishes)
    with stage_bar() as progress:
        job.run(workers_for(call) if given.scheduler else given.n_threads, progress, progress.print)
    print(f"saved {given.output}")
    return INCOMPLETE if job.left_out else 0


def evaluate(call: Call) -> int:
    from pyhmmk.evaluate.transcript_report import write_transcript_report

    if len(call.arguments) != 2:
        raise UsageError("name the model, then one corpus")
    model, corpus = call.arguments
    scores, failures, pictures = (_of_writing if is_for_handwriting(model) else _of_speech)(call)
    _print_scores(scores)
    if failures:
        warn(f"failed: {listing((each.message for each in failures), '; ')}")
    if call.options.report:
        write_transcript_report(call.options.report, scores, f"{model} on {corpus}", pictures)
    return INCOMPLETE if failures else 0


def _of_speech(call: Call) -> tuple[TranscriptScores, list[Failure], Pictures | None]:
    from pyhmmk.systems.transcriber.transcriber import Transcriber

    refuse_given(given := call.options, [LEVEL], "to speech")
    transcriber = Transcriber(
        call.arguments[0],
        lm=given.lm,
        grammar=given.grammar,
        dictionary=given.dictionaries,
        n_threads=given.n_threads,
    )
    with stage_bar() as progress:
        return *transcriber.evaluate(call.arguments[1], progress), None


def _of_writing(call: Call) -> tuple[TranscriptScores, list[Failure], Pictures | None]:
    from pyhmmk.systems.handwriting.portraits import portraits
    from pyhmmk.systems.handwriting.reader import HandwritingReader

    refuse_given(given := call.options, [GRAMMAR], "to handwriting")
    model, corpus = call.arguments
    reader = HandwritingReader(
        model, lm=given.lm, dictionary=given.dictionaries, n_threads=given.n_threads
    )
    lines, failures = find_lines([corpus], True, given.level)
    with stage_bar() as progress:
        scores, unread = reader.scores(lines, progress)
    return scores, failures + unread, portraits(lines)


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
        print("writers:" if scores.as_written else "speakers:")
        for name, own in scores.by_speaker.items():
            print(f"{own.errors / max(own.n_labels, 1):8.1%}  {name} ({own.n_labels} words)")
    if scores.confusions:
        print(f"commonest confusions ({'written' if scores.as_written else 'said'} -> recognised):")
    for (said, found), n in scores.confusions.most_common(MOST_LISTED):
        print(f"{n:8}  {said or '(nothing)'} -> {found or '(nothing)'}")
