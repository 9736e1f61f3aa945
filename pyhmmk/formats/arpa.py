"""Back-off n-grams of any order, in the ARPA format."""

from __future__ import annotations

import re
from array import array
from collections import Counter
from collections.abc import Iterator

import numpy as np

from pyhmmk.errors import InputError, blaming
from pyhmmk.files.text import line_blocks
from pyhmmk.files.writing import PathLike, replacing
from pyhmmk.formats.htk_text import encode, number_or_nan, quote, split_tokens, unquote
from pyhmmk.kernels.arpa import Spellings, scan, spell
from pyhmmk.model.ngram import LN_10, MAX_ORDER, NEVER, Grams, NGram, assemble

COUNT = re.compile(r"ngram\s+([0-9]{1,3})\s*([=~])\s*([0-9]{1,18})", re.IGNORECASE)
SECTION = re.compile(r"\\(?:([0-9]{1,3})-grams:|end\\)", re.IGNORECASE)
RAW_TOKEN = re.compile(r"\S+", re.ASCII)
# HTK escapes only what it must, and quotes only a word that has a blank or begins with a quote.
HTK_SPELLING = re.compile(
    r"""(?!(["'])(?!\\?["'].)[^ ]*\1\Z)(?:[^\\]|\\[\\"' ]|\\[0-3][0-7]{2})+"""
)
UNSAFE = re.compile(r"""[\0- \\]|^(["'])(?=.*\1\Z)""", re.DOTALL)
ROWS_AT_ONCE = 1 << 16


def read_arpa(path: PathLike, *, raw: bool | None = None) -> NGram:
    """With `raw`, quotes and backslashes are ordinary characters, and without it they are HTK's.

    By default they are HTK's only if HTK could have written all the words that way.
    """
    reader = _Reader(raw)
    for data in line_blocks(path):
        try:
            if reader.take(data):
                break
        except InputError as error:
            raise InputError(f"{path}, line {reader.line_number(data)}: {error}") from None
    with blaming(path):
        return reader.model()


def is_arpa(path: PathLike) -> bool:
    return re.search(rb"(?im)^[ \t]*\\data\\[ \t]*$", next(line_blocks(path))) is not None


def _text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


