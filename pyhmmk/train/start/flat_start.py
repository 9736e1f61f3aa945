"""The flat start: every Gaussian of a model takes the moments of all the data."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pyhmmk.corpus.moments import Moments
from pyhmmk.errors import InputError
from pyhmmk.features.streams import stream_columns
from pyhmmk.model.arrays import Doubles
from pyhmmk.model.model_set import ABSENT, ModelSet
from pyhmmk.train.floors import GUARD, Floors


def flat_start(
    models: ModelSet, hmm: int, data: Moments, *, set_means: bool = False, min_variance: float = 0.0
) -> ModelSet:
    """Set the covariances of HMM number `hmm`, and of whatever is tied to them."""
    if models.is_discrete:
        raise InputError("a discrete model has no variances to set; initialise it with HInit")
    means, variances = models.means.copy(), models.variances.copy()
    precisions = models.precisions.copy()
    floored = floored_variance(data, min_variance)
    first_mixtures = np.array(models.hmms[hmm].states) * models.n_streams
    all_columns = stream_columns(models.kind, len(data.mean), models.stream_widths)
    for stream, columns in enumerate(all_columns):
        width = len(columns)
        is_in_stream = np.isin(models.component_mixture, first_mixtures + stream)
        gaussians = models.component_gaussian[is_in_stream]
        gaussians = gaussians[gaussians != ABSENT]
        if set_means:
            means[models.gaussian_mean[gaussians], :width] = data.mean[columns]
        is_full = models.gaussian_precision[gaussians] != ABSENT
        variances[models.gaussian_variance[gaussians[~is_full]], :width] = floored[columns]
        if is_full.any():
            if data.covariance is None:
                raise ValueError("full covariances need moments(corpus, full=True)")
            covariance = data.covariance[np.ix_(columns, columns)]
            guard = GUARD * data.safe_variance[columns]
            (precision,) = safe_precisions(covariance[None], guard, min_variance)
            precisions[models.gaussian_precision[gaussians[is_full]], :width, :width] = precision
    return replace(models, means=means, variances=variances, precisions=precisions)


def floored_variance(data: Moments, min_variance: float = 0.0) -> Doubles:
    """Positive even for a constant feature."""
    return np.maximum(data.variance, np.maximum(GUARD * data.safe_variance, min_variance))


def safe_precisions(covariances: Doubles, guard: Doubles, min_variance: float = 0.0) -> Doubles:
    """Invert (n, width, width) covariances, even where features are constant or dependent."""
    floors = Floors(np.full((1, len(guard)), min_variance), guard[None])
    inverses = np.linalg.inv(floors.on_covariances(covariances, np.zeros(len(covariances), "i4")))
    return (inverses + inverses.mT) / 2
