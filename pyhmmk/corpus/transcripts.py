"""Reading the transcripts of a list of files, and checking them before the long work starts."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from pyhmmk.corpus.label_finder import LabelFinder
from pyhmmk.errors import InputError, unknown_listing
from pyhmmk.formats.script import ScriptEntry


def read_transcripts(
    entries: Sequence[ScriptEntry], finder: LabelFinder, known: Collection[str], where: str
) -> list[list[str]]:
    """Each file's label names. All that are not `known` are reported at once, each with a file."""
    spellings: dict[str, str] = {}  # one string for each name, however large the corpus
    transcripts = [
        [spellings.setdefault(label.name, label.name) for label in labels]
        for labels in finder.find_all([entry.logical for entry in entries])
    ]
    if unknown := [name for name in spellings if name not in known]:
        users = {
            name: e.logical for e, own in zip(entries, transcripts, strict=True) for name in own
        }
        lines = unknown_listing(unknown, known, users, "\n  ")
        raise InputError(
            f"{len(unknown)} labels are not in {where}; add or mend them, or expand words to "
            f"models with HLEd:\n  {lines}"
        )
    return transcripts
