"""Finding a dictionary's words in text as people write it."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import groupby

from pyhmmk.corpus.speech.lexicon import APOSTROPHES, HYPHENS, INVISIBLE, Lexicon, folded
from pyhmmk.corpus.speech.notes import split_notes
from pyhmmk.corpus.speech.records import Token

SPOKEN_SIGNS = "&%@+\xb0\xa7"
# Thai, Lao, Myanmar, Khmer, kana and Han are written without blanks.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff"
    "\uf900-\ufaff\uff66-\uff9f\U00020000-\U000323af"
)
HAS_UNSPACED = re.compile(f"[{UNSPACED}]")
UNIT = re.compile(f"[{UNSPACED}]|[^{UNSPACED}]+")
APOSTROPHE = re.compile(f"[{APOSTROPHES}]")
HYPHEN = re.compile(f"[{HYPHENS}_\u2013]")
INNER_DOT = re.compile(r"(?<!\d)\.|\.(?!\d)")
JOINERS = APOSTROPHES + HYPHENS + "._\xb7\u05f3\u05f4"
LENGTH_MARK = re.compile(r"(?<!\d)[:\u02d0]+")
INNER_COLON = re.compile(r"(?<![\d:]):+|:+(?![\d:])")
BROKEN_OFF = re.compile(f"[{HYPHENS}](?![{HYPHENS}])")  # two are a dash
SIGN_OF_NUMBER, NUMBER = (
    re.compile(r"[-\u2212#]|[-\u2212]?\."),
    re.compile(r"[0-9][0-9.,]*[%\xb0]?"),
)
MOST_CLITICS = 4


def tokens(text: str, lexicon: Lexicon) -> list[Token]:
    """The words in order, without punctuation, and without the dictionary's names for pauses."""
    found: list[Token] = []
    in_quotes = False
    for index, part in enumerate(split_notes(text, lexicon)):
        if index % 2:
            found.append(Token(part, lexicon.find(part)))
            continue
        for chunk in part.replace("\u200b", " ").split():
            if _is_whole(chunk, lexicon):
                found.append(Token(chunk, lexicon.find(chunk)))
                continue
            for before, word, after in _words(chunk):
                opens = any(mark in APOSTROPHES for mark in before)
                closes = any(mark in APOSTROPHES for mark in after)
                parts = _with_marks(before, word, after, opens or in_quotes, lexicon)
                in_quotes |= opens and parts[0].text[0] not in APOSTROPHES
                in_quotes &= not closes
                found += parts
    return [token for token in found if token.key or folded(token.text) not in lexicon.pauses]


def _is_whole(chunk: str, lexicon: Lexicon) -> bool:
    """Whether it needs no cutting. Transliterations and names such as !ENTER hold punctuation."""
    if chunk[-1] in "." + APOSTROPHES or chunk[0] in APOSTROPHES or not any(map(_is_letter, chunk)):
        return False
    return lexicon.find(chunk) is not None or folded(chunk) in lexicon.pauses


@cache
def _is_letter(character: str) -> bool:
    kind = unicodedata.category(character)
    is_spoken = kind[0] in "LMN" or kind == "Sc" or character in SPOKEN_SIGNS
    return is_spoken and character not in APOSTROPHES and not "\ufe00" <= character <= "\ufe0f"


def _words(chunk: str) -> Iterator[tuple[str, str, str]]:
    """Each word with the punctuation before and after it. One joining mark doesn't end a word."""
    runs = ["".join(run) for _, run in groupby(chunk, _is_letter)]
    if not _is_letter(chunk[0]):
        before, *runs = runs
    else:
        before = ""
    word: list[str] = []
    for index in range(0, len(runs), 2):
        letters, marks, following = (*runs[index : index + 3], "", "")[:3]
        visible = marks.strip(INVISIBLE)
        in_number = letters[-1].isdigit() and following[:1].isdigit() and visible in ",:/\u2013"
        is_length = set(marks) == {":"} and not letters[-1].isdigit() and following[:1].isalpha()
        if is_length or (following and len(visible) <= 1 and (visible in JOINERS or in_number)):
            word += [letters, marks]
        else:
            yield before, "".join([*word, letters]), marks
            before, word = marks, []


