import csv
import re
from pathlib import Path

import numpy as np
import pytest
from engine_support import FAMILIES, overlapping_classes
from numpy.testing import assert_allclose

from pyhmmk.corpus import corpus, samples
from pyhmmk.formats.feature_file import Features, write_features
from pyhmmk.formats.models.files import load_models
from pyhmmk.formats.native.priors import read_priors
from pyhmmk.model.kinds import ParameterKind

DATA = ["-I", "all.mlf", "-S", "all.scp"]


def write(path, frames, kind="USER"):
    write_features(path, Features(np.asarray(frames, np.float32), 100_000, ParameterKind(kind)))


@pytest.fixture
def prepare(run, rng):
    def prepare(family="diag", names="abc"):
        sequences, labels = overlapping_classes(rng, family)
        lines = ["#!MLF!#"]
        for number, (frames, label) in enumerate(zip(sequences, labels, strict=True)):
            write(f"x/{number}.fea", frames, "DISCRETE" if family == "discrete" else "USER")
            lines += [f'"*/{number}.lab"', names["abc".index(label)], "."]
        Path("all.mlf").write_text("\n".join(lines))
        Path("all.scp").write_text("\n".join(f"x/{n}.fea" for n in range(len(labels))))
        shape = (
            ["--symbols", 4] if family == "discrete" else ["--mixtures", 2, "--covariance", family]
        )
        run("proto", *shape, "x/0.fea")

    return prepare


def train(run, *options, folder="."):
    run("HInit", "--all", *DATA, *options, "-M", f"{folder}/init", "proto")
    for tool, source, target in ("HRest", "init", "ml"), ("HDisc", "ml", "mm"):
        words = ["-H", f"{folder}/{source}/hmmdefs", "-M", f"{folder}/{target}"]
        done = run(
            tool, *["--all"] * (tool == "HRest"), *DATA, *options, *words, f"{folder}/init/hmmlist"
        )
    return done.out


@pytest.mark.parametrize("family", FAMILIES)
def test_the_chain_scores_what_hdisc_logged(run, prepare, family):
    prepare(family, names=["7", "é", "=x"])
    steps = re.findall(r"objective ([\d.]+), accuracy ([\d.]+)%", train(run))
    objectives, logged = np.array(steps, float).T
    assert objectives[-1] > objectives[0]
    assert logged[-1] >= logged[0]
    words = ["-H", "mm/hmmdefs", "-S", "all.scp", "-i", "rec.mlf", "--posteriors", "p.csv"]
    run("HClassify", *words, "init/hmmlist")
    assert (
        f"%Corr={logged[-1]:.2f}" in run("HResults", "-I", "all.mlf", "init/hmmlist", "rec.mlf").out
    )
    header, *rows = csv.reader(Path("p.csv").read_text().splitlines())
    assert header == ["file", "start", "end", "class", "7", "'=x", "é"]
    posteriors = np.array([row[4:] for row in rows], float)
    assert_allclose(posteriors.sum(axis=1), 1, rtol=1e-5)
    assert [row[3] for row in rows] == [header[4 + best] for best in posteriors.argmax(axis=1)]
    assert read_priors("ml/hmmdefs.priors").priors == {"7": 0.5, "é": 25 / 80, "=x": 15 / 80}


def test_any_number_of_threads_gives_the_same_files(run, prepare, monkeypatch):
    monkeypatch.setattr(samples, "BATCH_FRAMES", 60)
    monkeypatch.setattr(corpus, "BATCH_FRAMES", 60)
    prepare()
    for n_threads in (1, 2, 5):
        train(run, "--threads", n_threads, folder=n_threads)
    for name in ("init/hmmdefs", "ml/hmmdefs", "mm/hmmdefs", "mm/hmmdefs.priors"):
        assert len({Path(folder, name).read_bytes() for folder in "125"}) == 1


@pytest.mark.parametrize("family", FAMILIES)
def test_real_htk_decodes_with_hdisc_s_models_as_we_do(run, prepare, htk, family):
    prepare(family)
    train(run)
    Path("grammar").write_text("( a | b | c )\n")
    Path("dict").write_text("a a\nb b\nc c\n")
    htk("HParse", "grammar", "net")
    words = ["-H", "mm/hmmdefs", "-S", "all.scp", "-i"]
    htk("HVite", *words, "theirs.mlf", "-w", "net", "dict", "init/hmmlist")
    run("HClassify", *words, "ours.mlf", "--priors", "uniform", "init/hmmlist")
    ours, theirs = (
        np.array(re.findall(r"(?m)^0 (\d+) (\w) (\S+)", Path(name).read_text()))
        for name in ("ours.mlf", "theirs.mlf")
    )
    assert ours[:, :2].tolist() == theirs[:, :2].tolist()
    assert_allclose(ours[:, 2].astype(float) + np.log(3), theirs[:, 2].astype(float), atol=1e-3)


def test_priors_decide_and_short_segments_get_a_decision(run, prepare):
    prepare()
    train(run)
    Path("priors").write_text("pyhmmk-priors 1\nprior a 0\nprior b 0\nprior c 1\n")
    Path("x/0.lab").write_text("0 50000 ?\n100000 300000 ?\n")
    run("HClassify", "-H", "ml/hmmdefs", "--priors", "priors", "-L", "x", "init/hmmlist", "x/0.fea")
    rows = [line.split() for line in Path("x/0.rec").read_text().splitlines()]
    assert [row[:3] for row in rows] == [["0", "50000", "c"], ["100000", "300000", "c"]]
    assert float(rows[0][3]) < -1


