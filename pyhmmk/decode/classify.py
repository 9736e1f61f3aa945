"""Choosing one model for each sequence."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyhmmk.corpus.corpus import Batch, Corpus
from pyhmmk.errors import InputError, unknown_listing
from pyhmmk.graph.engine import Chains, check_fit
from pyhmmk.graph.scorer import log
from pyhmmk.kernels.trellis import Trellis
from pyhmmk.model.arrays import Doubles, Indices, Integers
from pyhmmk.model.model_set import ModelSet

SCALE_TIMES_FRAMES = 1.5


class Classifier(NamedTuple):
    """One class for each logical model, in their order."""

    models: ModelSet
    priors: Doubles
    scale: float = 1.0  # on the scores, before the softmax that gives posteriors

    @property
    def classes(self) -> list[str]:
        return list(self.models.logical)

    def scores(self, corpus: Corpus, viterbi: bool = True) -> Doubles:
        """log p(sequence | class) + log prior: (n_sequences, n_classes)."""
        check_corpus(self.models, corpus)
        return np.concatenate(list(corpus.map(Rivals(self, viterbi).scores)))

    def posteriors(self, scores: Doubles) -> Doubles:
        return softmax(self.scale * scores)


class Rivals:
    """A classifier's models, compiled to be scored side by side."""

    def __init__(self, classifier: Classifier, viterbi: bool) -> None:
        self.chains = Chains(classifier.models, list(classifier.models.logical.values()))
        self.log_priors = log(classifier.priors)
        self.viterbi = viterbi

    def trellis(self) -> Trellis:
        # All classes must see the same frames, or their scores could not be compared.
        chains = self.chains
        return Trellis(chains.engine.scorer, viterbi=self.viterbi, min_frames=chains.min_frames)

    def scores(self, batch: Batch) -> Doubles:
        """Where no model can produce a sequence, the priors alone decide."""
        n_sequences, n_classes = len(batch.starts), len(self.log_priors)
        scores = self.trellis().run(
            self.chains.graphs,
            self.chains.engine.arranged(batch.frames),
            np.repeat(batch.starts, n_classes),
            np.repeat(batch.lengths, n_classes),
            np.tile(np.arange(n_classes), n_sequences),
        )
        scores = scores.reshape(n_sequences, n_classes) + self.log_priors
        scores[np.isneginf(scores).all(axis=1)] = self.log_priors
        return scores


def log_sum_exp(scores: Doubles) -> Doubles:
    """Of each row, which must have a finite entry."""
    peaks = scores.max(axis=1)
    return peaks + np.log(np.exp(scores - peaks[:, None]).sum(axis=1))


def softmax(scores: Doubles) -> Doubles:
    shares = np.exp(scores - scores.max(axis=1, keepdims=True))
    return shares / shares.sum(axis=1, keepdims=True)


def margins(scores: Doubles, targets: Integers) -> Doubles:
    """The true class's score minus the best other's; infinite where one of them is impossible."""
    is_true = np.arange(scores.shape[1]) == targets[:, None]
    return scores[is_true] - np.where(is_true, -np.inf, scores).max(axis=1)


def default_scale(corpus: Corpus) -> float:
    """Frames are far from independent, so unscaled scores give posteriors of only 0 and 1."""
    return SCALE_TIMES_FRAMES / float(corpus.lengths.mean())


def class_numbers(corpus: Corpus, classes: Sequence[str]) -> Indices:
    """Each sequence's class. All labels that are not classes are reported at once."""
    numbers = {name: number for number, name in enumerate(classes)}
    pairs = zip(corpus.labels, corpus.origins, strict=True)
    if unknown := {label: origin.name for label, origin in pairs if label not in numbers}:
        names = unknown_listing(unknown, classes, places=unknown)
        raise InputError(f"labels with no model: {names}; list or ignore them")
    return np.array([numbers[label] for label in corpus.labels], np.int32)


def class_frequencies(targets: Indices, n_classes: int) -> Doubles:
    """A class with no sample counts as having one, so that it can still be chosen."""
    counts = np.maximum(np.bincount(targets, minlength=n_classes), 1)
    return counts / counts.sum()


def check_corpus(models: ModelSet, corpus: Corpus) -> None:
    """Refuse frames of another kind or size, and symbols that a discrete set does not have."""
    check_fit(models, corpus.kind, corpus.width, corpus.origins[0].name)
    if not models.is_discrete:
        return
    n_symbols = np.diff(models.mixture_start).reshape(-1, models.n_streams).max(axis=0)
    for batch in corpus.batches():
        for origin, symbols in zip(corpus.origins[batch.rows], batch.sequences(), strict=True):
            if (is_foreign := (symbols < 1) | (symbols > n_symbols)).any():
                frame, stream = np.argwhere(is_foreign)[0]
                raise InputError(
                    f"{origin}, frame {frame}: symbol {symbols[frame, stream]:g} is not among the "
                    f"models' 1 to {n_symbols[stream]}; use the codebook that they were made for"
                )
