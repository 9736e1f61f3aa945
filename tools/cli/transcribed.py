"""Loading transcribed utterances, for the tools that pass over them many times."""

from __future__ import annotations

from collections.abc import Sequence

from pyhmmk.corpus.samples import load_samples
from pyhmmk.corpus.transcripts import read_transcripts
from pyhmmk.decode.classify import check_corpus
from pyhmmk.decode.forced import Transcribed, transcribed
from pyhmmk.features.loader import FeatureLoader
from pyhmmk.formats.script import parse_entry, read_script
from pyhmmk.model.model_set import ModelSet

from .label_options import label_finder
from .sample_options import warn_of_overlap
from .standard import HtkCall


def load_transcribed(call: HtkCall, models: ModelSet) -> tuple[Transcribed, Transcribed | None]:
    """The training files, which follow the model list, and those of --held-out."""
    finder, loader, given = label_finder(call), FeatureLoader(call.config), call.options

    def load(words: Sequence[str]) -> Transcribed:
        entries = [parse_entry(word) for word in words]
        read_transcripts(entries, finder, models.logical, call.arguments[0])
        corpus = load_samples(entries, loader, workers=call.workers)
        check_corpus(models, corpus)
        return transcribed(models, corpus, [finder.find(entry.logical) for entry in entries])

    data = load(call.arguments[1:])
    if not given.held_out:
        return data, None
    held_out = load(read_script(given.held_out))
    warn_of_overlap(data.corpus, held_out.corpus)
    return data, held_out
