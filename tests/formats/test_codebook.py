import numpy as np
import pytest

from pyhmmk.errors import InputError, InputWarning
from pyhmmk.features.quantise import quantise
from pyhmmk.formats.codebook import read_codebook, write_codebook
from pyhmmk.model.kinds import ParameterKind

USER = ParameterKind("USER")
LINEAR = "9 0 5 2 1 1\n1 7 1 0 2\n0\n1 3 2 0 0\n10\n"
TREE = "9 1 1 3 1 1\n1 0 1 2 3\n5\n1\n1 1 2 0 0\n0\n1\n1 2 3 0 0\n10\n1\n"
FULL = "9 0 2 1 1 3\n1 1 1 0 0\n0.1 2 3\n6 1 2\n5 3\n4\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "book").write_bytes(text.encode())
        return read_codebook(tmp_path / "book")

    return read


def symbols(codebook, *values):
    return quantise(codebook, np.array(values, np.float32)[:, None], USER)[:, 0].tolist()


def test_ties_go_to_the_first_linked_or_left_node(read):
    assert symbols(read(LINEAR), 4, 5, 6) == [7, 7, 3]
    assert symbols(read("9 0 5 2 1 1\n1 3 2 0 0\n10\n1 7 1 0 2\n0\n"), 4, 5, 6) == [7, 7, 3]
    assert symbols(read(TREE), 4, 5, 6) == [1, 1, 2]


@pytest.mark.parametrize("metric", [1, 2])
def test_distances_include_the_log_determinant(read, metric):
    codebook = read(f"9 0 {metric} 2 1 1\n1 1 1 0 2\n0\n1\n1 2 2 0 0\n10\n.01\n")
    assert symbols(codebook, 2.28, 2.29) == [1, 2]  # where HTK has the boundary


def test_inverse_covariances_are_upper_triangles(read):
    assert read(FULL).streams[0].precisions[0].tolist() == [[6, 1, 2], [1, 5, 3], [2, 3, 4]]


@pytest.mark.parametrize("text", [LINEAR, TREE, FULL])
def test_round_trip_from_a_windows_file(read, tmp_path, text):
    write_codebook(tmp_path / "copy", read("\ufeff" + text.replace("\n", "\r\n").rstrip()))
    written = (tmp_path / "copy").read_text().split()
    assert np.array_equal(np.array(written, np.float32), np.array(text.split(), np.float32))


def test_unlinked_linear_nodes_are_used(read):
    with pytest.warns(InputWarning, match="HTK would miss"):
        assert symbols(read(LINEAR.replace("1 0 2", "1 0 0")), 0, 10) == [7, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "book:1: .* the file ends"),
        (LINEAR[:-3], "book:4: .*cut short"),
        (LINEAR + "1", "book:6: expected the end"),
        (LINEAR.replace("10", "nan"), "book:5: expected 1 finite"),
        (LINEAR.replace("10", "1,5"), "book:5: .*'1,5'"),
        (LINEAR.replace("9 0 5", "9 0 4"), "the metric"),
        (LINEAR.replace("2 0 0", "2 0 1"), "node 1 is linked to twice"),
        (LINEAR.replace("1 3 2", "1 3 1"), "two nodes numbered 1"),
        (LINEAR.replace("2 1 1", "2 1 2000000000"), "cut short"),
        (TREE.replace("1 2 3\n5", "1 2 4\n5"), "node 4 is missing"),
        (TREE.replace("1 2 3\n5", "1 2 0\n5"), "two children"),
        (TREE.replace("10\n1", "10\n0"), "book:10: inverse variances must be above 0"),
        (FULL.replace("6 1 2", "6 9 2"), "not positive definite"),
    ],
)
def test_damage_is_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_frames_must_fit(read):
    with pytest.raises(InputError, match="for USER frames of 1, not MFCC frames of 1"):
        quantise(read(LINEAR), np.zeros((2, 1), np.float32), ParameterKind("MFCC"))
    assert quantise(read(TREE), np.zeros((0, 1), np.float32), USER).shape == (0, 1)
