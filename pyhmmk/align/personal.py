"""Adapting a recogniser or an aligner to one person, on the speech that fits its transcripts."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from pyhmmk.align.focus import focus
from pyhmmk.align.job import LEAST_LEAD
from pyhmmk.align.models import english_model
from pyhmmk.align.records import POOR_FIT, Alignment
from pyhmmk.align.search import Aligner
from pyhmmk.corpus.failures import Failure, failure_lines
from pyhmmk.corpus.recordings import Recordings
from pyhmmk.corpus.speech.folders import transcribed_items
from pyhmmk.corpus.speech.lexicon import read_lexicon
from pyhmmk.corpus.speech.records import Item, Passage, tokens_of
from pyhmmk.corpus.speech.unknown import warn_of_unknown
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.files.writing import PathLike
from pyhmmk.guess.vocabulary import completed
from pyhmmk.parallel.workers import ordered_map
from pyhmmk.systems.folder import ENGLISH, LETTERS, System
from pyhmmk.systems.schedule import train_system
from pyhmmk.systems.speech import (
    front_end_for,
    measure_items,
    passage_clips,
    speech_corpus,
    with_words_of,
)
from pyhmmk.systems.stages import Adapt

MOST_DOUBTED = 0.4  # of a recording's words; with more, the rest most likely fit by chance


class Adapted(NamedTuple):
    system: System
    seconds: float  # of the speech that was used
    skipped: list[Failure]


def adapted_system(
    system: System | None,
    folder: PathLike,
    dictionaries: Sequence[PathLike] = (),
    skip_bad: bool = False,
    n_threads: int | None = None,
) -> Adapted:
    """None stands for the English model."""
    language = system.language if system else ENGLISH
    lexicon = read_lexicon(dictionaries, language == ENGLISH, language == LETTERS)
    lexicon = lexicon if language else with_words_of(system, lexicon)
    if not (language or lexicon.dictionary):
        raise InputError("the model has no dictionary; name one with --dictionary")
    items, failures = transcribed_items(folder, lexicon)
    items, lexicon, _ = completed(items, lexicon, guesses=bool(language))
    warn_of_unknown(items, lexicon)
    system = system or english_model(items)
    recordings = Recordings(front_end_for(items, system))
    items, unread = measure_items(recordings, items, n_threads)
    failures += unread
    aligner = Aligner(system, tokens_of(items), lexicon.dictionary)
    aligner.conventions = None
    if language == ENGLISH:
        focus(aligner, items, recordings, n_threads, n_threads)

    def checked(item: Item) -> Item | Failure:
        try:
            return _trusted(item, aligner.align(item, passage_clips(recordings, item)))
        except InputError as error:
            return Failure(item.name, str(error))

    outcomes = list(ordered_map(checked, items, n_threads))
    failures += [each for each in outcomes if isinstance(each, Failure)]
    good = [each for each in outcomes if isinstance(each, Item)]
    if len(good) <= len(items) / 2:  # the others then pass only by chance
        raise InputError(
            "most recordings cannot be used; check that the transcripts, dictionary and model "
            f"suit them{failure_lines(failures)}"
        )
    if failures and not skip_bad:
        raise InputError(f"correct these recordings, or give --skip-bad{failure_lines(failures)}")
    if failures:
        warn(f"these recordings are left out{failure_lines(failures)}")
    if cut := [
        x.name for x, y in zip(items, outcomes, strict=True) if isinstance(y, Item) and x != y
    ]:
        warn(f"stretches where transcript and speech disagree are left out of {listing(cut)}")
    corpus = speech_corpus(good, recordings, lexicon.dictionary, system.models)
    new = train_system(corpus, [Adapt()], start=system, n_threads=n_threads)
    kept = {name: x for name, x in system.sections.items() if name in ("language", "boundaries")}
    return Adapted(new._replace(sections=kept), corpus.n_frames / 100, failures)


def _trusted(item: Item, alignment: Alignment) -> Item:
    """With only the words between its doubtful stretches."""
    if alignment.stretches or alignment.left_out:
        passages = list(_between_stretches(item, alignment))
    else:
        passages = item.passages
    n_kept, n_written = (sum(len(x.tokens) for x in some) for some in (passages, item.passages))
    if alignment.lead < LEAST_LEAD or n_kept < (1 - MOST_DOUBTED) * n_written:
        raise InputError("its transcript does not fit its speech")
    return item._replace(passages=passages)


def _between_stretches(item: Item, alignment: Alignment) -> Iterator[Passage]:
    tokens = {token.text: token for passage in item.passages for token in passage.tokens}
    for tier, words in alignment.tiers.items():
        stretches = [stretch for stretch in alignment.stretches if stretch.tier == tier]
        poor = [(x.start, x.end) for x in stretches if x.kind == POOR_FIT]
        starts = [passage.start for passage in item.passages if passage.tier == tier]
        cuts = sorted([*(stretch.start for stretch in stretches), *starts])
        middles = {(x.start + x.end) / 2: x for x, *_ in words}
        kept = (at for at in middles if not any(start <= at <= end for start, end in poor))
        for _, group in groupby(kept, partial(bisect_left, cuts)):
            run = [middles[at] for at in group]
            yield Passage([tokens[x.label] for x in run], run[0].start, run[-1].end, tier)
