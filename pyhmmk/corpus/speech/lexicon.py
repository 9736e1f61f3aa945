"""Dictionaries in the styles of CMU, HTK and the Montreal Forced Aligner, merged for look-up.

`formats.dictionary` follows HTK to the letter, so it would misread CMU's 'N' and X-SAMPA's phones.
"""

from __future__ import annotations

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain

from pyhmmk.corpus.speech.english import COMMONEST_WORDS, PHONES, english_entry
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.files.text import read_text
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.htk_text import encode, unquote
from pyhmmk.formats.labels import MLF_HEADER, NUMBER
from pyhmmk.model.dictionary import Dictionary, Pronunciation

PAUSE_PHONES = frozenset({"sp", "sil", "SP", "SIL"})
APOSTROPHES = "'\u2018\u2019\u02bc`\xb4\u2032\uff07"
HYPHENS = "-\u2010\u2011"
INVISIBLE = "\xad\u200c\u200d\u200e\u200f\u2060\ufeff"
PLAIN_MARKS = str.maketrans(
    dict.fromkeys(APOSTROPHES, "'") | dict.fromkeys(HYPHENS, "-") | dict.fromkeys(INVISIBLE, "")
)
MOST_NUMBER_COLUMNS = 4
COMMENT = re.compile(r"(?:^|\s)(?:#(?!\d)|;;;).*")
QUOTED_WORD = re.compile(r"""("(?:[^"\\]|\\.)+"|'"[^']*')\s""")
VARIANT = re.compile(r"(?<=.)\(\d+\)$")
OCTAL = re.compile(r"\\[0-3][0-7]{2}")
UNDECODED = re.compile("[\udc80-\udcff]")
DECIMAL_COMMA = re.compile(r"\d+,\d+")
# In X-SAMPA, and among tones, 1 is a phone. It then also follows other phones.
ONE_AS_PHONE = re.compile(r"\S[ \t]+[^\s\d\[]\S* 1(?!\S)")
IPA_LETTER = re.compile("[\xe6\xf0\u014b\u0250-\u02ff\u03b8]")
SLASHED = re.compile(r"/[^/\s]{2,}/,?")
# Commas between phones, or the opening of a printed list. Some alphabets have a comma before one.
LISTED = re.compile(r"""^\S+, \S|\S, \S+, |^[^\W\d]\w*(?:,\w+)+$|^[(\[]u?(['"]).*\1,?[)\]]$""")
FURTHER_COLUMN = re.compile(r"(?:^|\t)[^\W\d]\S* \S[^\t]*\t")
ENCLOSED = re.compile(r"/ ?[^/ ][^/]*/|\[ ?[^\[\] ][^\[\]]*\]")
LARGE_DICTIONARY = 20_000
FEWEST_PHONES = 25  # of a whole alphabet
FEWEST_TO_SHOW_SLIPS = 500  # entries, among which a real phone would come more than once
FEWEST_TO_JUDGE, MOST_WHOLE_WORD_MODELS = 3, 200
UNSEPARATED = "the phones are not separated; put a blank between them, as in: cat k a t"


def check_not_rtf(text: str, path: str) -> None:
    if text.lstrip().startswith("{\\rtf"):
        raise InputError(f"{path}: this is rich text (RTF); save it as plain text")


def folded(word: str) -> str:
    """Without the differences of case, Unicode form, and shape of apostrophe or hyphen."""
    if word.isascii():
        return word.lower().replace("`", "'")
    plain = unicodedata.normalize("NFKC", word.translate(PLAIN_MARKS))
    return unicodedata.normalize("NFC", plain.casefold().replace("i\u0307", "i"))


def unaccented(word: str) -> str:
    if word.isascii():
        return word
    return "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c))


