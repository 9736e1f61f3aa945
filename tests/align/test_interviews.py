import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from pyhmmk.corpus.preparation import Preparation
from pyhmmk.corpus.recordings import Recordings
from pyhmmk.corpus.speech.channels import own_channels
from pyhmmk.corpus.speech.folders import find_items
from pyhmmk.corpus.speech.lexicon import Lexicon
from pyhmmk.corpus.speech.passages import read_passages
from pyhmmk.corpus.speech.records import Item, Passage, Token
from pyhmmk.errors import InputError
from pyhmmk.formats.praat.textgrid import Span, Tier, write_textgrid
from pyhmmk.model.dictionary import Pronunciation
from pyhmmk.systems.speech import measure_items, passage_clips, speech_corpus

SAMPLES = Path(__file__).parents[1] / "samples/typed"
WORDS = "one two three four five café and of them"
LEXICON = Lexicon({word: [Pronunciation(("a",))] for word in WORDS.split()})
TURNS = {"A": [(0.0, 3.0)], "B": [(2.0, 5.0)]}


def summary(path, text=None):
    if text is not None:
        path.write_text(text, encoding="utf-8")
    return [(x.tier, x.start, x.end, x.text) for x in read_passages(str(path), LEXICON)]


def cues(*texts):
    return "".join(
        f"{n + 1}\n00:00:0{n},000 --> 00:00:0{n + 1},000\n{x}\n\n" for n, x in enumerate(texts)
    )


@pytest.mark.parametrize(
    ("name", "passages"),
    [
        ("talk.eaf", [("Ann", 0.5, 2.25, "One, two"), ("tx@Bob", 2, 3, "three café")]),
        ("talk.srt", [("", 0.5, 4.5, "One, two - three café"), ("", 63.5, None, "four")]),
        (
            "talk.vtt",
            [
                ("Ann", 0.5, 2.5, "One, two"),
                ("Ann", 3663.5, None, "four & five"),
                ("Bob", 2.25, 4.5, "three café"),
            ],
        ),
        (
            "talk.txt",
            [
                ("Ann", 0.5, 2.25, '"One, two'),
                ("Ann", 64, 65, "four & five"),
                ("Bob", 2, 3, "three café"),
            ],
        ),
    ],
)
def test_formats(name, passages):
    assert summary(SAMPLES / name) == passages


def test_joined_cues_keep_their_own_times():
    first, _ = read_passages(str(SAMPLES / "talk.srt"), LEXICON)
    assert [token.key for token in first.tokens] == ["one", "two", "three", "café"]
    assert first.utterances == ((1, 2.25, "One, two"), (3, 4, "- three café"))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (cues("one", "1984", "two").replace("\n\n", "\n"), [("", "one 1984 two")]),
        (cues("one", "two").replace("\n", "\n\n"), [("", "one two")]),
        (cues("Ann B: one", "Bob: two", "three"), [("Ann B", "one"), ("Bob", "two three")]),
        (cues("One: two", "three", "four"), [("", "One: two three four")]),
        (cues("<v A>one\n<v B>two"), [("A", "one"), ("B", "two")]),
        (cues(" \none", "one", "one\ntwo", "two", "two\nthree"), [("", "one two three")]),
        (cues("one", "one", "one", "one"), [("", "one one one one")]),
    ],
)
def test_subtitles_as_programs_write_them(tmp_path, text, said):
    for name in ("a.srt", "a.txt"):
        assert [(tier, words) for tier, _, _, words in summary(tmp_path / name, text)] == said


@pytest.mark.parametrize(
    "text",
    [
        "id\tname\tstart\tend\ttext\n1\t7\t0,5\t62\t4 two\n",
        "A\t0.5\t62\t4 two",
        "A\t\t00:00:00.500\t0.5\t00:01:02.000\t62.0\t00:01:01.500\t61.5\t4 two",
        "An interview\nA\tAnn\t5.00E-01\t62\t4 two",
        "A;Ann;0,5;62,0;4 two",
        "A  Ann B  0.5  62.0  4 two\nA  Ann B  70.0  71.0",
    ],
)
def test_columns_as_programs_write_them(tmp_path, text):
    assert summary(tmp_path / "a.txt", text) == [("", 0.5, 62, "4 two")]


