"""pyhmmk align: from a folder of recordings and transcripts to TextGrids."""

from __future__ import annotations

import itertools
import os
from pathlib import Path
from textwrap import shorten

from pyhmmk.align.job import AlignmentJob, CorpusAlignment
from pyhmmk.align.outputs import SCORE_COLUMNS, write_ctm, write_mlf, write_scores
from pyhmmk.corpus.speech.unknown import describe_unknown
from pyhmmk.corpus.writing.lines import holds_writing
from pyhmmk.errors import MOST_LISTED, listing, warn
from pyhmmk.files.guard import will_read, will_write
from pyhmmk.files.kinds import CTM, PAGE, RESULTS, TEXT, table
from pyhmmk.formats.tables.writing import write_table
from pyhmmk.guess.vocabulary import guesses_text, write_guesses

from .cli.options import Option, UsageError, count, real, refuse_given
from .cli.progress import stage_bar
from .cli.recogniser_tasks import LEVEL, is_for_handwriting
from .cli.standard import ENCODING, THREADS, forked
from .cli.tool import FAILED, INCOMPLETE, Call, Tool

UNKNOWN_WORDS, UTTERANCES = "unknown-words.tsv", "utterances.tsv"
GUESSED, STRETCHES = "guessed-words", "stretches.tsv"
STRETCH_COLUMNS = ("utterance", "tier", "kind", "start", "end", "text")
UNKNOWN_COLUMNS = ("word", "count", "example", "near matches")
UTTERANCE_COLUMNS = ("utterance", "fit", "failure")
SPEECH_OPTIONS = (
    Option("--letters", "letters", "use each word's letters as its phones, with no dictionary"),
    Option(
        "--no-guesses",
        "no_guesses",
        "do not guess pronunciations; align unknown words with a model of general speech",
    ),
    Option(
        "--corrected folder",
        "corrected",
        "learn where to place boundaries from these corrected TextGrids",
        (str,),
    ),
    Option(
        "--config file",
        "configs",
        "the config for HTK models (default: the one in their folder)",
        (str,),
        repeat=True,
    ),
    Option(
        "--rate hz",
        "rate_hz",
        "the sample rate of HTK models (default: from SOURCERATE)",
        (lambda t: real(t, 1000, 1e6),),
    ),
    Option("--mlf file", "mlf", "also write an HTK master label file", (str,)),
    Option("--ctm file", "ctm", "also write the words as CTM", (str,)),
    Option("--phone-ctm file", "phone_ctm", "also write the phones as CTM", (str,)),
    Option(
        "--scores file", "scores", "also write every word's and phone's score (TSV or .csv)", (str,)
    ),
    Option(
        "--report file", "report", "write an HTML page of the utterances that fit worst", (str,)
    ),
    Option("--worst n", "n_worst", "how many of the worst to show", (count,), 25),
)
OPTIONS = (
    Option("-o folder", "output", "the folder for the TextGrids or pages, and the tables", (str,)),
    Option(
        "--model folder",
        "model",
        "align with a saved model, HTK models or 'english', instead of training one",
        (str,),
    ),
    *SPEECH_OPTIONS,
    LEVEL,
    Option(
        "--overwrite",
        "overwrite",
        "replace pages, and TextGrids that were edited or made elsewhere",
    ),
    ENCODING,
    THREADS,
)


def run(call: Call) -> int:
    given = call.options
    if not call.arguments or not given.output:
        raise UsageError("name the corpus, any dictionaries, and a folder with -o")
    if (given.model and is_for_handwriting(given.model)) or holds_writing(call.arguments[0]):
        from .cli import writing_tasks

        refuse_given(given, SPEECH_OPTIONS, "to handwriting")
        return writing_tasks.align(call)
    refuse_given(given, [LEVEL], "to speech")
    if (given.configs or given.rate_hz) and not given.model:
        raise UsageError("--config and --rate describe the models of --model")
    will_read(call.arguments[1:])
    will_write(os.path.join(given.output, UNKNOWN_WORDS), table(*UNKNOWN_COLUMNS))
    will_write(os.path.join(given.output, UTTERANCES), table(*UTTERANCE_COLUMNS))
    will_write(os.path.join(given.output, STRETCHES), table(*STRETCH_COLUMNS))
    will_write(given.mlf, RESULTS)
    will_write(given.ctm, CTM)
    will_write(given.phone_ctm, CTM)
    will_write(given.scores, table(*SCORE_COLUMNS))
    will_write(given.report, PAGE)
    corpus, *dictionaries = call.arguments
    job = AlignmentJob(
        corpus,
        dictionaries,
        given.output,
        bool(given.overwrite),
        model=given.model,
        configs=given.configs,
        rate_hz=given.rate_hz,
        letters=given.letters,
        guesses=not given.no_guesses,
        corrected=given.corrected,
    )
    if job.guessed:
        _list_guesses(job, given.output)
    _list_unknown(job, os.path.join(given.output, UNKNOWN_WORDS))
    with stage_bar() as progress:
        result = job.run(given.n_threads, progress, forked(given.n_threads))

    if given.mlf:
        write_mlf(given.mlf, result.alignments)
    for path, has_phones in ((given.ctm, False), (given.phone_ctm, True)):
        if path:
            write_ctm(path, result.alignments, has_phones)
    if given.scores:
        write_scores(given.scores, result.alignments)
    n_total = len(result.alignments) + len(result.failures)
    if given.report:
        from pyhmmk.align.report import write_alignment_report

        write_alignment_report(given.report, result, given.n_worst)
    _list_stretches(result, given.n_worst, os.path.join(given.output, STRETCHES))
    _sum_up(result, given.n_worst, os.path.join(given.output, UTTERANCES))
    print(f"{len(result.alignments)} of {n_total} aligned")
    if not result.alignments and not result.partial:
        return FAILED
    return INCOMPLETE if result.failures else 0


