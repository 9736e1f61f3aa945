"""Our tools against the saved output of HTK 3.4.1."""

import subprocess
import sys

import pytest

MORE_CASES = ["--table", "more-cases.tsv"]


@pytest.mark.parametrize("cases", [[], MORE_CASES], ids=["core", "more"])
def test_results_match_htk(shared, cases):
    checker = [sys.executable, shared / "htk-reference" / "check.py", "-j2", *cases]
    done = subprocess.run(checker, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
