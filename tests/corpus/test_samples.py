import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.corpus.label_finder import LabelFinder
from pyhmmk.corpus.moments import moments
from pyhmmk.corpus.samples import load_samples
from pyhmmk.errors import InputWarning
from pyhmmk.features.loader import FeatureLoader
from pyhmmk.formats.config import Config
from pyhmmk.formats.feature_file import Features, write_features
from pyhmmk.formats.script import parse_entry
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.parallel.merge_tree import tree_reduce
from pyhmmk.parallel.workers import ordered_map


def test_results_merge_in_order_along_one_tree():
    for n_threads in (1, 3):
        results = ordered_map(str, range(7), n_threads)
        assert tree_reduce(lambda a, b: f"({a}{b})", results) == "(((01)(23))((45)6))"


def test_subsets_and_moments_span_batches(rng):
    sequences = [rng.normal(1e4, 2, (n, 2)).astype(np.float32) for n in rng.integers(1, 900, 90)]
    keep = rng.random(90) < 0.6
    corpus = Corpus.from_arrays(sequences).subset(keep)
    assert len(corpus.parts) > 1
    frames = np.concatenate([x for x, kept in zip(sequences, keep, strict=True) if kept])
    assert np.array_equal(np.concatenate([b.used_frames() for b in corpus.batches()]), frames)
    assert_allclose(moments(corpus, full=True).covariance, np.cov(frames.T, bias=True), rtol=1e-9)


@pytest.mark.parametrize("cache_bytes", [0, 1 << 20])
def test_timed_labels_cut_segments_whether_cached_or_not(tmp_path, cache_bytes):
    frames = np.arange(10, dtype=np.float32)[:, None]
    write_features(tmp_path / "x.fea", Features(frames, 100_000, ParameterKind("USER")))
    (tmp_path / "x.lab").write_text(
        "0 200000 a\n200000 450000 sil\n450000 1000000 b\n1000000 1100000 a\n9000000 9100000 b\n"
    )
    with pytest.warns(InputWarning, match="9000000 to 9100000"):
        corpus = load_samples(
            [parse_entry(str(tmp_path / "x.fea"))],
            FeatureLoader(Config()),
            LabelFinder(),
            ignored=["sil"],
            cache_bytes=cache_bytes,
        )
    (batch,) = corpus.batches()
    assert [x.ravel().tolist() for x in batch.sequences()] == [[0, 1, 2], [4, 5, 6, 7, 8, 9], [9]]
    assert (corpus.labels, corpus.n_skipped) == (["a", "b", "a"], 1)
