"""N-grams as dictionaries from words to (log probability, back-off weight), to base 10."""

import itertools

import numpy as np


def random_entries(generator, words, order):
    """All unigrams, and a third of the rest: so many lack their histories or their suffixes."""
    grams = [gram for n in range(1, order + 1) for gram in itertools.product(words, repeat=n)]
    generator.shuffle(grams)
    return {
        gram: (-generator.randint(1, 99) / 32, -generator.randint(0, 2) / 4 * (len(gram) < order))
        for gram in grams
        if len(gram) == 1 or generator.random() < 1 / 3
    }


def arpa_text(entries, order):
    head, body = ["\\data\\"], []
    for n in range(1, order + 1):
        own = {" ".join(gram): scores for gram, scores in entries.items() if len(gram) == n}
        head.append(f"ngram {n}={len(own)}")
        body.append(f"\\{n}-grams:")
        body += (f"{p} {gram} {weight or ''}" for gram, (p, weight) in own.items())
    return "\n".join([*head, *body, "\\end\\"])


def backed_off(entries, words):
    if (gram := tuple(words)) in entries:
        return entries[gram][0]
    return entries.get(gram[:-1], (0, 0))[1] + backed_off(entries, gram[1:])


def all_probabilities(model, length):
    """[first word, ..., last word]"""
    shape = (len(model.words),) * length
    return np.exp(model.scores(np.indices(shape).reshape(length, -1).T)).reshape(shape)
