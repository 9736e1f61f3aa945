import math
import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ngram_support import all_probabilities
from numpy.testing import assert_allclose

from pyhmmk import InputError, InputWarning, estimate_ngram, perplexity
from pyhmmk.train.ngram_edits import best_weights, interpolate, prune

TEXTS = st.lists(st.lists(st.sampled_from("abc"), min_size=1, max_size=8), min_size=1, max_size=20)


def zipf_text(seed, words, n_sentences):
    generator, weights = random.Random(seed), [1 / rank for rank in range(1, len(words) + 1)]
    return [
        generator.choices(words, weights, k=generator.randint(1, 6)) for _ in range(n_sentences)
    ]


def plain_kneser_ney(sentences, order):
    """Chen and Goodman's formulas. Also says how many orders had discounts of their own."""
    padded = [("<s>", *sentence, "</s>") for sentence in sentences]
    spans = ((s, i, i + n) for s in padded for n in range(1, order + 1) for i in range(len(s)))
    raw = Counter(s[i:j] for s, i, j in spans if 1 < j <= len(s))
    before = Counter(gram[1:] for gram in raw)
    counts = {g: c if len(g) == order or g[0] == "<s>" else before[g] for g, c in raw.items()}
    discounts = {}
    for length in range(1, order + 1):
        n = Counter(c for gram, c in counts.items() if len(gram) == length)
        if all(n[k] for k in (1, 2, 3, 4)):
            y = n[1] / (n[1] + 2 * n[2])
            own = [1 - 2 * y * n[2] / n[1], 2 - 3 * y * n[3] / n[2], 3 - 4 * y * n[4] / n[3]]
            if min(own) > 0:
                discounts[length] = [0, *own]

    def probability(gram):
        lower = probability(gram[1:]) if gram[1:] else 1 / sum(len(g) == 1 for g in counts)
        if not (rivals := [c for g, c in counts.items() if g[:-1] == gram[:-1]]):
            return lower
        d, c = discounts.get(len(gram), [0, 0.5, 1, 1.5]), counts.get(gram, 0)
        return (c - d[min(c, 3)] + lower * sum(d[min(r, 3)] for r in rivals)) / sum(rivals)

    return probability, len(discounts)


@pytest.mark.parametrize(("order", "n_sentences"), [(1, 200), (2, 200), (3, 300), (5, 3), (9, 1)])
def test_against_plain_python(order, n_sentences):
    words = [f"w{number}" for number in range(150)]
    text = zipf_text(0, words, n_sentences)
    model, (probability, n_own) = estimate_ngram(text, order), plain_kneser_ney(text, order)
    assert n_own == (order if n_sentences > 100 else 0)
    for sentence in [*text[:8], *zipf_text(1, model.words[2:], 8)]:
        padded = ("<s>", *sentence, "</s>")
        for end in range(2, len(padded) + 1):
            gram = padded[max(end - order, 0) : end]
            (score,) = model.scores(np.array([[model.numbers[word] for word in gram]]))
            assert score == pytest.approx(math.log(probability(gram)), abs=1e-5)


@given(TEXTS, TEXTS, st.integers(1, 4), st.sampled_from([(), (1, 2), (2,), (9,)]))
def test_every_history_sums_to_one(text, other, order, min_counts):
    model = estimate_ngram(text, order, vocabulary="abcd", min_counts=min_counts)
    mixed = interpolate([model, estimate_ngram([*other, "e"], 3)], [3, 1])
    for own in (model, mixed, prune(model, 0.01), prune(mixed, 0.002), prune(mixed, 1e9)):
        for length in range(1, 5):
            table = all_probabilities(own, length)
            assert_allclose(table.sum(axis=-1), 1, atol=2e-5)
            assert table[..., 1:].min() > 1e-12


def test_least_counts_keep_just_the_common_ngrams():
    model = estimate_ngram(["a b c", "a b d", "d b"], 3, min_counts=[1, 2])
    assert len(model.grams(2).rows) == 9
    assert [model.words[word] for word in model.grams(3).rows.ravel()] == ["<s>", "a", "b"]


