"""HTK's parameter kinds, such as MFCC_0_D_A: a base kind and a set of qualifiers."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from pyhmmk.errors import InputError, suggestion

# In the order of their codes.
BASE_KINDS = (
    "WAVEFORM", "LPC", "LPREFC", "LPCEPSTRA", "LPDELCEP", "IREFC", "MFCC", "FBANK", "MELSPEC",
    "USER", "DISCRETE", "PLP", "ANON",
)  # fmt: skip
# In the order in which HTK spells them.
QUALIFIER_BITS = {
    "E": 0o100, "D": 0o400, "N": 0o200, "A": 0o1000, "T": 0o100000, "C": 0o2000, "K": 0o10000,
    "Z": 0o4000, "0": 0o20000, "V": 0o40000,
}  # fmt: skip
BASE_BITS = 0o77


class ParameterKind(NamedTuple):
    base: str
    qualifiers: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, name: str) -> ParameterKind:
        base, *qualifiers = name.upper().split("_")
        if base not in BASE_KINDS:
            raise InputError(f"unknown parameter kind {name}{suggestion(base, BASE_KINDS)}")
        for letter in qualifiers:
            if letter not in QUALIFIER_BITS:
                raise InputError(f"unknown qualifier _{letter} in parameter kind {name}")
        return cls(base, frozenset(qualifiers))

    @classmethod
    def from_code(cls, code: int) -> ParameterKind:
        if code & BASE_BITS >= len(BASE_KINDS):
            raise InputError(f"unknown parameter kind code {code}")
        letters = frozenset(letter for letter, bit in QUALIFIER_BITS.items() if code & bit)
        return cls(BASE_KINDS[code & BASE_BITS], letters)

    @property
    def code(self) -> int:
        return BASE_KINDS.index(self.base) + sum(QUALIFIER_BITS[q] for q in self.qualifiers)

    @property
    def n_blocks(self) -> int:
        """In a frame: the statics, and each order of derivatives."""
        return 1 + sum(map(self.has, "DAT"))

    def has(self, letter: str) -> bool:
        return letter in self.qualifiers

    @cache  # noqa: B019 - there are few kinds, and these run for every file
    def adding(self, letters: str) -> ParameterKind:
        return ParameterKind(self.base, self.qualifiers | set(letters))

    @cache  # noqa: B019
    def without(self, letters: str) -> ParameterKind:
        return ParameterKind(self.base, self.qualifiers - set(letters))

    def __str__(self) -> str:
        return "_".join([self.base, *(q for q in QUALIFIER_BITS if q in self.qualifiers)])
