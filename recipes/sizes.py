"""USAGE: sizes.py FOLD SIZE OUT

Compare equal sizes with per-class ones of the same mean, under ML and margin training. Longer
classes get more states, and classes with more frames a state get more Gaussians; both go by the
square root, in the training set. OUT gets each system's count of right answers.
"""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np

from pyhmmk.corpus.label_finder import LabelFinder
from pyhmmk.corpus.samples import load_samples
from pyhmmk.estimators.classifier import HMMClassifier
from pyhmmk.features.loader import FeatureLoader
from pyhmmk.formats.config import read_config
from pyhmmk.formats.script import parse_entry, read_script
from pyhmmk.model.arrays import Floats


def load(script: Path) -> tuple[list[Floats], np.ndarray]:
    entries = [parse_entry(word) for word in read_script(script)]
    finder, loader = LabelFinder(["labels.mlf"]), FeatureLoader(read_config([]))
    corpus = load_samples(entries, loader, finder)
    sequences = [frames for batch in corpus.batches() for frames in batch.sequences()]
    return sequences, np.array(corpus.labels)


def shares(mean: int, amounts: np.ndarray) -> list[int]:
    weights = np.sqrt(amounts)
    return np.maximum(np.rint(mean * weights / weights.mean()), 1).astype(int).tolist()


def main(fold: str, size: str, out: str) -> None:
    n_states, n_mix = map(int, size.split("x"))
    sequences, labels = load(Path(fold, "train.scp"))
    tests, truth = load(Path(fold, "test.scp"))
    classes, all_lengths = np.unique(labels), np.array([len(frames) for frames in sequences])
    lengths = [all_lengths[labels == name] for name in classes]
    states = shares(n_states, np.array([np.median(own) for own in lengths]))
    mixtures = shares(n_mix, np.array([own.sum() for own in lengths]) / states)
    for name, own_states, own_mix in zip(classes, states, mixtures, strict=True):
        print(f"{name}: {own_states}x{own_mix}")
    for sharing, sizes in ("equal", (n_states, n_mix)), ("perclass", (states, mixtures)):
        for criterion in ("ml", "margin"):
            classifier = HMMClassifier(sizes[0], sizes[1], criterion=criterion).fit(
                sequences, labels
            )
            correct = (classifier.predict(tests) == truth).sum()
            Path(out, f"{criterion}-{sharing}").write_text(
                f"correct={correct},total={len(truth)}\n"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
