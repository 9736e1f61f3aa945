"""What a recogniser can say: its words, their pronunciations, and its n-gram or grammar."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from pyhmmk.corpus.speech.lexicon import Lexicon, folded
from pyhmmk.corpus.speech.notes import is_bracketed
from pyhmmk.corpus.speech.records import Item, Passage, Token, tokens_of
from pyhmmk.corpus.speech.tokens import tokens
from pyhmmk.errors import InputError
from pyhmmk.files.kinds import NETWORK, other_kind
from pyhmmk.files.text import read_text
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.grammar import parse_grammar
from pyhmmk.formats.slf import read_network
from pyhmmk.graph.grammars import grammar_network
from pyhmmk.guess.vocabulary import completed, warn_of_guesses
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.model.ngram import Grams, NGram, assemble
from pyhmmk.model.words import WordNetwork
from pyhmmk.systems.recogniser import NO_WORDS
from pyhmmk.train.ngrams import estimate_ngram

Sentence = Sequence[str]
ORDER = 3
FEWEST_JUDGED_PAIRS, MOST_UNSEEN = 100, 0.02
MOST_ADDED_SHARE = 0.05  # of the unigram probability, for words that a model lacked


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
    every = ([word for chunk in line for word in words(chunk)] for line in lines)
    found: list[Sentence] = list(filter(None, every))
    if not found:
        raise InputError(f"{path} has no words")
    return found


def spellings(sentences: Sequence[Sentence], others: Sequence[str]) -> dict[str, str]:
    """For each way of writing a word, the commonest one. `others` count only where they are new.

    So do the first words of sentences, whose capitals say nothing.
    """
    inner = [word for word, _ in Counter(x for line in sentences for x in line[1:]).most_common()]
    firsts = [word for word, _ in Counter(line[0] for line in sentences if line).most_common()]
    # I stays: English keeps it, and Turkish has two small letters for it.
    is_marked = 2 * sum(map(str.istitle, inner)) < len(inner) and any(map(str.islower, inner))
    plain = [
        x.lower() if is_marked and x.istitle() and x[0] not in "I\u0130" else x for x in firsts
    ]
    ranked = [*inner, *plain, *in_case_of([*inner, *firsts], others)]
    chosen = {folded(word): word for word in reversed(ranked)}
    return {word: chosen[folded(word)] for word in (*inner, *firsts, *others)}


def in_case_of(usual: Sequence[str], words: Sequence[str]) -> list[str]:
    """A dictionary that is all in one case follows the text."""
    is_upper = sum(map(str.isupper, usual)) > 0.9 * sum(x.lower() != x.upper() for x in usual)
    if is_upper:
        return [x.upper() if folded(x.upper()) == folded(x) else x for x in words]
    is_all_upper = all(word == word.upper() for word in words)
    return [word.lower() if is_all_upper else word for word in words]


def with_words(ngram: NGram, words: Iterable[str]) -> NGram:
    """Each that it lacks in any case becomes a unigram, as likely as its average word."""
    present = set(map(folded, ngram.words))
    new = [x for x in {folded(x): x for x in words}.values() if folded(x) not in present]
    if not new:
        return ngram
    usual = [word for word in ngram.words if not (word in NO_WORDS or is_bracketed(word))]
    n_old, n_new = len(ngram.words), len(new)
    each = min(1 / n_old, MOST_ADDED_SHARE / n_new)
    old, *longer = map(ngram.grams, range(1, ngram.order + 1))
    unigrams = Grams(
        np.arange(n_old + n_new, dtype=np.int32)[:, None],
        np.append(old.log_probabilities + np.log1p(-each * n_new), np.full(n_new, np.log(each))),
        np.pad(np.asarray(old.backoffs, np.float64), (0, n_new)),
    )
    return assemble([*ngram.words, *in_case_of(usual, new)], [unigrams, *longer])


def has_seen(ngram: NGram, sentences: Sequence[Sentence]) -> bool:
    """Whether it lists nearly every pair of their words, as one estimated from them does."""
    numbers = {word.lower(): number for word, number in ngram.numbers.items()}
    pairs = [pair for sentence in sentences for pair in pairwise(sentence)]
    n_unseen = 0
    for first, second in ((numbers.get(word.lower(), -1) for word in pair) for pair in pairs):
        listed = ngram.last_words[ngram.first_child[first + 1] : ngram.first_child[first + 2]]
        n_unseen += first < 0 or second not in listed
    return len(pairs) >= FEWEST_JUDGED_PAIRS and n_unseen <= MOST_UNSEEN * len(pairs)


def text_ngram(sentences: Iterable[Sentence], spelt: dict[str, str], known: Dictionary) -> NGram:
    """Every word that is `known` gets some probability, and the others count as unknown."""
    plain = ([spelt[word] for word in sentence] for sentence in sentences if sentence)
    return estimate_ngram(list(plain), ORDER, vocabulary=known)


def pronounced(words: Iterable[str], lexicon: Lexicon) -> Dictionary:
    """Entries under these spellings: looked up, derived, guessed or spelt. Some may have none."""
    keys = {word: lexicon.find(word) for word in words if word not in NO_WORDS}
    if lacking := [word for word, key in keys.items() if not key]:
        passages = [Passage([Token(word, None)]) for word in lacking]
        items, lexicon, guessed = completed([Item("", "", "", passages)], lexicon)
        keys |= {x: token.key for x, token in zip(lacking, tokens_of(items), strict=True)}
        warn_of_guesses(guessed)
    return {word: lexicon.dictionary[key] for word, key in keys.items() if key}


def read_commands(path: PathLike, lexicon: Lexicon) -> WordNetwork:
    """An SLF network, a grammar for HParse, or a list with a command on each line."""
    text = read_text(path)
    if text.strip() and not other_kind(str(path), (NETWORK,)):
        return read_network(path)
    if "(" in text or "|" in text or text.lstrip().startswith("$"):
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
