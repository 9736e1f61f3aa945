from pathlib import Path

import numpy as np
import pytest
import soundfile

from pyhmmk.features.front_end import compute_features
from pyhmmk.formats.feature_file import Features, read_features, write_features
from pyhmmk.model.kinds import ParameterKind


@pytest.fixture
def samples(run, rng):
    """Writes a.wav; ramp, whose ten frames hold their own numbers; and ramp's labels."""
    samples = rng.normal(50, 1000, 4000).astype(np.int16)
    soundfile.write("a.wav", samples, 8000)
    ramp = np.arange(10, dtype=np.float32)[:, None]
    write_features("ramp", Features(ramp, 100, ParameterKind("USER")))
    Path("ramp.lab").write_text("0 200 a\n200 500 b\n500 1000 a\n")
    configure("TARGETKIND=MFCC_0_D")
    return samples


def configure(settings):
    Path("cfg").write_text(f"SOURCEFORMAT=WAV TARGETRATE=100000 {settings}\n".replace(" ", "\n"))


@pytest.mark.parametrize("n_threads", [1, 2])
def test_script_pairs(run, samples, n_threads):
    Path("scp").write_text("".join(f'a.wav "out dir/{n}"\n' for n in range(6)))
    out = run("HCopy", "-T", 1, "--threads", n_threads, "-C", "cfg", "-S", "scp").out
    assert out.splitlines() == [f"a.wav -> out dir/{n} " for n in range(6)]
    frames, period, kind = read_features("out dir/5")
    assert (period, str(kind)) == (100000, "MFCC_D_K_0")
    np.testing.assert_array_equal(frames, compute_features(samples, 8000, "MFCC_0_D"))


@pytest.mark.parametrize(
    ("flags", "frames", "labels"),
    [
        ("-x a 2", range(5, 10), "0 500 a"),
        ("-x b -m 50", range(1, 5), "50 350 b"),
        ("-n 2", range(2, 5), "0 300 b"),
        ("-n -3 2", range(5), "0 200 a 200 500 b"),
        ("-s 200 -e -400 -L .", range(2, 6), "0 300 b"),
    ],
)
def test_cutting(run, samples, flags, frames, labels):
    run("HCopy", *flags.split(), "ramp", "cut")
    assert read_features("cut").frames[:, 0].tolist() == list(frames)
    assert Path("cut.lab").read_text().split() == labels.split()


def test_joining_moves_the_labels(run, samples):
    run("HCopy", "-x", "b", "-i", "mlf", "-l", "*", "ramp", "+", "ramp", "both")
    assert read_features("both").frames[:, 0].tolist() == [2, 3, 4] * 2
    assert Path("mlf").read_text() == '#!MLF!#\n"*/both.lab"\n0 300 b\n300 600 b\n.\n'


def test_a_target_can_be_a_later_source(run, samples):
    chain = [word for n in range(9) for word in (f"{n}[1,{9 - n}]", n + 1)]
    run("HCopy", "--threads", 2, "ramp", 0, *chain)
    assert read_features("9").frames.tolist() == [[9]]


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("ramp x ramp", 2, "no target for ramp"),
        ("ramp + x", 2, "no target for ramp"),
        ("-x a -s 5 ramp x", 2, "one way to cut"),
        ("ramp x gone y lost z", 1, "gone, lost"),
        ("ramp x ramp a.wav", 1, "a.wav holds audio"),
        ("ramp + a.wav x", 1, "cannot join"),
        ("-x c ramp x", 1, "no occurrence 1 of label c"),
        ("-s 5000 ramp x", 1, "nothing lies"),
        ("-F ESIG ramp x", 1, "ESIG"),
    ],
)
def test_refusals_write_nothing(run, samples, words, status, cause):
    assert cause in run("HCopy", *words.split(), status=status).err
    assert not Path("x").exists()


def test_a_wrong_source_rate_is_flagged(run, samples):
    configure("TARGETKIND=MFCC SOURCERATE=625")
    assert "sampled at 8000 Hz" in run("HCopy", "-C", "cfg", "a.wav", "x").err


@pytest.mark.parametrize(
    "settings",
    [
        "MFCC_0_D_A_T_Z DOUBLEFFT=T SAVECOMPRESSED=T",
        "MFCC_E_D ADDDITHER=30 ZMEANSOURCE=T RAWENERGY=F",
        "MFCC_0_D_A V1COMPAT=T CEPSCALE=2",
        "PLP_E USEPOWER=T WARPFREQ=0.8 WARPLCUTOFF=100 WARPUCUTOFF=3800",
        "PLP_0 V1COMPAT=T CEPSCALE=2 ZMEANSOURCE=T",
        "FBANK_D SIMPLEDIFFS=T LOFREQ=300 HIFREQ=3400 SOURCERATE=1247.5",
        "LPCEPSTRA_E V1COMPAT=T NATURALWRITEORDER=T",
    ],
)
def test_agrees_with_htk(run, samples, htk, settings):
    configure(f"TARGETKIND={settings}")
    run("HCopy", "-C", "cfg", "a.wav", "ours")
    htk("HCopy", "-C", "cfg", "a.wav", "theirs")
    assert Path("ours").read_bytes()[:12] == Path("theirs").read_bytes()[:12]
    ours, theirs = read_features("ours").frames, read_features("theirs").frames
    np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("folder", "config", "audio", "features"),
    [
        ("kaldi-feat", "plp1.conf", "test.wav", "test.wav.plp_htk.1"),
        ("kaldi-feat", "hcopy5.conf", "test.wav", "test.wav.fea_htk.5"),
        ("voxforge", "wav_config", "sample25.wav", "sample25.mfc"),
    ],
)
def test_remakes_other_peoples_features(run, shared, folder, config, audio, features):
    folder = shared / "wild" / folder
    run("HCopy", "-C", folder / config, folder / audio, "x")
    ours, theirs = read_features("x"), read_features(folder / features)
    assert ours[1:] == theirs[1:]
    np.testing.assert_allclose(ours.frames, theirs.frames, rtol=0, atol=1e-3)
