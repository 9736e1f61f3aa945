"""Adapting a recogniser or an aligner to one person, on the speech that fits its transcripts."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from pyhmmk.align.focus import focus
from pyhmmk.align.job import LEAST_LEAD
from pyhmmk.align.models import ENGLISH, english_model
from pyhmmk.align.records import POOR_FIT, Alignment
from pyhmmk.align.search import Aligner
from pyhmmk.corpus.preparation import Preparation
from pyhmmk.corpus.recordings import Recordings
from pyhmmk.corpus.speech.folders import describe_unknown, find_items
from pyhmmk.corpus.speech.lexicon import Lexicon
from pyhmmk.corpus.speech.records import Failure, Item, Passage
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.files.writing import PathLike
from pyhmmk.graph.transcripts import SILENCE
from pyhmmk.guess.vocabulary import completed, vocabulary
from pyhmmk.parallel.workers import ordered_map
from pyhmmk.systems.folder import System
from pyhmmk.systems.schedule import train_system
from pyhmmk.systems.stages import Adapt
from pyhmmk.systems.words import common_band_hz, measure_items, passage_clips, speech_corpus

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
    language = system.sections.get("language") if system else ENGLISH
    lexicon = vocabulary(dictionaries, language == "letters", language == ENGLISH)
    if system and system.dictionary and not language:
        own = {word: said for word, said in system.dictionary.items() if word != SILENCE}
        lexicon = Lexicon(own | lexicon.dictionary, lexicon.pauses, lexicon.paths)
    if not (language or lexicon.dictionary):
        raise InputError("the model has no dictionary; name one with --dictionary")
    items, failures = find_items(folder, lexicon)
    if not items:
        raise InputError(f"{folder} has no recording with a transcript{_causes(failures)}")
    items, lexicon, _ = completed(items, lexicon, guesses=bool(language))
    if unknown := describe_unknown(items, lexicon):
        warn(f"words not in the dictionary: {listing(f'{word} ({n})' for word, n, *_ in unknown)}")
    system = system or english_model(items)
    recordings = Recordings(system.front_end or Preparation.for_speech(common_band_hz(items)))
    unread = measure_items(recordings, items, n_threads)
    failures += [Failure(x.name, str(unread[x.audio])) for x in items if x.audio in unread]
    items = [item for item in items if item.audio not in unread]
    tokens = [token for item in items for passage in item.passages for token in passage.tokens]
    aligner = Aligner(system, tokens, lexicon.dictionary)
    aligner.conventions = None
    if language == ENGLISH:
        focus(aligner, items, recordings, n_threads)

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
            f"suit them{_causes(failures)}"
        )
    if failures and not skip_bad:
        raise InputError(f"correct these recordings, or give --skip-bad{_causes(failures)}")
    if failures:
        warn(f"these recordings are left out{_causes(failures)}")
    if cut := [
        x.name for x, y in zip(items, outcomes, strict=True) if isinstance(y, Item) and x != y
    ]:
        warn(f"stretches where transcript and speech disagree are left out of {listing(cut)}")
    corpus = speech_corpus(good, recordings, lexicon.dictionary, system.models)
    new = train_system(corpus, [Adapt()], start=system, n_threads=n_threads)
    kept = {name: x for name, x in system.sections.items() if name in ("language", "boundaries")}
    return Adapted(new._replace(sections=kept), corpus.n_frames / 100, failures)


def _causes(failures: list[Failure]) -> str:
    return ":" * bool(failures) + listing((f"\n  {x}: {cause}" for x, cause in failures), "")


def _trusted(item: Item, alignment: Alignment) -> Item:
    """With only the words between its doubtful stretches."""
    if alignment.stretches or alignment.left_out:
        passages = list(_between_stretches(item, alignment))
    else:
        passages = item.passages
    n_kept, n_written = (sum(len(x.tokens) for x in own) for own in (passages, item.passages))
    if alignment.lead < LEAST_LEAD or n_kept < (1 - MOST_DOUBTED) * n_written:
        raise InputError("its transcript does not fit its speech")
    return item._replace(passages=passages)


def _between_stretches(item: Item, alignment: Alignment) -> Iterator[Passage]:
    tokens = {token.text: token for passage in item.passages for token in passage.tokens}
    for tier, words in alignment.tiers.items():
        own = [stretch for stretch in alignment.stretches if stretch.tier == tier]
        poor = [(x.start, x.end) for x in own if x.kind == POOR_FIT]
        cuts = sorted(
            [*(x.start for x in own), *(x.start for x in item.passages if x.tier == tier)]
        )
        middles = {(x.start + x.end) / 2: x for x, *_ in words}
        kept = (at for at in middles if not any(start <= at <= end for start, end in poor))
        for _, group in groupby(kept, partial(bisect_left, cuts)):
            run = [middles[at] for at in group]
            yield Passage([tokens[x.label] for x in run], run[0].start, run[-1].end, tier)
