"""What the commands share for recognisers of speech and of handwriting, and train and evaluate."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from pyhmmk.corpus.failures import Failure, failure_list
from pyhmmk.corpus.writing.lines import find_lines, holds_writing
from pyhmmk.errors import MOST_LISTED, InputError, listing, warn
from pyhmmk.evaluate.transcripts import Pictures, TranscriptScores
from pyhmmk.files.guard import will_read, will_write_each
from pyhmmk.files.kinds import Kind
from pyhmmk.formats.native.model_documents import read_model_document

from .options import Option, UsageError, refuse_given
from .progress import stage_bar
from .standard import SCHEDULER, workers_for
from .tool import INCOMPLETE, Call

if TYPE_CHECKING:
    from pyhmmk.systems.handwriting.reader import HandwritingReader
    from pyhmmk.systems.transcriber.transcriber import Transcriber

DICTIONARY = Option(
    "--dictionary file", "dictionaries", "a pronunciation dictionary", (str,), repeat=True
)
LM = Option("--lm file", "lm", "a language model, as an ARPA file", (str,))
GRAMMAR = Option(
    "--grammar file",
    "grammar",
    "a list of commands, one on each line; or an HTK grammar or network",
    (str,),
)
LEVEL = Option(
    "--level name", "level", "which segments of UNIPEN files to use (default: WORD)", (str,)
)
TRAINING_OPTIONS = (
    DICTIONARY._replace(
        help="a pronunciation dictionary (default: letters as phones); for handwriting, a word list"
    ),
    LM._replace(help="a language model, as an ARPA file (default: estimated from the transcripts)"),
    Option(
        "--text file",
        "texts",
        "more text for the language model, with one sentence on each line",
        (str,),
        repeat=True,
    ),
    Option("--net", "net", "also train a neural net, which needs PyTorch"),
    LEVEL,
    SCHEDULER,
)


def is_for_handwriting(model: str) -> bool:
    return "handwriting" in read_model_document(model)


def transcriber_for(call: Call) -> Transcriber:
    from pyhmmk.systems.transcriber.transcriber import Transcriber

    given = call.options
    language = {"lm": given.lm, "grammar": given.grammar, "dictionary": given.dictionaries}
    return Transcriber(call.arguments[0], **language, n_threads=given.n_threads)


def reader_for(call: Call) -> HandwritingReader:
    from pyhmmk.systems.handwriting.reader import HandwritingReader

    given = call.options
    language = {"lm": given.lm, "dictionary": given.dictionaries}
    return HandwritingReader(call.arguments[0], **language, n_threads=given.n_threads)


def will_write_new(paths: Mapping[str, str], kind: Kind, overwrite: bool) -> None:
    """An output for each input. One that is there may have been made or corrected by hand."""
    will_write_each(paths.items(), kind)
    if not overwrite and (present := list(filter(os.path.exists, paths.values()))):
        raise InputError(f"{listing(present)} would be lost; name another folder, or --overwrite")


def train(call: Call) -> int:
    from pyhmmk.systems.handwriting.training import HandwritingJob
    from pyhmmk.systems.transcriber.training import RecogniserJob

    given = call.options
    if len(call.arguments) != 1:
        raise UsageError("name one corpus, and give any dictionary with --dictionary")
    will_read([*given.dictionaries, *given.texts, given.lm])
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
        warn(f"failed: {failure_list(failures)}")
    if call.options.report:
        write_transcript_report(call.options.report, scores, f"{model} on {corpus}", pictures)
    return INCOMPLETE if failures else 0


def _of_speech(call: Call) -> tuple[TranscriptScores, list[Failure], Pictures | None]:
    refuse_given(call.options, [LEVEL], "to speech")
    transcriber = transcriber_for(call)
    with stage_bar() as progress:
        return *transcriber.evaluate(call.arguments[1], progress), None


def _of_writing(call: Call) -> tuple[TranscriptScores, list[Failure], Pictures | None]:
    from pyhmmk.systems.handwriting.portraits import portraits

    refuse_given(call.options, [GRAMMAR], "to handwriting")
    reader = reader_for(call)
    lines, failures = find_lines(call.arguments[1:], True, call.options.level)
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
        for name, theirs in scores.by_speaker.items():
            rate = theirs.errors / max(theirs.n_labels, 1)
            print(f"{rate:8.1%}  {name} ({theirs.n_labels} words)")
    if scores.confusions:
        print(f"commonest confusions ({'written' if scores.as_written else 'said'} -> recognised):")
    for (said, found), n in scores.confusions.most_common(MOST_LISTED):
        print(f"{n:8}  {said or '(nothing)'} -> {found or '(nothing)'}")
