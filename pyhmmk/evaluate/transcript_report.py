"""A recogniser's errors as one HTML page."""

from __future__ import annotations

from collections.abc import Iterator

from pyhmmk.evaluate.alignment import Counts
from pyhmmk.evaluate.page import Html, note, photograph, table, tag, write_page
from pyhmmk.evaluate.transcripts import Pictures, Scored, TranscriptScores
from pyhmmk.files.writing import PathLike

MOST_CONFUSIONS, MOST_UTTERANCES, MOST_LINES = 25, 30, 500
COLUMNS = ("Error", "In the reference", "Substituted", "Deleted", "Inserted")
TERMS = {False: ("Speaker", "Utterances"), True: ("Writer", "Lines")}  # by `as_written`
STYLE = """
h3 { font-size: 15px; margin: 18px 0 0 }
.said { margin: 2px 0; line-height: 1.8 }
del { background: #fde3e0; color: #8a1c10 }
ins { background: #dcebfb; color: #0c3f78 }
"""


def write_transcript_report(
    path: PathLike, scores: TranscriptScores, title: str, pictures: Pictures | None = None
) -> None:
    parts = [*_rates(scores), *_speakers(scores), *_confusions(scores)]
    write_page(path, title, [*parts, *_utterances(scores, pictures)], STYLE)


def _rates(scores: TranscriptScores) -> Iterator[Html]:
    rows = [
        [name, *_cells(counts), "{:.1%} to {:.1%}".format(*interval) if interval else "too few"]
        for name, counts, interval in (
            ("Words", scores.words, scores.word_interval),
            ("Characters", scores.characters, scores.character_interval),
        )
    ]
    person, parts = TERMS[scores.as_written]
    rule = (
        "Case, punctuation and spaces count" if scores.as_written else "Spaces are not characters"
    )
    yield table(["", *COLUMNS, "95% interval"], rows)
    yield note(
        f"{parts} with no error: {scores.words.n_correct_sentences:,} of "
        f"{scores.words.n_sentences:,}. {rule}. The intervals treat {parts.lower()} as "
        f"independent, so new {person.lower()}s may fall outside them."
    )


def _speakers(scores: TranscriptScores) -> Iterator[Html]:
    if len(scores.by_speaker) > 1:
        ranked = sorted(
            scores.by_speaker.items(), key=lambda x: -x[1].errors / (x[1].n_labels or 1)
        )
        rows = ([name or "(unnamed)", *_cells(x), f"{x.n_sentences:,}"] for name, x in ranked)
        person, parts = TERMS[scores.as_written]
        yield tag("h2", f"Word error by {person.lower()}")
        yield table([person, *COLUMNS, parts], rows)


def _confusions(scores: TranscriptScores) -> Iterator[Html]:
    if commonest := scores.confusions.most_common(MOST_CONFUSIONS):
        rows = ([*(word or tag("i", "(nothing)") for word in x), f"{n:,}"] for x, n in commonest)
        yield tag("h2", "Commonest confusions")
        yield table(["Reference", "Recognised", "Times"], rows)


def _utterances(scores: TranscriptScores, pictures: Pictures | None) -> Iterator[Html]:
    person, parts = TERMS[scores.as_written]
    if worst := scores.worst(MOST_LINES if pictures else MOST_UTTERANCES):
        yield tag("h2", f"{parts} with the most errors")
        yield note(
            *("Words that the recogniser missed are ", tag("del", "struck out")),
            *(", and those that it wrongly wrote are ", tag("ins", "underlined"), "."),
        )
    for each in worst:
        counts = each.words.counts
        speaker = f"{person}: {each.speaker}. " if each.speaker else ""
        yield tag("h3", each.name)
        yield note(f"{speaker}Errors: {counts.errors:,}. Words: {counts.n_labels:,}.")
        if pictures and (jpeg := pictures(each.name)):
            yield photograph(jpeg, "the line as it was written")
        yield tag("p", *_marked(each), class_="said", dir="auto")


def _marked(utterance: Scored) -> Iterator[str]:
    for step, (wanted, got) in zip(utterance.words.steps, utterance.words.pairs(), strict=True):
        if wanted:
            yield from (wanted if step == "H" else tag("del", wanted), " ")
        if got and step != "H":
            yield from (tag("ins", got), " ")


def _cells(counts: Counts) -> list[str]:
    numbers = counts.n_labels, counts.substitutions, counts.deletions, counts.insertions
    rate = f"{counts.errors / counts.n_labels:.1%}" if counts.n_labels else "no words"
    return [rate, *(f"{number:,}" for number in numbers)]
