"""The scikit-learn estimator for one HMM."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from pyhmmk.corpus.corpus import Batch, Corpus
from pyhmmk.corpus.data.arrays import check_sequences
from pyhmmk.corpus.moments import moments
from pyhmmk.decode.states import state_path, state_posteriors
from pyhmmk.errors import InputError, listing
from pyhmmk.estimators.parameters import check_positive, check_whole, n_threads
from pyhmmk.estimators.symbols import alphabet, encoded, read_symbols, write_symbols
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.models.files import load_models, write_models
from pyhmmk.graph.engine import Engine
from pyhmmk.kernels.trellis import Trellis
from pyhmmk.model.arrays import Doubles, Floats
from pyhmmk.model.hmm_arrays import HmmArrays, hmm_arrays, models_from_arrays
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.sampling import sample
from pyhmmk.model.topology import FREE_EXIT, Covariance, Topology, prototypes
from pyhmmk.parallel.workers import workers_of
from pyhmmk.train.floors import (
    DEFAULT_FRACTION,
    LEAST_LIVE_WEIGHT,
    LEAST_TRANSITION,
    default_floors,
)
from pyhmmk.train.ml.reestimate import reestimate
from pyhmmk.train.ml.update import MlUpdate
from pyhmmk.train.start.ergodic import initialise_ergodic, with_any_start
from pyhmmk.train.start.from_scratch import train_from_scratch

NAME = "hmm"
# Regimes may lie far apart, which makes the data's variance much larger than any state's.
ERGODIC_VARIANCE_FLOOR = 1e-5


class HMM(BaseEstimator):  # type: ignore[misc]
    """One HMM with Gaussian mixtures or discrete symbols. Training is deterministic.

    X is a list of sequences, a single sequence, or sequences end to end with `lengths`.

    Parameters
    ----------
    n_states, n_mix : int
        Emitting states, and Gaussians a state.
    topology : "ergodic", "linear" or "left-right"
        An ergodic model starts and ends anywhere. The others end by taking their exit.
    covariance : "diag" or "full"
    symbols : None, int, "auto" or a list of labels
        Makes the model discrete: over 0 to symbols - 1, the labels that `fit` sees, or these.
    max_iter : int
    tol : float
        Baum-Welch stops once the log likelihood a frame changes by less.
    variance_floor : float or None
        As a fraction of the data's variance. None is 1e-5 if ergodic, and 0.01 otherwise.
    kind : str
        The HTK parameter kind that a saved Gaussian model declares.
    n_jobs : int or None
        Threads. None or -1 uses every CPU; the result is the same for any number.

    Attributes
    ----------
    start_, transitions_, exits_, weights_, means_, covariances_ : copies of `arrays_`'s fields
    symbols_ : the label of each column of `weights_`, or None
    history_ : the total log likelihood before each Baum-Welch iteration
    converged_, n_iter_, n_features_in_
    """

    def __init__(
        self,
        n_states: int = 3,
        n_mix: int = 1,
        topology: Topology = "ergodic",
        covariance: Covariance = "diag",
        *,
        symbols: int | Literal["auto"] | Sequence[Any] | None = None,
        max_iter: int = 300,
        tol: float = 1e-6,
        variance_floor: float | None = None,
        kind: str = "USER",
        n_jobs: int | None = None,
    ) -> None:
        self.n_states = n_states
        self.n_mix = n_mix
        self.topology = topology
        self.covariance = covariance
        self.symbols = symbols
        self.max_iter = max_iter
        self.tol = tol
        self.variance_floor = variance_floor
        self.kind = kind
        self.n_jobs = n_jobs

    def fit(
        self, X: Any, y: None = None, *, lengths: ArrayLike | None = None, client: Any = None
    ) -> Self:
        """With a `distributed.Client`, its workers make the passes of Baum-Welch."""
        self._check_parameters(y)
        X = _listed(X, lengths, self.symbols is not None)[0]
        symbols = None if self.symbols is None else alphabet(self.symbols, X, lengths)
        sequences = _frames(X, lengths, symbols, None)
        kind = ParameterKind.parse(self.kind if symbols is None else "DISCRETE")
        corpus = Corpus.from_arrays(
            sequences, kind=kind, workers=workers_of(client, n_threads(self.n_jobs))
        )
        sizes = {NAME: (self.n_states, self.n_mix if symbols is None else len(symbols))}
        models = prototypes(sizes, kind, [corpus.width], self.topology, self.covariance)
        hmms, update = np.zeros(len(corpus), np.int32), self._update(models, corpus)
        is_ergodic = self.topology == "ergodic"
        if is_ergodic:
            models = initialise_ergodic(models, sequences, update, n_threads(self.n_jobs))
        else:
            models = train_from_scratch(models, corpus, hmms, update, max_iterations=0)[0]
        history, tolerance = [], self.tol * float(corpus.lengths.mean())
        for step in reestimate(
            models, corpus, hmms, update, max_iterations=self.max_iter, tolerance=tolerance
        ):
            ending = _ending_costs(corpus.lengths).sum() if is_ergodic else 0
            history.append(float(step.log_likelihood * step.n_used - ending))
        if not step.has_converged:
            message = f"the likelihood still moves after {self.max_iter} iterations; raise max_iter"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self._adopt(with_any_start(step.models) if is_ergodic else step.models, symbols)
        self.history_, self.converged_, self.n_iter_ = history, step.has_converged, len(history)
        return self

    def score(self, X: Any, y: None = None, *, lengths: ArrayLike | None = None) -> float:
        """The log likelihood of all sequences together."""
        _refuse_labels(y)
        return float(self.score_samples(X, lengths).sum())

    def score_samples(
        self, X: Any, lengths: ArrayLike | None = None, *, viterbi: bool = False
    ) -> Doubles:
        """Each sequence's log likelihood, over all paths or along the best."""
        corpus = Corpus.from_arrays(self._read(X, lengths)[0], workers=n_threads(self.n_jobs))
        engine = Engine(self.models_)
        graph = engine.chain([0])

        def of_batch(batch: Batch) -> Doubles:
            trellis = Trellis(engine.scorer, viterbi=viterbi, min_frames=graph.min_frames or 0)
            numbers = np.zeros(len(batch.starts), np.int32)
            return trellis.run([graph], batch.frames, batch.starts, batch.lengths, numbers)

        scores = np.concatenate(list(corpus.map(of_batch)))
        return scores - _ending_costs(corpus.lengths) if self.exits_ is None else scores

    def decode(self, X: Any, lengths: ArrayLike | None = None) -> Any:
        """The best path's state, from 0, for each frame. A list of sequences gives a list."""
        return self._per_frame(state_path, X, lengths)

    def posteriors(self, X: Any, lengths: ArrayLike | None = None) -> Any:
        """(n_frames, n_states) probabilities. A list of sequences gives a list."""
        return self._per_frame(state_posteriors, X, lengths)

    def sample(
        self, n_frames: int | None = None, random_state: int | np.random.Generator | None = None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """A sequence and its states. Without `n_frames`, it lasts until the model exits."""
        check_is_fitted(self)
        values, states = sample(self.arrays_, n_frames, np.random.default_rng(random_state))
        return values if self.symbols_ is None else self.symbols_[values.astype(int)], states

    def save(self, path: PathLike) -> None:
        """Write an HTK model file and, for a discrete model, its labels in PATH.symbols."""
        check_is_fitted(self)
        if self.symbols_ is not None:
            write_symbols(f"{os.fspath(path)}.symbols", self.symbols_)
        write_models(path, self.models_)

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
        return cls.from_arrays(hmm_arrays(models)[models.logical[name]], symbols, str(models.kind))

    @classmethod
    def from_arrays(
        cls, arrays: HmmArrays, symbols: Sequence[Any] | None = None, kind: str = "USER"
    ) -> Self:
        """A model with these parameters, ready for use without `fit`."""
        models = models_from_arrays({NAME: arrays}, ParameterKind.parse(kind))
        n_states, n_columns = np.shape(arrays.weights)
        covariance: Covariance = "full" if models.has_full_covariances else "diag"
        if not models.is_discrete:
            return cls(n_states, n_columns, _topology(arrays), covariance, kind=kind)._adopt(models)
        given = n_columns if symbols is None else list(symbols)
        if len(labels := alphabet(given, [], None)) != n_columns:
            raise InputError(f"the model has {n_columns} symbols, but {len(labels)} labels")
        return cls(n_states, 1, _topology(arrays), symbols=given)._adopt(models, labels)

    def _check_parameters(self, y: object) -> None:
        _refuse_labels(y)
        for name in ("n_states", "n_mix", "max_iter"):
            check_whole(name, getattr(self, name))
        if self.tol != np.inf:
            check_positive("tol", self.tol, or_zero=True)
        if self.variance_floor is not None:
            check_positive("variance_floor", self.variance_floor, or_zero=True)
        if self.symbols is not None and (self.n_mix != 1 or self.covariance != "diag"):
            raise InputError("n_mix and covariance do not apply to a model with symbols")
        if self.symbols is None and ParameterKind.parse(self.kind).base == "DISCRETE":
            raise InputError("for a discrete model, set symbols rather than kind")

    def _update(self, models: ModelSet, corpus: Corpus) -> MlUpdate:
        is_ergodic, fraction = self.topology == "ergodic", self.variance_floor
        if fraction is None:
            fraction = ERGODIC_VARIANCE_FLOOR if is_ergodic else DEFAULT_FRACTION
        floors = default_floors(models, moments(corpus).safe_variance, fraction=fraction)
        # The more data, the rarer the events that it can show.
        rare = 0.1 / (int(corpus.lengths.sum()) + self.n_states)
        floors = floors._replace(transition=min(rare, LEAST_TRANSITION))
        if models.is_discrete:
            floors = floors._replace(weight=min(floors.weight, max(rare, LEAST_LIVE_WEIGHT)))
        return MlUpdate(floors, keep_free_ending=is_ergodic)

    def _adopt(self, models: ModelSet, symbols: NDArray[Any] | None = None) -> Self:
        self.models_, self.symbols_, self.n_features_in_ = models, symbols, models.vector_size
        return self

    @property
    def arrays_(self) -> HmmArrays:
        check_is_fitted(self)
        return hmm_arrays(self.models_)[0]

    start_ = property(lambda self: self.arrays_.start)
    transitions_ = property(lambda self: self.arrays_.transitions)
    exits_ = property(lambda self: self.arrays_.exits)
    weights_ = property(lambda self: self.arrays_.weights)
    means_ = property(lambda self: self.arrays_.means)
    covariances_ = property(lambda self: self.arrays_.covariances)

    def _read(self, X: Any, lengths: ArrayLike | None) -> tuple[list[Floats], bool]:
        check_is_fitted(self)
        X, is_one_array = _listed(X, lengths, self.symbols_ is not None)
        return _frames(X, lengths, self.symbols_, self.n_features_in_), is_one_array

    def _per_frame(
        self, find: Callable[[Engine, int, Floats], tuple[float, Any]], X: Any, lengths: Any
    ) -> Any:
        sequences, is_one_array = self._read(X, lengths)
        engine = Engine(self.models_)
        results = [find(engine, 0, frames)[1] for frames in sequences]
        return np.concatenate(results) if is_one_array else results


def _listed(X: Any, lengths: ArrayLike | None, is_discrete: bool) -> tuple[Any, bool]:
    """X with a single sequence put in a list, and whether it came as one array."""
    if lengths is not None:
        return X, True
    if isinstance(X, str | bytes | dict) or hasattr(X, "tocsr") or not np.iterable(X):
        raise InputError(f"X must be an array or a list of sequences, not {type(X).__name__}")
    if getattr(X, "ndim", 0) == 2:
        X = np.asarray(X)
        is_single = not is_discrete or X.shape[1] == 1
    else:
        X = list(X)
        is_single = bool(X) and (isinstance(X[0], str) or not np.iterable(X[0]))
    return [X] if is_single else X, is_single


def _frames(
    X: Any, lengths: ArrayLike | None, symbols: NDArray[Any] | None, width: int | None
) -> list[Floats]:
    if symbols is not None:
        X = encoded(X, symbols) if lengths is None else encoded([X], symbols)[0]
    return [np.asarray(frames, np.float32) for frames in check_sequences(X, lengths, width)]


def _refuse_labels(y: object) -> None:
    if y is not None:
        raise InputError("an HMM takes no y; write lengths=..., or use HMMClassifier for classes")


def _ending_costs(lengths: NDArray[np.int64]) -> Doubles:
    """What a free ending's exit adds to every path. HTK's files need it; the model does not."""
    return (lengths - 1) * np.log1p(-FREE_EXIT) + np.log(FREE_EXIT)


def _topology(arrays: HmmArrays) -> Topology:
    if arrays.exits is None or np.tril(arrays.transitions, -1).any():
        return "ergodic"
    return "left-right" if np.triu(arrays.transitions, 2).any() else "linear"
