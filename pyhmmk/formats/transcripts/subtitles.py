"""Reading the speech in SubRip (.srt) and WebVTT subtitles, and writing SubRip."""

from __future__ import annotations

import html
import math
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple, Protocol

from pyhmmk.errors import InputError
from pyhmmk.files.writing import PathLike, write_bytes
from pyhmmk.formats.praat.textgrid import Span, Tier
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
# What a player or our reader would act on. Nothing else is escaped, as some players show entities.
NOT_TEXT = re.compile(r"<|(?<=[-\u2013\u2014])>|\u2192|\{|\\(?=[Nnh])")
LINE_CHARACTERS = 42
SHORTEST_SECONDS, LONGEST_SECONDS, PAUSE_SECONDS = 1.0, 7.0, 0.7
PUNCTUATION_SECONDS = 0.3  # a mark is as good a place to cut as a pause of this length


class TimedWord(Protocol):
    @property
    def text(self) -> str: ...
    @property
    def start(self) -> float: ...
    @property
    def end(self) -> float: ...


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


def write_srt(path: PathLike, words: Iterable[TimedWord]) -> None:
    """Cues end at pauses, and hold at most 7 s and two lines of 42 characters, or else one word.

    A brief cue stays for a second if the next one lets it. No words give an empty file.
    """
    runs: list[list[Span]] = []
    for word in sorted(words, key=lambda word: word.start):
        if not -math.inf < word.start <= word.end < math.inf:
            raise InputError(f"{path}: {word.text!r} cannot last from {word.start} to {word.end} s")
        if text := " ".join(word.text.replace("\0", " ").split()):
            if not runs or word.start - runs[-1][-1].end >= PAUSE_SECONDS:
                runs.append([])
            runs[-1].append(Span(word.start, word.end, text))
    cues, blocks = [cue for run in runs for cue in _fitting(run)], []
    for number, (start, end, text) in enumerate(cues, 1):
        following = cues[number].start if number < len(cues) else math.inf
        end = min(max(end, start + SHORTEST_SECONDS), following)
        blocks.append(f"{number}\n{_clock(start)} --> {_clock(end)}\n{_escaped(text)}\n\n")
    write_bytes(path, "".join(blocks).encode(errors="replace"))


def _fitting(run: list[Span]) -> Iterator[Span]:
    """Cut at the longest pause in the middle half, so that no cue is left with a stray word."""
    start, end, n = run[0].start, max(word.end for word in run), len(run)
    if n == 1 or (end - start <= LONGEST_SECONDS and n <= LINE_CHARACTERS + 1):
        lines = _two_lines([word.text for word in run])
        if n == 1 or max(map(len, lines)) <= LINE_CHARACTERS:
            yield Span(start, end, "\n".join(lines))
            return

    def merit(cut: int) -> tuple[float, int]:
        bonus = PUNCTUATION_SECONDS * (run[cut - 1].text[-1] in ".,;:?!\u3002")
        return round(run[cut].start - run[cut - 1].end + bonus, 2), -abs(2 * cut - n)

    cut = max(range(margin := max(n // 4, 1), n - margin + 1), key=merit)
    yield from _fitting(run[:cut])
    yield from _fitting(run[cut:])


def _two_lines(words: list[str]) -> list[str]:
    """One if that will do, or else the most even two."""
    if len(whole := " ".join(words)) <= LINE_CHARACTERS or len(words) == 1:
        return [whole]
    ways = ([" ".join(words[:cut]), " ".join(words[cut:])] for cut in range(1, len(words)))
    return min(ways, key=lambda lines: max(map(len, lines)))


def _escaped(text: str) -> str:
    def entity(found: re.Match[str]) -> str:
        return html.escape(found[0]) if found[0] in "<>" else f"&#{ord(found[0])};"

    if html.unescape(text) != text:
        text = text.replace("&", "&amp;")
    return NOT_TEXT.sub(entity, text)


def _clock(time: float) -> str:
    whole, milliseconds = divmod(round(1000 * max(time, 0)), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02},{milliseconds:03}"
