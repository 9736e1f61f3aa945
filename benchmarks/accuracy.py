"""The default classifier's accuracy on held-out data. This is not part of `make bench`.

python benchmarks/accuracy.py folds character_trajectories.mat 1000  # scoring from the 1,001st
python benchmarks/accuracy.py speakers fsdd/recordings             # each speaker left out
python benchmarks/accuracy.py writers uji-penchars-v1              # each writer left out
python benchmarks/accuracy.py unfamiliar fsdd                      # from recipes/lay_out.py
"""

import sys
from collections import Counter
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from pyhmmk import AudioFeatures, HMMClassifier
from pyhmmk.corpus.datasets import read_dataset
from pyhmmk.corpus.preparation import Preparation
from pyhmmk.systems.classifier.automatic import train_classifier
from pyhmmk.systems.classifier.search import Request
from pyhmmk.train.folds import held_out_folds


def unfamiliar(folder: Path) -> None:
    """Train on the digits 0 to 6, and tell the test recordings of 7 to 9 from theirs."""
    train, test = sorted(folder.glob("train/[0-6]/*.wav")), sorted(folder.glob("test/*/*.wav"))
    features = AudioFeatures().fit(train)
    model = HMMClassifier().fit(features.transform(train), [path.parent.name for path in train])
    familiarity = model.familiarity(features.transform(test))
    is_known, is_rejected = np.array([path.parent.name < "7" for path in test]), familiarity < 0.05
    print(f"area under the ROC curve: {roc_auc_score(is_known, familiarity):.2f}")
    for name, rows in (("unknown", ~is_known), ("known", is_known)):
        print(f"{name} digits rejected at 0.05: {is_rejected[rows].mean():.0%}")


def cross_validate(protocol: str, path: str, n_uncounted: str = "0") -> None:
    dataset = read_dataset([path], labelled=protocol != "speakers")
    if protocol == "speakers":  # FSDD's names are digit_speaker_index
        digits, speakers, _ = zip(*(Path(n).stem.split("_") for n in dataset.names), strict=True)
        dataset = replace(dataset, labels=list(digits), groups=list(speakers))
    sequences = Preparation.fit(dataset).apply(dataset)
    targets = np.unique(dataset.labels, return_inverse=True)[1].astype(np.int32)
    n_folds = len(set(dataset.groups)) if dataset.groups else 5
    errors, totals = Counter[str](), Counter[str]()
    for is_test in held_out_folds(targets, n_folds, dataset.groups):
        rows = np.flatnonzero(~is_test).tolist()
        groups = [dataset.groups[row] for row in rows] if dataset.groups else None
        labels = targets[rows].tolist()
        trained, _ = train_classifier([sequences[row] for row in rows], labels, Request(), groups)
        is_test[: int(n_uncounted)] = False
        test, right = list(compress(sequences, is_test)), targets[is_test]
        ml = trained.hmms_alone(trained.ml_classifier or trained.classifier)
        scores = {"ML": ml.scores(test), "default": trained.scores(test)}
        is_wrong = {name: table.argmax(axis=1) != right for name, table in scores.items()}
        if groups:
            adapted = trained.scores(test, groups=[""] * len(test))
            is_wrong["with groups"] = adapted.argmax(axis=1) != right
            firsts = np.unique(right, return_index=True)[1]
            personal = trained.personalised([test[row] for row in firsts], right[firsts])
            is_wrong["the rest"] = np.delete(is_wrong["default"], firsts)
            after = personal.scores(test).argmax(axis=1) != right
            is_wrong["the rest, after one example a class"] = np.delete(after, firsts)
        errors.update(own := {name: int(wrong.sum()) for name, wrong in is_wrong.items()})
        totals.update({name: len(wrong) for name, wrong in is_wrong.items()})
        print(f"{trained.sizes}, {trained.n_iterations} iterations: errors {own}", flush=True)
    for name, total in totals.items():
        print(f"{name}: {1 - errors[name] / total:.2%} ({errors[name]} of {total} wrong)")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    if sys.argv[1] == "unfamiliar":
        unfamiliar(Path(sys.argv[2]))
    else:
        cross_validate(*sys.argv[1:])