def test_a_vocabulary_and_marked_sentences():
    model = estimate_ngram(["<s> a x </s> <s> a </s>", "", "a y"], vocabulary=["a", "b"])
    same = estimate_ngram(["a <unk>", "a", "a <unk>"], vocabulary=["a", "b", "<unk>"])
    assert model.words == same.words == ["<s>", "</s>", "a", "b", "<unk>"]
    assert np.array_equal(model.log_probabilities, same.log_probabilities)
    with pytest.warns(InputWarning, match="lacks 100%"):
        estimate_ngram(["a b"], vocabulary="AB")


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (["", "<s> </s>"], {}, "no words"),
        ("a b", {}, "list of sentences"),
        (["a"], {"order": 0}, "order"),
        (["a"], {"min_counts": [2, 1]}, "must not fall"),
        (["a"], {"first": "x", "last": "x"}, "two words"),
    ],
)
def test_refusals(text, settings, message):
    with pytest.raises(InputError, match=message):
        estimate_ngram(text, **settings)


def test_a_mixture_has_the_mean_of_each_listed_ngram():
    one, two = (
        estimate_ngram(zipf_text(0, w, 20), n, vocabulary="abcd")
        for w, n in [("abc", 3), ("dcb", 2)]
    )
    mixed = interpolate([one, two], [1, 3])
    for order in (1, 2, 3):
        rows, scores, _ = mixed.grams(order)
        assert {*map(tuple, rows)} == {tuple(r) for m in (one, two) for r in m.grams(order).rows}
        expected = np.exp(one.scores(rows)) / 4 + 3 * np.exp(two.scores(rows)) / 4
        assert_allclose(np.exp(scores), expected, rtol=1e-5, atol=1e-30)


def test_the_best_weights_beat_their_neighbours():
    one, two = (estimate_ngram(zipf_text(0, words, 200), 2) for words in ("abcdef", "fedcba"))
    held_out = zipf_text(1, "abcdef", 60) + zipf_text(1, "fedcba", 30)
    best, _ = best_weights([one, two], held_out)
    around = (best - 0.01, best, best + 0.01)
    below, at, above = (perplexity([(w, one), (1 - w, two)], held_out).perplexity for w in around)
    assert below > at < above and best > 0.5


@pytest.mark.parametrize("n_sentences", [30, 3000])  # in the second, every pair occurs
def test_pruning_costs_no_more_than_the_threshold_for_each_bigram(n_sentences):
    model = estimate_ngram(zipf_text(0, "abcde", n_sentences), 2)
    table, weights = all_probabilities(model, 2), all_probabilities(model, 1)[[1, *range(1, 7)]]
    counts = []
    for threshold in (0, *np.geomspace(1e-5, 1, 16), 1e9):
        pruned = prune(model, threshold)
        counts.append(len(pruned.grams(2).rows))
        loss = weights @ (table * np.log(table / all_probabilities(pruned, 2))).sum(axis=1)
        assert loss <= (counts[0] - counts[-1]) * threshold + 1e-6
    assert counts[0] == len(model.grams(2).rows) and counts[-1] == 0 and len(set(counts)) > 3


def test_perplexity_around_unknown_words():
    model = estimate_ngram(["a b", "b <unk> a", "<unk> a"], 2)
    table, (a, b, unknown) = all_probabilities(model, 2), range(2, 5)
    chances = np.array([table[0, b], table[a, 1], table[unknown, a]])
    for settings, n_predicted in [({}, 3), ({"after_unknown": False}, 2)]:
        result, logs = perplexity(model, ["b x a"], **settings), np.log(chances[:n_predicted])
        assert result[:2] == pytest.approx((np.exp(-logs.mean()), logs.var()))
        assert result[2:] == (1, n_predicted, 5, {"x": 1})
