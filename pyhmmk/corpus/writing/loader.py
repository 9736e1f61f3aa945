"""Handwritten lines through a front end, as they are or distorted."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL.Image import Image

from pyhmmk.corpus.failures import attempt
from pyhmmk.corpus.preparation import Preparation
from pyhmmk.corpus.recordings import Recordings
from pyhmmk.corpus.samples import CACHE_BYTES
from pyhmmk.corpus.writing.lines import Line, find_lines
from pyhmmk.errors import InputError, blaming
from pyhmmk.features.columns import line_columns
from pyhmmk.features.pen_script import down_strokes, hand_of, script_frames
from pyhmmk.features.pictures import Picture, line_on_page, whole_line
from pyhmmk.features.writing import Distortion, Traced, WritingSettings
from pyhmmk.formats.config import Config
from pyhmmk.formats.feature_file import Features
from pyhmmk.formats.pen.ink import Ink
from pyhmmk.formats.scans.images import read_image
from pyhmmk.formats.scans.pages import Page
from pyhmmk.formats.script import ScriptEntry
from pyhmmk.model.arrays import Floats, Points


class Tracer:
    """Knows the hands of these lines' writers, and the last page's image. Threads may share one."""

    def __init__(self, lines: Sequence[Line]) -> None:
        runs: dict[str, list[Points]] = {}
        for line in lines:
            strokes = attempt(down_strokes, line.source) if isinstance(line.source, Ink) else None
            if isinstance(strokes, np.ndarray):
                runs.setdefault(line.writer, []).append(strokes)
        self._hands = {writer: hand_of(strokes) for writer, strokes in runs.items()}
        self._recent = threading.local()

    def __getstate__(self) -> dict[str, Any]:
        return {"_hands": self._hands}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _recent=threading.local())

    def traced(
        self, line: Line, settings: WritingSettings, distortion: Distortion | None = None
    ) -> Traced:
        source, distortion = line.source, distortion or Distortion()
        if isinstance(source, Ink) != settings.is_pen:
            wanted = "pen traces, not scans" if settings.is_pen else "scans, not pen traces"
            raise InputError(f"{line.name}: this model is for {wanted}")
        if isinstance(source, Ink):
            with blaming(line.name):
                return script_frames(source, self._hands.get(line.writer), settings, distortion)
        picture = self.picture(line)
        with blaming(line.name):
            return line_columns(picture, settings, distortion)

    def picture(self, line: Line) -> Picture:
        image = self._image(line.image or "")
        with blaming(line.name):
            if isinstance(page := line.source, Page):
                return line_on_page(image, page, page.lines[line.number])
            return whole_line(image)

    def _image(self, path: str) -> Image:
        if getattr(self._recent, "path", None) != path:
            self._recent.image, self._recent.path = read_image(path), path
        return self._recent.image


class Writings(Recordings):
    """A loader of the lines that it is given, of files of one line, and of their feature files."""

    def __init__(
        self, front_end: Preparation, config: Config | None = None, lines: Sequence[Line] = ()
    ) -> None:
        super().__init__(front_end, config)
        self.tracer = Tracer(lines)
        self._lines: dict[ScriptEntry, tuple[Line, Distortion | None]] = {}
        self._statics: dict[ScriptEntry, Floats] = {}
        self._room = [4 * CACHE_BYTES]  # shared with the loaders from `through`

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_statics": {}, "_room": [0]}

    def add(self, line: Line, copy: int = 0) -> ScriptEntry:
        """Every copy after the first is distorted. They share a name, for warnings."""
        entry = ScriptEntry(line.name, line.path + f" (copy {copy})" * bool(copy))
        self._lines[entry] = line, Distortion.drawn(len(self._lines)) if copy else None
        return entry

    def remeasured(self, front_end: Preparation, n_threads: int | None) -> Recordings:
        return self.through(front_end)

    def statics(self, entry: ScriptEntry) -> Floats:
        """With half the digits, which is all that they need."""
        if (frames := self._statics.get(entry)) is None:
            assert self.front_end.writing
            line, distortion = self._lines[entry]
            traced = self.tracer.traced(line, self.front_end.writing, distortion)
            frames = traced.frames.astype(np.float16)
            self._room[0] -= frames.nbytes
            if self._room[0] > 0:
                self._statics[entry] = frames
        return frames

    def load(self, entry: ScriptEntry) -> Features:
        front_end = self.front_end
        assert front_end.writing
        if entry in self._lines:
            statics = self.statics(entry).astype(np.float32)
        elif self._maker(entry.path):
            return super().load(entry)
        else:
            (line, *others), _ = find_lines([entry.path], transcribed=False)
            if others or entry.first is not None:
                raise InputError(f"{entry.path}: give one line, or run `pyhmmk features --like`")
            statics = self.tracer.traced(line, front_end.writing).frames
        if not len(statics):
            raise InputError(f"{entry.logical}: the line is blank")
        frames = front_end.finished(statics).astype(np.float32, copy=False)
        return Features(frames, front_end.period_100ns, front_end.kind)
