import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from pyhmmk.errors import InputError
from pyhmmk.estimators.transformers import MFCC, Deltas, PCAWhitening, PenFeatures, SegmentAverage
from pyhmmk.features.pen import PenSettings
from pyhmmk.formats.pen.ink import Ink


def flatten(sequences):
    return np.array([frames.ravel() for frames in sequences])


def test_mfcc_is_the_same_for_floats_integers_and_stereo(rng):
    wave = rng.integers(-9000, 9000, 4000).astype(np.int16)
    whole, real, stereo = MFCC(8000).fit_transform([wave, wave / 32768, np.c_[wave, wave]])
    assert whole.shape == (48, 13)
    np.testing.assert_array_equal(whole, real)
    np.testing.assert_array_equal(whole, stereo)
    with pytest.raises(InputError, match=r"sequence 1: .*floats from -1 to 1"):
        MFCC().transform([wave, wave.astype(float)])


def test_deltas_of_a_ramp():
    (frames,) = Deltas().transform([3 * np.arange(20)])
    np.testing.assert_allclose(frames[10], [30, 3, 0], atol=1e-6)


def test_pen_features_take_ink_strokes_or_points_and_every_setting(rng):
    points = rng.normal(size=(9, 2))
    first, *others = PenFeatures().transform([Ink([points]), [points], points, points.tolist()])
    np.testing.assert_array_equal(others, [first] * 3)
    assert PenFeatures().get_params() == PenSettings()._asdict()


def test_a_pipeline_can_be_searched_cloned_and_pickled(rng):
    angles = [np.linspace(0, 6, n) * (-1) ** n for n in range(10, 28)]
    X = [np.c_[np.cos(a), np.sin(a)] + 0.02 * rng.normal(size=(len(a), 2)) for a in angles]
    y = [len(points) % 2 for points in X]
    steps = PenFeatures(), Deltas(1), PCAWhitening(3), SegmentAverage()
    pipeline = make_pipeline(*steps, FunctionTransformer(flatten), KNeighborsClassifier(1))
    search = GridSearchCV(clone(pipeline), {"segmentaverage__n_segments": [4, 6]}, cv=2).fit(X, y)
    restored = pickle.loads(pickle.dumps(search.best_estimator_))
    assert restored.predict(X).tolist() == y
    assert restored[:4].transform(X)[0].shape == (*search.best_params_.values(), 3)
