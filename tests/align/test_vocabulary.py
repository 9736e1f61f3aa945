# ruff: noqa: RUF001
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyhmmk.corpus.speech.lexicon import Lexicon, read_lexicon
from pyhmmk.corpus.speech.numerals import readings
from pyhmmk.corpus.speech.records import Item, Passage
from pyhmmk.corpus.speech.tokens import tokens
from pyhmmk.errors import InputError
from pyhmmk.guess.vocabulary import check_english, completed, write_guesses
from pyhmmk.model.dictionary import Pronunciation


def english(*paths):
    return read_lexicon(paths, adds_english=True)


def own(text):
    rows = map(str.split, text.split(","))
    return Lexicon({word: [Pronunciation(tuple(phones))] for word, *phones in rows})


def corpus(text, lexicon):
    return [Item("a", "a.wav", "", [Passage(tokens(text, lexicon))])]


def said(text, lexicon=None, guesses=True):
    """Each word of the words tier, with its pronunciations."""
    lexicon = lexicon or english()
    (item,), lexicon, _ = completed(corpus(text, lexicon), lexicon, guesses)
    return [
        (text, [" ".join(x.phones) for x in lexicon.dictionary[key]] if key else [])
        for text, key in item.passages[0].tokens
    ]


@pytest.mark.parametrize(
    ("text", "first", "other"),
    [
        ("0", "zero", "oh"),
        ("101", "one hundred one", "a hundred and one"),
        ("1984", "nineteen eighty four", "one thousand nine hundred and eighty four"),
        ("1905", "nineteen oh five", "nineteen hundred and five"),
        ("2008", "two thousand eight", "twenty oh eight"),
        ("2,500", "two thousand five hundred", "twenty five hundred"),
        ("3,000,012", "three million twelve", "three million and twelve"),
        ("007", "zero zero seven", "oh oh seven"),
        ("42nd", "forty second", None),
        ("20th", "twentieth", None),
        ("1960s", "nineteen sixties", None),
        ("3.14", "three point one four", "three point fourteen"),
        (".5", "zero point five", "point five"),
        ("-7", "minus seven", "seven"),
        ("$1", "one dollar", "a dollar"),
        ("$2.05", "two dollars and five cents", "two oh five"),
        ("£0.50", "fifty pence", None),
        ("€1.5bn", "one point five billion euros", None),
        ("12%", "twelve percent", "twelve per cent"),
        ("9:05", "nine oh five", None),
        ("7:00", "seven o'clock", "seven"),
        ("3/4", "three quarters", "three fourths"),
        ("1914–18", "nineteen fourteen to eighteen", None),
        ("XIV", "fourteen", "the fourteenth"),
    ],
)
def test_readings_of_numerals(text, first, other):
    assert readings(text)[0] == first
    assert (other or first) in readings(text)


@pytest.mark.parametrize(
    ("word", "phones"),
    [
        ("maid's", "M EY1 D Z"),
        ("turnip’s", "T ER1 N AH0 P S"),
        ("sandwich's", "S AE1 N D W IH0 CH IH0 Z"),
        ("$5 million", "F AY1 V M IH1 L Y AH0 N D AA1 L ER0 Z"),
        ("2½", "T UW1 AH0 N D AH0 HH AE1 F"),
        ("A4", "EY1 F AO1 R"),
        ("naïve", "N AY2 IY1 V"),
        ("QZX", "K Y UW1 Z IY1 EH1 K S"),
        ("blick", "B L IH1 K"),
        ("Splink's", "S P L IH1 NG K S"),
        ("s-", "S"),
        ("th-", "TH"),
    ],
)
def test_english_words_that_no_dictionary_lists(word, phones):
    ((text, variants),) = said(word)
    assert text == word
    assert phones in variants


def test_a_day_may_be_an_ordinal():
    assert "F IH1 F TH" in said("May 5")[1][1]
    assert said("buy 5")[1][1] == ["F AY1 V"]


def test_derived_words_use_the_users_phones():
    lexicon = own("maid m eɪ d, cat kʰ æ t, rose ɹ oʊ z, is ɪ z, 's ɛ s, two t uː")
    assert said("maid's cat's rose's 2 3", lexicon) == [
        ("maid's", ["m eɪ d z"]),
        ("cat's", ["kʰ æ t s"]),
        ("rose's", ["ɹ oʊ z ɪ z"]),
        ("2", ["t uː"]),
        ("3", []),
    ]