class _Reader:
    """The kernel takes the usual lines. Headings, odd lines and errors are dealt with here."""

    def __init__(self, raw: bool | None) -> None:
        self.raw = raw
        self.at = self.n_lines = self.order = 0
        self.has_begun = self.has_ended = False
        self.counts: dict[int, int] = {}
        self.sections: dict[int, tuple[array[int], array[float]]] = {}
        self.spellings: list[bytes] = []
        self.known: Spellings | None = None  # once the unigrams are over
        self.words: list[str] = []
        self.numbers: dict[str, int] = {}

    def line_number(self, data: bytes) -> int:
        return self.n_lines + data.count(b"\n", 0, self.at) + 1

    def take(self, data: bytes) -> bool:
        """Says whether the model has ended."""
        self.at = 0
        while not self.has_ended:
            if self.order:
                section = self.sections[self.order]
                self.at = scan(data, self.at, self.order, self.known, self.spellings, *section)
            if (end := data.find(b"\n", self.at)) < 0:
                break
            if line := _text(data[self.at : end].strip()):
                self._line(line)
            self.at = end + 1
        self.n_lines += data.count(b"\n")
        return self.has_ended

    def _line(self, line: str) -> None:
        if not self.has_begun:
            if line in ("iARPA", "qARPA"):
                raise InputError(f"{line} is IRSTLM's own; convert it with compile-lm --text=yes")
            self.has_begun = line.lower() == "\\data\\"
        elif heading := SECTION.fullmatch(line):
            self._begin(int(heading[1]) if heading[1] else None)
        elif self.order:
            self._entry(line)
        elif not (count := COUNT.fullmatch(line)):
            raise InputError("expected 'ngram 1=COUNT' or '\\1-grams:'")
        elif count[2] == "~":
            raise InputError("this model is in HTK's binary form; convert it with LNorm -f TEXT")
        elif not 0 < int(count[1]) <= MAX_ORDER:
            raise InputError(f"the order must be from 1 to {MAX_ORDER}, not {count[1]}")
        else:
            self.counts[int(count[1])] = int(count[3])

    def _begin(self, order: int | None) -> None:
        if order is not None and not (order > self.order > 0 or order == self.order + 1):
            raise InputError(f"expected \\{self.order + 1}-grams: or \\end\\")
        if self.order == 1:
            self.known, self.words = Spellings(self.spellings), list(map(_text, self.spellings))
            self._unquote()
        if order is None:
            self.has_ended = True
        else:
            self.order, self.sections[order] = order, (array("i"), array("f"))

    def _unquote(self) -> None:
        if self.raw or (names := list(map(unquote, self.words))) == self.words:
            return
        if self.raw is None:
            changed = (w for w, name in zip(self.words, names, strict=True) if w != name)
            self.raw = len(set(names)) < len(names) or not all(map(HTK_SPELLING.fullmatch, changed))
        if not self.raw:
            self.words = names

    def _entry(self, line: str) -> None:
        order, (words, scores) = self.order, self.sections[self.order]
        tokens = RAW_TOKEN.findall(line)
        if not self.raw and order < len(quoted := split_tokens(line)) <= order + 2:
            tokens = quoted
        score = number_or_nan(tokens[0])
        backoff = number_or_nan(tokens[-1]) if len(tokens) > order + 1 else 0.0
        if not (order < len(tokens) <= order + 2 and score <= 1e-3 and backoff <= -NEVER / LN_10):
            raise InputError(
                f"expected a log probability, {order} word(s) and perhaps a back-off weight, "
                f"not {line[:60]!r}" + "; was the file cut short?" * (len(tokens) <= order)
            )
        if order == 1:
            self.spellings.append(encode(tokens[1]))
        else:
            self.numbers = self.numbers or {word: n for n, word in enumerate(self.words)}
            for token in tokens[1 : order + 1]:
                if (name := token if self.raw else unquote(token)) not in self.numbers:
                    raise InputError(f"{name} is not among the unigrams")
                words.append(self.numbers[name])
        scores.extend(max(value * LN_10, NEVER) for value in (score, backoff))

    def model(self) -> NGram:
        if not self.has_begun:
            raise InputError("no \\data\\ line; is this an ARPA back-off model, as text?")
        if not self.has_ended:
            raise InputError("no \\end\\ line; was the file cut short?")
        for order in sorted({*self.counts, *self.sections}):
            n_found = len(self.sections[order][1]) // 2 if order in self.sections else 0
            if n_found != (n_given := self.counts.get(order, 0)):
                raise InputError(
                    f"the header gives {n_given} {order}-grams, but the file has {n_found}"
                )
        if not self.words:
            raise InputError("the model has no unigrams")
        if len(set(self.words)) < len(self.words):
            raise InputError(f"{Counter(self.words).most_common(1)[0][0]} is listed twice")
        self.sections[1][0].extend(range(len(self.words)))
        return assemble(self.words, self._grams())

    def _grams(self) -> Iterator[Grams]:
        for order in range(1, max(self.counts) + 1):
            words, scores = self.sections.pop(order, (array("i"), array("f")))
            rows = np.frombuffer(words, np.int32).reshape(-1, order)
            yield Grams(rows, *np.frombuffer(scores, np.float32).reshape(-1, 2).T)


def _spelling(word: str, raw: bool) -> str:
    """As it is wherever that reads back, since only HTK knows of escapes. Never with a blank."""
    if not word or (raw and not RAW_TOKEN.fullmatch(word)):
        raise InputError(f"an ARPA file cannot hold the word {word!r}" + " unescaped" * bool(word))
    if raw:
        return word
    return UNSAFE.sub(lambda m: f"\\{ord(m[0]):03o}" if m[0] <= " " else "\\" + m[0], word)


def write_arpa(path: PathLike, model: NGram, *, raw: bool = False, htk: bool = False) -> None:
    """With `htk` it is written as by HLStats: four decimals, HTK's quotes, and bigrams at least."""
    known = Spellings(
        [encode(quote(w) if htk and not raw else _spelling(w, raw)) for w in model.words]
    )
    starts = model.starts + model.starts[-1:] * (htk and model.order == 1)
    orders = range(1, len(starts) - 1)
    with replacing(path) as stream:
        stream.write(b"\\data\\\n")
        stream.writelines(b"ngram %d=%d\n" % (n, starts[n + 1] - starts[n]) for n in orders)
        for order in orders:
            stream.write(b"\n\\%d-grams:\n" % order)
            for begin in range(starts[order], starts[order + 1], ROWS_AT_ONCE):
                end = min(begin + ROWS_AT_ONCE, starts[order + 1])
                scores = model.log_probabilities[begin:end], model.backoffs[begin:end]
                is_history = (scores[1] != 0) | (np.diff(model.first_child[begin : end + 1]) > 0)
                rows, marks = model.rows(np.arange(begin, end), order), is_history.view(np.uint8)
                stream.write(spell(known, rows, *scores, marks, 4 if htk else 6, htk))
        stream.write(b"\n\\end\\\n")
