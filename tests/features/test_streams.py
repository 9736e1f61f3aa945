import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyhmmk.errors import InputError
from pyhmmk.features.streams import default_stream_widths, stream_columns
from pyhmmk.model.kinds import ParameterKind

# As HTK divides frames of three cepstra.
STANDARD = [
    ("MFCC_E", [[0, 1, 2], [3]]),
    ("MFCC_D", [[0, 1, 2], [3, 4, 5]]),
    ("MFCC_0_D", [[0, 1, 2, 4, 5, 6], [3, 7]]),
    ("MFCC_E_D", [[0, 1, 2], [4, 5, 6], [3, 7]]),
    ("MFCC_E_0_D", [[0, 1, 2, 3, 5, 6, 7, 8], [4, 9]]),
    ("MFCC_E_D_A", [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]),
    ("MFCC_E_D_A", [[0, 1, 2], [4, 5, 6], [8, 9, 10], [3, 7, 11]]),
    ("MFCC_E_D_A_N", [[0, 1, 2, 3, 4, 5, 7, 8, 9], [6, 10]]),
    ("MFCC_E_D_A_N", [[0, 1, 2], [3, 4, 5, 6], [7, 8, 9, 10]]),
    ("MFCC_0_D_A_N", [[0, 1, 2], [3, 4, 5], [7, 8, 9], [6, 10]]),
    ("MFCC_D_A_T", [[0, 1, 2, 3, 4, 5], [6, 7, 8], [9, 10, 11]]),
    ("DISCRETE", [[0], [1], [2]]),
]


@pytest.mark.parametrize(("name", "expected"), STANDARD)
def test_standard_divisions(name, expected):
    kind, size = ParameterKind.parse(name), sum(map(len, expected))
    widths = default_stream_widths(kind, size, len(expected))
    assert [columns.tolist() for columns in stream_columns(kind, size, widths)] == expected


def test_other_widths_leave_energy_in_place():
    columns = stream_columns(ParameterKind.parse("MFCC_E_D"), 8, (4, 2, 2))
    assert [c.tolist() for c in columns] == [[0, 1, 2, 3], [4, 5], [6, 7]]


def test_impossible_divisions_are_refused():
    with pytest.raises(InputError, match="no standard division into 2"):
        default_stream_widths(ParameterKind.parse("LPC_D_A"), 36, 2)
    with pytest.raises(InputError, match=r"12 \+ 12 do not fit"):
        stream_columns(ParameterKind.parse("LPC_D"), 26, (12, 12))


@given(st.sets(st.sampled_from("E0DANT")), st.lists(st.integers(1, 4), min_size=1, max_size=5))
def test_every_column_is_in_one_stream(qualifiers, widths):
    columns = stream_columns(ParameterKind("MFCC", frozenset(qualifiers)), sum(widths), widths)
    assert [(len(c), c.dtype) for c in columns] == [(width, np.int32) for width in widths]
    assert sorted(np.concatenate(columns)) == list(range(sum(widths)))
