import numpy as np
import pytest

from pyhmmk.model.builder import ModelSetBuilder
from pyhmmk.model.kinds import ParameterKind


def test_narrow_streams_are_padded():
    builder = ModelSetBuilder()
    wide = builder.add_diagonal_gaussians([[1, 2, 3]], [[4, 5, 6]])
    builder.add_variance([9])
    precision = builder.add_precision([[2, 1], [1, 3]])
    narrow = builder.add_gaussian(builder.add_mean([7, 8]), precision=precision)
    state = builder.add_state([(wide, [1]), ([narrow], [1])])
    builder.add_hmm("a", [state], builder.add_transition(np.eye(3, k=1)))
    models = builder.build(ParameterKind("USER"), [3, 2])
    assert models.means.tolist() == [[1, 2, 3], [7, 8, 0]]
    assert models.variances.tolist() == [[4, 5, 6], [9, 1, 1]]
    assert models.precisions.tolist() == [[[2, 1, 0], [1, 3, 0], [0, 0, 1]]]
    assert (models.mean_widths.tolist(), models.mixture_start.tolist()) == ([3, 2], [0, 1, 2])
    assert (models.logical, models.macro("h", "a").entry) == ({"a": 0}, 0)
    with pytest.raises(ValueError, match="each stream"):
        builder.build(ParameterKind("USER"), [3])
    with pytest.raises(ValueError, match="does not fit"):
        builder.add_hmm("b", [state, state], 0)
