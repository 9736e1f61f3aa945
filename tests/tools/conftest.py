import re
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from engine_support import blank_models

from pyhmmk.formats.feature_file import Features, write_features
from pyhmmk.formats.models.files import write_models
from pyhmmk.model.kinds import ParameterKind

CENTRES = dict(zip("abcdef", product((0, 2), (0, 2, 4)), strict=True))


@pytest.fixture
def n_errors(run, rng):
    """Trains ml/. Returns a function that counts a system's phone errors on other utterances."""
    lines = ["#!MLF!#"]
    for number in range(120):
        phones = [list(CENTRES)[step % 6] for step in np.cumsum(rng.integers(1, 6, 6))]
        lengths = rng.integers(3, 7, 6)
        frames = np.repeat([CENTRES[phone] for phone in phones], lengths, axis=0)
        frames = (frames + rng.lognormal(-0.5, 1, frames.shape)).astype(np.float32)
        write_features(f"{number}.fea", Features(frames, 100_000, ParameterKind("USER")))
        rows = zip(np.cumsum(lengths), lengths, phones, strict=True)
        lines.append(f'"*/{number}.lab"')
        lines += [*(f"{(end - n) * 10**5} {end * 10**5} {phone}" for end, n, phone in rows), "."]
    Path("all.mlf").write_text("\n".join(lines))
    Path("train.scp").write_text("\n".join(f"{number}.fea" for number in range(70)))
    Path("test.scp").write_text("\n".join(f"{number}.fea" for number in range(70, 120)))
    Path("list").write_text("\n".join(CENTRES))
    Path("dict").write_text("\n".join(f"{phone} {phone}" for phone in CENTRES))
    write_models("proto", blank_models("diag", {"proto": (1, 1)}, [2]))
    run("HInit", "--all", "-I", "all.mlf", "-S", "train.scp", "-M", "ml", "proto")
    run("HBuild", "list", "loop.slf")

    def n_errors(folder, *options, script="test.scp"):
        inputs = ["-w", "loop.slf", "-S", script, "-H", f"{folder}/hmmdefs", "dict", "list"]
        run("HVite", *options, "-i", "out.mlf", *inputs)
        report = run("HResults", "-I", "all.mlf", "list", "out.mlf").out
        return sum(map(int, re.search(r"D=(\d+), S=(\d+), I=(\d+)", report).groups()))

    return n_errors
