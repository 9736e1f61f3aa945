"""HBuild: make a network from a word list, an n-gram or a lattice with sub-lattices."""

from __future__ import annotations

from pyhmmk.errors import InputError, listing
from pyhmmk.files.guard import will_read, will_write
from pyhmmk.files.kinds import NETWORK
from pyhmmk.formats.arpa import read_arpa
from pyhmmk.formats.bigrams import read_matrix_bigram, read_word_list
from pyhmmk.formats.slf import NULL, read_network, write_network
from pyhmmk.graph.ngram_networks import bigram_network, word_loop
from pyhmmk.model.ngram import ENTER, EXIT
from pyhmmk.model.words import WordNetwork

from .cli.options import Option, UsageError
from .cli.standard import STANDARD, HtkCall, start
from .cli.tool import Call, Tool


def _from_bigram(call: HtkCall, path: str) -> WordNetwork:
    given = call.options
    call.report(f"Reading bigram from file {path}")
    read = read_matrix_bigram if given.matrix else read_arpa
    model = read(path, raw=call.config.boolean("RAWMITFORMAT", False))
    call.report(f"Converting {'matrix' if given.matrix else 'back-off'} bigram -> lattice")
    first, last = given.ends or (ENTER, EXIT)
    try:
        return bigram_network(model, first, last, without=[given.unknown] * given.zap)
    except InputError as error:
        raise InputError(f"{path}: {error} (-s)") from None


def _from_lattice(call: HtkCall, path: str) -> WordNetwork:
    call.report(f"Reading input lattice from file {path}", "Expanding multi-level lattice")
    return read_network(path)


def run(raw_call: Call) -> None:
    call = start(raw_call, inputs=slice(1))
    given = call.options
    if len(call.arguments) != 2:
        raise UsageError("expected a word list and the network to write")
    sources = list(filter(None, (given.matrix, given.backoff, given.lattice)))
    if len(sources) > 1:
        raise UsageError("give only one of -m, -n and -x")
    word_list, target = call.arguments
    will_read(sources)
    will_write(target, NETWORK)
    words = read_word_list(word_list)
    if sources:
        network = (_from_lattice if given.lattice else _from_bigram)(call, sources[0])
        listed = set(words)
        if unknown := [w for w in dict.fromkeys(network.words) if w and w not in listed]:
            raise InputError(
                f"{word_list} lacks these words of {sources[0]}: {listing(unknown)}; add them"
                + ("" if given.lattice else ", or drop one with -u WORD -z")
            )
    else:
        call.report("Building word loop")
        network = word_loop(words, *given.brackets or ())
    call.report(f"Saving lattice to file {target}")
    write_network(target, network, fields="vl")


TOOL = Tool(
    "HBuild",
    "wordList network",
    "Make a word network for HVite from a word list, an n-gram or a lattice.",
    "HBuild -t SENT-START SENT-END words loop.slf\n"
    "HBuild -n bigram.arpa -s '<s>' '</s>' -u '<unk>' -z words bigram.slf",
    (
        Option("-m file", "matrix", "read a matrix bigram", (str,)),
        Option("-n file", "backoff", "read an ARPA back-off model of any order", (str,)),
        Option(
            "-s first last", "ends", f"sentence ends for -n (default: {ENTER} {EXIT})", (str, str)
        ),
        Option(
            "-t first last", "brackets", "the words to put before and after a word loop", (str, str)
        ),
        Option("-u word", "unknown", "the bigram's unknown word", (str,), NULL),
        Option("-x file", "lattice", "expand a lattice's sub-lattices", (str,)),
        Option("-z", "zap", "leave the unknown word out"),
        *STANDARD,
    ),
    run,
    {"-b": "binary networks", "-w": "Resource Management word-pair grammars"},
)
