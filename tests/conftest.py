import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import settings

from pyhmmk_tools.dispatch import load

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# Tests that start a tool find the one installed beside this interpreter.
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
os.environ.pop("HCONFIG", None)
os.environ["SCIPY_ARRAY_API"] = "1"  # or else one of scikit-learn's checks skips


def _in_ci_skips_fail(report):
    """But for those that need a GPU or the real HTK."""
    is_required = report.skipped and os.environ.get("PYHMMK_REQUIRE_ALL")
    if is_required and not re.search("GPU|HTK_BIN", reason := report.longrepr[-1]):
        report.outcome, report.longrepr = "failed", f"CI must run this: {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _in_ci_skips_fail((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _in_ci_skips_fail((yield))


@pytest.fixture(scope="session")
def shared():
    """The folder of reference cases and corpora."""
    if folder := os.environ.get("PYHMMK_SHARED"):
        return Path(folder).resolve()
    pytest.skip("PYHMMK_SHARED does not name the folder of reference data")


@pytest.fixture(scope="session")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="session")
def htk():
    """Run a program of the real HTK: htk("HList", "-h", path) returns its output."""
    if not (folder := os.environ.get("HTK_BIN")):
        pytest.skip("HTK_BIN does not name a folder of HTK's programs")

    def run(name, *words):
        done = subprocess.run([Path(folder, name), *map(str, words)], capture_output=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.decode(errors="surrogateescape")

    return run


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run one of our tools in this process, in tmp_path, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(name, *words, status=0):
        got = load(name)([str(word) for word in words])
        out, err = capsys.readouterr()
        assert got == status, err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture
def rng():
    return np.random.default_rng(0)
