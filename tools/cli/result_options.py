"""The options that say where a tool's transcriptions go."""

from __future__ import annotations

from collections.abc import Iterable

from pyhmmk.formats.files import renamed
from pyhmmk.formats.labels import Transcription, write_labels
from pyhmmk.formats.mlf import write_mlf

from .options import Option
from .standard import HtkCall

RESULT_OPTIONS = (
    Option("-i mlf", "result_mlf", "write one master label file, not a file each", (str,)),
    Option("-l folder", "result_folder", "folder of the results; '*' suits an MLF", (str,)),
    Option("-y ext", "result_extension", "extension of the results", (str,), "rec"),
)


def write_results(call: HtkCall, results: Iterable[tuple[str, Transcription]]) -> None:
    """Each result goes under its data file's name, with the folder and extension replaced."""
    given, octal = call.options, not call.config.boolean("NONUMESCAPES", False)
    entries = (
        (renamed(name, given.result_folder, given.result_extension), transcription)
        for name, transcription in results
    )
    if given.result_mlf:
        write_mlf(given.result_mlf, entries, octal=octal)
    else:
        for path, transcription in entries:
            write_labels(path, transcription, octal=octal)
