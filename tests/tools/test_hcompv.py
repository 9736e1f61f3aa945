import re
from pathlib import Path
from shlex import split

import numpy as np
import pytest

from pyhmmk.features.loader import FeatureLoader
from pyhmmk.formats.config import read_config
from pyhmmk.formats.feature_file import Features, write_features
from pyhmmk.formats.models.files import load_models
from pyhmmk.formats.script import parse_entry
from pyhmmk.formats.speaker_moments import read_cluster_moments
from pyhmmk.model.kinds import ParameterKind

KIND = ParameterKind.parse("MFCC_E_D")
MEAN, VARIANCE, FULL = "<Mean> 2 0 0", "<Variance> 2 1 1", "<InvCovar> 2 1 0 1"
HEAD = f"~o <VecSize> 4 <{KIND}> <StreamInfo> 2 2 2\n"
FILES = ["aa_1.mfc", "bb_1.mfc", "aa_2.mfc"]


def hmm(name, first, second):
    return (
        f'~h "{name}" <BeginHMM> <NumStates> 3 <State> 2\n<Stream> 1 {MEAN} {first}\n'
        f"<Stream> 2 {MEAN} {second}\n<TransP> 3 0 1 0 0 0.5 0.5 0 0 0 <EndHMM>\n"
    )


def parameters(models, name, stream):
    state = models.hmms[models.logical[name]].states[0]
    gaussian = models.component_gaussian[models.mixture_start[2 * state + stream]]
    mean = models.means[models.gaussian_mean[gaussian]]
    if (row := models.gaussian_precision[gaussian]) >= 0:
        return mean, np.linalg.inv(models.precisions[row].astype(float))
    return mean, models.variances[models.gaussian_variance[gaussian]]


@pytest.fixture
def frames(run, rng):
    frames = (5 + rng.normal(size=(3, 40, 4)) @ rng.normal(size=(4, 4))).astype(np.float32)
    for name, part in zip(FILES, frames, strict=True):
        write_features(name, Features(part, 100_000, KIND))
    Path("in").mkdir()
    Path("in/proto").write_text(HEAD + hmm("proto", VARIANCE, FULL))
    return frames.reshape(-1, 4).astype(float)


def test_streams_with_mixed_covariances(run, frames):
    out = run("HCompV", *split("-T 017 -m -f 0.1 -M out in/proto"), *FILES).out
    assert "120 speech frames accumulated" in out
    models = load_models(["out/proto", "out/vFloors"])
    cepstra, energy = frames[:, [0, 2]], frames[:, [1, 3]]
    expected = cepstra.mean(axis=0), cepstra.var(axis=0)
    np.testing.assert_allclose(parameters(models, "proto", 0), expected, rtol=1e-6)
    covariance = np.cov(energy.T, bias=True)
    np.testing.assert_allclose(parameters(models, "proto", 1)[1], covariance, rtol=1e-5)
    floor = models.variances[models.macro("v", "varFloor2").entry]
    np.testing.assert_allclose(floor, 0.1 * energy.var(axis=0), rtol=1e-6)


def test_without_a_folder_the_prototype_is_spared(run, frames):
    before = Path("in/proto").read_text()
    run("HCompV", "-v", 99, "in/proto", *FILES)
    assert Path("in/proto").read_text() == before
    assert np.array_equal(parameters(load_models(["proto"]), "proto", 0), [[0, 0], [99, 99]])


def test_other_models_change_only_where_tied(run, frames):
    both = hmm("a", '~v "tied"', VARIANCE) + hmm("b", '~v "tied"', VARIANCE)
    Path("set").write_text(f'{HEAD}~v "tied" {VARIANCE}\n{both}')
    run("HCompV", *split("-B -H set -o c a"), *FILES)
    models = load_models(["set"])
    assert set(models.logical) == {"b", "c"}
    np.testing.assert_allclose(parameters(models, "b", 0)[1], frames.var(axis=0)[::2], rtol=1e-6)
    assert parameters(models, "b", 1)[1].tolist() == [1, 1]


@pytest.mark.parametrize("row", [[0, 7, 0, 1e6], [0, 1, 0, 1]])
@pytest.mark.parametrize("varies", [False, True])
def test_constant_and_dependent_features(run, frames, row, varies):
    data = np.outer(np.arange(9) if varies else np.ones(9), row).astype(np.float32)
    write_features("flat.mfc", Features(data, 100_000, KIND))
    run("HCompV", *split("-f 0.01 -M out in/proto flat.mfc"))
    models = load_models(["out/proto", "out/vFloors"])
    assert (models.variances > 0).all()
    assert (np.linalg.eigvalsh(models.precisions.astype(float)) > 0).all()


def test_each_speaker_is_normalised_by_its_own_moments(run, frames):
    run("HCompV", *split("-c stats -k %%_* -p %? -q nmv"), *FILES)
    assert read_cluster_moments("stats/a/aa").n_frames == 80
    Path("target").write_text("<VARSCALE> 4 1 1 1 9\n")
    settings = "{0}DIR = stats\n{0}MASK = %%_*\n{0}PATHMASK = %*\n"
    Path("cfg").write_text(f"TARGETKIND = {KIND}_Z\n" + settings.format("CMEAN"))
    run("HCompV", *split("-C cfg -c scales -k %%_* -p %? -q v"), *FILES)
    scaling = settings.format("VARSCALE").replace("stats", "scales") + "VARSCALEFN = target\n"
    Path("cfg2").write_text(scaling)
    loader = FeatureLoader(read_config(["cfg", "cfg2"]))
    speaker = np.concatenate([loader.load(parse_entry(name)).frames for name in FILES[::2]])
    np.testing.assert_allclose(speaker.mean(axis=0), 0, atol=1e-5)
    np.testing.assert_allclose(speaker.var(axis=0), [1, 1, 1, 9], rtol=1e-5)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("in/proto", 2, "the training files"),
        ("-c out aa_1.mfc", 2, "needs -k"),
        ("-c out -k a%_* aa_1.mfc bb_1.mfc", 1, "nothing out of bb_1.mfc"),
        ("-c out -k %%%%%* ../xy=aa_1.mfc", 1, "cannot be used as a file name"),
        ("-c out -k %%_* aa_1.mfc cc_1.mfc", 1, "cc_1.mfc"),
        ("-C static.cfg -M out in/proto aa_1.mfc", 1, "kind MFCC_E, but the models"),
    ],
)
def test_refusals(run, frames, words, status, message):
    Path("static.cfg").write_text("TARGETKIND = MFCC_E\n")
    assert re.search(message, run("HCompV", *words.split(), status=status).err)
    assert not Path("out").exists()
