import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyhmmk.errors import InputError
from pyhmmk.formats.htk_text import quote, read_lines, split_names


@pytest.mark.parametrize("spelling", [r'"\"QUOTE"', r"\"QUOTE", "'\"QUOTE'", r"\042QUOTE"])
def test_spellings_of_one_name(spelling):
    assert split_names(spelling) == ['"QUOTE']


def test_an_open_quote_is_literal():
    assert split_names("'EM AND 'TIS a\\ b") == ["'EM", "AND", "'TIS", "a b"]


@pytest.mark.parametrize(
    ("name", "spelling"),
    [("a'b", "a'b"), ("'", '"\'"'), ('"a', "'\"a'"), ("a\\b", r"a\\b"), ("é", r"\303\251")],
)
def test_names_are_spelled_as_htk_does(name, spelling):
    assert quote(name) == spelling


@given(st.lists(st.text("a7 \t\n'\"\\é\u00a0\ufeff", max_size=5)), st.booleans(), st.booleans())
def test_names_read_back(names, always, octal):
    assert split_names(" ".join(quote(n, always=always, octal=octal) for n in names)) == names


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_wide_text_needs_its_mark_and_its_end(tmp_path, encoding):
    (path := tmp_path / "a").write_bytes(data := "\ufeffa\r\né語\r".encode(encoding))
    assert read_lines(path) == ["a", "é語", ""]
    for spoiled, cause in (data[:-1], "cut short"), ("a".encode(encoding), "no byte order mark"):
        path.write_bytes(spoiled)
        with pytest.raises(InputError, match=cause):
            read_lines(path)
