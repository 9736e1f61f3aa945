"""pyhmmk align: from a folder of recordings and transcripts to TextGrids."""

from __future__ import annotations

import os

from pyhmmk.align.job import AlignmentJob, CorpusAlignment, load_aligner
from pyhmmk.align.outputs import SCORE_COLUMNS, write_ctm, write_mlf, write_scores
from pyhmmk.errors import MOST_LISTED, listing
from pyhmmk.files.guard import will_read, will_write
from pyhmmk.files.kinds import CTM, PAGE, RESULTS, table
from pyhmmk.formats.tables.writing import write_table

from .cli.options import Option, UsageError, count, real
from .cli.progress import stage_bar
from .cli.standard import ENCODING, THREADS
from .cli.tool import FAILED, INCOMPLETE, Call, Tool

UNKNOWN_WORDS, UTTERANCES = "unknown-words.tsv", "utterances.tsv"
UNKNOWN_COLUMNS = ("word", "count", "example", "near matches")
UTTERANCE_COLUMNS = ("utterance", "fit", "failure")
OPTIONS = (
    Option("-o folder", "output", "where the TextGrids and tables go", (str,)),
    Option("--model folder", "model", "use a saved model, or HTK models, and train none", (str,)),
    Option(
        "--config file",
        "configs",
        "HTK models' config (default: in their folder)",
        (str,),
        repeat=True,
    ),
    Option(
        "--rate hz",
        "rate_hz",
        "HTK models' sample rate (default: SOURCERATE)",
        (lambda t: real(t, 1000, 1e6),),
    ),
    Option("--mlf file", "mlf", "also write an HTK master label file", (str,)),
    Option("--ctm file", "ctm", "also write the words as CTM", (str,)),
    Option("--phone-ctm file", "phone_ctm", "also write the phones as CTM", (str,)),
    Option(
        "--scores file", "scores", "also write every word's and phone's score (TSV or .csv)", (str,)
    ),
    Option("--report file", "report", "write an HTML page of the worst fits", (str,)),
    Option("--worst n", "n_worst", "how many of those to show", (count,), 25),
    Option(
        "--overwrite", "overwrite", "replace TextGrids in OUT that were edited or made elsewhere"
    ),
    ENCODING,
    THREADS,
)


def run(call: Call) -> int:
    given = call.options
    if len(call.arguments) < 2 or not given.output:
        raise UsageError("name the corpus, one or more dictionaries, and a folder with -o")
    if (given.configs or given.rate_hz) and not given.model:
        raise UsageError("--config and --rate describe the models of --model")
    will_read(call.arguments[1:])
    will_write(os.path.join(given.output, UNKNOWN_WORDS), table(*UNKNOWN_COLUMNS))
    will_write(os.path.join(given.output, UTTERANCES), table(*UTTERANCE_COLUMNS))
    will_write(given.mlf, RESULTS)
    will_write(given.ctm, CTM)
    will_write(given.phone_ctm, CTM)
    will_write(given.scores, table(*SCORE_COLUMNS))
    will_write(given.report, PAGE)
    model = load_aligner(given.model, given.configs, given.rate_hz) if given.model else None
    job = AlignmentJob(call.arguments[0], call.arguments[1:], given.output, bool(given.overwrite))
    if not model:
        job.will_save_model()
    _list_unknown(job, os.path.join(given.output, UNKNOWN_WORDS))
    with stage_bar() as progress:
        result = job.run(model, given.n_threads, progress)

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
    _sum_up(result, given.n_worst, os.path.join(given.output, UTTERANCES))
    print(f"{len(result.alignments)} of {n_total} aligned")
    if not result.alignments and not result.partial:
        return FAILED
    return INCOMPLETE if result.failures else 0


def _list_unknown(job: AlignmentJob, path: str) -> None:
    unknown = job.unknown_words()
    rows: list[list[str | float]] = [
        [word, n, place, " ".join(near)] for word, n, place, near in unknown
    ]
    write_table(path, [UNKNOWN_COLUMNS, *rows])
    if unknown:
        print(f"{len(unknown)} words are not in the dictionary; they count as any speech ({path}):")
    for word, n, place, near in unknown[:MOST_LISTED]:
        hint = f"; near {listing(near)}" if near else ""
        print(f"{n:6}  {word}  (in {place}{hint})", flush=True)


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
    "CORPUS DICTIONARY... -o OUT",
    "Align recordings with their transcripts, and write Praat TextGrids of words and phones.\n"
    "With no --model it trains one on the corpus itself, and saves it as OUT/model.",
    "pyhmmk align corpus/ english.dict -o aligned --report doubtful.html",
    OPTIONS,
    run,
)
