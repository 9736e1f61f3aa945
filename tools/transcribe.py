"""pyhmmk transcribe: text from recordings, live audio or handwriting."""

from __future__ import annotations

import gc
import os
import sys
from functools import partial

from pyhmmk.corpus.failures import Failure
from pyhmmk.corpus.speech.untranscribed import find_recordings
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.files.guard import will_read, will_write
from pyhmmk.files.kinds import CTM, SRT, TEXTGRID
from pyhmmk.formats.ctm import Row, write_ctm
from pyhmmk.formats.praat.textgrid import Span, Tier, write_textgrid
from pyhmmk.formats.transcripts.subtitles import write_srt
from pyhmmk.systems.transcriber.transcriber import Transcriber, Transcript

from .cli.options import Option, UsageError, real, refuse_given
from .cli.progress import stage_bar
from .cli.recogniser_tasks import (
    DICTIONARY,
    GRAMMAR,
    LEVEL,
    LM,
    is_for_handwriting,
    transcriber_for,
    will_write_new,
)
from .cli.standard import ENCODING, THREADS
from .cli.tool import FAILED, INCOMPLETE, Call, Tool

READ_BYTES = 1 << 15
SPEECH_OPTIONS = (
    Option("--ctm file", "ctm", "also write the words' times and confidences as CTM", (str,)),
    Option("--srt folder", "srt", "also write subtitles for each recording", (str,)),
    Option(
        "--textgrid folder", "textgrid", "also write TextGrids of words and confidences", (str,)
    ),
    GRAMMAR,
    Option(
        "--rate hz",
        "rate_hz",
        "the sample rate of standard input, which is raw mono 16-bit little-endian audio "
        "(default: 16000)",
        (partial(real, low=1000, high=1e6),),
    ),
)
WRITING_OPTIONS = (
    Option(
        "--xml folder", "xml", "also write the ALTO and PAGE files, with the text filled in", (str,)
    ),
    Option(
        "--boxes file", "boxes", "also write words' and characters' boxes (TSV or .csv)", (str,)
    ),
    LEVEL,
)
OPTIONS = (
    LM._replace(help="use this ARPA file, not the model's own language model"),
    DICTIONARY._replace(help="more pronunciations; for handwriting, a list of all the words"),
    *SPEECH_OPTIONS,
    *WRITING_OPTIONS,
    Option("--overwrite", "overwrite", "replace existing subtitles, TextGrids and pages"),
    ENCODING,
    THREADS,
)


def run(call: Call) -> int:
    given = call.options
    if len(call.arguments) < 2:
        raise UsageError("name the model, then files, folders, or - for standard input")
    model, *data = call.arguments
    if is_for_handwriting(model):
        from .cli import writing_tasks

        refuse_given(given, SPEECH_OPTIONS, "to handwriting")
        return writing_tasks.transcribe(call)
    refuse_given(given, WRITING_OPTIONS, "to speech")
    if "-" in data and (len(data) > 1 or given.ctm or given.srt or given.textgrid):
        raise UsageError("standard input goes with no other data, and gives only text")
    if given.rate_hz and "-" not in data:
        raise UsageError("--rate is for standard input; a file's own header gives its rate")
    items = [] if "-" in data else find_recordings(data)
    will_read(item.audio for item in items)
    will_write(given.ctm, CTM)
    for folder, suffix, kind in ((given.srt, "srt", SRT), (given.textgrid, "TextGrid", TEXTGRID)):
        paths = {item.audio: _path(folder, item.name, suffix) for item in items if folder}
        will_write_new(paths, kind, given.overwrite)
    transcriber = transcriber_for(call)
    if not items:
        _listen(transcriber, given.rate_hz or 16000)
        gc.collect()  # a resampler that outlives the program complains of a leak
        return 0
    rows, n_failed, cut_short = list[Row](), 0, []
    with stage_bar() as progress:
        for each in transcriber.transcripts(items, bool(given.ctm or given.textgrid), progress):
            if isinstance(each, Failure):
                warn(each.message)
                n_failed += 1
                continue
            progress.print(f"{each.path}\t{each.text}")
            cut_short += [each.path] * each.is_partial
            if given.ctm:
                rows += (
                    Row(each.name, 1, x.start, x.end, x.text, x.confidence) for x in each.words
                )
            if given.srt:
                write_srt(_path(given.srt, each.name, "srt"), each.words)
            if given.textgrid:
                _write_textgrid(_path(given.textgrid, each.name, "TextGrid"), each)
    if n_failed == len(items):
        return FAILED
    if given.ctm:
        write_ctm(given.ctm, sorted(rows, key=lambda row: row.name))
    if cut_short:
        warn(f"no path reached the end, so the text is partial, in {listing(cut_short)}")
    return INCOMPLETE if n_failed else 0


def _path(folder: str, name: str, suffix: str) -> str:
    return os.path.join(folder, f"{name}.{suffix}")


def _write_textgrid(path: str, transcript: Transcript) -> None:
    words = [Span(x.start, x.end, x.text) for x in transcript.words]
    sure = [Span(x.start, x.end, f"{x.confidence:.2f}") for x in transcript.words]
    write_textgrid(path, [Tier("words", words), Tier("confidence", sure)], transcript.duration)


def _listen(transcriber: Transcriber, rate_hz: float) -> None:
    stream, is_first = transcriber.stream(rate_hz), True
    while True:
        piece = os.read(sys.stdin.fileno(), READ_BYTES)  # whatever has come, without waiting
        if is_first and piece.startswith((b"RIFF", b"fLaC", b"OggS", b"ID3", b"NIST")):
            raise InputError("standard input has a header; send raw samples, or name the file")
        is_first = False
        for utterance in stream.feed(piece) if piece else stream.finish():
            print(f"-\t{utterance.text}", flush=True)
        if not piece:
            return


TOOL = Tool(
    "pyhmmk transcribe",
    "MODEL DATA...",
    "Turn speech or handwriting into text, with a model from `pyhmmk train --task transcribe`.\n"
    "It prints each recording's or line's name, a tab and its text. Give each speaker a folder.",
    "pyhmmk transcribe model interviews/ --srt subtitles\n"
    "pyhmmk transcribe hand pages/ --xml filled\n"
    "arecord -t raw -f S16_LE -r 16000 | pyhmmk transcribe model - --grammar commands.txt",
    OPTIONS,
    run,
)
