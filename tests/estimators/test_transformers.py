import pickle

import numpy as np
import pandas
import pytest
import soundfile
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from pyhmmk import AudioFeatures
from pyhmmk.corpus.data.arrays import check_sequences
from pyhmmk.corpus.datasets import read_dataset
from pyhmmk.corpus.preparation import Preparation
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
    np.testing.assert_array_equal(whole, *MFCC(8000).transform([np.c_[wave, -wave]]))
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


def test_audio_features_are_the_commands(rng, tmp_path):
    waves = [rng.integers(-9000, 9000, shape).astype(np.int16) for shape in (4000, (6000, 2))]
    paths = [tmp_path / "a.wav", tmp_path / "b.wav"]
    for path, wave in zip(paths, waves, strict=True):
        soundfile.write(path, wave, 22050)
    dataset = read_dataset([str(tmp_path)], labelled=False)
    expected = Preparation.fit(dataset).apply(dataset)
    for X in (paths, waves, [wave / 32768 for wave in waves]):
        found = clone(AudioFeatures(22050)).fit_transform(iter(X))
        np.testing.assert_array_equal(np.concatenate(found), np.concatenate(expected))
    with pytest.raises(InputError, match="sequence 0: a waveform needs"):
        AudioFeatures().fit(waves)


@pytest.mark.parametrize("transformer", [Deltas(), SegmentAverage(4), PCAWhitening()])
def test_columns_are_matched_and_one_series_stays_whole(rng, transformer):
    series = rng.normal(size=(30, 2))
    table = pandas.DataFrame(series, columns=["u", "v"])
    (expected,) = transformer.fit_transform([table])
    assert transformer.feature_names_in_.tolist() == ["u", "v"]
    np.testing.assert_allclose(transformer.transform([table[["v", "u"]]])[0], expected, atol=1e-6)
    with pytest.raises(InputError, match="has the columns u, w"):
        transformer.transform([table.rename(columns={"v": "w"})])
    for one in (series, table):
        np.testing.assert_allclose(clone(transformer).fit_transform(one), expected, atol=1e-6)


@pytest.mark.parametrize("shape", [(6, 20), (20, 6)])
def test_labelled_rows_are_univariate_sequences(rng, shape):
    X = rng.normal(size=shape)
    deltas = Deltas().fit(X, np.arange(len(X)) % 2)
    np.testing.assert_array_equal(deltas.transform(X[:3]), Deltas().transform(list(X[:3])))


@pytest.mark.parametrize("shape", [(9, 1, 100), (9, 6, 100), (9, 12, 29)])
def test_channels_first_arrays_are_refused(rng, shape):
    X = rng.normal(size=shape).cumsum(axis=2)
    for width in (None, shape[1]):
        with pytest.raises(InputError, match=r"\(cases, channels, time\)"):
            check_sequences(X, width=width)
    assert check_sequences(X.transpose(0, 2, 1))[0].shape == shape[:0:-1]
    assert check_sequences(list(X))[0].shape == shape[1:]


def test_short_wide_sequences_are_taken_but_not_one_bare_column(rng):
    assert check_sequences(rng.normal(size=(9, 10, 39)))[0].shape == (10, 39)
    with pytest.raises(InputError, match="put a single sequence in a list"):
        check_sequences(np.ones((30, 1)), width=1)