def _list_unknown(job: AlignmentJob, path: str) -> None:
    unknown = describe_unknown(job.items, job.lexicon)
    rows: list[list[str | float]] = [
        [word, n, place, " ".join(near)] for word, n, place, near in unknown
    ]
    write_table(path, [UNKNOWN_COLUMNS, *rows])
    if unknown:
        some = f"{len(unknown)} words are" if len(unknown) > 1 else "1 word is"
        print(f"{some} not in the dictionary, and taken as any speech ({path}):")
    for word, n, place, near in unknown[:MOST_LISTED]:
        hint = f"; near {listing(near)}" if near else ""
        print(f"{n:6}  {word}  (in {place}{hint})", flush=True)


def _list_guesses(job: AlignmentJob, folder: str) -> None:
    """They are there to be corrected, so a file that differs is never replaced."""
    for number in itertools.count(1):
        path = os.path.join(folder, f"{GUESSED}{f'.{number}' * (number > 1)}.txt")
        if not os.path.exists(path):
            will_write(path, TEXT)
            write_guesses(path, job.guessed)
        if Path(path).read_bytes() == guesses_text(job.guessed):
            break
    some = f"{len(job.guessed)} word{'s' * (len(job.guessed) > 1)}"
    print(f"guessed the phones of {some} ({path}): {listing(job.guessed)}", flush=True)


def _list_stretches(result: CorpusAlignment, n_shown: int, path: str) -> None:
    found = [(each.name, x) for each in result.alignments + result.partial for x in each.stretches]
    rows = ([name, x.tier, x.kind, f"{x.start:.2f}", f"{x.end:.2f}", x.text] for name, x in found)
    write_table(path, [STRETCH_COLUMNS, *rows])
    if found:
        places = f"{len(found)} place{'s' * (len(found) > 1)}"
        warn(f"transcripts and speech disagree in {places} ({path})")
    for name, (kind, start, end, _, text) in found[:n_shown]:
        times = f"{start:.1f} to {end:.1f} s" if end > start else f"at {start:.1f} s"
        print(
            f"  {name}, {times}: {kind}{': ' * bool(text)}{shorten(text, 60, placeholder=' ...')}"
        )


def _sum_up(result: CorpusAlignment, n_worst: int, path: str) -> None:
    rows: list[list[str | float]] = [[name, "", cause] for name, cause in result.failures]
    rows += [[alignment.name, alignment.fit, ""] for alignment in result.ranked]
    write_table(path, [UTTERANCE_COLUMNS, *rows])
    if result.alignments:
        kind = "median fit" if len(result.alignments) > 1 else "fit"
        print(f"the {kind} is {result.median_fit:.2f}, where 0 is best ({path})")
    if result.doubtful[:n_worst]:
        print("worst fits, whose transcripts to check first:")
        for alignment in result.doubtful[:n_worst]:
            print(f"{alignment.fit:8.2f}  {alignment.name}")
    for name, cause in result.failures:
        print(f"failed: {name}: {cause}")


TOOL = Tool(
    "pyhmmk align",
    "CORPUS [DICTIONARY...] -o OUT",
    "Align recordings with their transcripts, and write Praat TextGrids of words and phones.\n"
    "English needs nothing more. With a dictionary or --letters, and no --model, it trains a\n"
    "model on the corpus itself, and saves it as OUT/model.",
    "pyhmmk align corpus/ -o aligned --report doubtful.html",
    OPTIONS,
    run,
)
