"""HTag: label the tokens of text, or the frames of feature files."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Sequence
from typing import Any

from pyhmmk.errors import InputError, listing, suggestion, warn
from pyhmmk.evaluate.entities import score_tags
from pyhmmk.files.guard import will_write
from pyhmmk.files.kinds import MLF, TEXT, tensors
from pyhmmk.files.writing import renamed, write_bytes
from pyhmmk.formats.mlf import write_mlf
from pyhmmk.formats.script import parse_entry, read_script
from pyhmmk.formats.tables.conll import CONLLU_FIELDS, Document, read_conll
from pyhmmk.tagger.encoders import FrameEncoder
from pyhmmk.tagger.files import FORMAT, read_tagger, write_tagger
from pyhmmk.tagger.frames import kind_name, labelled_frames, load_frames, timed_labels
from pyhmmk.tagger.model import Tagger
from pyhmmk.tagger.templates import NAMED_SETS, TemplateEncoder, read_templates
from pyhmmk.tagger.training import CHOICES, TaggerOutcome, TaggerSettings, train_tagger

from .cli.label_options import LABEL_OPTIONS, label_finder
from .cli.options import (
    Option,
    UsageError,
    count,
    non_negative,
    one_of,
    positive,
    refuse_given,
    whole,
    with_given,
)
from .cli.standard import ENCODING, STANDARD, HtkCall, start
from .cli.tool import Call, Tool

UPOS_TAGS = "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X"


def cost(text: str) -> float:
    return math.inf if text.lower() == "inf" else positive(text)


def choice(name: str, help: str) -> Option:
    values = CHOICES[name]
    text = f"{help}: {', '.join(values)} (default: {values[0]})"
    return Option(f"--{name} name", name, text, (one_of(*values),))


TRAINING = (
    choice("learner", "the kind of model"),
    Option(
        "--dev file",
        "dev",
        "development data for choosing C and the best pass (for frames, a script file)",
        (str,),
    ),
    Option(
        "--cost C",
        "C",
        "the penalty for violating the margin; inf gives a hard margin (default: from the data)",
        (cost,),
    ),
    choice("margin", "the margin required over a wrong tag sequence"),
    choice("kernel", "how tokens are compared"),
    Option("--degree n", "degree", "the poly kernel's degree (default: 2)", (count,)),
    Option("--gamma f", "gamma", "the kernel's scale (default: from the data)", (positive,)),
    Option("--coef0 f", "coef0", "the poly kernel's constant (default: 1)", (non_negative,)),
    Option(
        "--cache mb",
        "cache_mb",
        "the size of the kernel cache in megabytes (default: 512)",
        (non_negative,),
    ),
    Option("--passes n", "max_passes", "the most passes over the data (default: 15)", (count,)),
    Option(
        "--tolerance f",
        "tolerance",
        "stop when the duality gap is this fraction of the dual objective (default: 0.01)",
        (non_negative,),
    ),
    Option("--seed n", "seed", "seed for shuffling the sentences (default: 0)", (whole,)),
    Option("--features set", "features", "default, basic, or a file of templates", (str,)),
    Option("--frames", "frames", "the files hold frames, with timed labels (implied by -I and -L)"),
    Option("--context n", "context", "frames to add on each side (default: 0)", (whole,)),
)
OUTPUT = Option(
    "-o file",
    "output",
    "for train, the model to write; for tag, the text or MLF (default: stdout)",
    (str,),
)
FIELD = Option(
    "--field name",
    "field",
    "the CoNLL-U field that holds the tags (default: upos for train, otherwise the model's)",
    (one_of(*CONLLU_FIELDS),),
)
OPTIONS = (OUTPUT, FIELD, *TRAINING, ENCODING, *LABEL_OPTIONS, *STANDARD)


def refuse(call: HtkCall, names: Sequence[str], reason: str) -> None:
    refuse_given(call.options, (option for option in OPTIONS if option.name in names), reason)


def settings_of(call: HtkCall, has_frames: bool) -> TaggerSettings:
    settings = with_given(TaggerSettings(), call.options)
    if settings.learner != "svm":
        refuse(call, ["C", "margin", "tolerance"], f"to the {settings.learner}")
    if settings.learner == "hmm":
        refuse(call, ["kernel", "max_passes", "seed", "features"], "to the hmm")
    if settings.kernel != "poly":
        refuse(call, ["degree", "coef0"], "without --kernel poly")
    if settings.kernel == "linear":
        refuse(call, ["gamma", "cache_mb"], "to a linear model")
    if has_frames:
        refuse(call, ["features", "field"], "to frames")
        return settings
    refuse(call, ["context"], "to text")
    name = call.options.features or "default"
    if name not in NAMED_SETS and not os.path.exists(name):
        raise UsageError(f"--features {name} is not {', '.join(NAMED_SETS)} or a file")
    return settings._replace(features=name if name in NAMED_SETS else read_templates(name))


def labelled(
    call: HtkCall, files: Sequence[str], has_frames: bool, source: str
) -> tuple[list[Any], list[list[str]], str]:
    """Sentences, their tags, and the CoNLL-U field or parameter kind that they came from."""
    if has_frames:
        entries = [parse_entry(word) for word in files]
        loaded = load_frames(entries, call.config, source)
        return *labelled_frames(entries, loaded, label_finder(call)), kind_name(loaded[0])
    documents = read_documents(call, files)
    field = source or ("upos" if any(document.is_conllu for document in documents) else "")
    return *labelled_text(documents, field), field


def read_documents(call: HtkCall, files: Sequence[str]) -> list[Document]:
    refuse(call, [option.name for option in LABEL_OPTIONS], "to text")
    return list(map(read_conll, files))


def labelled_text(documents: list[Document], field: str) -> tuple[list[Any], list[list[str]]]:
    parts = [document.labelled(field) for document in documents]
    return [rows for part in parts for rows in part[0]], [t for part in parts for t in part[1]]


def field_for(call: HtkCall, tagger: Tagger, documents: list[Document]) -> str:
    """The CoNLL-U field that the model's tags belong in."""
    if not (conllu := [document.path for document in documents if document.is_conllu]):
        refuse(call, ["field"], "to plain columns")
        return ""
    if field := call.options.field or tagger.source:
        return str(field)
    if foreign := sorted(set(tagger.tags).difference(UPOS_TAGS.split())):
        raise InputError(
            f"{conllu[0]} is CoNLL-U, but the model was not trained on one of its fields, and has "
            f"tags that are not UPOS, such as {foreign[0]}; name their field with --field "
            f"({', '.join(CONLLU_FIELDS)}), or give the words in plain columns"
        )
    return "upos"


