import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from extras import extra, lacking
from hypothesis import settings

from pyhmmk_tools.dispatch import load

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# Tests that start a tool find the one installed beside this interpreter.
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
os.environ.pop("HCONFIG", None)


@pytest.fixture(scope="session")
def shared():
    """The folder of reference cases and corpora."""
    if folder := os.environ.get("PYHMMK_SHARED"):
        return Path(folder).resolve()
    lacking("PYHMMK_SHARED does not name the folder of reference data")


@pytest.fixture(scope="session")
def torch():
    return extra("torch", "dnn")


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
