"""Keeping a classifier's priors and scale beside its model files."""

from __future__ import annotations

import os

import numpy as np

from pyhmmk.decode.classify import Classifier
from pyhmmk.errors import InputError, listing
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.native.priors import ClassPriors, priors_path, read_priors, write_priors
from pyhmmk.model.model_set import ModelSet


def priors_beside(models: ModelSet) -> str | None:
    """The priors file of the first model file that has one."""
    beside = (priors_path(macro.source) for macro in models.macros if macro.type == "h")
    return next(filter(os.path.isfile, dict.fromkeys(beside)), None)


def with_priors(models: ModelSet, path: PathLike) -> Classifier:
    priors, scale = read_priors(path)
    if missing := [name for name in models.logical if name not in priors]:
        raise InputError(f"{path} has no prior for {listing(missing)}; add it, or use other priors")
    weights = np.array([priors[name] for name in models.logical])
    if not weights.any():
        raise InputError(f"{path} gives every listed model a prior of 0")
    return Classifier(models, weights / weights.sum(), scale)


def with_uniform_priors(models: ModelSet, scale: float = 1.0) -> Classifier:
    return Classifier(models, np.full(len(models.logical), 1 / len(models.logical)), scale)


def save_priors(model_path: PathLike, classifier: Classifier) -> None:
    priors = dict(zip(classifier.classes, classifier.priors.tolist(), strict=True))
    write_priors(priors_path(model_path), ClassPriors(priors, classifier.scale))
