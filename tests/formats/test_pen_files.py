import gzip
import lzma

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from pyhmmk.errors import InputError
from pyhmmk.formats.pen.files import is_pen_file, read_ink
from pyhmmk.formats.pen.inkml import parse_inkml
from pyhmmk.formats.pen.inkml_traces import decode_trace
from pyhmmk.formats.pen.uji import parse_uji
from pyhmmk.formats.pen.unipen import parse_unipen

UNIPEN = """.COORD T Y X
.HIERARCHY WORD CHARACTER
.WRITER_ID w7
.SEGMENT WORD 0-2 OK "é\\""
.SEGMENT CHARACTER 0-2:0 OK "é"
.PEN_DOWN
0 2 1
1 4 3
.PEN_UP
2 9 9
.PEN_DOWN
3 6 5
4 8 7
.PEN_UP
.SEGMENT CHARACTER 0:1,2:1 ? "\\""
.START_SET
.WRITER_ID w8
.SEGMENT CHARACTER 0 ? "b"
.PEN_DOWN
0 -1 -2
"""
UJI = """// two sittings
WORD ñ trn_UJI_W01-01
  NUMSTROKES 2
  POINTS 2 # 1 2 3 4
  POINTS 1 # 5 -6
WORD ; tst_UPV_W12-02
  NUMSTROKES 1
  POINTS 1 # 7 8
"""
INKML = """<ink xmlns="http://www.w3.org/2003/InkML">
<traceFormat><channel name="T"/><channel name="X"/><channel name="Y"/></traceFormat>
<annotation type="truth">é1</annotation><annotation type="writer">w3</annotation>
<trace xml:id="a">0 1 2, 1 3 4, 2 5 6</trace>
<trace id="up" type="penUp">3 0 0</trace>
<traceGroup><annotation type="truth">Segmentation</annotation>
<traceGroup><annotation type="truth">é</annotation>
<traceView traceDataRef="#a" from="2" to="3"/><traceView traceDataRef="up"/></traceGroup>
<traceGroup><annotation type="truth">1</annotation><trace>4 7 8</trace></traceGroup>
</traceGroup></ink>
"""


def plain(inks):
    return [(ink.label, ink.writer, [xy.tolist() for xy in ink.strokes]) for ink in inks]


EXPECTED = {
    UNIPEN: [
        ("é", "w7", [[[1, 2], [3, 4]], [[5, 6]]]),
        ('"', "w7", [[[3, 4]], [[7, 8]]]),
        ("b", "w8", [[[-2, -1]]]),
    ],
    UJI: [("ñ", "trn_UJI_W01", [[[1, -2], [3, -4]], [[5, 6]]]), (";", "tst_UPV_W12", [[[7, -8]]])],
    INKML: [("é", "w3", [[[3, -4], [5, -6]]]), ("1", "w3", [[[7, -8]]])],
}
SAVED = {
    "plain": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n\r\n").rstrip().encode("utf-8-sig"),
    "wide": lambda text: text.encode("utf-16"),
    "legacy": lambda text: text.encode("cp1252"),
    "ink.gz": lambda text: gzip.compress(text.encode()),
    "ink.xz": lambda text: lzma.compress(text.encode()),
}


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("text", EXPECTED, ids=["unipen", "uji", "inkml"])
def test_each_format_however_it_was_saved(tmp_path, text, name):
    (path := tmp_path / name).write_bytes(SAVED[name](text))
    assert is_pen_file(path)
    assert plain(read_ink(path)) == EXPECTED[text]


@pytest.mark.parametrize("data", [b"", b"x,y\n1,2\n", b"RIFF\0\0\0\0WAVE", b"MATLAB 5.0 cut short"])
def test_other_files_are_not_pen_files(tmp_path, data):
    (path := tmp_path / "a.inkml").write_bytes(data)
    assert not is_pen_file(path)
    with pytest.raises(InputError, match=r"a\.inkml"):
        read_ink(path)


def test_unipen_levels_and_recorded_channels():
    (word,) = parse_unipen(UNIPEN, "f", "word")
    assert word.label == 'é"'
    assert word.recorded.tolist() == [[0, 2, 1], [1, 4, 3], [3, 6, 5], [4, 8, 7]]
    with pytest.raises(InputError, match="found WORD, CHARACTER"):
        parse_unipen(UNIPEN, "f", "line")


