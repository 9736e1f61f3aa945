"""Rescoring lists of lattice files."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyhmmk.decode.confidences import ctm_rows
from pyhmmk.decode.expansion import Expander
from pyhmmk.decode.hypothesis import Hypothesis
from pyhmmk.decode.paths import Paths, Scales
from pyhmmk.errors import InputError, blaming
from pyhmmk.formats.ctm import Row
from pyhmmk.formats.slf import read_with_header, write_network
from pyhmmk.graph.beams import NoPathError
from pyhmmk.graph.word_graph import check_words
from pyhmmk.model.arrays import Doubles
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.model.words import WordNetwork

USUAL_PERIOD_100NS = 100_000  # a lattice does not say what its frames were
KEPT_HEADER = ("UTTERANCE", "lmname")


class Rescored(NamedTuple):
    best: Hypothesis
    period_100ns: int
    has_times: bool
    rows: list[Row]
    statistics: dict[str, str]


@dataclass(frozen=True)
class RescoringJob:
    """Prunes, expands, prunes again and writes. Each pruning is a beam and arcs a second."""

    dictionary: Dictionary
    scales: Scales
    takes_pronunciations: bool  # their probabilities, from the dictionary
    first_pruning: tuple[float, float] | None
    expander: Expander | None
    last_pruning: tuple[float, float] | None
    header: dict[str, str]
    fields: str
    wants_confidences: bool
    wants_statistics: bool

    def __call__(self, task: Sequence[tuple[str, str, str | None]]) -> list[Rescored | NoPathError]:
        """For each lattice's name, path and output path, its result or why it has none."""
        results: list[Rescored | NoPathError] = []
        for name, path, output in task:
            lattice, header = read_with_header(path)
            try:
                lattice, result = self._rescored(name, lattice)
            except NoPathError as error:
                results.append(error.with_traceback(None))
                continue
            except InputError:
                with blaming(path):
                    raise
            if output:
                kept = {field: header[field] for field in KEPT_HEADER if field in header}
                write_network(output, lattice, kept | self.header, self.fields)
            results.append(result)
        return results

    def _rescored(self, name: str, lattice: WordNetwork) -> tuple[WordNetwork, Rescored]:
        check_words(sorted(filter(None, set(lattice.words))), self.dictionary)
        if self.takes_pronunciations:
            lattice = lattice._replace(pronunciation_scores=self._pronunciation_scores(lattice))
        if self.first_pruning:
            lattice = Paths(lattice, self.scales).pruned(*self.first_pruning)
        paths = Paths(self.expander(lattice) if self.expander else lattice, self.scales)
        times = np.zeros(0) if lattice.times is None else np.clip(lattice.times, 0, 1e9)
        period = int(
            np.gcd.reduce(np.rint(times * 1e7).astype(np.int64), initial=USUAL_PERIOD_100NS)
        )
        best = paths.best(period, self.dictionary)
        rows = ctm_rows(name, best, period, paths) if self.wants_confidences else []
        lattice = paths.pruned(*self.last_pruning) if self.last_pruning else paths.lattice
        counts = statistics(lattice) if self.wants_statistics else {}
        return lattice, Rescored(best, period, lattice.times is not None, rows, counts)

    def _pronunciation_scores(self, lattice: WordNetwork) -> Doubles:
        scores = np.zeros(len(lattice.words))
        for node, word in enumerate(lattice.words):
            variant = 1 if lattice.variants is None else max(int(lattice.variants[node]), 1)
            if word and variant > len(self.dictionary[word]):
                raise InputError(f"the dictionary has no pronunciation {variant} of {word}")
            probability = self.dictionary[word][variant - 1].probability if word else 1
            scores[node] = math.log(probability) if probability else -math.inf
        return scores[lattice.targets]


def statistics(lattice: WordNetwork) -> dict[str, str]:
    """Under the names that HTK prints."""
    seconds = 0.0 if lattice.times is None else lattice.times[lattice.end]
    n_digits = Paths(lattice, Scales(0, 0, 0, 0)).log_total() / math.log(10) + 1e-9
    return {
        "length[s]": f"{seconds:.2f}",
        "ArcsPerSec": f"{len(lattice.sources) / (seconds or math.inf):.2f}",
        "nodes": str(len(lattice.words)),
        "arcs:": str(len(lattice.sources)),
        "max_inDegree": str(np.bincount(lattice.targets).max(initial=0)),
        "max_outDegree": str(np.bincount(lattice.sources).max(initial=0)),
        "nWords": str(len(set(lattice.words))),
        "nPaths": f"{10 ** (n_digits % 1):.6f}e+{int(n_digits):02}",  # it may overflow a float
    }
