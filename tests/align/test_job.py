"""Alignment of made-up speech, whose phones are bands of noise with known boundaries."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from speech_support import WORDS, record

from pyhmmk import align_corpus
from pyhmmk.align.any_speech import with_general_model
from pyhmmk.corpus.speech.records import Item
from pyhmmk.errors import InputError
from pyhmmk.features import configured
from pyhmmk.formats.praat.textgrid import Span, Tier, read_textgrid, write_textgrid
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.topology import prototypes
from pyhmmk.systems import stages
from pyhmmk.systems.speech import common_band_hz

pytestmark = pytest.mark.filterwarnings("ignore::pyhmmk.errors.InputWarning")


def errors(result, truth):
    found = {a.name: [p.start for w in a.tiers[""] for p in w.phones] for a in result.alignments}
    return np.concatenate([np.subtract(found[name], truth[name]) for name in truth])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("align"), np.random.default_rng(0)
    (root / "dict").write_text("".join(f"{word} {phones}\n" for word, phones in WORDS.items()))
    rates = {f"s{number % 2}/{number}": (11025, 44100)[number % 2] for number in range(30)}
    truth = {name: record(rng, root / f"corpus/{name}.wav", rate) for name, rate in rates.items()}
    return root, truth, align_corpus(root / "corpus", root / "dict", root / "out")


def test_boundaries_are_right_against_the_audio(trained):
    _, truth, result = trained
    gaps = errors(result, truth)
    assert abs(np.median(gaps)) < 0.003  # without the half-window offset it would be -0.0025
    assert np.mean(abs(gaps) < 0.02) > 0.95


@pytest.mark.parametrize("gain", [-1, -0.98])
def test_channels_of_opposite_polarity_do_not_cancel(trained, rng, tmp_path, gain):
    truth = {"x": record(rng, path := tmp_path / "x.wav", 16000)}
    mono = soundfile.read(path, dtype="int16")[0]
    hiss = rng.integers(-300, 300, len(mono)) * (gain != -1)
    soundfile.write(path, np.c_[mono, gain * mono + hiss].astype(np.int16), 16000)
    gaps = errors(align_corpus(tmp_path, trained[0] / "dict", model=trained[0] / "out"), truth)
    assert abs(gaps).max() < 0.03


def test_a_long_recording_read_in_pieces_does_not_drift(trained, rng, tmp_path, monkeypatch):
    monkeypatch.setattr(configured, "PIECE_SECONDS", 10)
    truth = {"long": record(rng, tmp_path / "long.flac", 11025, n_words=250)}
    gaps = errors(align_corpus(tmp_path, trained[0] / "dict", model=trained[0] / "out"), truth)
    assert abs(np.median(gaps[-100:])) < 0.004
    assert np.mean(abs(gaps) < 0.02) > 0.95


def test_long_recordings_train_triphones_that_serve_new_words(trained, rng, tmp_path, monkeypatch):
    monkeypatch.setattr(stages.triphones, "TRIPHONE_FRAMES", 1000)
    truth = {name: record(rng, tmp_path / f"in/{name}.wav", 16000, n_words=130) for name in "xyz"}
    result = align_corpus(tmp_path / "in", trained[0] / "dict", tmp_path / "out")
    assert np.mean(abs(errors(result, truth)) < 0.03) > 0.9
    monkeypatch.setitem(WORDS, "new", "k a u ʃ")
    (tmp_path / "more").write_text("new k a u ʃ")
    truth = {"x": record(rng, tmp_path / "new/x.wav", 16000, n_words=20)}
    result = align_corpus(
        tmp_path / "new", [trained[0] / "dict", tmp_path / "more"], model=tmp_path / "out"
    )
    assert "new" in [word.interval.label.lower() for word in result.alignments[0].tiers[""]]
    assert np.mean(abs(errors(result, truth)) < 0.03) > 0.9


def test_htk_models_at_11025_hz_keep_time(trained, run, rng):
    """Their frames are 110 samples, 0.23% short of 10 ms: 0.16 s by the end of this recording."""
    Path("m").mkdir()
    Path("m/config").write_text("TARGETKIND=MFCC_0\nTARGETRATE=100000\nSOURCERATE=907.02947845805")
    starts = record(rng, Path("in/x.wav"), 11025, n_words=200)
    result = align_corpus("in", trained[0] / "dict", model=trained[0] / "out")
    phones = [phone for word in result.alignments[0].tiers[""] for phone in word.phones]
    shrink = 1e7 * 100000 / (110e7 / 11025)
    lines = [f"{int(p.start * shrink)} {int((p.end - 0.03) * shrink)} {p.label[0]}" for p in phones]
    Path("x.lab").write_text("\n".join(["0 2500000 sil", *lines]))
    run("HCopy", "-C", "m/config", "-F", "WAV", "in/x.wav", "x.mfc")
    run("proto", "--states", 1, "x.mfc")
    run("HInit", "--all", "-M", "m", "proto", "x.mfc")
    Path("dict").write_text((trained[0] / "dict").read_text().replace("-", ""))
    gaps = errors(align_corpus("in", "dict", model="m"), {"x": starts})
    assert abs(np.median(gaps[-100:])) < 0.01


def test_the_command_names_unknown_words_failures_and_wrong_transcripts(trained, run):
    shutil.copytree(trained[0] / "corpus", "in")
    Path("in/s0/0.wav").write_bytes(Path("in/s0/0.wav").read_bytes()[:999])
    Path("in/s0/2.txt").write_text("cue " * 100)
    Path("in/s0/4.txt").write_text("ash ash ash ash ash ash")
    text = Path("in/s0/6.txt").read_text().split()
    Path("in/s0/6.txt").write_text(" ".join([*text[:2], "zzzz", *text[3:]]))
    words = [trained[0] / "dict", "--model", trained[0] / "out/model", "-o", "out"]
    lines = run("align", "in", *words, "--report", "r.html", status=3).out.splitlines()
    assert "zzzz" in lines[1]
    assert lines[lines.index("worst fits, whose transcripts to check first:") + 1].endswith("s0/4")
    assert "truncated" in lines[-3]
    assert "too few frames" in lines[-2]
    assert lines[-1] == "28 of 30 aligned"
    assert '"spn"' in Path("out/s0/6.TextGrid").read_text()


@pytest.fixture
def align(trained, run, rng):
    """The command, on a corpus `in` of one recording."""
    record(rng, Path("in/a.wav"), 16000)
    words = ["in", trained[0] / "dict", "--model", trained[0] / "out", "-o"]
    return lambda *more, **options: run("align", *words, *more, **options)


def test_only_our_unedited_textgrids_are_replaced_or_removed(align):
    align("out")
    align("out")
    grid = Path("out/a.TextGrid")
    grid.write_bytes(edited := grid.read_bytes() + b"\n")
    assert "a.TextGrid" in align("out", status=1).err
    Path("in/a.txt").rename("words")
    shutil.copy("in/a.wav", "in/b.wav")
    shutil.copy("words", "in/b.txt")
    align("out", "--overwrite", status=3)
    assert grid.read_bytes() == edited
    shutil.copy("words", "in/a.txt")
    align("out", "--overwrite")
    assert grid.read_bytes() != edited
    Path("in/a.wav").write_bytes(b"")
    assert "is empty" in align("out", status=3).out
    assert not grid.exists()
    Path("out/pyhmmk-align.json").unlink()
    assert "b.TextGrid" in align("out", status=1).err


def test_little_speech_is_warned_of_and_replaced_models_are_kept(trained, rng, tmp_path):
    shutil.copytree(trained[0] / "out/model", tmp_path / "out/model")
    record(rng, tmp_path / "in/a.wav", 16000)
    for kept in ("model.previous", "model.previous.1"):
        with pytest.warns(UserWarning, match="three minutes"):
            align_corpus(tmp_path / "in", trained[0] / "dict", tmp_path / "out")
        first = (trained[0] / "out/model/hmmdefs").read_bytes()
        assert (tmp_path / "out" / kept / "hmmdefs").read_bytes() == first


def test_files_that_narrow_the_band_are_named(rng, tmp_path):
    for name, rate in zip("abc", (16000, 11025, 44100), strict=True):
        record(rng, tmp_path / f"{name}.wav", rate)
    with pytest.warns(UserWarning, match=r"apart: [^,]*b\.wav \(11025 Hz\)$"):
        common_band_hz(Item("", str(path), "", []) for path in tmp_path.glob("*.wav"))


def test_silence_fails_and_a_good_fit_is_not_doubted(align):
    soundfile.write("in/z.wav", np.zeros(16000), 16000)
    Path("in/z.txt").write_text("cue")
    out = align("out", "--report", "r.html", status=3).out
    assert "is silent" in out
    assert "the fit is -" in out
    assert "worst fits" not in out
    assert "Transcripts to check" not in Path("r.html").read_text()


def test_a_poor_median_is_warned_of(align, trained):
    Path("in/a.txt").write_text("ash " * 12)
    with pytest.warns(UserWarning, match="as with a wrong transcript"):
        align_corpus("in", trained[0] / "dict", model=trained[0] / "out")


def test_bad_intervals_leave_the_others(align):
    text, end = Path("in/a.txt").read_text(), soundfile.info("in/a.wav").duration
    Path("in/a.txt").unlink()
    spans = [Span(0, 0.02, "ouija"), Span(0.02, end, text), Span(50, 51, "cue")]
    write_textgrid("in/a.TextGrid", [Tier("A", spans)], 51)
    out = align("out", status=3).out
    assert all(part in out for part in ("partial", "0.00 to 0.02", "longer than the rec", "0 of 1"))
    assert len(read_textgrid("out/a.TextGrid")[0].spans) == 6


def test_an_earlier_output_is_not_corpus(align):
    align("in/old")
    assert align("out").out.endswith("1 of 1 aligned\n")


def test_mistaken_arguments(align, trained):
    assert "two outputs" in align("out", "--mlf", "z", "--ctm", "./z", status=1).err
    with pytest.raises(InputError, match="swapped"):
        align_corpus(trained[0] / "dict", "in")


def test_jobs_that_cannot_start_name_the_cause(trained, rng, tmp_path):
    record(rng, tmp_path / "a.wav", 16000)
    (tmp_path / "a.txt").unlink()
    write_textgrid(tmp_path / "a.TextGrid", [Tier("Ana", [Span(100, 101, "ash")])], 200)
    dictionary = trained[0] / "dict"
    with pytest.raises(InputError, match="no interval of the transcripts"):
        align_corpus(tmp_path, dictionary)
    with pytest.raises(InputError, match="describe the models"):
        align_corpus(tmp_path, dictionary, rate_hz=8000)
    with pytest.raises(InputError, match="all of pauses"):
        with_general_model(prototypes({"sil": (3, 1)}, ParameterKind("USER"), [39]))
