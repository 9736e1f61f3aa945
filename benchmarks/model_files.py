"""Time the saving and loading of model files: python benchmarks/model_files.py

Prints CPU seconds, the best of three runs. If HTK_BIN names a folder of HTK's programs, the last
column is one run of its HHEd, which loads the same file and saves it again.
"""

import os
import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np

from pyhmmk.formats.models.files import load_models, write_model_list, write_models
from pyhmmk.model.builder import ModelSetBuilder
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.model_set import ModelSet

WIDTH = 39


def random_models(n_states: int, n_components: int) -> ModelSet:
    rng, builder = np.random.default_rng(0), ModelSetBuilder()
    shape, weights = (n_components, WIDTH), [1 / n_components] * n_components

    def state() -> int:
        gaussians = builder.add_diagonal_gaussians(rng.normal(size=shape), rng.random(shape) + 0.1)
        return builder.add_state([(gaussians, weights)])

    for number in range(n_states // 5):
        states = [state() for _ in range(5)]
        builder.add_hmm(f"m{number}", states, builder.add_transition(np.eye(7, k=1)))
    return builder.build(ParameterKind("USER"), [WIDTH])


def seconds(job: Callable[[], object]) -> float:
    return min(timeit.repeat(job, timer=time.process_time, repeat=3, number=1))


def measure(models: ModelSet, folder: Path, binary: bool) -> str:
    path, names = folder / "hmmdefs", folder / "hmmlist"
    saving = seconds(lambda: write_models(path, models, binary=binary))
    loading = seconds(lambda: load_models([path]))
    report = f"{path.stat().st_size / 1e6:6.1f} MB  load {loading:.3f}  save {saving:.3f}"
    if not (htk := os.environ.get("HTK_BIN")):
        return report
    write_model_list(names, models)
    words = [*["-B"] * binary, "-H", str(path), "-w", str(folder / "copy"), os.devnull, str(names)]
    before = sum(os.times()[2:4])
    subprocess.run([os.path.join(htk, "HHEd"), *words], check=True)
    return f"{report}  HTK, both {sum(os.times()[2:4]) - before:.2f}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for size in ((300, 8), (5000, 32)):
            model_set = random_models(*size)
            for form in ("text", "binary"):
                result = measure(model_set, Path(scratch), form == "binary")
                print(f"{size[0]:4} x {size[1]:<2} {form:6} {result}")
