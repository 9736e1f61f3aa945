import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyhmmk.errors import InputError
from pyhmmk.features.pen import CHANNELS, PenSettings, pen_features
from pyhmmk.formats.pen.ink import Ink

POINTS = st.lists(st.tuples(st.integers(-2, 2), st.integers(-2, 2)), min_size=1, max_size=4)


def test_two_strokes_are_resampled_across_their_join():
    strokes = [[(0, 0), (0, 0), (4, 0)], [(4, 3), (3, 3)]]
    frames = pen_features(strokes, PenSettings(["position", "pen-up"], 5))
    expected = [[-4, -3, 0], [0, -3, 0], [4, -3, 0], [4, 1, 8], [2, 3, 0]]
    np.testing.assert_allclose(frames * 8, expected, atol=1e-6)


def test_a_circle_has_the_expected_direction_curvature_and_bulge():
    circle = np.exp(1j * np.linspace(0, 2 * np.pi, 33))
    chosen = PenSettings(["direction", "curvature", "bulge"], None)
    frames = pen_features(np.c_[circle.real, circle.imag], chosen).view(np.complex64)
    inward = circle * (np.cos(np.pi / 4) - 1) / 2
    expected = np.c_[1j * circle, np.full(33, np.exp(1j * np.pi / 8)), inward]
    np.testing.assert_allclose(frames[4:-4], expected[4:-4], atol=1e-6)


def test_context_looks_right_up_left_and_down():
    frames = pen_features([(0, 0), (0, 1)], PenSettings(["context"]))
    assert (frames[0].argmax(), frames[-1].argmax()) == (1, 3)


def test_raw_and_recorded_channels():
    recorded = np.array([[0, 0, 0], [1, 2, 3], [4, 5, 6], [7, 8, 9], [0, 0, 0]], float)
    ink = Ink([np.array([[0, 5], [2, 5], [6, 9]], float)], recorded=recorded)
    raw = pen_features(ink, PenSettings(["position", "velocity"], None, False))
    assert raw.tolist() == [[0, 5, 2, 0], [2, 5, 3, 2], [6, 9, 4, 4]]
    np.testing.assert_array_equal(pen_features(ink, PenSettings(["recorded"], None)), recorded)
    assert pen_features(ink, PenSettings(["recorded"], 2)).tolist() == [[1, 2, 3], [7, 8, 9]]


def test_deslanting():
    frames = pen_features([(0, 0), (1, 3), (2, 6)], PenSettings(["direction"], 3, deslant=True))
    np.testing.assert_allclose(frames, [[0, 1]] * 3, atol=1e-6)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(POINTS, min_size=1, max_size=3), st.sampled_from([None, 2, 32]), st.booleans())
def test_any_ink_gives_finite_features_whatever_its_size_and_place(strokes, n_points, deslant):
    chosen = PenSettings(list(CHANNELS), n_points, deslant=deslant)
    assert np.isfinite(pen_features(strokes, chosen)).all()
    restored = PenSettings(**json.loads(json.dumps(PenSettings()._asdict())))
    moved = [np.array(stroke) * 64 + 1000 for stroke in strokes]
    np.testing.assert_allclose(pen_features(moved, restored), pen_features(strokes), atol=1e-5)


@pytest.mark.parametrize(
    ("strokes", "chosen", "message"),
    [
        ([], PenSettings(), "a point or more"),
        (np.ones((4, 3)), PenSettings(), "shape"),
        ([(0, 0), (1, np.nan)], PenSettings(), "point 1"),
        ([(0, 0)], PenSettings(["penup"]), "did you mean pen-up"),
        ([(0, 0)], PenSettings(n_points=1), "n_points"),
    ],
)
def test_faults_are_named(strokes, chosen, message):
    with pytest.raises(InputError, match=message):
        pen_features(strokes, chosen)
