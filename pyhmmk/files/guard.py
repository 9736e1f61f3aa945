"""The output guard: no file is written where that would lose something of the user's.

A command runs inside `guarding`, and names its outputs with `will_write` before the long work.
Every file that it opens, or names with `will_read`, is checked against them, in either order.
"""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple
from unicodedata import normalize

from pyhmmk.errors import InputError
from pyhmmk.files.kinds import Kind, other_kind
from pyhmmk.files.names import check_output_name, slashed

PathLike = str | os.PathLike[str]
Identity = tuple[int, int, int]

STANDARD_STREAMS = {"/dev/stdout": 1, "/dev/stderr": 2}
DESCRIPTOR_PATH = re.compile(r"/(?:dev|proc/self)/fd/([0-9]+)")


class _Output(NamedTuple):
    path: str
    real_path: str
    source: object  # two outputs may share a path only if they have the same one
    needs_sync: bool


class _Ledger:
    """A command's inputs and outputs. Inputs are looked up only once an output replaces a file."""

    def __init__(self) -> None:
        self.unexamined: set[str] = set()
        self.unlisted: list[Iterable[PathLike | None]] = []
        self.examined: set[str] = set()
        self.inputs: set[Identity] = set()
        self.outputs: dict[str, list[_Output]] = {}  # by real path, without regard to case
        self.by_path: dict[str, _Output] = {}
        self.replaced: dict[Identity, str] = {}
        self.recognised: set[Identity] = set()  # those of them that have a mark of their kind
        self.real_folders: dict[str, str] = {}
        self.refusal: str | None = None

    def examine_inputs(self) -> None:
        if self.refusal:
            raise InputError(self.refusal)
        while self.unlisted:
            self.unexamined.update(os.fspath(path) for path in self.unlisted.pop() if path)
        paths, self.unexamined = self.unexamined, set()
        for path in tuple(paths):  # other threads may still add to it
            if status := _status(path):
                self.examined.add(path)
                self.inputs.add(identity := _identity(status))
                if identity in self.replaced:
                    self.refuse_input(self.replaced[identity])

    def refuse_input(self, path: str) -> None:
        # It is kept, because a caller may take the error for one bad file among many, and go on.
        self.refusal = f"{path} is one of the inputs; name another file to write"
        raise InputError(self.refusal)

    def claim(
        self,
        path: str,
        kinds: tuple[Kind, ...],
        source: object,
        updates: Iterable[str] = (),
        is_bulk: bool = False,
    ) -> _Output | None:
        check_output_name(path)
        status = _status(path)
        if status and stat.S_ISDIR(status.st_mode):
            raise InputError(f"{path} is a folder; name a file")
        if (status and not stat.S_ISREG(status.st_mode)) or descriptor_of(path) is not None:
            return None
        identity = status and _identity(status)
        is_update = identity is not None and identity in map(_identity_at, updates)
        output = _Output(path, self._real_path(path), source, is_update or not is_bulk)
        if not self.is_new(output, is_update):
            return output
        if status and identity:
            check_writable(path)
            if not is_update:
                self.examine_inputs()
                if identity in self.inputs:
                    self.refuse_input(path)
                if kinds:
                    check_kind(path, *kinds)
                if kinds and kinds[0].start:
                    self.recognised.add(identity)
                self.replaced[identity] = path
        return output

    def is_new(self, output: _Output, is_update: bool) -> bool:
        path, real_path, source, _ = output
        alike = self.outputs.setdefault(normalize("NFC", real_path).casefold(), [])
        for other in alike:
            if other.real_path == real_path or _are_one_name(other.real_path, real_path):
                if not is_update and (other.source, other.real_path) != (source, real_path):
                    raise InputError(_clash(other, output))
                self.by_path.setdefault(slashed(path), output)
                return False
        alike.append(output)
        self.by_path[slashed(path)] = output
        return True

    def _real_path(self, path: str) -> str:
        """Its folder must be there to write in, or else be one that can be made."""
        folder, name = os.path.split(os.path.realpath(path) if os.path.islink(path) else path)
        if name in ("", ".", ".."):
            raise InputError(f"{path} names a folder; name a file")
        if folder not in self.real_folders:
            check_folder(folder)
            self.real_folders[folder] = os.path.realpath(folder)
        return os.path.join(self.real_folders[folder], name)


_LEDGERS: list[_Ledger] = []  # not a context variable, since worker threads read and write too


@contextmanager
def guarding() -> Iterator[None]:
    """The block is one command. A process runs one at a time, but they may nest."""
    _LEDGERS.append(ledger := _Ledger())
    try:
        yield
    finally:
        _LEDGERS.remove(ledger)


def will_read(paths: Iterable[PathLike | None]) -> None:
    """For files that are opened only once the long work has begun."""
    if _LEDGERS:
        (ledger := _LEDGERS[-1]).unlisted.append(paths)
        if ledger.replaced:
            ledger.examine_inputs()


def note_input(path: PathLike) -> None:
    """Readers call this for each file that they open."""
    if _LEDGERS and (path not in (ledger := _LEDGERS[-1]).examined or ledger.refusal):
        ledger.unexamined.add(os.fspath(path))
        if ledger.replaced:
            ledger.examine_inputs()


