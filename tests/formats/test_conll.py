import pytest

from pyhmmk.errors import InputError
from pyhmmk.formats.tables.conll import read_conll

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


@pytest.mark.parametrize("gap", ["\t", " "])
@pytest.mark.parametrize("blank", ["", " "])
@pytest.mark.parametrize(
    "numbers",
    ["", "1 2 3 4 1 2", "0 1 2 3 4 5", "1.0 2.0 3.0 4.0 1.0 2.0", "1-1 1-2 1-3 1-4 2-1 2-2"],
)
def test_numbered_and_blank_tokens(read, gap, blank, numbers):
    rows = [["Mira", "B"], ["2", "O"], [blank, "O"], ["#", "O"], ["in", "O"], ["Tarn", "B"]]
    for row, number in zip(rows, numbers.split(), strict=False):
        row.insert(0, number)
    lines = [gap.join(row) for row in rows]
    document = read("\n".join([*lines[:4], "", *lines[4:]]))
    assert document.labelled() == (
        [[["Mira"], ["2"], [""], ["#"]], [["in"], ["Tarn"]]],
        [["B", "O", "O", "O"], ["O", "B"]],
    )
    tagged = document.with_tags(["abcd", "ef"]).split("\n")
    assert tagged[2] == f"{lines[2]}{gap}c" and tagged[6] == f"{lines[5]}{gap}f"


def test_a_numbered_file_may_have_comments_and_ranges_and_no_tags(read):
    text = "#\tsource\t[2009]\n1-2\tdel\n1\tde\n2\tel\n3\t\n4\tNew York\n"
    document = read(text)
    assert document.sentences == [[["de"], ["el"], [""], ["New York"]]]
    assert document.with_tags(["abcd"]).endswith(
        "del\n1\tde\ta\n2\tel\tb\n3\t\tc\n4\tNew York\td\n"
    )


@pytest.mark.parametrize("words", ["7 3 4 9", "1 2 go", "1"])
def test_numbers_that_do_not_count_the_tokens_are_words(read, words):
    text = "".join(f"{word} N O\n" for word in words.split())
    assert read(text).labelled()[0] == [[[word, "N"] for word in words.split()]]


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
        ("1\ta\n2\tb\n", "line 1: there is no tag"),
        ("a\tO\nb\t\nc\tO\n", "line 2: 1 columns"),
        ("a O\n b\nc O\n", "line 2: 1 columns"),
        ("id word tag\n1 a O\n2 b O\n3 c O\n4 d O\n", "line 1: the first column counts the tokens"),
        ("1 a O\n2 b O\n#REF! c O\n", "line 3: the first column counts the tokens"),
        ("\n", "no tokens"),
    ],
)
def test_faults_name_their_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text).labelled()
