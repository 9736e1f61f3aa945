"""HQuant: make a codebook for vector quantisation."""

from __future__ import annotations

from pyhmmk.corpus.moments import moments
from pyhmmk.corpus.samples import load_samples
from pyhmmk.features.loader import FeatureLoader
from pyhmmk.features.streams import default_stream_widths
from pyhmmk.files.guard import will_write
from pyhmmk.files.kinds import CODEBOOK
from pyhmmk.formats.codebook import codebook_lines, write_codebook
from pyhmmk.formats.script import parse_entry
from pyhmmk.train.codebooks import CodebookSettings, check_size, train_codebook

from .cli.data_trace import print_loading, print_moments
from .cli.label_options import LABEL_OPTIONS, label_finder
from .cli.options import Option, UsageError, count
from .cli.standard import SOURCE_FORMAT, STANDARD, THREADS, HtkCall, start
from .cli.tool import Call, Tool

DEFAULT_SIZE = 256
TRACE_PROGRESS, TRACE_MOMENTS, TRACE_LOADING, TRACE_TABLE = 0o1, 0o2, 0o14, 0o60

OPTIONS = (
    Option("-d", "diagonal", "Mahalanobis distance with diagonal covariances (default: Euclidean)"),
    Option("-f", "full", "Mahalanobis distance with full covariances"),
    Option("-g", "shares_covariance", "with -d or -f, use the covariance of all the data"),
    Option("-l label", "label", "use only the segments with this label", (str,)),
    Option(
        "-n stream n",
        "sizes",
        "the size of a stream's codebook (default: 256)",
        (count, count),
        repeat=True,
    ),
    Option("-s n", "n_streams", "number of streams", (count,), 1),
    Option("-t", "is_tree", "make binary trees, whose sizes must be powers of 2"),
    Option(
        "-w stream n",
        "widths",
        "the width of a stream; give it for all streams or none",
        (count, count),
        repeat=True,
    ),
    SOURCE_FORMAT,
    *LABEL_OPTIONS,
    *STANDARD,
    THREADS,
)


def run(raw_call: Call) -> None:
    call = start(raw_call, inputs=slice(1, None))
    given = call.options
    if len(call.arguments) < 2:
        raise UsageError("name the codebook to write, then the training files or -S")
    path, *words = call.arguments
    settings = _settings(call)
    sizes, widths = dict(given.sizes), dict(given.widths)
    if (last := max([0, *sizes, *widths])) > given.n_streams:
        raise UsageError(f"there is no stream {last}; give the number of streams with -s")
    if widths and len(widths) < given.n_streams:
        raise UsageError("-w must be given for every stream, or for none")
    for size in sizes.values():
        check_size(size, settings.is_tree)
    # In `HQuant *.mfc`, data stands where the codebook should.
    will_write(path, CODEBOOK)

    finder = None if given.label is None else label_finder(call)
    entries = [parse_entry(word) for word in words]
    corpus = load_samples(entries, FeatureLoader(call.config), finder, given.label, given.n_threads)
    stream_widths = [width for _, width in sorted(widths.items())] or list(
        default_stream_widths(corpus.kind, corpus.width, given.n_streams)
    )
    if call.trace & TRACE_LOADING:
        print_loading(corpus)
    if call.trace & TRACE_MOMENTS:
        print_moments(moments(corpus, full=given.full), corpus.kind, stream_widths)
    if call.trace & TRACE_PROGRESS:
        method = "Tree" if settings.is_tree else "Flat"
        for stream, width in enumerate(stream_widths, 1):
            print(f"{method}-clustering data for stream {stream} (width {width})", flush=True)
    all_sizes = [sizes.get(stream, DEFAULT_SIZE) for stream in range(1, given.n_streams + 1)]
    codebook = train_codebook(corpus, stream_widths, all_sizes, settings)
    write_codebook(path, codebook)
    if call.trace & TRACE_PROGRESS:
        print(*(f"[{len(nodes.symbols)}]" for nodes in codebook.streams), f"entries -> {path}")
    if call.trace & TRACE_TABLE:
        print(*codebook_lines(codebook), sep="\n")


def _settings(call: HtkCall) -> CodebookSettings:
    given, defaults = call.options, CodebookSettings()
    if given.diagonal and given.full:
        raise UsageError("give either -d or -f, not both")

    def at_least_one(name: str, default: int) -> int:
        if (value := call.config.integer(name, default)) < 1:
            raise call.config.invalid(name, "at least 1")
        return value

    return CodebookSettings(
        "diagonal" if given.diagonal else "full" if given.full else "euclidean",
        given.is_tree,
        given.shares_covariance,
        at_least_one("MAXCLUSTITER", defaults.max_iterations),
        at_least_one("MINCLUSTSIZE", defaults.min_cluster_size),
    )


TOOL = Tool(
    "HQuant",
    "codebook trainFiles...",
    "Cluster frames into a codebook for vector quantisation.",
    "HQuant -s 3 -n 1 256 -n 2 64 -n 3 16 -C features.cfg -S train.scp codebook",
    OPTIONS,
    run,
)
