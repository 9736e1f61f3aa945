from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tied_model_sets import described, random_set

from pyhmmk.errors import InputError
from pyhmmk.model.selection import compacted, merged, renamed_hmm, replicate

SEEDS = st.integers(0, 10**6)


def sizes(models):
    pools = (models.means, models.precisions, models.gaussian_mean, models.transitions)
    return [models.n_states, *map(len, pools), len(models.variances) - 1]  # less the floor


def has_distinct_macros(models):
    return len({macro[:2] for macro in models.macros}) == len(models.macros)


@given(SEEDS)
def test_copies_are_equal_and_independent(seed):
    models = random_set(seed)
    name = models.hmms[-1].name
    one, three = replicate(models, name, ["x"]), replicate(models, name, ["x", "y", "z"])
    assert three.logical == {"x": 0, "y": 1, "z": 2}
    values = described(three, names=False)
    assert values["h", "x"] == values["h", "z"] == described(models, names=False)["h", name]
    assert sizes(three) == [3 * size for size in sizes(one)]
    assert one.n_states == len(set(models.hmms[-1].states))
    assert has_distinct_macros(three) and len(three.macros) - 1 == 3 * (len(one.macros) - 1)
    assert values["v", "varFloor1"] == described(models, names=False)["v", "varFloor1"]


@given(SEEDS)
def test_merging_keeps_every_model_and_one_floor(seed):
    first, second = random_set(seed), random_set(seed, prefix="other ")
    second = replace(second, means=second.means + 1)
    joined = merged([first, second])
    assert has_distinct_macros(joined)
    assert len(joined.macros) == 2 * len(first.macros) - 1
    assert sizes(joined) == [2 * size for size in sizes(first)]
    assert all(joined.hmms[entry].name == name for name, entry in joined.logical.items())
    values = described(joined, names=False)
    for part in (first, second):
        for name in part.logical:
            assert values["h", name] == described(part, names=False)["h", name]


def test_sets_that_cannot_be_merged():
    models = random_set(0)
    with pytest.raises(InputError, match="more than one model is named"):
        merged([models, models])
    with pytest.raises(InputError, match="different kinds"):
        merged([models, replace(random_set(0, "x"), kind=models.kind.adding("A"))])


@given(SEEDS)
def test_compacting_drops_only_what_is_unnamed_and_unused(seed):
    models = random_set(seed)
    last = models.hmms[-1]
    macros = (models.macros[0], models.macros[-1]._replace(entry=0))
    alone = replace(models, hmms=(last,), logical={last.name: 0}, macros=macros)
    compact = compacted(alone)
    assert described(compact) == described(alone)
    assert sizes(compact) == sizes(replicate(models, last.name, ["x"]))
    assert (compact.n_states, len(compact.transitions)) == (len(set(last.states)), 1)
    named_only = replace(
        models, hmms=(), logical={}, macros=tuple(m for m in models.macros if m.type != "h")
    )
    assert described(compacted(named_only)) == described(named_only)


def test_renaming():
    models = replicate(random_set(0), random_set(0).hmms[0].name, ["a", "b"])
    renamed = renamed_hmm(replace(models, logical=models.logical | {"alias": 0}), "a", "c")
    assert renamed.logical == {"c": 0, "b": 1, "alias": 0}
    assert (renamed.hmms[0].name, renamed.macro("h", "c").entry) == ("c", 0)
    with pytest.raises(InputError, match="already"):
        renamed_hmm(models, "a", "b")