@pytest.mark.parametrize("text", ["one, two, 3, 4, five", "one two 1.5 2.5 five", "one 1914 1918"])
def test_numbers_in_prose_are_not_columns(tmp_path, text):
    assert summary(tmp_path / "a.txt", text) == [("", 0, None, "")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "A\tA\t0\t1\tone\nA\tA\t1\t2\ttwo\nA\tA\t\t3\tone", "line 3: .* lacks a start"),
        ("a.txt", "A\tA\tn/a\t1\tone\nA\tA\t1\t2\ttwo", "line 1: .* lacks a start"),
        ("a.txt", "A\tA\t2\t1\tone", "line 1: it ends at 1 s"),
        ("a.srt", cues("one", "two").replace(":02,", ":O2,"), "line 6: .* not a cue's times"),
        ("a.vtt", "WEBVTT\n\none", "no cues"),
        ("a.eaf", "<ink/>", "not an ELAN file"),
        (
            "a.eaf",
            (SAMPLES / "talk.eaf").read_text("utf-8").replace('2="ts4', '2="x'),
            "a1 .* no time",
        ),
    ],
)
def test_damage_is_named(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        summary(tmp_path / name, text)


def test_one_speakers_overlapping_turns_are_joined(tmp_path):
    text = "A\tA\t0\t2\tone\nA\tA\t1\t1.5\ttwo\nA\tA\t2\t3\tthree"
    assert summary(tmp_path / "a.txt", text) == [("", 0, 2, "one two"), ("", 2, 3, "three")]


def test_utterances_are_speech_where_the_words_were_cleared(tmp_path):
    one, two = [Span(1, 2, "one")], [Span(3, 4, "two")]
    tiers = [Tier("A - words", one), Tier("B - utterances", two), Tier("B - problems", one)]
    write_textgrid(path := tmp_path / "a.TextGrid", tiers, 5)
    assert summary(path) == [("A", 0.8, 2.2, ""), ("B", 3, 4, "two")]
    write_textgrid(path, [Tier("utterances", two), Tier("problems", one)], 5)
    assert summary(path) == [("", 3, 4, "two")]


@pytest.mark.parametrize(
    ("listing", "speakers"), [("metadata.csv", ["wavs", "wavs"]), ("metadata.tsv", ["ann", "bob"])]
)
def test_metadata(tmp_path, listing, speakers):
    shutil.copy(SAMPLES / listing, tmp_path)
    (tmp_path / "wavs").mkdir()
    for name in ("take1.wav", "take2.flac"):
        (tmp_path / "wavs" / name).touch()
    items, (failure,) = find_items(tmp_path, LEXICON)
    said = [" ".join(token.text for token in item.passages[0].tokens) for item in items]
    assert said == ["One two of them", "Three café"]
    assert [item.speaker for item in items] == speakers
    assert failure.name.endswith("take3") and "no recording" in failure.cause


def test_other_metadata_matters_only_where_a_transcript_is_missing(tmp_path):
    (tmp_path / "metadata.csv").write_text("file,age\na.wav,31\n")
    (tmp_path / "a.wav").touch()
    with pytest.warns(UserWarning, match="file_name,text"):
        assert not find_items(tmp_path, LEXICON)[0]
    (tmp_path / "a.en-GB.srt").write_text(cues("one"))
    (item,), failures = find_items(tmp_path, LEXICON)
    assert (item.name, failures) == ("a", [])


def record(path, rng, gains, turns=TURNS):
    """`gains` is (speakers, channels). Each speaker is a hum with noise, on and off in turn."""
    times = np.arange(6 * 8000) / 8000
    voices = [
        (np.sin(2000 * (n + 1) * times) + 0.1 * rng.standard_normal(len(times)))
        * ((start <= times) & (times < end) & ((times + n / 4) % 0.5 < 0.4))
        for n, [(start, end)] in enumerate(turns.values())
    ]
    samples = 0.2 * np.transpose(voices) @ gains
    soundfile.write(path, samples + 1e-4 * rng.standard_normal(samples.shape), 8000)
    return str(path)


@pytest.mark.parametrize(
    ("gains", "channels"),
    [
        ([[0, 1], [1, 0]], {"A": 1, "B": 0}),
        ([[1, 0.03], [0.3, 0.1]], {"A": 0, "B": 1}),  # the left has 20 dB more gain
        ([[0, 0, 1], [1, 0, 0]], {"A": 2, "B": 0}),
        ([[1, 0.5], [0.1, 0.05]], {}),
        ([[1, 0], [0.1, 0]], {"A": 0}),
        ([[1], [1]], {}),
    ],
)
def test_whose_channel(tmp_path, rng, gains, channels):
    assert own_channels(record(tmp_path / "a.wav", rng, gains), TURNS) == channels


def test_order_decides_only_where_nobody_speaks_alone(tmp_path, rng):
    both = {name: [(0.0, 6.0)] for name in "AB"}
    with pytest.warns(UserWarning, match="A, B, in that order"):
        assert own_channels(record(tmp_path / "a.wav", rng, np.eye(2)), both) == {"A": 0, "B": 1}
    assert own_channels(record(tmp_path / "a.wav", rng, np.ones((2, 2))), both) == {}


def interview(audio, turns):
    said = [Token("one", "one")]
    return Item("a", audio, "", [Passage(said, *span, tier) for tier, [span] in turns.items()])


def test_each_tier_has_its_own_channel_measured_or_not(tmp_path, rng):
    front_end = Preparation.for_speech(3800)
    item = interview(record(tmp_path / "a.wav", rng, [[0, 1], [1, 0]]), TURNS)
    soundfile.write(right := str(tmp_path / "b.wav"), soundfile.read(item.audio)[0][:, 1], 8000)
    (alone,) = passage_clips(Recordings(front_end), interview(right, {"": TURNS["A"]}))
    unmeasured = passage_clips(Recordings(front_end), item)
    np.testing.assert_allclose(unmeasured[0].frames, alone.frames, atol=1e-3)
    measure_items(measured := Recordings(front_end), [item], 1)
    corpus = speech_corpus([item], measured, LEXICON.dictionary)
    for utterance, clip in zip(corpus.utterances, unmeasured, strict=True):
        np.testing.assert_array_equal(corpus.frames(utterance), clip.frames[utterance.span])


def test_each_tier_is_normalised_in_its_own_turns(tmp_path, rng):
    noise = rng.standard_normal(40 * 8000) * np.repeat([0.2, 0.002], 20 * 8000)
    soundfile.write(audio := str(tmp_path / "a.wav"), noise, 8000)
    item = interview(audio, {"A": [(0.0, 20.0)], "B": [(20.0, 40.0)]})
    loud, quiet = passage_clips(Recordings(Preparation.for_speech(3800)), item)
    energies = loud.frames[:1990, 12].mean(), quiet.frames[2010:, 12].mean()
    np.testing.assert_allclose(energies, 0, atol=0.2)  # normalised together, they are 1 and -1
