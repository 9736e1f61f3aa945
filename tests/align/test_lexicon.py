import pytest

from pyhmmk.corpus.speech.lexicon import read_lexicon
from pyhmmk.errors import InputError, InputWarning
from pyhmmk.model.dictionary import Pronunciation


def read(folder, *texts, encoding="utf-8"):
    paths = [folder / f"{number}.dict" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text.encode(encoding))
    return read_lexicon(paths)


@pytest.mark.parametrize(
    ("line", "word", "phones", "probability"),
    [
        ("READ(2)  R EH1 D # past", "READ", "R EH1 D", 1),
        ("'N'  AH0 N", "'N'", "AH0 N", 1),
        ('"QUOTE  K W OW1 T', '"QUOTE', "K W OW1 T", 1),
        ("\\'EM [em] 0.5 ah m sp", "'EM", "ah m", 0.5),
        ('"NEW YORK" n y sil', "NEW YORK", "n y", 1),
        ("caf\\303\\251 k \\303\\251", "café", "k é", 1),
        ("caf\\351 k e", "café", "k e", 1),
        ("the\t0.99\t0.04\t2.1\t1.13\tð ə", "the", "ð ə", 0.99),
        ("the\t1\t0.0\t1\t1\tð ə", "the", "ð ə", 1),
        ("<unk>\tspn", "<unk>", "spn", 1),
        ('eux 2 r\\ "a', "eux", '2 r\\ "a', 1),
        ("y 1 t\nty t 1", "y", "1 t", 1),
    ],
)
def test_styles(tmp_path, line, word, phones, probability):
    (found,) = read(tmp_path, f";;; a comment\n{line}").dictionary[word]
    assert (found.phones, found.probability) == (tuple(phones.split()), probability)


def test_files_merge_without_repeats_or_pauses(tmp_path):
    texts = "b b sp\r\nb b sil\r\nSENT-END [] sil\r\n", "b p\na ə\nb b"
    assert read(tmp_path, *texts, encoding="utf-16").dictionary == {
        "b": [Pronunciation(("b",)), Pronunciation(("p",))],
        "a": [Pronunciation(("ə",))],
    }


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("b", "no phones"),
        ("b 0,5 b", "point"),
        ("b 7.5 b", "at most 1"),
        ("be,b i", "blanks"),
        ("be\tb i\tverb", "column"),
    ],
)
def test_errors_name_the_line(tmp_path, line, cause):
    with pytest.raises(InputError, match=f"line 2: .*{cause}"):
        read(tmp_path, f"a a\n{line}\n")


@pytest.mark.parametrize("text", ["the\t/ðʌ/", "a /ðʌ/, /ði/", "cat kæt\nthin θin\nshoe ʃuu"])
def test_phones_run_together_are_refused(tmp_path, text):
    with pytest.raises(InputError, match="not separated"):
        read(tmp_path, text)


def test_whole_word_models_are_not_phones_run_together(tmp_path):
    assert len(read(tmp_path, "ONE one\nTWO w_two\n3 three\n4 four\n5 five").dictionary) == 5


@pytest.mark.parametrize(
    "phones", ["('k', 'a', 't')", '["k","a","t"]', "['k']", "k, a, t", "k,a,t", "[k, a, t]"]
)
def test_a_printed_list_is_not_phones(tmp_path, phones):
    with pytest.raises(InputError, match=r"line 2: .*without commas"):
        read(tmp_path, f"a a\ncat\t{phones}\n")


@pytest.mark.parametrize("phones", ["/k a t/", "[k a t]", "/ k a t /", "[ k a t ]"])
def test_phonetic_brackets_are_not_part_of_the_phones(tmp_path, phones):
    assert read(tmp_path, f"cat {phones}").dictionary == {"cat": [Pronunciation(("k", "a", "t"))]}


def test_slips_and_a_second_alphabet_are_warned_of(tmp_path):
    usual = "".join(f"w{n} SH AA1 P{chr(65 + n % 26)}\n" for n in range(600))
    with pytest.warns(InputWarning, match="mistyped: sh in shah, SHAA1 in sha$"):
        read(tmp_path, usual + "shah sh AA1\nsha SHAA1\nbeige ZH\n")
    with pytest.warns(InputWarning, match=r"1\.dict: most of its phones are not in the other"):
        read(tmp_path, usual, "shah ʃ a")
