import json

import numpy as np
import pytest

from pyhmmk.errors import InputError
from pyhmmk.features.transforms import Whitening, segment_averages
from pyhmmk.formats.native.records import to_json_data


@pytest.mark.parametrize(
    ("values", "n", "expected"),
    [
        ([1, 3, 5, 7, 9], 2, [2, 7]),
        ([1, 2], 4, [1, 1, 2, 2]),
        ([4], 2, [4, 4]),
        ([1, 2], 2, [1, 2]),
    ],
)
def test_segment_averages(values, n, expected):
    assert segment_averages(np.array(values)[:, None], n).ravel().tolist() == expected


def test_whitening_agrees_with_the_singular_vectors(rng):
    frames = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 3)) + 1e6
    white = Whitening.fit([frames[:50], frames[50:]], 2).apply(frames)
    left, *_ = np.linalg.svd(frames - frames.mean(axis=0), full_matrices=False)
    np.testing.assert_allclose(abs(white), abs(left[:, :2]) * np.sqrt(200), atol=1e-5)


def test_whitening_drops_only_constant_and_dependent_columns(rng):
    a, b, tiny = rng.normal(size=(3, 300))
    frames = np.column_stack([a, b, a + b, np.full(300, 0.1), tiny * 1e-7]).astype(np.float32)
    whitening = Whitening.fit([frames])
    np.testing.assert_allclose(np.cov(whitening.apply(frames).T, bias=True), np.eye(3), atol=1e-4)
    assert Whitening.fit([np.ones((4, 2))]).apply([[1, 5]]).tolist() == [[0]]


def test_whitening_has_fixed_signs_and_survives_json(rng):
    frames = rng.normal(size=(50, 4))
    whitening = Whitening.fit([frames])
    np.testing.assert_allclose(Whitening.fit([-frames[::-1]]).matrix, whitening.matrix, atol=1e-9)
    restored = Whitening.from_lists(json.loads(json.dumps(to_json_data(whitening))))
    np.testing.assert_array_equal(restored.apply(frames), whitening.apply(frames))
    with pytest.raises(InputError, match="a row for each value"):
        Whitening.from_lists({"mean": [0, 0], "matrix": [[1]]})
