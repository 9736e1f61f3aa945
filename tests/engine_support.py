"""Random models and data, and plain reference computations on them."""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.corpus.moments import moments
from pyhmmk.decode.classify import Classifier, class_numbers
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.topology import prototypes
from pyhmmk.train.floors import default_floors
from pyhmmk.train.ml.reestimate import reestimate
from pyhmmk.train.ml.update import MlUpdate
from pyhmmk.train.start.initialise import initialise

N_SYMBOLS = 4
FAMILIES = ("diag", "full", "discrete")


def blank_models(family, sizes, widths, topology="linear"):
    if family == "discrete":
        sizes = {name: (n_states, N_SYMBOLS) for name, (n_states, _) in sizes.items()}
        return prototypes(sizes, ParameterKind("DISCRETE"), [1] * len(widths), topology)
    return prototypes(sizes, ParameterKind("USER"), widths, topology, family)


def random_models(rng, family="diag", sizes=None, widths=(3,), topology="left-right"):
    models = blank_models(family, sizes or {"a": (2, 2), "b": (3, 1)}, widths, topology)
    means, variances = models.means.copy(), models.variances.copy()
    precisions = models.precisions.copy()
    for row, width in enumerate(models.mean_widths):
        means[row, :width] = rng.normal(size=width)
        if family == "diag":
            variances[row, :width] = rng.uniform(0.5, 2, width)
        else:
            root = rng.normal(size=(width, width)) / np.sqrt(width)
            precisions[row, :width, :width] = root @ root.T + 0.5 * np.eye(width)
    weights = rng.uniform(0.2, 1, len(models.component_weight))
    weights /= np.bincount(models.component_mixture, weights)[models.component_mixture]
    transitions = []
    for matrix in models.transitions:
        matrix = (matrix > 0) * rng.uniform(0.2, 1, matrix.shape)
        matrix[:-1] /= matrix[:-1].sum(axis=1, keepdims=True)
        transitions.append(matrix)
    return replace(
        models,
        means=means,
        variances=variances,
        precisions=precisions,
        component_weight=weights,
        transitions=tuple(transitions),
    )


def random_frames(rng, models, n_frames):
    if models.is_discrete:
        return rng.integers(1, N_SYMBOLS + 1, (n_frames, models.n_streams)).astype(np.float32)
    return rng.normal(size=(n_frames, models.vector_size)).astype(np.float32)


def component_scores(models, frames, mixture):
    """log(weight * density) of each component: (n_frames, n_components)."""
    stream = mixture % models.n_streams
    first, width = sum(models.stream_widths[:stream]), models.stream_widths[stream]
    x = frames[:, first : first + width].astype(float)
    components = range(models.mixture_start[mixture], models.mixture_start[mixture + 1])
    columns = []
    for symbol, component in enumerate(components, 1):
        if models.is_discrete:
            density = np.where(x[:, 0] == symbol, 0, -np.inf)
        else:
            gaussian = models.component_gaussian[component]
            mean = models.means[models.gaussian_mean[gaussian], :width]
            if (entry := models.gaussian_precision[gaussian]) >= 0:
                spread = np.linalg.inv(models.precisions[entry, :width, :width].astype(float))
            else:
                spread = np.diag(models.variances[models.gaussian_variance[gaussian], :width])
            density = np.atleast_1d(multivariate_normal(mean, spread.astype(float)).logpdf(x))
        columns.append(np.log(models.component_weight[component]) + density)
    return np.stack(columns, axis=1)


def state_scores(models, frames):
    scores = np.zeros((len(frames), models.n_states))
    for mixture in range(models.n_states * models.n_streams):
        state, stream = divmod(mixture, models.n_streams)
        entry = models.state_stream_weights[state]
        weight = 1 if entry < 0 else models.stream_weights[entry, stream]
        scores[:, state] += weight * logsumexp(component_scores(models, frames, mixture), axis=1)
    return scores


def hmm_score(models, hmm, scores, viterbi):
    """The textbook dense recursion, in float64."""
    combine = np.max if viterbi else logsumexp
    with np.errstate(divide="ignore"):
        moves = np.log(models.transitions[models.hmms[hmm].transition])
    own = scores[:, list(models.hmms[hmm].states)]
    alpha = moves[0, 1:-1] + own[0]
    for row in own[1:]:
        alpha = combine(alpha[:, None] + moves[1:-1, 1:-1], axis=0) + row
    return combine(alpha + moves[1:-1, -1])


def overlapping_classes(rng, family="diag", counts=(40, 25, 15), width=3):
    """Drifting, skewed sequences, which HMMs neither fit nor separate perfectly."""
    sequences, labels = [], []
    for name, count in zip("abc", counts, strict=False):
        start, end = 0.45 * rng.normal(size=(2, width))
        for _ in range(count):
            time = np.linspace(0, 1, rng.integers(4, 14))[:, None]
            x = start + (end - start) * time + rng.gumbel(size=(len(time), width))
            x += 0.5 * rng.normal(size=width)
            if family == "discrete":
                x = np.digitize(x, [0, 0.6, 1.4]) + 1
            sequences.append(x.astype(np.float32))
            labels.append(name)
    return sequences, labels


def ml_classifier(sequences, labels, family="diag", size=(2, 2), n_threads=1):
    kind = ParameterKind("DISCRETE" if family == "discrete" else "USER")
    corpus = Corpus.from_arrays(sequences, labels, kind, n_threads)
    classes = sorted(set(labels))
    widths = [1] * corpus.width if family == "discrete" else [corpus.width]
    models = blank_models(family, dict.fromkeys(classes, size), widths)
    floors = default_floors(models, moments(corpus).safe_variance)
    targets, update = class_numbers(corpus, classes), MlUpdate(floors)
    models = initialise(models, corpus, targets, update)
    *_, last = reestimate(models, corpus, targets, update, max_iterations=5)
    return Classifier(last.models, np.full(len(classes), 1 / len(classes))), corpus, floors
