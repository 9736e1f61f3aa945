import numpy as np
import pytest

from pyhmmk.errors import InputError
from pyhmmk.formats.occupancy import read_occupancy, write_occupancy
from pyhmmk.formats.trees import Forest, Split, Tree, read_trees, write_trees
from pyhmmk.model.builder import ModelSetBuilder
from pyhmmk.model.kinds import ParameterKind

FOREST = Forest(
    {"it's": ("a-*", "é,}-*"), "QS": ("*+b",)},
    [
        Tree("ŋ", 0, 0, (Split("it's", 1, "7"), Split("QS", "x 1", 'x"2'))),
        Tree("b", None, "b_1", ()),
    ],
)


@pytest.fixture
def models():
    builder = ModelSetBuilder()
    gaussians = builder.add_diagonal_gaussians(np.zeros((3, 1)), np.ones((3, 1)))
    for gaussian in gaussians:
        builder.add_state([([gaussian], [1])])
    transition = builder.add_transition(np.eye(4, k=1))
    builder.add_hmm("a", [0, 1], transition)
    builder.add_hmm("b", [2, 1], transition)
    return builder.build(ParameterKind.parse("USER"), [1])


def test_trees_read_back_even_as_windows_saves_them(tmp_path):
    path = tmp_path / "trees"
    write_trees(path, FOREST)
    assert read_trees(path) == FOREST
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().strip().replace(b"\n", b"\r\n"))
    assert read_trees(path) == FOREST


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ("0 r x y }", "question r is not defined"),
        ("0 q x -1 }", "lacks node -1"),
        ("0 q x 0 }", "reached twice"),
        ("0 q x y -1 q x y }", "no earlier node"),
        ("0 q x }", "two branches"),
        ("0 q x y", "file ends"),
    ],
)
def test_a_broken_tree_is_refused(tmp_path, nodes, cause):
    (tmp_path / "trees").write_text("QS q { a-* }\na[2] {\n" + nodes)
    with pytest.raises(InputError, match=f"line 3: .*{cause}"):
        read_trees(tmp_path / "trees")


def test_occupancies_are_laid_out_as_in_htk(tmp_path, models):
    write_occupancy(tmp_path / "stats", models, [14, 0], [1350.5, 2.25, 0])
    assert (tmp_path / "stats").read_text().splitlines() == [
        '   1            "a"   14  1350.500000   2.250000',
        '   2            "b"    0    0.000000   2.250000',
    ]
    assert read_occupancy(tmp_path / "stats", models).tolist() == [1350.5, 2.25, 0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no statistics"),
        ("1 a", "expected a number"),
        ("1 c 1 2 3", "no model c"),
        ("1 a 1 2", "2 emitting states"),
        ("1 a 1 2 nan", "0 or more"),
    ],
)
def test_bad_occupancies_are_refused(tmp_path, models, text, cause):
    (tmp_path / "stats").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_occupancy(tmp_path / "stats", models)
