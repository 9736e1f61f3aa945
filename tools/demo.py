"""pyhmmk demo: train and compare ML, CLL and maximum-margin classifiers of spoken digits."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, chdir
from pathlib import Path

import numpy as np

from pyhmmk.corpus.label_finder import LabelFinder
from pyhmmk.errors import InputError
from pyhmmk.evaluate.intervals import wilson_interval
from pyhmmk.formats.feature_file import Features, write_features
from pyhmmk.formats.htk_text import write_lines
from pyhmmk.formats.labels import Label
from pyhmmk.formats.mlf import write_mlf
from pyhmmk.model.kinds import ParameterKind

from .cli.options import UsageError
from .cli.tool import Call, Tool
from .dispatch import load

WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
TEST_EVERY = 5
PERIOD_100NS = 100_000  # nominal: the data does not record its frame rate
FOLDERS = {"ML": "ml", "CLL": "cll", "margin": "mm"}
TRAIN = "-I train.mlf -S train.scp"
CHAIN = (
    "HCopy -C code.cfg -S code.scp",
    "pyhmmk proto --states 3 --mixtures 2 -S train.scp -o proto",
    f"HInit --all {TRAIN} -M init proto",
    f"HRest --all {TRAIN} -H init/hmmdefs -M ml init/hmmlist",
    f"HDisc --criterion cll {TRAIN} -H ml/hmmdefs -M cll init/hmmlist",
    f"HDisc --criterion margin {TRAIN} -H ml/hmmdefs -M mm init/hmmlist",
    *(
        f"HClassify -H {folder}/hmmdefs -S test.scp -i {folder}/rec.mlf init/hmmlist"
        for folder in FOLDERS.values()
    ),
    "HResults -I test.mlf init/hmmlist mm/rec.mlf",
)


def digits_path() -> Path:
    """data/ is inside this package once installed, and beside it in a checkout."""
    package = Path(__file__).resolve().parent
    return (package if (package / "data").is_dir() else package.parent) / "data" / "digits.npz"


def write_corpus() -> dict[str, str]:
    """Lay the digits out as an HTK corpus in the current folder. Returns the test files' words."""
    with np.load(digits_path(), allow_pickle=False) as digits:
        sequences = np.split(digits["X"], np.cumsum(digits["lengths"])[:-1])
        words = {f"s{number:04}": WORDS[digit] for number, digit in enumerate(digits["y"])}
    for name, frames in zip(words, sequences, strict=True):
        write_features(f"static/{name}.fea", Features(frames, PERIOD_100NS, ParameterKind("USER")))
    write_lines("code.cfg", ["TARGETKIND = USER_D"])
    write_lines("code.scp", [f"static/{name}.fea features/{name}.fea" for name in words])
    test = dict(list(words.items())[::TEST_EVERY])
    train = {name: word for name, word in words.items() if name not in test}
    for part, said in (("train", train), ("test", test)):
        write_lines(f"{part}.scp", [f"features/{name}.fea" for name in said])
        write_mlf(f"{part}.mlf", ((f"*/{name}.lab", [[Label(said[name])]]) for name in said))
    print(f"Spoken digits: {len(train)} sequences to train on, {len(test)} to test on.\n")
    return test


def print_accuracies(test: dict[str, str]) -> None:
    print("\nTraining  Accuracy  95% interval  Errors")
    for system, folder in FOLDERS.items():
        results = LabelFinder([f"{folder}/rec.mlf"], extension="rec")
        n_correct = sum(results.find(f"features/{name}.fea")[0].name == test[name] for name in test)
        low, high = (100 * end for end in wilson_interval(n_correct, len(test)))
        print(
            f"{system:8}  {n_correct / len(test):8.1%}  {f'{low:.1f}-{high:.1f}%':>12}"
            f"  {len(test) - n_correct:2} of {len(test)}"
        )


def run(call: Call) -> int:
    if len(call.arguments) > 1:
        raise UsageError("name one folder, or none")
    os.environ.pop("HCONFIG", None)  # it would be meant for other data
    with ExitStack() as stack:
        (work,) = call.arguments or [stack.enter_context(tempfile.TemporaryDirectory())]
        os.makedirs(work, exist_ok=True)
        if os.listdir(work):
            raise InputError(f"{work} is not empty; name a new folder, so that no file is lost")
        stack.enter_context(chdir(work))
        test = write_corpus()
        for line in CHAIN:
            print(f"$ {line}", flush=True)
            command, *words = line.removeprefix("pyhmmk ").split()
            if status := load(command)(words):
                return status
        print_accuracies(test)
    return 0


class Demo(Tool):
    def __call__(self, words: Sequence[str] | None = None) -> int:
        return super().__call__(words or ["--"])  # with no words, a tool would show its help


TOOL = Demo(
    "pyhmmk demo",
    "[folder]",
    "Train and compare ML, CLL and maximum-margin classifiers of spoken digits.\n"
    "Name a new folder to keep the features, scripts, labels and models.",
    "pyhmmk demo work",
    (),
    run,
)
