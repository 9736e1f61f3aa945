"""Loading transcribed utterances, for the tools that pass over them many times."""

from __future__ import annotations

from pyhmmk.corpus.utterances import TranscribedCorpus
from pyhmmk.decode.forced import Transcribed, aligned
from pyhmmk.model.model_set import ModelSet

from .standard import HtkCall
from .utterances import held_out_files, read_corpus, warn_of_overlap


def read_corpora(call: HtkCall, models: ModelSet) -> list[TranscribedCorpus]:
    """The training files, which follow the model list, and any of --held-out."""
    lists = [call.arguments[1:], *map(held_out_files, filter(None, [call.options.held_out]))]
    corpora = [read_corpus(call, models, words) for words in lists]
    warn_of_overlap(*([each.entry.logical for each in corpus.utterances] for corpus in corpora))
    return corpora


def load_transcribed(call: HtkCall, models: ModelSet) -> tuple[Transcribed, Transcribed | None]:
    data, *held_out = (aligned(models, each, call.workers) for each in read_corpora(call, models))
    return data, next(iter(held_out), None)
