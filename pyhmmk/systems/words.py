"""From a user's words to the names and triphones of a system's models."""

from __future__ import annotations

from collections.abc import Sequence

from pyhmmk.corpus.speech.records import Token
from pyhmmk.edit.trees.automatic import add_shared, add_unseen
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.graph import transcripts
from pyhmmk.graph.contexts import ContextRules, split_name
from pyhmmk.model.dictionary import Dictionary
from pyhmmk.model.model_set import ModelSet
from pyhmmk.systems.folder import System


def whole_in_model_names(lexicon: Dictionary, models: ModelSet) -> Dictionary:
    return in_model_names([Token(word, word) for word in lexicon], lexicon, models)


def in_model_names(
    tokens: Sequence[Token], lexicon: Dictionary, models: ModelSet | None
) -> Dictionary:
    """A dictionary of these words and the pause, for the models or else for new ones."""
    spoken = transcripts.spoken_phones(tokens, lexicon)
    phones = {transcripts.SILENCE, transcripts.GENERAL, *map(transcripts.model_name, spoken)}
    if models:
        phones = {split_name(name)[1] for name in models.logical}
    if lacking := sorted(phone for phone in spoken if not transcripts.model_for(phone, phones)):
        if len(lacking) > len(spoken) / 2:
            raise InputError(f"the models lack the phones {listing(lacking)}; use their dictionary")
        warn(f"the models lack the phones {listing(lacking)}, which are taken as any speech")
    return transcripts.search_dictionary(tokens, lexicon, phones)


def with_triphones_of(system: System, dictionary: Dictionary) -> ModelSet:
    """The system's models, and from its trees any more that these words need."""
    models = system.models
    if not system.trees:
        return models
    if ContextRules.from_config(system.config).allow_cross_word:
        phones = {tree.phone for tree in system.trees.trees}
        if len(models.logical) >= len(phones) * (len(phones) + 2) ** 2:  # it lists them all
            return models
        names = transcripts.cross_word_names(phones, dictionary)
        is_met = names.keys() <= models.logical.keys()
        return models if is_met else add_shared(models, system.trees, names)
    in_context = {split_name(name)[1] for name in models.logical if {"-", "+"} & set(name)}
    unseen = transcripts.triphone_names(dictionary, in_context) - models.logical.keys()
    return add_unseen(models, system.trees, sorted(unseen)) if unseen else models
