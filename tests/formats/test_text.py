import gzip
import lzma

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyhmmk.errors import InputError
from pyhmmk.formats import text
from pyhmmk.formats.text import read_text

SPANISH = "El niño está aquí. ¿Qué año es?\n"
IPA = "thing θ ɪ ŋ\nmeasure m ɛ ʒ ə\n"  # noqa: RUF001


def read_back(folder, data, name="file.txt"):
    (folder / name).write_bytes(data)
    return read_text(folder / name)


@pytest.mark.parametrize("words", [IPA, "é\n", "語", "", "Ã©", "+/v8 x", "# coding: cp1252\né"])
def test_utf8_is_never_read_as_anything_else(tmp_path, words):
    assert read_back(tmp_path, words.encode()) == words


@given(words=st.text(st.characters(codec="utf-8", exclude_characters="\r\ufeff")))
def test_any_utf8_reads_back(tmp_path_factory, words):
    assert read_back(tmp_path_factory.getbasetemp(), words.encode()) == words


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("words", [SPANISH, "año\n", "1;2\n" * 3000 + "é"])
def test_other_encodings(tmp_path, encoding, words):
    assert read_back(tmp_path, words.encode(encoding)) == words


def test_newlines(tmp_path):
    assert read_back(tmp_path, b"a\r\nb\rc\n") == "a\nb\nc\n"


@pytest.mark.parametrize(("name", "pack"), [("a.gz", gzip.compress), ("a.XZ", lzma.compress)])
def test_packed_files(tmp_path, monkeypatch, name, pack):
    data = pack(IPA.encode())
    assert read_back(tmp_path, data, name) == IPA
    with pytest.raises(InputError, match="cannot be unpacked"):
        read_back(tmp_path, data[:-9], name)
    monkeypatch.setattr(text, "LARGEST_TEXT_BYTES", 10)
    with pytest.raises(InputError, match="over 10 bytes"):
        read_back(tmp_path, data, name)


def test_a_mix_of_encodings_is_refused(tmp_path):
    (tmp_path / "mixed").write_bytes("café\n".encode("cp1252") + "Telefónica\n".encode())
    with pytest.raises(InputError, match="mixed:2: UTF-8 here"):
        read_text(tmp_path / "mixed")
