import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyhmmk.errors import InputError
from pyhmmk.formats.dictionary import parse_dictionary, read_dictionary, write_dictionary
from pyhmmk.model.dictionary import Pronunciation


def test_every_form_of_entry(tmp_path):
    text = (
        "\ufeff;;; it's a comment\r\nZ [zed] 0.25 z e\r\n\r\n'EM\tm\r\n# [] sil\r\nNONE\r\n"
        'caf\\303\\251 a\r\ncafé 0.5 [] b\r\n"a b" "[c d]" 1.0 9\r\nZ z\xa0i'
    )
    (tmp_path / "dict").write_bytes(text.encode())
    assert read_dictionary(tmp_path / "dict") == {
        "Z": [(("z", "e"), "zed", 0.25), (("z\xa0i",), None, 1)],
        "'EM": [(("m",), None, 1)],
        "#": [(("sil",), "", 1)],
        "NONE": [((), None, 1)],
        "café": [(("a",), None, 1), (("b",), "", 0.5)],
        "a b": [(("9",), "c d", 1)],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A a\nB 2 b", "line 2: a probability"),
        ("A 0,5 a", "decimal point"),
        ("A [b c] a", "quote an output"),
        ("A,a\nB,b c", "with blanks"),
        ('#!MLF!#\n"*/a.lab"', "master label file"),
    ],
)
def test_bad_entries(text, message):
    with pytest.raises(InputError, match=message):
        parse_dictionary(text.split("\n"), "dict")


NAMES = st.text("a1.'\"\\ é#[];", min_size=1, max_size=4)
ENTRY = st.builds(
    Pronunciation,
    st.lists(NAMES, max_size=3).map(tuple),
    NAMES | st.just(""),
    st.sampled_from([1.0, 0.25, 1e-7]),
)


@given(NAMES, st.lists(ENTRY, min_size=1, max_size=3), st.booleans())
def test_what_is_written_reads_back(tmp_path_factory, word, entries, octal):
    path = tmp_path_factory.getbasetemp() / "written.dic"
    write_dictionary(path, {word: entries}, octal=octal)
    assert read_dictionary(path) == {word: entries}


def test_other_peoples_dictionaries(shared):
    spanish = read_dictionary(shared / "wild/fasealign/dict_sort")
    assert sum(map(len, spanish.values())) == 95_784
    assert len({p for own in spanish.values() for entry in own for p in entry.phones}) == 29
    english = read_dictionary(shared / "wild/voxforge/dict")
    assert (len(english), english["SENT-END"][0].output) == (174, "")
    speech = read_dictionary(shared / "wild/ldc-bpcsad/dict")
    assert (len(speech), len(speech["speech"])) == (2, 5)


def test_files_with_byte_order_marks_can_be_joined(tmp_path):
    (path := tmp_path / "joined").write_bytes("\ufeffa ah\r\n\ufeffb b iy\r\n".encode())
    assert list(read_dictionary(path)) == ["a", "b"]
