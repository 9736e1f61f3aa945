"""What the tools that work on whole utterances share: beams, and accounting for failures."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from pyhmmk.corpus.utterances import TranscribedCorpus
from pyhmmk.errors import InputError, warn
from pyhmmk.formats.htk_text import write_lines
from pyhmmk.formats.script import parse_entry, read_script
from pyhmmk.graph.beams import Beams
from pyhmmk.model.model_set import ModelSet

from .label_options import label_finder
from .loaders import loader_for
from .options import Option, UsageError, non_negative, real
from .standard import STRICT, HtkCall
from .tool import INCOMPLETE

MOST_RETRIES = 1000

BEAM = Option(
    "-t f [i l]",
    "beams",
    "prune with the beam f; after a failure, widen it by i up to l (default: no pruning)",
    (non_negative,) * 3,
    n_optional=2,
)
WEIGHT_OPTIONS = (
    Option("-s f", "language_scale", "weight of the language model's scores", (real,), 1.0),
    Option("-p f", "word_penalty", "log probability added for each word", (real,), 0.0),
    Option("-r f", "pronunciation_scale", "weight of the pronunciations' scores", (real,), 1.0),
)
FAILURE_OPTIONS = (
    STRICT,
    Option("--failures file", "failure_list", "list the files that were skipped, and why", (str,)),
)


def read_corpus(
    call: HtkCall, models: ModelSet, words: Sequence[str], timed: bool = True
) -> TranscribedCorpus:
    entries = [parse_entry(word) for word in words]
    finder, loader = label_finder(call), loader_for(call, models, entries)
    where = call.arguments[0]
    return TranscribedCorpus.of_files(entries, finder, loader, models.logical, where, timed)


def held_out_files(script: str) -> list[str]:
    if not (words := read_script(script)):
        raise InputError(f"{script} (--held-out) lists no files")
    return words


def warn_of_overlap(training: Iterable[str], held_out: Iterable[str] = ()) -> None:
    if both := set(held_out).intersection(training):
        warn(f"{len(both)} held-out files are training files too, so they cannot show a loss")


def beams(call: HtkCall) -> Beams:
    first, step, limit = call.options.beams or (0.0, 0.0, 0.0)
    if step is not None and limit is None:
        raise UsageError("-t takes one value or three")
    if step and (limit - first) / step > MOST_RETRIES:
        raise UsageError(f"-t would try more than {MOST_RETRIES} beams; use a larger step")
    return Beams(first or math.inf, step or 0.0, limit or 0.0)


class Tally:
    """Names each utterance that fails, as it does, and sums up at the end."""

    def __init__(self, call: HtkCall, n_files: int, verb: str) -> None:
        self.call, self.n_files, self.verb = call, n_files, verb
        self.failures: list[str] = []

    def fail(self, name: str, reason: Exception) -> None:
        warn(f"{name} was skipped: {reason}")
        self.failures.append(f"{name}\t{reason}")

    def finish(self) -> int:
        """The exit status. Raises if nothing succeeded."""
        if self.call.options.failure_list:
            write_lines(self.call.options.failure_list, self.failures)
        summary = f"{self.n_files - len(self.failures)} of {self.n_files} files {self.verb}"
        if len(self.failures) == self.n_files:
            raise InputError(summary)
        if self.failures:
            warn(summary)
        return INCOMPLETE if self.failures and self.call.options.strict else 0