def will_write(
    path: PathLike | None, *kinds: Kind, source: object = None, updates: Iterable[str] = ()
) -> None:
    """Refuse an output that cannot be written, or would replace an input or another kind of file.

    It may replace one of `updates`. It may be named again only with the same `source`.
    """
    if path is not None:
        _ledger().claim(os.fspath(path), kinds, source or object(), updates)


def will_write_each(
    sources_and_paths: Iterable[tuple[str, str]], *kinds: Kind, in_place: bool = False
) -> None:
    """An output for each of many inputs. They can be made again, so they are not synced."""
    ledger = _ledger()
    for source, path in sources_and_paths:
        ledger.claim(path, kinds, source, [source] if in_place else (), is_bulk=True)


def will_fill(folder: PathLike, names: Iterable[str], ours: Iterable[str]) -> None:
    """These files, in a folder. They may replace only those that an earlier run left: `ours`."""
    check_folder(folder)
    ledger, earlier = _ledger(), set(ours)
    if status := _status(folder):
        ledger.examine_inputs()
        if _identity(status) in ledger.inputs:
            raise InputError(f"{folder} is one of the inputs; name another folder to write")
    for name in names:
        if os.path.lexists(path := os.path.join(folder, name)) and name not in earlier:
            raise InputError(
                f"{path} was made by another tool, and would be lost; name another folder"
            )
        ledger.claim(path, (), path, is_bulk=os.sep in name)


def is_earlier_output(path: str) -> bool:
    """Whether the command is to replace this file, having found it to be of its own kind."""
    return bool(recognised := _ledger().recognised) and _identity_at(path) in recognised


def before_writing(path: str, status: os.stat_result | None) -> bool:
    """The last check, of outputs that were not named too. Returns whether to sync the file."""
    if not _LEDGERS:
        if status:
            check_writable(path)
        return True
    if (ledger := _LEDGERS[-1]).refusal:
        raise InputError(ledger.refusal)
    output = ledger.by_path.get(slashed(path)) or ledger.claim(path, (), path)
    if status:
        ledger.replaced.pop(_identity(status), None)
    return output is None or output.needs_sync


def check_distinct(real_paths: Iterable[str]) -> None:
    """Refuse names that this file system takes for one, even where no command is running."""
    ledger = _Ledger()
    for path in real_paths:
        ledger.is_new(_Output(path, path, path, False), False)


def real_path(path: str) -> str:
    """That of an output was found when it was claimed."""
    output = _LEDGERS[-1].by_path.get(slashed(path)) if _LEDGERS else None
    return output.real_path if output else os.path.realpath(path)


def check_kind(path: str, *kinds: Kind) -> None:
    if found := other_kind(path, kinds):
        raise InputError(
            f"{path} holds {found.name}, not {kinds[0].name}, and would be lost; "
            "name another file to write, or remove it"
        )


def check_writable(path: PathLike) -> None:
    """A rename would replace the file whatever its own permissions."""
    if not os.access(path, os.W_OK):
        raise InputError(f"{path} is write-protected; name another output, or allow writing to it")


def check_folder(folder: PathLike) -> None:
    check_output_name(os.fspath(folder))
    if not os.path.isdir(nearest := _nearest(folder)):
        raise InputError(f"{nearest} is a file; name a folder to write to")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"the folder {nearest} cannot be written to; name another")


def descriptor_of(path: PathLike) -> int | None:
    """Of names such as /dev/stdout, which we understand on Windows too."""
    found = DESCRIPTOR_PATH.fullmatch(name := slashed(os.path.normpath(path)))
    return int(found[1]) if found else STANDARD_STREAMS.get(name)


def _ledger() -> _Ledger:
    return _LEDGERS[-1] if _LEDGERS else _Ledger()


def _status(path: PathLike) -> os.stat_result | None:
    try:
        return os.stat(path)
    except (OSError, ValueError):
        return None


def _identity(status: os.stat_result) -> Identity:
    """With the time, since a new file may get the number of one that was replaced."""
    return status.st_dev, status.st_ino, status.st_mtime_ns * stat.S_ISREG(status.st_mode)


def _identity_at(path: str) -> Identity | None:
    return _identity(status) if (status := _status(path)) else None


def _nearest(folder: PathLike) -> str:
    """The folder, or the nearest thing above it that exists."""
    path = os.fspath(folder)
    while not os.path.exists(path) and path != (above := os.path.dirname(path)):
        path = above
    return path or "."


def _are_one_name(first: str, second: str) -> bool:
    """Whether the file system takes two spellings for one. Only trying it shows."""
    from tempfile import TemporaryDirectory

    pairs = zip(first.split(os.sep), second.split(os.sep), strict=True)
    with TemporaryDirectory(prefix=".", dir=_nearest(os.path.dirname(first))) as trial:
        for number, (one, other) in enumerate(pair for pair in pairs if pair[0] != pair[1]):
            os.makedirs(os.path.join(trial, str(number), one))
            if not os.path.exists(os.path.join(trial, str(number), other)):
                return False
    return True


def _clash(first: _Output, second: _Output) -> str:
    if first.real_path != second.real_path:
        return f"{first.path} and {second.path} are one file on this file system; rename one"
    if all(isinstance(one.source, str) and one.source != one.path for one in (first, second)):
        return (
            f"{second.path} would stand for both {first.source} and {second.source}; "
            "give one of them another name, as name=file"
        )
    return f"{second.path} is named for two outputs; give each its own file"
