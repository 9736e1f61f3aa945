"""HTK's other tools against ours, each on an input of AN4's size and on a large one.

The tests compare what they write with HTK's, so here they are only timed.
"""

import gzip
from functools import partial
from importlib.resources import files
from pathlib import Path

import an4
import numpy as np
from harness import OUR_PROGRAMS, Ratio, Session, Table

# A name in capitals stands for its small or its large value.
SIZES = {
    "SCP": ("train.scp", "10-train.scp"),
    "FEW": ("one.scp", "test.scp"),
    "SPEAKER": ("speaker.scp", "train.scp"),  # all of which counts as one speaker
    "TEXT": ("words.mlf", "many.mlf"),
    "WORDS": ("words", "many.words"),
    "DICT": ("dict", "many.dict"),
    "LEXICON": ("lexicon", "english.dict"),
    "PHONES": ("full/phones.mlf", "many-phones.mlf"),
    "RESULTS": ("full/tri-8/bigram.mlf", "many.rec.mlf"),
    "GRAMMAR": ("words.gram", "many.words.gram"),
    "BIGRAM": ("full/bigram.arpa", "many.arpa"),
    "MODELS": ("full/tri-8/hmmdefs", "large/hmmdefs"),
    "CODES": ("8", "64"),
    "SENTENCES": ("100", "100000"),
}
ENDS = "-s <s> </s>"
ADAPTING = f"-u a -h %%%* -t 250 150 1000 -J full/classes {an4.TRAINING.replace('SCP', 'SPEAKER')}"
JOBS = {
    "HCompV": "HCompV -m -f 0.01 -S SCP -M OUT full/flat/proto",
    "HList, every frame": "HList -r -S FEW",
    "HQuant": "HQuant -n 1 CODES -S test.scp OUT/codebook",
    "HLEd, words to phones": "HLEd -l * -d DICT -i OUT/phones.mlf expand.led TEXT",
    "HLEd, triphones": "HLEd -l * -n OUT/seen -i OUT/triphones.mlf triphones.led PHONES",
    "HDMan, CMUdict's edits": "HDMan -m -g stress.ded -n OUT/phones OUT/dict LEXICON",
    "HDMan, triphones": "HDMan -b sp -g triphones.ded -n OUT/phones OUT/dict LEXICON",
    "HLStats, a bigram": f"HLStats -b OUT/bigram -o {ENDS} WORDS TEXT",
    "HBuild, a bigram": f"HBuild -n BIGRAM {ENDS} WORDS-and-ends OUT/bigram.slf",
    "HParse, a word loop": "HParse GRAMMAR OUT/loop.slf",
    "HSGen": "HSGen -n SENTENCES full/bigram.slf dict",
    "HResults": "HResults -I TEXT WORDS RESULTS",
    "HHEd, loading and saving": f"HHEd -H MODELS -w OUT/copy empty.hed {an4.LIST}",
    "HHEd, tying by trees": "HHEd -H full/untied/hmmdefs -w OUT/tied tie.hed full/seen",
    "HVite, aligning": an4.ALIGNING,
    "HERest, CMLLR": f"HERest -C cmllr.cfg -K OUT cmllr {ADAPTING} {an4.LIST}",
    "HERest, MLLR by a tree": f"HERest -C mllr.cfg -K OUT mllr {ADAPTING} {an4.LIST}",
    "HSmooth": "HSmooth -H tied/hmmdefs -M OUT full/seen OUT/HER1.acc OUT/HER2.acc",
}
BLOCKS = 'BLOCKSIZE = "IntVec 3 13 13 13"\nADAPTKIND = TREE\nREGTREE = rtree.tree\n'
SCRIPTS = {
    "empty.hed": "",
    "large.hed": "MU 512 {*.state[2-4].mix}\n",
    "classes.hed": 'LS full/tri-8/stats\nRC 16 "rtree"\n',
    "tied.hed": "JO 128 2.0\nTI pool {*.state[2-4].mix}\nHK TIEDHS\n",
    "stress.ded": "AS sp\nRS cmu\nMP sil sil sp\n",
    "cmllr.cfg": f"{BLOCKS}TRANSKIND = CMLLR\nSPLITTHRESH = 100000\n",
    "mllr.cfg": f"{BLOCKS}TRANSKIND = MLLRMEAN\n",
}


