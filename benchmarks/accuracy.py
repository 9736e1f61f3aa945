"""The default classifier's cross-validated accuracy. This is not part of `make bench`.

python benchmarks/accuracy.py folds character_trajectories.mat 1000  # scoring from the 1,001st
python benchmarks/accuracy.py speakers fsdd/recordings             # each speaker left out
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from pyhmmk.corpus.datasets import read_dataset
from pyhmmk.corpus.preparation import Preparation
from pyhmmk.systems.classifier.automatic import train_classifier
from pyhmmk.systems.classifier.search import Request
from pyhmmk.train.folds import held_out_folds


def main(protocol: str, path: str, n_uncounted: str = "0") -> None:
    dataset = read_dataset([path], labelled=protocol == "folds")
    if protocol == "speakers":  # FSDD's names are digit_speaker_index
        digits, speakers, _ = zip(*(Path(n).stem.split("_") for n in dataset.names), strict=True)
        dataset = replace(dataset, labels=list(digits), groups=list(speakers))
    sequences = Preparation.fit(dataset).apply(dataset)
    targets = np.unique(dataset.labels, return_inverse=True)[1].astype(np.int32)
    n_folds = len(set(dataset.groups)) if dataset.groups else 5
    errors, is_counted = np.zeros(2, int), np.arange(len(targets)) >= int(n_uncounted)
    for is_test in held_out_folds(targets, n_folds, dataset.groups):
        rows = np.flatnonzero(~is_test).tolist()
        groups = [dataset.groups[row] for row in rows] if dataset.groups else None
        labels = targets[rows].tolist()
        trained, _ = train_classifier([sequences[row] for row in rows], labels, Request(), groups)
        is_test &= is_counted
        test = [sequences[row] for row in np.flatnonzero(is_test).tolist()]
        ml = trained.hmms_alone(trained.ml_classifier or trained.classifier)
        own = [
            int((m.scores(test).argmax(axis=1) != targets[is_test]).sum()) for m in (ml, trained)
        ]
        errors += own
        print(f"{trained.sizes}, {trained.n_iterations} iterations: errors {own[0]} (ML), {own[1]}")
    print("accuracy: {:.2%} (ML), {:.2%} (default)".format(*(1 - errors / is_counted.sum())))


if __name__ == "__main__":
    main(*sys.argv[1:])
