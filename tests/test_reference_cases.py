"""Our tools against the saved output of HTK 3.4.1."""

import subprocess
import sys

import pytest

GLOBS = [
    "hcopy-*", "hlist-*", "hcompv-*", "hquant-*", "hinit-*", "hrest-*", "hresults-*",
    "wild-*-features", "wild-hcompv-proto",
]  # fmt: skip


@pytest.mark.parametrize("glob", GLOBS)
def test_results_match_htk(shared, glob):
    # The checker fails on a glob that matches no case.
    checker = [sys.executable, shared / "htk-reference" / "check.py", "-j2", glob]
    done = subprocess.run(checker, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
