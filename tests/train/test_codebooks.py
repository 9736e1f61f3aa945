import numpy as np
import pytest

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.errors import InputError, InputWarning
from pyhmmk.features.quantise import quantise
from pyhmmk.formats.codebook import read_codebook, write_codebook
from pyhmmk.train.codebooks import CodebookSettings, train_codebook

EVERY_TYPE = pytest.mark.parametrize(
    "settings",
    [
        CodebookSettings(metric, is_tree, shares_covariance)
        for metric in ("euclidean", "diagonal", "full")
        for is_tree in (False, True)
        for shares_covariance in (False, True)
    ],
)


def trained(frames, size, settings=None):
    corpus = Corpus.from_arrays([frames.astype(np.float32)])
    return train_codebook(corpus, [frames.shape[1]], [size], settings)


def by_definition(nodes, frame):
    def distance(row):
        gap = frame - nodes.means[row].astype(float)
        matrix = np.ones(len(gap)) if nodes.precisions is None else nodes.precisions[row]
        matrix = np.diag(matrix) if matrix.ndim == 1 else matrix
        return gap @ matrix @ gap - np.log(np.linalg.det(matrix.astype(float)))

    if nodes.children is None:
        return nodes.symbols[min(range(len(nodes.means)), key=distance)]
    row = 0
    while not nodes.symbols[row]:
        row = min(nodes.children[row], key=distance)
    return nodes.symbols[row]


@EVERY_TYPE
def test_symbols_follow_the_definition_after_a_round_trip(rng, tmp_path, settings):
    frames = (rng.normal(size=(300, 3)) @ rng.normal(size=(3, 3))).astype(np.float32)
    write_codebook(tmp_path / "book", codebook := trained(frames, 8, settings))
    symbols = quantise(read_codebook(tmp_path / "book"), frames, codebook.kind)[:, 0]
    assert symbols.tolist() == [by_definition(codebook.streams[0], frame) for frame in frames]
    assert set(symbols) == set(range(1, 9))


@EVERY_TYPE
def test_few_distinct_frames_with_constant_and_repeated_columns(tmp_path, settings):
    values = np.repeat([0, 1, 5], 10)
    frames = np.column_stack([values, values, np.full(30, 1e6)]).astype(np.float32)
    with pytest.warns(InputWarning, match="fill only 3 of the 8"):
        write_codebook(tmp_path / "book", codebook := trained(frames, 8, settings))
    symbols = quantise(read_codebook(tmp_path / "book"), frames, codebook.kind)[:, 0]
    assert len(set(symbols)) == len(set(zip(symbols, values, strict=True))) == 3


@pytest.mark.parametrize("settings", [CodebookSettings("full"), CodebookSettings("full", True)])
def test_one_symbol_holds_the_moments_of_the_data(rng, settings):
    frames = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 3))
    (nodes,) = trained(frames, 1, settings).streams
    np.testing.assert_allclose(nodes.means[0], frames.mean(axis=0), atol=1e-6)
    expected = np.linalg.inv(np.cov(frames.T, bias=True))
    np.testing.assert_allclose(nodes.precisions[0], expected, rtol=1e-4)


def test_an_outlier_gets_no_symbol_of_its_own():
    frames = np.array([*range(10), *range(100, 110), 170])[:, None]
    assert 170 in trained(frames, 4, CodebookSettings(min_cluster_size=1)).streams[0].means
    assert 170 not in trained(frames, 4).streams[0].means


def test_impossible_sizes_are_refused():
    with pytest.raises(InputError, match="need at least 12 frames, but there are 10"):
        trained(np.ones((10, 1)), 4)
    with pytest.raises(InputError, match="power of 2"):
        trained(np.ones((10, 1)), 3, CodebookSettings(is_tree=True))