class Lexicon:
    """`pauses` are entries with no speech, such as SENT-END; `paths` are the files read.

    With `adds_english`, a word that `dictionary` lacks is copied into it from the shipped English
    dictionary when it is first found. With `spells`, such words are to have letters for phones.
    """

    def __init__(
        self,
        dictionary: Dictionary,
        pauses: Iterable[str] = (),
        paths: Iterable[str] = (),
        adds_english: bool = False,
        spells: bool = False,
    ) -> None:
        self.dictionary, self.adds_english, self.spells = dictionary, adds_english, spells
        self._copied: set[str] = set()
        self.pauses = frozenset(map(folded, pauses))
        self.paths = tuple(paths)
        self._by_folded: dict[str, str] = {}
        for word in dictionary:
            key = folded(word)
            if key not in self._by_folded or word.islower():
                self._by_folded[key] = word
        for key, word in list(self._by_folded.items()):
            if len(key) > 2 and key[0] == key[-1] == "'":  # perhaps HTK's quotes
                self._by_folded.setdefault(key[1:-1], word)
        self.longest = max(map(len, self._by_folded), default=0)

    def find(self, word: str) -> str | None:
        """The word's entry: in the same case, else in lower case, else in any."""
        composed = unicodedata.normalize("NFC", word)
        plain = composed.translate(PLAIN_MARKS)
        for spelling in (composed, plain, plain.lower()):
            if spelling in self.dictionary and spelling not in self._copied:
                return spelling
        # The second is for Turkish, where I is the capital of a dotless letter.
        key = folded(word)
        entry = self._by_folded.get(key) or self._by_folded.get(folded(word.replace("I", "\u0131")))
        if entry or not self.adds_english:
            return entry
        if key not in self._copied and (variants := english_entry(key)):
            self.dictionary[key] = variants
            self._copied.add(key)
        return key if key in self._copied else None

    def extended(self, entries: Dictionary) -> Lexicon:
        dictionary = self.dictionary | entries
        return Lexicon(dictionary, self.pauses, self.paths, self.adds_english, self.spells)

    @cached_property
    def is_english(self) -> bool:
        """By the commonest words. A large dictionary of any language has borrowed a few."""
        n_common = sum(word in self._by_folded for word in COMMONEST_WORDS)
        return self.adds_english or n_common > (0.8 * len(COMMONEST_WORDS) if self.is_large else 1)

    @property
    def is_large(self) -> bool:
        return len(self.dictionary) > LARGE_DICTIONARY


def read_lexicon(
    paths: Iterable[PathLike], adds_english: bool = False, spells: bool = False
) -> Lexicon:
    """A word has the pronunciations of all the files, each once, in the order read."""
    names = [os.fspath(path) for path in paths]
    dictionary: Dictionary = {}
    pauses = []
    earlier = set(PHONES if adds_english else ())
    for name in names:
        n_entries = 0
        entries = list(_entries(name))
        if _is_unseparated(entries):
            raise InputError(f"{name}: {UNSEPARATED}")
        for word, pronunciation in entries:
            if not pronunciation.phones:
                pauses.append(word)
                continue
            n_entries += 1
            variants = dictionary.setdefault(word, [])
            for index, other in enumerate(variants):
                if other.phones == pronunciation.phones:
                    variants[index] = max(other, pronunciation, key=lambda p: p.probability)
                    break
            else:
                variants.append(pronunciation)
        if not n_entries:
            raise InputError(f"{name}: no pronunciations; each line is a word and then its phones")
        _check_phones(name, entries, earlier)
    return Lexicon(dictionary, pauses, names, adds_english, spells)


def _check_phones(path: str, entries: list[tuple[str, Pronunciation]], earlier: set[str]) -> None:
    """Warn of what looks like a slip, or another alphabet. It adds these phones to `earlier`."""
    counts = Counter(chain.from_iterable(said.phones for _, said in entries))
    plain = {phone.rstrip("012") for phone in counts} - {"spn"}
    if len(earlier) >= FEWEST_PHONES and len(new := sorted(plain - earlier)) > len(plain) / 2:
        warn(
            f"{path}: most of its phones are not in the other dictionaries ({listing(new)}); "
            "write all of them in one alphabet"
        )
    earlier |= plain
    if len(entries) < FEWEST_TO_SHOW_SLIPS:
        return
    usual = {phone.lower() for phone, count in counts.items() if count > len(entries) / 50}
    slips = {
        phone
        for phone, count in counts.items()
        if count == 1 and phone.isascii() and len(phone) > 1
        if phone.lower() in usual
        or any(
            phone[:cut].lower() in usual and phone[cut:].lower() in usual and len(phone) > 3
            for cut in range(1, len(phone))
        )
    }
    if slips:
        places = (f"{x} in {word}" for word, said in entries for x in said.phones if x in slips)
        warn(f"{path}: these phones come only once, and look mistyped: {listing(places)}")


