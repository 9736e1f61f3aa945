import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyhmmk.features.transforms import Whitening
from pyhmmk.features.views import View, candidate_views, pieces
from pyhmmk.model.arrays import LARGEST_VALUE

VIEWS = [
    View(2, step=3),
    View(2, slopes=(1, 4), curvatures=(1, 3)),
    View(2, step=2, scales_each=True, slopes=(2,), energies=(1,)),
    View(2, step=3, energies=(1, 3)),
    View(2, step=2, stack=(-3, 0, 3)),
]


def plain(view, x):
    def mean(values, centre, window):
        first = centre - window // 2
        low, high = np.clip([first, first + window - 1], 0, len(values) - 1)
        return values[low : high + 1].mean(axis=0)

    def frame(t):
        columns = [mean(x, t + at, view.step) for at in view.stack or [0]]
        columns += [mean(x, t + w, w) - mean(x, t - w, w) for w in view.slopes]
        for w in view.curvatures:
            columns.append(mean(x, t + w, w) + mean(x, t - w, w) - 2 * mean(x, t, w))
        for w in view.energies:
            steps = np.array([abs(mean(x, u + w, w) - mean(x, u, w)) for u in range(len(x))])
            columns.append(np.log(mean(steps, t, max(4 * w, 2 * view.step)) + least))
        return np.concatenate(columns)

    least = 0.01 * x.std(axis=0) + 1e-12
    if view.scales_each:
        x, least = (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-30), 0.01
    return np.array([frame(t) for t in range(0, len(x), view.step)])


@pytest.mark.parametrize("view", VIEWS, ids=str)
def test_views_equal_numpy(rng, view):
    sequences = [50 + 3 * rng.normal(size=(n, 2)) for n in (20, 1, 2, 7)]
    for frames, viewed in zip(sequences, view.apply(sequences), strict=True):
        assert_allclose(viewed, plain(view, frames), atol=1e-9)


@pytest.mark.parametrize("view", VIEWS, ids=str)
@pytest.mark.parametrize("loudness", [1, 1e18])
def test_a_series_is_not_changed_by_its_neighbours(rng, view, loudness):
    sequences = [rng.normal(size=(n, 2)) for n in rng.integers(1, 30, 300)]
    sequences[0] *= loudness
    together = view.apply(sequences)
    for row in (1, 255, 256, 299):
        assert_allclose(together[row], view.apply([sequences[row]])[0], atol=1e-9)


def test_legal_values_stay_legal():
    frames = LARGEST_VALUE * np.array([[1.0], [-1], [1]])
    assert View(1, curvatures=(1,)).apply([frames])[0][1, 1] == LARGEST_VALUE
    magnified = View(1, projection=Whitening(np.zeros(1), np.array([[1e30]])))
    assert_allclose(magnified.apply([frames])[0], frames)


def test_pieces_cover_the_sequences_once():
    sequences = [np.zeros((n, 1), np.int8) for n in (1, 1 << 20, 1, 1, 1, 1)]
    assert list(pieces(sequences, most=3)) == [slice(0, 2), slice(2, 5), slice(5, 6)]


def test_lda_puts_what_tells_the_classes_apart_first(rng):
    targets = np.arange(40) % 2
    sequences = [rng.normal(size=(16, 3)) * [30, 1, 0] + [0, 4 * n, 7] for n in targets]
    view = candidate_views(3, 16)[-1].with_lda(sequences, targets)
    first = np.array(view.apply(sequences))[:, :, 0].ravel()
    assert abs(np.corrcoef(first, targets.repeat(16))[0, 1]) > 0.95
