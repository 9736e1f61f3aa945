"""One input for each kind of fault that the fuzzer has found."""

import contextlib
from pathlib import Path

import numpy as np
import pytest
from fuzzing.parsers import PARSERS, lay_out_samples

from pyhmmk.errors import InputError
from pyhmmk.kernels.graph import Topologies
from pyhmmk.kernels.scoring import Scorer
from pyhmmk.kernels.trellis import Trellis

CASES = {
    "a huge sample number": ("labels", "timit.phn", b"0 " + b"9" * 400 + b" a\n", "too large"),
    "a huge score": (
        "network",
        "words.slf",
        b"base=10\nN=2 L=1\nJ=0 S=0 E=1 W=A l=1e308",
        "number",
    ),
    "contexts upon contexts": ("label-edits", "edits.led", b"TC x y\n" * 99, "characters"),
    "splits upon splits": ("dictionary-edits", "edits.ded", b"SP a a a\n" * 99, "phones"),
    "endings upon endings": ("dictionary-edits", "edits.ded", b"AS x y\n" * 99, "pronunciations"),
    "a huge floor": ("model-edits", "x.hed", b"LS models.stats FA 1e308", "too large"),
    "huge matrices": ("model-edits", "x.hed", b"SW 1 8000 FC", "wide"),
    "a huge merge": (
        "model-edits",
        "x.hed",
        b"MU 3000 {a.state[3].mix} MD 2 {a.state[3].mix}",
        "limit",
    ),
}


@pytest.fixture(autouse=True)
def samples(tmp_path):
    with contextlib.chdir(tmp_path):
        lay_out_samples()
        yield


@pytest.mark.parametrize("case", CASES)
def test_it_is_refused(case):
    target, name, data, cause = CASES[case]
    Path(name).write_bytes(data)
    with pytest.raises(InputError, match=cause):
        PARSERS[target][1](name)


def test_a_matlab_file_with_an_unknown_type_of_number():
    doubles = b"\x09\0\0\0\x60\0\0\0"
    Path("pen.mat").write_bytes(
        Path("pen.mat").read_bytes().replace(doubles, b"\xf0" + doubles[1:])
    )
    with pytest.raises(InputError, match="Character Trajectories"):
        PARSERS["matlab"][1]("pen.mat")


def test_a_textgrid_with_a_huge_count_is_refused():
    text = Path("short.TextGrid").read_text().replace("2\n2\n0", f"2\n{'9' * 5000}\n0")
    Path("short.TextGrid").write_text(text)
    with pytest.raises(InputError, match="expected a count"):
        PARSERS["transcript"][1]("short.TextGrid")


def test_a_kaldi_matrix_with_lone_carriage_returns():
    Path("old.ark").write_bytes(b"u [\r 1 2\r 3 4 ]\r")
    [(_, features)] = PARSERS["kaldi-archive"][1]("old.ark")
    assert features.frames.tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("n_frames", [3, 4, 40])
def test_a_sequence_that_outlasts_a_model_with_no_loops_has_no_path(n_frames):
    topologies = Topologies([0, 2], [0, 0], [0], np.where(np.eye(4, k=1), 0, -np.inf).ravel())
    # The only branch ends nowhere, so the band of live nodes ends before it begins.
    graph = topologies.expand(4, [0, 2], [1, 3], [0, 0], np.zeros(2))
    for beam in (10, np.inf):
        scores = np.zeros((n_frames, 1), np.float32)
        assert Trellis(Scorer(1), beam=beam).trace(graph, scores)[0] == -np.inf
