import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from pyhmmk.formats.arpa import read_arpa
from pyhmmk.formats.bigrams import read_matrix_bigram
from pyhmmk.formats.slf import read_network
from pyhmmk.train.bigrams import count_bigram

MLF = '#!MLF!#\n"*/1.lab"\n0 100000 a\n100000 400000 b\n.\n"*/2.lab"\n0 300000 a\n.\n'
ARPA = (
    "\\data\\\nngram 1=4\nngram 2=1\nngram 3=1\n\\1-grams:\n-99 <s> -1\n-1 </s>\n-1 a\\b\n"
    "-2 <unk>\n\\2-grams:\n-0.5 <s> a\\b -1\n\\3-grams:\n-1 <s> a\\b </s>\n\\end\\\n"
)


def write(**files):
    for name, text in files.items():
        Path(name).write_text(text)


def arcs(path):
    words, sources, targets, scores, *_ = read_network(path)
    return {(words[s], words[t]): p for s, t, p in zip(sources, targets, scores, strict=True)}


@given(st.lists(st.text("abc", min_size=1), min_size=1), st.integers(0, 2))
def test_backoff_rows_sum_to_one(transcripts, threshold):
    model = count_bigram(transcripts, "abcd", threshold=threshold)
    table = model.scores(np.indices((6, 6)).reshape(2, -1).T).reshape(6, 6)
    assert_allclose(np.exp(table).sum(axis=1), 1, rtol=1e-6)


def test_from_labels_to_networks(run):
    write(mlf=MLF, words="b\na\n!ENTER\n!EXIT\n")
    out = run("HLStats", "-d", "-b", "arpa", "-o", "words", "mlf").out
    assert "           a       2    20.0    10.0    30.0\n" in out
    assert_allclose(np.exp(read_arpa("arpa").log_probabilities[1:5]), [0, 0.4, 0.2, 0.4], atol=1e-4)
    run("HBuild", "-n", "arpa", "words", "net")
    assert arcs("net")["!ENTER", "a"] == pytest.approx(math.log(1.5 / 2), abs=0.006)
    run("HLStats", "-b", "matrix", "-f", 0.1, "words", "mlf")
    assert_allclose(read_matrix_bigram("matrix").probabilities[1], [0, 0.1, 0.45, 0.45], atol=1e-6)
    run("HBuild", "-m", "matrix", "words", "net")
    assert arcs("net")["a", "b"] == pytest.approx(math.log(0.45), abs=0.006)


def test_a_raw_trigram_with_an_unknown_word(run):
    write(arpa=ARPA, words="<s>\n</s>\na\\\\b\n", config="RAWMITFORMAT=T\n")
    line = ["-C", "config", "-n", "arpa", "words", "net"]
    assert "here <s> and </s>" in run("HBuild", *line, status=1).err
    line += ["-s", "<s>", "</s>", "-u", "<unk>"]
    assert "lacks these words of arpa: <unk>" in run("HBuild", *line, status=1).err
    run("HBuild", *line, "-z")
    network = read_network("net")
    assert network.words == [None, "<s>", "</s>", "a\\b", "a\\b", None]
    assert set(zip(*network[1:4], strict=True)) == {
        *[(1, 4, -1.15), (4, 2, -2.3)],  # the bigram and the trigram
        *[(1, 0, -2.3), (4, 5, -2.3), (3, 5, 0), (5, 0, 0)],  # backing off
        *[(0, 2, -2.3), (0, 3, -2.3)],
    }


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("\\end\\", "", "cut short"), ("1=4", "1=5", "has 4"), ("-0.5", "-0,5", "line 11")],
)
def test_a_damaged_arpa_file_is_refused(run, old, new, message):
    write(arpa=ARPA.replace(old, new), words="a\n")
    assert message in run("HBuild", "-n", "arpa", "words", "net", status=1).err


def test_no_tool_writes_over_its_input(run):
    write(text="(a)\n")
    for line in ("HParse text text", "HBuild text text", "HLStats -b text text text"):
        assert "one of the inputs" in run(*line.split(), status=1).err
    assert Path("text").read_text() == "(a)\n"


def test_htk_decodes_with_a_loop_of_optional_words(run, htk, shared):
    an4 = shared / "htk-reference/inputs/an4"
    write(gram="(SENT-START { [A|B|C|D] [O] [ONE|TWO|THREE|FOUR] } SENT-END)")
    run("HParse", "gram", "net")
    files = an4 / "dict", an4 / "mono.list", an4 / "mfc/cen2-menk-b.mfc"
    out = htk("HVite", "-T", 1, "-w", "net", "-i", "rec", "-H", an4 / "mono.mmf", *files)
    assert "SENT-END  ==" in out
