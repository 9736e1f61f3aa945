"""From speakers' timed texts to passages: which tiers are speech, and which texts go together."""

from __future__ import annotations

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pyhmmk.corpus.speech.records import Passage, Token
from pyhmmk.formats.praat.textgrid import Span, Tier

OUR_TIER = re.compile(r"(?:(.*) - )?(word|phone|utterance|problem)s?", re.IGNORECASE | re.DOTALL)
NOT_SPEECH = re.compile(
    r"(.*[-_@ ])?(notes?|comments?|translations?|gloss|glosses|style)([-_@].*)?", re.IGNORECASE
)

Spoken = Callable[[str], list[Token]]


class Slack(NamedTuple):
    """How loose times are, in seconds."""

    margin: float  # around a passage, into which its words may move
    gap: float  # a longer one between a speaker's texts ends a passage


EXACT = Slack(0.0, -0.001)  # only texts that overlap are joined
REALIGNED = Slack(0.2, 1.0)
SUBTITLED = Slack(0.5, 1.0)


def from_tiers(tiers: list[Tier], spoken: Spoken) -> list[Passage]:
    """The words of an earlier alignment, if there are any; else each interval of each tier."""
    named = [(OUR_TIER.fullmatch(tier.name.strip()), tier) for tier in tiers if tier.spans]

    def ours(level: str) -> list[Tier]:
        return [Tier(x[1] or "", tier.spans) for x, tier in named if x and x[2].lower() == level]

    words, utterances = _distinct(ours("word")), _distinct(ours("utterance"))
    if not words:
        speech = [
            Tier(kind[1], tier.spans) if kind and kind[1] else tier
            for kind, tier in named
            if not kind or kind[2].lower() == "utterance"
        ]
        speech = [tier for tier in speech if not NOT_SPEECH.fullmatch(tier.name)] or speech
        return _passages(_distinct(speech), spoken, EXACT)
    if len(words) == 1 and not words[0].name and not utterances:
        return [Passage([token for span in words[0].spans for token in spoken(span.text)])]
    found, written = _passages(words, spoken, REALIGNED), dict(utterances)
    passages: list[Passage] = []
    for name, _ in words:
        of_tier = [passage for passage in found if passage.tier == name]
        passages += _with_utterances(of_tier, written.pop(name, []))
    return passages + _passages([Tier(*each) for each in written.items()], spoken, EXACT)


def from_subtitles(tiers: list[Tier], spoken: Spoken) -> list[Passage]:
    """The last cue, or its margin, may outlast the recording, so its passage ends with that."""
    last = max((span.end for tier in tiers for span in tier.spans), default=0.0)
    passages = _passages(tiers, spoken, SUBTITLED)
    return [each._replace(end=None) if (each.end or 0) >= last else each for each in passages]


def from_turns(tiers: list[Tier], spoken: Spoken) -> list[Passage]:
    """Every tier is speech, and the times are exact. An infinite end is the recording's."""
    return [
        each._replace(end=None, cues=()) if each.end == math.inf else each
        for each in _passages(tiers, spoken, EXACT)
    ]


def _distinct(tiers: list[Tier]) -> list[Tier]:
    """Praat lets tiers share a name."""
    named: dict[str, list[Span]] = {}
    for name, spans in tiers:
        speaker, number = name, 1
        while speaker in named:
            speaker = f"{name} {(number := number + 1)}"
        named[speaker] = spans
    return [Tier(*each) for each in named.items()]


def _passages(tiers: list[Tier], spoken: Spoken, slack: Slack) -> list[Passage]:
    said = {text: spoken(text) for text in {span.text for tier in tiers for span in tier.spans}}
    speech = {name: [span for span in spans if said[span.text]] for name, spans in tiers}
    passages: list[Passage] = []
    for name, spans in speech.items():
        others = [span for other in speech if other != name for span in speech[other]]
        for run, start, end in _runs(spans, others, slack):
            words = [token for span in run for token in said[span.text]]
            text = " ".join(span.text for span in run)
            cues = () if run == [(start, end, text)] else tuple(run)
            passages.append(Passage(words, start, end, name, text, cues))
    return passages


def _runs(
    spans: list[Span], others: list[Span], slack: Slack
) -> Iterator[tuple[list[Span], float, float]]:
    """A speaker's runs of texts with their bounds, parted at long gaps and at others' turns."""
    starts = [*sorted(span.start for span in others), math.inf]
    ends = [0.0, *sorted(span.end for span in others)]
    middles = sorted((span.start + span.end) / 2 for span in others)
    runs: list[list[Span]] = []
    reached = [-math.inf]  # before each run, and after the last
    for span in spans:
        is_new_turn = bisect_left(middles, span.start) > bisect_right(middles, reached[-1])
        if is_new_turn or span.start - reached[-1] > slack.gap:
            runs.append([])
            reached.append(span.end)
        runs[-1].append(span)
        reached[-1] = max(reached[-1], span.end)
    for index, run in enumerate(runs):
        first, last = max(run[0].start, 0.0), max(reached[index + 1], 0.0)
        # A margin stops at others' words, and halfway to the speaker's next run.
        start = max(first - slack.margin, ends[bisect_right(ends, first, 1) - 1], 0.0)
        end = min(last + slack.margin, starts[bisect_left(starts, last)])
        start = max(start, (reached[index] + first) / 2)
        if index + 1 < len(runs):
            end = min(end, max((last + runs[index + 1][0].start) / 2, 0.0))
        yield run, start, end


def _with_utterances(passages: list[Passage], utterances: list[Span]) -> Iterator[Passage]:
    """An earlier alignment's utterances are handed on, each with the words that it lies among."""
    starts = [passage.start for passage in passages[1:]]
    shares: list[list[Span]] = [[] for _ in passages]
    for span in utterances if passages else ():
        shares[bisect_right(starts, (span.start + span.end) / 2)].append(span)
    for passage, cues in zip(passages, shares, strict=True):
        yield passage._replace(text=" ".join(cue.text for cue in cues), cues=tuple(cues))
