"""LPlex: the perplexity of a text under language models."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from pyhmmk.corpus.text import number_text
from pyhmmk.errors import InputError, blaming
from pyhmmk.evaluate.alignment import NULL_CLASS, NameNormaliser
from pyhmmk.evaluate.perplexity import Perplexity, perplexity
from pyhmmk.formats.arpa import RAW_TOKEN, read_arpa
from pyhmmk.formats.bigrams import read_word_list
from pyhmmk.formats.htk_text import read_lines, unquote
from pyhmmk.model.ngram import END, START

from .cli.label_options import LABEL_OPTIONS, given_transcripts
from .cli.options import Option, UsageError, count, positive
from .cli.standard import STANDARD, HtkCall, start
from .cli.tool import Call, Tool

OPTIONS = (
    Option("-e class label", "equivalences", "read a label as a class", (str, str), repeat=True),
    Option("-i weight file", "others", "mix in another model", (positive, str), repeat=True),
    Option("-n order", "orders", "test this order (default: the highest)", (count,), repeat=True),
    Option("-o", "list_unknown", "list the words that the vocabulary lacks"),
    Option("-t", "is_text", "the files are plain text, not labels"),
    Option("-u", "after_unknown", "also score the words that follow unknown ones"),
    Option("-w file", "word_list", "take only these words as known", (str,)),
    Option("-z name", "null_class", "the class whose labels are dropped", (str,), NULL_CLASS),
    *(option for option in LABEL_OPTIONS if option.flag in ("-G", "-I")),
    *STANDARD,
)


def _sentences(call: HtkCall, known: Collection[str], last: str) -> Iterator[list[str]]:
    if not call.options.is_text:
        yield from ([label.name for label in labels] for _, labels in given_transcripts(call))
        return
    for path in call.arguments[1:]:
        rows = map(RAW_TOKEN.findall, read_lines(path))
        lines = [[word if word in known else unquote(word) for word in row] for row in rows]
        is_marked = any(last in line for line in lines)  # so a sentence may span lines
        yield from [[word for line in lines for word in line]] if is_marked else lines


def _print(result: Perplexity, last: str, list_unknown: bool) -> None:
    n_unknown = sum(result.unknown.values())
    print(
        f"perplexity {result.perplexity:.4f}, var {result.variance:.4f}, "
        f"utterances {result.n_sentences}, words predicted {result.n_predicted}\n"
        f"num tokens {result.n_tokens}, OOV {n_unknown}, "
        f"OOV rate {n_unknown / (result.n_tokens - result.n_sentences):.2%} (excl. {last})"
    )
    if list_unknown:
        print(f"\nunique OOVs [{len(result.unknown)}]")
        print("".join(f"{word}\t{n}\n" for word, n in sorted(result.unknown.items())), end="")


def run(raw_call: Call) -> None:
    call = start(raw_call)
    given, config = call.options, call.config
    if len(call.arguments) < 2:
        raise UsageError("expected a language model, then label files, or text files with -t")
    if (rest := 1 - sum(weight for weight, _ in given.others)) <= 0:
        raise UsageError("the weights of -i must sum to less than 1")
    first, last = config.text("STARTWORD", START), config.text("ENDWORD", END)
    unknown, raw = (
        config.text("UNKNOWNNAME", "!!UNK"),
        config.boolean("RAWMITFORMAT", False) or None,
    )
    mixture = []
    for weight, path in [(rest, call.arguments[0]), *given.others]:
        call.report(f"Loading language model from {path}")
        mixture.append((weight, model := read_arpa(path, raw=raw)))
        if first not in model.numbers or last not in model.numbers:
            raise InputError(f"{path} lacks {first} or {last}; set STARTWORD and ENDWORD with -C")
    highest = max(model.order for _, model in mixture)
    if max(orders := given.orders or [highest]) > highest:
        raise InputError(f"-n {max(orders)} is above the order of the model, {highest}")
    known = {word for _, model in mixture for word in model.words}
    vocabulary = set(read_word_list(given.word_list) if given.word_list else known) - {unknown}
    rename = NameNormaliser(given.equivalences, null_class=given.null_class)
    sentences = list(map(rename, _sentences(call, known, last)))
    with blaming(", ".join(call.arguments[1:4])):
        text = number_text(sentences, first, last)
        for number, order in enumerate(orders):
            result = perplexity(
                mixture,
                text,
                order=order,
                vocabulary=vocabulary,
                after_unknown=given.after_unknown,
                unknown=unknown,
            )
            print(f"LPlex test #{number}: {order}-gram")
            _print(result, last, given.list_unknown)


TOOL = Tool(
    "LPlex",
    "model files...",
    "Measure the perplexity of a text under an ARPA model, or a mixture of them.",
    "LPlex -n 2 -n 3 -t trigram.arpa test.txt\nLPlex -i 0.3 other.arpa trigram.arpa words.mlf",
    OPTIONS,
    run,
    {"-c": "pruning a model of counts"},
)
