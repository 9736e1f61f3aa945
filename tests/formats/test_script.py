import pytest

from pyhmmk.errors import InputError
from pyhmmk.formats.script import parse_entry, read_script


def test_words_may_be_quoted(tmp_path):
    (tmp_path / "scp").write_bytes(b"\xef\xbb\xbf\"a b.wav\"\t'c.mfc'\r\n\r\nd\\e it's")
    assert read_script(tmp_path / "scp") == ["a b.wav", "c.mfc", "d\\e", "it's"]


@pytest.mark.parametrize(
    ("word", "entry"),
    [
        ("a", ("a", "a", None, None)),
        ("a=b", ("a", "b", None, None)),
        ("b[3,3]", ("b", "b", 3, 3)),
        ("a=b[1]/c[000,012]", ("a", "b[1]/c", 0, 12)),
    ],
)
def test_extended_names(word, entry):
    assert parse_entry(word) == entry


@pytest.mark.parametrize("word", ["", "a=", "=b", "a=b[5,4]", "a=b[-1,4]"])
def test_bad_extended_names(word):
    with pytest.raises(InputError):
        parse_entry(word)
