"""HDisc and HLargeMargin on made-up utterances that Gaussians fit badly."""

import re
from pathlib import Path

import pytest
from engine_support import blank_models

from pyhmmk.formats.models.files import write_models

TRAIN = ["-I", "all.mlf", "-S", "train.scp", "-H", "ml/hmmdefs"]


@pytest.mark.parametrize(
    "options", ["mmi", "mmi --boost 0.2", "mpe", "mpfe", "mmi --network loop.slf dict"]
)
def test_sequence_training_raises_its_objective_and_makes_fewer_errors(run, n_errors, options):
    words = ["--criterion", *options.split(), "--scale", 0.5, *TRAIN, "-M", "new", "list"]
    objectives = [float(x) for x in re.findall(r"objective (-?[\d.]+)", run("HDisc", *words).out)]
    assert len(objectives) > 2
    assert objectives == sorted(objectives)
    assert n_errors("new") < 0.95 * n_errors("ml")


@pytest.mark.parametrize("objective", ["frame", "utterance"])
def test_hvite_makes_fewer_errors_with_a_large_margin_scorer(run, n_errors, objective):
    words = ["--objective", objective, "--rate", 0.03, *TRAIN, "-o", "scorer", "list"]
    assert "held-out frame error" in run("HLargeMargin", "--held-out", "test.scp", *words).out
    assert n_errors("ml", "--scorer", "scorer", "-s", 0.5) < 0.9 * n_errors("ml")


def test_a_scorer_is_refused_with_other_models_or_when_damaged(run, n_errors):
    run("HLargeMargin", "-i", 1, *TRAIN, "-o", "scorer", "list")
    write_models("other/hmmdefs", blank_models("diag", dict.fromkeys("bcdefa", (1, 1)), [2]))

    def refusal(folder):
        inputs = ["-w", "loop.slf", "-H", f"{folder}/hmmdefs", "dict", "list", "0.fea"]
        return run("HVite", "--scorer", "scorer", *inputs, status=1).err

    assert "other models" in refusal("other")
    Path("scorer").write_bytes(Path("scorer").read_bytes()[:-9])
    assert "damaged" in refusal("ml")
    before = Path("ml/hmmdefs").read_bytes()
    assert "ml/hmmdefs" in run("HLargeMargin", *TRAIN, "-o", "ml/hmmdefs", "list", status=1).err
    assert Path("ml/hmmdefs").read_bytes() == before


def test_a_narrow_beam_cannot_make_a_posterior_exceed_one(run, n_errors):
    words = ["--criterion", "mmi", "--beam", 0.01, "-i", 0, *TRAIN, "-M", "new", "list"]
    assert float(re.search(r"objective (-?[\d.]+)", run("HDisc", *words).out)[1]) < 0


def test_a_network_that_lacks_the_transcripts_is_refused(run, n_errors):
    Path("two").write_text("a\nb\n")
    run("HBuild", "two", "two.slf")
    words = ["--network", "two.slf", "dict", *TRAIN, "-M", "new", "list"]
    assert "cannot produce" in run("HDisc", "--criterion", "mmi", *words, status=1).err
    assert "--criterion mmi" in run("HDisc", *words, status=2).err


def test_a_diverged_scorer_is_not_saved(run, n_errors):
    assert "saved pass 0" in run("HLargeMargin", "--rate", 50, *TRAIN, "-o", "s", "list").out


def test_an_empty_held_out_list_is_named(run, n_errors, tmp_path):
    (tmp_path / "none.scp").write_text("")
    words = ["--criterion", "mmi", "--held-out", "none.scp", *TRAIN, "-M", "new", "list"]
    assert "none.scp (--held-out) lists no files" in run("HDisc", *words, status=1).err
