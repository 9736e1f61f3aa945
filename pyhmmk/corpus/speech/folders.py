"""Pairing the recordings in a folder tree with their transcripts."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator

from pyhmmk.corpus.failures import Failure, failure_lines
from pyhmmk.corpus.speech.kaldi import is_kaldi_folder, kaldi_items
from pyhmmk.corpus.speech.lexicon import Lexicon
from pyhmmk.corpus.speech.listed import Listings
from pyhmmk.corpus.speech.passages import SUBTITLES, TRANSCRIPTS, read_passages
from pyhmmk.corpus.speech.records import Item, Passage
from pyhmmk.corpus.speech.tokens import tokens
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.files.audio_marks import AUDIO_SUFFIXES, MEDIA_SUFFIXES
from pyhmmk.files.guard import is_earlier_output
from pyhmmk.files.names import slashed
from pyhmmk.files.reading import plain_suffix
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.transcripts.listings import Listed, is_listing

HEADERLESS = ".raw"
LANGUAGE = re.compile(r"\.[a-z]{2,3}([-_]\w{2,8})?$")  # as in talk.en-GB.vtt
STRAY = re.compile(
    r"(read_?me|licen[cs]e|copying|changelog|notes|speakers|chapters|books)\b|~\$", re.IGNORECASE
)
MARKER = "pyhmmk-align.json"  # in an output folder of the aligner


def transcribed_items(
    folder: PathLike, lexicon: Lexicon, exclude: PathLike | None = None
) -> tuple[list[Item], list[Failure]]:
    """As `find_items`, but there must be some."""
    items, failures = find_items(folder, lexicon, exclude)
    if not items:
        raise InputError(f"{folder} has no recording with a transcript{failure_lines(failures)}")
    return items, failures


def find_items(
    folder: PathLike, lexicon: Lexicon, exclude: PathLike | None = None
) -> tuple[list[Item], list[Failure]]:
    """Both lists are sorted by name. `exclude` is the output folder. No recording is loaded."""
    root = os.fspath(folder)
    if not os.path.isdir(root):
        raise InputError(f"{root}: not a folder; give the folder that holds the recordings")
    seen = {os.path.realpath(root)}
    if exclude is not None:
        if os.path.realpath(exclude) in seen:
            raise InputError(
                f"{exclude}: the output would replace the corpus's TextGrids; name another folder"
            )
        seen.add(output := os.path.realpath(exclude))
        if output.startswith(os.path.join(os.path.realpath(root), "")) and _has_audio(output):
            warn(f"{exclude} is the output folder, so the recordings in it are not aligned")
    if is_kaldi_folder(root):
        return kaldi_items(root, lexicon)
    dictionaries = set(map(os.path.realpath, lexicon.paths))
    items: list[Item] = []
    failures: list[Failure] = []
    kaldi_folders: list[Failure] = []
    passed_over, listed, is_lacking = [], Listings(root), False

    def unreadable(error: OSError) -> None:
        name = slashed(os.path.relpath(error.filename, root))
        failures.append(Failure(name, f"the folder cannot be read: {error.strerror}"))

    for place, folders, files in os.walk(root, onerror=unreadable, followlinks=True):
        folders[:] = _new_folders(place, folders, seen)
        parents = [part for part in os.path.relpath(place, root).split(os.sep) if part != "."]
        speaker = parents[0] if parents else ""
        if "wav.scp" in files:
            remedy = "name it as the corpus" if "text" in files else "it lacks the file text"
            kaldi_folders.append(
                Failure("/".join(parents) or ".", f"a Kaldi data folder; {remedy}")
            )
        listings = {file for file in files if is_listing(file) and file[0] != "."}
        outputs = {file for file in files if is_earlier_output(os.path.join(place, file))}
        for file in sorted(listings):
            listed.read(parents, file)
        for stem, audio, texts, others in _groups(set(files) - listings - outputs):
            name = "/".join([*parents, stem])
            lines = listed.find(parents, stem) if audio or others else []
            paths = [os.path.join(place, text) for text in texts]
            if not audio and (
                not texts or STRAY.match(stem) or os.path.realpath(paths[0]) in dictionaries
            ):
                failures += [Failure(name, _unpaired([], others))] if others else []
            elif len(audio) != 1 or not (texts or lines):
                is_lacking |= not texts
                failures.append(Failure(name, _unpaired(audio, others)))
            else:
                item = Item(name, os.path.join(place, audio[0]), speaker, [])
                passed_over += paths[1:]
                try:
                    if texts:
                        items.append(item._replace(passages=read_passages(paths[0], lexicon)))
                    else:
                        items.append(_with_line(item, lines, lexicon))
                except InputError as error:
                    failures.append(Failure(name, str(error)))
                except OSError as error:
                    failures.append(Failure(name, f"{paths[0]}: {error.strerror}"))
    failures += [Failure(name, _unpaired([], [])) for name in listed.unused()]
    failures += [] if items else kaldi_folders
    if is_lacking and listed.faults:
        warn(listing(listed.faults, "; "))
    if passed_over:
        warn(
            f"of several transcripts, the first of {', '.join(TRANSCRIPTS)} is used; "
            f"not used: {listing(passed_over)}"
        )
    return sorted(items, key=lambda item: item.name), sorted(failures)


def _with_line(item: Item, lines: list[Listed], lexicon: Lexicon) -> Item:
    if len(lines) > 1:
        raise InputError(f"it is listed {len(lines)} times; give it one line, with all its words")
    if not (words := tokens(lines[0].text, lexicon)):
        raise InputError("its line in the listing has no words")
    return item._replace(speaker=lines[0].speaker or item.speaker, passages=[Passage(words)])


def _has_audio(folder: str) -> bool:
    names = (name for _, _, files in os.walk(folder) for name in files)
    return any(plain_suffix(name) in AUDIO_SUFFIXES for name in names)


def _new_folders(place: str, folders: list[str], seen: set[str]) -> list[str]:
    """Those not hidden, nor an earlier output, nor reached before through a link."""
    new = []
    for name in sorted(folders, key=lambda name: (os.path.islink(os.path.join(place, name)), name)):
        real = os.path.realpath(os.path.join(place, name))
        if not name.startswith((".", "__MACOSX")) and real not in seen:
            seen.add(real)
            if not os.path.isfile(os.path.join(real, MARKER)):
                new.append(name)
            elif _has_audio(real):
                warn(
                    f"{os.path.join(place, name)} is an earlier output, so the recordings in it "
                    f"are not aligned; to include them, remove its {MARKER}"
                )
    return new


def _groups(files: Iterable[str]) -> Iterator[tuple[str, list[str], list[str], list[str]]]:
    """Each name with its recordings, transcripts and sound files that we cannot read.

    A transcript's name may differ from its recording's in case and Unicode form.
    """
    groups = defaultdict(list)
    for file in sorted(files):
        if not file.startswith("."):
            stem, suffix = _split(file)
            groups[unicodedata.normalize("NFC", stem).lower()].append((file, stem, suffix))
    for key in list(groups):
        is_subtitles = all(suffix in SUBTITLES for _, _, suffix in groups[key])
        if is_subtitles and key != (plain := LANGUAGE.sub("", key)) and plain in groups:
            groups[plain] += groups.pop(key)
    for group in groups.values():
        stems = {stem for _, stem, suffix in group if suffix in AUDIO_SUFFIXES}
        # Recordings told apart by case alone each have their own files.
        parts = [[f for f in group if f[1] == s] for s in stems] if len(stems) > 1 else [group]
        for part in parts:
            audio = [file for file, _, suffix in part if suffix in AUDIO_SUFFIXES]
            # Of a video and the WAV file made from it, the WAV file is meant.
            audio = [file for file in audio if plain_suffix(file) not in MEDIA_SUFFIXES] or audio
            texts = [file for kind in TRANSCRIPTS for file, _, suffix in part if suffix == kind]
            others = [file for file, _, suffix in part if suffix == HEADERLESS]
            yield _split([*audio, *texts, part[0][0]][0])[0], audio, texts, others


def _split(file: str) -> tuple[str, str]:
    """The stem, and the extension in lower case, looking past .gz."""
    stem, last = os.path.splitext(file)
    suffix = plain_suffix(file)
    return stem if last.lower() == suffix else os.path.splitext(stem)[0], suffix


def _unpaired(audio: list[str], others: list[str]) -> str:
    if len(audio) > 1:
        return f"{' and '.join(audio)} would share one TextGrid; rename or remove one"
    if audio:
        return (
            f"{audio[0]} has no transcript; put a .txt, .lab, .TextGrid, .eaf, .srt or .vtt "
            "of its name beside it"
        )
    if others:
        return f"{others[0]} has no header to give its rate; convert it to WAV or FLAC"
    return "a transcript with no recording of the same name beside it"
