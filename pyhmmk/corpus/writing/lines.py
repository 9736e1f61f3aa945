"""Finding handwritten lines, and their transcripts, in users' files and folders."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from pyhmmk.corpus.data.files import data_format
from pyhmmk.corpus.failures import Failure, attempt, failure_lines
from pyhmmk.corpus.writing.characters import tidy, tidy_lines
from pyhmmk.errors import InputError, listing, warn
from pyhmmk.files.audio_marks import AUDIO_SUFFIXES
from pyhmmk.files.guard import will_read
from pyhmmk.files.kinds import IMAGE_SUFFIXES
from pyhmmk.files.reading import files_within, plain_name, plain_suffix
from pyhmmk.files.text import read_text
from pyhmmk.formats.pen.files import pen_format, read_ink
from pyhmmk.formats.pen.ink import Ink
from pyhmmk.formats.scans.pages import Page, is_page_file, read_page

TEXT_SUFFIXES = (".gt.txt", ".txt")
SCAN_SUFFIXES = (*IMAGE_SUFFIXES, ".xml")
DERIVED = (".bin", ".nrm", ".raw")  # OCRopus and kraken put these before an image's extension


class Line(NamedTuple):
    name: str  # its file's path; "path#3", or "path#ID" on a page, for one of several
    path: str
    writer: str  # as the file names them, or else its folder
    text: str  # "" if it has no transcript
    source: Page | Ink | None = None  # None for an image of one line
    number: int = 0  # among its page's lines
    is_y_down: bool = False  # in a pen file, though not in its ink

    @property
    def image(self) -> str | None:
        if isinstance(self.source, Ink):
            return None
        return self.source.image if self.source else self.path


def holds_writing(path: str) -> bool:
    """Whether there are images or pen files, and no recordings."""
    files = list(files_within(path))
    if any(plain_suffix(file) in AUDIO_SUFFIXES or file.endswith("wav.scp") for file in files):
        return False
    return any(map(_kind, filter(os.path.isfile, files)))


def holds_scans(path: str) -> bool:
    """Whether there are images or pages, and nothing that a classifier could take."""
    files = list(files_within(path))
    is_scan = (_kind(x) in ("image", "page") for x in files if plain_suffix(x) in SCAN_SUFFIXES)
    return any(is_scan) and not any(plain_suffix(x) != ".txt" and data_format(x) for x in files)


def find_lines(
    paths: Sequence[str], transcribed: bool, level: str | None = None, with_texts: bool = False
) -> tuple[list[Line], list[Failure]]:
    """In order. If `transcribed`, an image with no transcript fails, and a page's empty lines go.

    `with_texts` reads the text files beside the lines even so.
    `level` chooses among a UNIPEN file's segments. The default is WORD, or else whole lines.
    """
    if missing := [path for path in paths if not os.path.exists(path)]:
        raise InputError(f"cannot be found: {listing(missing)}")
    files = dict.fromkeys(_layout_of(file) for path in paths for file in files_within(path))
    kinds = {file: _kind(file) for file in files}
    if odd := [path for path in paths if kinds.get(path) == ""]:
        raise InputError(f"not an image, a page or a pen file: {listing(odd)}")
    will_read(kinds)
    with_texts |= transcribed
    readers: dict[str, Callable[[str], list[Line]]] = {"page": _page_lines}
    readers["pen"] = partial(_pen_lines, level, with_texts)
    found = {file: attempt(readers[kind], file) for file, kind in kinds.items() if kind in readers}
    pages = [held for held in found.values() if isinstance(held, list) and held and held[0].image]
    will_read(page[0].image for page in pages)
    layouts = _main_layouts(pages, transcribed)
    lines, failures = list[Line](), []
    for file, kind in kinds.items():
        if kind == "image" and os.path.realpath(file) not in layouts:
            found[file] = attempt(partial(_image_line, with_texts), file)
        if isinstance(held := found.get(file, []), InputError):
            failures.append(Failure(file, str(held)))
        elif not (held and transcribed):
            lines += held
        elif not (written := [line for line in held if line.text]):
            failures.append(Failure(file, f"{file}: it has no transcript"))
        elif layouts.get(os.path.realpath(held[0].image or file), file) == file:
            lines += written
    if not lines:
        wanted = "handwriting with a transcript" if transcribed else "handwriting"
        raise InputError(f"there is no {wanted} in {listing(paths)}{failure_lines(failures)}")
    return lines, failures


def _main_layouts(pages: list[list[Line]], transcribed: bool) -> dict[str, str]:
    """For each image, the file that has its transcript: not one that we wrote, and the nearest."""

    def rank(lines: list[Line]) -> tuple[bool, bool, int]:
        page = lines[0].source
        assert isinstance(page, Page)
        steps = os.path.relpath(lines[0].path, os.path.dirname(page.image) or ".").count(os.sep)
        return not any(line.text for line in lines), page.is_ours, steps

    main, passed_over = dict[str, list[Line]](), []
    for lines in sorted(pages, key=rank):
        chosen = main.setdefault(os.path.realpath(lines[0].image or ""), lines)
        if [line.text for line in lines] != [line.text for line in chosen]:
            passed_over.append(f"{lines[0].path} for {chosen[0].path}")
    if passed_over and transcribed:
        warn(f"some pages have two transcripts; passed over {listing(passed_over)}")
    return {image: lines[0].path for image, lines in main.items()}


def _kind(path: str) -> str:
    if (suffix := plain_suffix(path)) in IMAGE_SUFFIXES:
        return "image"
    with suppress(InputError, OSError):
        if suffix == ".xml" and is_page_file(path):
            return "page"
        if suffix == ".inkml" or pen_format(path) in ("unipen", "inkml", "iam"):
            return "pen"
    return ""


def _stem(path: str) -> str:
    return os.path.splitext(plain_name(path))[0]


def _layout_of(path: str) -> str:
    """A page's image stands for the XML file of its name."""
    is_image = plain_suffix(path) in IMAGE_SUFFIXES
    layout = f"{_stem(path)}.xml"
    return layout if is_image and os.path.isfile(layout) and _kind(layout) == "page" else path


