"""Models to and from hmmlearn, which has no exit state: its sequences end anywhere."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from pyhmmk.errors import InputError, warn
from pyhmmk.estimators.hmm import HMM
from pyhmmk.model.arrays import Doubles
from pyhmmk.model.hmm_arrays import HmmArrays
from pyhmmk.model.sampling import endless_transitions


def to_hmmlearn(model: HMM) -> Any:
    """A CategoricalHMM over the positions in `symbols_`, or a Gaussian, GMM or Poisson HMM."""
    from hmmlearn import hmm

    arrays = model.arrays_
    if arrays.exits is not None:
        warn("hmmlearn has no exit state, so the copy may end anywhere and its scores differ")
    n_states, n_columns = arrays.weights.shape
    weights = arrays.weights / arrays.weights.sum(axis=1, keepdims=True)
    if arrays.means is None:
        copy = hmm.CategoricalHMM(n_states, n_features=n_columns, init_params="")
        copy.emissionprob_ = weights
    elif arrays.covariances is None:
        if n_columns > 1:
            raise InputError("hmmlearn has no mixtures of Poisson outputs")
        copy = hmm.PoissonHMM(n_states, init_params="")
        copy.lambdas_, copy.n_features = arrays.means[:, 0], model.n_features_in_
    else:
        shape = "full" if arrays.covariances.ndim == 4 else "diag"
        if n_columns == 1:
            copy = hmm.GaussianHMM(n_states, covariance_type=shape, init_params="")
            copy.means_, copy.covars_ = arrays.means[:, 0], arrays.covariances[:, 0]
        else:
            copy = hmm.GMMHMM(n_states, n_columns, covariance_type=shape, init_params="")
            copy.weights_, copy.means_, copy.covars_ = weights, arrays.means, arrays.covariances
        copy.n_features = model.n_features_in_
    copy.startprob_ = arrays.start / arrays.start.sum()
    copy.transmat_ = endless_transitions(arrays)
    return copy


def from_hmmlearn(model: Any) -> HMM:
    """A GMMHMM's tied covariances, which are shared only within a state, become full ones."""
    from hmmlearn import hmm

    if not isinstance(model, hmm.CategoricalHMM | hmm.GaussianHMM | hmm.GMMHMM | hmm.PoissonHMM):
        raise InputError(
            "expected GaussianHMM, GMMHMM, PoissonHMM or CategoricalHMM, "
            f"not {type(model).__name__}"
        )
    check_is_fitted(model, ["startprob_", "transmat_"])
    chain = model.startprob_, model.transmat_
    if isinstance(model, hmm.CategoricalHMM):
        return HMM.from_arrays(HmmArrays(*chain, model.emissionprob_))
    if isinstance(model, hmm.PoissonHMM):
        rates = np.asarray(model.lambdas_)[:, None]
        return HMM.from_arrays(HmmArrays(*chain, np.ones((len(rates), 1)), rates))
    means, form = np.asarray(model.means_), model.covariance_type
    if isinstance(model, hmm.GMMHMM):
        weights, spreads = model.weights_, np.asarray(model.covars_)
        spreads = spreads[:, None] if form == "tied" else spreads
    else:
        # `covars_` is expanded wrongly for a fitted spherical model, and needs `n_features`.
        weights, means, spreads = np.ones((len(means), 1)), means[:, None], model._covars_
        spreads = spreads if form == "tied" else np.asarray(spreads)[:, None]
    copy = HMM.from_arrays(HmmArrays(*chain, weights, means, _expanded(spreads, form, means.shape)))
    is_alike = form != "tied" or isinstance(model, hmm.GaussianHMM)
    return copy.set_params(covariance=form) if is_alike else copy


def _expanded(spreads: Doubles, form: str, shape: tuple[int, ...]) -> Doubles:
    if form in ("full", "tied"):
        return np.broadcast_to(spreads, (*shape, shape[-1]))
    return np.broadcast_to(spreads.reshape(*shape[:2], -1), shape)
