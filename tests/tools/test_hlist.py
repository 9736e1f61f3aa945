from pathlib import Path

import numpy as np
import pytest

from pyhmmk.formats.feature_file import Features, write_features
from pyhmmk.model.kinds import ParameterKind


@pytest.fixture(autouse=True)
def files(run):
    frames = np.float32([[1, 2, 3], [4, 5, 6], [7, 8, 9]])
    write_features("mfc", Features(frames, 100000, ParameterKind.parse("MFCC_E")), crc=True)
    write_features("vq", Features(frames, 100000, ParameterKind("DISCRETE")))
    write_features("wave", Features(frames.reshape(9, 1), 625, ParameterKind("WAVEFORM")))
    Path("cfg").write_text("TARGETKIND = MFCC_E_D_N\n")


def test_header_structure_and_frames(run):
    assert run("HList", "-h", "-o", "-i", 7, "-s", 2, "mfc").out.splitlines() == [
        "------------------------- Source: mfc --------------------------",
        "  Sample Bytes:  12       Sample Kind:   MFCC_E_K",
        "  Num Comps:     3        Sample Period: 10000.0 us",
        "  Num Samples:   3        File Format:   HTK",
        "-------------------- Observation Structure ---------------------",
        "x:      MFCC-1  MFCC-2       E",
        "------------------------ Samples: 2->-1 ------------------------",
        "2:       7.000   8.000   9.000",
        "----------------------------- END ------------------------------",
    ]


@pytest.mark.parametrize("name", ["mfc", "vq", "wave"])
def test_raw_output_is_only_numbers(run, name):
    assert [float(word) for word in run("HList", "-r", name).out.split()] == list(range(1, 10))


def test_playback_is_refused(run):
    assert "not supported" in run("HList", "-p", "wave", status=2).err


@pytest.mark.parametrize(
    "words",
    ["-C cfg -h -t -o -n 2 mfc", "-h -i 2 -e 1 mfc", "-o -s 1 vq", "-h -e 3 wave", "-T 1 -z wave"],
)
def test_agrees_with_htk(run, htk, words):
    assert run("HList", *words.split()).out == htk("HList", *words.split())
