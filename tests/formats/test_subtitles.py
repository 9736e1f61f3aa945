import math

import pytest

from pyhmmk.errors import InputError
from pyhmmk.files.kinds import SRT, TEXTGRID, other_kind
from pyhmmk.formats.praat.textgrid import Span
from pyhmmk.formats.transcripts.subtitles import parse_subtitles, write_srt


@pytest.fixture
def written(tmp_path):
    def written(words):
        write_srt(tmp_path / "a.srt", words)
        return (tmp_path / "a.srt").read_text(encoding="utf-8")

    return written


def evenly(text):
    return [Span(n / 4, (n + 1) / 4, word) for n, word in enumerate(text.split(" "))]


def test_cues_end_at_pauses_and_stay_long_enough_to_read(written, tmp_path):
    words = [(0.1, 0.2, "oh"), (0.95, 1.5, "AT&T"), (1.6, 2.25, "café"), (3599.9996, 3600.2, "7")]
    assert written([Span(*word) for word in words]) == (
        "1\n00:00:00,100 --> 00:00:00,950\noh\n\n"
        "2\n00:00:00,950 --> 00:00:02,250\nAT&T café\n\n"
        "3\n01:00:00,000 --> 01:00:01,000\n7\n\n"
    )
    assert other_kind(str(tmp_path / "a.srt"), (TEXTGRID,)) == SRT
    assert written([]) == written([Span(0, 1, " ")]) == ""


def test_a_long_sentence_is_cut_at_its_comma_into_even_lines(written):
    said = "when the long rains came to the valley that year, "
    said += "nobody in the village was at all ready for them"
    assert [block.split("\n")[2:] for block in written(evenly(said)).strip().split("\n\n")] == [
        ["when the long rains came", "to the valley that year,"],
        ["nobody in the village", "was at all ready for them"],
    ]


@pytest.mark.parametrize("longest_seconds", [0.2, 1.5])
def test_any_speech_fits_the_limits_and_reads_back(written, rng, longest_seconds):
    words, end = [], 0.0
    for number in range(2000):
        start = end + rng.exponential(0.15)
        end = start + rng.uniform(0.03, longest_seconds)
        words.append(Span(start, end, "x" * rng.integers(9) + str(number)))
    text = written(words)
    for block in text.strip().split("\n\n"):
        assert len(lines := block.split("\n")[2:]) <= 2
        assert max(map(len, lines)) <= 42
    [(_, cues)] = parse_subtitles(text, "a.srt")
    assert max(cue.end - cue.start for cue in cues) <= 7.001
    holders = [(cue, word) for cue in cues for word in cue.text.split()]
    for word, (cue, read) in zip(words, holders, strict=True):
        assert read == word.text
        assert cue.start - 0.001 <= word.start < word.end <= cue.end + 0.001


@pytest.mark.parametrize(
    "said",
    [
        r"<b>a</b> <v Ann> <unk> {\an8} {i} a\Nb",
        "&amp; R&regime &#65; <br>",
        "00:00:05,000 --> 00:00:06,000",
        "0:05 \u2192 0:06",
        "one\n\n2",
        "w" * 60,
    ],
)
def test_text_stays_text(written, said):
    text = written(evenly(said))
    assert "<" not in text
    assert [cue.text for cue in parse_subtitles(text, "a.srt")[0].spans] == [" ".join(said.split())]


@pytest.mark.parametrize("start, end", [(2, 1), (math.nan, 1), (0, math.inf)])
def test_impossible_times_are_refused(written, start, end):
    with pytest.raises(InputError, match="'a' cannot last"):
        written([Span(start, end, "a")])
