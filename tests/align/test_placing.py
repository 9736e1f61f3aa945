"""Imperfect transcripts, corrections and the English model, on real speech with known times."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy.signal import resample_poly

from pyhmmk import align_corpus
from pyhmmk.align.boundaries import kept_apart
from pyhmmk.align.fit import losing_runs
from pyhmmk.align.records import UNREAD, UNTRANSCRIBED
from pyhmmk.errors import InputError
from pyhmmk.formats.praat.textgrid import Span, Tier, read_textgrid, write_textgrid


@pytest.fixture(scope="module")
def timit(shared, tmp_path_factory):
    root = tmp_path_factory.mktemp("timit")
    shutil.unpack_archive(shared / "corpora/timit-sample/timit-sample.tar.xz", root, filter="data")
    return sorted(root.glob("*/dr*/s[ix]*.wav"))


def words_of(path):
    rows = map(str.split, path.with_suffix(".wrd").read_text().splitlines())
    return [(int(start) / 16000, word) for start, _, word in rows]


def lay_out(folder, paths, rate=16000):
    for path in paths:
        (target := folder / path.parent.name / path.name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(target, resample_poly(soundfile.read(path)[0], rate, 16000), rate)
        target.with_suffix(".txt").write_text(" ".join(word for _, word in words_of(path)))
    return folder


def starts(result):
    return np.array([w.interval.start for each in result.alignments for w in each.tiers[""]])


@pytest.mark.parametrize(("rate", "most_error"), [(16000, 0.016), (44100, 0.016), (8000, 0.019)])
def test_english_needs_no_dictionary_or_model(timit, tmp_path, rate, most_error):
    result = align_corpus(lay_out(tmp_path, timit[:32], rate))
    truth = [start for path in timit[:32] for start, _ in words_of(path)]
    assert abs(starts(result) - truth).mean() < most_error
    assert sum(len(x.text.split()) for each in result.alignments for x in each.stretches) < 3


def test_faults_in_a_chapter_stay_local_and_are_listed(timit, tmp_path):
    sounds = [soundfile.read(path)[0] for path in timit[:26]]
    texts = [[word for _, word in words_of(path)] for path in timit]
    unread = [word for text in texts[30:34] for word in text]
    said = [*texts[10:15], *texts[17:22], unread, *texts[22:26]]
    soundfile.write(tmp_path / "a.wav", np.concatenate(sounds), 16000)
    (tmp_path / "a.txt").write_text(" ".join(word for text in said for word in text))
    result, at = align_corpus(tmp_path), np.cumsum([0, *map(len, sounds)]) / 16000
    read = [*range(10, 15), *range(17, 26)]
    truth = [at[number] + start for number in read for start, _ in words_of(timit[number])]
    assert np.mean(abs(starts(result) - truth) < 0.1) > 0.97
    found = [x for x in result.alignments[0].stretches if x.kind in (UNREAD, UNTRANSCRIBED)]
    assert [x.kind for x in found] == [UNTRANSCRIBED, UNTRANSCRIBED, UNREAD]
    expected = [at[[0, 10]], at[[15, 17]], at[[22, 22]]]
    np.testing.assert_allclose([(x.start, x.end) for x in found], expected, atol=0.6)
    assert found[2].text.split() == unread


def joined(folder, sounds, words):
    folder.mkdir(exist_ok=True)
    soundfile.write(folder / "a.wav", np.concatenate(sounds), 16000)
    (folder / "a.txt").write_text(" ".join(words))
    return folder


def said_in(paths):
    return [word for path in paths for _, word in words_of(path)]


@pytest.mark.parametrize("level", [0, 1e-4])
def test_a_long_silence_moves_no_word(timit, tmp_path, rng, level):
    sounds, words = [soundfile.read(path)[0] for path in timit[:8]], said_in(timit[:8])
    clean = starts(align_corpus(joined(tmp_path, sounds, words)))
    sounds.insert(4, level * rng.normal(size=60 * 16000))
    result = align_corpus(joined(tmp_path, sounds, words))
    clean[len(said_in(timit[:4])) :] += 60
    np.testing.assert_allclose(starts(result), clean, atol=0.1)
    assert not result.alignments[0].stretches


def test_a_short_unread_title_takes_no_spoken_word_with_it(timit, tmp_path):
    sounds = [soundfile.read(path)[0] for path in timit[:8]]
    result = align_corpus(joined(tmp_path, sounds, ["CHAPTER", "IV", *said_in(timit[:8])]))
    assert [(x.kind, x.text) for x in result.alignments[0].stretches] == [(UNREAD, "CHAPTER IV")]


def test_a_recording_of_only_the_start_of_its_text_is_aligned(timit, tmp_path):
    sounds = [soundfile.read(path)[0] for path in timit[:4]]
    (alignment,) = align_corpus(joined(tmp_path, sounds, said_in(timit[:40]))).alignments
    assert [word.interval.label for word in alignment.tiers[""]] == said_in(timit[:4])
    assert alignment.stretches[-1].text.split() == said_in(timit[4:40])


def test_choices_that_could_only_give_nonsense_are_refused(timit, tmp_path):
    corpus = lay_out(tmp_path / "in", timit[:2])
    with pytest.raises(InputError, match="phones, not letters"):
        align_corpus(corpus, model="english", letters=True)
    (tmp_path / "guesses.txt").write_text("simpler S IH1 M P L ER0\n")
    with pytest.raises(InputError, match=r"only 1 of the transcripts' 24 words.*--model english"):
        align_corpus(corpus, tmp_path / "guesses.txt")


def test_adapting_refuses_wrong_transcripts_or_leaves_them_out(timit, run):
    texts = sorted(lay_out(Path("in"), timit[:8]).glob("*/*.txt"))
    right = [path.read_text() for path in texts]
    texts[0].write_text(right[2])
    assert (
        f"{texts[0].stem}: its transcript" in run("adapt", "english", "in", "-o", "a", status=1).err
    )
    done = run("adapt", "english", "in", "-o", "a", "--skip-bad", status=3)
    assert f"adapted to {sum(soundfile.info(x).duration for x in timit[1:8]):.0f} s" in done.out
    unheard = lay_out(Path("unheard"), timit[:1])
    old, new = (align_corpus(unheard, model=x).alignments[0].tiers[""] for x in ("english", "a"))
    assert sum(word.interval.score for word in new) > sum(word.interval.score for word in old)
    for path, text in zip(texts, np.roll(right, 1), strict=True):
        path.write_text(text)
    refusal = run("adapt", "english", "in", "-o", "c", "--skip-bad", status=1)
    assert "most recordings cannot be used" in refusal.err
    assert not Path("c").exists()


def test_adapting_leaves_out_an_introduction(timit, run):
    sounds = [soundfile.read(path)[0] for path in timit[:12]]
    done = run("adapt", "english", joined(Path("in"), sounds, said_in(timit[4:12])), "-o", "a")
    assert "left out of a" in done.err
    assert float(done.out.split()[2]) == pytest.approx(sum(map(len, sounds[4:])) / 16000, abs=1.5)


def test_an_adapted_model_of_letters_still_needs_no_dictionary(timit, run):
    run("align", lay_out(Path("in"), timit[:8]), "--letters", "-o", "out")
    run("adapt", "out/model", "in", "-o", "new")
    assert align_corpus("in", model="new").alignments[0].tiers[""][0].phones[0].label == "i"


def test_it_is_noticed_when_every_transcript_is_wrong(timit, tmp_path):
    texts = sorted(lay_out(tmp_path, timit[:8]).glob("*/*.txt"))
    for path, text in zip(texts, np.roll([x.read_text() for x in texts], 1), strict=True):
        path.write_text(text)
    with pytest.warns(UserWarning, match="as with a wrong transcript"):
        result = align_corpus(tmp_path)
    assert len(result.doubtful) == len(result.alignments) > 5


def test_a_convention_is_learnt_from_edited_textgrids_and_kept_with_the_model(timit, tmp_path):
    """This user starts every S 25 ms late."""
    plain = align_corpus(lay_out(tmp_path / "in", timit[:32]), output=tmp_path / "out")
    with pytest.raises(InputError, match="as the aligner wrote them"):
        align_corpus(tmp_path / "in", corrected=tmp_path / "out")
    for path in sorted(tmp_path.glob("out/*/*.TextGrid"))[:24]:
        spans = next(tier.spans for tier in read_textgrid(path) if tier.name == "phones")
        late = {
            x.start: x.start + min(0.025, (x.end - x.start) / 2) for x in spans if x.text == "S"
        }
        spans = [Span(late.get(x.start, x.start), late.get(x.end, x.end), x.text) for x in spans]
        write_textgrid(path, [Tier("phones", spans)], spans[-1].end + 1)
    learnt = align_corpus(tmp_path / "in", output=tmp_path / "again", corrected=tmp_path / "out")
    before, after = (
        [phone for each in result.alignments[24:] for w in each.tiers[""] for phone in w.phones]
        for result in (plain, learnt)
    )
    shifts = np.array([new.start - old.start for old, new in zip(before, after, strict=True)])
    is_s = np.array([phone.label == "S" for phone in before])
    assert np.median(shifts[is_s]) > 0.015
    assert np.median(abs(shifts[~is_s])) < 0.003
    reused = align_corpus(tmp_path / "in", model=tmp_path / "again/model")
    np.testing.assert_allclose(starts(reused), starts(learnt), atol=1e-4)


def test_corrected_guesses_are_kept_and_used(timit, run):
    Path("in").mkdir()
    shutil.copy(timit[0], "in/a.wav")
    Path("in/a.txt").write_text(" ".join(word for _, word in words_of(timit[0])) + " zorbly blick")
    run("align", "in", "-o", "out")
    assert "zorbly\tZ " in Path("out/guessed-words.txt").read_text()
    Path("out/guessed-words.txt").write_text("zorbly ZH UW1\n")
    run("align", "in", "-o", "out")
    run("align", "in", "out/guessed-words.txt", "--model", "english", "-o", "out")
    assert Path("out/guessed-words.txt").read_text() == "zorbly ZH UW1\n"
    assert '"ZH"' in Path("out/a.TextGrid").read_text()


def test_losing_runs_are_the_worst_sums():
    assert losing_runs([5, -4, 1, -4, 30, -3, 9, -7], 6) == [range(1, 4), range(7, 8)]


def test_edges_are_kept_in_order_and_apart(rng):
    for _ in range(200):
        edges = np.r_[0, rng.uniform(-1, 11, rng.integers(12)), 10]
        moved = kept_apart(edges, 0.5)
        np.testing.assert_allclose(moved[[0, -1]], [0, 10], atol=1e-12)
        assert np.diff(moved).min() > 0.5 - 1e-9
        np.testing.assert_allclose(kept_apart(moved, 0.5), moved, atol=1e-12)
