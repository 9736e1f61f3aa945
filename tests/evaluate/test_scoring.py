from array import array
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from pyhmmk.errors import InputError
from pyhmmk.evaluate.alignment import MOST_LABELS, Counts, NameNormaliser, align
from pyhmmk.evaluate.confusion import Confusions
from pyhmmk.evaluate.intervals import wilson_interval
from pyhmmk.evaluate.spotting import Spotting
from pyhmmk.formats.labels import Label
from pyhmmk.kernels.edit_distance import edit_script

sentences = st.text("abc", max_size=14)


@given(sentences, sentences, st.booleans())
def test_alignments_are_valid_and_cheapest(reference, hypothesis, nist):
    substitution, gap = (4, 3) if nist else (10, 7)

    @cache
    def cost(a, b):
        if not a or not b:
            return gap * len(a + b)
        diagonal = cost(a[1:], b[1:]) + substitution * (a[0] != b[0])
        return min(diagonal, cost(a[1:], b) + gap, cost(a, b[1:]) + gap)

    alignment = align(reference, hypothesis, nist=nist)
    pairs, counts = list(alignment.pairs()), alignment.counts
    assert ["".join(p[side] or "" for p in pairs) for side in (0, 1)] == [reference, hypothesis]
    assert counts.hits == sum(wanted == got for wanted, got in pairs)
    gaps = counts.deletions + counts.insertions
    assert substitution * counts.substitutions + gap * gaps == cost(reference, hypothesis)


@given(sentences, sentences, st.booleans(), st.integers(0, 60))
def test_blocks_do_not_change_the_alignment(reference, hypothesis, nist, block_cells):
    codes = [array("i", map(ord, text)) for text in (reference, hypothesis)]
    assert edit_script(*codes, nist, block_cells) == edit_script(*codes, nist)


def test_ties_fall_as_in_htk():
    assert align("aaa", "a").steps == "DDH"
    assert align("aaa", "a", nist=True).steps == "HDD"
    assert align("ab", "ba").steps == "IHD"


def test_long_sentences():
    reference = [str(n) for n in range(3000)]
    assert align(reference, ["x", *reference[:1500], *reference[1502:]]).counts == Counts(
        2998, 2, 0, 1, 1, 0
    )
    with pytest.raises(InputError, match="limit"):
        align("a" * (MOST_LABELS + 1), "a")


def test_normalising():
    normalise = NameNormaliser([("???", "sil"), ("sil", "sp"), ("b", "c")], strip_contexts=True)
    assert normalise(["sp", "x-c+y", "sil", "a"]) == ["b", "a"]


def test_confusion_matrix():
    confusions = Confusions()
    for pair in (("aab", "abb"), ("a", ""), ("", "b")):
        confusions.add(align(*pair))
    assert confusions.matrix("ab").tolist() == [[1, 1, 1], [0, 1, 0], [0, 1, 0]]


@pytest.mark.parametrize("counts", [(0, 5), (5, 5), (291, 300), (1, 2)])
def test_wilson_interval(counts):
    expected = binomtest(*counts).proportion_ci(method="wilson")
    assert wilson_interval(*counts) == pytest.approx(tuple(expected), abs=1e-12)


def test_figure_of_merit():
    reference = [Label("a", 0, 10), Label("a", 20, 30), Label("z", 30, 36 * 10**9)]
    # The second spot repeats the first, so half the occurrences come before one false alarm.
    spots = [Label("a", 0, 10, -1), Label("a", 1, 9, -2), Label("a", 20, 30, -3)]
    spotting = Spotting(["a"])
    spotting.add(reference, spots, "x.rec")
    assert spotting.merits()[1][:4] == (2, 1, 2, pytest.approx((50 + 9 * 100) / 10))
