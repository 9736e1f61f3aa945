"""A few hundred of the fuzzer's inputs for each parser. `make fuzz` runs many more."""

import contextlib
import random

import pytest
from fuzzing.campaign import TARGETS, fuzz
from fuzzing.kernels import misuse
from fuzzing.parsers import PARSERS, lay_out_samples


@pytest.fixture(scope="module", autouse=True)
def samples(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("samples")):
        lay_out_samples()
        yield


@pytest.mark.filterwarnings("ignore::pyhmmk.errors.InputWarning")
@pytest.mark.parametrize("target", PARSERS)
def test_the_samples_themselves_are_accepted(target):
    names, use = PARSERS[target]
    for name in names.split():
        use(name)


def test_the_kernels_uses_are_valid_until_they_are_spoiled():
    for seed in range(50):
        misuse(random.Random(seed), rate=0)


@pytest.mark.parametrize("target", TARGETS)
def test_generated_inputs_end_in_a_result_or_a_clear_error(target):
    outcomes, faults = fuzz(target, range(300))
    assert not faults
    assert outcomes["refused"]
