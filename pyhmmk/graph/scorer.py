"""From a model set to the kernel that scores its states."""

from __future__ import annotations

import numpy as np

from pyhmmk.errors import InputError, warn
from pyhmmk.formats.models.keywords import DPROB_SCALE, DPROB_ZERO
from pyhmmk.kernels.scoring import DiscreteScorer, GaussianScorer, MixtureScorer
from pyhmmk.model.arrays import Doubles, Floats
from pyhmmk.model.model_set import ABSENT, ModelSet


def log(probabilities: Doubles) -> Doubles:
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def make_scorer(models: ModelSet, stored_constants: bool = False) -> MixtureScorer:
    """With `stored_constants`, a model file's <GCONST> is trusted, as HTK's HVite trusts it."""
    if models.parent_transform and not models.maps:
        raise InputError(
            f"these models need their semi-tied transform {models.parent_transform}, which only "
            "HERest and HVite load; with SEMITIED2INPUTXFORM = T every tool can use one"
        )
    unit_weights = np.ones((1, models.n_streams), np.float32)  # last, where ABSENT finds it
    weights = np.concatenate([models.stream_weights, unit_weights])[models.state_stream_weights]
    log_weights = log(models.component_weight)
    if models.is_discrete:
        # As in HTK, a symbol that was never seen is unlikely, not impossible.
        log_weights = np.maximum(log_weights, -DPROB_ZERO / DPROB_SCALE)
        return DiscreteScorer(models.n_streams, models.mixture_start, weights, log_weights)
    factors, log_root_determinants = _precision_factors(models)
    widths = models.mean_widths[models.gaussian_mean]
    constants = log_root_determinants - 0.5 * np.log(2 * np.pi) * widths
    if stored_constants and models.stored_gconsts is not None:
        is_stale = abs(constants + 0.5 * models.stored_gconsts) > 1e-3  # not for NaN
        if is_stale.any():
            warn(
                f"{is_stale.sum()} Gaussians have a <GCONST> that disagrees with their "
                "variances, and is used as in HTK; saving the set with HHEd recomputes them"
            )
        constants = np.where(is_stale, -0.5 * models.stored_gconsts, constants)
    maps = models.maps
    constants += maps.log_jacobians if maps else 0
    return GaussianScorer(
        models.stream_widths,
        models.mixture_start,
        weights,
        log_weights + constants[models.component_gaussian],
        models.component_gaussian,
        models.means[models.gaussian_mean],
        factors,
        maps.of_gaussian if maps else None,
        len(maps.matrices) if maps else 1,
    )


def _precision_factors(models: ModelSet) -> tuple[Floats, Doubles]:
    """Each Gaussian's square root of its precision, and the log of that root's determinant."""
    is_full = models.gaussian_precision != ABSENT
    scales = 1 / np.sqrt(models.variances[models.gaussian_variance[~is_full]])
    if not is_full.any():
        return scales, np.log(scales).sum(axis=1, dtype=np.float64)
    width = scales.shape[1]
    factors = np.empty((models.n_gaussians, width, width), np.float32)
    factors[~is_full] = scales[:, None] * np.eye(width)
    try:
        precisions = models.precisions[models.gaussian_precision[is_full]].astype(np.float64)
        factors[is_full] = np.linalg.cholesky(precisions, upper=True)
    except np.linalg.LinAlgError:
        raise InputError("an inverse covariance matrix is not positive definite") from None
    return factors, np.log(np.einsum("gii->gi", factors)).sum(axis=1, dtype=np.float64)
