"""The speech in SubRip (.srt) and WebVTT subtitles."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from pyhmmk.errors import InputError
from pyhmmk.formats.praat.textgrid import Tier
from pyhmmk.formats.transcripts.times import TIME, by_speaker, checked_span, seconds

# Word processors turn the arrow's hyphens into a dash.
ARROW = r"(?:-{1,2}|[\u2013\u2014])>|\u2192"
TIMING = re.compile(rf"((?=\d+:){TIME})\s*(?:{ARROW})\s*({TIME})(?:\s.*)?")
DAMAGED_TIMING = re.compile(r"\d+:\d\d.*-->|.*-->\s*\d+:\d\d")
ASIDE = re.compile(r"NOTE(\s.*)?|STYLE|REGION")
VOICE = re.compile(r"<v(?:\.[^\s<>]*)?\s([^<>]*)>")
MARKUP = re.compile(
    r"<rt\b[^<>]*>[^<]*|</?(?:[biucv]|font|lang|ruby|rt|span)(?:[\s.][^<>]*)?>|<\d[\d:.]*>"
    r"|\{\\[^{}]*\}|\{/?[biu]\}",
    re.IGNORECASE,
)
BREAK = re.compile(r"<br\s?/?>|\\N")
NAME = re.compile(r"\[?([^\W\d][^\s:\[\]]*(?: [^\s:\[\]]+){0,3})\]?:(?:\s|$)")


class _Cue(NamedTuple):
    place: str
    start: float
    end: float
    lines: list[str]


def has_cues(text: str) -> bool:
    return any(TIMING.fullmatch(line.strip()) for line in text.split("\n", 50)[:50])


def parse_subtitles(text: str, path: str) -> list[Tier]:
    """A tier for each voice. A cue that names none goes on with the last."""
    cues = _unrolled(list(_cues(text, path)))
    # Meetings' captions open with "Name:". In a few cues of many, that is a part of the speech.
    n_named = sum(bool(NAME.match(_plain(" ".join(cue.lines)))) for cue in cues)
    has_names = n_named > max(len(cues) / 2, 1) and not VOICE.search(text)
    turns, speaker = [], ""
    for place, start, end, lines in cues:
        for index, part in enumerate(VOICE.split(" ".join(lines))):
            said = _plain(part)
            if index % 2:
                speaker = said
                continue
            if has_names and (name := NAME.match(said)):
                speaker, said = name[1], said[name.end() :]
            turns.append((speaker, checked_span(start, end, said, place)))
    return by_speaker(turns)


def _plain(text: str) -> str:
    return " ".join(html.unescape(MARKUP.sub("", BREAK.sub(" ", text))).split())


def _cues(text: str, path: str) -> Iterator[_Cue]:
    """Found by their times, since blank lines go missing between cues and turn up within them."""
    lines = [line.strip() for line in text.split("\n")]
    timings = {}
    for at, line in enumerate(lines):
        if timing := TIMING.fullmatch(line):
            timings[at] = seconds(timing[1]) or 0.0, seconds(timing[2]) or 0.0
        elif DAMAGED_TIMING.match(line):
            raise InputError(
                f"{path}, line {at + 1}: {line[:60]!r} is not a cue's times, "
                "such as 00:01:02,500 --> 00:01:04,000"
            )
    if not timings:
        raise InputError(f"{path}: it has no cues; if it is plain text, name it .txt")
    is_numbered = ["", *filter(None, lines[: min(timings)])][-1].isdecimal()
    for at, following in pairwise([*timings, len(lines)]):
        body = lines[at + 1 : following]
        if following < len(lines) and any(body):
            last = max(index for index, line in enumerate(body) if line)
            is_identifier = last == len(body) - 1 > 0 and not body[-2]
            if is_identifier or (is_numbered and body[last].isdecimal()):
                del body[last]
        asides = (n for n in range(1, len(body)) if not body[n - 1] and ASIDE.fullmatch(body[n]))
        said = list(filter(None, body[: next(asides, None)]))
        yield _Cue(f"{path}, line {at + 1}", *timings[at], said)


def _unrolled(cues: list[_Cue]) -> list[_Cue]:
    """Captions that roll up, as YouTube's do, open with the line that the last cue ended with."""
    repeats = [
        bool(old.lines and new.lines) and _plain(old.lines[-1]) == _plain(new.lines[0])
        for old, new in pairwise(cues)
    ]
    if 2 * sum(repeats) <= len(cues) or all(len(cue.lines) < 2 for cue in cues):
        return cues
    pairs = zip(cues, [False, *repeats], strict=True)
    return [cue._replace(lines=cue.lines[is_repeat:]) for cue, is_repeat in pairs]
