import re
import shutil
import subprocess

import numpy as np
import pytest
from scipy import stats

from pyhmmk.errors import InputError
from pyhmmk.evaluate.intervals import ratio_interval
from pyhmmk.evaluate.transcript_report import write_transcript_report
from pyhmmk.evaluate.transcripts import Compared, TranscriptScores

WORDS = "a A an and the THE then it's well-known él ÉL niño NIñO да ДА 日本 本"


def scores_of(*texts):
    pairs = (text.split("/") for text in texts)
    return TranscriptScores(
        [
            Compared(f"u{n}", "ba"[n % 2], said.split(), got.split())
            for n, (said, got) in enumerate(pairs)
        ]
    )


def sclite(folder, utterances, *options):
    """Each utterance's hits, deletions, substitutions and insertions."""
    for side in ("reference", "hypothesis"):
        lines = (f"{' '.join(getattr(each, side))} ({each.name})\n" for each in utterances)
        (folder / side).write_text("".join(lines), encoding="utf-8")
    command = "sctk sclite -r reference trn -h hypothesis trn -i spu_id -o pra stdout -e utf-8"
    text = subprocess.check_output([*command.split(), *options], cwd=folder).decode()
    rows = re.findall(r"id: \((.*)\)\nScores: \(#C #S #D #I\) (\d+) (\d+) (\d+) (\d+)", text)
    return {name: tuple(map(int, (h, d, s, i))) for name, h, s, d, i in rows}


@pytest.mark.skipif(not shutil.which("sctk"), reason="needs NIST's sclite, from the sctk package")
def test_every_count_equals_sclites(tmp_path, rng):
    words = WORDS.split()
    utterances = [
        Compared(f"s{n % 3}_{n}", f"s{n % 3}", *(rng.choice(words, rng.integers(14)) for _ in "rh"))
        for n in range(1000)
    ]
    scores = TranscriptScores(utterances)
    expected = sclite(tmp_path, utterances)
    assert {each.name: each.words.counts[:4] for each in scores.utterances} == expected
    hits, *errors = np.sum(list(expected.values()), axis=0)
    assert scores.word_error == sum(errors) / (hits + sum(errors[:2]))
    expected = sclite(tmp_path, utterances, "-c")
    assert {each.name: each.characters[:4] for each in scores.utterances} == expected
    hits, *errors = np.sum(list(expected.values()), axis=0)
    assert scores.character_error == sum(errors) / (hits + sum(errors[:2]))


def test_a_small_case_counted_by_hand():
    scores = scores_of("The cat sat/the hat sat", "on it/ON IT", "a mat/mat", "/oh CAT", "Cat/Hat")
    assert (scores.word_error, scores.character_error) == (5 / 8, 8 / 20)
    assert scores.confusions == {
        ("cat", "hat"): 2,
        ("a", None): 1,
        (None, "oh"): 1,
        (None, "cat"): 1,
    }
    assert [(name, x.errors, x.n_labels) for name, x in scores.by_speaker.items()] == [
        ("a", 2, 2),
        ("b", 3, 6),
    ]
    assert [each.name for each in scores.worst(9)] == ["u3", "u4", "u2", "u0"]
    assert len(scores.worst(2)) == 2
    assert scores.word_interval is scores.character_interval is None


def test_what_cannot_be_scored_is_refused():
    for texts in ([], ["/a", "/"]):
        with pytest.raises(InputError, match="no words"):
            scores_of(*texts)
    with pytest.raises(InputError, match="u: expected lists"):
        TranscriptScores([Compared("u", "", "a cat", ["a"])])


@pytest.mark.parametrize("errors", [[40, 90, 20, 70, 60], [10, 50, 90] * 20])
def test_utterances_of_one_length_give_students_interval(errors):
    rates = np.array(errors) / 100
    expected = stats.t.interval(0.95, len(rates) - 1, rates.mean(), stats.sem(rates))
    np.testing.assert_allclose(ratio_interval(errors, [100] * len(errors)), expected, atol=1e-3)


def test_intervals_cover_the_truth_when_errors_come_in_bursts(rng):
    sizes = rng.integers(3, 40, (1000, 80))
    errors = rng.binomial(sizes, rng.beta(1, 4, sizes.shape))
    intervals = map(ratio_interval, errors.tolist(), sizes.tolist())
    assert 920 < sum(low < 0.2 < high for low, high in intervals) < 970


def test_no_errors_is_not_certainty():
    assert scores_of(*["a b/a b"] * 10).word_interval == pytest.approx((0, 0.161), abs=1e-3)


def test_the_report_marks_errors_and_keeps_text_as_text(tmp_path):
    scores = scores_of("The cat sat down/the <b> sat", "/oh")
    write_transcript_report(tmp_path / "report.html", scores, "A & B")
    page = (tmp_path / "report.html").read_text()
    assert "The <del>cat</del> <ins>&lt;b&gt;</ins> sat <del>down</del>" in page
    assert "<td>Words</td><td>75.0%</td><td>4</td>" in page
    assert "<td>a</td><td>no words</td>" in page
    assert "<h1>A &amp; B</h1>" in page
    assert "<b>" not in page
