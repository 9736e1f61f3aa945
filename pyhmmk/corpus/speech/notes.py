# ruff: noqa: SIM905
"""Telling a transcriber's notes from what was said."""

from __future__ import annotations

import re

from pyhmmk.corpus.speech.lexicon import Lexicon

BRACKETED = re.compile(
    r"\[[^\[\]\n]{1,80}\]|<[^<>\n]{1,80}>|\{[^{}\n]{1,80}\}"
    r"|\(\([^()\n]{0,80}\)\)|(?<!\w)\([^()\n]{1,80}\)|\*[^\W\d_][^*\n]{0,30}(?<=\w)\*"
)
CLOCK = r"[0-9]{1,3}(?::[0-9]{2}){1,2}(?:[.,][0-9]+)?"
STAMP = rf"{CLOCK}(?: ?(?:-+>?|\u2013) ?{CLOCK})?"
TIMING = re.compile(rf"[(\[<{{]+ ?(?:[0-9]?\.[0-9]|{STAMP}) ?s?[)\]>}}]+")
NAME = r"(?![a-z])[^\W\d_][\w.'-]{0,30}(?: (?![a-z])[\w.'-]{1,30}){0,2}"
# A time that opens a line, or follows a name on a line of its own.
BARE_STAMP = re.compile(rf"^(?:{NAME}[ \t]+(?={STAMP}$))?({STAMP})(?!\S)[ \t]*", re.MULTILINE)
LABEL = re.compile(rf"(?:{TIMING.pattern}\s*)?({NAME})(?: {TIMING.pattern})?:(?!\S)")
# Past tenses are left out, as a story's: (he laughed).
NOTE_WORD = re.compile(
    r"""(?:laugh|cough|sigh|sniff|snort|gasp|groan|grunt|yawn|whisper|mutter|hiccup|swallow|click
    |smack|cheer|shout|scream|cry|sing|interrupt|ring|beep|bark|knock|overlap|clear|nod)(?:s|ing)?
    |(?:chuckl|giggl|sneez|sniffl|mumbl|whistl|inhal|exhal|breath|paus|nois)(?:e|es|ing)
    |(?:clap|sob|hum|nod|overlap)(?:s|[pbmd]ing)?|cries|laughter|applause|breath|silence|music
    |inaudible|unintelligible|unclear|indistinct|indiscernible|incomprehensible|crosstalk|static
    |interruption|background|redacted|sic|sp|ph|phonetic|x{2,}""",
    re.VERBOSE,
)
# A note has no subject and no grammar to speak of, unlike a clause.
CLAUSE_WORDS = frozenset("i you we a an no not was were is are had for to with as if".split())
MOST_NOTE_WORDS = 4


def split_notes(text: str, lexicon: Lexicon) -> list[str]:
    """Speech and notes by turns, speech first. A timed pause, such as (0.5), is neither."""
    parts, start = [""], 0
    for found in BRACKETED.finditer(text):
        is_timing = bool(TIMING.fullmatch(found[0]))
        if is_timing or _is_note(found[0], lexicon):
            parts[-1] += text[start : found.start()] + " "
            parts += [] if is_timing else [found[0], ""]
            start = found.end()
    parts[-1] += text[start:]
    return parts


def without_headings(text: str) -> str:
    """A plain transcript, less the time stamps and speakers' names that open its turns."""
    text = "\n".join(line.strip() for line in text.split("\n"))
    stamps = BARE_STAMP.findall(text)
    if stamps and re.match("0+:", stamps[0]):  # as no time of day is said
        text = BARE_STAMP.sub("", text)
    for gap in ("\n", "\n\n"):
        turns = [turn for part in text.split(gap) if (turn := part.strip())]
        labels = list(map(LABEL.match, turns))
        names = [label[1] for label in labels if label]
        # In a list of words with length marks, or of headwords, none comes again.
        if len(names) > max(len(turns) / 2, len(set(names))):
            pairs = zip(turns, labels, strict=True)
            return gap.join(turn[label.end() :] if label else turn for turn, label in pairs)
    return text


def is_bracketed(word: str) -> bool:
    return bool(BRACKETED.fullmatch(word))


def _is_note(text: str, lexicon: Lexicon) -> bool:
    if text[0] not in "(*" or lexicon.find(text):
        return True
    words = re.findall(r"[^\s(),.:;!?*-]+", text.lower())
    if not words:  # FAVE's (( )) and (?) stand for speech that could not be made out
        return text.startswith("((") or "?" in text
    if len(words) > MOST_NOTE_WORDS or CLAUSE_WORDS.intersection(words):
        return False
    if any(map(NOTE_WORD.fullmatch, words)):
        return True
    # We know no other language's words for notes. A word taken for one only loses its phones.
    is_lone = len(words) == 1 and text[0] == "(" and not any(map(str.isdigit, text))
    return is_lone and not lexicon.is_english and not (text[1] == "(" and lexicon.find(words[0]))
