"""Normalising a speaker on their words, and not on the silence, music or other voices around."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from pyhmmk.align.search import Aligner
from pyhmmk.corpus.recordings import Recordings
from pyhmmk.corpus.speech.records import Item
from pyhmmk.parallel.workers import Workers, ordered_map
from pyhmmk.systems.speech import measure_items, passage_clips

SLOWEST_PHONE = 0.14  # seconds, pauses included; reading aloud takes about 0.1
MARGIN = 0.15  # seconds around a word
N_ROUNDS = 2


def focus(
    aligner: Aligner,
    items: Sequence[Item],
    recordings: Recordings,
    n_threads: int | None,
    workers: Workers,
) -> None:
    """Speakers whose recordings are long for their words are aligned, and measured anew."""

    def spare_seconds(item: Item) -> float:
        duration = recordings.lengths[item.audio].duration
        seconds = sum((x.end or duration) - x.start for x in item.passages)
        keys = (key for x in item.passages for _, key in x.tokens if key)
        return seconds - SLOWEST_PHONE * sum(len(aligner.lexicon[key][0].phones) for key in keys)

    def narrowed(item: Item) -> Item:
        passages = []
        for passage, clip in zip(item.passages, passage_clips(recordings, item), strict=True):
            around = [
                passage._replace(start=max(start - MARGIN, 0), end=end + MARGIN)
                for start, end in aligner.sure_words(passage, clip)
            ]
            passages += around or [passage]
        return item._replace(passages=passages)

    spare = {item.name: spare_seconds(item) for item in items}
    totals = defaultdict[str, float](float)
    for item in items:
        totals[item.speaker] += spare[item.name]
    speakers = {speaker for speaker, seconds in totals.items() if seconds > 0}
    sparse = [item for item in items if item.speaker in speakers and spare[item.name] > 0]
    for _ in range(N_ROUNDS * bool(sparse)):
        found = {item.name: item for item in ordered_map(narrowed, sparse, workers)}
        theirs = [found.get(item.name, item) for item in items if item.speaker in speakers]
        measure_items(recordings, theirs, n_threads)
