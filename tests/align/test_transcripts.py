# ruff: noqa: RUF001
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyhmmk.corpus.speech.lexicon import Lexicon, read_lexicon
from pyhmmk.corpus.speech.passages import read_passages
from pyhmmk.corpus.speech.tokens import tokens
from pyhmmk.model.dictionary import Pronunciation

WORDS = """us US 'em dog dogs 's rock'n'roll well well-known known l' homme u.s. mr. no no. café
b. c. cause 'cause [noise] नमस्ते 北京 北 大学 我 ok สวัสดี ครับ email ılık"""
LEXICON = Lexicon({word: [Pronunciation(("a",))] for word in WORDS.split()}, ["SENT-END"])


@pytest.mark.parametrize(
    ("text", "texts", "keys"),
    [
        ("US, Us!", "US Us", "US us"),
        ("we:ll, do::g no:dog Zo:rg", "we:ll do::g no dog Zo:rg", "well dog no dog ?"),
        ("“’Em” dogs’ rock’n’roll", "’Em dogs’ rock’n’roll", "'em dogs rock'n'roll"),
        ("‘cause’ 'well, dogs' 'cause", "cause well dogs 'cause", "cause well dogs 'cause"),
        ("well-known dog-Zorg—no", "well-known dog Zorg no", "well-known dog ? no"),
        ("L’homme dog's Zorg's", "L’ homme dog 's Zorg's", "l' homme dog 's ? "),
        ("do- dog, dog-- no well-kno-", "do- dog dog no well kno-", "? dog dog no well ?"),
        ("-5 .5 #1 1914–18 - 3", "-5 .5 #1 1914–18 3", "? ? ? ? ?"),
        ("Mr. U.S., no. B.B.C.", "Mr. U.S. no B B C", "mr. u.s. no b. b. c."),
        ("¿CAFE\u0301? e-mail ILIK", "CAFE\u0301 e-mail ILIK", "café email ılık"),
        ("[Noise]no <laugh> SENT-END", "[Noise] no <laugh>", "[noise] no ?"),
        ("$1,000.50 & 12:30 ... -", "$1,000.50 & 12:30", "? ? ?"),
        ("नमस्ते। สวัสดีครับ", "नमस्ते สวัสดี ครับ", "नमस्ते สวัสดี ครับ"),
        ("我喜欢北京大学，OK我。", "我 喜欢 北京 大学 OK 我", "我 ? 北京 大学 ok 我"),
    ],
)
def test_text_as_people_write_it(text, texts, keys):
    found = tokens(text, LEXICON)
    assert [token.text for token in found] == texts.split()
    assert [token.key or "?" for token in found] == keys.split()


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("dogsnu北京1 '’.-_,[]\u0301\u200d", max_size=20))
def test_no_letter_is_lost_or_invented(text):
    found = tokens(text, LEXICON)
    assert all(token.text and token.key in {None, *LEXICON.dictionary} for token in found)
    kept = "".join(token.text for token in found)
    assert list(filter(str.isalnum, kept)) == list(filter(str.isalnum, text))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Ann: so\nDr. Bob Lee: yes\nAnn: no", "so yes no"),
        ("Ann: so\nit\nis\n\nBob: yes\n\nAnn: no", "so it is yes no"),
        ("[00:01] Ann: so\nBob (0:03): yes\nAnn: no", "so yes no"),
        ("Ann  0:00\nso\n\nSpeaker 2  1:04\nat 9:05", "so at 9:05"),
        ("00:00:01 so\n00:01:02.5 yes", "so yes"),
        ("[00:00.000 --> 00:04.211]  so [1:02:03] yes", "so yes"),
        ("9:05 is late\nAt 9:30", "9:05 is late At 9:30"),
        ("Note: it is\nWarning: it is not", "Note it is Warning it is not"),
    ],
)
def test_time_stamps_and_speakers_names_are_not_speech(tmp_path, text, said):
    (tmp_path / "a.txt").write_text(text)
    (passage,) = read_passages(str(tmp_path / "a.txt"), read_lexicon([], True))
    assert [token.text for token in passage.tokens] == said.split()
