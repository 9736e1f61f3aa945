"""USAGE: lay_out.py CORPUS SOURCE OUT

Split a public corpus into the folders that `pyhmmk train` and `pyhmmk evaluate` take.
docs/corpora.md says where to get each SOURCE. OUT must not exist yet.

CORPUS       SOURCE holds                     OUT gets
fsdd         recordings/                      train, test
an4          etc/ and wav/                    train, test
librispeech  speakers.tsv and test-clean/     train, dev, test
peraire      data/train/ and data/test/       train, dev, test, and train-small: every seventh line
cremma       one manuscript's pages           train, test
cedar        data/6/, data/7/ and include/    train, dev, test, dev-letters, test-letters, words.txt
"""

import re
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

import soundfile
from PIL import Image

from pyhmmk.corpus.writing.characters import tidy
from pyhmmk.errors import InputError
from pyhmmk.features.pictures import line_on_page
from pyhmmk.formats.pen.files import read_ink
from pyhmmk.formats.scans.pages import read_page

PERAIRE_DEV = ("B2-0029", "B8-0049", "B13-0048", "B28-0017", "D2-0019", "D5-0059", "D7-0058")
# The number of each writer, in the order of the source's file names.
CEDAR_WRITERS = (
    2, 9, 33, 17, 20, 6, 22, 1, 16, 26, 5, 24, 28, 8, 15, 29, 32, 10, 23, 18, 4, 7, 12, 13, 35, 27,
    34, 3, 25, 21, 31, 30, 11, 19, 14,
)  # fmt: skip


def files(source: Path, pattern: str) -> list[Path]:
    if not (found := sorted(source.glob(pattern), key=str)):
        sys.exit(f"{source} has no {pattern}; see docs/corpora.md")
    return found


def folder(path: Path) -> Path:
    path.mkdir(parents=True, exist_ok=True)
    return path


def copy(paths: Iterable[Path | str], target: Path) -> None:
    for path in paths:
        shutil.copyfile(path, folder(target) / Path(path).name)


def fsdd(source: Path, out: Path) -> None:
    for path in files(source, "recordings/[0-9]_*_*.wav"):
        digit, _, index = path.stem.split("_")
        copy([path], out / ("test" if int(index) < 5 else "train") / digit)


def an4(source: Path, out: Path) -> None:
    recordings = {path.stem: path for path in files(source, "wav/*/*/*.wav")}
    for part in ("train", "test"):
        (transcripts,) = files(source, f"etc/an4_{part}.transcription")
        for text, name in re.findall(r"(.*)\((.*)\)", re.sub("</?s>", "", transcripts.read_text())):
            speaker = out / part / recordings[name].parent.name
            copy([recordings[name]], speaker)
            (speaker / f"{name}.txt").write_text(f"{text.strip()}\n")


def librispeech(source: Path, out: Path) -> None:
    _, *rows = map(str.split, files(source, "speakers.tsv")[0].read_text().splitlines())
    for speaker, *_, part in rows:
        target = folder(out / part / speaker)
        for path in files(source, f"test-clean/{speaker}/*/*.trans.txt"):
            for name, text in (line.split(" ", 1) for line in path.read_text().splitlines()):
                samples, rate_hz = soundfile.read(path.with_name(f"{name}.ogg"))
                soundfile.write(target / f"{name}.wav", samples.clip(-1, 1), rate_hz)
                (target / f"{name}.txt").write_text(f"{text.lower()}\n")


def peraire(source: Path, out: Path) -> None:
    for path in files(source, "data/*/*.xml"):
        name = re.sub(r".*?([BD])\.(\w+)\..*_", r"\1\2-", path.stem)  # B.5.urss3_0045: B5-0045
        target = folder(out / ("dev" if name in PERAIRE_DEV else path.parent.name))
        page = read_page(str(path))
        red = Image.open(page.image).getchannel(0)  # darkens blue ink, and hides the red grid
        for number, line in enumerate(page.lines):
            if text := tidy(line.text):
                picture = line_on_page(red, page, line).scaled_down(64)
                picture.image.save(target / f"{name}_{number:02}.png")
                (target / f"{name}_{number:02}.gt.txt").write_text(f"{text}\n", "utf-8")
    for path in files(out, "train/*.png")[6::7]:
        copy([path, path.with_suffix(".gt.txt")], out / "train-small")


def cremma(source: Path, out: Path) -> None:
    for number, path in enumerate(files(source, "*_default.xml")):
        copy([path, read_page(str(path)).image], out / ("test" if number % 7 == 2 else "train"))


def cedar(source: Path, out: Path) -> None:
    """UNIPEN's category 7 has all the words, and category 6 those that are all letters."""
    if len(paths := files(source, "data/7/cec/*.dat")) != len(CEDAR_WRITERS):
        sys.exit(f"{source} has {len(paths)} of CEDAR's {len(CEDAR_WRITERS)} writers")
    shutil.copytree(source / "include/cec", out / "include/cec")
    words = set()
    for number, path in zip(CEDAR_WRITERS, paths, strict=True):
        part = "test" if number <= 7 else "dev" if number <= 10 else "train"
        name, letters = f"w{number:02}.dat", source / "data/6/cec" / path.name
        shutil.copyfile(path, folder(out / part) / name)
        if part != "train":
            shutil.copyfile(letters, folder(out / f"{part}-letters") / name)
        words |= {ink.label for ink in read_ink(letters)}
    (out / "words.txt").write_text("".join(f"{word}\n" for word in sorted(words)))


CORPORA = {each.__name__: each for each in (fsdd, an4, librispeech, peraire, cremma, cedar)}

if __name__ == "__main__":
    if len(sys.argv) != 4 or sys.argv[1] not in CORPORA:
        sys.exit(__doc__)
    if Path(sys.argv[3]).exists():
        sys.exit(f"{sys.argv[3]} exists already; name a new folder")
    try:
        CORPORA[sys.argv[1]](Path(sys.argv[2]), Path(sys.argv[3]))
    except (InputError, OSError) as error:
        sys.exit(str(error))
