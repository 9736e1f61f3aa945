"""Small hybrids, on made-up utterances that Gaussians fit badly."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from engine_support import blank_models

from pyhmmk.formats.feature_file import read_features
from pyhmmk.formats.models.files import load_models, write_models
from pyhmmk.formats.native.scorer_files import read_scorer
from pyhmmk.hybrid import checkpoints
from pyhmmk.systems.recogniser import Recogniser

DATA = "-I all.mlf -S train.scp -H ml/hmmdefs --threads 1"
TRAIN = f"train {DATA} --units 24 --layers 2 --rate 0.03 --held-out test.scp list".split()
PRETRAIN = ["pretrain", "-S", "train.scp", "--units", 24, "--layers", 2, "--context", 1]


@pytest.fixture
def net(torch, run, n_errors):
    run("HHybrid", *TRAIN, "-i", 2, "-o", "net")


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_hybrid_makes_fewer_errors_than_its_gaussians(torch, run, n_errors, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    report = run("HHybrid", *TRAIN, "-i", 100, "--device", device, "-M", "new", "-o", "net").out
    assert report.count("realigning moved") == 1
    assert n_errors("new", "--scorer", "net", "-p", -1) < 0.6 * n_errors("ml", "-p", -1)


def test_pretraining_lowers_its_error_and_gives_a_net_a_start(torch, run, n_errors):
    report = run("HHybrid", *PRETRAIN, "--rate", 0.05, "-i", 20, "-o", "stack").out
    errors = np.array(re.findall(r"error ([\d.]+)", report), float).reshape(2, 20)
    assert (errors[:, -1] < 0.8 * errors[:, 0]).all()

    def last_loss(*options):
        report = run("HHybrid", "train", *DATA.split(), *options, "-i", 3, "-o", "net", "list").out
        return float(re.findall(r"loss ([\d.]+)", report)[-1])

    assert last_loss("--from", "stack") < last_loss("--preset", "dahl", *PRETRAIN[3:])
    refusal = run("HHybrid", "forward", "-l", "out", "stack", "0.fea", status=1).err
    assert "is a stack from HHybrid pretrain" in refusal


@pytest.mark.parametrize("words", [TRAIN, PRETRAIN], ids=["train", "pretrain"])
@pytest.mark.parametrize("n_saves", [1, 2, 4])
def test_a_stopped_run_resumes_to_the_same_bytes(torch, run, n_errors, monkeypatch, words, n_saves):
    run("HHybrid", *words, "-i", 4, "-o", "whole")
    save, saves = checkpoints.Checkpoint.save, []

    def save_and_stop(*arguments):
        saves.append(save(*arguments))
        if len(saves) == n_saves:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints.Checkpoint, "is_due", True)
    monkeypatch.setattr(checkpoints.Checkpoint, "save", save_and_stop)
    run("HHybrid", *words, "-i", 4, "-o", "parts", status=130)
    assert not Path("parts").exists()
    assert "resuming" not in run("HHybrid", *words, "-i", 3, "-o", "parts").out
    assert "resuming" in run("HHybrid", *words, "-i", 4, "-o", "parts").out
    assert Path("parts").read_bytes() == Path("whole").read_bytes()
    assert not list(Path().glob("*.checkpoint"))


def test_stored_scores_decode_as_the_net_does_and_need_no_torch(net, run, n_errors, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    run("HHybrid", "forward", "-l", "scores", "-S", "test.scp", "net")
    n_errors("ml", "--scorer", "net")
    direct = Path("out.mlf").read_text()
    Path("scores.scp").write_text("".join(f"{n}.fea=scores/{n}.llk\n" for n in range(70, 120)))
    n_errors("ml", "--scores", script="scores.scp")
    assert Path("out.mlf").read_text() == direct
    posteriors = np.exp(read_features("scores/70.llk").frames + read_scorer("net").log_priors)
    np.testing.assert_allclose(posteriors.sum(axis=1), 1, rtol=1e-4)
    recogniser = Recogniser.load("ml/hmmdefs", "dict", scorer="net")
    words = recogniser.recognise("70.fea", recogniser.compile("loop.slf")).words
    assert [word.name for word in words] == re.findall(r" ([a-f]) ", direct.split("\n.\n")[0])
    assert "[dnn]" in run("HHybrid", *TRAIN, "-o", "other", status=1).err


def test_what_does_not_belong_together_is_refused(net, run):
    write_models("other/hmmdefs", blank_models("diag", dict.fromkeys("bcdefa", (1, 1)), [2]))

    def refusal(folder, *words):
        inputs = ["-w", "loop.slf", "-H", f"{folder}/hmmdefs", "dict", "list"]
        return run("HVite", *inputs, *words, status=1).err

    run("HHybrid", "forward", "-l", "scores", "net", "0.fea")
    assert "other models" in refusal("other", "--scorer", "net", "0.fea")
    assert "the net takes 2" in refusal("ml", "--scorer", "net", "scores/0.llk")
    assert "models' 6 states" in refusal("ml", "--scores", "0.fea")
    assert "both" in run("HHybrid", "forward", "-l", "x", "net", "0.fea", "./0.fea", status=1).err
    assert "device" in run("HHybrid", *TRAIN, "--device", "abacus", "-o", "x", status=1).err
    assert "apply" in run("HHybrid", "forward", "--units", 3, "net", "0.fea", status=2).err


def test_targets_are_hvites_states_and_transitions_their_counts(torch, run, n_errors):
    Path("all.mlf").write_text(re.sub(r"(?m)^\d+ \d+ ", "", Path("all.mlf").read_text()))
    run("HHybrid", "targets", *DATA.split(), "-l", "targets", "list")
    run("HVite", "-a", *DATA.split(), "-i", "aligned.mlf", "dict", "list")
    names = [
        row.split("\t")[1][0] for row in Path("targets/states.tsv").read_text().splitlines()[1:]
    ]
    segments = re.findall(r"(\d+) (\d+) ([a-f])", Path("aligned.mlf").read_text())
    expected = [name for start, end, name in segments for _ in range(int(start), int(end), 10**5)]
    assert [names[s] for n in range(70) for s in np.load(f"targets/{n}.npy")] == expected
    run("HHybrid", *TRAIN, "-i", 1, "-M", "new", "-o", "net")
    models = load_models(["new/hmmdefs"])
    for name, _, transition in models.hmms:
        leaving = sum(own == name for *_, own in segments) / expected.count(name)
        assert models.transitions[transition][1, 2] == pytest.approx(leaving, rel=1e-5)


def test_a_weak_or_diverged_net_does_no_harm(net, run):
    weak = run("HHybrid", *TRAIN, "-i", 2, "--rate", 1e-9, "-o", "weak").out
    assert "was undone" in weak
    words = [*TRAIN, "--preset", "dahl", "--rate", 1000, "-o", "wild"]
    assert "diverged" in run("HHybrid", *words, status=1).err
    assert not Path("wild").exists()
    assert "would be lost" in run("HHybrid", *PRETRAIN, "-o", "net", status=1).err


def test_a_net_keeps_its_front_end_and_its_sample_rate(torch, run, rng):
    for name, rate in (("a", 16000), ("b", 16000), ("slow", 8000)):
        soundfile.write(f"{name}.wav", rng.normal(0, 0.1, 6000), rate)
        Path(f"{name}.lab").write_text("proto\n")
    Path("list").write_text("proto\n")
    Path("cfg").write_text("TARGETKIND=MFCC\nTARGETRATE=200000\n")
    run("HCopy", "-C", "cfg", "a.wav", "a.mfc")
    run("proto", "a.mfc")
    train = ["train", "-C", "cfg", "-H", "proto", "-i", 1, "--units", 4, "-o", "net", "list"]
    assert "16000 Hz" in run("HHybrid", *train, "a.wav", "slow.wav", status=1).err
    assert "FBANK_Z x 40" in run("HHybrid", *train, "a.wav", "b.wav").out
    run("HHybrid", "forward", "-l", ".", "net", "a.wav")
    assert len(read_features("a.llk").frames) == len(read_features("a.mfc").frames)
    for path, cause in (("slow.wav", "16000 Hz"), ("a.mfc", "takes recordings")):
        assert cause in run("HHybrid", "forward", "-l", ".", "net", path, status=1).err
