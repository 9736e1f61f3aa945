"""HSGen: random sentences from a network."""

from __future__ import annotations

import math
from itertools import islice

from pyhmmk.errors import InputError, blaming, unknown_listing
from pyhmmk.formats.dictionary import read_dictionary
from pyhmmk.formats.slf import read_network
from pyhmmk.graph.random_sentences import random_sentences

from .cli.options import Option, UsageError, count, whole
from .cli.standard import STANDARD, start
from .cli.tool import Call, Tool


def run(raw_call: Call) -> None:
    call = start(raw_call)
    given = call.options
    if len(call.arguments) != 2:
        raise UsageError("expected a network and a dictionary")
    source, dictionary_path = call.arguments
    network, dictionary = read_network(source), read_dictionary(dictionary_path)
    used = dict.fromkeys(word for word in network.words if word is not None)
    if missing := [word for word in used if word not in dictionary]:
        lacking = unknown_listing(missing, dictionary)
        raise InputError(f"{dictionary_path} lacks these words of {source}: {lacking}")
    call.report(
        f"HSGen {given.n_sentences} sents from lattice {source}/dictionary {dictionary_path}"
    )
    outputs = {word: dictionary[word][0].output for word in used}
    shown = {word: "" if output == "" else f"{output or word} " for word, output in outputs.items()}
    lengths, total = [], 0.0
    with blaming(source):
        for words, score in islice(random_sentences(network, given.seed), given.n_sentences):
            lengths.append(len(words))
            total -= score
            call.report(f"Sentence {len(lengths)}:")
            if not given.quiet:
                print(f"{len(lengths)}. " * given.numbered + "".join(map(shown.__getitem__, words)))
    if given.statistics:
        entropy, n_null = total / math.log(2) / max(sum(lengths), 1), network.words.count(None)
        print(f"Number of Nodes = {len(network.words)} [{n_null} null], Vocab Size = {len(used)}")
        print(f"Entropy = {entropy:f},  Perplexity = {2 ** min(entropy, 1000):f}")
        print(
            f"{len(lengths)} Sentences: average len = {sum(lengths) / len(lengths):.1f}, "
            f"min={min(lengths)}, max={max(lengths)}"
        )


TOOL = Tool(
    "HSGen",
    "network dictionary",
    "Print random sentences that a network allows, and estimate its perplexity.",
    "HSGen -l -n 200 digits.slf dict > prompts.txt\nHSGen -s -q -n 10000 digits.slf dict",
    (
        Option("-l", "numbered", "number the sentences"),
        Option("-n count", "n_sentences", "how many sentences to generate", (count,), 100),
        Option("-q", "quiet", "do not print the sentences"),
        Option("-s", "statistics", "print the entropy, the perplexity and the lengths"),
        Option("--seed n", "seed", "make the same sentences on every run", (whole,)),
        *STANDARD,
    ),
    run,
)
