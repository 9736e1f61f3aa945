"""A fast HMM toolkit in the HTK tradition, with discriminative training."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use: scikit-learn takes a second to load, and the tools never need it.
_HOMES = {
    "HMM": "estimators.hmm",
    "HMMClassifier": "estimators.classifier",
    "SequenceTagger": "estimators.tagger",
    "LargeMarginGMM": "estimators.large_margin",
    "AudioFeatures": "estimators.transformers",
    "MFCC": "estimators.transformers",
    "Deltas": "estimators.transformers",
    "PCAWhitening": "estimators.transformers",
    "PenFeatures": "estimators.transformers",
    "SegmentAverage": "estimators.transformers",
    "from_hmmlearn": "estimators.hmmlearn",
    "to_hmmlearn": "estimators.hmmlearn",
    "Recogniser": "systems.recogniser",
    "Transcriber": "systems.transcriber.transcriber",
    "train_recogniser": "systems.transcriber.training",
    "HandwritingReader": "systems.handwriting.reader",
    "train_handwriting": "systems.handwriting.training",
    "System": "systems.folder",
    "read_speech": "systems.speech",
    "train_system": "systems.schedule",
    "align_corpus": "align.job",
    "read_ink": "formats.pen.files",
    "estimate_ngram": "train.ngrams",
    "perplexity": "evaluate.perplexity",
    "read_arpa": "formats.arpa",
    "write_arpa": "formats.arpa",
    "Failure": "corpus.failures",
    "InputError": "errors",
    "InputWarning": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pyhmmk' has no attribute {name!r}")
    return getattr(import_module(f"pyhmmk.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *_HOMES])