def describe(outcome: TaggerOutcome) -> str:
    words = [f"C {outcome.C:.3g}"] if outcome.C else []
    words += [f"pass {outcome.n_passes}"] if outcome.n_passes else []
    if found := outcome.objective:
        words.append(f"primal {found.primal:.6g}, dual {found.dual:.6g}, gap {found.gap:.3g}")
    if outcome.dev_score is not None:
        words.append(f"dev {100 * outcome.dev_score:.2f}")
    return ", ".join(words)


def train(call: HtkCall, files: list[str]) -> None:
    given = call.options
    if not given.output:
        raise UsageError("train needs -o MODEL")
    will_write(given.output, tensors(FORMAT))
    has_frames = bool(given.frames or given.mlfs or given.label_folder)
    settings = settings_of(call, has_frames)
    sentences, tags, source = labelled(call, files, has_frames, given.field or "")
    dev = None
    if given.dev:
        if not (dev_files := read_script(given.dev) if has_frames else [given.dev]):
            raise InputError(f"{given.dev} lists no files")
        dev = labelled(call, dev_files, has_frames, source)[:2]
    tagger, outcome = train_tagger(
        sentences, tags, settings, dev, lambda o: call.report(describe(o))
    )
    write_tagger(given.output, tagger._replace(source=source))
    sizes = f"{sum(map(len, tags)):,} tokens, {len(set(tagger.tags))} tags"
    print(", ".join(filter(None, [sizes, describe(outcome)])))


