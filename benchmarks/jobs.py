"""The one-command jobs, through the command and through Python, on a small and a large input."""

import shutil
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import soundfile
from harness import OUR_PROGRAMS, AbsentError, Ratio, Session, Table

import pyhmmk


class Job(NamedTuple):
    title: str
    data: Path
    command: str  # with DATA for the data, and OUT for what it writes
    call: Callable[[Path, Path], object] | None  # the same from Python
    peer: Callable[[Path], object] | None = None


def part(source: Path, pattern: str, step: int) -> Path:
    """A folder with every `step`th sample, and the files that go with it."""
    target = source.with_name(f"{source.name}-{step}")
    for path in sorted(source.glob(pattern))[::step]:
        (folder := target / path.parent.relative_to(source)).mkdir(parents=True, exist_ok=True)
        for companion in path.parent.glob(f"{path.name.partition('.')[0]}.*"):
            shutil.copy(companion, folder)
    return target


def amount(data: Path) -> str:
    if recordings := list(data.rglob("*.wav")):
        seconds = sum(soundfile.info(path).duration for path in recordings)
        return f"{len(recordings):,} recordings, {seconds:,.0f} s"
    return f"{len(list(data.rglob('*.gt.txt'))):,} lines"


def classifying(session: Session) -> Iterator[Job]:
    if not (fsdd := session.folder / "digits").exists():
        session.unpack("fsdd/fsdd.tar.xz")
        session.lay_out("fsdd", "fsdd", "digits")

    def train(data: Path, _: Path) -> object:
        paths = sorted(data.glob("*/*.wav"))
        frames = pyhmmk.AudioFeatures().fit_transform(paths)
        return pyhmmk.HMMClassifier().fit(frames, [path.parent.name for path in paths])

    def predict(data: Path, _: Path) -> object:
        model = pyhmmk.HMMClassifier.load(fsdd / "model")
        return model.predict(model.features(sorted(data.glob("*/*.wav"))))

    for data in part(fsdd / "train", "*/*.wav", 27), fsdd / "train":
        yield Job("Train a classifier", data, "pyhmmk train DATA -o OUT", train)
    (session.folder / "command").replace(fsdd / "model")
    for data in part(fsdd / "test", "*/*.wav", 30), fsdd / "test":
        yield Job("Classify", data, "pyhmmk predict digits/model DATA", predict)
    yield Job("Adapt a classifier", data, "pyhmmk adapt digits/model DATA -o OUT", None)
    yield Job("Export features", fsdd / "train", "pyhmmk features DATA -o OUT", None)


def pocketsphinx_alignment(session: Session) -> Callable[[Path], None] | None:
    try:
        peer = session.peer_module("pocketsphinx")
    except AbsentError:
        return None

    def search(decoder: Any, samples: bytes) -> None:
        decoder.start_utt()
        decoder.process_raw(samples, full_utt=True)
        decoder.end_utt()

    def align(data: Path) -> None:
        decoder = peer.Decoder(lm=None, loglevel="FATAL")
        for path in sorted(data.rglob("*.wav")):
            samples = soundfile.read(path, dtype="int16")[0].tobytes()
            words = path.with_suffix(".txt").read_text().lower().split()
            decoder.set_align_text(" ".join(filter(decoder.lookup_word, words)))
            with suppress(RuntimeError):  # it finds no path through a few
                search(decoder, samples)
                decoder.set_alignment()  # a second pass finds the phones
                search(decoder, samples)

    return align


def speaking(session: Session) -> Iterator[Job]:
    if not (an4 := session.folder / "spoken").exists():
        session.unpack("an4/an4.tar.xz")
        session.lay_out("an4", "an4", "spoken")
    dictionary, tests = session.folder / "an4/etc/an4.dic", part(an4 / "test", "*/*.wav", 50)

    def align(data: Path, out: Path) -> object:
        return pyhmmk.align_corpus(data, output=out)

    def train(data: Path, out: Path) -> object:
        return pyhmmk.train_recogniser(data, out, dictionary=dictionary)

    def transcribe(data: Path, _: Path) -> object:
        return list(pyhmmk.Transcriber(an4 / "model").transcribe(data))

    for data in tests, an4 / "train":
        yield Job("Align", data, "pyhmmk align DATA -o OUT", align, pocketsphinx_alignment(session))
    line = "pyhmmk train DATA --task transcribe --dictionary an4/etc/an4.dic -o OUT"
    yield Job("Train a recogniser", part(an4 / "train", "*/*.wav", 8), line, train)
    yield Job("Train a recogniser", an4 / "train", line, None)
    (session.folder / "command").replace(an4 / "model")
    for data in tests, an4 / "test":
        yield Job("Transcribe", data, "pyhmmk transcribe spoken/model DATA", transcribe)


def writing(session: Session) -> Iterator[Job]:
    if not (lines := (session := session.within("lines")).folder / "train").exists():
        session.unpack("peraire/lines.tar.xz")
    test, model = lines.with_name("test"), lines.with_name("model")

    def read(data: Path, _: Path) -> object:
        return list(pyhmmk.HandwritingReader(model).transcribe(data))

    line = "pyhmmk train DATA --task transcribe -o OUT"
    yield Job("Train a reader", part(lines, "*.gt.txt", 7), line, pyhmmk.train_handwriting)
    yield Job("Train a reader", lines, line, None)
    (session.folder.parent / "command").replace(model)
    for data in part(test, "*.gt.txt", 30), test:
        yield Job("Read handwriting", data, "pyhmmk transcribe lines/model DATA", read)


def run(session: Session) -> Table:
    session, rows, ratios = session.within("jobs").at_most(1), [], []
    for model in session.folder.glob("*/model"):
        shutil.rmtree(model)
    outputs = session.folder / "command", session.folder / "python"
    for jobs in (classifying,) if session.is_quick else (classifying, speaking, writing):
        for title, data, command, call, peer in jobs(session):
            for output in outputs:
                shutil.rmtree(output, ignore_errors=True)
            line = command.replace("DATA", str(data.relative_to(session.folder)))
            ways: dict[str, Callable[[], object]] = {
                "command": partial(session.call, OUR_PROGRAMS, line.replace("OUT", "command"))
            }
            ways |= {"python": partial(call, data, outputs[1])} if call else {}
            ways |= {"peer": partial(peer, data)} if peer else {}
            with warnings.catch_warnings(action="ignore", category=pyhmmk.InputWarning):
                seconds = session.medians(ways)
            times = (
                f"{seconds[x]:.2f}" if x in seconds else "" for x in ("command", "python", "peer")
            )
            rows.append([title, amount(data), *times])
            if peer:
                ratios = [Ratio(title, "PocketSphinx", seconds["peer"] / seconds["command"])]
    return Table(
        "CPU seconds on one thread; one run. Python's include a job's first imports.",
        ["Job", "Input", "Command", "Python", "PocketSphinx"],
        rows,
        ratios,
    )
