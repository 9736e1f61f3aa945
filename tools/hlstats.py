"""HLStats: counts, durations and bigrams of labels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from pyhmmk.errors import listing, warn
from pyhmmk.files.guard import will_write
from pyhmmk.files.kinds import ARPA, MATRIX_BIGRAM, NAMES
from pyhmmk.formats.arpa import write_arpa
from pyhmmk.formats.bigrams import write_matrix_bigram
from pyhmmk.formats.htk_text import quote, write_lines
from pyhmmk.formats.labels import Label, name_of
from pyhmmk.formats.models.files import read_model_list
from pyhmmk.model.ngram import ENTER, EXIT
from pyhmmk.train.bigrams import PairCounts, backoff_bigram, count_pairs, matrix_bigram

from .cli.label_options import LABEL_OPTIONS, given_transcripts
from .cli.options import Option, UsageError, non_negative, whole
from .cli.standard import STANDARD, HtkCall, start
from .cli.tool import Call, Tool

UNITS_PER_MS = 10_000


def _describe(call: HtkCall) -> Iterator[str]:
    given = call.options
    if given.most_physical is not None or given.most_logical is not None:
        yield "Computing Label Occurrence Statistics"
        for limit, kind in ((given.most_physical, "physical"), (given.most_logical, "logical")):
            if limit is not None:
                yield f"  upto {limit} {kind}"
    if given.bigram:
        yield "Computing Bigram Statistics"
        if given.backoff:
            yield f"  unifloor = {given.unigram_floor:f}\n  bgthresh = {given.threshold}"
            yield f"  discount = {call.config.real('DISCOUNT', 0.5):f}"
        else:
            yield f"  bigfloor = {given.floor:f}"
    if given.durations:
        yield "Computing Label Duration Statistics"


def _print_durations(transcripts: list[list[Label]], counts: dict[str, int]) -> None:
    durations: dict[str, list[float]] = {name: [] for name in list(counts)[1:-1]}
    for labels in transcripts:
        for name, begin, end, *_ in labels:
            if name in durations and begin is not None and end is not None:
                durations[name].append((end - begin) / UNITS_PER_MS)
    print("\nDuration Statistics:\n       Label   Count  AveDur  MinDur  MaxDur")
    for name, count in counts.items():
        lengths = durations.get(name)
        figures = (sum(lengths) / len(lengths), min(lengths), max(lengths)) if lengths else ()
        print(f"{name:>12} {count:7}" + "".join(f" {figure:7.1f}" for figure in figures))
    print()


def _print_counts(
    call: HtkCall, counts: dict[str, int], physical: dict[str, str], n_sentences: int
) -> None:
    given = call.options
    shared = Counter({physical.get(name, name): 0 for name in counts})
    opening, *_, closing = counts
    for name, count in counts.items():  # a sentence's own ends are no model's
        shared[physical.get(name, name)] += count - n_sentences * (name in (opening, closing))

    def rarest(seen: dict[str, int], limit: int) -> list[str]:
        rare = (name for name in reversed(seen) if seen[name] <= limit)
        return sorted(rare, key=seen.__getitem__)

    if given.most_logical is not None:
        print("\nLogical Model Counts:\n       Label   LCount   PCount")
        for name in rarest(counts, given.most_logical):
            print(f"{name:>12} {counts[name]:8} {shared[physical.get(name, name)]:8}")
    if given.most_physical is not None:
        print("\nPhysical Model Counts:\n       Label   PCount")
        for name in rarest(shared, given.most_physical):
            print(f"{name:>12} {shared[name]:8}")
    if given.most_logical is not None or given.most_physical is not None:
        print()


def _write_bigram(call: HtkCall, pairs: PairCounts) -> None:
    given, raw = call.options, call.config.boolean("RAWMITFORMAT", False)
    if given.backoff:
        model = backoff_bigram(
            pairs,
            discount=call.config.real("DISCOUNT", 0.5),
            threshold=given.threshold,
            unigram_floor=given.unigram_floor,
            decimals=4,
        )
        write_arpa(given.bigram, model, raw=raw, htk=True)
    else:
        write_matrix_bigram(given.bigram, matrix_bigram(pairs, floor=given.floor), raw=raw)


def run(raw_call: Call) -> None:
    call = start(raw_call)
    given = call.options
    if len(call.arguments) < 2:
        raise UsageError("expected a list of labels, then label files")
    if not (tasks := list(_describe(call))) and not given.cover:
        raise UsageError("nothing to do; give -b, -c, -d, -l or -p")
    will_write(given.bigram, ARPA, MATRIX_BIGRAM)
    will_write(given.cover, NAMES)
    physical = read_model_list(call.arguments[0])
    first, last = given.ends or (ENTER, EXIT)
    n_logical, n_physical = (len({*names, first, last}) for names in (physical, physical.values()))
    call.report(*tasks, "", "", f"Read Label list - {n_logical}/{n_physical} labels")
    found = list(given_transcripts(call))
    if empty := [name for name, labels in found if not labels]:
        warn(f"no labels in {listing(empty)}")
    transcripts = [labels for _, labels in found]
    sentences = [[*map(name_of, labels)] for labels in transcripts]
    pairs = count_pairs(sentences, physical, first, last)
    counts = dict(zip(pairs.words, pairs.word_counts.tolist(), strict=True))
    if unknown := sorted(set().union(*sentences) - counts.keys()):
        warn(f"labels that are not in {call.arguments[0]} are not counted: {listing(unknown)}")
    if given.durations:
        _print_durations(transcripts, counts)
    _print_counts(call, counts, physical, len(found) - len(empty))
    if given.bigram:
        _write_bigram(call, pairs)
    if given.cover:
        write_lines(given.cover, [quote(name) for name, count in counts.items() if count])


TOOL = Tool(
    "HLStats",
    "labelList labelFiles...",
    "Count labels, measure their durations and estimate bigrams.",
    "HLStats -b bigram.arpa -o words words.mlf\nHLStats -d -c 3 phones aligned.mlf",
    (
        Option("-b file", "bigram", "write a bigram: a matrix, unless -o is given", (str,)),
        Option("-c n", "most_logical", "list the labels seen at most n times", (whole,)),
        Option("-d", "durations", "print durations, in ms"),
        Option(
            "-f p", "floor", "the smallest probability in a matrix bigram", (non_negative,), 0.0
        ),
        Option("-h n", "table_size", "ignored: HTK's table size", (whole,)),
        Option("-l file", "cover", "write the labels that occur", (str,)),
        Option("-o", "backoff", "make the bigram an ARPA back-off model"),
        Option("-p n", "most_physical", "list the physical models seen at most n times", (whole,)),
        Option("-s first last", "ends", f"sentence ends (default: {ENTER} {EXIT})", (str, str)),
        Option("-t n", "threshold", "back off for pairs seen at most n times", (whole,), 0),
        Option("-u count", "unigram_floor", "the floor on a word's count", (non_negative,), 1.0),
        *(option for option in LABEL_OPTIONS if option.flag in ("-G", "-I")),
        *STANDARD,
    ),
    run,
)
