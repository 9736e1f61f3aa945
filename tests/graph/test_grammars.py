import math
from graphlib import TopologicalSorter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyhmmk.errors import InputError
from pyhmmk.formats.grammar import parse_grammar
from pyhmmk.graph.grammars import grammar_network

LONGEST = 4


def sentences(network):
    """The score of each sentence of up to LONGEST words."""
    arcs = {}
    for source, *rest in zip(*network[1:4], strict=True):
        arcs.setdefault(source, []).append(rest)
    found, seen, pending = {}, set(), [(network.start, "", 0.0)]
    while pending:
        node, text, score = pending.pop()
        text = f"{text} {network.words[node] or ''}".strip()
        if len(text.split()) <= LONGEST and (node, text) not in seen:
            seen.add((node, text))
            if node == network.end:
                found[text] = score
            pending += [(target, text, score + own) for target, own in arcs.get(node, ())]
    return found


def product(left, right):
    return {a + b for a in left for b in right if len(a + b) <= LONGEST}


def repeated(language):
    for _ in range(2):
        language = language | product(language, language)
    return language


def combinations(inner):
    """A rule's text with its language, worked out on sets."""
    pairs = st.tuples(inner, inner)
    return st.one_of(
        pairs.map(lambda p: (f"{p[0][0]} {p[1][0]}", product(p[0][1], p[1][1]))),
        st.lists(inner, min_size=2, max_size=5).map(
            lambda ps: (f"({'|'.join(p[0] for p in ps)})", set().union(*(p[1] for p in ps)))
        ),
        inner.map(lambda p: (f"[{p[0]}]", p[1] | {""})),
        inner.map(lambda p: (f"< {p[0]} >", repeated(p[1]))),
        inner.map(lambda p: (f"{{{p[0]}}}", repeated(p[1]) | {""})),
    )


WORDS = st.sampled_from([("a", {"a"}), ("b", {"b"}), ("c", {"c"}), ("!NULL", {""})])


@given(st.recursive(WORDS, combinations, max_leaves=20), st.booleans())
def test_a_network_accepts_its_grammars_sentences_and_has_no_null_cycle(rule, twice):
    text, language = rule
    network = grammar_network(parse_grammar(f"$x = {text}; ($x {'$x' * twice})"))
    expected = product(language, language) if twice else language
    assert {sentence.replace(" ", "") for sentence in sentences(network)} == expected
    nulls = TopologicalSorter()
    for source, target in zip(network.sources, network.targets, strict=True):
        if network.words[source] is None and network.words[target] is None:
            nulls.add(target, source)
    nulls.prepare()  # raises on a cycle
    nodes = set(range(len(network.words)))
    assert nodes - set(network.targets) == {network.start}
    assert nodes - set(network.sources) == {network.end}


def test_followers_are_equally_likely():
    found = sentences(grammar_network(parse_grammar("(a [b] (c|d|e|f))"), weighted=True))
    assert found["a c"] == pytest.approx(-math.log(5))
    assert found["a b c"] == pytest.approx(-math.log(20))


def test_context_loop():
    text = "$f = a|b; (<< TLOOP_BEGIN+a | b-TLOOP_END | a+b | a-b+f >>)"
    assert set(sentences(grammar_network(parse_grammar(text)))) == {
        "a+b a-b+f",
        "a+b a-b+f a+b a-b+f",
    }


def chain(rule, length):
    return "$0=a;" + "".join(f"${n + 1}={rule.format(n)};" for n in range(length)) + f"(${length})"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (chain("${0} ${0}", 60), "over 2,000,000"),
        (chain("${0}", 2000), "nest over"),
        ("(" * 5000, "nest over"),
        ("$x=a; $x=$x b; ($x)", "stands for itself"),
        ("$digit=a;\n($digits)", r"line 2: \$digits is not defined"),
        ("(a [b\n)", r"line 2: expected '\]'"),
        ("(a|)", "expected a word"),
        ("(a) b", "nothing after"),
        ("(a /* b)", "never closed"),
        ("(<<a b>>)", "plain lists"),
        ("", "the end of the file"),
    ],
    ids=lambda value: value[:16],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        grammar_network(parse_grammar(text))
