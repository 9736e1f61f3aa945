"""HERest and HVite on made-up speech, and the failures that HTK's users report."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from engine_support import blank_models
from numpy.testing import assert_allclose

from pyhmmk.corpus import utterances
from pyhmmk.errors import InputWarning
from pyhmmk.formats.feature_file import Features, write_features
from pyhmmk.formats.models.files import load_models, write_models
from pyhmmk.model.kinds import ParameterKind

MEANS = {"a": (4, 0), "b": (0, 4), "é": (-4, -4)}
TRAIN = ["-I", "all.mlf", "-S", "all.scp"]


def write_utterance(rng, name, phones, durations):
    frames = np.repeat([MEANS[phone] for phone in phones], durations, axis=0)
    frames = (frames + rng.normal(size=frames.shape)).astype(np.float32)
    write_features(f"{name}.fea", Features(frames, 100_000, ParameterKind("USER")))
    return "\n".join([f'"*/{name}.lab"', *phones, ".", ""])


@pytest.fixture
def corpus(run, rng):
    """Each utterance's phones and durations. Flat models are in flat/, trained ones in m/."""
    truth = [(rng.permutation(list(MEANS)).tolist(), rng.integers(5, 15, 3)) for _ in range(20)]
    entries = [write_utterance(rng, number, *own) for number, own in enumerate(truth)]
    Path("all.mlf").write_text("#!MLF!#\n" + "".join(entries))
    Path("all.scp").write_text("\n".join(f"{number}.fea" for number in range(20)))
    Path("list").write_text("a\nb\n\\303\\251\nsp")
    Path("dict").write_text("é é\nb b\na a\nsp [] sp")
    models = blank_models("diag", dict.fromkeys([*MEANS, "sp"], (1, 1)), [2])
    models.transitions[-1][0, 1:] = 0.5, 0.5
    models.means[-1] = 50
    write_models("flat/hmmdefs", replace(models, variances=models.variances * 9))
    for source in ["flat", "m", "m", "m"]:
        run("HERest", *TRAIN, "-H", f"{source}/hmmdefs", "-M", "m", "list")
    return truth


def test_a_flat_start_finds_the_phones_and_their_boundaries(run, corpus):
    models = load_models(["m/hmmdefs"])
    assert_allclose(models.means[:3], list(MEANS.values()), atol=0.3)
    assert_allclose([matrix[:-1].sum(axis=1) for matrix in models.transitions], 1, atol=1e-6)
    done = run("HVite", "-T", 1, "-a", *TRAIN, "-H", "m/hmmdefs", "-i", "out.mlf", "dict", "list")
    assert re.search(r"  ==  \[\d+ frames\] -\d", done.out.splitlines()[-1])
    ends = [int(end) for end in re.findall(r"(?m)^\d+ (\d+)00000 ", Path("out.mlf").read_text())]
    assert np.mean(ends == np.concatenate([np.cumsum(own) for _, own in corpus])) > 0.9


def test_threads_and_parts_give_the_same_models(run, corpus, monkeypatch):
    monkeypatch.setattr(utterances, "TASK_BYTES", 500)
    models = ["-H", "flat/hmmdefs", "list"]
    for n_threads in "13":
        run("HERest", *TRAIN, "--threads", n_threads, "-M", n_threads, *models)
    assert Path("1/hmmdefs").read_bytes() == Path("3/hmmdefs").read_bytes()
    for part, numbers in ((1, range(7)), (2, range(7, 20))):
        run(
            "HERest",
            "-p",
            part,
            "-I",
            "all.mlf",
            "-M",
            "p",
            *models,
            *(f"{n}.fea" for n in numbers),
        )
    run("HERest", "-p", 0, "-M", "p", *models, "p/HER1.acc", "p/HER2.acc")
    assert_allclose(load_models(["p/hmmdefs"]).means, load_models(["1/hmmdefs"]).means, rtol=1e-6)
    other = ["-p", 0, "-M", "p", "-H", "m/hmmdefs", "list", "p/HER1.acc"]
    assert "other models" in run("HERest", *other, status=1).err
    Path("p/HER1.acc").write_bytes(Path("p/HER1.acc").read_bytes()[:-20])
    assert "truncated" in run("HERest", "-p", 0, *models, "p/HER1.acc", status=1).err


@pytest.mark.parametrize("tool", ["HERest", "HVite"])
def test_each_failure_is_named_with_its_cause_and_the_rest_goes_on(run, rng, corpus, tool):
    write_utterance(rng, 0, ["a"], [2])
    write_utterance(rng, 1, corpus[1][0][:1], [40])
    own = ["-M", "new"] if tool == "HERest" else ["-a", "-i", "new/out.mlf", "dict"]
    words = [*TRAIN, "-H", "m/hmmdefs", "--failures", "failed", *own, "list"]
    assert "18 of 20 files" in run(tool, "-t", 3, *words).err
    short, pruned = Path("failed").read_text().splitlines()
    assert short == "0.fea\ttoo few frames: it has 2, and needs 3"
    assert pruned.startswith("1.fea\tevery path was pruned away by the beam of 3")
    assert "19 of 20 files" in run(tool, "-t", 3, 100, 500, "--strict", *words, status=3).err


