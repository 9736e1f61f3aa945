"""A stream of AN4's test set: its memory over hours, and the wait for a final result."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from multiprocessing import get_context
from pathlib import Path

import an4
import numpy as np
import soundfile
from harness import AbsentError, FailedError, Session, Table

from pyhmmk.graph.ngram_networks import word_loop
from pyhmmk.systems.recogniser import Recogniser

RATE_HZ, PIECE = 16000, 1600
SMALL_VOCABULARY = ("<s>", "ONE", "TWO", "THREE", "FOUR", "FIVE", "A", "B", "C", "ENTER")
MEMORY = Path("/proc/self/statm")


def run(session: Session) -> Table:
    if not MEMORY.exists():
        raise AbsentError("it reads memory from Linux's /proc")
    folder = an4.trained(session).folder
    minutes = (1, 3) if session.is_quick else (10, 180)
    # A new process, since memory that earlier work had freed would hide growth.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        rows = pool.submit(memory, folder, minutes).result()
    return Table("Pieces of 100 ms, and CPU time.", ["Measure", "Value"], [*rows, *waits(folder)])


def loaded(folder: Path) -> tuple[Recogniser, list[list[np.ndarray]]]:
    """The recogniser, and each recording's pieces."""
    files = (folder / x for x in ("full/tri-8/hmmdefs", "dict", an4.LIST, "code.cfg"))
    paths = sorted(folder.glob("an4/wav/an4test_clstk/*/*.wav"))
    recordings = (soundfile.read(path, dtype="int16")[0] for path in paths)
    pieces = [np.split(samples, range(PIECE, len(samples), PIECE)) for samples in recordings]
    return Recogniser.load(*files), pieces


def memory(folder: Path, minutes: tuple[int, int]) -> list[list[str]]:
    recogniser, recordings = loaded(folder)
    stream = recogniser.stream(recogniser.compile(word_loop(SMALL_VOCABULARY)), RATE_HZ)
    pieces = cycle([piece for recording in recordings for piece in recording])
    rows, n_samples, n_utterances, start = [], 0, 0, time.process_time()
    for limit in minutes:
        while n_samples < 60 * limit * RATE_HZ:
            n_utterances += len(stream.feed(piece := next(pieces)))
            n_samples += len(piece)
        size = int(MEMORY.read_text().split()[1]) * resource.getpagesize() / 1e6
        rows.append([f"Memory after {limit} minutes, {n_utterances} utterances", f"{size:.1f} MB"])
    if not n_utterances:
        raise FailedError("the stream gave no utterance")
    share = (time.process_time() - start) * RATE_HZ / n_samples
    return [*rows, [f"Share of one CPU, with {len(SMALL_VOCABULARY)} words", f"{share:.2%}"]]


def waits(folder: Path) -> list[list[str]]:
    recogniser, recordings = loaded(folder)
    network, seconds = recogniser.compile(folder / "full/bigram.slf", 15), []
    for *pieces, last in recordings:
        stream = recogniser.stream(network, RATE_HZ)
        for piece in pieces:
            stream.feed(piece)
        start = time.process_time()
        stream.feed(last)
        stream.finish()
        seconds.append(time.process_time() - start)
    median, most = 1000 * np.percentile(seconds, [50, 100])
    title = f"From the last piece to the final result, {len(seconds)} new streams of the bigram"
    return [[title, f"median {median:.0f} ms, at most {most:.0f} ms"]]
