"""pyhmmk align: from a folder of recordings and transcripts to TextGrids."""

from __future__ import annotations

import os

from pyhmmk.align.job import AlignmentJob, CorpusAlignment
from pyhmmk.align.model import AlignmentModel
from pyhmmk.align.output_folder import MARKER
from pyhmmk.align.outputs import write_ctm, write_mlf, write_scores
from pyhmmk.errors import MOST_LISTED, listing
from pyhmmk.formats.tables import write_table

from .cli.options import Option, UsageError, count, real
from .cli.outputs import check_output_file, check_output_folder
from .cli.progress import stage_bar
from .cli.standard import THREADS
from .cli.tool import FAILED, INCOMPLETE, Call, Tool

UNKNOWN_WORDS, UTTERANCES = "unknown-words.tsv", "utterances.tsv"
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
    THREADS,
)


def run(call: Call) -> int:
    given = call.options
    if len(call.arguments) < 2 or not given.output:
        raise UsageError("name the corpus, one or more dictionaries, and a folder with -o")
    if (given.configs or given.rate_hz) and not given.model:
        raise UsageError("--config and --rate describe the models of --model")
    check_output_folder(given.output)
    further = [given.mlf, given.ctm, given.phone_ctm, given.scores, given.report]
    own = [
        os.path.join(given.output, name) for name in (UNKNOWN_WORDS, UTTERANCES, MARKER, "model")
    ]
    _check_distinct([given.output, *own, *filter(None, further)])
    for path in further:
        check_output_file(path, [*call.arguments, *given.configs])
    model = AlignmentModel.load(given.model, given.configs, given.rate_hz) if given.model else None
    job = AlignmentJob(call.arguments[0], call.arguments[1:], given.output, bool(given.overwrite))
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

        write_alignment_report(
            given.report, result.doubtful[: given.n_worst], result.failures, n_total
        )
    _sum_up(result, given.n_worst, os.path.join(given.output, UTTERANCES))
    print(f"{len(result.alignments)} of {n_total} aligned")
    if not result.alignments and not result.partial:
        return FAILED
    return INCOMPLETE if result.failures else 0


def _check_distinct(paths: list[str]) -> None:
    seen = set()
    for path in paths:
        if (real := os.path.normcase(os.path.realpath(path))) in seen:
            raise UsageError(f"{path} is named for two outputs; give each its own file")
        seen.add(real)


def _list_unknown(job: AlignmentJob, path: str) -> None:
    unknown = job.unknown_words()
    rows: list[list[str | float]] = [
        [word, n, place, " ".join(near)] for word, n, place, near in unknown
    ]
    write_table(path, [["word", "count", "example", "near matches"], *rows])
    if unknown:
        print(f"{len(unknown)} words are not in the dictionary; they count as any speech ({path}):")
    for word, n, place, near in unknown[:MOST_LISTED]:
        hint = f"; near {listing(near)}" if near else ""
        print(f"{n:6}  {word}  (in {place}{hint})", flush=True)


def _sum_up(result: CorpusAlignment, n_worst: int, path: str) -> None:
    rows: list[list[str | float]] = [[name, "", cause] for name, cause in result.failures]
    rows += [[alignment.name, alignment.fit, ""] for alignment in result.ranked]
    write_table(path, [["utterance", "fit", "failure"], *rows])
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