def test_numerals_are_not_read_in_english_in_another_language():
    lexicon = own("two t u, wir v i r, haben h a b n, gestern g e s t n, gekauft g k au f t")
    assert ("2", []) in said("wir haben gestern 2 Brötchen gekauft", lexicon)


def test_a_false_start_is_the_opening_of_the_word_meant():
    (start, variants), (after, _) = said("the pa- +page turned")[1:3]
    assert (start, variants[0], after) == ("pa-", "P EY1", "turned")
    assert said("a +page")[1] == ("page", ["P EY1 JH"])


@pytest.mark.parametrize(
    "note", ["(laughs)", "(Clears throat)", "((coughing))", "(( ))", "(?)", "{NS}", "*sighs*"]
)
def test_a_note_is_one_word_without_phones(note):
    assert said(f"so {note}, no") == [("so", ["S OW1"]), (note, []), ("no", ["N OW1"])]


@pytest.mark.parametrize(
    "text",
    [
        "(he laughed)",
        "(perhaps)",
        "(with a sigh)",
        "((old house))",
        "*very*",
        "(the music stopped at once)",
    ],
)
def test_other_brackets_hold_speech(text):
    found = said(f"{text} (0.5)")
    assert [word for word, _ in found] == text.strip("(*)").split()
    assert all(variants for _, variants in found)


def test_a_lone_word_in_brackets_is_a_note_in_other_languages():
    lexicon = own("ja j a, lacht l a x t")
    assert [bool(x) for _, x in said("(lacht) (ja ja) ((ja))", lexicon)] == [
        False,
        True,
        True,
        True,
    ]


def test_unseen_letters_and_no_guesses_leave_words_unknown():
    assert said("in Москва")[1] == ("Москва", [])
    assert said("splink 2", guesses=False) == [("splink", []), ("2", ["T UW1"])]
    assert said("tac", own("cat k a t")) == [("tac", [])]


def test_corrected_guesses_are_read_back_and_come_before_english(tmp_path):
    path, lexicon = tmp_path / "guesses.dict", english()
    write_guesses(path, completed(corpus("The Splink's 2 splinks", lexicon), lexicon)[2])
    assert path.read_text() == "splink\tS P L IH1 NG K\nsplinks\tS P L IH1 NG K S\n"
    path.write_text("splink\tS P L IY1 N\nTHE DH IY1\n")
    assert said("the Splink's", english(path)) == [
        ("the", ["DH IY1"]),
        ("Splink's", ["S P L IY1 N Z"]),
    ]


def test_letters_of_any_script():
    found = said("Grüße, l'eau 42 [x] ΟΔΟΣ नमस्ते 한 北京", read_lexicon([], spells=True))
    assert [" | ".join(variants) for _, variants in found] == [
        "g r ü ß e", "l e a u", "", "", "ο δ ο σ", "न म स त े", "\u1112 \u1161 \u11ab", "北 京",
    ]  # fmt: skip


@pytest.mark.parametrize(
    "text",
    ["Guten Morgen, wie geht es dir heute?", "Je m'appelle Marie et j'habite à Paris.", "你好"],
)
def test_other_languages_are_asked_for_a_dictionary(text):
    with pytest.raises(InputError, match=r"dictionary .* --letters"):
        check_english(corpus(text, english()), english())


@pytest.mark.parametrize(
    "text",
    [
        "heed hid head had hod hawed hood who'd hud hoyed hayed",
        "Say splink again. Say wug again. Say tob again. Say zib.",
        "'Twas brillig, and the slithy toves did gyre and gimble in the wabe",
        "1 2 3 [noise]",
    ],
)
def test_odd_english_is_aligned(text):
    check_english(corpus(text, english()), english())
    assert all(variants for word, variants in said(text) if word != "[noise]")


@given(st.text("ast019½$%:/.,-+'()*# é\u0301\u200d²", max_size=16), st.booleans())
def test_any_text_gets_entries_with_phones(text, letters):
    for word, variants in said(text, read_lexicon([], not letters, letters), guesses=False):
        assert word
        assert all(variants)
