"""`make CORPUS` writes made-up speech and CORPUS.dict. `compare A B` compares two alignments."""

import sys
from pathlib import Path

import numpy as np

from pyhmmk.formats.praat.textgrid import read_textgrid

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from speech_support import WORDS, record

N_RECORDINGS = 20
MOST_GAP_SECONDS = 1e-4  # a hundredth of a frame


def make(corpus: Path) -> None:
    rng = np.random.default_rng(0)
    for number in range(N_RECORDINGS):
        record(rng, corpus / f"speaker {'éß'[number % 2]}" / f"take {number}.wav", 11025)
    entries = "".join(f"{word} {phones}\r\n" for word, phones in WORDS.items())
    corpus.with_suffix(".dict").write_bytes(entries.encode())


def spans(folder: Path) -> list[tuple[str, float, float]]:
    paths = sorted(folder.rglob("*.TextGrid"))
    assert len(paths) == N_RECORDINGS
    return [
        (f"{path.relative_to(folder)} {tier.name} {span.text}", span.start, span.end)
        for path in paths
        for tier in read_textgrid(path)
        for span in tier.spans
    ]


def compare(expected: Path, found: Path) -> None:
    """The resampler and the maths libraries round differently on each system, so numbers vary."""
    for name in ("dict", "hmmlist", "pyhmmk-model.json"):
        assert (found / "model" / name).read_bytes() == (expected / "model" / name).read_bytes()
    (labels, *times), (found_labels, *found_times) = (
        zip(*spans(folder), strict=True) for folder in (expected, found)
    )
    assert found_labels == labels
    gap = np.abs(np.subtract(found_times, times)).max()
    print(f"the same {len(labels)} words and phones, with times within {gap:.6f} s")
    assert gap < MOST_GAP_SECONDS


if __name__ == "__main__":
    {"make": make, "compare": compare}[sys.argv[1]](*map(Path, sys.argv[2:]))