def write_text_corpus(folder: Path, n_sentences: int) -> None:
    """Sentences of 12 words from 5,000, by Zipf's law; and results with a tenth of them wrong."""
    rng, phones = np.random.default_rng(0), (folder / "phones").read_text().split()
    words, shares = np.array([f"W{n:04}" for n in range(5000)]), 1 / np.arange(1, 5001)
    said = rng.choice(words, (n_sentences, 12), p=shares / shares.sum())
    found = np.where(rng.random(said.shape) < 0.1, rng.choice(words, said.shape), said)
    for name, extension, rows in ("many.mlf", "lab", said), ("many.rec.mlf", "rec", found):
        entries = ("\n".join([f'"*/s{n}.{extension}"', *row, ".\n"]) for n, row in enumerate(rows))
        (folder / name).write_text("#!MLF!#\n" + "".join(entries))
    (folder / "many.words").write_text("".join(f"{word}\n" for word in words))
    (folder / "many.words-and-ends").write_text("\n".join([*words, "<s>", "</s>\n"]))
    lines = (f"{word} {' '.join(rng.choice(phones, rng.integers(2, 8)))} sp\n" for word in words)
    (folder / "many.dict").write_text("".join(lines))
    for name in SIZES["WORDS"]:
        loop = " | ".join((folder / name).read_text().split())
        (folder / f"{name}.gram").write_text(f"( START < {loop} > END )\n")


def prepare(session: Session, toolkits: dict[str, Path]) -> None:
    folder = session.folder
    write_text_corpus(folder, 500 if session.is_quick else 30_000)
    english = gzip.decompress((files("pyhmmk") / "data/english/english.dict.gz").read_bytes())
    entries = sorted(line for line in english.splitlines(keepends=True) if line[:1].isalpha())
    (folder / "english.dict").write_bytes(b"".join(entries))
    tying = (folder / "full/tri-1/edit.hed").read_text().replace("full/tri-1/", "ours/")
    for name, text in (SCRIPTS | {"tie.hed": tying}).items():
        (folder / name).write_text(text)
    (folder / "one.scp").write_text((folder / "test.scp").read_text().split()[0] + "\n")
    an4.repeated(session, "train.scp", 10)
    for line in (
        "HLEd -l * -d many.dict -i many-phones.mlf expand.led many.mlf",
        f"HLStats -b many.arpa -o {ENDS} many.words many.mlf",
        f"HHEd {an4.MODELS} -M large large.hed {an4.LIST}",
        f"HHEd {an4.MODELS} -M full/classes classes.hed {an4.LIST}",
        "HHEd -H full/untied/hmmdefs -M tied tied.hed full/seen",
    ):
        session.call(OUR_PROGRAMS, line)
    paths = (folder / "train.scp").read_text().split()
    (folder / "speaker.scp").write_text("\n".join(paths[:13]))
    for name, programs in toolkits.items():
        for part in (1, 2):
            data = " ".join(paths[part::20])
            line = f"HERest -p {part} -I full/triphones.mlf -H tied/hmmdefs -M {name} full/seen"
            session.call(programs, f"{line} {data}")


def run(session: Session) -> Table:
    session = an4.trained(session).at_most(3)
    toolkits, absence = session.toolkits()
    prepare(session, toolkits)
    rows, ratios = [], []
    for title, pattern in JOBS.items():
        row, lines = [title], [pattern, pattern]
        for key, values in SIZES.items():
            lines = [line.replace(key, value) for line, value in zip(lines, values, strict=True)]
        for line in list(dict.fromkeys(lines))[: 1 if session.is_quick else 2]:
            seconds = session.medians(
                {x: partial(session.call, toolkits[x], line.replace("OUT", x)) for x in toolkits}
            )
            ours, theirs = seconds["ours"], seconds.get("htk")
            row += (
                [f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.2f}"]
                if theirs
                else [f"{ours:.2f}", "", ""]
            )
        rows.append(row)
        if theirs:
            ratios.append(Ratio(title, "HTK", theirs / ours))
    caption = f"CPU seconds of whole processes; medians of {session.n_repeats} runs."
    heading = ["Work", "Small", "HTK's", "Times ours", "Large", "HTK's", "Times ours"]
    return Table(f"{caption} HTK is {absence}." if absence else caption, heading, rows, ratios)