def _image_line(with_text: bool, path: str) -> list[Line]:
    return [Line(path, path, os.path.dirname(path), _text_beside(path) if with_text else "")]


def _page_lines(path: str) -> list[Line]:
    if not (page := read_page(path)).lines:
        raise InputError(f"{path}: it has no lines; find them with the program that made it")
    return [
        Line(f"{path}#{x.id or at + 1}", path, os.path.dirname(path), tidy(x.text), page, at)
        for at, x in enumerate(page.lines)
    ]


def _pen_lines(level: str | None, with_text: bool, path: str) -> list[Line]:
    inks = read_ink(path, level) if level else _words_or_lines(path)
    is_y_down = pen_format(path) in ("inkml", "iam")
    if len(inks) == 1:
        text = tidy(inks[0].label) or (_text_beside(path) if with_text else "")
        return [
            Line(path, path, inks[0].writer or os.path.dirname(path), text, inks[0], 0, is_y_down)
        ]
    return [
        Line(f"{path}#{number}", path, ink.writer or path, tidy(ink.label), ink, 0, is_y_down)
        for number, ink in enumerate(inks, 1)
    ]


def _words_or_lines(path: str) -> list[Ink]:
    for level in ("WORD", "LINE", "TEXT") if pen_format(path) == "unipen" else ():
        with suppress(InputError):
            return read_ink(path, level)
    return read_ink(path)


def _text_beside(path: str) -> str:
    if not (file := next(filter(os.path.isfile, _text_names(_stem(path))), None)):
        return ""
    if len(rows := tidy_lines(read_text(file))) > 1:
        raise InputError(
            f"{file} has {len(rows)} lines, and must have one; for a whole page, export ALTO or "
            "PAGE XML from eScriptorium or Transkribus, which find its lines"
        )
    return "".join(rows)


def _text_names(stem: str) -> Iterator[str]:
    for name in (stem, *(stem.removesuffix(x) for x in DERIVED if stem.endswith(x))):
        for suffix in TEXT_SUFFIXES:
            yield from (name + suffix, name + suffix.upper(), name + suffix[:-3] + "TXT")
