import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pyhmmk.errors import InputError, InputWarning
from pyhmmk.formats.arrays.numpy_files import read_npy_sequence
from pyhmmk.formats.tables.manifests import read_manifest
from pyhmmk.formats.tables.sheets import read_sheet
from pyhmmk.formats.tables.time_series import read_time_series

VALUES = [[1.5, -2], [1000.25, 4]]
TS_HEAD = "# note\n@problemName x\n@classLabel true Up down\n@data\n"


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "file").write_bytes(text.encode())
        return str(tmp_path / "file")

    return save


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1.5,-2\n1000.25,4",
        "\ufeffX;Y\r\n1,5;-2\r\n1.000,25;4\r\n",
        "sep=;\nx;y;\n1,5;-2;\n;;\n1000,25;4;\n",
        "Run 7, left hand\nRate,100\n\nx,y\n(mm),(mm)\n1.5,-2\n\n1000.25,4\n",
        '"x","y"\n"1,5","-2"\n"1000,25","4"\n',
        'x,y\n1.5,\u22122\n"1,000.25",4\n',
        "x\ty\n1,5\t-2\n1000,25\t4\n",
        "# x y\n  1.5   -2\n1.00025e3 4\n",
        "x y\n1,5 -2\n1000,25 4\n",
        "x, y\n1.5, -2\n1000.25, 4\n",
        "at,x,y,pose\n2024-03-01 10:00:00,1.5,-2,walk\n2024-03-01 10:00:01,1000.25,4,walk\n",
    ],
)
def test_ways_of_saving_a_table(saved, text):
    sheet = read_sheet(saved(text))
    assert (sheet.values.tolist(), sheet.columns) == (VALUES, ("x", "y"))


def test_a_first_row_that_may_be_a_frame_is_not_dropped_in_silence(saved):
    with pytest.warns(InputWarning, match="numbers of the columns"):
        read_sheet(saved("0\n0.1\n0.2\n"))


@pytest.mark.filterwarnings("ignore::pyhmmk.errors.InputWarning")
@pytest.mark.parametrize("head", ["", "A title\n", "0,1\n"])
def test_no_names(saved, head):
    sheet = read_sheet(saved(head + "1.5,2.5\n3,4\n"))
    assert (sheet.values.tolist(), sheet.columns) == ([[1.5, 2.5], [3, 4]], None)


@given(
    values=arrays(
        float, st.tuples(st.integers(1, 5), st.integers(2, 4)), elements=st.floats(2, 1e9)
    ),
    marks=st.sampled_from([",.", ";,", ";.", "\t.", "\t,", " .", " ,"]),
)
def test_any_numbers_read_back(tmp_path_factory, values, marks):
    path = tmp_path_factory.getbasetemp() / "table.csv"
    rows = (marks[0].join(f"{x:.10f}".replace(".", marks[1]) for x in row) for row in values)
    path.write_text("\n".join(rows))
    np.testing.assert_allclose(read_sheet(path).values, values, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y\n1,2\n3,NaN\n5,6", "line 3, column 2: 'NaN'"),
        ("nan,nan\n1,2\n3,4", "line 1, column 1"),
        ("x,y\n1,\n3,4\n5,6", "line 2, column 2: the cell is empty"),
        ("x,y\n,2\n3,4\n5,6", "line 2, column 1: the cell is empty"),
        ("x,y\n1,2x\n3,4\n5,6", "line 2"),
        ("x,y\n1x,2\n3,4\n5,6", "line 2"),
        ("x,y\n1,2\n3,4\nTotal,6", "line 4"),
        ("x,y\n1.5,2\n3,4,5\n5,6", "line 3: 3 cells"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "line 2"),
        ("x,y,z\n1,2\n3,4\n", "line 2, column 3"),
        ("x\ty\n1,234\t2\n3\t4", "decimal mark or grouped thousands"),
        ("x;y\n1,5;2.5\n3,5;4", "another decimal mark"),
        ("t,x,y\n10:00,about 1,2\n10:01,3,4\n10:02,5,6", "line 2: 'about 1'"),
        ("t,x\n10:00,1\n10:01,3\nTotal,4", "line 4: 'Total'"),
        ("x,x\n1,2\n", "same name"),
        ("", "no rows of numbers"),
    ],
)
def test_tables_that_are_refused(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_sheet(saved(text))


def test_one_comma_a_row(saved):
    assert read_sheet(saved("1,05\n-0,5\n")).values.tolist() == [[1.05], [-0.5]]
    assert read_sheet(saved("1,5\n2,25\n")).as_decimals.tolist() == [[1.5], [2.25]]
    assert read_sheet(saved("1,5\n2,20\n")).as_decimals is None


@pytest.mark.parametrize(
    "text",
    [
        "w/a b.wav,1,ann\nw/c.wav,2,bo",
        "Speaker;File name;CLASS\r\nann;w\\a b.wav;1\r\n;;\r\nbo;w\\c.wav;2\r\n",
        "My words\n\n,path,digit,group\n0,w/a b.wav,1,ann\n1,w/c.wav,2,bo\n",
        '"w/a b.wav" 1 ann\nw/c.wav 2 bo\n',
    ],
)
def test_manifests(saved, tmp_path, text):
    expected = [(f"{tmp_path}/w/a b.wav", "1", "ann"), (f"{tmp_path}/w/c.wav", "2", "bo")]
    assert [entry[:3] for entry in read_manifest(saved(text))] == expected


def test_unclear_manifests(saved):
    with pytest.raises(InputError, match="name one of the columns a, b 'label'"):
        read_manifest(saved("path,a,b\nx.wav,1,2\n"))
    with pytest.raises(InputError, match="line 2: more cells"):
        read_manifest(saved("path,label\nx.wav,yes, sir\ny.wav,no\n"))
    with pytest.raises(InputError, match="close the quotes"):
        read_manifest(saved('x.wav,a\ny.wav,"b\nz.wav,c\n'))
    assert read_manifest(saved("x.wav,,ann\n"))[0][1:3] == ("", "ann")
    with pytest.warns(InputWarning, match="not using the columns who"):
        read_manifest(saved("path,label,who\nx.wav,1,2\n"))


def test_time_series(saved):
    cases = read_time_series(saved(TS_HEAD + "1,2,3:4,5,6:Up\n7,?:8,NaN:down\n"))
    found = [(values.tolist(), label) for values, label in cases]
    assert found == [([[1, 4], [2, 5], [3, 6]], "Up"), ([[7, 8]], "down")]
    stamped = "@timeStamps true\n" + TS_HEAD + "(2007-01-01 00:00:00,1),(2007-01-01 00:01:00,2):Up"
    assert read_time_series(saved(stamped))[0][0].tolist() == [[1], [2]]


@pytest.mark.parametrize("case", ["1,?,3:1,2,3:Up", "1,2:3:Up", "1:2:left", "1:Up", "1,x:1,2:Up"])
def test_faulty_time_series(saved, case):
    with pytest.raises(InputError, match="line 6"):
        read_time_series(saved(f"{TS_HEAD}1:2:Up\n{case}\n"))


def test_npy(tmp_path):
    path = tmp_path / "a.npy"
    np.save(path, np.arange(3))
    assert read_npy_sequence(path).tolist() == [[0], [1], [2]]
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(InputError, match="damaged"):
        read_npy_sequence(path)
    np.save(path, np.array([{}]))
    with pytest.raises(InputError, match="of plain arrays"):
        read_npy_sequence(path)


def test_a_comment_below_a_row_does_not_make_it_a_header(saved):
    assert read_sheet(saved("0\n# v1.0\n")).values.tolist() == [[0]]
