"""One input for each kind of fault that the fuzzer has found."""

import contextlib
import json
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from fuzzing.parsers import FRAMES, PARSERS, lay_out_samples

from pyhmmk.errors import InputError
from pyhmmk.formats.tables.manifests import read_manifest
from pyhmmk.kernels.graph import Topologies
from pyhmmk.kernels.scoring import Scorer
from pyhmmk.kernels.trellis import Trellis
from pyhmmk.systems.classifier.trained import TrainedClassifier

CASES = {
    "a huge sample number": ("labels", "timit.phn", b"0 " + b"9" * 400 + b" a\n", "too large"),
    "a huge score": (
        "network",
        "words.slf",
        b"base=10\nN=2 L=1\nJ=0 S=0 E=1 W=A l=1e308",
        "number",
    ),
    "a huge hour": ("sheet", "x.csv", b"t,x\n1:00,1\n2:00,2\n" + b"9" * 400 + b":00,3\n", "line 4"),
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


@pytest.mark.parametrize(
    ("target", "place", "value", "cause"),
    [
        ("resume", ("schedule", "misfits"), True, "misfits cannot be"),
        ("resume", ("schedule", "occupancy", "sp"), [1, 2], "remove it"),
        ("resume", ("schedule", "cuts"), [], "remove it"),
        ("resume", ("schedule", "cuts", 0, 1), [7], "remove it"),
        ("resume", ("schedule", "cuts", 0, 1, 0), 0.5, "cuts cannot be"),
        ("stages", ("front_end", "view", "n_columns"), 10**9, "width of the view"),
        ("boundaries", ("boundaries", "weights", 0, 0), 1e308, "damaged"),
        ("recogniser", ("transcriber", "blend"), 10**400, "blend cannot be"),
    ],
)
def test_a_wrong_value_in_a_model_folder(target, place, value, cause):
    name, use = PARSERS[target]
    part = document = json.loads(Path(name).read_text())
    for key in place[:-1]:
        part = part[key]
    part[place[-1]] = value
    Path(name).write_text(json.dumps(document))
    with pytest.raises(InputError, match=cause):
        use(name)


@pytest.mark.parametrize("line", ["7", "[" * 9999, '["pyhmmk-align-journal 1", null, []]'])
def test_a_damaged_line_of_the_aligners_journal_is_passed_over(line):
    journal = Path("killed/.pyhmmk-align.journal")
    journal.write_text(f"{line}\n{journal.read_text()}")
    assert PARSERS["align-output"][1](journal)


@contextlib.contextmanager
def little_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_an_image_that_claims_a_huge_part():
    data = Path("small.jp2").read_bytes()
    at = data.index(b"jp2h") - 4
    Path("small.jp2").write_bytes(data[:at] + b"\x7f" + data[at + 1 :])
    with little_memory(), pytest.raises(InputError, match="damaged"):
        PARSERS["image"][1]("small.jp2")


def test_a_score_space_that_keeps_one_frame_in_very_many():
    background = TrainedClassifier.load("staged").score_space.background
    background = background._replace(view=background.view._replace(step=10**8))
    with little_memory():
        (states,) = background.states([FRAMES[:, :1]])
    assert len(states) == len(FRAMES) and len(set(states)) == 1


def edit_workbook(name, *changes):
    with zipfile.ZipFile(name) as book:
        members = {member: book.read(member).decode() for member in book.namelist()}
    with zipfile.ZipFile(name, "w") as book:
        for member, text in members.items():
            for old, new in changes:
                text = text.replace(old, new)
            book.writestr(member, text)


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("list.xlsx", 'r="C2"', 'r="CA1000000"', "too far apart|over 10,000,000 cells"),
        ("list.xlsx", 'r="C2"', 'r="J1000001"', "over 10,000,000 cells"),
        ("list.ods", 'rows-repeated="2"', 'rows-repeated="x"', "not an Excel workbook"),
    ],
)
def test_a_workbook_that_asks_for_too_much(name, old, new, cause):
    edit_workbook(name, (old, new))
    with pytest.raises(InputError, match=cause):
        read_manifest(name)


def test_empty_cells_that_fill_a_sheet_do_not_count():
    changes = [
        (f'{x}-repeated="9"', f'{x}-repeated="{n}"')
        for x, n in (("rows", 10**6), ("columns", 16384))
    ]
    edit_workbook("list.ods", *changes)
    assert [entry.label for entry in read_manifest("list.ods")] == ["7", "7", "a  b"]


def test_an_old_workbook_that_makes_its_reader_panic(capfd):
    merged = b"\xe5\0\n\0"  # a record's type and length
    Path("list.xls").write_bytes(Path("list.xls").read_bytes().replace(merged, b"\xe5\0\0\0"))
    with pytest.raises(InputError, match="it is damaged"):
        read_manifest("list.xls")
    assert not capfd.readouterr().err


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
