"""A transcript as a network: its words, with a pause allowed before and after each."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from itertools import product

import numpy as np

from pyhmmk.corpus.speech.records import Token
from pyhmmk.model.dictionary import Dictionary, Pronunciation
from pyhmmk.model.words import WordNetwork

SILENCE, GENERAL = "sil", "spn"  # models: a pause, and any speech
PAUSE = " pause"  # no word of a transcript has a blank
PAUSE_MODELS = (SILENCE, "sp", "SIL", "SP", "pau")
PAUSE_PROBABILITY = 0.2
NO_PAUSE: Dictionary = {
    PAUSE: [Pronunciation((), "")]
}  # for units that are spelt out, gaps included
LETTERS_PER_PHONE, MOST_GENERAL_PHONES = 1.5, 8
STRESSED = re.compile(r"(?i)(a[aehowxy]|e[hry]|i[hxy]|o[wy]|u[hwx])[012]")


def model_name(phone: str) -> str:
    """Without ARPAbet's stress, and without the characters that mark contexts and patterns."""
    plain = phone[:-1] if STRESSED.fullmatch(phone) else phone
    return re.sub(r"[-+*?%]", lambda mark: f"%{ord(mark[0]):02X}", plain)


def word_of(token: Token) -> str:
    """An unknown word is as many general phones as its spelling suggests, or longer."""
    if token.key is not None:
        return token.key
    return f" {min(max(int(len(token.text) / LETTERS_PER_PHONE), 1), MOST_GENERAL_PHONES)}"


def spoken_phones(tokens: Iterable[Token], lexicon: Dictionary) -> set[str]:
    keys = {token.key for token in tokens if token.key is not None}
    return {phone for key in keys for variant in lexicon[key] for phone in variant.phones}


def model_for(phone: str, available: Collection[str]) -> str | None:
    plain = model_name(phone)
    return next((n for n in (phone, plain, plain.lower(), plain.upper()) if n in available), None)


def search_dictionary(
    tokens: Iterable[Token], lexicon: Dictionary, available: Collection[str]
) -> Dictionary:
    """These tokens' words in terms of models. A phone that has none gets the general model."""
    dictionary: Dictionary = {}
    model_of = cache(lambda phone: model_for(phone, available) or GENERAL)
    for token in tokens:
        if (word := word_of(token)) in dictionary:
            continue
        if token.key is None:
            dictionary[word] = [Pronunciation((GENERAL,) * int(word))]
        else:
            dictionary[word] = [
                Pronunciation(tuple(map(model_of, phones)), output, probability)
                for phones, output, probability in lexicon[word]
            ]
    pauses = [
        Pronunciation((name,), "", PAUSE_PROBABILITY) for name in PAUSE_MODELS if name in available
    ]
    return dictionary | {PAUSE: [Pronunciation((), "", 1 - PAUSE_PROBABILITY), *pauses]}


def transcript_network(said: Sequence[str], may_stop_early: bool = False) -> WordNetwork:
    """With `may_stop_early`, a path can end after any word."""
    words = [PAUSE, *(node for word in said for node in (word, PAUSE))]
    if not may_stop_early:
        return WordNetwork.chain(words)
    nodes = np.arange(len(words), dtype=np.int32)
    sources = np.concatenate([nodes[:-1], nodes[::2]])
    targets = np.concatenate([nodes[1:], np.full_like(nodes[::2], len(words))])
    return WordNetwork([*words, None], sources, targets, np.zeros(len(sources)), 0, len(words))


def with_pauses(network: WordNetwork) -> WordNetwork:
    """A pause is allowed at the start, and after every word."""
    n_nodes = len(network.words)
    spoken = np.flatnonzero([word is not None for word in network.words])
    pauses, opening = n_nodes + np.arange(len(spoken)), n_nodes + len(spoken)
    exits = np.arange(n_nodes)
    exits[spoken] = pauses
    return WordNetwork(
        [*network.words, *[PAUSE] * (len(spoken) + 1)],
        np.concatenate([exits[network.sources], spoken, [opening]], dtype=np.int32),
        np.concatenate([network.targets, pauses, [network.start]], dtype=np.int32),
        np.pad(network.log_probabilities, (0, len(spoken) + 1)),
        opening,
        int(exits[network.end]),
    )


def triphone_names(dictionary: Dictionary, phones: Collection[str]) -> set[str]:
    """Each of these phones in each context that it has within a word."""
    names = set()
    for spelling in {variant.phones for entry in dictionary.values() for variant in entry}:
        lefts = ["", *(f"{phone}-" if phone in phones else "" for phone in spelling)]
        rights = [*(f"+{phone}" if phone in phones else "" for phone in spelling[1:]), ""]
        triples = zip(lefts, spelling, rights, strict=False)
        names |= {"".join(triple) for triple in triples if triple[1] in phones}
    return names


def names_across_words(spoken: Sequence[str], phones: Collection[str]) -> list[str]:
    """These phones in context. Either end counts as a pause, and other models are looked past."""
    places = [at for at, name in enumerate(spoken) if name in phones or name == SILENCE]
    names, padded = list(spoken), [SILENCE, *(spoken[at] for at in places), SILENCE]
    for at, left, phone, right in zip(places, padded, padded[1:], padded[2:], strict=False):
        if phone != SILENCE:
            names[at] = f"{left}-{phone}+{right}"
    return names


def cross_word_names(phones: Collection[str], dictionary: Dictionary | None) -> dict[str, str]:
    """Each name that these words, or any, can need, and the triphone that it stands for."""
    sides: list[str] = ["", SILENCE, *sorted(phones)]  # "" at either end of an utterance
    triples: Iterable[tuple[str, ...]] = product(sides, sorted(phones), sides)
    if dictionary is not None:
        variants = (variant.phones for entry in dictionary.values() for variant in entry)
        words = {tuple(x for x in said if x in phones or x == SILENCE) for said in variants} - {()}
        lefts, rights = ({"", SILENCE, *(word[end] for word in words)} for end in (-1, 0))
        needed: set[tuple[str, ...]] = {(SILENCE, phone, SILENCE) for phone in phones}
        needed.update(*(zip(word, word[1:], word[2:], strict=False) for word in words))
        needed.update(product(lefts, {word[0] for word in words if len(word) == 1}, rights))
        needed.update((x, *head) for head in {w[:2] for w in words if w[1:]} for x in lefts)
        needed.update((*tail, x) for tail in {w[-2:] for w in words if w[1:]} for x in rights)
        triples = sorted(triple for triple in needed if triple[1] != SILENCE)
    return {
        f"{left and left + '-'}{phone}{right and '+' + right}": (
            f"{left or SILENCE}-{phone}+{right or SILENCE}"
        )
        for left, phone, right in triples
    }
