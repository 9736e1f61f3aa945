import pytest

from pyhmmk.corpus.failures import Failure
from pyhmmk.corpus.speech.folders import find_items, transcribed_items
from pyhmmk.corpus.speech.lexicon import Lexicon
from pyhmmk.corpus.speech.passages import read_passages
from pyhmmk.corpus.speech.unknown import describe_unknown
from pyhmmk.errors import InputError
from pyhmmk.formats.praat.textgrid import Span, Tier, write_textgrid
from pyhmmk.model.dictionary import Pronunciation

LEXICON = Lexicon({word: [Pronunciation(("a",))] for word in ["one", "two", "café"]})
SHORT = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n2\n<exists>\n1\n' + (
    '"IntervalTier"\n"Ann"\n0\n2\n2\n0\n0.5\n""\n0.5\n2\n"""One"", two"'
)


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def summary(path):
    return [
        (" ".join(token.text for token in words), start, end, tier)
        for words, start, end, tier, *_ in read_passages(str(path), LEXICON)
    ]


def test_every_file_is_an_item_a_failure_or_a_stray(tmp_path):
    empty = "a.WAV s/t/b.1.flac lone.wav blank.wav twin.wav twin.mp3 c.raw .DS_Store ._a.wav"
    empty += " a.mp4 d.m4a e.wav.gz"
    texts = "a.TXT d.txt e.txt s/t/b.1.lab twin.txt orphan.txt c.txt README.txt out/a.TextGrid"
    fill(tmp_path, dict.fromkeys(empty.split(), "") | dict.fromkeys(texts.split(), "one"))
    fill(tmp_path, {"blank.txt": " ...\n"})
    items, failures = find_items(tmp_path, LEXICON, tmp_path / "out")
    found = [(item.name, item.speaker) for item in items]
    assert found == [("a", ""), ("d", ""), ("e", ""), ("s/t/b.1", "s")]
    assert items[0].audio.endswith("a.WAV")
    causes = {
        "blank": "is empty",
        "c": "convert it",
        "lone": "no transcript",
        "orphan": "no recording",
        "twin": "share one",
    }
    assert [failure.name for failure in failures] == list(causes)
    assert all(causes[name] in cause for name, cause in failures)
    with pytest.raises(InputError, match="another folder"):
        find_items(tmp_path, LEXICON, tmp_path)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.lab", "0 100000 sil\n100000 900000 one\n900000 990000 two -3.5", "one two"),
        ("a.lab", "0 100000 w one\n100000 200000 n\n200000 300000 t two", "one two"),
        ("a.txt", "0 46797 One two.", "One two"),
        ("a.txt", "0.5\t1.25\tone two\n", "one two"),
        ("a.lab", "1914 1918 one", "1914 1918 one"),
    ],
)
def test_times_are_not_words(tmp_path, name, text, words):
    fill(tmp_path, {name: text})
    assert summary(tmp_path / name) == [(words, 0, None, "")]


def test_short_textgrid_in_utf16_whole_and_cut(tmp_path):
    path = tmp_path / "a.TextGrid"
    path.write_text(SHORT, encoding="utf-16")
    assert summary(path) == [("One two", 0.5, 2, "")]
    path.write_text(SHORT[:-5], encoding="utf-16")
    with pytest.raises(InputError, match="cut short"):
        summary(path)


def test_tiers_are_speakers_or_an_earlier_alignment(tmp_path):
    path, spans = tmp_path / "a.TextGrid", [Span(0, 1, "one"), Span(2, 3, "two")]
    write_textgrid(path, [Tier("A", spans[:1]), Tier("A", spans[1:]), Tier("C", [])], 4)
    assert summary(path) == [("one", 0, 1, "A"), ("two", 2, 3, "A 2")]
    write_textgrid(path, [Tier("words", spans), Tier("phones", [Span(0, 1, "w")])], 4)
    assert summary(path) == [("one two", 0, None, "")]


def test_unknown_words_with_near_matches(tmp_path):
    fill(tmp_path, {"a.wav": "", "a.txt": "cafe Tow", "b.wav": "", "b.txt": "tow one 42"})
    assert describe_unknown(find_items(tmp_path, LEXICON)[0], LEXICON) == [
        ("Tow", 2, "a", ["two"]),
        ("42", 1, "b", []),
        ("cafe", 1, "a", ["café"]),
    ]


def test_one_listing_for_a_folder(tmp_path):
    fill(tmp_path, {"s/a.ogg": "", "s/s.trans.txt": "a ONE TWO\n\nb ONE\n"})
    (item,), (failure,) = find_items(tmp_path, LEXICON)
    assert [token.key for token in item.passages[0].tokens] == ["one", "two"]
    assert (item.name, failure.name) == ("s/a", "s/b")


def test_recordings_in_the_output_folder_are_not_lost_silently(tmp_path):
    fill(tmp_path, {"s/a.wav": "", "s/a.txt": "one"})
    with pytest.warns(UserWarning, match="not aligned"):
        assert find_items(tmp_path, LEXICON, tmp_path / "s") == ([], [])


def test_speakers_of_an_earlier_alignment_keep_their_stretches(tmp_path):
    ann = [Span(1, 1.5, "one"), Span(1.6, 2, "two"), Span(2.6, 3, "one"), Span(6, 7, "two")]
    tiers = [Tier("A - words", ann), Tier("B - words", [Span(2.1, 2.5, "two")])]
    write_textgrid(tmp_path / "a.TextGrid", tiers, 9)
    assert summary(tmp_path / "a.TextGrid") == [
        ("one two", 0.8, 2.1, "A"),
        ("one", 2.5, 3.2, "A"),
        ("two", 5.8, 7.2, "A"),
        ("two", 2, 2.6, "B"),
    ]


def test_rich_text_is_refused(tmp_path):
    fill(tmp_path, {"a.txt": r"{\rtf1\ansi one two}"})
    with pytest.raises(InputError, match="RTF"):
        summary(tmp_path / "a.txt")


def test_every_failure_is_named_on_a_line_of_its_own(tmp_path):
    names = ["a", "recording", *(f"x{number:02}" for number in range(21))]
    fill(tmp_path, {f"{name}.txt": "one" for name in names})
    with pytest.raises(InputError) as refusal:
        transcribed_items(tmp_path, LEXICON)
    _, *listed, rest = str(refusal.value).split("\n  ")
    assert ([line.partition(": ")[0] for line in listed], rest) == (names[:20], "and 3 more")


@pytest.mark.parametrize("name", ["s/a", "in/s/a.wav"])
def test_a_failure_is_not_named_twice(name):
    assert Failure(name, "in/s/a.wav is silent").message == "in/s/a.wav is silent"
