import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyhmmk.errors import InputError
from pyhmmk.kernels.tokens import Tokeniser, spell_components, spell_line


@pytest.fixture
def floats(rng):
    """Random bit patterns, and the neighbours of every power of ten."""
    powers = (10.0 ** np.arange(-45, 39)).astype(np.float32)
    random = rng.integers(0, 2**32, 200_000, np.uint32).view(np.float32)
    edges = np.float32([0, -0.0, np.finfo(np.float32).max])
    every = np.concatenate(
        [random, powers, np.nextafter(powers, 0), np.nextafter(powers, 3e38), edges]
    )
    return every[np.isfinite(every)]


def test_every_float_comes_back_bit_for_bit(floats):
    text = spell_line(floats)
    assert Tokeniser(text, {}).floats(len(floats)).tobytes() == floats.tobytes()
    assert np.float32([float(word) for word in text.split()]).tobytes() == floats.tobytes()


def test_numbers_are_spelled_as_by_printf():
    values = np.float32([0, 1, -0.6, 1e-5, 123456.789, 9.9999999e10, 1e-45, 3e38])
    assert spell_line(values).decode() == "".join(f" {v:.8e}" for v in values.tolist()) + "\n"


@given(
    st.from_regex(
        r"[-+]?([0-9]{1,25}\.?[0-9]{0,25}|\.[0-9]{1,9})([eE][-+]?0?[0-9])?", fullmatch=True
    )
)
def test_any_spelling_is_read_as_python_reads_it(word):
    assert Tokeniser(word.encode(), {}).floats(1)[0] == np.float32(float(word))


@pytest.mark.parametrize(
    "word", ["1,5", "1e", "1e+", ".", "-", "nan", "inf", "1e39", "1.0.0", "0x10", "1-2", "1\0", ""]
)
def test_other_words_are_not_numbers(word):
    with pytest.raises(InputError):
        Tokeniser(word.encode(), {}).floats(1)


def test_a_run_stops_before_a_block_that_is_not_plain():
    block = b"<Mixture> %d .5 <MEAN> 1 %d <variance> 1 2 "
    tokens = Tokeniser(block % (1, 7) + block % (3, 8) + b"<MIXTURE> 2 0 <MEAN> 1 0 ~v v", {})
    numbers, weights, means, variances, _ = tokens.plain_components(3, 1)
    assert (numbers, weights) == ([1, 3], [0.5, 0.5])
    assert (means.tolist(), variances.tolist()) == ([[7], [8]], [[2], [2]])
    assert tokens.plain_components(3, 1) is None
    assert (tokens.take(), tokens.count("a number")) == ("<MIXTURE>", 2)


def test_the_writer_checks_its_arrays():
    one, rows = np.ones(1, np.float32), np.ones((2, 3), np.float32)
    with pytest.raises(ValueError, match="shape"):
        spell_components(one, rows, rows, one)
    with pytest.raises(ValueError, match="finite"):
        spell_line(one * np.inf)
