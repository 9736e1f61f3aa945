"""The words, names and punctuation of an HHEd script."""

from __future__ import annotations

import re

from pyhmmk.errors import InputError
from pyhmmk.formats.htk_text import unquote, unquote_path

BLANKS = re.compile(r"\s*")
COMMENT = r"(?:#|//(?!\S))[^\n]*"
BLANKS_AND_COMMENTS = re.compile(r"(?:\s+|(?:#|//)[^\n]*)*+")
LINE_END = re.compile(rf"[^\S\n]*(?:{COMMENT})?(?:\n|\Z)")
QUOTED = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
WORD = re.compile(rf"""(?:{QUOTED})(?![^\s{{])|(?!["{{])(?:[^\s\\]|\\.)+""")
PATTERN = re.compile(rf"""(?:{QUOTED})(?=\s*[.,)}}])|(?!["({{])(?:[^\s\\.,)}}]|\\.)+""")


class Scanner:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0
        self._counted_to, self._line = 0, 1

    @property
    def line(self) -> int:
        self._line += self.text.count("\n", self._counted_to, self.at)
        self._counted_to = self.at
        return self._line

    def skip(self, what: re.Pattern[str] = BLANKS) -> None:
        if found := what.match(self.text, self.at):
            self.at = found.end()

    def has_more(self) -> bool:
        """Pass over comments to the next command, if there is one."""
        self.skip(BLANKS_AND_COMMENTS)
        return self.at < len(self.text)

    def is_at_line_end(self) -> bool:
        return LINE_END.match(self.text, self.at) is not None

    def take(self, form: re.Pattern[str], expected: str) -> str:
        self.skip()
        if not (found := form.match(self.text, self.at)):
            raise self.error(expected)
        self.at = found.end()
        return found[0]

    def word(self, expected: str) -> str:
        return unquote(self.take(WORD, expected))

    def path(self) -> str:
        return unquote_path(self.take(WORD, "a name"))

    def pattern(self) -> str:
        return unquote(self.take(PATTERN, "a model's name or a pattern"))

    def accept(self, mark: str) -> bool:
        """Take this punctuation or keyword, in any case, if it is next."""
        self.skip()
        if self.text[self.at : self.at + len(mark)].lower() != mark:
            return False
        self.at += len(mark)
        return True

    def expect(self, mark: str, expected: str | None = None) -> None:
        if not self.accept(mark):
            raise self.error(expected or f"'{mark}'")

    def error(self, expected: str) -> InputError:
        rest = self.text[self.at : self.at + 30].split("\n")[0]
        found = repr(rest) if rest else "the end of the script"
        return InputError(f"expected {expected}, but found {found}")
