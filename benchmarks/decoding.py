"""Word error against time on 27,000 words with a trigram, against Kaldi's gmm-decode-faster.

KALDI_SYSTEM names a folder with a deltas system of 800 states and 5,000 Gaussians, trained on the
same speakers: final.mdl, HCLG.fst, words.txt, and the test speakers' features as test.ark.
"""

import lzma
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from harness import OUR_PROGRAMS, AbsentError, Session, Table, shared_file

from pyhmmk import read_speech, train_system
from pyhmmk.evaluate.alignment import align
from pyhmmk.systems.stages import FlatStart, TieTriphones

OURS = (
    "HDecode {} -s 15 -p -5 -o ST -w trigram.arpa -H delta/hmmdefs -S test.scp -i ours.mlf "
    "dictionary.txt delta/hmmlist"
)
KALDI = (
    "gmm-decode-faster {0} --acoustic-scale=0.0666667 {1}/final.mdl {1}/HCLG.fst "
    "ark:{1}/test.ark ark,t:-"
)
OUR_LIMITS = ("-t 135 -u 200", "-t 150 -u 330", "-t 165 -u 500", "", "-t 200 -u 2000")
KALDI_LIMITS = ("--beam=9 --max-active=1000", "--beam=11 --max-active=2000")


def lay_out(session: Session) -> None:
    session.unpack("librispeech-phones/librispeech-phones.tar.xz")
    session.lay_out("librispeech", "librispeech-phones", "speech")
    for name in ("trigram.arpa", "dictionary.txt"):
        packed = shared_file(f"corpora/english-lm/{name}.xz").read_bytes()
        (session.folder / name).write_bytes(lzma.decompress(packed))


def word_error(said: Mapping[str, Sequence[str]], found: Mapping[str, Sequence[str]]) -> float:
    steps = "".join(align(words, found.get(name, ())).steps for name, words in said.items())
    return 100 * (len(steps) - steps.count("H")) / sum(map(len, said.values()))


def run(session: Session) -> Table:
    folder = (session := session.within("decoding").at_most(3)).folder
    if not (folder / "delta/hmmdefs").exists():
        lay_out(session)
        corpus = read_speech(folder / "speech/train", folder / "dictionary.txt")
        small = corpus.with_only(corpus.utterances[::10]) if session.is_quick else corpus
        train_system(small, [FlatStart(), TieTriphones(660, True, 5000)], folder / "delta")
    paths = sorted(folder.glob("speech/test/*/*.wav"))[: 2 if session.is_quick else None]
    (folder / "test.scp").write_text("".join(f"{path.relative_to(folder)}\n" for path in paths))
    said = {path.stem: path.with_suffix(".txt").read_text().split() for path in paths}
    errors = {}

    def ours(limits: str) -> None:
        session.call(OUR_PROGRAMS, OURS.format(limits))
        entries = (x.split() for x in (folder / "ours.mlf").read_text()[8:].split("\n.\n")[:-1])
        found = {Path(name.strip('"')).stem: words for name, *words in entries}
        errors["pyhmmk", limits] = word_error(said, found)

    def kaldi(programs: Path, system: str, limits: str) -> None:
        names = dict(
            line.split()[::-1] for line in Path(system, "words.txt").read_text().splitlines()
        )
        rows = map(str.split, session.call(programs, KALDI.format(limits, system)).splitlines())
        found = {name: [names[number] for number in numbers] for name, *numbers in rows}
        errors["Kaldi", limits] = word_error(said, found)

    jobs = {("pyhmmk", limits): partial(ours, limits) for limits in OUR_LIMITS}
    absent = []
    try:
        programs = session.kaldi_programs()
        if not (system := os.environ.get("KALDI_SYSTEM")):
            raise AbsentError("KALDI_SYSTEM is not set")
        system = os.path.abspath(system)
        jobs |= {("Kaldi", x): partial(kaldi, programs, system, x) for x in KALDI_LIMITS}
    except AbsentError as reason:
        absent.append(["Kaldi", f"absent: {reason}"])
    seconds = session.medians(jobs)
    _draw(seconds, errors, folder / "decoding.png")
    rows = [[x, y or "default", f"{errors[x, y]:.1f}", f"{seconds[x, y]:.1f}"] for x, y in jobs]
    return Table(
        "Whole processes on one thread. Ours also make their features; Kaldi's graph is ready.",
        ["Decoder", "Pruning", "Word error, %", "CPU s"],
        rows + absent,
    )


def _draw(
    seconds: Mapping[tuple[str, str], float], errors: Mapping[tuple[str, str], float], path: Path
) -> None:
    from matplotlib.figure import Figure

    axes = (figure := Figure((5, 3), layout="constrained")).subplots()
    for name in dict.fromkeys(name for name, _ in seconds):
        keys = [key for key in seconds if key[0] == name]
        axes.plot([seconds[key] for key in keys], [errors[key] for key in keys], "o-", label=name)
    axes.set(xlabel="CPU seconds for 878 s of speech", ylabel="Word error, %", xlim=(0, None))
    axes.legend()
    figure.savefig(path, dpi=100)
