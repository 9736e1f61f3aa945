"""What a recogniser can say: its words, their pronunciations, and its n-gram or grammar."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from pyhmmk.corpus.speech.lexicon import Lexicon, folded
from pyhmmk.corpus.speech.notes import is_bracketed
from pyhmmk.corpus.speech.records import Item, Passage, Token
from pyhmmk.corpus.speech.tokens import tokens
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.files.kinds import NETWORK, other_kind
from pyhmmk.files.text import read_text
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.grammar import parse_grammar
from pyhmmk.formats.slf import read_network
from pyhmmk.graph.grammars import grammar_network
from pyhmmk.guess.vocabulary import completed
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.model.ngram import NGram
from pyhmmk.model.words import WordNetwork
from pyhmmk.systems.recogniser import NO_WORDS
from pyhmmk.train.ngrams import estimate_ngram

Sentence = Sequence[str]
ORDER = 3


def spoken(said: Iterable[Token]) -> list[str]:
    """Without transcribers' notes."""
    return [text for text, _ in said if not is_bracketed(text) and text not in NO_WORDS]


def sentences_of(items: Iterable[Item]) -> list[Sentence]:
    return [spoken(passage.tokens) for item in items for passage in item.passages]


def read_sentences(path: PathLike, lexicon: Lexicon) -> list[Sentence]:
    """A line each, cut into words as transcripts are."""
    chunks: dict[str, list[str]] = {}  # far fewer than the words of a long text

    def words(chunk: str) -> list[str]:
        if chunk not in chunks:
            chunks[chunk] = spoken(tokens(chunk, lexicon))
        return chunks[chunk]

    lines = (line.split() for line in read_text(path).splitlines())
    found: list[Sentence] = [own for line in lines if (own := [x for y in line for x in words(y)])]
    if not found:
        raise InputError(f"{path} has no words")
    return found


def spellings(sentences: Iterable[Sentence], others: Iterable[str]) -> dict[str, str]:
    """For each way of writing a word, the commonest one. `others` count only where they are new."""
    counts = Counter(word for sentence in sentences for word in sentence)
    ranked = [*(word for word, _ in counts.most_common()), *others]
    chosen = {folded(word): word for word in reversed(ranked)}
    return {word: chosen[folded(word)] for word in ranked}


def text_ngram(sentences: Iterable[Sentence], spelt: dict[str, str], known: Dictionary) -> NGram:
    """Every word that is `known` gets some probability, and the others count as unknown."""
    plain = ([spelt[word] for word in sentence] for sentence in sentences if sentence)
    return estimate_ngram(list(plain), ORDER, vocabulary=known)


def pronounced(words: Iterable[str], lexicon: Lexicon) -> Dictionary:
    """Entries under these spellings: looked up, derived, guessed or spelt. Some may have none."""
    keys = {word: lexicon.find(word) for word in words if word not in NO_WORDS}
    if lacking := [word for word, key in keys.items() if not key]:
        passages = [Passage([Token(word, None)]) for word in lacking]
        (item,), lexicon, guessed = completed([Item("", "", "", passages)], lexicon)
        keys |= {x: own.tokens[0].key for x, own in zip(lacking, item.passages, strict=True)}
        if guessed:
            warn(f"guessed the phones of {len(guessed)} words: {listing(guessed)}")
    return {word: lexicon.dictionary[key] for word, key in keys.items() if key}


def read_commands(path: PathLike, lexicon: Lexicon) -> WordNetwork:
    """An SLF network, a grammar for HParse, or a list with a command on each line."""
    text = read_text(path)
    if text.strip() and not other_kind(str(path), (NETWORK,)):
        return read_network(path)
    if "(" in text or text.lstrip().startswith("$"):
        return grammar_network(parse_grammar(text, str(path)))
    commands = dict.fromkeys(map(tuple, read_sentences(path, lexicon)))
    words: list[str | None] = [None, None]
    arcs: list[tuple[int, int]] = []
    for command in commands:
        nodes = range(len(words), len(words) + len(command))
        arcs += zip([0, *nodes], [*nodes, 1], strict=True)
        words += command
    sources, targets = np.array(arcs, np.int32).T.copy()
    return WordNetwork(words, sources, targets, np.zeros(len(arcs)), 0, 1)
