"""Text features from templates such as `suffix3` or `lower[-1]+lower`.

Attributes are computed once for each distinct word; the tokens' features follow by indexing.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyhmmk.errors import InputError, blaming, suggestion
from pyhmmk.files.text import read_text
from pyhmmk.files.writing import PathLike
from pyhmmk.kernels.tagging import Tokens
from pyhmmk.model.arrays import Offsets

BASIC = """bias word prefix1 prefix2 prefix3 suffix1 suffix2 suffix3 suffix4
    lower[-2] lower[-1] lower lower[1] lower[2] shape[-2] shape[-1] shape shape[1] shape[2]"""
DEFAULT = """bias pattern cue word[-1] word word[1]
    lower[-3] lower[-2] lower[-1] lower lower[1] lower[2] lower[3]
    shape[-2] shape[-1] shape shape[1] shape[2]
    lowprefix1 lowprefix2 lowprefix3 lowprefix4 lowprefix5 lowprefix6
    lowsuffix1 lowsuffix2 lowsuffix3 lowsuffix4 lowsuffix5
    lowprefix4[-1] lowprefix4[1] lowsuffix2[-1] lowsuffix2[1] lowsuffix3[-1] lowsuffix3[1]
    lower[-2]+lower[-1] lower[-1]+lower lower+lower[1] lower[1]+lower[2]
    lower[-1]+shape shape+lower[1] shape[-1]+shape shape+shape[1]
    shape[-2]+shape[-1]+shape shape[-1]+shape+shape[1] shape+shape[1]+shape[2]"""
NAMED_SETS = {"default": DEFAULT, "basic": BASIC}
TERM = re.compile(r"([a-z]+)([1-9][0-9]?)?(?:\[([-+]?[0-9]{1,3})\])?")
JOINT = re.compile(r"\+(?![0-9])")
REPEATS = re.compile(r"(.)\1+")
EDGE = 0  # the value of every attribute beyond the sentence


class CharacterClasses(dict[int, str]):
    def __missing__(self, code: int) -> str:
        sign = chr(code)
        self[code] = (
            "X" if sign.isupper() else "x" if sign.isalpha() else "d" if sign.isdigit() else sign
        )
        return self[code]


CLASSES = CharacterClasses()
ATTRIBUTES: dict[str, Callable[[str, int], str]] = {
    "bias": lambda word, _: "",
    "word": lambda word, _: word,
    "lower": lambda word, _: word.lower(),
    "pattern": lambda word, _: word.translate(CLASSES),
    "shape": lambda word, _: REPEATS.sub(lambda run: run[1], word.translate(CLASSES)),
    "prefix": lambda word, size: word[:size],
    "suffix": lambda word, size: word[-size:],
    "lowprefix": lambda word, size: word[:size].lower(),
    "lowsuffix": lambda word, size: word[-size:].lower(),
    # Tokens then take it from an earlier word: see `_cue_places`. Short words are mostly grammar.
    "cue": lambda word, _: word if len(word) > 3 and word.islower() else "",
    "column": lambda field, _: field,
}
NUMBERED = ("prefix", "suffix", "lowprefix", "lowsuffix", "column")


class Term(NamedTuple):
    attribute: str
    number: int
    offset: int

    @property
    def name(self) -> str:
        return f"{self.attribute}{self.number or ''}"


def parse_template(template: str) -> list[Term]:
    terms = []
    for text in JOINT.split(template.lower()):
        if not (term := TERM.fullmatch(text)):
            raise InputError(f"'{template}' is not a feature template like lower[-1]+suffix3")
        if term[1] not in ATTRIBUTES:
            raise InputError(f"unknown attribute {term[1]}{suggestion(term[1], ATTRIBUTES)}")
        if (term[1] in NUMBERED) != bool(term[2]):
            raise InputError(f"'{template}': a number follows {', '.join(NUMBERED)}, and no other")
        terms.append(Term(term[1], int(term[2] or 0), int(term[3] or 0)))
    return terms


def expand(templates: str | Sequence[str]) -> list[str]:
    """Single templates, from a text or list of templates and names of sets."""
    words = (templates if isinstance(templates, str) else " ".join(templates)).lower().split()
    return list(dict.fromkeys(" ".join(NAMED_SETS.get(word, word) for word in words).split()))


def read_templates(path: PathLike) -> list[str]:
    templates: list[str] = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        for template in expand(line.partition("#")[0]):
            with blaming(f"{path}, line {number}"):
                parse_template(template)
            templates.append(template)
    return templates


class TemplateEncoder:
    """A token is a word, or a list of columns that starts with the word."""

    kind = "templates"

    def __init__(
        self,
        templates: str | Sequence[str],
        values: dict[str, list[str]] | None = None,
        **joints: Offsets,
    ) -> None:
        self.templates = expand(templates)
        if not self.templates:
            raise InputError("there are no feature templates; give at least one")
        self.terms = [parse_template(template) for template in self.templates]
        self.numbers = {
            name: {value: number for number, value in enumerate(known, EDGE + 1)}
            for name, known in (values or {}).items()
        }
        self.joints = joints  # for each + of each template, the pairs seen in training

    def state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        values = {name: list(numbers) for name, numbers in self.numbers.items()}
        return {"templates": self.templates, "values": values}, self.joints

    def encode(self, sentences: Sequence[Any], learn: bool = False) -> Tokens:
        lengths = np.array([len(sentence) for sentence in sentences], np.int64)
        ends = np.repeat(np.cumsum(lengths), lengths)
        starts, places = ends - np.repeat(lengths, lengths), np.arange(len(ends))
        attributes = self._attributes(list(chain.from_iterable(sentences)), starts, learn)
        sources = {  # -1 is the last entry of an attribute, its EDGE
            offset: np.where(
                (starts <= places + offset) & (places + offset < ends), places + offset, -1
            )
            for offset in {term.offset for term in chain.from_iterable(self.terms)}
        }
        ids, n_features = np.empty((len(self.terms), len(places)), np.int32), 0
        for index, terms in enumerate(self.terms):
            for depth, term in enumerate(terms):
                values = attributes[term.name][sources[term.offset]]
                n_values = len(self.numbers[term.name]) + 1
                if not depth:
                    found, size = values, n_values
                    continue
                pairs = np.where((found < 0) | (values < 0), -1, found * n_values + values)
                found, size = self._joined(f"joint{index}_{depth}", pairs, learn)
            ids[index] = np.where(found < 0, -1, found + n_features)
            n_features += size
        return Tokens(np.arange(len(places) + 1) * len(ids), ids.T.ravel(), None, n_features)

    def _joined(self, name: str, pairs: Offsets, learn: bool) -> tuple[Offsets, int]:
        distinct, inverse = np.unique(pairs, return_inverse=True)
        if learn:
            self.joints[name] = distinct
        known = self.joints[name]
        found = np.searchsorted(known, distinct).clip(max=len(known) - 1)
        return np.where(known[found] == distinct, found, -1)[inverse], len(known)

    def _attributes(self, tokens: list[Any], starts: Offsets, learn: bool) -> dict[str, Offsets]:
        """For each attribute, every token's value as a number (-1 if unseen), and then EDGE."""
        columns: dict[int, tuple[list[str], Offsets]] = {}
        found = {}
        for term in {term.name: term for term in chain.from_iterable(self.terms)}.values():
            column = term.number - 1 if term.attribute == "column" else 0
            if column not in columns:
                columns[column] = _distinct(tokens, column)
            words, which = columns[column]
            values = map(ATTRIBUTES[term.attribute], words, repeat(term.number))
            if learn:
                numbers = self.numbers[term.name] = {}
                codes = [numbers.setdefault(value, len(numbers) + 1) for value in values]
            else:
                codes = list(map(self.numbers[term.name].get, values, repeat(-1)))
            found[term.name] = np.append(np.array(codes, np.int64)[which], EDGE)
            if term.attribute == "cue":
                found["cue"][:-1] = found["cue"][_cue_places(words, which, starts)]
        return found


def _cue_places(words: list[str], which: Offsets, starts: Offsets) -> Offsets:
    """For a capitalised token, the nearest cue before it in its sentence; otherwise -1."""
    is_cue = np.array([bool(ATTRIBUTES["cue"](word, 0)) for word in words], bool)[which]
    is_capitalised = np.array([word[:1].isupper() for word in words], bool)[which]
    latest = np.maximum.accumulate(np.where(is_cue, np.arange(len(which)), -1))
    return np.where(is_capitalised & (latest >= starts), latest, -1)


def _distinct(tokens: list[Any], column: int) -> tuple[list[str], Offsets]:
    """A column's different values, and which each token has."""
    numbers: dict[str, int] = {}
    try:
        fields = [(token,)[column] if isinstance(token, str) else token[column] for token in tokens]
        which = [numbers.setdefault(field, len(numbers)) for field in fields]
        if not all(isinstance(field, str) for field in numbers):
            raise TypeError
    except (TypeError, KeyError):
        raise InputError("feature templates need tokens that are words, or lists of text") from None
    except IndexError:
        raise InputError(
            f"the features need column {column + 1}, but the tokens lack it (a tag does not count)"
        ) from None
    return list(numbers), np.array(which, np.int64)