def _is_unseparated(entries: list[tuple[str, Pronunciation]]) -> bool:
    """Whether most words have one long phone of their own, and not as whole-word models do."""
    # Phonetic brackets read as HTK's output symbol, with no phones after it.
    spellings = [(word, said.phones or (said.output or "",)) for word, said in entries]
    lone = [(word, phones[0]) for word, phones in spellings if len(phones) == 1]
    if len(lone) <= 0.9 * len(entries):
        return False
    long = {phone for word, phone in lone if len(phone) > 2 and folded(word) not in folded(phone)}
    if len(long) < max(len(entries) / 2, FEWEST_TO_JUDGE):
        return False
    n_phonetic = sum(bool(IPA_LETTER.search(phone)) for phone in long)
    return len(long) > MOST_WHOLE_WORD_MODELS or n_phonetic > len(long) / 2


def _entries(path: str) -> Iterator[tuple[str, Pronunciation]]:
    text = read_text(path)
    check_not_rtf(text, path)
    if text.lstrip().startswith((MLF_HEADER, "File type =")):
        raise InputError(f"{path}: this is a file of labels, not a dictionary")
    one_is_phone = " 1" in text and bool(ONE_AS_PHONE.search(text))
    for number, line in enumerate(text.split("\n"), 1):
        line = line.replace("\ufeff", "")  # files joined with cat keep their marks
        if not (line := (COMMENT.sub("", line) if "#" in line or ";" in line else line).strip()):
            continue
        try:
            word, fields = _word_and_fields(line)
            yield word, _pronunciation(fields, one_is_phone)
        except ValueError as cause:
            raise InputError(f"{path}, line {number}: {cause}: {line[:80]}") from None


def _word_and_fields(line: str) -> tuple[str, list[str]]:
    if quoted := QUOTED_WORD.match(line):
        word, fields = _unescaped(quoted[1]), line[quoted.end() :].split()
    else:
        word, *fields = line.split()
        head, tab, rest = line.partition("\t")
        if "\t" in rest and FURTHER_COLUMN.search(rest) and fields[-1] not in PAUSE_PHONES:
            raise ValueError("a column follows the phones; remove it, or start it with #")
        if tab and " " in rest and " " in head.strip() and not re.search(r" [\[\d ]", head):
            word, fields = head.strip(), rest.split()  # a phrase
        elif re.search(r"[^\W\d][,;|]\"?\w", word) and not tab:
            raise ValueError("part the word from its phones with blanks or a tab")
        if "\\" in word:
            word = _unescaped(word)
    if "\\" in line:
        fields = [_unescaped(field) if OCTAL.search(field) else field for field in fields]
    if len(fields) > 1 and fields[0][0] == fields[-1][-1] == '"':  # a spreadsheet's cell
        fields = " ".join(fields)[1:-1].split()
    word = VARIANT.sub("", word) if word.endswith(")") else word
    return unicodedata.normalize("NFC", word), fields


def _unescaped(token: str) -> str:
    """HTK's escapes are bytes, of UTF-8 or of Latin-1."""
    name = unquote(token)
    return encode(name).decode("latin-1") if UNDECODED.search(name) else name


def _pronunciation(fields: list[str], one_is_phone: bool) -> Pronunciation:
    if not fields:
        raise ValueError("a word with no phones; write them after it, parted by blanks")
    if SLASHED.fullmatch(fields[0]) and (len(fields) == 1 or fields[0].endswith(",")):
        raise ValueError(UNSEPARATED)
    joined = " ".join(fields)
    if ("," in joined or joined[0] in "([") and LISTED.search(joined):
        raise ValueError("write the phones without commas, quotes or brackets, as in: cat k a t")
    if len(fields) > 1 and ENCLOSED.fullmatch(joined):
        fields = joined[1:-1].split()
    output = None
    numbers: list[float] = []
    while fields and not (field := fields[0])[0].isalpha():
        if output is None and field[0] == "[" and field[-1] == "]":
            output = field[1:-1]
        elif DECIMAL_COMMA.fullmatch(field):
            raise ValueError("write the probability with a decimal point")
        elif len(numbers) < MOST_NUMBER_COLUMNS and _is_number_column(fields, one_is_phone):
            numbers.append(float(field))
        else:
            break
        del fields[0]
    if numbers and not 0 < numbers[0] <= 1:
        raise ValueError("a probability must be above 0 and at most 1")
    if not fields and output is None:
        raise ValueError("a word with no phones; write them after its probability")
    while fields and fields[-1] in PAUSE_PHONES:
        fields.pop()
    return Pronunciation(tuple(fields), output, numbers[0] if numbers else 1.0)


def _is_number_column(fields: list[str], one_is_phone: bool) -> bool:
    if not fields[0].isdecimal():
        return bool(NUMBER.fullmatch(fields[0]))
    return len(fields) > 1 and fields[0] in ("0", "1") and not one_is_phone
