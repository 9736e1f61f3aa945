"""Samples that earlier code wrote. They are never made again: a new version gets a new sample."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from fuzzing.parsers import resumed
from speech_support import record

from pyhmmk import HMM, HandwritingReader, HMMClassifier, Recogniser, SequenceTagger, Transcriber
from pyhmmk.align.conventions import N_CHANNELS, STEP, Boundaries
from pyhmmk.align.output_folder import OutputFolder
from pyhmmk.align.search import stored_conventions
from pyhmmk.corpus.feature_folder import read_front_end
from pyhmmk.corpus.preparation import Preparation
from pyhmmk.features.configured import Clip
from pyhmmk.formats.arrays.matrices import read_matrices
from pyhmmk.formats.models.files import load_models
from pyhmmk.formats.models.npz import read_npz_models
from pyhmmk.formats.native.priors import read_priors
from pyhmmk.formats.native.scorer_files import read_stack
from pyhmmk.formats.native.tensor_files import FORMATS, opened_tensors
from pyhmmk.systems.folder import System

STORED, TYPED = (Path(__file__).parent / "samples" / name for name in ("stored", "typed"))


def test_every_listed_format_has_a_sample():
    page = (Path(__file__).parents[1] / "docs/formats.md").read_text()
    listed = re.findall(r"(?m)^\| `(pyhmmk.*?)` \| \d", page)
    kept = b"".join(path.read_bytes() for path in STORED.rglob("*") if path.is_file())
    assert set(FORMATS) < set(listed)
    assert not [name for name in listed if name.encode() not in kept]


@pytest.mark.parametrize("folder", ["classifier", "model"])
def test_a_classifier_with_its_priors_and_front_end(tmp_path, folder):
    model = HMMClassifier.load(STORED / folder)
    for name, sign in (("rise", 1), ("fall", -1)):
        ramp = np.linspace(-sign, sign, 12)[:, None].repeat(2, 1)
        np.savetxt(tmp_path / f"{name}.csv", ramp, delimiter=",", header="x,y", comments="")
    sequences = model.features([tmp_path / "rise.csv", tmp_path / "fall.csv"])
    assert model.predict(sequences).tolist() == ["up", "down"]
    assert read_priors(STORED / "classifier/hmmdefs.priors").priors == {"down": 0.5, "up": 0.5}
    stored = read_front_end(str(STORED / "front-end.json"))
    assert stored.to_dict() == model.trained_.front_end.to_dict()


def test_a_classifier_with_a_view_and_a_score_space():
    model = HMMClassifier.load(STORED / "staged")
    X = [np.sin(rate * np.arange(35))[:, None] for rate in (0.5, 0.7)]
    space = model.trained_.score_space
    assert model.trained_.view and len(space.blocks) == 4
    assert model.predict(X).tolist() == ["slow", "fast"]
    np.testing.assert_allclose(space.scores(X, 1)[:, 0], [-3.65, 3.15], atol=0.02)
    assert model.familiarity([30 * X[0]]) < 0.01


def test_symbols():
    states = HMM.load(STORED / "weather").decode(["sun"] * 5 + ["rain"] * 5)
    assert len(set(states[:5])) == len(set(states[5:])) == 1 < len(set(states))


def test_numpy_archives():
    stored, typed = read_npz_models(STORED / "models.npz"), load_models([TYPED / "models.mmf"])
    assert stored.hmms == typed.hmms and np.array_equal(stored.means, typed.means)
    [(key, (frames, period, kind))] = read_matrices(str(STORED / "features.npz"), "npz")
    assert (key, frames.shape, period, str(kind)) == ("0", (20, 2), 100_000, "MFCC")


def test_accumulators(run):
    models = ["-H", TYPED / "models.mmf", "-M", ".", TYPED / "models.list"]
    report = run("HERest", "-T", 1, "-p", 0, *models, STORED / "HER1.acc").out
    assert "frames seen          = 1.200000e+02" in report


@pytest.mark.parametrize("name", ["large-margin", "hybrid"])
def test_scorers(tmp_path, name):
    (tmp_path / "dict").write_text("A a\nB b\n")
    scorer = STORED / f"{name}.safetensors"
    recogniser = Recogniser.load(TYPED / "models.mmf", tmp_path / "dict", scorer=scorer)
    frames = np.repeat([[0, 0], [2, 2], [-1, 1], [1, 3]], 5, axis=0)  # as it was trained on
    phones = recogniser.align(frames, "A B").phones
    assert [state.start for phone in phones for state in phone.states] == [0, 5, 10, 15]


def test_a_reader_of_handwriting_with_a_net_that_has_convolutions():
    reader = HandwritingReader(STORED / "reader")
    assert reader.system.scorer.net.convolutions
    found = reader.transcribe([TYPED / "alto.xml", TYPED / "page.xml"])
    assert [each.text for each in found] == 2 * ["ba b. ab", "ba"]
    written = [each.line.text for each in reader.align(TYPED / "page.xml")]
    assert written == ["ba b. ab", "ba"]


def test_a_recogniser_with_trees_a_second_pass_and_a_language_model(tmp_path):
    system = System.load(STORED / "recogniser")
    assert system.trees and system.second_pass and system.front_end.view
    record(np.random.default_rng(1), tmp_path / "take.wav", 16000)
    (found,) = Transcriber(system).transcribe(tmp_path / "take.wav")
    said = (tmp_path / "take.txt").read_text().rstrip("!").split(", ")
    assert found.text.lower().split() == [word.lower() for word in said]


def test_the_progress_of_a_training_run_that_was_stopped():
    training = resumed(str(STORED / "stopped"))
    assert [piece.span for piece in training.pieces.utterances] == [range(1500), range(3000, 4000)]
    states = {hmm.name: list(hmm.states) for hmm in training.models.hmms}
    assert training.occupancy[states["b"]].tolist() == [4.5, 5.5]


def test_conventions_for_boundaries():
    """They were learnt from TextGrids in which every boundary had been moved 20 ms later."""
    conventions = stored_conventions(System.load(STORED / "corrected"))
    fine = Clip(np.zeros((800, N_CHANNELS), np.float32), 2, STEP, STEP)
    moved = conventions.moved(Boundaries(fine, np.array([0.9, 1, 1.1]), "au"))
    np.testing.assert_allclose(moved, [0.9, 1.01, 1.1], atol=0.001)  # half of that, in silence


def test_a_stack_and_a_checkpoint():
    stack, net_input = read_stack(STORED / "stack.safetensors")
    assert [layer.weight.shape for layer in stack.layers] == [(3, 2, 3), (1, 3, 3)]
    assert net_input.width == 2
    with opened_tensors(STORED / "stack.checkpoint", "pyhmmk-checkpoint") as (marks, tensors):
        assert (marks["n_pools_done"], tensors["weights.0.weight"].shape) == (1, (6, 3))


def test_a_tagger():
    tagger = SequenceTagger.load(STORED / "tagger.safetensors")
    assert tagger.predict([["Ann", "sings"]]) == [["B-PER", "O"]]


def test_an_aligner_and_its_record_of_textgrids(tmp_path):
    model = System.load(str(STORED / "aligner"))
    assert (model.front_end, list(model.models.logical)) == (
        Preparation.for_speech(7600.0),
        ["a", "sil"],
    )
    assert read_front_end(str(STORED / "front-end-2.json")) == model.front_end
    shutil.copytree(STORED / "aligned", tmp_path, dirs_exist_ok=True)
    shutil.copy(TYPED / "short.TextGrid", tmp_path / "take.TextGrid")
    OutputFolder(str(tmp_path), overwrite=False).remove_stale("take")
    assert not (tmp_path / "take.TextGrid").exists()


def test_the_journal_of_an_aligner_that_was_killed(tmp_path):
    shutil.copytree(STORED / "killed", tmp_path, dirs_exist_ok=True)
    shutil.copy(TYPED / "short.TextGrid", tmp_path / "take.TextGrid")
    assert OutputFolder(str(tmp_path), overwrite=False).is_unedited("take")