def test_unipen_dialects():
    digit = '.SEGMENT DIGIT 0 ? "8"\n.COMMENT 8 12 224\n.PEN_DOWN\n1 2\n'
    assert plain(parse_unipen(digit, "f")) == [("8", "12", [[[1, 2]]])]
    letter = '.SEGMENT CHARACTER 0 ? "a"\n.COMMENT Class [A]\n.PEN_DOWN\n1 2\n'
    assert plain(parse_unipen(letter, "d/UJIpenchars-w03")) == [("a", "W03", [[[1, -2]]])]
    assert plain(parse_unipen(".PEN_DOWN\n1 2", "f")) == [("", "", [[[1, 2]]])]


def test_inkml_differences():
    points = decode_trace("""10 20,'3'-4,"1"2,0-1,* *,!5!#1F, ? 2""", 2)
    assert points.tolist() == [[10, 20], [13, 16], [17, 14], [21, 11], [25, 7], [5, 31], [5, 2]]


def test_inkml_contexts_and_a_file_that_is_one_sample():
    text = """<ink><definitions>
    <traceFormat xml:id="other"><channel name="X"/><channel name="Y"/></traceFormat>
    <context xml:id="c"><inkSource><traceFormat>
    <channel name="Y" orientation="-ve"/><channel name="X"/></traceFormat></inkSource></context>
    </definitions><trace>1 2</trace><trace contextRef="#c">1 2</trace></ink>"""
    assert plain(parse_inkml(text, "f")) == [("", "", [[[1, -2]], [[2, 1]]])]


DOUBLING = "".join(
    f'<traceGroup id="{n}">' + f'<traceView traceDataRef="{n + 1}"/>' * 2 + "</traceGroup>"
    for n in range(40)
)


@pytest.mark.parametrize(
    ("parse", "text", "message"),
    [
        (parse_unipen, UNIPEN.replace("0:1,2:1", "3"), "line 15: the range 3 is not among"),
        (parse_unipen, UNIPEN.replace("3 6 5", "3 six 5"), "line 11: the points must be numbers"),
        (parse_unipen, UNIPEN.replace("3 6 5", "3 nan 5"), "finite"),
        (parse_unipen, UNIPEN.replace("3 6 5\n4", "3 6\n5 4"), "each line must have 3"),
        (parse_uji, UJI.replace("POINTS 2", "POINTS 3"), "line 4: POINTS announces 3"),
        (parse_uji, UJI.replace("NUMSTROKES 1", "NUMSTROKES 2"), "ends before"),
        (parse_inkml, '<!DOCTYPE ink [<!ENTITY a "aa">]><ink>&a;</ink>', "entities"),
        (parse_inkml, '<ink><traceView id="a" traceDataRef="a"/></ink>', "loop"),
        (parse_inkml, f'<ink>{DOUBLING}<trace id="40">1 2</trace></ink>', "repeat the same"),
        (parse_inkml, "<ink><trace>1 2, 3</trace></ink>", "point 2 has 1 values"),
        (parse_inkml, "<ink><trace>1 2 3 4</trace>", "line 1"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_faults_are_named(parse, text, message):
    with pytest.raises(InputError, match=message):
        parse(text, "f")


@pytest.mark.filterwarnings("ignore::pyhmmk.errors.InputWarning")
@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.integers(0, 2), st.integers(0, 500), st.integers(0, 9), st.text('019-:,."#<e \n', max_size=3)
)
def test_damage_gives_sound_ink_or_an_input_error(which, at, n_cut, patch):
    parse, text = [(parse_unipen, UNIPEN), (parse_uji, UJI), (parse_inkml, INKML)][which]
    at %= len(text)
    try:
        inks = parse(text[:at] + patch + text[at + n_cut :], "f")
    except InputError:
        return
    assert all(ink.strokes and np.isfinite(np.vstack(ink.strokes)).all() for ink in inks)


def test_williams_positions_undo_the_normalisation(tmp_path):
    samples = np.empty((1, 1), object)
    samples[0, 0] = np.array([[0, 1, 1, 0], [0, 2, -1, 0], [0, 5, 6, 0]], float)
    consts = {"key": np.array(["a", "b"], object), "charlabels": [2], "datanorm": [10, 100, 7]}
    savemat(path := tmp_path / "w.mat", {"mixout": samples, "consts": consts})
    assert is_pen_file(path)
    inks = read_ink(path)
    assert plain(inks) == [("b", "", [[[10, 200], [20, 100]]])]
    np.testing.assert_array_equal(inks[0].recorded, samples[0, 0].T)


def test_deeply_nested_views_are_refused():
    with pytest.raises(InputError, match="deep"):
        parse_inkml(f"<ink>{'<traceView>' * 3000}{'</traceView>' * 3000}</ink>", "ink")
