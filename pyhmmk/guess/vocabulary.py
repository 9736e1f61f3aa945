"""Pronunciations for all the words of a corpus: looked up, derived, guessed or spelt."""

from __future__ import annotations

import re
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from pyhmmk.corpus.speech.derived import MOST_VARIANTS, Deriver, Phones, spelling
from pyhmmk.corpus.speech.english import COMMONEST_WORDS, english_entry
from pyhmmk.corpus.speech.lexicon import Lexicon, folded
from pyhmmk.corpus.speech.notes import is_bracketed
from pyhmmk.corpus.speech.numerals import MONTHS, day_readings, readings
from pyhmmk.corpus.speech.records import Item, Token, tokens_of
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.files.writing import PathLike, write_bytes
from pyhmmk.model.dictionary import Dictionary, Pronunciation

if TYPE_CHECKING:
    from pyhmmk.guess.guesser import Guesser

MOST_JUDGED_WORDS = 5000
FEWEST_STRANGE_WORDS, MOST_STRANGE_SHARE, LEAST_COMMON_SHARE = 3, 0.25, 0.04
ENGLISH_ENDING = re.compile("(?:'s|ed|ing|ly)$")
CORRECTION = re.compile(r"\+[^\W\d_].*")


def check_english(items: list[Item], lexicon: Lexicon) -> None:
    """Refuse text that is plainly in another language. It comes before `completed`."""
    if strange := _foreign_words(items, lexicon):
        raise InputError(
            f"the transcripts do not seem to be English ({listing(strange)}); name a dictionary "
            "of their language, or give --letters to align without one"
        )


def completed(
    items: list[Item], lexicon: Lexicon, guesses: bool = True
) -> tuple[list[Item], Lexicon, Dictionary]:
    """With keys and entries for the unknown words that can have any; and the guessed entries."""
    if not (unknown := {token.text for token in tokens_of(items) if token.key is None}):
        return items, lexicon, {}
    words = _NewWords(lexicon, _is_english(items, lexicon), unknown if guesses else None)
    items = [
        item._replace(passages=[x._replace(tokens=words.keyed(x.tokens)) for x in item.passages])
        for item in items
    ]
    return items, lexicon.extended(_as_entries(words.entries)), _as_entries(words.guessed)


def warn_of_guesses(guessed: Dictionary) -> None:
    if guessed:
        warn(f"guessed the phones of {len(guessed)} words: {listing(guessed)}")


def write_guesses(path: PathLike, entries: Dictionary) -> None:
    write_bytes(path, guesses_text(entries))


def guesses_text(entries: Dictionary) -> bytes:
    """As a dictionary, to be corrected and named in the next run."""
    lines = (
        f"{word}\t{' '.join(said.phones)}\n" for word in sorted(entries) for said in entries[word]
    )
    return "".join(lines).encode()


