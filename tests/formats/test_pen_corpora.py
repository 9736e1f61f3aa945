"""What the files of CROHME, UNIPEN and IAM-OnDB really hold."""

from pathlib import Path

import pytest

from pyhmmk.corpus.datasets import read_dataset
from pyhmmk.errors import InputError, InputWarning
from pyhmmk.formats.pen.files import read_ink

BOARD = (Path(__file__).parents[1] / "samples/typed/whiteboard.xml").read_text()
STROKES = ".PEN_DOWN\n1 2\n.PEN_UP\n0 0\n.PEN_DOWN\n3 4\n"


@pytest.fixture
def read(tmp_path):
    def read(text, name="a", level=None):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return lambda: [(x.label, [s.tolist() for s in x.strokes]) for x in read_ink(path, level)]

    return read


def group(label, *traces):
    views = "".join(f'<traceView traceDataRef="{trace}"/>' for trace in traces)
    return f'<traceGroup><annotation type="truth">{label}</annotation>{views}</traceGroup>'


def test_inkml_numbers(read):
    assert read("<ink><trace>0.5.25,1 - 5</trace></ink>")() == [("", [[[0.5, -0.25], [1, 5]]])]


def test_continued_traces_are_one_stroke(read):
    traces = (
        '<trace id="a" continuation="begin">1 0</trace><trace>9 0</trace>'
        '<trace id="b" continuation="middle" priorRef="#a">2 0</trace>'
        '<trace continuation="end" priorRef="#b">3 0</trace>'
    )
    assert read(f"<ink>{traces}</ink>")() == [("", [[[1, 0], [2, 0], [3, 0]], [[9, 0]]])]


def test_a_declared_channel_may_be_absent_unless_it_is_x_or_y(read):
    def ink(names):
        channels = "".join(f'<channel name="{name}"/>' for name in names)
        return read(f"<ink><traceFormat>{channels}</traceFormat><trace>1 2,3 4</trace></ink>")()

    assert ink("XYF") == [("", [[[1, -2], [3, -4]]])]
    with pytest.raises(InputError, match="2 values, expected 3"):
        ink("TXY")


def test_a_symbol_that_lacks_a_trace_is_left_out_whole(read):
    def ink(groups):
        outer = group("Segmentation").replace("</traceGroup>", f"{groups}</traceGroup>")
        return read(f'<ink><trace id="0">1 0</trace>{outer}</ink>')()

    with pytest.warns(InputWarning, match="'b' .*'9'"):
        assert ink(group("a", 0) + group("b", 0, 9)) == [("a", [[[1, 0]]])]
    with pytest.raises(InputError, match="all its samples are absent"):
        ink(group("b", 9))


@pytest.mark.parametrize(
    ("encoding", "label"), [("ISO-8859-2", "ř"), ("Shift_JIS", "あ"), ("UTF-16", "ж")]
)
def test_xml_is_decoded_as_it_declares(read, encoding, label):
    text = f'<?xml version="1.0" encoding="{encoding}"?><ink><trace id="0">1 0</trace>'
    assert read(f"{text}{group(label, 0)}</ink>".encode(encoding))() == [(label, [[[1, 0]]])]


def test_unipen_segments_just_before_their_set(read):
    assert read(f'.SEGMENT WORD 2 OK "a"\n.START_SET\n{STROKES}')() == [("a", [[[3, 4]]])]


def test_unipen_segments_of_unknown_extent_run_to_the_next(read):
    text = (
        f'.HIERARCHY WORD CHAR\n.SEGMENT WORD ? ? "ab"\n.SEGMENT CHAR ? ? "a"\n{STROKES}'
        '.SEGMENT CHAR ? ? "b"\n.PEN_DOWN\n5 6\n.SEGMENT WORD ? ? "c"\n.PEN_DOWN\n7 8\n'
    )
    assert read(text)() == [("a", [[[1, 2]], [[3, 4]]]), ("b", [[[5, 6]]])]
    assert [len(strokes) for _, strokes in read(text, level="WORD")()] == [3, 1]


def test_unipen_includes(read, tmp_path):
    text = '.INCLUDE x/a.doc\n.INCLUDE x/data/a.dat\n.SEGMENT WORD 2 ? "a"\n'
    inks = read(text, "data/7/x/a.dat")
    with pytest.raises(InputError, match=r"cannot find x/a.doc, x/data/a.dat"):
        inks()
    read(".COORD Y X\n.SETUP Sampled between\n   .PEN_DOWN and .PEN_UP.\n", "include/x/a.doc")
    read(STROKES.replace("3 4", "3"), "include/x/data/a.dat")
    with pytest.raises(InputError, match=r"include/x/data/a.dat, line 5"):
        inks()
    read(STROKES, "include/x/data/a.dat")
    assert inks() == [("a", [[[4, 3]]])]
    assert read_dataset([tmp_path], False).names == [str(tmp_path / "data/7/x/a.dat")]
    read(".INCLUDE b\n", "c")
    with pytest.raises(InputError, match="loop"):
        read(".INCLUDE c\n", "b")()


def test_iam(read, tmp_path):
    line = read(BOARD, "lineStrokes/a01/a01-007/a01-007w-02.xml")
    strokes = [[[11, -20], [12, -30]], [[40, -50]]]
    assert line() == [("", strokes)]
    read("OCR:\n\nno\nnot\n\nCSR:\n\nfirst line\nsecond line\n", "ascii/a01/a01-007/a01-007w.txt")
    assert line() == [("second line", strokes)]
    assert read_dataset([tmp_path / "lineStrokes"], True).labels == ["second line"]
    notes = '<Form writerID="9"/><TextLine text="a b"/><TextLine text="c"/><StrokeSet>'
    form = read(BOARD.replace("<StrokeSet>", notes).replace("top_left", "bottom_right"))
    assert form() == [("a b c", [[[-11, 20], [-12, 30]], [[-40, 50]]])]
    assert read_ink(tmp_path / "a")[0].writer == "9"


def test_subfolders_of_a_labelled_corpus_are_no_classes(read, tmp_path):
    for name, labels in (("HAMEX/1.inkml", "ab"), ("KAIST/2.inkml", "c")):
        groups = "".join(group(label, 0) for label in labels)
        read(f'<ink><trace id="0">1 0</trace>{groups}</ink>', name)
    assert read_dataset([tmp_path], True).labels == ["a", "b", "c"]
