"""Our tools against the saved output of HTK 3.4.1."""

import subprocess
import sys


def test_results_match_htk(shared):
    checker = [sys.executable, shared / "htk-reference" / "check.py", "-j2"]
    done = subprocess.run(checker, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
