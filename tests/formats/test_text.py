import gzip
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyhmmk.errors import InputError, InputWarning, collected_warnings
from pyhmmk.files.text import assumed_encoding, read_text

SPANISH = "El niño está aquí. ¿Qué año es?\n"
IPA = "thing θ ɪ ŋ\nmeasure m ɛ ʒ ə\n"  # noqa: RUF001


def read_back(folder, data, name="file.txt"):
    (folder / name).write_bytes(data)
    return read_text(folder / name)


@pytest.mark.parametrize("words", [IPA, "é\n", "語", "", "Ã©", "+/v8 x", "\x1b$B", "😀"])
def test_utf8_is_never_read_as_anything_else(tmp_path, words):
    assert read_back(tmp_path, words.encode()) == words


@given(words=st.text(st.characters(codec="utf-8", exclude_characters="\r\ufeff")))
def test_any_utf8_reads_back(tmp_path_factory, words):
    assert read_back(tmp_path_factory.getbasetemp(), words.encode()) == words


@pytest.mark.filterwarnings("ignore:.*is not UTF-8")
@pytest.mark.parametrize("encoding", ["latin-1", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("words", [SPANISH, "año\n", "1;2\n" * 3000 + "é"])
def test_other_encodings(tmp_path, encoding, words):
    assert read_back(tmp_path, words.encode(encoding)) == words


def test_newlines(tmp_path):
    assert read_back(tmp_path, b"a\r\nb\rc\n") == "a\nb\nc\n"


def test_packed_text(tmp_path):
    assert read_back(tmp_path, gzip.compress(IPA.encode("utf-16"))) == IPA


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", "\u201cGröße\u201d \u2013 5 €"),
        ("cp1251", "привет мир"),
        ("koi8_r", "привет мир"),
        ("iso8859_2", "příliš kůň"),
        ("cp1250", "śpiewać głośno"),
        ("gbk", "你好 世界"),
        ("cp950", "你好 這是世界"),
        ("cp932", "①番のこんにちは"),
        ("euc_jp", "こんにちは"),
        ("cp949", "안녕하세요 똠"),
    ],
)
@pytest.mark.parametrize("before", ["", "takes/1.wav,yes\n" * 20_000], ids=["alone", "late"])
def test_legacy_encodings_are_recognised_and_named(tmp_path, encoding, words, before):
    with pytest.warns(InputWarning, match="file.txt is not UTF-8.*--encoding"):
        assert read_back(tmp_path, (before + words).encode(encoding)) == before + words


def test_a_corpus_gets_one_warning_for_each_encoding(tmp_path):
    for _ in range(2):
        with assumed_encoding(None), collected_warnings() as said:
            for name in "abc":
                read_back(tmp_path, SPANISH.encode("cp1252"), name)
                read_back(tmp_path, "привет мир".encode("cp1251"), name)
                read_back(tmp_path, IPA.encode("utf-16"), name)
        assert [re.search(r"windows-\d+", own)[0] for own in said] == [
            "windows-1252",
            "windows-1251",
        ]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("encoding", ["mac_roman", "cp850", "utf-16-be"])
def test_an_assumed_encoding_holds_in_threads_but_not_for_unicode(tmp_path, encoding):
    with assumed_encoding(encoding), assumed_encoding(None), ThreadPoolExecutor(1) as pool:
        for own in (encoding, "utf-8", "utf-16"):
            for words in ("naïve", "plain"):
                assert pool.submit(read_back, tmp_path, words.encode(own)).result() == words
    with pytest.warns(InputWarning):
        assert read_back(tmp_path, SPANISH.encode("cp1252")) == SPANISH


@pytest.mark.parametrize(
    ("encoding", "data", "cause"),
    [
        ("klingon", b"", "not a known encoding"),
        ("zip", b"", "not a known encoding"),
        ("utf-8", b"a\ncaf\xe9", "line 2: not text in utf-8"),
        (None, b"\xef\xbb\xbfcaf\xe9", "line 1: not text in UTF-8"),
        (None, "café".encode("utf-16-le"), "no byte order mark"),
    ],
)
def test_refusals(tmp_path, encoding, data, cause):
    with pytest.raises(InputError, match=cause), assumed_encoding(encoding):
        read_back(tmp_path, data)
