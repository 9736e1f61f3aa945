import gzip
import itertools
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ngram_support import arpa_text, backed_off, random_entries
from numpy.testing import assert_allclose

from pyhmmk import InputError, estimate_ngram, read_arpa, write_arpa
from pyhmmk.files import reading
from pyhmmk.model.ngram import LN_10

TRIGRAM = (
    "\\data\\\nngram 1=3\nngram 2=2\nngram 3=1\n\n"
    "\\1-grams:\n-99.999\t<s>\t-0.500000\n-0.250000\t</s>\n-1.000000\té\t0.125000\n\n"
    "\\2-grams:\n-0.500000\t<s> é\t-2.000000\n-12.500000\té é\n\n"
    "\\3-grams:\n0.000000\t<s> é </s>\n\n\\end\\\n"
)


@pytest.fixture
def read(tmp_path):
    def read(contents, **settings):
        (tmp_path / "lm").write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return read_arpa(tmp_path / "lm", **settings)

    return read


@pytest.mark.parametrize("seed", range(30))
def test_unsorted_files_with_gaps_score_as_the_format_says(read, seed):
    order = 1 + seed % 5
    entries = random_entries(random.Random(seed), "abc", order)
    model = read(arpa_text(entries, order))
    for length in range(1, order + 2):
        rows = list(itertools.product(range(3), repeat=length))
        expected = [backed_off(entries, [model.words[w] for w in row]) for row in rows]
        assert_allclose(model.scores(np.array(rows)) / LN_10, expected, atol=1e-5)


@pytest.mark.parametrize(
    "contents",
    [
        TRIGRAM,
        "BIGRAM: method Katz, cutoff 0\n  coef[7]: 0.78 0.70\n\n" + TRIGRAM + "notes",
        "\n" + TRIGRAM.replace("ngram ", "ngram  ").replace("=", "=     "),
        TRIGRAM.replace("\t", "  ").replace("\n", " \n ").replace("\n \n", "\n\f\n").strip(),
        "\ufeff" + TRIGRAM.replace("\n", "\r\n"),
        TRIGRAM.replace("\n", "\r"),
        TRIGRAM.encode("utf-16"),
        gzip.compress(TRIGRAM.encode()),
        TRIGRAM.replace("-99.999", "-inf").replace("-0.250000", "-25E-2")
        .replace("-12.500000", "-1.25e1").replace("0.125000", "+.125" + "0" * 30),
        TRIGRAM.replace("é é", "é é\t0").replace("é </s>", "é </s>\t-3"),
        TRIGRAM.replace("é", "\\303\\251"),
        TRIGRAM.replace("é é", "\\303\\251 é"),
    ],
    ids=range(12),
)  # fmt: skip
@pytest.mark.parametrize("block_bytes", [5, 1000])
def test_other_programs_styles(read, tmp_path, monkeypatch, contents, block_bytes):
    monkeypatch.setattr(reading, "BLOCK_BYTES", block_bytes)
    write_arpa(tmp_path / "again.gz", read(contents))
    assert gzip.decompress((tmp_path / "again.gz").read_bytes()).decode() == TRIGRAM


@pytest.mark.parametrize(
    ("spelled", "words"),
    [
        (["\\'em", '"a b"', "\\\\", '"\'tis"'], ["'em", "a b", "\\", "'tis"]),
        (["'n'", "n"], None),
        (['"so"', "''", "``"], None),
        (["a\\b", "\\'em"], None),
        (["'", '"', "\\", "1", "-1"], None),
    ],
)
def test_quotes_are_htks_only_where_htk_would_write_them(read, spelled, words):
    entries = {gram: (-1, -1) for n in (1, 2, 3) for gram in itertools.product(spelled, repeat=n)}
    model = read(arpa_text(entries, 3))
    assert model.words == (words or spelled)
    assert len(model.last_words) == 1 + len(entries)
    if not words:
        assert read(arpa_text(entries, 3), raw=True).words == spelled


@given(st.lists(st.text(" \t\n'\"\\.1é\x00\x85\ufeff", min_size=1, max_size=4), min_size=1))
def test_any_word_survives_a_file(tmp_path_factory, words):
    path, model = tmp_path_factory.getbasetemp() / "words.arpa", estimate_ngram([words])
    write_arpa(path, model)
    for raw in (None, False):
        again = read_arpa(path, raw=raw)
        assert again.words == model.words
        assert np.array_equal(again.last_words, model.last_words)
        assert_allclose(again.log_probabilities, model.log_probabilities, atol=1e-4)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\\data\\", "", "no .data. line"),
        ("\\data\\", "iARPA\n\\data\\", "line 1: .*compile-lm"),
        ("2=2", "2~2", "line 3: .*binary"),
        ("2=2", "2=3", "gives 3 2-grams, but the file has 2"),
        ("ngram 3=1\n", "", "gives 0 3-grams, but the file has 1"),
        ("\\end\\", "", "cut short"),
        (" é </s>\n\n\\end\\\n", "", "line 16: .*cut short"),
        ("\\1-grams", "\\2-grams", "line 6: expected .1-grams"),
        ("\\3-grams", "\\2-grams", "line 15: expected .3-grams"),
        ("é é", "é x", "line 13: x is not among"),
        ("é é", "<s> é", "<s> é is listed twice"),
        ("-12.5", "12.5", "line 13: expected a log probability"),
        ("0.125000", "nan", "line 9"),
    ],
)
def test_damage_is_named(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(TRIGRAM.replace(old, new))


def test_a_packed_file_that_is_cut_short(read):
    for n_lost in (3, 30):  # the first loses only part of its check
        with pytest.raises(InputError, match="cannot be unpacked"):
            read(gzip.compress(TRIGRAM.encode())[:-n_lost])
