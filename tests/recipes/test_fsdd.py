import csv
import subprocess
import wave
from itertools import product
from pathlib import Path

import numpy as np
import pytest

RECIPE = Path(__file__).parents[2] / "recipes" / "fsdd" / "run.sh"


@pytest.fixture
def corpus(tmp_path, rng):
    """Two 'digits', each a tone in noise, named as FSDD's recordings are."""
    folder = tmp_path / "my corpus" / "recordings"
    folder.mkdir(parents=True)
    for digit, speaker, index in product((0, 7), ("george", "theo"), (4, 5, 10)):
        samples = 3000 * np.sin(np.arange(3000) * (0.3 + digit / 7)) + rng.normal(0, 300, 3000)
        with wave.open(str(folder / f"{digit}_{speaker}_{index}.wav"), "wb") as audio:
            audio.setparams((1, 2, 8000, 0, "NONE", ""))
            audio.writeframes(samples.astype("<i2").tobytes())
    return folder.parent


@pytest.fixture
def recipe(tmp_path):
    def recipe(*words, status=0):
        done = subprocess.run([RECIPE, *words], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done

    return recipe


def results(work):
    with open(work / "results.tsv") as table:
        rows = csv.DictReader(table, delimiter="\t")
        return {(row["system"], row["metric"]): float(row["value"]) for row in rows}


def test_it_runs_resumes_and_notices_changes(recipe, corpus, tmp_path):
    work = tmp_path / "my work"
    recipe("my corpus", "my work")
    first = results(work)
    assert [first[system, "accuracy"] for system in ("ml", "cll", "margin")] == [100] * 3
    assert first["ml", "samples"] == 4

    assert recipe(corpus / "recordings", work).stdout.count("already done") == 5
    assert results(work) == first

    widened = (work / "official/margin/hmmdefs").read_text()
    assert recipe("--widen", "no", corpus, work).stdout.count("already done") == 3
    assert (work / "official/margin/hmmdefs").read_text() != widened

    assert recipe("--split", "speakers", corpus, work).stdout.count("already done") == 1
    assert results(work)["ml", "samples"] == 6
    assert "theo" not in (work / "speakers" / "train.scp").read_text()

    recipe("--split", "unseen", corpus, work)
    assert results(work)["ml", "samples"] == 12
    assert "george" not in (work / "without-george" / "train.scp").read_text()

    (corpus / "recordings" / "0_theo_4.wav").write_bytes(b"damaged")
    assert "0_theo_4.wav" in recipe("--split", "speakers", corpus, work, status=1).stderr
    assert not (work / "results.tsv").exists()


def test_bad_calls_are_explained(recipe, corpus):
    assert "no recordings" in recipe(".", "work", status=1).stderr
    assert "STATES must be" in recipe("--states", "0", corpus, "work", status=2).stderr
    assert "the split must be" in recipe("--split", "odd", corpus, "work", status=2).stderr
    assert "--mixtures n" in recipe("--help").stdout


def test_on_the_real_corpus_ml_is_level_with_htk_and_hdisc_is_better(recipe, shared, tmp_path):
    subprocess.run(["tar", "-xf", shared / "corpora/fsdd/fsdd.tar.xz"], cwd=tmp_path, check=True)
    recipe("fsdd", "work")
    got = results(tmp_path / "work")
    assert got["ml", "samples"] == 300
    assert got["ml", "accuracy"] >= 96
    assert max(got["cll", "errors"], got["margin", "errors"]) < got["ml", "errors"]
