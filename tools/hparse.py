"""HParse: turn a grammar into a network of words."""

from __future__ import annotations

from pyhmmk.files.guard import will_write
from pyhmmk.files.kinds import NETWORK
from pyhmmk.formats.grammar import read_grammar
from pyhmmk.formats.slf import write_network
from pyhmmk.graph.grammars import grammar_network

from .cli.options import Option, UsageError
from .cli.standard import STANDARD, start
from .cli.tool import Call, Tool


def run(raw_call: Call) -> None:
    call = start(raw_call, inputs=slice(1))
    if len(call.arguments) != 2:
        raise UsageError("expected a grammar and the network to write")
    if call.config.boolean("V1COMPAT", False):
        raise call.config.invalid("V1COMPAT", "F, as HTK 1.5's grammars are not supported")
    source, target = call.arguments
    will_write(target, NETWORK)
    call.report(f"Creating HParse net from file {source}")
    network = grammar_network(read_grammar(source), weighted=call.options.weighted)
    call.report(
        f"Generating Lattice with {len(network.words)} nodes and {len(network.sources)} links",
        f"Writing Word Lattice to {target}",
    )
    write_network(target, network, fields="l" if call.options.weighted else "")


TOOL = Tool(
    "HParse",
    "grammar network",
    "Turn a grammar into a network of words for HVite.",
    "HParse digits.gram digits.slf",
    (
        Option("-l", "weighted", "give equal probabilities to the words that can follow each word"),
        *STANDARD,
    ),
    run,
    {
        "-b": "binary networks",
        "-c": "HTK 1.5's grammars",
        "-d": "a dictionary from an HTK 1.5 grammar",
    },
)
