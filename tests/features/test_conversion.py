import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyhmmk.errors import InputError
from pyhmmk.features.conversion import add_deltas, convert
from pyhmmk.features.front_end import compute_features
from pyhmmk.features.loader import FeatureLoader
from pyhmmk.features.settings import FrontEnd
from pyhmmk.formats.config import Config
from pyhmmk.formats.feature_file import Features, encode_features, read_features, write_features
from pyhmmk.formats.script import parse_entry
from pyhmmk.model.kinds import ParameterKind

kind = ParameterKind.parse


@given(st.integers(1, 12), st.integers(1, 14), st.integers(1, 4), st.booleans())
def test_deltas_are_slopes_of_fitted_lines(n_frames, width, window, simple):
    frames = np.random.default_rng(width).normal(size=(n_frames, width))
    padded = np.pad(frames, ((window, window), (0, 0)), "edge")
    steps = np.array([0, 2 * window]) if simple else np.arange(2 * window + 1)
    slopes = [np.polyfit(steps, padded[t + steps], 1)[0] for t in range(n_frames)]
    got = add_deltas(frames, 1, FrontEnd(delta_window=window, simple_differences=simple))
    np.testing.assert_allclose(got, np.hstack([frames, slopes]), rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("MFCC_E_0", "MFCC_0_D_A_T_Z"),
        ("MFCC_E_D_A", "MFCC_D"),
        ("MFCC_0_D", "MFCC_0_D_N_Z"),
        ("MFCC_E_D_N", "MFCC_E_D_A_N"),
        ("MELSPEC_E_D", "MFCC_E_D"),
        ("FBANK", "MELSPEC"),
        ("LPC_E", "LPREFC_E"),
        ("LPREFC", "LPDELCEP"),
        ("LPCEPSTRA", "LPC"),
    ],
)
def test_converting_equals_computing_afresh(rng, source, target):
    signal = rng.normal(0, 1000, 2000)
    stored = compute_features(signal, 8000, source)
    stored.flags.writeable = False
    got = convert(stored, kind(source), kind(target))
    np.testing.assert_allclose(got, compute_features(signal, 8000, target), rtol=1e-4, atol=1e-4)


def test_z_centres_c0_but_not_energy_and_n_drops_it():
    frames = np.float32([[1, 10, 100], [3, 30, 300]])
    centred = convert(frames, kind("MFCC_E_0"), kind("MFCC_E_0_Z"))
    assert centred.tolist() == [[-1, -10, 100], [1, 10, 300]]
    got = convert(frames, kind("MFCC_E"), kind("MFCC_E_D_N"))
    np.testing.assert_allclose(got[0], [1, 10, 0.6, 6, 60], rtol=1e-6)


@pytest.mark.parametrize(
    ("source", "target"),
    [("MFCC", "FBANK"), ("MFCC_0", "MFCC_E"), ("USER", "MFCC"), ("MFCC_E_D_N", "MFCC_E_D")],
)
def test_impossible_conversions(source, target):
    with pytest.raises(InputError, match=f"cannot convert {source} to {target}"):
        convert(np.ones((4, 5), np.float32), kind(source), kind(target))


def test_loader_cuts_before_it_takes_deltas(tmp_path, rng):
    frames = rng.normal(size=(20, 3)).astype(np.float32)
    write_features(tmp_path / "x", Features(frames, 7, kind("USER")), crc=True)
    loader = pickle.loads(pickle.dumps(FeatureLoader(Config().overridden(TARGETKIND="anon_d"))))
    got = loader.load(parse_entry(f"y={tmp_path}/x[5,9]"))
    assert got[1:] == (7, kind("USER_D"))
    np.testing.assert_array_equal(got.frames, add_deltas(frames[5:10], 1))


def test_loader_names_the_frame_with_nan(tmp_path):
    data = encode_features(Features(np.ones((5, 2), np.float32), 1, kind("USER")))
    (tmp_path / "x").write_bytes(data[:-4] + b"\x7f\xc0\0\0")
    with pytest.raises(InputError, match="x: frame 4 holds nan in component 2"):
        FeatureLoader(Config()).load(parse_entry(f"{tmp_path}/x[2,4]"))


def test_other_peoples_files(shared):
    signal = shared / "wild/naplib/a1_test.htk"
    frames, period, _ = read_features(signal)
    assert (frames.shape, period) == ((10000, 1), 24000000)
    np.testing.assert_allclose(frames[:3, 0], [-538.76, -13.343887, -8.418987], rtol=1e-6)
    with pytest.raises(InputError, match="cannot describe frames of width 1"):
        FeatureLoader(Config()).load(parse_entry(str(signal)))
    loader = FeatureLoader(Config().overridden(TARGETKIND="MFCC_0_D_N_Z"))
    assert loader.load(parse_entry(f"{shared}/wild/voxforge/sample25.mfc")).frames.shape == (
        267,
        25,
    )
