"""The HM-SVM against CRFsuite, on the same features: accuracy, training and tagging."""

from collections.abc import Callable
from functools import cache
from typing import Any

from harness import AbsentError, Ratio, Session, Table, shared_file

from pyhmmk.evaluate.entities import score_tags
from pyhmmk.formats.tables.conll import read_conll
from pyhmmk.tagger.templates import ATTRIBUTES, expand, parse_template
from pyhmmk.tagger.training import TaggerSettings, train_tagger

CORPORA = {
    "EWT": ("ud-english-ewt/en_ewt-ud-train.conllu.xz", "ud-english-ewt/en_ewt-ud-test.conllu.xz"),
    "Spanish": ("conll2002-esp/esp.train.xz", "conll2002-esp/esp.testb.xz"),
}
BASIC = {name: parse_template(name)[0] for name in expand("basic")}
Tags = list[list[str]]
Tag = Callable[[], Tags]


def corpus(name: str, n_sentences: int | None) -> tuple[list[list[str]], Tags]:
    sentences, tags = read_conll(shared_file(f"corpora/{name}")).labelled()
    return [[row[0] for row in rows] for rows in sentences[:n_sentences]], tags[:n_sentences]


@cache
def feature(template: str, word: str | None) -> str:
    term = BASIC[template]
    return (
        template if word is None else f"{template}={ATTRIBUTES[term.attribute](word, term.number)}"
    )


def feature_lists(words: list[str]) -> list[list[str]]:
    """The basic features, spelled out."""
    padded = [None, None, *words, None, None]
    return [
        [feature(name, padded[place + 2 + term.offset]) for name, term in BASIC.items()]
        for place in range(len(words))
    ]


def rows_for(session: Session, name: str, ratios: list[Ratio]) -> list[list[str]]:
    n_sentences = 200 if session.is_quick else None
    (words, tags), (test_words, right) = (corpus(file, n_sentences) for file in CORPORA[name])
    lists, test_lists = list(map(feature_lists, words)), list(map(feature_lists, test_words))

    def ours(train: list[Any], test: list[Any], **settings: Any) -> Tag:
        tagger, _ = train_tagger(train, tags, TaggerSettings(**settings))
        return lambda: tagger.tag(test)

    def theirs(algorithm: str, **parameters: float) -> Tag:
        trainer, path = peer.Trainer(algorithm, parameters, False), session.folder / algorithm
        for sentence, labels in zip(lists, tags, strict=True):
            trainer.append(sentence, labels)
        trainer.train(str(path))
        tagger = peer.Tagger()
        tagger.open(str(path))
        return lambda: [tagger.tag(sentence) for sentence in test_lists]

    systems: dict[str, Callable[[], Tag]] = {
        "HM-SVM, basic, as lists": lambda: ours(lists, test_lists),
        "HM-SVM, basic, from words": lambda: ours(words, test_words, features="basic"),
        "HM-SVM, default, from words": lambda: ours(words, test_words),
    }
    rows = []
    try:
        peer = session.peer_module("pycrfsuite")
        systems["CRFsuite perceptron"] = lambda: theirs("ap", max_iterations=10)
        systems["CRFsuite L-BFGS"] = lambda: theirs("lbfgs", max_iterations=100, c1=0.1, c2=0.1)
    except AbsentError as reason:
        rows.append([name, f"CRFsuite: {reason}"])
    taggers: dict[str, Tag] = {}
    training = session.at_most(1).medians(
        {key: lambda key=key: taggers.update({key: systems[key]()}) for key in systems}
    )
    tagging = session._replace(n_repeats=5).medians(taggers)
    for key, tag in taggers.items():
        score = 100 * score_tags(right, tag()).headline
        rows.append([name, key, f"{score:.2f}", f"{training[key]:.1f}", f"{tagging[key]:.3f}"])
    for peer_name in ("CRFsuite perceptron", "CRFsuite L-BFGS") if name == "EWT" else ():
        if peer_name in training:
            speed = training[peer_name] / training["HM-SVM, basic, as lists"]
            ratios.append(Ratio("Training a tagger", peer_name, speed))
    return rows


def run(session: Session) -> Table:
    ratios: list[Ratio] = []
    return Table(
        "Test accuracy (EWT) or entity F1 (Spanish), and CPU seconds: one training run, and "
        "medians of 5 for tagging. CRFsuite gets the basic "
        "features as lists, whose making is not timed.",
        ["Corpus", "System", "Score", "Training", "Tagging"],
        [row for name in CORPORA for row in rows_for(session, name, ratios)],
        ratios,
    )