def test_nothing_aligned_is_an_error_and_keeps_the_old_result(run, rng, corpus):
    write_utterance(rng, 0, ["a"], [2])
    Path("out.mlf").write_text("earlier")
    run(
        "HVite",
        "-a",
        "-I",
        "all.mlf",
        "-H",
        "m/hmmdefs",
        "-i",
        "out.mlf",
        "dict",
        "list",
        "0.fea",
        status=1,
    )
    assert Path("out.mlf").read_text() == "earlier"


def test_a_transcript_of_thousands_of_models_trains_and_aligns(run, rng, corpus):
    Path("long.mlf").write_text("#!MLF!#\n" + write_utterance(rng, "x", list(MEANS) * 1000, 8))
    words = ["-t", 100, "-I", "long.mlf", "-H", "m/hmmdefs"]
    run("HERest", *words, "-M", "new", "list", "x.fea")
    assert_allclose(load_models(["new/hmmdefs"]).means[:3], list(MEANS.values()), atol=0.05)
    run("HVite", "-a", *words, "dict", "list", "x.fea")
    assert len(Path("x.rec").read_text().splitlines()) == 3000


def test_a_word_that_can_be_skipped_whole_gets_no_time(run, corpus):
    Path("0.lab").write_text("sp\n" + "\nsp\n".join(corpus[0][0]) + "\nsp")
    run("HVite", "-a", "-m", "-H", "m/hmmdefs", "dict", "list", "0.fea")
    rows = [line.split() for line in Path("0.rec").read_text().splitlines()]
    assert [row[0] == row[1] for row in rows] == [True, False] * 3 + [True]


def test_all_unknown_labels_words_and_models_are_listed_before_the_work(run, corpus):
    Path("bad.mlf").write_text('#!MLF!#\n"*/3.lab"\nA\n.\n"*/9.lab"\n\'EM\n.\n')
    words = ["-I", "bad.mlf", *TRAIN, "-H", "m/hmmdefs"]
    for error in (
        run("HERest", *words, "list", status=1),
        run("HVite", "-a", *words, "dict", "list", status=1),
    ):
        assert "A (did you mean a?) in 3.fea" in error.err
        assert "'EM in 9.fea" in error.err
    Path("dict").write_text("a a oy0\nb b\né é zh")
    error = run("HVite", "-a", *words[2:], "dict", "list", status=1).err
    assert "oy0 (for a)" in error
    assert "zh (for é)" in error
    assert not list(Path().glob("*.rec"))


def test_lattices_are_rescored_to_the_same_words(run, corpus):
    Path("grammar").write_text("( < a | b | é > )")
    run("HParse", "grammar", "net")
    words = ["-p", -10, "-o", "S", "-H", "m/hmmdefs", "-S", "all.scp", "dict", "list"]
    run("HVite", "-n", 3, "-z", "lat", "-l", "out", "-w", "net", *words)
    run("HVite", "-w", "-L", "out", "-X", "lat", "-l", "again", *words)
    for number in range(20):
        assert Path(f"again/{number}.rec").read_text() == Path(f"out/{number}.rec").read_text()
    scored = run("HResults", "-I", "all.mlf", "list", *Path("again").iterdir())
    assert "Acc=100.00" in scored.out


def test_confidences_are_those_of_the_lattices(run, corpus):
    Path("grammar").write_text("( < a | b | é > )")
    run("HParse", "grammar", "net")
    words = ["-s", 40, "-p", -10, "-l", "out", "-o", "S", "dict"]
    models = ["-w", "net", "-H", "m/hmmdefs", "-S", "all.scp"]
    run("HVite", "--ctm", "first", *models, *words, "list")
    assert not list(Path("out").glob("*.lat"))
    run("HVite", "-n", 4, "-z", "lat", *models, *words, "list")
    run("HLRescore", "--ctm", "second", *words, *Path("out").glob("*.lat"))
    first, second = (np.loadtxt(name, str, encoding="utf-8") for name in ("first", "second"))
    assert first[first[:, 0] == "7", 4].tolist() == corpus[7][0]
    assert first[:, :5].tolist() == second[:, :5].tolist()
    assert_allclose(sure := first[:, 5].astype(float), second[:, 5].astype(float), atol=1e-3)
    assert 0 < sure.min() < 0.999


def test_what_we_lack_is_refused_by_name(run):
    assert "-e (live audio) is not supported" in run("HVite", "-e", status=2).err


def test_a_model_appended_to_its_file_replaces_its_namesake(run, corpus):
    text = Path("m/hmmdefs").read_text()
    Path("twice").write_text(text + text[text.index('~h "sp"') :].replace('"sp"', '"a"'))
    with pytest.warns(InputWarning, match="later one counts"):
        models = load_models(["twice"])
    assert models.means[models.hmms[models.logical["a"]].states[0]].tolist() == [50, 50]
