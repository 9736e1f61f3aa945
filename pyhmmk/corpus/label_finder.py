"""Finding the labels of a data file: in master label files first, then on disk."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pyhmmk.errors import InputError, listing, warn
from pyhmmk.files.guard import will_read
from pyhmmk.files.names import slashed
from pyhmmk.files.writing import PathLike, renamed
from pyhmmk.formats.config import Config
from pyhmmk.formats.labels import (
    HigherLabel,
    Label,
    Transcription,
    at_level,
    check_label_format,
    read_labels,
    strip_context,
)
from pyhmmk.formats.masks import mask_capture, matches
from pyhmmk.formats.mlf import MlfEntry, read_mlf


class MissingLabelsError(InputError):
    """`names` are the label files that were sought and not found."""

    def __init__(self, message: str, names: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.names = list(names)


class LabelFilter(NamedTuple):
    """What the configuration keeps of a transcription as it is loaded."""

    alternative: int = 0  # counted from 1; 0 keeps all
    level: int = 0
    strip_contexts: bool = False

    @classmethod
    def from_config(cls, config: Config) -> LabelFilter:
        alternative, level = config.integer("TRANSALT", 0), config.integer("TRANSLEV", 0)
        if min(alternative, level) < 0:
            raise InputError(
                "TRANSALT and TRANSLEV count from 1 (0 keeps all); neither is negative"
            )
        return cls(alternative, level, config.boolean("STRIPTRIPHONES", False))

    def apply(self, transcription: Transcription, name: str) -> Transcription:
        if self.alternative > len(transcription):
            raise InputError(f"{name} has no alternative {self.alternative}; check TRANSALT")
        if self.alternative:
            transcription = [transcription[self.alternative - 1]]
        if self.level:
            had_labels = any(transcription)
            transcription = [at_level(labels, self.level) for labels in transcription]
            if had_labels and not any(transcription):
                raise InputError(f"{name} has no level {self.level}; check TRANSLEV")
        if self.strip_contexts:
            transcription = [[_stripped(label) for label in labels] for labels in transcription]
        return transcription


def _stripped(label: Label) -> Label:
    higher = tuple(HigherLabel(strip_context(name), score) for name, score in label.higher)
    return label._replace(name=strip_context(label.name), higher=higher)


class LabelFinder:
    """HTK's -I, -L, -X and -G. The first MLF entry that matches and leads to labels wins."""

    def __init__(
        self,
        mlfs: Iterable[PathLike] = (),
        folder: str | None = None,
        extension: str = "lab",
        format: str | None = None,
        config: Config | None = None,
    ) -> None:
        self.mlfs = [str(path) for path in mlfs]
        self.folder = folder
        self.extension = extension
        if format is None and config is not None:
            format = config.text("SOURCELABEL", "HTK")
        self.format = check_label_format(format or "HTK")
        self.filter = LabelFilter() if config is None else LabelFilter.from_config(config)
        self.mask = config.text("LABFILEMASK", None) if config else None
        self._entries = [entry for path in self.mlfs for entry in read_mlf(path)]
        self._n_uses = Counter(entry.pattern for entry in self._entries)
        # A pattern is filed under its longest run of plain characters, which every name that it
        # matches must contain. Runs at the end of a pattern need only one look-up per length.
        self._by_ending: dict[int, dict[str, list[int]]] = {}
        self._by_part: dict[int, dict[str, list[int]]] = {}
        for index, entry in enumerate(self._entries):
            *inner, ending = entry.pattern.replace("?", "*").split("*")
            part = max(inner, key=len, default="")
            # The extension does not count, since all patterns share it.
            is_ending = bool(ending) and len(os.path.splitext(f"x{ending}")[0]) > len(part)
            table, key = (self._by_ending, ending) if is_ending else (self._by_part, part)
            table.setdefault(len(key), {}).setdefault(key, []).append(index)

    def label_name(self, name: str) -> str:
        """The label file that goes with a data file or logical name."""
        if self.mask and not (name := mask_capture(self.mask, whole := name) or ""):
            raise InputError(f"{whole} does not fit LABFILEMASK = {self.mask}")
        return renamed(name, self.folder, self.extension)

    def find(self, name: str) -> list[Label]:
        """The first alternative of the labels of a data file or logical name."""
        return self.alternatives(name)[0]

    def alternatives(self, name: str) -> Transcription:
        return self.load(self.label_name(name))

    def load(self, label_name: str, format: str | None = None) -> Transcription:
        """The labels under exactly this name, whatever the folder and extension settings."""
        if (place := self._locate(label_name)) is None:
            raise self._missing([label_name])
        return self._read(place, label_name, format or self.format)

    def _read(self, place: MlfEntry | str, label_name: str, format: str) -> Transcription:
        found = (
            read_labels(place, format) if isinstance(place, str) else place.transcription(format)
        )
        return self.filter.apply(found, label_name)

    def find_all(self, names: Sequence[str]) -> Iterator[list[Label]]:
        """`find` for each, once all have been checked."""
        label_names = [*map(self.label_name, names)]
        for label_name, place in zip(label_names, self._checked(names, label_names), strict=True):
            yield self._read(place, label_name, self.format)[0]

    def check(self, names: Sequence[str]) -> list[MlfEntry | str]:
        """Where each data file's labels are. One error names all that have none, or another's."""
        return self._checked(names, [*map(self.label_name, names)])

    def _checked(self, names: Sequence[str], label_names: list[str]) -> list[MlfEntry | str]:
        places = [*map(self._locate, label_names)]
        pairs = zip(label_names, places, strict=True)
        if missing := {label_name: 0 for label_name, place in pairs if place is None}:
            raise self._missing(list(missing))
        found = [place for place in places if place is not None]
        will_read(place for place in found if isinstance(place, str))
        self._check_sharing(names, found)
        return found

    def unused(self, places: Iterable[MlfEntry | str]) -> list[str]:
        """The names of the other transcriptions in the MLFs, or else in the label folder."""
        used = {place if isinstance(place, str) else place.pattern for place in places}
        names = [entry.pattern for entry in self._entries if entry.arrow is None]
        if not self.mlfs and self.folder and os.path.isdir(self.folder):
            files = sorted(n for n in os.listdir(self.folder) if n.endswith(f".{self.extension}"))
            names = [renamed(name, self.folder) for name in files]
        return [name for name in dict.fromkeys(names) if name not in used]

    def _rivals(self) -> dict[MlfEntry, MlfEntry]:
        """For an entry, a later one of its MLF with the same pattern and other labels."""
        firsts: dict[tuple[str, str], MlfEntry] = {}
        rivals: dict[MlfEntry, MlfEntry] = {}
        for entry in self._entries:
            if self._n_uses[entry.pattern] > 1 and not entry.arrow:
                first = firsts.setdefault((entry.source, entry.pattern), entry)
                if first.body.split() != entry.body.split():
                    rivals.setdefault(first, entry)
        return rivals

    def _check_sharing(self, names: Sequence[str], places: Sequence[MlfEntry | str]) -> None:
        """Files of one name in different folders take the same labels, rightly or not."""
        users: dict[MlfEntry | str, list[str]] = {}
        for name, place in zip(names, places, strict=True):
            users.setdefault(place, []).append(name)
        rivals = self._rivals()
        conflicts: list[str] = []
        doubts: list[str] = []
        for place, files in users.items():
            if not isinstance(place, str) and place in rivals:
                (conflicts if len(files) > 1 else doubts).append(
                    f"{listing(dict.fromkeys(files), ' and ')} would take the first "
                    f'"{place.pattern}", but {place.source} gives it different labels on lines '
                    f"{place.line} and {rivals[place].line}"
                )
            elif len(files) > 1 and len(set(map(os.path.dirname, files))) > 1:
                name = place if isinstance(place, str) else place.pattern
                # A pattern such as */one*.lab is meant for many files, as is one given for each.
                if not {"*", "?"} & set(os.path.basename(name)) and self._n_uses[name] < len(files):
                    doubts.append(f"{listing(files, ' and ')} share the labels {name}")
        remedy = 'put the folders in the patterns, as in "*/zero/1.lab", or give names as name=file'
        if conflicts:
            raise InputError(f"{listing(conflicts, '; ')}; {remedy}")
        if doubts:
            warn(f"{listing(doubts, '; ')}; if that is not meant, {remedy}")

    def is_same_source(self, path: str, label_name: str) -> bool:
        """Whether the labels under a name are those of the file or MLF entry `path`."""
        place = self._locate(label_name)
        if isinstance(place, str) and os.path.exists(path):
            return os.path.samefile(place, path)
        return not os.path.exists(path) and place == self._locate(path)

    def _matching(self, label_name: str) -> Iterator[MlfEntry]:
        label_name = slashed(label_name)
        rooted = f"/{label_name}"  # so that */x.lab matches x.lab
        candidates: set[int] = set()
        for length, table in self._by_ending.items():
            candidates.update(table.get(rooted[-length:], ()))
        for length, table in self._by_part.items():
            for start in range(len(rooted) - length + 1 if length else 1):
                candidates.update(table.get(rooted[start : start + length], ()))
        for index in sorted(candidates):
            pattern = self._entries[index].pattern
            if matches(pattern, rooted if pattern.startswith("*/") else label_name):
                yield self._entries[index]

    def _locate(self, label_name: str) -> MlfEntry | str | None:
        for entry in self._matching(label_name):
            if entry.arrow is None:
                return entry
            parts = slashed(label_name).split("/")
            for depth in range(1, len(parts) + 1 if entry.arrow == "=>" else 2):
                if _is_file(path := os.path.join(entry.folder, *parts[-depth:])):
                    return path
        return label_name if _is_file(label_name) else None

    def _missing(self, names: list[str]) -> MissingLabelsError:
        from difflib import get_close_matches

        first = names[0]
        message = f"no labels for {len(names)} files: " if len(names) > 1 else "no labels for "
        folders = [entry.folder for entry in self._matching(first)]
        tried = listing(dict.fromkeys([*self.mlfs, *folders, os.path.dirname(first) or "."]))
        message += f"{listing(names)}; looked in {tried}"
        by_name = {os.path.basename(entry.pattern): entry for entry in reversed(self._entries)}
        if nearest := get_close_matches(os.path.basename(first), by_name, n=1, cutoff=0):
            entry = by_name[nearest[0]]
            message += (
                f'; the nearest pattern is "{entry.pattern}" ({entry.source}, line {entry.line})'
            )
        return MissingLabelsError(f"{message}; check -I, -L and -X", names)


def _is_file(path: str) -> bool:
    return os.path.exists(path) and not os.path.isdir(path)  # a pipe will do
