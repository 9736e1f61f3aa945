"""Finding recordings that have no transcripts."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence

from pyhmmk.corpus.speech.records import Item, Passage
from pyhmmk.errors import InputError, listing
from pyhmmk.files.audio_marks import AUDIO_SUFFIXES
from pyhmmk.files.names import below_shared_folder, slashed
from pyhmmk.files.reading import files_within, plain_suffix


def find_recordings(paths: Sequence[str]) -> list[Item]:
    """Files, and those in folders. The speaker is a folder's subfolder, or else the file's folder.

    Names are paths within the folder, or bare, unless two would then be the same. Those that
    differ only in their extensions keep them.
    """
    if missing := [path for path in paths if not os.path.exists(path)]:
        raise InputError(f"cannot be found: {listing(missing)}")
    items = list({item.audio: item for path in paths for item in _items(path)}.values())
    if not items:
        is_kaldi = any(os.path.isfile(os.path.join(path, "wav.scp")) for path in paths)
        hint = "; wav.scp is not read here, so name the recordings or their folders" * is_kaldi
        raise InputError(f"there are no recordings in {listing(paths)}{hint}")
    if max(Counter(item.name for item in items).values()) == 1:
        return items
    names = [os.path.splitext(x)[0] for x in below_shared_folder(item.audio for item in items)]
    n_uses = Counter(names)
    return [
        item._replace(name=name + os.path.splitext(item.audio)[1] * (n_uses[name] > 1))
        for item, name in zip(items, names, strict=True)
    ]


def _items(path: str) -> Iterator[Item]:
    if not os.path.isdir(path):
        folder = os.path.dirname(os.path.abspath(path))
        yield Item(_name(path, folder), path, folder, [Passage([])])
        return
    for audio in files_within(path):
        if plain_suffix(audio) in AUDIO_SUFFIXES:
            top = os.path.relpath(os.path.dirname(audio), path).split(os.sep)[0]
            speaker = os.path.abspath(os.path.join(path, top))
            yield Item(_name(audio, path), audio, speaker, [Passage([])])


def _name(path: str, folder: str) -> str:
    return slashed(os.path.splitext(os.path.relpath(path, folder))[0])