def tag_text(call: HtkCall, tagger: Tagger, files: list[str]) -> None:
    if broken := [tag for tag in tagger.tags if not tag or set(tag) & set("\t\n\r")]:
        raise InputError(f"the tag {broken[0]!r} cannot fill a column; use SequenceTagger")
    documents = read_documents(call, files)
    field, texts = field_for(call, tagger, documents), []
    for document in documents:
        if len(document.sentences) == 1 and not document.is_conllu:
            first = document.sentences[0][0]
            if len(first) > 2 and first[-1] not in tagger.tags:
                warn(
                    f"{document.path}: each line is taken as one token with {len(first)} columns; "
                    "to tag sentences, put one word on each line"
                )
        texts.append(document.with_tags(tagger.tag(document.sentences), field))
    # Without a blank line, one file's last sentence would run on into the next file.
    text = "".join(part.rstrip("\n") + "\n\n" for part in texts[:-1] if part) + texts[-1]
    if call.options.output:
        write_bytes(call.options.output, text.encode())
    else:
        sys.stdout.write(text)


def tag_frames(call: HtkCall, tagger: Tagger, files: list[str]) -> None:
    if not call.options.output:
        raise UsageError("tagging frames needs -o MLF")

    def transcribed(word: str) -> tuple[str, Any]:
        entry = parse_entry(word)
        [(frames, period, _)] = load_frames([entry], call.config, tagger.source)
        labels = timed_labels(tagger.tag([frames])[0], period)
        return renamed(entry.logical, extension="rec"), [labels]

    write_mlf(call.options.output, map(transcribed, files))


def evaluate(call: HtkCall, tagger: Tagger, files: list[str], has_frames: bool) -> None:
    if has_frames:
        sentences, tags, _ = labelled(call, files, has_frames, tagger.source)
    else:
        documents = read_documents(call, files)
        sentences, tags = labelled_text(documents, field_for(call, tagger, documents))
    if unseen := {tag for sentence in tags for tag in sentence} - set(tagger.tags):
        warn(f"tags that the model lacks count as errors: {listing(sorted(unseen))}")
    scores = score_tags(tags, tagger.tag(sentences))
    print(f"accuracy {100 * scores.accuracy:.2f} ({scores.n_correct} of {scores.n_tokens} tokens)")
    if scores.entities is not None:
        for name, tally in [("entities", scores.entities), *scores.by_type.items()]:
            print(
                f"{name:<8} precision {100 * tally.precision:.2f} recall {100 * tally.recall:.2f} "
                f"F1 {100 * tally.f1:.2f} "
                f"({tally.correct} right, {tally.found} found, {tally.wanted} wanted)"
            )


def run(raw_call: Call) -> None:
    call = start(raw_call)
    action, *files = call.arguments or [""]
    if action not in (actions := ("train", "tag", "eval")):
        raise UsageError(f"start with train, tag or eval{suggestion(action, actions)}")
    if len(files) < (1 if action == "train" else 2):
        raise UsageError(f"{action} needs {'' if action == 'train' else 'a model and '}a file")
    if action == "train":
        return train(call, files)
    unused = [*TRAINING, *(LABEL_OPTIONS if action == "tag" else [OUTPUT])]
    refuse(call, [option.name for option in unused], f"to {action}")
    tagger = read_tagger(files[0])
    has_frames = isinstance(tagger.encoder, FrameEncoder)
    will_write(call.options.output, MLF if has_frames else TEXT)
    if has_frames:
        refuse(call, ["field"], "to frames")
    elif not isinstance(tagger.encoder, TemplateEncoder):
        raise InputError(f"{files[0]} needs feature dictionaries; use it through SequenceTagger")
    elif tagger.source not in ("", *CONLLU_FIELDS):
        raise InputError(f"{files[0]} is damaged: CoNLL-U has no field {tagger.source}")
    if action == "eval":
        return evaluate(call, tagger, files[1:], has_frames)
    return (tag_frames if has_frames else tag_text)(call, tagger, files[1:])


TOOL = Tool(
    "HTag",
    "train FILE... -o MODEL | tag MODEL FILE... | eval MODEL FILE...",
    "Tag CoNLL text, or the frames of feature files, with a hidden Markov SVM.",
    "HTag train esp.train --dev esp.testa -o names.tagger\nHTag eval names.tagger esp.testb",
    OPTIONS,
    run,
)
