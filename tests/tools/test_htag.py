import subprocess
from pathlib import Path

import numpy as np
import pytest

from pyhmmk.formats.feature_file import Features, write_features
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.tagger.files import write_tagger
from pyhmmk.tagger.training import TaggerSettings, train_tagger

TEXT = "Ana B-PER\nRuiz I-PER\nvive O\nen O\nLeón B-LOC\n\nen O\nLugo B-LOC\nvive O\nAna B-PER\n\n"


@pytest.fixture
def names(tmp_path):
    (tmp_path / "train").write_text(TEXT * 3, encoding="latin-1")


@pytest.mark.parametrize("learner", ["svm", "perceptron", "hmm"])
def test_train_tag_and_eval(run, names, learner):
    trained = run("HTag", "train", "train", "-o", "model", "--learner", learner, "--dev", "train")
    assert ("gap" in trained.out) == (learner == "svm")
    Path("words").write_text("en\nLeón\n", encoding="utf-8")
    assert run("HTag", "tag", "model", "words").out == "en O\nLeón B-LOC\n"
    Path("test").write_text(TEXT.replace("Lugo B-LOC", "Lugo B-ORG"), encoding="utf-8")
    scored = run("HTag", "eval", "model", "test")
    assert "(8 of 9 tokens)" in scored.out and "F1 75.00 (3 right" in scored.out
    assert "B-ORG" in scored.err


def test_own_features_cannot_read_the_tag(run, names):
    Path("own").write_text("basic  # and more\ncolumn2\n")
    assert (
        "need column 2"
        in run("HTag", "train", "train", "-o", "m", "--features", "own", status=1).err
    )
    Path("own").write_text("word\nword[x]\n")
    assert (
        "own, line 2" in run("HTag", "train", "train", "-o", "m", "--features", "own", status=1).err
    )


def test_refusals(run, names):
    assert "of the inputs" in run("HTag", "train", "train", "-o", "train", status=1).err
    assert (
        "--degree does not" in run("HTag", "train", "train", "-o", "m", "--degree", 3, status=2).err
    )
    assert "not a tagger" in run("HTag", "tag", "train", "train", status=1).err
    run("HTag", "train", "train", "-o", "m")
    assert "one of the inputs" in run("HTag", "tag", "m", "train", "-o", "train", status=1).err
    Path("m").write_bytes(Path("m").read_bytes().replace(b'\\"1\\"', b'\\"2\\"', 1))
    assert "version 2" in run("HTag", "tag", "m", "train", status=1).err


def test_frames_from_timed_labels(run, rng):
    frames = (np.repeat([0, 5, 0], 10)[:, None] + rng.normal(0, 0.3, (30, 2))).astype(np.float32)
    write_features("a.usr", Features(frames, 100000, ParameterKind("USER")))
    labels = "0 1000000 low\n1000000 2000000 high\n2000000 3000000 low\n"
    Path("a.lab").write_text(labels.replace("2000000 3", "2500000 3"))
    assert "25 tokens" in run("HTag", "train", "--frames", "--context", 1, "a.usr", "-o", "m").out
    run("HTag", "tag", "m", "a.usr", "-o", "out.mlf")
    assert Path("out.mlf").read_text() == f'#!MLF!#\n"a.rec"\n{labels}.\n'
    assert "(30 of 30" in run("HTag", "eval", "-I", "out.mlf", "-X", "rec", "m", "a.usr").out
    Path("a.lab").write_text("low\n")
    assert "needs a start" in run("HTag", "eval", "m", "a.usr", status=1).err


def test_the_recipe(tmp_path):
    (tmp_path / "corpus").mkdir()
    for split in ("train", "testa", "testb"):
        (tmp_path / "corpus" / f"esp.{split}").write_text(TEXT * 3, encoding="latin-1")
    recipe = Path(__file__).parents[2] / "recipes/tagging/run.sh"
    done = subprocess.run(
        [recipe, "--subset", "4", "corpus", "my work"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    results = (tmp_path / "my work/results.tsv").read_text()
    for system in ("hmm", "perceptron", "svm", "subset-linear", "subset-poly2"):
        assert f"ner-{system}\tf1\t100.00" in results


def conllu(*pairs):
    rows = ([str(n), word, "_", tag, *"______"] for n, (word, tag) in enumerate(pairs, 1))
    return "".join("\t".join(row) + "\n" for row in rows)


def test_tags_from_columns_go_into_conllu_only_where_they_are_sent(run, names):
    Path("a.conllu").write_text(conllu(("Ana", "PROPN"), ("vive", "VERB")))
    run("HTag", "train", "train", "-o", "m")
    for action in ("tag", "eval"):
        assert "such as B-LOC" in run("HTag", action, "m", "a.conllu", status=1).err
    tagged = run("HTag", "tag", "m", "a.conllu", "--field", "xpos").out
    assert [line.split("\t")[3:5] for line in tagged.splitlines()] == [
        ["PROPN", "B-PER"],
        ["VERB", "O"],
    ]
    assert "--field does not" in run("HTag", "tag", "m", "train", "--field", "xpos", status=2).err


@pytest.mark.parametrize(("name", "tag"), [("columns", "PROPN"), ("a.conllu", "NAME")])
def test_upos_is_the_field_of_its_own_tags_and_of_a_model_trained_on_it(run, name, tag):
    pairs = ("Ana", tag), ("vive", "VERB")
    Path("a.conllu").write_text(conllu(*pairs))
    Path("columns").write_text(f"Ana {tag}\nvive VERB\n")
    Path("bare.conllu").write_text(conllu(("Ana", "_"), ("vive", "_")))
    run("HTag", "train", name, "-o", "m")
    assert run("HTag", "tag", "m", "bare.conllu").out == conllu(*pairs)


def test_a_tag_cannot_add_lines_or_columns(run, names):
    write_tagger("m", train_tagger([["a", "b"]], [["x\ny", "z"]], TaggerSettings())[0])
    assert "cannot fill a column" in run("HTag", "tag", "m", "train", status=1).err
