"""pyhmmk lm: estimate, mix, prune and test n-gram language models."""

from __future__ import annotations

from types import SimpleNamespace

from pyhmmk.corpus.text import Sentences, Text, characters, number_text
from pyhmmk.errors import blaming
from pyhmmk.evaluate.perplexity import perplexity
from pyhmmk.files.guard import will_read, will_write
from pyhmmk.files.kinds import ARPA
from pyhmmk.files.text import read_text
from pyhmmk.formats.arpa import is_arpa, read_arpa, write_arpa
from pyhmmk.formats.bigrams import read_word_list
from pyhmmk.formats.mlf import is_mlf, parse_mlf
from pyhmmk.model.ngram import END, MAX_ORDER, START, UNKNOWN, NGram, check_has_ends
from pyhmmk.train.ngram_edits import best_weights, interpolate, prune
from pyhmmk.train.ngrams import estimate_ngram

from .cli.options import Option, UsageError, at_most, count, positive, refuse_given
from .cli.standard import ENCODING
from .cli.tool import Call, Tool

ESTIMATION = (
    Option(
        "--order n",
        "order",
        "the length of the longest n-grams (default: 3)",
        (at_most(MAX_ORDER),),
    ),
    Option(
        "--vocabulary file",
        "vocabulary",
        "a word list or dictionary (default: the texts' words)",
        (str,),
    ),
    Option(
        "--min-counts n,n",
        "min_counts",
        "the counts that bigrams, trigrams and so on need in order to be kept",
        (lambda text: [count(part) for part in text.split(",")],),
    ),
)
MIXING = (
    Option(
        "--weights w,w",
        "weights",
        "interpolate the sources, with these weights",
        (lambda text: [positive(part) for part in text.split(",")],),
    ),
    Option(
        "--dev text",
        "dev",
        "interpolate the sources, with the weights that fit this text best",
        (str,),
    ),
)
OPTIONS = (
    Option(
        "-o file", "output", "the ARPA file to write; a name ending in .gz compresses it", (str,)
    ),
    *ESTIMATION,
    Option("--characters", "characters", "model characters, not words"),
    Option("--space name", "space", "with --characters, a name for the space", (str,)),
    *MIXING,
    Option(
        "--prune fraction",
        "threshold",
        "drop n-grams whose removal raises the perplexity by less than this fraction, such as 1e-7",
        (positive,),
    ),
    Option("--test text", "tests", "print the perplexity of this text", (str,), repeat=True),
    Option("--ends first last", "ends", f"sentence ends (default: {START} {END})", (str, str)),
    Option(
        "--unknown word", "unknown", "the name for words outside the vocabulary", (str,), UNKNOWN
    ),
    ENCODING,
)


def _sentences(path: str, given: SimpleNamespace) -> Sentences:
    """A sentence a line, or for each entry of a master label file."""
    lines: Sentences = (text := read_text(path)).split("\n")
    if is_mlf(text):
        entries = (entry for entry in parse_mlf(text, path) if not entry.arrow)
        lines = [[label.name for label in entry.transcription("HTK")[0]] for entry in entries]
    if not given.characters:
        return lines
    rows = (line.split() if isinstance(line, str) else line for line in lines)
    bare = (" ".join(word for word in row if word not in given.ends) for row in rows)
    return (characters(line, given.space or " ") for line in bare)


def _text(paths: list[str], given: SimpleNamespace) -> Text:
    each = [_sentences(path, given) for path in paths]
    with blaming(", ".join(paths)):
        return number_text((sentence for text in each for sentence in text), *given.ends)


def _models(sources: list[str], given: SimpleNamespace) -> list[NGram]:
    """Texts are pooled unless weights are asked for, or a model is among the sources."""
    models = {path: read_arpa(path) for path in sources if is_arpa(path)}
    for path, model in models.items():
        with blaming(path):
            check_has_ends(model.numbers, *given.ends)
    if not (paths := [path for path in sources if path not in models]):
        refuse_given(given, ESTIMATION, "to a model that is already estimated")
    is_pooled = not (models or given.weights or given.dev)
    pools = [paths] if is_pooled else [[path] for path in paths]
    texts = {pool[0]: _text(pool, given) for pool in pools}
    if given.vocabulary:
        vocabulary = read_word_list(given.vocabulary)
    else:  # the same for all, or a text would give the others' words no probability
        vocabulary = [word for text in texts.values() for word in text.words]
        vocabulary += [word for model in models.values() for word in model.words]
    for path, text in texts.items():
        models[path] = estimate_ngram(
            text,
            given.order or 3,
            vocabulary=vocabulary,
            min_counts=given.min_counts or (),
            unknown=given.unknown,
        )
    return [models[path] for path in (sources[:1] if is_pooled else sources)]


def run(call: Call) -> None:
    given, sources = call.options, call.arguments
    given.ends = first, last = given.ends or (START, END)
    if not sources or not (given.output or given.tests):
        raise UsageError("name a text or a model, and give -o or --test")
    if len(sources) == 1:
        refuse_given(given, MIXING, "to one source")
    if given.weights and (given.dev or len(given.weights) != len(sources)):
        raise UsageError(f"give a weight for each of the {len(sources)} sources, or else --dev")
    if given.space is not None and not given.characters:
        raise UsageError("--space needs --characters")
    will_read([*sources, given.vocabulary, given.dev, *given.tests])
    will_write(given.output, ARPA)
    tests = {path: _text([path], given) for path in given.tests}
    dev = given.dev and _text([given.dev], given)
    models, weights = _models(sources, given), given.weights
    if dev:
        weights = best_weights(models, dev, unknown=given.unknown)
        print("Weights:", ",".join(f"{weight:.3g}" for weight in weights))
    model = interpolate(models, weights) if len(models) > 1 else models[0]
    if given.threshold:
        model = prune(model, given.threshold, first, last)
    if given.output:
        write_arpa(given.output, model)
    starts = model.starts
    print(", ".join(f"{starts[n + 1] - starts[n]:,} {n}-grams" for n in range(1, model.order + 1)))
    for path, text in tests.items():
        result = perplexity(model, text, unknown=given.unknown)
        print(
            f"{path}: perplexity {result.perplexity:.2f} over {result.n_predicted:,} tokens, "
            f"and {sum(result.unknown.values()):,} unknown"
        )


TOOL = Tool(
    "pyhmmk lm",
    "sources...",
    "Estimate, mix, prune or test an n-gram language model.\n"
    "A source is a text with one sentence on each line, a master label file or an ARPA model.",
    "pyhmmk lm text.txt --order 3 -o trigram.arpa.gz --test held-out.txt\n"
    "pyhmmk lm books.arpa ours.txt --dev held-out.txt --prune 1e-8 -o mixed.arpa",
    OPTIONS,
    run,
)
