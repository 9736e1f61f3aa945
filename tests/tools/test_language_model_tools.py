import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyhmmk import estimate_ngram, perplexity, read_arpa
from pyhmmk.corpus.text import characters
from pyhmmk.train.ngram_edits import interpolate

ONE, TWO = ["a b c", "a b", "c a b"], ["d d a", "b d"]


@pytest.fixture(autouse=True)
def texts(run):
    mlf = ["#!MLF!#", *(x for line in ONE for x in ('"*/x.lab"', *line.split(), "."))]
    for name, lines in {"one": ONE, "two": TWO, "mlf": mlf, "held": ["a b x d"]}.items():
        Path(name).write_text("\n".join([*lines, ""]))


def assert_holds(path, model):
    found = read_arpa(path)
    assert found.words == model.words
    assert np.array_equal(found.last_words, model.last_words)
    assert_allclose(found.log_probabilities, model.log_probabilities, atol=1e-4)
    assert_allclose(found.backoffs, model.backoffs, atol=1e-4)


def figure(done):
    return float(re.search(r"perplexity ([\d.]+)", done.out)[1])


def test_texts_are_pooled_or_interpolated(run):
    run("lm", "mlf", "two", "--order", 4, "-o", "pooled.arpa.gz")
    assert_holds("pooled.arpa.gz", estimate_ngram(ONE + TWO, 4))
    run("lm", "one", "two", "--weights", "3,1", "-o", "mixed")
    each = [estimate_ngram(text, vocabulary="abcd") for text in (ONE, TWO)]
    assert_holds("mixed", interpolate(each, [3, 1]))
    tuned = run("lm", "mixed", "two", "--dev", "one", "--test", "held").out
    assert tuned.startswith("Weights: 1,") and "over 4 tokens, and 1 unknown" in tuned
    run("lm", "mixed", "--prune", 100, "-o", "small")
    assert read_arpa("small").order == 1


def test_characters_reach_a_network(run):
    lines = ['He said:  "it\'s 3.5\\2" ', "'é' \"\""]
    Path("text").write_text("\n".join(lines), "utf-8")
    done = run("lm", "text", "--characters", "--order", 6, "-o", "lm", "--test", "text")
    assert_holds("lm", model := estimate_ngram(spelled := list(map(characters, lines)), 6))
    assert set(model.words) == {"<s>", "</s>", *"".join(lines)}
    assert figure(done) == pytest.approx(perplexity(model, spelled).perplexity, abs=0.01)
    spellings = [
        line.split()[1] for line in Path("lm").read_text("utf-8").split("\n\n")[1].split("\n")[1:]
    ]
    Path("words").write_text("\n".join(spellings), "utf-8")
    run("HBuild", "-n", "lm", "-s", "<s>", "</s>", "words", "net")
    run("lm", "text", "--characters", "--space", "sp", "-o", "lm")
    assert set(model.words) ^ set(read_arpa("lm").words) == {" ", "sp"}


@pytest.mark.parametrize(
    "line",
    [
        "lm one",
        "lm one --dev two -o out",
        "lm one two --weights 1 -o out",
        "lm one --space sp -o out",
        "lm lm --order 2 -o out",
        "LPlex -t -i 1 lm lm one",
    ],
)
def test_flags_that_make_no_sense_are_refused(run, line):
    run("lm", "one", "-o", "lm")
    run(*line.split(), status=2)


def test_lplex_reads_labels_streams_classes_and_mixtures(run):
    run("lm", "one", "-o", "1")
    run("lm", "two", "-o", "2")
    one, two = read_arpa("1"), read_arpa("2")
    Path("stream").write_text("<s> A b\nc </s> <s> a um b </s>\n<s> c a b </s>")
    for line in ("1 mlf", "-t 1 one", "-t -e a A -e ??? um 1 stream"):
        found = figure(run("LPlex", *line.split()))
        assert found == pytest.approx(perplexity(one, ONE).perplexity, abs=1e-4)
    done = run("LPlex", "-t", "-u", "-o", "-i", 0.25, "2", "1", "held")
    expected = perplexity([(0.75, one), (0.25, two)], ["a b x d"]).perplexity
    assert figure(done) == pytest.approx(expected, abs=1e-4) and done.out.endswith("x\t1\n")
    Path("list").write_text("a\n")
    assert "OOV 3," in run("LPlex", "-t", "-w", "list", "1", "held").out
    assert "above the order" in run("LPlex", "-t", "-n", 4, "1", "held", status=1).err


def test_hsgen_prints_outputs_and_the_entropy(run):
    Path("grammar").write_text("(s (a | b) (a | b))")
    Path("dict").write_text("s [] s\na [x] a\nb b\n")
    run("HParse", "grammar", "net")
    lines = run("HSGen", "-s", "--seed", 1, "net", "dict").out.splitlines()
    assert set(lines[:100]) == {"x x ", "x b ", "b x ", "b b "}
    assert lines[101].startswith("Entropy = 0.666667,")  # two bits for three words
    assert run("HSGen", "--seed", 1, "net", "dict").out.splitlines() == lines[:100]
    Path("dict").write_text("a a\nb b\n")
    assert "lacks these words of net: s" in run("HSGen", "net", "dict", status=1).err
