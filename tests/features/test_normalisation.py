import pickle
from pathlib import Path

import numpy as np
import pytest

from pyhmmk.errors import InputError, InputWarning
from pyhmmk.features.configured import ConfigInput
from pyhmmk.features.loader import FeatureLoader, StoredFrames
from pyhmmk.features.normalisation import ClusterNormaliser
from pyhmmk.formats.config import Config
from pyhmmk.formats.script import parse_entry
from pyhmmk.formats.speaker_moments import read_cluster_moments, write_cluster_moments
from pyhmmk.model.kinds import ParameterKind

MEANS = {"CMEANDIR": "means", "CMEANMASK": "*/%%_*"}
VARIANCES = {"VARSCALEDIR": "variances", "VARSCALEMASK": "*/%%_*", "VARSCALEFN": "target"}
FILES = {
    "means/aa": "<CEPSNORM> <MFCC_E>\n<MEAN> 3\n 1 2 3\n",
    "means/d1/aa": "<cepsnorm><mfcc_e><nframes>7<mean>3 5 5 5",
    "variances/aa": "<CEPSNORM> <MFCC_E_D_Z>\n<VARIANCE> 6\n 4 4 4 4 4 0\n",
    "target": "<VARSCALE> 6\n 1 1 16 1 1 16\n",
}
FRAME = (10, 20, 30, 1, 2, 3)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)


def normalised(settings, kind="MFCC_E_D_Z", source="MFCC_E", name="d1/aa_1.mfc", frame=FRAME):
    normaliser = pickle.loads(pickle.dumps(ClusterNormaliser(Config().overridden(**settings))))
    frames = np.array([frame], np.float32)
    frames.flags.writeable = False
    result = normaliser.apply(frames, ParameterKind.parse(kind), name, ParameterKind.parse(source))
    assert result.dtype == np.float32
    return tuple(result[0])


def test_mean_then_variance():
    assert normalised({}) == FRAME
    assert normalised(MEANS) == (9, 18, 27, 1, 2, 3)
    assert normalised(MEANS | VARIANCES) == (4.5, 9, 54, 0.5, 1, 3)
    assert normalised(MEANS | {"CMEANPATHMASK": "%%/*"}) == (5, 15, 25, 1, 2, 3)


def test_a_stored_front_end_keeps_the_subfolders_of_the_means():
    config = Config().overridden(**MEANS, CMEANPATHMASK="%%/*", TARGETKIND="MFCC_E_D_Z")
    stored = StoredFrames(np.array([FRAME], np.float32), 1, ParameterKind.parse("MFCC_E_D"), "HTK")
    loader = FeatureLoader(ConfigInput.of(config).over(Config()))
    frames = loader.converted(stored, parse_entry("d1/aa_1.mfc")).frames
    assert tuple(frames[0]) == (5, 15, 25, 1, 2, 3)


def test_nothing_is_normalised_twice_or_unasked():
    assert normalised(MEANS, kind="MFCC_E_D") == FRAME
    assert normalised(MEANS | VARIANCES, source="MFCC_E_D_Z") == FRAME
    assert normalised(MEANS | VARIANCES, source="MFCC_E_Z") == (5, 10, 60, 0.5, 1, 3)
    with pytest.warns(InputWarning, match="does not scale plain MFCC_E"):
        assert normalised(VARIANCES, kind="MFCC_E", source="WAVEFORM") == FRAME
    with pytest.warns(InputWarning, match="without VARSCALEFN"):
        assert normalised(VARIANCES | {"VARSCALEFN": None}) == FRAME


@pytest.mark.parametrize("mean", ["3 1 2 3", "2 1 2", "5 1 2 0 0 0", "6 1 2 3 0 0 0"])
def test_vectors_line_up_with_frames_that_lack_static_energy(mean):
    Path("means/aa").write_text(f"<CEPSNORM> <MFCC_E_D_N> <MEAN> {mean}")
    assert normalised(MEANS, kind="MFCC_E_D_N_Z", frame=(10, 20, 1, 2, 3)) == (9, 18, 1, 2, 3)


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        (MEANS, {"name": "aa_1.mfc"}, "CMEANMASK .* picks nothing out of aa_1.mfc"),
        (MEANS, {"name": "d1/.._1.mfc"}, "cannot be used as a file name"),
        (MEANS, {"kind": "PLP_E_D_Z"}, "3 means of MFCC_E, but"),
        (MEANS | {"CMEANDIR": "variances"}, {}, "holds no mean"),
        (VARIANCES, {"kind": "MFCC_E_D"}, "6 variances of MFCC_E_D_Z, but"),
        ({"CMEANDIR": "means"}, {}, "set both"),
        ({"VARSCALEFN": "target"}, {}, "needs VARSCALEDIR"),
    ],
)
def test_faults_are_named(settings, arguments, message):
    with pytest.raises(InputError, match=message):
        normalised(settings, **arguments)


@pytest.mark.parametrize("name", FILES)
def test_files_survive_a_round_trip(name):
    write_cluster_moments("copy", original := read_cluster_moments(name))
    np.testing.assert_equal(read_cluster_moments("copy"), original)


@pytest.mark.parametrize("vector", ["<MEAN> 3 1 2", "<MEAN> 2 1 2 3", "<VARIANCE> 1 -1"])
def test_damaged_vectors_are_refused(vector):
    Path("bad").write_text(f"<CEPSNORM> <USER>\n{vector}\n")
    with pytest.raises(InputError, match="bad:2: "):
        read_cluster_moments("bad")
