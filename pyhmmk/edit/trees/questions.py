"""Putting questions to many models' names at once."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from pyhmmk.formats.masks import matches
from pyhmmk.formats.trees import Questions
from pyhmmk.model.arrays import Mask


class NameAnswers:
    """Each pattern is matched once, however many questions use it."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = np.array(list(names), str)
        self._matched: dict[str, Mask] = {}
        self._answered: dict[tuple[str, ...], Mask] = {}

    def to(self, patterns: tuple[str, ...]) -> Mask:
        """Which names match any of the patterns."""
        if patterns not in self._answered:
            answers = np.zeros(len(self._names), bool)
            for pattern in patterns:
                if pattern not in self._matched:
                    self._matched[pattern] = self._match(pattern)
                answers |= self._matched[pattern]
            self._answered[patterns] = answers
        return self._answered[patterns]

    def _match(self, pattern: str) -> Mask:
        text = pattern.strip("*")
        if "*" in text or "?" in text:
            return np.array([matches(pattern, name) for name in self._names.tolist()], bool)
        if pattern.startswith("*") and pattern.endswith("*"):
            return np.char.find(self._names, text) >= 0
        if pattern.startswith("*"):
            return np.char.endswith(self._names, text)
        if pattern.endswith("*"):
            return np.char.startswith(self._names, text)
        return np.asarray(self._names == text)


class ModelAnswers:
    """A physical model answers yes if any of its logical names does."""

    def __init__(self, logical: Mapping[str, int]) -> None:
        self.logical = logical
        self.names = NameAnswers(logical)
        self._rows: dict[int, list[int]] = {}
        for row, hmm in enumerate(logical.values()):
            self._rows.setdefault(hmm, []).append(row)

    def table(self, questions: Questions, hmms: Iterable[int]) -> Mask:
        """Shape (n_questions, n_hmms). The HMMs must be in use."""
        groups = [self._rows[hmm] for hmm in hmms]
        rows = np.array([row for group in groups for row in group])
        starts = np.cumsum([0, *map(len, groups[:-1])])
        by_name = np.array([self.names.to(patterns)[rows] for patterns in questions.values()], bool)
        return np.logical_or.reduceat(by_name.reshape(len(questions), len(rows)), starts, axis=1)
