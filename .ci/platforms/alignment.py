"""`make CORPUS` writes made-up speech and CORPUS.dict. `compare A B` compares two alignments."""

import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from speech_support import WORDS, record

N_RECORDINGS = 20


def make(corpus: Path) -> None:
    rng = np.random.default_rng(0)
    for number in range(N_RECORDINGS):
        record(rng, corpus / f"speaker {'éß'[number % 2]}" / f"take {number}.wav", 11025)
    entries = "".join(f"{word} {phones}\r\n" for word, phones in WORDS.items())
    corpus.with_suffix(".dict").write_bytes(entries.encode())


def compare(expected: Path, found: Path) -> None:
    names = [path.relative_to(expected) for path in expected.rglob("*") if path.is_file()]
    same = [x for x in names if (expected / x).read_bytes() == (found / x).read_bytes()]
    print(f"{len(same)} of {len(names)} files have the same bytes")
    print(*(f"differs: {name}\n" for name in names if name not in same), sep="", end="")
    # A model's last digits depend on the vector unit and the maths library; the times must not.
    if sum(name.suffix == ".TextGrid" for name in same) != N_RECORDINGS:
        sys.exit(f"expected {N_RECORDINGS} equal TextGrids")


if __name__ == "__main__":
    {"make": make, "compare": compare}[sys.argv[1]](*map(Path, sys.argv[2:]))