def test_a_free_ending_survives_the_chain(run, prepare):
    prepare()
    run("HInit", "--all", "--ending", "free", *DATA, "-M", "m", "proto")
    run("HRest", "--all", *DATA, "-H", "m/hmmdefs", "m/hmmlist")
    run("HDisc", *DATA, "-H", "m/hmmdefs", "m/hmmlist")
    assert_allclose([m[1:-1, -1] for m in load_models(["m/hmmdefs"]).transitions], 0.01, rtol=1e-6)


def test_cross_validation_and_held_out_data_are_logged(run, prepare):
    prepare()
    train(run, "-i", 2)
    words = ["--lambda", "0.02,0.2", "--held-out", "all.scp", "-i", 2, "-H", "ml/hmmdefs"]
    log = run("HDisc", *DATA, *words, "-M", "cv", "init/hmmlist").out
    trials = re.findall(r"lambda (\S+): cross-validated accuracy (\S+)%", log)
    assert f"lambda {max(trials, key=lambda trial: float(trial[1]))[0]}, default" in log
    assert log.count("held-out objective") == 3


def test_by_default_hdisc_carries_over_to_new_people(run, rng):
    shapes = 0.5 * rng.normal(size=(3, 2, 8)).repeat(10, axis=1)
    lines = ["#!MLF!#"]
    for part, n_people in ("all", 4), ("new", 15):
        # Each person says each word with an offset of their own, in half of the dimensions.
        offsets = rng.normal(size=(n_people, 3, 8)) * np.repeat([1.5, 0], 4)
        names = []
        for person, word, take in np.ndindex(n_people, 3, 8):
            names.append(name := f"{part}-{person}-{word}-{take}")
            write(f"x/{name}.fea", shapes[word] + offsets[person, word] + rng.normal(size=(20, 8)))
            lines += [f'"*/{name}.lab"', "abc"[word], "."]
        Path(f"{part}.scp").write_text("\n".join(f"x/{name}.fea" for name in names))
    Path("all.mlf").write_text("\n".join(lines))
    run("proto", "--states", 2, "-S", "all.scp")
    train(run)
    for folder, words in ("plain", ["--widen", "no"]), ("floor", ["--floor", 0.01]):
        run("HDisc", *DATA, *words, "-H", "ml/hmmdefs", "-M", folder, "init/hmmlist")
    assert Path("floor/hmmdefs").read_bytes() == Path("plain/hmmdefs").read_bytes()

    def accuracy(folder):
        run("HClassify", "-H", f"{folder}/hmmdefs", "-S", "new.scp", "-i", "rec", "init/hmmlist")
        report = run("HResults", "-I", "all.mlf", "init/hmmlist", "rec").out
        return float(re.search(r"%Corr=([\d.]+)", report)[1])

    assert accuracy("mm") > max(accuracy("ml"), accuracy("plain")) + 5


def test_all_unusable_files_are_named_at_once(run, prepare):
    prepare()
    Path("x/1.fea").write_bytes(Path("x/1.fea").read_bytes()[:-9])
    Path("x/2.fea").write_text("not features, but long enough for a header")
    write("x/3.fea", np.zeros((5, 4)))
    Path("x/4.fea").unlink()
    error = run("HInit", "--all", *DATA, "-M", "init", "proto", status=1).err
    assert sorted(re.findall(r"(?m)^  x/(\d)\.fea", error)) == list("1234")
    assert not Path("init").exists()


def test_mismatched_models_and_labels_are_explained(run, prepare):
    prepare()
    train(run, "-i", 1)
    write("y.fea", np.zeros((5, 3)), "MFCC")
    error = run("HClassify", "-H", "ml/hmmdefs", "init/hmmlist", "y.fea", status=1).err
    assert "kind MFCC, but the models take 3 of kind USER" in error
    Path("two").write_text("a\nb\n")
    assert "no model: c in x/" in run("HDisc", *DATA, "-H", "ml/hmmdefs", "two", status=1).err


def test_htk_s_form_skips_short_samples_and_counts_them(run, prepare):
    prepare()
    write("x/0.fea", np.zeros((2, 3)))
    words = [*DATA, "-l", "a", "-o", "a", "-M", "m", "proto"]
    assert "skipped 1 of 40 sequences (fewer than 3 frames): x/0.fea" in run("HInit", *words).err
    run("HInit", "--strict", *words, status=3)
    assert "40 samples, 39 of them" in run("HInit", "-m", 40, *words, status=1).err


def test_the_command_line_is_checked(run):
    assert "unknown option -q" in run("HInit", "-q", "proto", status=2).err
    assert "did you mean --criterion" in run("HDisc", "--criterium", "cll", status=2).err
    assert "cll or margin or mmi" in run("HDisc", "--criterion=ml", status=2).err


def test_results_never_replace_an_input(run, prepare):
    prepare()
    train(run, "-i", 1)
    for output in ("all.mlf", "ml/hmmdefs", "init/hmmlist", "x/0.fea"):
        before = Path(output).read_bytes()
        run("HClassify", *DATA, "-H", "ml/hmmdefs", "-i", output, "init/hmmlist", status=1)
        assert Path(output).read_bytes() == before


def test_labels_timed_in_samples_are_not_taken_for_100_ns(run, prepare):
    prepare()
    write("y.fea", np.zeros((100, 3)))
    Path("y.lab").write_text("0 8000 a\n8000 16000 b\n")
    assert "-G TIMIT" in run("HInit", "--all", "proto", "y.fea", status=1).err