class _NewWords:
    """Collects the entries that it makes. `wanted` are the words to guess, or None for none."""

    def __init__(self, lexicon: Lexicon, is_english: bool, wanted: set[str] | None) -> None:
        self.lexicon, self.wanted = lexicon, wanted
        self.deriver = Deriver(lexicon, is_english, self._guess)
        self.entries: dict[str, list[Phones]] = {}
        self.guessed: dict[str, list[Phones]] = {}
        self._variants: dict[str, list[Phones]] = {}

    def keyed(self, tokens: list[Token]) -> list[Token]:
        found, texts, at = [], [token.text for token in tokens], 0
        while at < len(tokens):
            token, before, after = tokens[at], texts[max(at - 1, 0) : at], texts[at + 1 : at + 2]
            at += 1
            text, following = token.text, "".join(after)
            is_broken_off = folded(text).endswith("-")
            if is_broken_off and folded(following).startswith("+" + folded(text)[0]):
                at += 1  # the word that was meant, and not said
            if token.key or is_bracketed(text):
                found.append(token)
                continue
            if is_broken_off:
                said = self._false_start(text[:-1], following.lstrip("+"))
            elif following and (said := self._numeral(f"{text} {following}")):  # $5 million
                text, at = f"{text} {following}", at + 1
            else:
                text = text[1:] if CORRECTION.fullmatch(text) else text
                said = self._word(text)
                if self.deriver.is_english and MONTHS & set(map(folded, before + after)):
                    said = said + self.deriver.spoken(day_readings(text))
            found.append(Token(text, self.lexicon.find(text) or self._entered(text, said)))
        return found

    def _entered(self, text: str, said: list[Phones]) -> str | None:
        """A word that comes again may gain variants from its new neighbours."""
        if not said:
            return None
        key = folded(text).replace(" ", "_")
        self.entries[key] = list(dict.fromkeys(self.entries.get(key, []) + said))[:MOST_VARIANTS]
        return key

    def _numeral(self, text: str) -> list[Phones]:
        is_possible = self.deriver.is_english and not text[0].isalpha()
        return self.deriver.spoken(readings(text)) if is_possible else []

    def _word(self, text: str) -> list[Phones]:
        if text not in self._variants:
            self._variants[text] = self.deriver.variants(text)
        return self._variants[text]

    def _false_start(self, start: str, following: str) -> list[Phones]:
        """The opening of the next word if it is spelt so, a word of its own, or a guess."""
        said = []
        if len(following) > len(start) and folded(following).startswith(folded(start)):
            for phones in self._word(following)[:2]:
                size = len(phones) * len(start) / len(following)
                said += [phones[: max(round(size + more), 1)] for more in (0, -0.5, 0.5)]
        if self.lexicon.spells:
            return self._guess(start)
        known = self.deriver.known(start)
        is_named = self.deriver.is_english and not re.search("(?i)[aeiouy]", start)  # th-, s-
        if not said and (is_named or not known) and self.guesser and self.guesser.can_read(start):
            for ending in ("at", "ink") if is_named else ("",):
                said += filter(None, self.guesser.guess([start], ending))
        return said if said and is_named else said + known

    def _guess(self, word: str) -> list[Phones]:
        if self.lexicon.spells:
            return list(filter(None, [spelling(word)]))
        if not (self.guesser and self.guesser.can_read(word)):
            return []
        guesses = filter(None, self.guesser.guess([word]) + self.deriver.initials(word))
        if said := list(dict.fromkeys(chain(self.guessed.get(word.lower(), []), guesses))):
            self.guessed[word.lower()] = said
        return said

    @cached_property
    def guesser(self) -> Guesser | None:
        from pyhmmk.guess.sources import guesser_for  # most runs of a few recordings need none

        return guesser_for(self.lexicon, self.wanted) if self.wanted else None


def _as_entries(variants: dict[str, list[Phones]]) -> Dictionary:
    return {word: list(map(Pronunciation, said)) for word, said in variants.items()}


def _is_english(items: list[Item], lexicon: Lexicon) -> bool:
    """A small dictionary, such as one of digits, may not show its language; the text then does."""
    if lexicon.adds_english or lexicon.is_large:
        return lexicon.is_english
    return not (lexicon.spells or _foreign_words(items, None))


def _foreign_words(items: list[Item], lexicon: Lexicon | None) -> list[str]:
    """Those in neither English nor the lexicon, if they show that the text is not English.

    CMUdict has many foreign words, and lacks many names, so the commonest words count too.
    """
    texts = [token.text for token in tokens_of(items)]
    step = len(texts) // MOST_JUDGED_WORDS + 1
    sample = (folded(text).lstrip("+") for text in texts[::step])
    words = [x for x in sample if not (is_bracketed(x) or re.search(r"\d|-$", x)) and spelling(x)]
    strange = [
        word
        for word in words
        if not (english_entry(word) or english_entry(ENGLISH_ENDING.sub("", word)))
        and not (lexicon and lexicon.find(word))
    ]
    n_common = sum(word in COMMONEST_WORDS for word in words)
    n_unreadable = sum(not re.search("[a-z]", word) for word in strange)
    is_foreign = n_unreadable > len(words) / 2 or (
        len(set(strange)) >= FEWEST_STRANGE_WORDS
        and len(strange) > MOST_STRANGE_SHARE * len(words) + 1
        and n_common < LEAST_COMMON_SHARE * len(words)
    )
    return list(dict.fromkeys(strange)) if is_foreign else []
