"""pyhmmk proto: write a prototype model that suits a feature file."""

from __future__ import annotations

import os

from pyhmmk.features.loader import FeatureLoader
from pyhmmk.features.streams import default_stream_widths
from pyhmmk.files.guard import will_write
from pyhmmk.files.kinds import prototype
from pyhmmk.formats.models.files import write_models
from pyhmmk.formats.script import parse_entry
from pyhmmk.model.topology import prototypes

from .cli.options import Option, UsageError, count
from .cli.shape_options import SHAPE_OPTIONS
from .cli.standard import SOURCE_FORMAT, STANDARD, start
from .cli.tool import Call, Tool


def counts(text: str) -> list[int]:
    return [count(part) for part in text.split(",")]


OPTIONS = (
    Option("-o file", "output", "the file to write", (str,), "proto"),
    Option("--states n", "n_states", "the number of emitting states", (count,), 3),
    Option(
        "--mixtures n",
        "n_mix",
        "Gaussians in each state, or n,n... with one for each stream (default: 1)",
        (counts,),
    ),
    Option(
        "--symbols n",
        "n_symbols",
        "for discrete data, the codebook's size, or n,n... with one for each stream",
        (counts,),
    ),
    *SHAPE_OPTIONS,
    Option("--streams n", "n_streams", "the number of streams, divided as in HTK", (count,), 1),
    SOURCE_FORMAT,
    *STANDARD,
)


def run(raw_call: Call) -> None:
    call = start(raw_call)
    given = call.options
    if not call.arguments:
        raise UsageError("name a feature file, or a list of them with -S")
    name = os.path.splitext(os.path.basename(given.output))[0]
    will_write(given.output, prototype(name))
    frames, _, kind = FeatureLoader(call.config).load(parse_entry(call.arguments[0]))
    if kind.base == "WAVEFORM":
        raise UsageError(f"{call.arguments[0]} is audio; set TARGETKIND with -C")
    is_discrete = kind.base == "DISCRETE"
    if is_discrete != bool(given.n_symbols) or (is_discrete and given.n_mix):
        raise UsageError(
            f"the data is {kind}: --symbols is for DISCRETE data, which needs _V and VQTABLE in "
            "the config, and --mixtures for any other"
        )
    n_streams = frames.shape[1] if is_discrete else given.n_streams
    sizes = given.n_symbols or given.n_mix or [1]
    if len(sizes) not in (1, n_streams):
        raise UsageError(f"give one size, or one for each of the {n_streams} streams")
    widths = default_stream_widths(kind, frames.shape[1], n_streams)
    shape = {name: (given.n_states, sizes)}
    write_models(given.output, prototypes(shape, kind, widths, given.topology, given.covariance))


TOOL = Tool(
    "pyhmmk proto",
    "featureFile",
    "Write a prototype model for HInit or HCompV, with the kind and size of a feature file.",
    "pyhmmk proto --states 5 --mixtures 2 -S train.scp -o proto",
    OPTIONS,
    run,
)
