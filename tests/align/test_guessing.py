import numpy as np

from pyhmmk.corpus.speech.english import FOLDER, english_entry, english_part
from pyhmmk.corpus.speech.lexicon import Lexicon
from pyhmmk.guess import sources
from pyhmmk.guess.guesser import Guesser
from pyhmmk.guess.pairing import chunk_sizes
from pyhmmk.guess.sources import guesser_for, phone_error
from pyhmmk.model.dictionary import Pronunciation

# A made-up spelling, in which a letter may be silent, be two phones, or depend on the next.
SYLLABLES = {
    "ca": "k a", "ci": "tʃ i", "xo": "k s o", "ha": "a", "to": "t o", "ti": "t i", "mu": "m u",
    "sa": "s a", "mi": "m i", "cu": "k u", "hu": "u", "ho": "o",
}  # fmt: skip


def regular(n_words):
    rng = np.random.default_rng(0)
    words = (rng.choice(list(SYLLABLES), rng.integers(2, 6)) for _ in range(n_words))
    return {
        "".join(word): [Pronunciation(tuple(" ".join(map(SYLLABLES.get, word)).split()))]
        for word in words
    }


def test_letters_are_paired_with_their_phones():
    entries = [(word, said.phones) for word, (said,) in regular(500).items()]
    sizes = chunk_sizes([("haxoci", ("a", "k", "s", "o", "tʃ", "i")), *entries, ("x", ("a",) * 5)])
    assert sizes[0] == [0, 1, 2, 1, 1, 1]
    assert len(sizes) == len(entries) + 1


def test_a_regular_spelling_is_learnt():
    guesser = guesser_for(Lexicon(regular(500)))
    assert guesser.guess(["Cicaxohamuti"]) == [
        ("tʃ", "i", "k", "a", "k", "s", "o", "a", "m", "u", "t", "i")
    ]
    assert guesser.can_read("MUTO")
    assert not guesser.can_read("muzo")


def test_nothing_is_guessed_from_too_few_words_or_from_chaos():
    assert guesser_for(Lexicon(regular(100))) is None
    words = regular(500)
    assert guesser_for(Lexicon(dict(zip(words, reversed(words.values()), strict=True)))) is None


def test_the_sample_of_a_large_dictionary_has_the_words_like_those_wanted(monkeypatch):
    monkeypatch.setattr(sources, "EVEN_WORDS", 300)
    words = regular(2000) | {"tubabu": [Pronunciation(tuple("tubabu"))]}
    assert guesser_for(Lexicon(words), ["mubab"]).can_read("mubab")
    assert not guesser_for(Lexicon(words), ["muto"]).can_read("mubab")


def test_the_shipped_dictionary_and_guesser():
    assert [" ".join(said.phones) for said in english_entry("read")] == ["R EH1 D", "R IY1 D"]
    assert english_entry("'bout")
    assert english_entry("zywicki")
    assert not english_entry("zzz")
    guesser = Guesser.load(FOLDER)
    assert 0.04 < phone_error(guesser, english_part("test")) < 0.08
    wrong = {"cat": [Pronunciation(("K", "AE0", "T", "S")), Pronunciation(("D", "AO1", "G"))]}
    assert (phone_error(guesser, wrong), phone_error(guesser, wrong, True)) == (1 / 4, 2 / 4)
