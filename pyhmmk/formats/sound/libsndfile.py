"""Decoding through soundfile."""

from __future__ import annotations

import io
import re
from contextlib import suppress
from typing import BinaryIO

import numpy as np
import soundfile

from pyhmmk.errors import InputError
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.sound.chains import ChainLink
from pyhmmk.formats.sound.sound import (
    BLOCK_SAMPLES,
    Blocks,
    NotAudioError,
    Sound,
    check_whole,
    is_placeholder,
    joined,
    scaled,
)

UNKNOWN_LENGTH = 1 << 62  # libsndfile gives the largest integer for streamed FLAC
RUN_UP = {"MP3": 1 << 18, "OGG": 1 << 16}  # samples in which a decoder settles after a seek
FLAC_START = re.compile(rb"fLaC[\0\x80]\0\0\x22")
# It only logs that a chunk is cut short.
SHORT_CHUNK = re.compile(r"(?:SSND|data|Data Size) *: (\d+) \(should be (\d+)")


def decoded(parts: list[ChainLink], path: PathLike) -> Sound:
    """The parts, one after another."""
    with _opened(parts[0].stream, path) as file:
        rate_hz, format = file.samplerate, file.format

    def blocks(first: int, stop: int) -> Blocks:
        position = 0
        for stream, n_skipped, n_samples in parts:
            with _opened(stream, path) as file:
                if file.samplerate != rate_hz:
                    raise InputError(
                        f"{path}: its rate changes from {rate_hz} to {file.samplerate} Hz; "
                        "convert its parts to one rate before joining them"
                    )
                start, end = position, position + (n_samples or file.frames)
                is_known = file.frames < UNKNOWN_LENGTH
                try:
                    if is_known and first >= end:
                        position = end
                    elif is_known and first - start > (n_early := RUN_UP.get(format, 0)):
                        position += file.seek(first - start - n_early + n_skipped) - n_skipped
                    else:
                        file.read(n_skipped, "float32")
                    # In blocks, so that a header cannot claim more memory than the file fills.
                    while (n_left := min(end, stop) - position) > 0:
                        block = file.read(min(n_left, BLOCK_SAMPLES), "float32", always_2d=True)
                        if not len(block):
                            break
                        yield position, scaled(block, path)
                        position += len(block)
                except soundfile.LibsndfileError as error:
                    cause = error.error_string
                    raise InputError(f"{path}: truncated or damaged ({cause})") from None
                if position >= stop:
                    return
                if is_known:
                    check_whole(end - start, position - start, path, "samples")
            stream.seek(0)
            if format == "FLAC" and len(FLAC_START.findall(stream.read())) > 1:
                raise joined(path)
        yield position, np.empty((0, 1), np.float32)

    return Sound(rate_hz, format, blocks)


def _opened(stream: BinaryIO, path: PathLike) -> soundfile.SoundFile:
    stream.seek(0)
    try:
        file = _Sequential(_Nameless(stream))
    except soundfile.LibsndfileError as error:
        raise NotAudioError(
            f"{path}: cannot be read as audio ({error.error_string.rstrip('.')}); "
            "if it has no header, set SOURCEFORMAT = NOHEAD"
        ) from None
    for n_promised, n_present in SHORT_CHUNK.findall(file.extra_info):
        if not is_placeholder(int(n_promised)):
            check_whole(int(n_promised), int(n_present), path)
    return file


class _Sequential(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """Else each read ends in a seek, which fails in streamed FLAC and upsets MP3's decoder."""
        return False


class _Nameless:
    """A stream without its name, from which soundfile would guess that x.raw has no header."""

    def __init__(self, stream: BinaryIO) -> None:
        self.read, self._seek, self.tell = stream.read, stream.seek, stream.tell

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> None:
        with suppress(OSError, ValueError):  # libsndfile sees from `tell` that it failed
            self._seek(offset, whence)
