"""Recognising librispeech-phones' 3,060 words with tied triphones, against HTK's HVite."""

import re
import shlex
from functools import partial
from pathlib import Path

from harness import OUR_PROGRAMS, FailedError, Session, Table, compared, comparisons

RECIPE = Path(__file__).parents[1] / "recipes/phones/run.sh"
TRAINING = "--components '' --mixtures '2 4 8' --criteria '' --hybrids '' librispeech-phones ."
HVITE = (
    "HVite -C {0}.cfg -t 200 -s 15 -w words.slf -H tri-8/hmmdefs -S decoded.scp -l * "
    "-i {0}-{1}.mlf words.dict tri-8/hmmlist"
)
EXPANSIONS = {"word-internal": "FORCECXTEXP = T", "cross-word": "FORCECXTEXP = T\nALLOWXWRDEXP = T"}


def prepare(session: Session) -> None:
    folder = session.folder
    if not (folder / "results.tsv").exists():
        session.unpack("librispeech-phones/librispeech-phones.tar.xz")
        session.call(OUR_PROGRAMS, f"bash {shlex.quote(str(RECIPE))} {TRAINING}", n_threads=2)
    lexicon = (folder / "corpus/lexicon.txt").read_text().replace("'", "_").splitlines()
    vocabulary = sorted({line.split()[0] for line in lexicon})
    transcripts = ["#!MLF!#"]
    for name, _, labels, _ in map(str.split, (folder / "utterances.tsv").read_text().splitlines()):
        words = (folder / labels).with_suffix(".wrd").read_text().replace("'", "_").split()[2::3]
        transcripts += [f'"*/{name}.lab"', *words, "."]
    # Each word may be followed by a silence.
    entries = [*lexicon, *(f"{line} sil" for line in lexicon)]
    texts = {
        "words.dict": sorted([*entries, "<s> [] sil", "</s> [] sil"]),
        "vocabulary": vocabulary,
        "vocabulary-and-ends": [*vocabulary, "<s>", "</s>"],
        "transcripts.mlf": transcripts,
        "decoded.scp": (folder / "test.scp").read_text().split()[:: 80 if session.is_quick else 8],
        **{f"{name}.cfg": [config] for name, config in EXPANSIONS.items()},
    }
    for name, lines in texts.items():
        (folder / name).write_text("\n".join(lines) + "\n")
    ends = "-s <s> </s>"
    session.call(
        OUR_PROGRAMS, f"HLStats -b words.arpa -o {ends} -I transcripts.mlf -S labels.scp vocabulary"
    )
    session.call(OUR_PROGRAMS, f"HBuild -n words.arpa {ends} vocabulary-and-ends words.slf")


def run(session: Session) -> Table:
    session = session.within("librispeech")
    prepare(session)
    toolkits, absence = session.toolkits()
    n_words = sum(map(len, words_of(session, "transcripts.mlf").values()))
    seconds = session.at_most(1).medians(
        {
            (expansion, name): partial(session.call, programs, HVITE.format(expansion, name))
            for expansion in EXPANSIONS
            for name, programs in toolkits.items()
        }
    )
    rows, notes = [], []
    for expansion in EXPANSIONS:
        errors = {name: n_errors(session, f"{expansion}-{name}.mlf") for name in toolkits}
        if errors["ours"] > errors.get("htk", n_words) + 0.01 * n_words:
            raise FailedError(f"{expansion} decoding makes more errors than HTK's: {errors}")
        theirs = absence or seconds[expansion, "htk"]
        rows.append(
            compared(f"HVite, 3,060 words, {expansion}", seconds[expansion, "ours"], "HTK", theirs)
        )
        notes.append(f"{expansion} {errors['ours']} (HTK {errors.get('htk', 'absent')})")
    return comparisons(
        f"{len(words_of(session, 'transcripts.mlf'))} test files; "
        "8 Gaussians a state, a bigram of the training transcripts and "
        f"`-t 200 -s 15`. Whole processes, CPU time, one run. Errors in {n_words:,} words: "
        f"{', '.join(notes)}.",
        rows,
    )


def words_of(session: Session, mlf: str) -> dict[str, list[str]]:
    """Of the decoded files that it has."""
    decoded = {Path(path).stem for path in (session.folder / "decoded.scp").read_text().split()}
    entries = re.findall(
        r'"\*/(\w+)\.\w+"\n(.*?)^\.$', (session.folder / mlf).read_text(), re.M | re.S
    )
    return {name: lines.splitlines() for name, lines in entries if name in decoded}


def n_errors(session: Session, mlf: str) -> int:
    """The words of a file that has no result count as deleted."""
    report = session.call(OUR_PROGRAMS, f"HResults -I transcripts.mlf vocabulary {mlf}")
    found, right = words_of(session, mlf), words_of(session, "transcripts.mlf")
    n_lost = sum(len(words) for name, words in right.items() if name not in found)
    return n_lost + sum(map(int, re.findall(r"D=(\d+), S=(\d+), I=(\d+)", report)[0]))
