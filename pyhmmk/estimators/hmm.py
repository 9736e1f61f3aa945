"""The scikit-learn estimator for one HMM."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import Tags

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.dense.floors import update_for
from pyhmmk.dense.outputs import Values, outputs_of
from pyhmmk.dense.passes import Passes
from pyhmmk.dense.series import Series
from pyhmmk.dense.training import baum_welch, best_start, chosen, with_any_start
from pyhmmk.dense.update import Spread
from pyhmmk.errors import InputError, listing
from pyhmmk.estimators import hmm_with_exit
from pyhmmk.estimators.hmm_input import Given, check_counts
from pyhmmk.estimators.hmm_parameters import NAMES, given_parameters, n_free, sharing, stationary
from pyhmmk.estimators.parameters import (
    check_choices,
    check_positive,
    check_whole,
    generator,
    n_threads,
    sample_weights,
)
from pyhmmk.estimators.symbols import alphabet, read_symbols, write_symbols
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.models.files import load_models, write_models
from pyhmmk.model.arrays import Doubles
from pyhmmk.model.hmm_arrays import HmmArrays, hmm_arrays, models_from_arrays
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.sampling import endless_transitions, sample
from pyhmmk.model.topology import Topology, prototypes
from pyhmmk.parallel.workers import Workers, workers_of
from pyhmmk.train.floors import DEFAULT_FRACTION

NAME = "hmm"
MOST_ERGODIC_STATES = 4096
CHOICES = {
    "topology": ("ergodic", "linear", "left-right"),
    "covariance": ("diag", "full", "tied", "spherical"),
    "output": ("gaussian", "poisson"),
    "missing": ("error", "marginalise"),
}
HMMLEARN_NAMES = {"startprob_", "transmat_", "covars_", "emissionprob_", "lambdas_"}
Fit = tuple[HmmArrays, list[float], bool]  # with the log likelihoods, and whether it converged


class HMM(BaseEstimator):  # type: ignore[misc]
    """One HMM of Gaussians, Poisson counts or symbols. docs/hmm.md describes it in full.

    X is a list of sequences, a single sequence, or sequences end to end with `lengths`.

    Parameters
    ----------
    n_states, n_mix : int
        Emitting states, and components a state.
    topology : "ergodic", "linear" or "left-right"
        An ergodic model starts and ends anywhere. The others end by taking their exit.
    covariance : "diag", "full", "tied" or "spherical"
    output : "gaussian" or "poisson"
    symbols : None, int, "auto" or a list of labels
        Makes the model discrete: over 0 to symbols - 1, the labels that `fit` sees, or these.
    missing : "error" or "marginalise"
        What to do with NaN, or among symbols None.
    max_iter : int
    tol : float
        Baum-Welch stops once the log likelihood a frame changes by less.
    n_init : int
        The starts that an ergodic model tries.
    random_state : int, Generator, RandomState or None
    initial : HmmArrays, a dict of some of its fields, or None
        Parameters to start from.
    warm_start : bool
        Start from the parameters that the model has, if any.
    fixed : names of fields
        Parameters that keep their starting values.
    variance_floor : float or None
        As a fraction of the data's variance. None is 1e-5 if ergodic, and 0.01 otherwise.
    kind : str
        The HTK parameter kind that a saved Gaussian model declares.
    n_jobs : int or None
        Threads; -1 is every CPU. The result is the same for any number.

    Attributes
    ----------
    start_, transitions_, exits_, weights_, means_, covariances_ : copies of `arrays_`'s fields
    stationary_ : the long-run share of frames in each state
    symbols_ : the label of each column of `weights_`, or None
    history_ : the total log likelihood before each Baum-Welch iteration
    converged_, n_iter_, n_parameters_, n_features_in_, feature_names_in_
    """

    _models: ModelSet | None

    def __init__(
        self,
        n_states: int = 3,
        n_mix: int = 1,
        topology: Topology = "ergodic",
        covariance: Spread = "diag",
        *,
        output: Literal["gaussian", "poisson"] = "gaussian",
        symbols: int | Literal["auto"] | Sequence[Any] | None = None,
        missing: Literal["error", "marginalise"] = "error",
        max_iter: int = 300,
        tol: float = 1e-6,
        n_init: int = 9,
        random_state: Any = 0,
        initial: HmmArrays | Mapping[str, ArrayLike] | None = None,
        warm_start: bool = False,
        fixed: Collection[str] = (),
        variance_floor: float | None = None,
        kind: str = "USER",
        n_jobs: int | None = -1,
    ) -> None:
        self.n_states = n_states
        self.n_mix = n_mix
        self.topology = topology
        self.covariance = covariance
        self.output = output
        self.symbols = symbols
        self.missing = missing
        self.max_iter = max_iter
        self.tol = tol
        self.n_init = n_init
        self.random_state = random_state
        self.initial = initial
        self.warm_start = warm_start
        self.fixed = fixed
        self.variance_floor = variance_floor
        self.kind = kind
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: object = None,
        *,
        lengths: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        states: Any = None,
        client: Any = None,
    ) -> Self:
        """`sample_weight` has one for each sequence. `states` has each frame's, or -1 if unknown.

        With a `distributed.Client`, its workers make the passes of Baum-Welch.
        """
        self._check_parameters()
        is_warm = self.warm_start and self.__sklearn_is_fitted__()
        symbols: Any = self.symbols_ if is_warm else self.symbols
        columns = self._columns if is_warm else None
        given = Given.of(X, y, lengths, symbols)
        if symbols is not None and not is_warm:
            symbols = alphabet(symbols, given.parts, self._has_gaps)
        sequences = self._sequences(
            given, symbols, self.n_features_in_ if is_warm else None, columns
        )
        weights = None if sample_weight is None else sample_weights(sample_weight, len(sequences))
        known = None if states is None else given.states(states, sequences, self.n_states)
        series = Series(sequences, weights, known).weighty()
        shape = self.n_states, self.n_mix if symbols is None else len(symbols)
        width = sequences[0].shape[1] * (symbols is None)
        initial: Any = self._arrays if is_warm else self.initial
        has_exits = getattr(initial, "exits", None) is not None
        start = given_parameters(
            initial._replace(start=None, transitions=None) if has_exits else initial or {},
            shape,
            width,
            self._spread,
        )
        if unset := [name for name in self._fixed if name not in start and not has_exits]:
            raise InputError(f"to hold {listing(unset)} fixed, give them in initial")
        workers = workers_of(client, n_threads(self.n_jobs))
        if self.topology == "ergodic" and not has_exits:
            arrays, history, has_converged = self._fit_endless(series, shape, start, workers)
        else:
            arrays, history, has_converged = self._fit_with_exit(series, shape, initial, workers)
        if not has_converged:
            message = f"the likelihood still moves after {self.max_iter} iterations; raise max_iter"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.history_, self.converged_, self.n_iter_ = history, has_converged, len(history)
        return self._adopt(arrays, symbols, columns or (given.columns if width else None))

    def score(self, X: Any, y: object = None, *, lengths: ArrayLike | None = None) -> float:
        """The log likelihood of all sequences together."""
        return float(self._scores(self._read(X, y, lengths)[1], viterbi=False).sum())

    def score_samples(
        self, X: Any, lengths: ArrayLike | None = None, *, viterbi: bool = False
    ) -> Doubles:
        """Each sequence's log likelihood, over all paths or along the best."""
        return self._scores(self._read(X, None, lengths)[1], viterbi)

    def aic(self, X: Any, lengths: ArrayLike | None = None) -> float:
        return 2 * self.n_parameters_ - 2 * self.score(X, lengths=lengths)

    def bic(self, X: Any, lengths: ArrayLike | None = None) -> float:
        sequences = self._read(X, None, lengths)[1]
        penalty = self.n_parameters_ * math.log(sum(map(len, sequences)))
        return penalty - 2 * float(self._scores(sequences, viterbi=False).sum())

    def decode(self, X: Any, lengths: ArrayLike | None = None) -> Any:
        """The best path's state, from 0, for each frame. A list of sequences gives a list."""
        given, sequences = self._read(X, None, lengths)
        if self._arrays.exits is None:
            return given.arranged(self._passes().best_paths(Series(sequences))[0], sequences)
        return given.arranged(hmm_with_exit.per_frame(self.models_, sequences, True), sequences)

    def posteriors(self, X: Any, lengths: ArrayLike | None = None) -> Any:
        """(n_frames, n_states) probabilities. A list of sequences gives a list."""
        given, sequences = self._read(X, None, lengths)
        if self._arrays.exits is None:
            table = self._passes().probabilities(Series(sequences), "posteriors")
        else:
            table = hmm_with_exit.per_frame(self.models_, sequences, False)
        return given.arranged(table, sequences)

    predict, predict_proba = decode, posteriors

    def filter(
        self, X: Any, previous: ArrayLike | None = None, *, lengths: ArrayLike | None = None
    ) -> Any:
        """As `posteriors`, but given only the frames so far.

        To go on with more frames of a sequence, give the last row so far as `previous`.
        """
        given, sequences = self._read(X, None, lengths)
        arrays = self._arrays
        if previous is not None:
            last = given_parameters({"start": previous}, arrays.weights.shape, 0, None)["start"]
            arrays = arrays._replace(start=last @ arrays.transitions)
        passes = self._passes() if previous is None else self._passes_of(arrays)
        return given.arranged(passes.probabilities(Series(sequences), "filtered"), sequences)

    def sample(
        self, n_frames: int | None = None, random_state: Any = None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """A sequence and its states. Without `n_frames`, it lasts until the model exits."""
        values, states = sample(self.arrays_, n_frames, generator(random_state))
        return values if self.symbols_ is None else self.symbols_[values.astype(int)], states

    def save(self, path: PathLike) -> None:
        """Write an HTK model file and, for a discrete model, its labels in PATH.symbols."""
        models = self.models_
        if self.symbols_ is not None:
            write_symbols(f"{os.fspath(path)}.symbols", self.symbols_)
        write_models(path, models)

    @classmethod
    def load(cls, path: PathLike, name: str | None = None) -> Self:
        """Read an HTK model file. If it holds several models, `name` says which."""
        models = load_models([path])
        if name is None and len(models.logical) == 1:
            name = next(iter(models.logical))
        if name not in models.logical:
            raise InputError(
                f"{path}: give the name of one of its models: {listing(models.logical)}"
            )
        labels = f"{os.fspath(path)}.symbols"
        symbols = read_symbols(labels) if models.is_discrete and os.path.exists(labels) else None
        model = cls.from_arrays(hmm_arrays(models)[models.logical[name]], symbols, str(models.kind))
        return model.set_params(covariance=sharing(model._arrays) or model.covariance)

    @classmethod
    def from_arrays(
        cls, arrays: HmmArrays, symbols: Sequence[Any] | None = None, kind: str = "USER"
    ) -> Self:
        """A model with these parameters, ready for use without `fit`.

        Means without covariances are Poisson rates.
        """
        if not isinstance(arrays, HmmArrays):
            raise InputError("give pyhmmk.io.HmmArrays(start, transitions, weights, ...)")
        is_poisson = arrays.means is not None and arrays.covariances is None
        checked = arrays._replace(covariances=np.ones_like(arrays.means)) if is_poisson else arrays
        models = models_from_arrays({NAME: checked}, ParameterKind.parse(kind))
        fields: list[Any] = [None if x is None else np.array(x, np.float64) for x in arrays[:6]]
        arrays = HmmArrays(*fields)._replace(skip=float(arrays.skip))
        n_states, n_columns = arrays.weights.shape
        if models.is_discrete:
            given = n_columns if symbols is None else list(symbols)
            if len(labels := alphabet(given, [])) != n_columns:
                raise InputError(f"the model has {n_columns} symbols, but {len(labels)} labels")
            return cls(n_states, 1, _topology(arrays), symbols=given)._adopt(arrays, labels)
        covariance: Spread = "full" if models.has_full_covariances else "diag"
        model = cls(n_states, n_columns, _topology(arrays), covariance, kind=kind)
        if is_poisson:
            model.output = "poisson"
            model._check_parameters()
            given_parameters(arrays, (n_states, n_columns), models.vector_size, None)
        return model._adopt(arrays)

    @property
    def arrays_(self) -> HmmArrays:
        return deepcopy(self._fitted())

    start_ = property(lambda self: self.arrays_.start)
    transitions_ = property(lambda self: self.arrays_.transitions)
    exits_ = property(lambda self: self.arrays_.exits)
    weights_ = property(lambda self: self.arrays_.weights)
    means_ = property(lambda self: self.arrays_.means)
    covariances_ = property(lambda self: self.arrays_.covariances)

    @property
    def stationary_(self) -> Doubles:
        return stationary(endless_transitions(self._fitted()), self._arrays.start)

    @property
    def n_parameters_(self) -> int:
        """Those that are not fixed."""
        counts = n_free(self._fitted(), self.covariance)
        return int(sum(count for name, count in counts.items() if name not in self._fixed))

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        if not getattr(self, "_columns", None):
            raise AttributeError("the model was not fitted on a data frame with named columns")
        return np.array(self._columns, object)

    @property
    def models_(self) -> ModelSet:
        """As the tools have it."""
        if self._fitted().means is not None and self._arrays.covariances is None:
            raise _NoHtkFormError(
                "HTK's files cannot hold a Poisson model; pickle it, or keep its arrays_"
            )
        if self._models is None:
            self._models = models_from_arrays({NAME: self._arrays}, ParameterKind.parse(self.kind))
        return self._models

    def __sklearn_is_fitted__(self) -> bool:
        return "_arrays" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs, tags.non_deterministic = tags.input_tags, self.random_state is None
        inputs.one_d_array = inputs.three_d_array = True
        inputs.allow_nan, inputs.positive_only = self._has_gaps, self.output == "poisson"
        inputs.string = inputs.categorical = self.symbols is not None
        return tags

    def _check_parameters(self) -> None:
        check_choices(self, CHOICES)
        if ignored := vars(self).keys() & HMMLEARN_NAMES:
            raise InputError(
                f"setting {listing(sorted(ignored))} has no effect; give initial instead"
            )
        for name in ("n_states", "n_mix", "max_iter", "n_init"):
            check_whole(name, getattr(self, name))
        if self.tol != np.inf:
            check_positive("tol", self.tol, or_zero=True)
        if self.variance_floor is not None:
            check_positive("variance_floor", self.variance_floor, or_zero=True)
        if set(self._fixed) - set(NAMES):
            raise InputError(f"fixed must name some of {listing(NAMES)}, not {self.fixed!r}")
        if self.symbols is not None and (self.n_mix != 1 or self.output != "gaussian"):
            raise InputError("n_mix and output do not apply to a model with symbols")
        if not self._spread and self.covariance != "diag":
            raise InputError("covariance applies only to Gaussians")
        if ParameterKind.parse(self.kind).base == "DISCRETE" and self.symbols is None:
            raise InputError("for a discrete model, set symbols rather than kind")
        if self.topology == "ergodic" and self.n_states > MOST_ERGODIC_STATES:
            raise InputError(f"an ergodic model has at most {MOST_ERGODIC_STATES:,} states")

    @property
    def _spread(self) -> Spread | None:
        return self.covariance if self.symbols is None and self.output == "gaussian" else None

    @property
    def _has_gaps(self) -> bool:
        return self.missing == "marginalise"

    @property
    def _fixed(self) -> Collection[str]:
        return [self.fixed] if isinstance(self.fixed, str) else self.fixed or ()

    def _fit_endless(
        self, series: Series, shape: tuple[int, int], start: dict[str, Doubles], workers: Workers
    ) -> Fit:
        family = self._spread if self.symbols is None else shape[1]
        floor = self.variance_floor
        update = update_for(series, shape[0], family, floor, self._has_gaps, self._fixed)
        models = best_start(series, update, shape, start, self.n_init, generator(self.random_state))
        outcome = baum_welch(models, series, update, self.max_iter, self.tol, workers)
        arrays = chosen(outcome.models, 0)
        if "start" not in self._fixed:
            arrays = arrays._replace(start=with_any_start(arrays.start))
        return arrays, outcome.history, outcome.has_converged

    def _fit_with_exit(
        self, series: Series, shape: tuple[int, int], initial: Any, workers: Workers
    ) -> Fit:
        is_partial = initial and getattr(initial, "exits", None) is None
        spread = self.covariance
        if (
            self.output == "poisson"
            or self._has_gaps
            or series.states
            or is_partial
            or spread not in ("diag", "full")
        ):
            raise InputError(
                "a model with an exit takes no Poisson outputs, tied or spherical covariances, "
                "missing values, known states or initial parameters without exits; use the "
                "ergodic topology, with zeros in its initial transitions"
            )
        kind = ParameterKind.parse(self.kind if self.symbols is None else "DISCRETE")
        corpus = Corpus.from_arrays(series.sequences, kind=kind, workers=workers, copies=False)
        corpus = replace(corpus, weights=series.weights)
        if initial:
            models = models_from_arrays({NAME: initial}, kind)
        else:
            models = prototypes(
                {NAME: shape},
                kind,
                [corpus.width],
                self.topology,
                "full" if spread == "full" else "diag",
            )
        fraction = DEFAULT_FRACTION if self.variance_floor is None else self.variance_floor
        update = hmm_with_exit.update_for(models, corpus, fraction, self._fixed)
        models = models if initial else hmm_with_exit.first_estimate(models, corpus, update)
        models, history, has_converged = hmm_with_exit.trained(
            models, corpus, update, self.max_iter, self.tol
        )
        kept: dict[str, Any] = {x: np.array(getattr(initial, x), float) for x in self._fixed}
        return hmm_arrays(models)[0]._replace(**kept), history, has_converged

    def _adopt(
        self,
        arrays: HmmArrays,
        symbols: NDArray[Any] | None = None,
        columns: list[str] | None = None,
    ) -> Self:
        self._arrays, self.symbols_, self._columns = arrays, symbols, columns
        self.n_features_in_ = 1 if arrays.means is None else arrays.means.shape[2]
        self._models = None
        self._compiled = {self._has_gaps: self._passes_of(arrays)}
        return self

    def _fitted(self) -> HmmArrays:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("this HMM is not fitted yet; call fit first")
        return self._arrays

    def _passes_of(self, arrays: HmmArrays) -> Passes:
        return Passes(chosen(arrays, None), outputs_of(arrays, self._has_gaps))

    def _passes(self) -> Passes:
        return self._compiled.get(self._has_gaps) or self._passes_of(self._arrays)

    def _read(self, X: Any, y: object, lengths: ArrayLike | None) -> tuple[Given, list[Values]]:
        if self._fitted().exits is not None and self._has_gaps:
            raise InputError("a model with an exit takes no missing values")
        given = Given.of(X, y, lengths, self.symbols_)
        return given, self._sequences(given, self.symbols_, self.n_features_in_, self._columns)

    def _sequences(
        self, given: Given, symbols: Any, width: int | None, columns: list[str] | None
    ) -> list[Values]:
        if symbols is not None:
            return given.symbols(symbols, self._has_gaps)
        sequences = given.frames(width, columns, self._has_gaps)
        if self.output == "poisson":
            check_counts(sequences)
        return sequences

    def _scores(self, sequences: list[Values], viterbi: bool) -> Doubles:
        if self._arrays.exits is not None:
            return hmm_with_exit.scores(self.models_, sequences, viterbi, n_threads(self.n_jobs))
        passes, series = self._passes(), Series(sequences)
        if viterbi:
            return passes.best_paths(series)[1]
        return passes.scores(series, n_threads(self.n_jobs))


class _NoHtkFormError(InputError, AttributeError):
    """scikit-learn looks for fitted attributes with `hasattr`."""


def _topology(arrays: HmmArrays) -> Topology:
    if arrays.exits is None or np.tril(arrays.transitions, -1).any():
        return "ergodic"
    return "left-right" if np.triu(arrays.transitions, 2).any() else "linear"
