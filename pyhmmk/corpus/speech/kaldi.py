"""A Kaldi data folder as a corpus. The commands in its wav.scp are never run."""

from __future__ import annotations

import math
import os
import re
import shlex
from collections import defaultdict
from functools import partial
from itertools import islice
from pathlib import Path

from pyhmmk.corpus.failures import Failure
from pyhmmk.corpus.speech.lexicon import Lexicon
from pyhmmk.corpus.speech.records import Item, Passage, Token
from pyhmmk.corpus.speech.tokens import tokens
from pyhmmk.corpus.speech.turns import from_turns
from pyhmmk.errors import InputError, blaming
from pyhmmk.files.names import slashed
from pyhmmk.files.text import read_text
from pyhmmk.files.writing import file_named
from pyhmmk.formats.praat.textgrid import Span
from pyhmmk.formats.sound.files import channel_blocks
from pyhmmk.formats.transcripts.times import by_speaker, checked_span, seconds

# Programs, with the options under which they do nothing but decode the file that follows.
DECODERS = re.compile(
    r"flac(?=.* (-[cs]*d|--decode))( -[cds]+| --(decode|stdout|silent|totally-silent))+"
    r"|sph2pipe( -f (wav|rif)| -p|(?P<channel> -c [12]))+"
)
PAUSES = frozenset({"<s>", "</s>", "<eps>", "<sil>", "!sil"})


class _Table:
    """A file whose lines are an id and a value. A missing file has no lines."""

    def __init__(self, folder: str, name: str) -> None:
        self.path = os.path.join(folder, name)
        self.rows: dict[str, list[tuple[int, str]]] = {}
        text = read_text(self.path) if os.path.lexists(self.path) else ""
        for number, line in enumerate(text.split("\n"), 1):
            if words := line.split(None, 1):
                self.rows.setdefault(words[0], []).append((number, "".join(words[1:]).strip()))

    def value(self, key: str) -> str:
        if key not in self.rows:
            raise InputError(f"{self.path} has no line for {key}")
        if len({value for _, value in self.rows[key]}) > 1:
            raise InputError(f"{self.place(key)}: {key} comes again with another value; keep one")
        return self.rows[key][0][1]

    def place(self, key: str) -> str:
        return f"{self.path}, line {self.rows[key][0][0]}"


def is_kaldi_folder(folder: str) -> bool:
    return all(os.path.isfile(os.path.join(folder, name)) for name in ("wav.scp", "text"))


def kaldi_items(folder: str, lexicon: Lexicon) -> tuple[list[Item], list[Failure]]:
    """An item for each recording. A failure has the id of a recording or of a segment."""
    scp, text, speakers, segments = (
        _Table(folder, name) for name in ("wav.scp", "text", "utt2spk", "segments")
    )
    spoken = partial(_spoken, lexicon=lexicon)
    items, failures = [], []
    turns: dict[str, list[tuple[str, Span]]] = defaultdict(list)
    for key in text.rows | (segments.rows or scp.rows):
        try:
            said, speaker = text.value(key), speakers.value(key) if speakers.rows else ""
            if segments.rows:
                recording, span = _segment(segments, key, said)
                # Where speakers are not known, Kaldi makes each utterance its own.
                turns[recording].append((speaker if speaker not in ("", key) else recording, span))
            elif words := spoken(said):
                items.append(Item(key, _audio(scp, key), speaker, [Passage(words)]))
            else:
                raise InputError(f"{text.place(key)}: the transcript is empty: it has no words")
        except InputError as error:
            failures.append(Failure(key, str(error)))
    for key, spans in turns.items():
        try:
            items.append(_segmented(key, _audio(scp, key), from_turns(by_speaker(spans), spoken)))
        except InputError as error:
            failures.append(Failure(key, str(error)))
    unused = (
        scp.rows.keys() - turns.keys() - {name for name, _ in failures} if segments.rows else ()
    )
    failures += [Failure(key, f"{segments.path} has no usable segment of it") for key in unused]
    return sorted(items, key=lambda item: item.name), sorted(failures)


def _spoken(text: str, lexicon: Lexicon) -> list[Token]:
    words = (word for word in text.split() if word.lower() not in PAUSES)
    return tokens(" ".join(words), lexicon)


def _segment(segments: _Table, key: str, said: str) -> tuple[str, Span]:
    """An end of -1 is the recording's. A channel may follow it."""
    if len(fields := segments.value(key).split()) in (3, 4):
        start = seconds(fields[1])
        end = math.inf if re.fullmatch(r"-1(\.0*)?", fields[2]) else seconds(fields[2])
        if start is not None and end is not None:
            return fields[0], checked_span(start, end, said, segments.place(key))
    raise InputError(
        f"{segments.place(key)}: expected a segment's id, its recording's id, "
        "and its start and end in seconds"
    )


def _segmented(name: str, audio: str, passages: list[Passage]) -> Item:
    if not passages:
        raise InputError("its segments have no words")
    if len({passage.tier for passage in passages}) > 1:
        return Item(name, audio, name, passages)
    return Item(name, audio, passages[0].tier, [each._replace(tier="") for each in passages])


def _audio(scp: _Table, key: str) -> str:
    value = scp.value(key)
    with blaming(scp.place(key)):
        for part in key.split("/"):  # outputs are named after it
            file_named("", part)
        if value.endswith("|") or value.startswith("|"):
            return _decoded_file(value, scp.path)
        is_quoted = value[:1] == value[-1:] and value[:1] in "\"'"
        return _located(value[1:-1] if is_quoted else value, scp.path)


def _decoded_file(command: str, scp_path: str) -> str:
    try:
        program, *options, name = shlex.split(slashed(command).removesuffix("|"))
    except ValueError:
        program, options, name = "", [], ""
    if not (found := DECODERS.fullmatch(" ".join([os.path.basename(program), *options]))):
        raise InputError(
            f"commands are never run, and {command[:80]!r} is not a plain flac or sph2pipe that "
            "only decodes; save its output as a WAV file, and list that"
        )
    path = _located(name, scp_path)
    if found["channel"] and (found["channel"] != " -c 1" or _has_channels(path)):
        raise InputError(
            f"commands are never run, and this one picks a channel of {name}; "
            "save that channel as a WAV file, and list that"
        )
    return path


def _has_channels(path: str) -> bool:
    try:
        return any(block.shape[1] > 1 for block in islice(channel_blocks(path), 1))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _located(name: str, scp_path: str) -> str:
    """Kaldi starts from the working folder, which is most often some way above the data folder."""
    for start in ("", *map(str, Path(os.path.abspath(scp_path)).parents)):
        if os.path.isfile(path := os.path.join(start, name)):
            return path
    if re.search(r":\d+$", name):
        raise InputError(f"{name} is a place in an archive; save it as a WAV file, and list that")
    where = "" if os.path.isabs(name) else " from the working folder, the data folder or above it"
    raise InputError(f"the recording {name!r} is not found{where}")
