import os
import signal
import sys
import time

import pytest

from pyhmmk.errors import InputError, InputWarning, warn
from pyhmmk.parallel.forks import Forks
from pyhmmk.parallel.workers import map_reduce, ordered_map

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]


@pytest.mark.parametrize("n_items", [1, 2, 7, 300, 1000])
def test_forks_merge_along_the_same_tree(n_items):
    def tree(workers):
        notes, job = [], (lambda n: (n, -n), lambda *pair: pair, range(n_items))
        return map_reduce(*job, workers, notes.append), notes

    assert tree(Forks(3)) == tree(1)


def test_results_warnings_and_errors_come_back_in_order():
    def job(number):
        time.sleep(0.02 * (number == 0))
        if number == 1:
            warn("one")
        if number >= 5:
            raise InputError(f"item {number}")
        return bytes([number]) * 300_000, os.getpid()

    got = []
    with pytest.warns(InputWarning, match="one"), pytest.raises(InputError, match="item 5"):
        got.extend(ordered_map(job, range(9), Forks(2)))
    assert [data for data, _ in got] == [bytes([number]) * 300_000 for number in range(5)]
    for _, child in got:
        with pytest.raises(ProcessLookupError):
            os.kill(child, 0)


def test_a_killed_process_is_an_error_and_not_a_hang():
    with pytest.raises(InputError, match="was killed"):
        list(
            ordered_map(
                lambda n: n == 3 and os.kill(os.getpid(), signal.SIGKILL), range(9), Forks(2)
            )
        )
