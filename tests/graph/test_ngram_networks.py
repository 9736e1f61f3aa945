import itertools
import random
from collections import Counter, defaultdict

import numpy as np
import pytest
from ngram_support import arpa_text, backed_off, random_entries

from pyhmmk import InputError, read_arpa
from pyhmmk.graph.ngram_networks import exact_network, ngram_network
from pyhmmk.graph.random_sentences import random_sentences
from pyhmmk.model.ngram import LN_10
from pyhmmk.model.words import WordNetwork


def path_scores(network, sentence):
    arcs = defaultdict(list)
    for source, target, score in zip(*network[1:4], strict=True):
        arcs[source].append((target, score / LN_10))

    def walk(node, rest):
        if (word := network.words[node]) is not None:
            if rest[:1] != (word,):
                return []
            rest = rest[1:]
        if node == network.end:
            return [] if rest else [0]
        return [score + later for target, score in arcs[node] for later in walk(target, rest)]

    return walk(network.start, sentence)


@pytest.mark.parametrize("seed", range(16))
def test_networks_have_the_models_score_for_each_sentence(tmp_path, seed):
    order = 1 + seed % 4
    entries = random_entries(random.Random(seed), ["<s>", "</s>", "a", "b", "x"], order)
    (tmp_path / "lm").write_text(arpa_text(entries, order))
    model = read_arpa(tmp_path / "lm")
    exact, compact = (expand(model, without=["x"]) for expand in (exact_network, ngram_network))
    for network in (exact, compact):
        nodes = set(range(len(network.words)))
        assert "x" not in network.words
        assert nodes - set(network.targets) == {network.start}
        assert nodes - set(network.sources) == {network.end}
    for words in (w for n in range(5) for w in itertools.product("ab", repeat=n)):
        said = ("<s>", *words, "</s>")
        score = sum(backed_off(entries, said[:end]) for end in range(2, len(said) + 1))
        assert path_scores(exact, said) == [pytest.approx(score, abs=1e-4)]
        assert pytest.approx(score, abs=1e-4) in path_scores(compact, said)


def test_random_walks_follow_the_scores_and_avoid_dead_ends():
    arcs = np.array([[0, 0, 0, 0, 1, 2, 3, 4], [1, 2, 3, 4, 5, 5, 3, 5]], np.int32)
    scores = np.array([np.log(3), 0, 9, -np.inf, -5, 0, 0, 0]) - 900
    network = WordNetwork([None, "a", "b", "trap", "never", None], *arcs, scores, 0, 5)
    walks = itertools.islice(random_sentences(network, 0), 4000)
    counts = Counter((*words, round(np.exp(score), 6)) for words, score in walks)
    assert counts == pytest.approx({("a", 0.75): 3000, ("b", 0.25): 1000}, abs=100)
    with pytest.raises(InputError, match="no path"):
        next(random_sentences(network._replace(start=3)))
