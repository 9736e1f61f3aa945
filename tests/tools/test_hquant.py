import re
from pathlib import Path
from shlex import split

import numpy as np
import pytest

from pyhmmk.features.quantise import quantise
from pyhmmk.formats.codebook import read_codebook
from pyhmmk.formats.feature_file import Features, write_features
from pyhmmk.model.kinds import ParameterKind

KIND = ParameterKind.parse("MFCC_E_D")


@pytest.fixture
def frames(run, rng):
    frames = (rng.normal(size=(500, 6)) @ rng.normal(size=(6, 6))).astype(np.float32)
    write_features("a.mfc", Features(frames, 100_000, KIND))
    return frames


def test_energy_goes_to_the_last_stream_of_a_labelled_segment(run, frames):
    Path("a.lab").write_text("0 1000000 x\n1000000 4000000 y\n")
    out = run("HQuant", *split("-T 1 -l x -s 2 -n 1 2 -n 2 1 book a.mfc")).out
    assert out.splitlines() == [
        "Flat-clustering data for stream 1 (width 4)",
        "Flat-clustering data for stream 2 (width 2)",
        "[2] [1] entries -> book",
    ]
    energy = read_codebook("book").streams[1].means[0]
    np.testing.assert_allclose(energy, frames[:11, [2, 5]].mean(axis=0), atol=1e-6)


def test_given_widths_and_every_trace(run, frames):
    out = run("HQuant", *split("-T 077 -f -t -s 2 -w 2 5 -w 1 1 -n 1 2 -n 2 4 book a.mfc")).out
    assert read_codebook("book").stream_widths == (1, 5)
    assert "500 observations loaded from a.mfc" in out and Path("book").read_text() in out


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("-d -f book a.mfc", 2, "either -d or -f"),
        ("-n 2 4 book a.mfc", 2, "no stream 2"),
        ("-s 2 -w 1 3 book a.mfc", 2, "every stream"),
        ("-w 1 5 book a.mfc", 1, "do not fit"),
        ("-s 4 book a.mfc", 1, "no standard division"),
        ("-t -n 1 6 book a.mfc", 1, "power of 2"),
        ("book a.mfc", 1, "256 symbols need at least 768 frames"),
        ("-n 1 2 a.mfc b.mfc", 1, "a.mfc holds HTK features"),
    ],
)
def test_refusals(run, frames, words, status, message):
    assert message in run("HQuant", *words.split(), status=status).err
    assert not Path("book").exists()


@pytest.mark.parametrize("metric", ["", "-d", "-f", "-d -g", "-f -g"])
@pytest.mark.parametrize("structure", ["", "-t"])
def test_htk_finds_the_same_symbols(run, htk, frames, metric, structure):
    run("HQuant", *f"{metric} {structure} -s 3 -n 1 16 -n 2 8 -n 3 4 book a.mfc".split())
    Path("vq.cfg").write_text(f"TARGETKIND = {KIND}_V\nVQTABLE = book\n")
    symbols = re.findall(r"VQ\[\d\]=(\d+)", htk("HList", "-C", "vq.cfg", "-n", 3, "a.mfc"))
    assert quantise(read_codebook("book"), frames, KIND).ravel().tolist() == list(map(int, symbols))
