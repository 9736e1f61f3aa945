"""HList: show audio and feature files, as stored or as converted."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from types import SimpleNamespace

from pyhmmk.features.conversion import column_names
from pyhmmk.features.loader import DISCRETE, WAVEFORM, FeatureLoader, StoredFrames
from pyhmmk.features.streams import default_stream_widths, stream_columns
from pyhmmk.formats.feature_file import SHORT_KINDS, Features
from pyhmmk.formats.script import ScriptEntry, parse_entry
from pyhmmk.model.arrays import Indices

from .cli.options import Option, UsageError, count, whole
from .cli.standard import SOURCE_FORMAT, STANDARD, start
from .cli.tool import Call, Tool

WIDE_ENOUGH = 60  # for two fields of a header on a line
LONGEST_RULE = 2000

OPTIONS = (
    Option("-d", "symbols_only", "list only the VQ symbols"),
    Option("-e n", "last", "the last frame to list", (whole,)),
    Option("-h", "source_header", "show the source's header"),
    Option("-i n", "per_line", "values on each line", (count,), 10),
    Option("-n n", "n_streams", "divide each frame into streams", (count,), 1),
    Option("-o", "structure", "name each value of a frame"),
    Option("-r", "raw", "list only the numbers, with one frame on each line"),
    Option("-s n", "first", "the first frame to list, counted from 0", (whole,)),
    Option("-t", "target_header", "show the header after conversion"),
    Option("-z", "no_data", "do not list the data"),
    SOURCE_FORMAT,
    *STANDARD,
)


def run(raw_call: Call) -> None:
    given, files, config, trace, _ = start(raw_call)
    given.trace = trace
    if not files:
        raise UsageError("expected a file to list")
    if given.last is not None and given.last < (given.first or 0):
        raise UsageError("-e must not be less than -s")
    loader = FeatureLoader(config)
    for word in files:
        sys.stdout.writelines(f"{line}\n" for line in _listing(loader, parse_entry(word), given))


def _listing(loader: FeatureLoader, entry: ScriptEntry, given: SimpleNamespace) -> Iterator[str]:
    source = loader.read(entry)
    target = loader.converted(source, entry)
    page = Page(given, cell_width=7 if target.kind == WAVEFORM else 8)
    if given.trace & 1:
        what = "Waveform from File" if target.kind == WAVEFORM else "Parameter Vectors from"
        yield f" Listing {what} {entry.logical}"
    if given.source_header:
        yield from page.header(f"Source: {entry.logical}", source)
    if target.kind == WAVEFORM:
        yield from () if given.no_data else _samples(target, page, given)
    else:
        has_symbols = loader.quantises or given.symbols_only or target.kind == DISCRETE
        symbols = loader.quantised(target, entry) if has_symbols else None
        if given.target_header:
            kind = target.kind.adding("V" if symbols and target.kind != DISCRETE else "")
            yield from page.header("Target", StoredFrames(*target._replace(kind=kind), "HTK"))
        yield from _observations(target, symbols, page, given)
    yield from page.rule("END")


def _samples(audio: Features, page: Page, given: SimpleNamespace) -> Iterator[str]:
    first, last = given.first or 0, len(audio.frames) - 1
    if given.last is not None:
        last = min(last, given.last + (given.first is None))  # without -s, HTK lists one more
    yield from page.rule(f"Samples: {first}->{last}")
    for at in range(first, last + 1, given.per_line):
        values = audio.frames[at : min(at + given.per_line, last + 1), 0].tolist()
        yield ("" if given.raw else f"{at:5}: ") + "".join(f"{round(v):7}" for v in values)


def _observations(
    target: Features, symbols: Features | None, page: Page, given: SimpleNamespace
) -> Iterator[str]:
    frames, _, kind = target
    streams: list[Indices] = []
    if kind != DISCRETE and not given.symbols_only:
        widths = default_stream_widths(kind, frames.shape[1], given.n_streams)
        streams = stream_columns(kind, frames.shape[1], widths)
    if given.structure:
        yield from page.rule("Observation Structure")
        indices = ["VQindex"] * symbols.frames.shape[1] if symbols else []
        names = [f"{name:>8}" for name in column_names(kind, frames.shape[1])]
        yield from page.frame("x", indices, names, streams)
    if given.no_data:
        return
    first, last = given.first or 0, -1 if given.last is None else given.last
    yield from page.rule(f"Samples: {first}->{last}")
    for t in range(len(frames))[first : last + 1 or None]:
        indices = [f"{symbol:.0f}" for symbol in symbols.frames[t]] if symbols else []
        values = frames[t].tolist()
        if not given.raw:
            yield from page.frame(str(t), indices, [f" {v:7.3f}" for v in values], streams)
        elif streams:
            yield ("%e " * len(values)) % tuple(values)
        else:
            yield "".join(f"{index} " for index in indices)


class Page:
    """HTK's layout."""

    def __init__(self, given: SimpleNamespace, cell_width: int) -> None:
        self.per_line, self.is_raw = given.per_line, given.raw
        self.width = min(cell_width * (given.per_line + 1), LONGEST_RULE)

    def rule(self, title: str) -> Iterator[str]:
        if not self.is_raw:
            yield f"{f' {title} ':-^{self.width}}"

    def header(self, title: str, source: StoredFrames) -> Iterator[str]:
        frames, period, kind, format = source
        n_frames, width = frames.shape
        value_bytes = 2 if kind.base in SHORT_KINDS or kind.has("C") else 4
        pairs = (
            (f"  Sample Bytes:  {width * value_bytes:<7}", f"  Sample Kind:   {kind}"),
            (f"  Num Comps:     {width:<7}", f"  Sample Period: {period / 10:.1f} us"),
            (f"  Num Samples:   {n_frames:<7}", f"  File Format:   {format}"),
        )
        yield from self.rule(title)
        yield from map(("" if self.width > WIDE_ENOUGH else "\n").join, pairs)

    def frame(
        self, name: str, symbols: Sequence[str], cells: Sequence[str], streams: Sequence[Indices]
    ) -> Iterator[str]:
        if symbols:
            yield f"{name}:".ljust(6) + "".join(f" VQ[{n}]={s} " for n, s in enumerate(symbols, 1))
        for number, columns in enumerate(streams, 1):
            head = f"{name}.{number}:" if len(streams) > 1 else "" if symbols else f"{name}:"
            shown = [cells[column] for column in columns.tolist()]
            for at in range(0, len(shown), self.per_line):
                yield ("" if at else head).ljust(6) + "".join(shown[at : at + self.per_line])


TOOL = Tool(
    "HList",
    "file ...",
    "Show audio and feature files.\nWith a TARGETKIND, it shows the features after conversion.",
    "HList -h -e 2 utterance.mfc",
    OPTIONS,
    run,
    refused={"-p": "playing audio"},
)
