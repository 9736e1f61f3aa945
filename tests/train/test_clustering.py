import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from pyhmmk.kernels import nearest as kernel
from pyhmmk.train.clustering import cluster


def same_partition(a, b):
    return len(set(zip(a, b, strict=True))) == len(set(a)) == len(set(b))


@pytest.mark.parametrize("offset", [0, 1e6])
def test_separate_clouds_are_found(rng, offset):
    truth = rng.integers(5, size=700)
    frames = offset + 30 * rng.normal(size=(5, 7))[truth] + rng.normal(size=(700, 7))
    assert same_partition(cluster(frames.astype(np.float32), 5), truth)


def test_scale_decides_which_column_counts(rng):
    truth = rng.integers(2, size=200)
    frames = np.column_stack([100 * rng.normal(size=200), truth]).astype(np.float32)
    assert not same_partition(cluster(frames, 2), truth)
    assert same_partition(cluster(frames, 2, np.array([1e-4, 1])), truth)


def test_refinement_ends_with_every_frame_at_its_nearest_mean(rng):
    frames = rng.normal(size=(9000, 3)).astype(np.float32)
    found = cluster(frames, 6, max_iterations=1000, tolerance=0)
    means = np.array([frames[found == k].mean(axis=0, dtype=float) for k in range(6)])
    assert np.array_equal(((frames[:, None] - means) ** 2).sum(axis=2).argmin(axis=1), found)
    assert np.array_equal(cluster(frames, 6, max_iterations=1000, tolerance=0, workers=2), found)


@given(
    arrays(
        np.float32,
        array_shapes(min_dims=2, max_dims=2, min_side=0, max_side=20),
        elements=st.sampled_from([0, 1, -3, 1e6, 1e6 + 0.0625]),
    ),
    st.integers(1, 8),
)
def test_clusters_are_empty_only_for_want_of_distinct_frames(frames, n_clusters):
    found = cluster(frames, n_clusters)
    assert found.shape == (len(frames),) and found.dtype == np.int32
    assert set(found) <= set(range(n_clusters))
    assert len(set(found)) == min(n_clusters, len(set(map(tuple, frames))))


def test_kernel_agrees_with_numpy(rng):
    frames, centres = (rng.normal(size=(n, 5)).astype(np.float32) for n in (37, 9))
    weights = rng.uniform(0.1, 9, size=(9, 5)).astype(np.float32)
    squares = (frames[:, None] - centres) ** 2
    tiles = kernel.tiled(frames)
    assert np.array_equal(kernel.nearest(tiles, centres)[:37], squares.sum(2).argmin(1))
    weighted = kernel.nearest(tiles, centres, weights)[:37]
    assert np.array_equal(weighted, (squares * weights).sum(2).argmin(1))


def test_kernel_checks_its_arguments():
    frames, numbers = np.ones((2, 3), np.float32), np.zeros(2, np.int32)
    with pytest.raises(ValueError, match="same width"):
        kernel.nearest(kernel.tiled(frames), np.ones((2, 4), np.float32))
    with pytest.raises(ValueError, match="no such frame"):
        kernel.spread(frames, np.array([2]), frames[0])
    with pytest.raises(ValueError, match="no such cluster"):
        kernel.reassign(frames, numbers + 2, numbers, np.zeros((2, 3)), numbers.copy())


@given(st.lists(st.integers(0, 50), min_size=3, max_size=40), st.integers(2, 8))
def test_no_cluster_is_too_small(values, n_clusters):
    found = cluster(np.array(values, np.float32)[:, None] ** 3, n_clusters, min_size=3)
    assert np.unique(found, return_counts=True)[1].min() >= 3
