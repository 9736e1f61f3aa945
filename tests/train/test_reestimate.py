from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from engine_support import FAMILIES, blank_models, ml_classifier, overlapping_classes
from numpy.testing import assert_allclose

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.corpus.moments import moments
from pyhmmk.decode.classify import class_numbers
from pyhmmk.errors import InputWarning
from pyhmmk.train.discriminative.ascent import AscentSettings
from pyhmmk.train.discriminative.classes import train_discriminatively
from pyhmmk.train.floors import default_floors, htk_floors
from pyhmmk.train.ml.reestimate import reestimate
from pyhmmk.train.ml.update import MlUpdate
from pyhmmk.train.start.initialise import initialise


@pytest.mark.parametrize("viterbi", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_likelihood_never_falls(rng, family, viterbi):
    size = (3, 1) if viterbi else (2, 2)  # choosing one component maximises only a bound
    classifier, corpus, floors = ml_classifier(*overlapping_classes(rng, family), family, size)
    hmms = class_numbers(corpus, classifier.classes)
    steps = list(reestimate(classifier.models, corpus, hmms, MlUpdate(floors), viterbi=viterbi))
    assert steps[-1].log_likelihood > steps[0].log_likelihood
    assert all(b.log_likelihood > a.log_likelihood - 1e-4 for a, b in pairwise(steps))


@pytest.mark.parametrize("family", ["diag", "full"])
def test_one_gaussian_gets_the_data_s_moments_even_near_a_million(rng, family):
    frames = (1e6 + rng.normal(size=(500, 3)) @ rng.normal(size=(3, 3)) * 30).astype(np.float32)
    models = ml_classifier(np.split(frames, 50), ["a"] * 50, family, (1, 1))[0].models
    covariance = np.cov(frames.T.astype(float), bias=True)
    assert_allclose(models.means[0], frames.mean(axis=0, dtype=float), atol=0.04)
    expected = covariance if family == "full" else np.diag(covariance)
    assert_allclose(models.gaussian_spreads()[0], expected, rtol=1e-4)
    assert_allclose(models.transitions[0][1], [0, 0.9, 0.1], rtol=1e-6)


def test_tied_parameters_pool_their_data(rng):
    a, b = rng.normal(size=(2, 200, 2)).astype(np.float32) * [[[1]], [[3]]] + [[[0]], [[5]]]
    corpus = Corpus.from_arrays([a, b])
    models = blank_models("diag", {"a": (1, 1), "b": (1, 1)}, [2])
    update, hmms = MlUpdate(htk_floors(models, np.ones(2))), np.arange(2)
    tied = replace(models, gaussian_variance=np.zeros(2, np.int32))
    *_, last = reestimate(tied, corpus, hmms, update)
    assert_allclose(last.models.variances[0], (a.var(axis=0) + b.var(axis=0)) / 2, rtol=1e-5)
    tied = replace(models, gaussian_mean=np.zeros(2, np.int32))
    (last,) = reestimate(tied, corpus, hmms, update, max_iterations=1)
    mean = (a + b).mean(axis=0) / 2
    assert_allclose(last.models.means[0], mean, rtol=1e-5)
    assert_allclose(last.models.variances[1], ((b - mean) ** 2).mean(axis=0), rtol=1e-5)


def test_a_starved_gaussian_keeps_its_parameters_and_is_reported(rng):
    corpus = Corpus.from_arrays([rng.normal(size=(50, 2))])
    models = blank_models("diag", {"a": (1, 2)}, [2])
    models.means[1] = 100
    update = MlUpdate(default_floors(models, np.ones(2)))
    with pytest.warns(InputWarning, match="a state 2"):
        *_, last = reestimate(models, corpus, np.zeros(1, int), update)
    assert (last.models.means[1] == 100).all()
    assert (last.models.variances[1] == 1).all()
    assert last.models.component_weight[1] > 1e-5


@pytest.mark.filterwarnings("ignore::pyhmmk.errors.InputWarning")
@pytest.mark.parametrize("family", ["diag", "full"])
@pytest.mark.parametrize("constant", [0.0, 7.25, 1e6])
def test_degenerate_data_trains_and_is_classified(rng, family, constant):
    sequences = [np.full((n, 3), constant, np.float32) for n in (1, 2, 30, 9, 1, 12)]
    for frames in sequences[3:]:
        frames[:, 0] += 100 + rng.normal(size=len(frames))
    labels = ["silence"] * 3 + ["signal"] * 3
    classifier, corpus, floors = ml_classifier(sequences, labels, family, (4, 3))
    *_, last = train_discriminatively(classifier, corpus, floors, AscentSettings("cll"))
    scores = last.best.scores(corpus)
    assert np.isfinite(scores).all()
    assert [classifier.classes[c] for c in scores.argmax(axis=1)] == labels


def test_initialisation_cuts_sequences_evenly(rng):
    corpus = Corpus.from_arrays([np.arange(6.0)[:, None], np.arange(12.0)[:, None] // 2])
    models = blank_models("diag", {"a": (3, 1)}, [1])
    update = MlUpdate(htk_floors(models, moments(corpus).safe_variance))
    models = initialise(models, corpus, np.zeros(2, int), update)
    assert models.means.ravel().tolist() == [0.5, 2.5, 4.5]
    assert models.variances.ravel().tolist() == [0.25] * 3
