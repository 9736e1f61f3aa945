"""The options that say where a tool's transcriptions go."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Sequence

from pyhmmk.errors import InputError, listing, warn
from pyhmmk.files.guard import will_write, will_write_each
from pyhmmk.files.kinds import MLF, NETWORK, RESULTS, TEXT
from pyhmmk.files.writing import renamed
from pyhmmk.formats.ctm import Row, write_ctm
from pyhmmk.formats.labels import Transcription, write_labels
from pyhmmk.formats.mlf import write_mlf
from pyhmmk.formats.script import ScriptEntry

from .options import Option
from .standard import HtkCall

RESULT_OPTIONS = (
    Option("-i mlf", "result_mlf", "write one master label file instead of separate files", (str,)),
    Option("-l folder", "result_folder", "folder for the results; use '*' with -i", (str,)),
    Option("-y ext", "result_extension", "extension of the results", (str,), "rec"),
)
CTM_OPTION = Option("--ctm file", "ctm", "write the best words, with confidences, as CTM", (str,))


def result_files(
    entries: Iterable[ScriptEntry], folder: str | None, extension: str
) -> list[tuple[str, str]]:
    """Each data file, and its result's path."""
    return [(entry.stretch, renamed(entry.logical, folder, extension)) for entry in entries]


def will_write_results(call: HtkCall, entries: Iterable[ScriptEntry]) -> None:
    given = call.options
    results = result_files(entries, given.result_folder, given.result_extension)
    if not given.result_mlf:
        return will_write_each(results, TEXT)
    will_write(given.result_mlf, MLF if given.result_extension == "lab" else RESULTS)
    sources: dict[str, str] = {}
    if shared := [
        f"{name} ({sources[name]} and {source})"
        for source, name in results
        if sources.setdefault(name, source) != source
    ]:
        warn(
            f"different files get one name in {given.result_mlf}, so only their order tells them "
            f"apart: {listing(shared)}; leave out -l, or name them as name=file"
        )
    return None


def will_write_lattices(call: HtkCall, entries: Iterable[ScriptEntry], extension: str) -> None:
    if call.options.result_folder == "*":
        raise InputError("lattices are files, so -l must name a real folder")
    will_write_each(result_files(entries, call.options.result_folder, extension), NETWORK)


def write_results(call: HtkCall, results: Iterable[tuple[str, Transcription]]) -> None:
    """Each result goes under its data file's name, with the folder and extension replaced."""
    given = call.options
    entries = (
        (renamed(name, given.result_folder, given.result_extension), transcription)
        for name, transcription in results
    )
    write_transcriptions(call, given.result_mlf, entries, quoted=False)


def write_ctm_results(path: str, rows: Sequence[Row]) -> None:
    """Rows name their data files. CTM gets the bare names, with folders only where those clash."""
    paths = {row.name: os.path.splitext(row.name)[0] for row in rows}
    n_uses = Counter(map(os.path.basename, paths.values()))
    names = {
        name: bare if n_uses[bare := os.path.basename(path)] == 1 else path
        for name, path in paths.items()
    }
    renamed_rows = (row._replace(name=names[row.name]) for row in rows)
    write_ctm(path, sorted(renamed_rows, key=lambda row: row.name))


def write_transcriptions(
    call: HtkCall, mlf: str | None, named: Iterable[tuple[str, Transcription]], quoted: bool = True
) -> None:
    """To one master label file, or else a file each. `quoted` heeds LABELSQUOTE."""
    octal = not call.config.boolean("NONUMESCAPES", False)
    mark = call.config.text("LABELSQUOTE", None) if quoted else None
    if mlf:
        write_mlf(mlf, named, octal=octal, mark=mark)
    else:
        for path, transcription in named:
            write_labels(path, transcription, octal=octal, mark=mark)
