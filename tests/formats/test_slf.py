import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyhmmk.errors import InputError
from pyhmmk.formats.slf import read_network, write_network
from pyhmmk.model.words import WordNetwork

PLAIN = "N=3 L=2\nI=0 W=a\nI=1 W=b\nI=2 W=c\nJ=0 S=0 E=1 l=-1\nJ=1 S=1 E=2 l=-2\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "net").write_text(text)
        return read_network(tmp_path / "net")

    return read


def paths(network, node=None):
    node = network.start if node is None else node
    word = network.words[node] or ""
    if node == network.end:
        return {word: 0.0}
    return {
        word + rest: score + network.log_probabilities[arc]
        for arc in np.flatnonzero(network.sources == node)
        for rest, score in paths(network, network.targets[arc]).items()
    }


@pytest.mark.parametrize("fields", ["tvaldmn", "Atvaldmn"])
def test_a_lattice_reads_back(tmp_path, fields):
    words = [None, "'em", "two words", "a=b\\", "naïve", "#"]
    lattice = WordNetwork.chain(words)._replace(
        log_probabilities=-np.arange(5) / 8,
        times=np.arange(6) / 4,
        variants=np.array([0, 1, 2, 1, 1, 1], np.int32),
        acoustic_scores=-np.arange(5) * 10.5,
        alignments=[[("x-y+z", 0.25, -3.5), ("sp", 0.0, -1.0)]] * 5,
    )
    write_network(tmp_path / "lat", lattice, {"UTTERANCE": "a b.mfc"}, fields)
    for got, expected in zip(read_network(tmp_path / "lat"), lattice, strict=True):
        assert np.array_equal(got, expected)


def test_long_names_base_and_words_on_arcs(read):
    network = read(
        "# note\nbase=10\nNODES=3 LINKS=3\nJ=2 START=1 END=2 WORD=c\n"
        "J=0 S=0 E=1 W=a language=-1 x=9\n\n  J=1 S=0 E=1 W=b l=-2 # note"
    )
    assert paths(network) == pytest.approx({"ac": math.log(0.1), "bc": math.log(0.01)})


def test_sub_lattices(read):
    main = "N=2 L=1\nI=1 L=x\nI=0 L=x\nJ=0 S=0 E=1 l=-4\n"
    assert paths(read(f"SUBLAT=x\n{PLAIN}.\n{main}")) == {"abcabc": -10}
    double = "SUBLAT=x\n" + main + ".\n"
    with pytest.raises(InputError, match="expand to over"):
        read(f"SUBLAT=x\n{PLAIN}.\n{double * 40}{main}")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("L=2", "L=3", "line 1: L=3, but 2"),
        ("E=2", "E=3", "line 6: E= needs"),
        ("I=2", "I=1", "line 3: I= needs"),
        ("l=-2", "l=-2,5", "line 6: l= needs a number"),
        ("S=1", "S=0", r"one end node.*\(1, 2\)"),
        ("W=b", "W=b d", "line 3: expected name=value"),
        ("W=b", "L=b", "line 3: L= needs"),
    ],
)
def test_faults_are_located(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(PLAIN.replace(old, new))


def test_another_decoders_lattice(shared):
    network = read_network(shared / "wild/sphinx4/correct.slf")
    assert (len(network.words), len(network.sources), network.start, network.end) == (54, 96, 0, 1)
    assert "[SPEECH]" in network.words
    assert_allclose(network.acoustic_scores[93], -1.8292914e7 * math.log(1.0001), rtol=1e-9)
