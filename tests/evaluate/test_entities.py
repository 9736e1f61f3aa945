import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyhmmk.evaluate.entities import EntityCounts, entities, score_tags

TAGS = st.sampled_from(["O", *(f"{mark}-{kind}" for mark in "BIES" for kind in ("X", "Y-Z"))])


def test_an_entity_needs_its_type_and_both_ends():
    right = ["B-PER", "I-PER", "O", "I-LOC", "B-LOC", "I-ORG"]
    assert entities(right) == [("PER", 0, 1), ("LOC", 3, 3), ("LOC", 4, 4), ("ORG", 5, 5)]
    scores = score_tags([right, []], [["B-PER", "O", "O", "B-LOC", "B-ORG", "I-ORG"], []])
    assert (scores.n_correct, scores.entities) == (3, EntityCounts(1, 3, 4))
    assert scores.by_type["LOC"] == EntityCounts(1, 1, 2)


def test_parts_of_speech_are_not_entities():
    assert score_tags([["INTJ", "SYM"]], [["INTJ", "X"]])[:3] == (1, 2, None)


@pytest.mark.filterwarnings("ignore")
def test_scores_equal_those_of_seqeval():
    metrics = pytest.importorskip("seqeval.metrics")

    @given(st.lists(st.lists(st.tuples(TAGS, TAGS), max_size=9), max_size=4))
    def check(sentences):
        sentences = [*sentences, [("B-X", "O")]]
        both = [[[pair[side] for pair in own] for own in sentences] for side in (0, 1)]
        ours = score_tags(*both).entities
        theirs = [
            f(*both) for f in (metrics.precision_score, metrics.recall_score, metrics.f1_score)
        ]
        assert [ours.precision, ours.recall, ours.f1] == pytest.approx(theirs, abs=1e-12)

    check()
