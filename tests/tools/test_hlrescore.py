"""HLRescore on a lattice small enough to check by hand."""

import math
import re
import shlex
from pathlib import Path

import pytest

from pyhmmk.formats.slf import read_network

LATTICE = """VERSION=1.0
N=5 L=5
I=0 t=0.00
I=1 t=0.10 W=<s>
I=2 t=0.505 W=yes v=1
I=3 t=0.505 W=no v=2
I=4 t=0.60 W=</s>
J=0 S=0 E=1 a=-10
J=1 S=1 E=2 a=-20 l=-2 r=-1
J=2 S=1 E=3 a=-25 l=-1 r=0
J=3 S=2 E=4 a=-10
J=4 S=3 E=4 a=-10
"""
UNIGRAM = "\\data\\\nngram 1=4\n\n\\1-grams:\n-99 <s>\n-1 </s>\n-4 yes\n-1 no\n\n\\end\\\n"


@pytest.fixture(autouse=True)
def files(run):
    Path("one.lat").write_text(LATTICE)
    Path("dict").write_text("<s> [] sil\n</s> [] sil\nyes [YES] y\nno 0.75 n\nno 0.25 n o\n")
    Path("lm").write_text(UNIGRAM)


@pytest.mark.parametrize(
    ("options", "word", "score"),
    [
        ("", "YES", -23),
        ("-s 5 -p -3", "no", -33),
        ("-a 2 -r 20", "no", -51),
        ("-d -s 9", "no", -34 + math.log(0.25)),
        ("-n lm", "no", -25 - math.log(10)),
        ("-n lm -t 2.5", "YES", -21 - 4 * math.log(10)),
    ],
)
def test_the_best_path(run, options, word, score):
    run("HLRescore", "-f", *options.split(), "dict", "one.lat")
    *label, found = Path("one.rec").read_text().split()
    assert label == ["1000000", "5050000", word]
    assert float(found) == pytest.approx(score, abs=1e-5)


def test_confidences_and_pruned_lattices(run):
    run("HLRescore", *["-s", "2", "-u", "1", "-w", "-l", "out", "--ctm", "ctm", "dict", "one.lat"])
    assert Path("ctm").read_text() == f"one 1 0.1000 0.4050 YES {1 / (1 + math.exp(-1)):.4f}\n"
    assert read_network("out/one.lat").words == [None, "<s>", "yes", "</s>"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("W=no", "W=maybe", "one.lat: words that are not in the dictionary: maybe"),
        ("v=2", "v=3", "no pronunciation 3 of no"),
        ("S=2 E=4", "S=2 E=9", "line 11: E= needs a whole number from 0 to 4, not '9'"),
        (" t=", " x=", "need a lattice with times"),
    ],
)
def test_faults_are_named(run, old, new, message):
    Path("one.lat").write_text(LATTICE.replace(old, new))
    assert message in run("HLRescore", *["-d", "--ctm", "ctm", "dict", "one.lat"], status=1).err


def test_the_guides_examples(run, capsys):
    Path("trigram.arpa").write_text(UNIGRAM)
    Path("take.lat").write_text(LATTICE)
    Path("lattices.scp").write_text("take.lat")
    page = (Path(__file__).parents[2] / "docs/decoding.md").read_text()
    page = page[page.index("## Rescore lattices") :]
    for line in re.findall(r"(?m)^HLRescore -.*", page):
        run(*shlex.split(line))
    assert Path("rec.ctm").read_text().split()[4] == "no" and " no " in Path("rec.mlf").read_text()
    exec(re.search(r"(?s)```python\n(.*?)```", page)[1], {})
    assert capsys.readouterr().out.startswith("<s> no </s> [")
