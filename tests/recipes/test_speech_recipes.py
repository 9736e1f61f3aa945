import shutil
from collections import Counter
from itertools import product

import numpy as np
import pytest
import soundfile

from pyhmmk.formats.feature_file import read_features

CORE = (
    "MDAB0 MWBT0 FELC0 MTAS1 MWEW0 FPAS0 MJMP0 MLNT0 FPKT0 MLLL0 MTLS0 FJLM0 "
    "MBPM0 MKLT0 FNLP0 MCMJ0 MJDH0 FMGD0 MGRT0 MNJM0 FDHC0 MJLN0 MPAM0 FMLD0"
)
PITCHES = {"h#": 0.0, "ax-h": 0.3, "iy": 0.3, "q": 1.0, "em": 1.5}


def tones(rng, pitches, n_samples):
    clean = np.concatenate([0.1 * np.sin(np.arange(n_samples) * pitch) for pitch in pitches])
    return clean + rng.normal(0, 0.005, len(clean))


def write_utterance(stem, rng, case=str.upper, phones=tuple(PITCHES)):
    stem.parent.mkdir(parents=True, exist_ok=True)
    samples = tones(rng, [PITCHES[phone] for phone in phones], 2400)
    soundfile.write(stem.with_suffix(case(".wav")), samples, 16000, "PCM_16", format="NIST")
    rows = [f"{2400 * n} {2400 * (n + 1)} {phone}\r\n" for n, phone in enumerate(phones)]
    stem.with_suffix(case(".phn")).write_text("".join(rows))


@pytest.mark.parametrize("case, speakers, n_tested", [(str.upper, CORE, 24), (str.lower, "", 1)])
def test_timit_is_tested_on_its_core_set_or_else_on_all(
    experiment, tmp_path, rng, case, speakers, n_tested
):
    folders = ["TRAIN/DR1/FAAA0", "TRAIN/DR2/MBBB0", "TEST/DR3/MCCC0"]
    folders += [f"TEST/DR1/{speaker}" for speaker in speakers.split()]
    for folder, sentence in product(folders, ("SA1", "SX10")):
        write_utterance(tmp_path / "my test" / case(f"TIMIT/{folder}/{sentence}"), rng, case)
    done = experiment("broad-phones", "my test")
    assert done.results["ml-2x1", "samples"] == 4 * n_tested
    assert done.results["ml-2x1", "accuracy"] == 100
    lines = (done.work / "labels.mlf").read_text().splitlines()
    assert lines[2:7] == [
        "0 1500000 CL",
        "1500000 3000000 VS",
        "3000000 4500000 VS",
        "6000000 7500000 NF",
        ".",
    ]


def test_segments_are_scored_in_place_and_unknown_phones_refused(experiment, tmp_path, rng):
    corpus = tmp_path / "corpus"
    for name in ("1/a", "1/b", "2/c"):
        write_utterance(corpus / name, rng, str.lower, ("h#", "iy", "em"))
    (corpus / "speakers.tsv").write_text("speaker\tsex\tsplit\n1\tF\ttrain\n2\tM\ttest")
    # Aligned as strings, these labels would match two of the three answers.
    (corpus / "2/c.phn").write_text("0 2400 iy\n2400 4800 em\n4800 7200 h#\n")
    assert experiment("broad-phones", corpus).results["ml-2x1", "errors"] == 3
    (corpus / "2/c.phn").write_text("0 2400 iy\n2400 4800 xx\n")
    assert "c.phn:2: expected" in experiment("broad-phones", corpus, status=1).stderr


def test_draws_from_an_archive_are_balanced_distinct_and_untested(experiment, tmp_path, rng):
    (tmp_path / "fsdd").mkdir()
    for digit, speaker, index in product((0, 7), ("george", "theo"), range(8)):
        path = tmp_path / "fsdd" / f"{digit}_{speaker}_{index}.wav"
        soundfile.write(path, tones(rng, [0.3 + digit / 7], 2000), 8000)
    shutil.make_archive(tmp_path / "packed" / "fsdd", "xztar", tmp_path, "fsdd")
    done = experiment("few-digits", "packed", "--samples", "6", "--draws", "2")
    assert done.results["ml-2x1", "samples"] == 32
    draws = [set((done.work / f"draw{n}/train.scp").read_text().split()) for n in (1, 2)]
    assert draws[0] != draws[1]
    for draw in draws:
        assert Counter(name[5:13] for name in draw) == {"0_george": 3, "7_george": 3}

    done = experiment("few-digits", "packed", "--samples", "6", "--draws", "1", "--whiten", "yes")
    files = (done.work / "draw1/train.scp").read_text().split()
    frames = np.concatenate([read_features(done.work / file).frames for file in files])
    np.testing.assert_allclose(np.cov(frames.T, bias=True), np.eye(39), atol=1e-3)
    assert done.results["ml-2x1", "samples"] == 16
    assert "only 16 samples" in experiment("few-digits", "packed", status=1).stderr


@pytest.mark.parametrize(
    "words, cause",
    [(["--states", "2 x"], "STATES must"), (["--systems", "cll-cv"], "no system 'cll-cv'")],
)
def test_bad_grids_are_refused(experiment, words, cause):
    assert cause in experiment("few-digits", ".", *words, status=2).stderr


def test_the_phones_recipe_folds_timit_and_scores_every_system(torch, experiment, tmp_path, rng):
    folders = [f"TRAIN/DR1/FAA{letter}0" for letter in "ABCDEFGHIJKL"] + ["TEST/DR1/MCCC0"]
    folders += [f"TEST/DR1/{speaker}" for speaker in CORE.split()]
    for folder, sentence in product(folders, ("SX10", "SX11")):
        phones = ["h#", *rng.permutation(["iy", "em"]), "h#"]
        write_utterance(tmp_path / "timit" / folder / sentence, rng, phones=phones)
    options = ["--components", "1", "--mixtures", "2", "--criteria", "bmmi"]
    options += ["--hybrids", "tdnn monophones-1-rbm", "--net-passes", "6"]
    done = experiment("phones", "timit", *options, grid=())
    assert done.results["monophones-1-rbm", "search_us_per_frame"] > 0
    best = ("best-ml", "best-sequence", "best-hybrid")
    for system in ("em-1", "frame-margin-1", "utterance-margin-1", *best):
        assert done.results[system, "frame_error"] < 10
        assert done.results[system, "phone_error"] == 0
        assert " m " in (done.work / system / "test.mlf").read_text()
