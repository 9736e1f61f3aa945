"""Reading one transcript: plain text, timed labels or a TextGrid."""

from __future__ import annotations

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from pyhmmk.corpus.speech.lexicon import PAUSE_PHONES, Lexicon, check_not_rtf
from pyhmmk.corpus.speech.records import Passage, Token
from pyhmmk.corpus.speech.tokens import tokens
from pyhmmk.errors import InputError
from pyhmmk.files.reading import plain_suffix
from pyhmmk.files.text import read_text
from pyhmmk.formats.labels import at_level, parse_labels
from pyhmmk.formats.praat.textgrid import Span, Tier, read_textgrid

TIMED_LINE = re.compile(r"(\d+(?:\.\d+)?)\s+(\d+(?:\.\d+)?)(?:\s+(.*))?")
ALIGNED_TIER = re.compile(r"(?:(.*) - )?(word|phone)s?", re.IGNORECASE)
PAUSE_LABELS = PAUSE_PHONES | {"pau", "<eps>", "<sil>", "SENT-START", "SENT-END"}
LONG_GAP = 1.0  # seconds without words that end a speaker's stretch
MARGIN = 0.2  # seconds around a stretch, into which its words may move


def read_passages(path: str, lexicon: Lexicon) -> list[Passage]:
    if plain_suffix(path) == ".textgrid":
        passages = _from_tiers(read_textgrid(path), lexicon)
    else:
        text = read_text(path)
        check_not_rtf(text, path)
        labels = _timed_labels(text, path)
        passages = [Passage(tokens(text, lexicon) if labels is None else _spoken(labels, lexicon))]
    if not (passages := [passage for passage in passages if passage.tokens]):
        raise InputError(f"{path}: the transcript is empty: it has no words")
    if len({passage.tier for passage in passages}) == 1:
        return [passage._replace(tier="") for passage in passages]
    return passages


def read_listed(paths: list[str], lexicon: Lexicon) -> dict[str, list[Token]]:
    """The words by name, from files in which each line is a recording's name and its words."""
    rows = (line.split() for path in paths for line in read_text(path).split("\n"))
    return {name: tokens(" ".join(words), lexicon) for name, *words in filter(None, rows)}


def _spoken(labels: list[str], lexicon: Lexicon) -> list[Token]:
    spoken = (label for label in labels if label not in PAUSE_LABELS or label in lexicon.dictionary)
    return [token for label in spoken for token in tokens(label, lexicon)]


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


def _stretches(
    speaker: str, spans: list[Span], others: list[Span], lexicon: Lexicon
) -> Iterator[Passage]:
    """A speaker's runs of words, parted at long gaps and where others speak between them."""
    spoken = [span for span in spans if _spoken([span.text], lexicon)]
    others = [span for span in others if _spoken([span.text], lexicon)]
    starts = [*sorted(span.start for span in others), math.inf]
    ends = [0.0, *sorted(span.end for span in others)]
    middles = sorted((span.start + span.end) / 2 for span in others)
    runs: list[list[Span]] = []
    for span in spoken:
        reached = runs[-1][-1].end if runs else -math.inf
        is_new_turn = bisect_left(middles, span.start) > bisect_right(middles, reached)
        if is_new_turn or span.start - reached > LONG_GAP:
            runs.append([])
        runs[-1].append(span)
    for index, run in enumerate(runs):
        first, last = max(run[0].start, 0.0), max(run[-1].end, 0.0)
        # A margin stops at others' words, and halfway to the speaker's next stretch.
        start = max(first - MARGIN, ends[bisect_right(ends, first, 1) - 1])
        end = min(last + MARGIN, starts[bisect_left(starts, last)])
        if index:
            start = max(start, (runs[index - 1][-1].end + first) / 2)
        if index + 1 < len(runs):
            end = min(end, (last + runs[index + 1][0].start) / 2)
        yield Passage(_spoken([span.text for span in run], lexicon), start, end, speaker)


def _from_tiers(tiers: list[Tier], lexicon: Lexicon) -> list[Passage]:
    """The words of an earlier alignment, if there are any; else each interval of each tier."""
    named = [(ALIGNED_TIER.fullmatch(tier.name.strip()), tier) for tier in tiers if tier.spans]
    aligned = [(kind[1] or "", tier) for kind, tier in named if kind and kind[2].lower() == "word"]
    passages: list[Passage] = []
    taken: set[str] = set()
    for name, tier in aligned or [(tier.name, tier) for kind, tier in named if not kind]:
        speaker, number = name, 1
        while speaker in taken:  # Praat lets tiers share a name
            speaker = f"{name} {(number := number + 1)}"
        taken.add(speaker)
        if aligned and (name or len(aligned) > 1):
            others = [span for _, other in aligned if other is not tier for span in other.spans]
            passages += _stretches(speaker, tier.spans, others, lexicon)
        elif aligned:
            words = _spoken([span.text for span in tier.spans], lexicon)
            passages.append(Passage(words, tier=speaker))
        else:
            passages += [
                Passage(_spoken([text], lexicon), max(start, 0.0), max(end, 0.0), speaker)
                for start, end, text in tier.spans
            ]
    return passages
