"""Reading one transcript, in whichever format it is."""

from __future__ import annotations

import re
from functools import partial

from pyhmmk.corpus.speech.lexicon import PAUSE_PHONES, Lexicon, check_not_rtf
from pyhmmk.corpus.speech.notes import without_headings
from pyhmmk.corpus.speech.records import Passage, Token
from pyhmmk.corpus.speech.tokens import tokens
from pyhmmk.corpus.speech.turns import from_subtitles, from_tiers
from pyhmmk.errors import InputError
from pyhmmk.files.reading import plain_suffix
from pyhmmk.files.text import read_text
from pyhmmk.formats.labels import at_level, parse_labels
from pyhmmk.formats.praat.textgrid import read_textgrid
from pyhmmk.formats.transcripts.columns import read_columns
from pyhmmk.formats.transcripts.elan import read_elan
from pyhmmk.formats.transcripts.subtitles import has_cues, parse_subtitles

SUBTITLES = (".vtt", ".srt")
TRANSCRIPTS = (".txt", ".lab", ".textgrid", ".eaf", *SUBTITLES)  # in order of preference
TIMED_LINE = re.compile(r"(\d+(?:\.\d+)?)\s+(\d+(?:\.\d+)?)(?:\s+(.*))?")
PAUSE_LABELS = PAUSE_PHONES | {"pau", "<eps>", "<sil>", "SENT-START", "SENT-END"}


def read_passages(path: str, lexicon: Lexicon) -> list[Passage]:
    if not (passages := [passage for passage in _passages(path, lexicon) if passage.tokens]):
        raise InputError(f"{path}: the transcript is empty: it has no words")
    if len({passage.tier for passage in passages}) == 1:
        return [passage._replace(tier="") for passage in passages]
    return passages


def _passages(path: str, lexicon: Lexicon) -> list[Passage]:
    spoken = partial(_spoken, lexicon=lexicon)
    if (suffix := plain_suffix(path)) in (".textgrid", ".eaf"):
        return from_tiers(read_elan(path) if suffix == ".eaf" else read_textgrid(path), spoken)
    check_not_rtf(text := read_text(path), path)
    if suffix in SUBTITLES or has_cues(text):
        return from_subtitles(parse_subtitles(text, path), spoken)
    if (labels := _timed_labels(text, path)) is not None:
        return [Passage([token for label in labels for token in spoken(label)])]
    if (tiers := read_columns(path, text)) is not None:
        return from_tiers(tiers, spoken)
    return [Passage(tokens(without_headings(text), lexicon))]


def _spoken(label: str, lexicon: Lexicon) -> list[Token]:
    is_pause = label in PAUSE_LABELS and label not in lexicon.dictionary
    return [] if is_pause else tokens(label, lexicon)


def _timed_labels(text: str, path: str) -> list[str] | None:
    """What follows the two times on each line, or None if this is plain text."""
    lines = [line for raw in text.split("\n") if (line := raw.strip())]
    rows = [row for line in lines if (row := TIMED_LINE.fullmatch(line))]
    if not rows or len(rows) < len(lines) or any(float(row[1]) > float(row[2]) for row in rows):
        return None
    start, end = float(rows[0][1]), float(rows[-1][2])
    in_seconds = "." in rows[-1][2]
    if not in_seconds and end < (1000 if start == 0 else 100_000):  # spoken digits, or years
        return None
    if in_seconds or plain_suffix(path) != ".lab":
        return [row[3] or "" for row in rows]
    labels = parse_labels(text.split("\n"), path)[0]
    depths = {len(label.higher) for label in labels}
    if min(depths) > 0 and all(label.score is None for label in labels):  # phrases, not levels
        return [" ".join([label.name, *(word.name for word in label.higher)]) for label in labels]
    return [label.name for label in at_level(labels, max(depths) + 1)]
