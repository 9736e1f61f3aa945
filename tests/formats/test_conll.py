import pytest

from pyhmmk.errors import InputError
from pyhmmk.formats.conll import read_conll

COLUMNS = "-DOCSTART- -X- O\n\nEl DA O\nseñor NC B-PER\n\n\n# F O\n"
CONLLU = "".join(
    "\t".join(line.split()) + "\t_" * 6 * (line[0] != "#") + "\n"
    for line in ["#text", "1-2 don't _ _", "1 do do AUX", "2 n't not PART", "2.1 x x X"]
)


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "data").write_bytes(text.encode(encoding))
        return read_conll(tmp_path / "data")

    return read


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1", "utf-16"])
@pytest.mark.parametrize("change", [("", ""), ("\n", " \r\n"), (" ", "\t"), ("El", "# id = 1\nEl")])
def test_columns_as_people_save_them(read, encoding, change):
    assert read(COLUMNS.replace(*change).rstrip(), encoding).labelled() == (
        [[["El", "DA"], ["señor", "NC"]], [["#", "F"]]],
        [["O", "B-PER"], ["O"]],
    )


def test_a_word_between_tabs_may_hold_a_space(read):
    assert read("in\tO\nNew York\tB-LOC\n").labelled()[0] == [[["in"], ["New York"]]]


def test_tags_are_written_back(read):
    tagged = read(COLUMNS).with_tags([["a", "b"], ["c"]])
    assert tagged == "-DOCSTART- -X- O O\n\nEl DA O a\nseñor NC B-PER b\n\n\n# F O c\n"
    document = read(CONLLU)
    assert document.labelled()[1] == [["AUX", "PART"]]
    assert document.with_tags([["A", "B"]]) == CONLLU.replace("AUX", "A").replace("PART", "B")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a O\nb N O\nc N O\n", "line 1: 2 columns, but other lines have 3"),
        ("a\tO\n\nb\nc\tO\n", "line 3: 1 columns"),
        (CONLLU + "3\tx\n", "line 6: 2 columns, but CoNLL-U has 10"),
        ("a\nb\n", "line 1: there is no tag"),
        ("\n", "no tokens"),
    ],
)
def test_faults_name_their_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text).labelled()