def _with_marks(before: str, word: str, after: str, quoted: bool, lexicon: Lexicon) -> list[Token]:
    """An apostrophe, dot or hyphen beside a word belongs to it where the dictionary says so."""
    head = before[-1:] if before[-1:] in APOSTROPHES else ""
    tail = after[:1] if after[:1] in APOSTROPHES else ""
    if head and any(mark in APOSTROPHES for mark in after):
        spellings = [head + word + tail] * bool(tail) + [word, head + word, word + tail]
    elif quoted and tail:
        spellings = [word, word + tail]
    else:
        spellings = [head + word + tail, word]
    if after[:1] == ".":  # most often a full stop, unless the word has others
        spellings.insert(0 if "." in word else len(spellings), word + ".")
    elif BROKEN_OFF.match(after) and word[-1].isalpha() and not HAS_UNSPACED.search(word):
        *whole, last = [Token(word, None)] if lexicon.find(word + "-") else _parts(word, lexicon)
        return [*whole, Token(last.text + after[0], lexicon.find(last.text + "-"))]
    for spelling in spellings:
        if key := lexicon.find(spelling):
            return [Token(word + tail if tail and not quoted else spelling, key)]
    if SIGN_OF_NUMBER.fullmatch(before) and NUMBER.fullmatch(word):
        return [Token(before + word, None)]
    return _parts(word, lexicon)


def _parts(word: str, lexicon: Lexicon) -> list[Token]:
    """The word whole if it is known, or if none of its parts is."""
    if (key := lexicon.find(word)) or folded(word) in lexicon.pauses:
        return [Token(word, key)]
    if key := lexicon.find(LENGTH_MARK.sub("", word)):
        return [Token(word, key)]
    if HYPHEN.search(word):
        if key := lexicon.find(HYPHEN.sub("", word)):
            return [Token(word, key)]
        parts = [token for part in HYPHEN.split(word) for token in _parts(part, lexicon)]
    elif INNER_DOT.search(word):
        parts = []
        for part in INNER_DOT.split(word):
            key = lexicon.find(part + ".") if len(part) == 1 else None  # the letter's name
            parts += [Token(part, key)] if key else _parts(part, lexicon)
    elif INNER_COLON.search(word):
        parts = [token for part in INNER_COLON.split(word) for token in _parts(part, lexicon)]
    elif HAS_UNSPACED.search(word):
        parts = _longest_matches(word, lexicon)
    else:
        parts = _clitics(word, lexicon) if len(APOSTROPHE.findall(word)) <= MOST_CLITICS else []
    return parts if any(part.key for part in parts) else [Token(word, None)]


def _clitics(word: str, lexicon: Lexicon) -> list[Token]:
    """Known parts, each apostrophe going with one of them: l' + homme, dog + 's. Else nothing."""
    if key := lexicon.find(word):
        return [Token(word, key)]
    if folded(word).endswith("'s") and not _has_clitic_s(lexicon):
        return []
    cuts = {cut for mark in APOSTROPHE.finditer(word) for cut in mark.span()}
    for cut in sorted(cuts - {0, len(word)}, reverse=True):
        if (key := lexicon.find(word[:cut])) and (rest := _clitics(word[cut:], lexicon)):
            return [Token(word[:cut], key), *rest]
    return []


def _has_clitic_s(lexicon: Lexicon) -> bool:
    """In English its sound depends on the word, and CMUdict's entry is the letter's name."""
    key = None if lexicon.is_english else lexicon.find("'s")
    return key is not None and len(lexicon.dictionary[key][0].phones) == 1


def _longest_matches(text: str, lexicon: Lexicon) -> list[Token]:
    """A combining mark stays with its letter, and a run in another script stays whole."""
    units: list[str] = []
    for unit in UNIT.findall(text):
        if units and unicodedata.category(unit[0])[0] == "M":
            units[-1] += unit
        else:
            units.append(unit)
    matches: list[Token] = []
    start = 0
    while start < len(units):
        for end in range(min(start + max(lexicon.longest, 1), len(units)), start, -1):
            if key := lexicon.find(word := "".join(units[start:end])):
                break
        if any(map(_is_letter, word)):
            matches.append(Token(word, key))
        start = end
    found: list[Token] = []
    for is_unknown, run in groupby(matches, lambda token: token.key is None):
        words = list(run)
        found += [Token("".join(token.text for token in words), None)] if is_unknown else words
    return found
