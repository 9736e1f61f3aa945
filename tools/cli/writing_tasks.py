"""`pyhmmk transcribe`, `align` and `features`, for handwriting."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from pyhmmk.corpus.datasets import Dataset
from pyhmmk.corpus.failures import Failure, attempts, skip_or_refuse
from pyhmmk.corpus.feature_folder import will_write_feature_folder, write_feature_folder
from pyhmmk.corpus.preparation import Preparation
from pyhmmk.corpus.writing.characters import MARGIN, as_on_line, model_of
from pyhmmk.corpus.writing.fitting import fitted_front_end
from pyhmmk.corpus.writing.lines import Line, find_lines
from pyhmmk.corpus.writing.loader import Writings
from pyhmmk.errors import InputError, warn
from pyhmmk.files.guard import will_read, will_write
from pyhmmk.files.kinds import LAYOUT, table
from pyhmmk.files.names import below_shared_folder
from pyhmmk.formats.scans.filled import Box, write_filled
from pyhmmk.formats.scans.pages import Page
from pyhmmk.formats.tables.writing import write_table
from pyhmmk.systems.handwriting.reader import HandwritingReader, Reading
from pyhmmk.systems.handwriting.training import HandwritingJob

from .options import UsageError
from .progress import stage_bar
from .recogniser_tasks import reader_for, will_write_new
from .tool import FAILED, INCOMPLETE, Call

BOXES = "boxes.tsv"
BOX_COLUMNS = ("line", "kind", "text", "x min", "y min", "x max", "y max", "confidence")


def transcribe(call: Call) -> int:
    given, data = call.options, call.arguments[1:]
    if "-" in data:
        raise UsageError("standard input is for audio; name files or folders")
    lines, failures = find_lines(data, False, given.level)
    will_read([*given.dictionaries, given.lm])
    will_write(given.boxes, table(*BOX_COLUMNS))
    pages = _page_outputs(lines, given.xml, given.overwrite) if given.xml else {}
    if given.xml and not pages:
        raise UsageError("--xml fills in ALTO and PAGE files, and there are none; use --boxes")
    reader = reader_for(call)
    readings, has_boxes = [], bool(pages or given.boxes)
    with stage_bar() as progress:
        for each in reader.readings(
            lines, progress, with_boxes=has_boxes, with_confidences=has_boxes
        ):
            if isinstance(each, Failure):
                failures.append(each)
                continue
            progress.print(f"{each.line.name}\t{each.text}")
            readings.append(each)
    return _finish(readings, failures, given.boxes, pages)


def align(call: Call) -> int:
    given = call.options
    if len(call.arguments) > 1:
        raise UsageError("handwriting needs no dictionary; name only the corpus")
    if model := given.model:
        lines, failures = find_lines(call.arguments, True, given.level)
    else:
        folder = os.path.join(given.output, "model")
        job = HandwritingJob(call.arguments[0], folder, level=given.level)
        lines, failures = job.lines, list(job.left_out)
    will_write(boxes := os.path.join(given.output, BOXES), table(*BOX_COLUMNS))
    pages = _page_outputs(lines, given.output, given.overwrite)
    if not model:
        with stage_bar() as progress:
            model = job.run(given.n_threads, progress, progress.print)
    found = HandwritingReader(model, n_threads=given.n_threads).alignments(lines)
    readings = [each for each in found if isinstance(each, Reading)]
    failures += [each for each in found if isinstance(each, Failure)]
    print(f"{len(readings)} of {len(readings) + len(failures)} aligned")
    return _finish(readings, failures, boxes, pages)


def features(call: Call, stored: Preparation | None) -> int:
    given = call.options
    lines, failures = find_lines(call.arguments, False, given.level, with_texts=True)
    will_write_feature_folder(given.output, _dataset(lines))
    front_end = stored or fitted_front_end(lines, given.n_threads)
    if not front_end.writing:
        raise InputError(f"{given.like} is for {front_end.input} input, not for handwriting")
    loader, right_to_left = Writings(front_end, lines=lines), front_end.writing.right_to_left
    made = list(attempts(loader.load, list(map(loader.add, lines)), given.n_threads))
    faults = [InputError(x.cause) for x in failures] + [
        x for x in made if isinstance(x, InputError)
    ]
    lines = [line for line, x in zip(lines, made, strict=True) if not isinstance(x, InputError)]
    sequences = [x.frames for x in made if not isinstance(x, InputError)]
    skip_or_refuse(faults, given.skip_bad, bool(lines))
    units = [
        [MARGIN, *map(model_of, as_on_line(line.text, right_to_left)), MARGIN] if line.text else []
        for line in lines
    ]
    write_feature_folder(given.output, _dataset(lines), front_end, sequences, units)
    print(f"{len(lines)} lines, {front_end.kind} of width {sequences[0].shape[1]}: {given.output}")
    return INCOMPLETE if faults else 0


def _dataset(lines: Sequence[Line]) -> Dataset:
    names, texts = [line.name for line in lines], [line.text for line in lines]
    return Dataset("handwriting", names, texts, [line.writer for line in lines], [])


def _page_outputs(lines: Sequence[Line], folder: str, overwrite: bool) -> dict[str, str]:
    """For each page, its output."""
    pages = list({x.path: None for x in lines if isinstance(x.source, Page)})
    names = zip(pages, below_shared_folder(pages), strict=True)
    paths = {page: os.path.join(folder, name) for page, name in names}
    will_write_new(paths, LAYOUT, overwrite)
    return paths


def _finish(
    readings: Sequence[Reading],
    failures: Sequence[Failure],
    boxes: str | None,
    pages: dict[str, str],
) -> int:
    for _, cause in failures:
        warn(cause)
    if not readings:
        return FAILED
    if boxes:
        write_table(boxes, [BOX_COLUMNS, *(row for each in readings for row in _rows(each))])
    filled: dict[str, dict[int, list[Box]]] = {}
    for line, _, words in readings:
        if line.path in pages:
            filled.setdefault(line.path, {})[line.number] = words
    for source, by_line in filled.items():
        write_filled(pages[source], source, by_line)
    return INCOMPLETE if failures else 0


def _rows(reading: Reading) -> Iterable[list[str | float]]:
    for word in reading.words:
        for kind, box in (("word", word), *(("character", x) for x in word.characters)):
            sure = "" if box.confidence is None else round(box.confidence, 2)
            yield [reading.line.name, kind, box.text, *(float(f"{x:.6g}") for x in box[1:5]), sure]
