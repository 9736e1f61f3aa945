"""HLRescore: pruning, expanding and searching lattices."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import chain

from pyhmmk.corpus.utterances import file_tasks
from pyhmmk.decode.expansion import Expander
from pyhmmk.decode.paths import Scales
from pyhmmk.decode.rescoring import RescoringJob
from pyhmmk.decode.transcription import FORMAT_LETTERS, LabelLayout, as_labels
from pyhmmk.errors import blaming
from pyhmmk.files.guard import will_write
from pyhmmk.files.kinds import CTM, FAILURES
from pyhmmk.files.writing import renamed
from pyhmmk.formats.ctm import Row
from pyhmmk.formats.dictionary import read_dictionary
from pyhmmk.formats.labels import Transcription
from pyhmmk.formats.script import parse_entry
from pyhmmk.graph.beams import NoPathError
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.model.ngram import CLOSINGS, OPENINGS
from pyhmmk.parallel.workers import ordered_map

from .cli.options import Option, UsageError, letters, non_negative, real
from .cli.progress import progress
from .cli.result_options import (
    CTM_OPTION,
    RESULT_OPTIONS,
    will_write_lattices,
    will_write_results,
    write_ctm_results,
    write_results,
)
from .cli.standard import STANDARD, THREADS, HtkCall, forked, start
from .cli.tool import Call, Tool
from .cli.utterances import FAILURE_OPTIONS, WEIGHT_OPTIONS, Tally

PRUNING = (non_negative, non_negative)
OPTIONS = (
    Option("-f", "finds_best", "write the best path's labels"),
    Option("-w", "writes_lattices", "write the lattices, to the folder of -l"),
    Option("-c", "wants_statistics", "print each lattice's size"),
    CTM_OPTION,
    Option(
        "-n file", "language_model", "rescore the lattices with this ARPA language model", (str,)
    ),
    Option(
        "-t f [a]",
        "first_pruning",
        "prune with the beam f, and keep at most a arcs for each second",
        PRUNING,
        n_optional=1,
    ),
    Option(
        "-u f [a]",
        "last_pruning",
        "prune as -t does, but after rescoring with -n",
        PRUNING,
        n_optional=1,
    ),
    Option("-a f", "acoustic_scale", "weight of the acoustic scores", (real,), 1.0),
    *WEIGHT_OPTIONS,
    Option(
        "-d",
        "takes_pronunciations",
        "take the pronunciations' scores from the dictionary, not from the lattices",
    ),
    Option(
        "-o NSCT", "letters", "the layout of the labels, as in HVite", (letters(FORMAT_LETTERS),)
    ),
    Option(
        "-q Atvaldmnr",
        "fields",
        "which fields to write in the lattices",
        (letters("Atvaldmnr"),),
        "tvaldmnr",
    ),
    *RESULT_OPTIONS,
    *STANDARD,
    THREADS,
    *FAILURE_OPTIONS,
)
REFUSED = {
    "-m": "merging a lattice into a network; HVite -w takes lattices as they are",
    **dict.fromkeys(("-wn", "-I", "-G", "-L", "-X"), "making lattices from labels"),
    "-P": "writing labels in other formats",
}


def run(raw_call: Call) -> int:
    call = start(raw_call)
    given = call.options
    if len(call.arguments) < 2:
        raise UsageError("name the dictionary, then the lattices or -S")
    if not (given.finds_best or given.writes_lattices or given.wants_statistics or given.ctm):
        raise UsageError("give -f, -w, -c or --ctm, to say what is wanted")
    entries = [parse_entry(word) for word in call.arguments[1:]]
    tasks = file_tasks(entries)
    if given.writes_lattices:
        will_write_lattices(call, entries, "lat")
    if given.finds_best:
        will_write_results(call, entries)
    will_write(given.ctm, CTM)
    will_write(given.failure_list, FAILURES)
    files = [
        (name, path, renamed(name, given.result_folder, "lat") if given.writes_lattices else None)
        for name, path, *_ in entries
    ]
    work = [files[task.start : task.stop] for task in tasks]
    results = chain.from_iterable(ordered_map(_job(call), work, forked(given.n_threads)))
    tally = Tally(call, len(entries), "were rescored")
    rows: list[Row] = []

    def transcriptions() -> Iterator[tuple[str, Transcription]]:
        for entry, result in zip(entries, progress(results, len(entries), "files"), strict=True):
            call.report(f"File: {entry.logical}")
            if isinstance(result, NoPathError):
                tally.fail(entry.logical, result)
                continue
            for name, value in result.statistics.items():
                print(f"{name:<14} {value}")
            rows.extend(result.rows)
            layout = LabelLayout(letters=(given.letters or "") + "T" * (not result.has_times))
            yield entry.logical, [as_labels(result.best, result.period_100ns, layout)]
        if len(tally.failures) == len(entries):
            tally.finish()  # raises, so that no empty result replaces an earlier one

    if given.finds_best:
        write_results(call, transcriptions())
    else:
        list(transcriptions())
    if given.ctm:
        write_ctm_results(given.ctm, rows)
    return tally.finish()


def _job(call: HtkCall) -> RescoringJob:
    given, dictionary = call.options, read_dictionary(call.arguments[0])
    scales = Scales(
        given.language_scale, given.word_penalty, given.acoustic_scale, given.pronunciation_scale
    )
    header = {"lmname": given.language_model} if given.language_model else {}
    header |= {"lmscale": f"{scales.language:.2f}", "wdpenalty": f"{scales.word_penalty:.2f}"}
    header |= {"prscale": f"{scales.pronunciation:.2f}", "acscale": f"{scales.acoustic:.2f}"}
    first, last = (
        limits and (limits[0] or math.inf, limits[1] or 0.0)
        for limits in (given.first_pruning, given.last_pruning)
    )
    return RescoringJob(
        dictionary,
        scales,
        given.takes_pronunciations,
        first,
        _expander(call, dictionary) if given.language_model else None,
        last,
        header | {"vocab": call.arguments[0]},
        given.fields,
        bool(given.ctm),
        given.wants_statistics,
    )


def _expander(call: HtkCall, dictionary: Dictionary) -> Expander:
    from pyhmmk.formats.arpa import read_arpa

    def names(side: str, usual: tuple[str, ...]) -> list[str]:
        return [*filter(None, (call.config.text(side + x, "") for x in ("LMWORD", "WORD"))), *usual]

    silent = [word for word, said in dictionary.items() if all(x.output == "" for x in said)]
    model = read_arpa(call.options.language_model)
    with blaming(call.options.language_model):
        return Expander(model, silent, names("START", OPENINGS), names("END", CLOSINGS))


TOOL = Tool(
    "HLRescore",
    "dictionary lattices...",
    "Prune lattices, rescore them with an n-gram, and find the best words and confidences.",
    "HLRescore -f -s 12 -p -5 -S lattices.scp -l '*' -i rec.mlf dict\n"
    "HLRescore -t 200 -n trigram.arpa -s 15 --ctm rec.ctm -S lattices.scp dict",
    OPTIONS,
    run,
    REFUSED,
)
