"""The one-command recogniser, on made-up speech."""

import json
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import soundfile
from speech_support import WORDS, record

from pyhmmk import Transcriber, estimate_ngram, train_recogniser
from pyhmmk.corpus.speech.untranscribed import find_recordings
from pyhmmk.evaluate.alignment import Counts
from pyhmmk.formats.praat.textgrid import read_textgrid
from pyhmmk.model.transforms import Linear
from pyhmmk.systems import passes, schedule, second_pass
from pyhmmk.systems.held_out import Judge, held_out
from pyhmmk.systems.transcriber.cuts import sounds_in
from pyhmmk.systems.transcriber.language import has_seen, spellings
from pyhmmk.systems.transcriber.training import RecogniserJob
from pyhmmk.systems.transcriber.transcriber import USUAL_WEIGHTS

pytestmark = [
    pytest.mark.filterwarnings("ignore::pyhmmk.errors.InputWarning"),
    pytest.mark.usefixtures("run"),  # for its working folder
]


def said(path):
    text = Path(path).with_suffix(".txt").read_text()
    return text.lower().replace("\u2019", "'").rstrip("!").split(", ")


def words_of(text):
    return text.lower().replace("\u2019", "'").split()


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("transcriber"), np.random.default_rng(0)
    (root / "dict").write_text("".join(f"{word} {phones}\n" for word, phones in WORDS.items()))
    for number in range(60):
        record(rng, root / f"corpus/s{number % 10}/{number}.wav", 16000)
    for number in range(4):
        record(rng, root / f"new/s{number % 2}/{number}.wav", 16000)
    train_recogniser(root / "corpus", root / "model", dictionary=root / "dict")
    return root


def test_results_come_in_order_with_failures_in_their_places(root, tmp_path):
    (tmp_path / "bad.wav").write_bytes(b"RIFF")
    paths = [
        root / "new/s0/0.wav",
        root / "new/s1/1.wav",
        tmp_path / "bad.wav",
        root / "new/s0/2.wav",
    ]
    results = Transcriber(root / "model").transcribe(paths)
    assert results.pop(2).name == str(paths.pop(2))
    assert [words_of(each.text) for each in results] == list(map(said, paths))


def test_a_long_recording_is_cut_and_keeps_its_times(root, rng, run):
    starts = record(rng, Path("long.wav"), 22050, n_words=200)
    outputs = "--ctm", "ctm", "--srt", "out", "--textgrid", "out"
    path, text = run("transcribe", root / "model", "long.wav", *outputs).out.split("\t")
    assert (path, words_of(text)) == ("long.wav", said("long.wav"))
    firsts = np.cumsum([0, *(len(WORDS[word].split()) for word in said("long.wav"))])[:-1]
    rows = [line.split() for line in Path("ctm").read_text().splitlines()]
    np.testing.assert_allclose([float(row[2]) for row in rows], np.array(starts)[firsts], atol=0.08)
    assert 0.9 < np.mean([float(row[5]) for row in rows]) <= 1
    assert [span.text for span in read_textgrid("out/long.TextGrid")[0].spans] == text.split()
    assert "--> 00:01:0" in Path("out/long.srt").read_text()
    assert (
        "long.srt would be lost"
        in run("transcribe", root / "model", "long.wav", *outputs, status=1).err
    )


def test_evaluate_counts_the_errors_and_unread_recordings(root, run):
    shutil.copytree(root / "new", "test")
    Path("test/s0/0.txt").write_text(" ".join(said("test/s0/0.wav")[1:]) + " [laughs]")
    Path("test/s1/1.wav").write_bytes(b"")
    out = run("evaluate", root / "model", "test", "--report", "r.html", status=3).out
    assert f"word error: {7 / 23:.1%}\n" in out
    assert "0 substituted, 6 deleted, 1 inserted" in out
    assert "s1/1" in Path("r.html").read_text()


@pytest.mark.parametrize("grammar", ["cue ash\n{}\n", "$x = cue ash | {}; ( $x )"])
def test_a_grammar_allows_only_its_commands(root, run, grammar):
    words = said(root / "new/s0/0.wav")
    Path("g").write_text(grammar.format(" ".join(words)))
    out = run("transcribe", root / "model", root / "new/s0", "--grammar", "g", "--ctm", "c").out
    first, second = (line.split("\t")[1].split() for line in out.splitlines())
    assert first == words
    assert second in (words, ["cue", "ash"])


def test_another_language_model_and_dictionary_bring_new_words(root, run):
    Path("text").write_text("ASH SHE'S QUEUE OUIJA IKA\n")
    Path("more").write_text("queue k u\n")
    run("lm", "text", "-o", "lm.arpa")
    out = run(
        "transcribe", root / "model", root / "new", "--lm", "lm.arpa", "--dictionary", "more"
    ).out
    for path, text in (line.split("\t") for line in out.splitlines()):
        assert text == " ".join(said(path)).upper().replace("CUE", "QUEUE")


def test_raw_audio_is_streamed_from_standard_input(root):
    command = [Path(sys.executable).with_name("pyhmmk"), "transcribe", root / "model", "-"]
    path = root / "new/s0/0.wav"
    samples = soundfile.read(path, dtype="int16")[0].tobytes()
    lines = subprocess.run(command, input=samples, capture_output=True, check=True).stdout.decode()
    assert words_of(lines.replace("-\t", "")) == said(path)
    assert b"header" in subprocess.run(command, input=path.read_bytes(), capture_output=True).stderr


def test_one_recording_with_no_dictionary_trains_on_letters(rng, run, monkeypatch):
    spelt = {word: " ".join(word) for word in ("ku", "ak", "uka", "kau")}
    monkeypatch.setattr("speech_support.WORDS", spelt)
    record(rng, Path("one/talk.wav"), 16000, n_words=250)
    record(rng, Path("two/talk.wav"), 16000, n_words=20)
    assert "too few to hold any out" in run("train", "one", "--task", "transcribe", "-o", "m").out
    assert json.loads(Path("m/pyhmmk-model.json").read_text())["language"] == "letters"
    assert Transcriber("m").evaluate("two")[0].character_error < 0.15


def test_options_of_the_other_task_are_refused(root, run):
    assert "--net" in run("train", root / "corpus", "--net", "-o", "m", status=2).err
    words = "--task", "transcribe", "--states", "3", "-o", "m"
    assert "--states" in run("train", root / "corpus", *words, status=2).err


@pytest.mark.parametrize(("n_speakers", "n_held", "is_apart"), [(20, 20, True), (3, 16, False)])
def test_speakers_are_held_out_where_few_are_needed(n_speakers, n_held, is_apart):
    speakers = [n % n_speakers for n in range(200)]
    held = held_out([speakers, range(200)], [5.0] * 200, 300)
    others = {speakers[n] for n in range(200) if n not in held}
    assert (len(held), others.isdisjoint(speakers[n] for n in held)) == (n_held, is_apart)


def test_a_model_that_has_seen_the_text_is_noticed(rng):
    first, second = rng.integers(0, 200, (2, 30, 10)).astype(str).tolist()
    assert has_seen(model := estimate_ngram(first), first)
    assert not has_seen(model, second)


def test_only_a_clearly_worse_stage_is_undone(monkeypatch):
    judge, results = Judge(None, None, USUAL_WEIGHTS, lambda *_: None), iter([100, 108, 130, 90])
    monkeypatch.setattr(judge, "judged", lambda _: (Counts(1000, 0, next(results)), None))
    assert [judge(None, None) for _ in range(4)] == [True, True, False, True]


def test_no_output_of_transcribe_replaces_an_input(root, run):
    shutil.copytree(root / "new/s0", "in")
    Path("g").write_text("cue")
    for victim in ("in/0.wav", "g", root / "model/dict", root / "model/lm.arpa"):
        before = Path(victim).read_bytes()
        run("transcribe", root / "model", "in", "--grammar", "g", "--ctm", victim, status=1)
        assert Path(victim).read_bytes() == before


def test_a_wrong_transcript_is_named_and_a_stopped_run_goes_on(root, tmp_path, monkeypatch):
    shutil.copytree(root / "corpus", tmp_path / "in")
    (tmp_path / "in/s1/1.txt").write_text(" ".join(said(tmp_path / "in/s1/1.wav")[::-1]))
    monkeypatch.setattr(schedule, "SECONDS_BETWEEN_SAVES", 0)
    train = partial(train_recogniser, tmp_path / "in", tmp_path / "m", dictionary=root / "dict")

    def stop(line):
        if "adaptive" in line:
            raise KeyboardInterrupt

    with pytest.warns(UserWarning, match="transcripts: s1/1$"), pytest.raises(KeyboardInterrupt):
        train(report=stop)
    transcriber = train(report=(lines := []).append)
    assert [line.split("after ")[1][:7] for line in lines[1:]] == ["speaker", "boosted"]
    assert transcriber.evaluate(root / "new")[0].word_error == 0


@pytest.mark.parametrize("level", [0.0, 0.001])
def test_long_silences_change_neither_words_nor_times(root, rng, level):
    paths = [root / "new/s0/0.wav", root / "new/s0/2.wav"]
    first, second = (soundfile.read(path)[0] for path in paths)
    gap = level * rng.normal(size=40 * 16000)
    soundfile.write("long.wav", np.concatenate([gap, first, gap, second, gap]), 16000)
    soundfile.write("noise.wav", 0.3 * rng.normal(size=len(gap)), 16000)
    long, noise = Transcriber(root / "model").transcribe(["long.wav", "noise.wav"])
    assert (words_of(long.text), noise.text) == (said(paths[0]) + said(paths[1]), "")
    assert long.words[6].start == pytest.approx(80.3 + len(first) / 16000, abs=0.08)


def test_only_long_steady_stretches_are_background():
    speech = np.tile(np.repeat([20.0, 40.0], 10), 5)
    levels = np.concatenate([np.zeros(300), speech, np.zeros(150), speech, np.zeros(300)])
    (sound,) = sounds_in(levels, levels[:, None])
    assert (sound.start, sound.stop) == pytest.approx((270, 680), abs=2)
    assert sounds_in(np.zeros(200), np.zeros((200, 1))) == []
    assert sounds_in(np.zeros(200), np.tile(speech, 2)[:, None]) == [range(200)]


def test_a_dictionary_alone_brings_a_new_word(root, rng, monkeypatch):
    monkeypatch.setitem(WORDS, "chica", "ʃ i- k a")
    record(rng, Path("talk.wav"), 16000, n_words=30)
    Path("more").write_text("CHICA ʃ i- k a\n")
    (result,) = Transcriber(root / "model", dictionary="more").transcribe("talk.wav")
    assert "chica" in result.text.split()
    assert words_of(result.text) == said("talk.wav")


def test_an_adaptation_that_spoils_the_models_is_not_used(root, monkeypatch):
    def spoiling(models, _):
        return Linear(np.eye(models.vector_size)[::-1].copy(), (models.vector_size,))

    monkeypatch.setattr(second_pass, "speaker_transform", spoiling)
    (result,) = Transcriber(root / "model").transcribe(root / "new/s0/0.wav", with_confidences=True)
    assert words_of(result.text) == said(result.path)
    assert min(word.confidence for word in result.words) > 0.5
    monkeypatch.setattr(passes, "MOST_LOSS", np.inf)
    assert Transcriber(root / "model").evaluate(root / "new")[0].word_error > 0.5


def test_an_adapted_model_transcribes(root, run):
    assert "compare the two" in run("adapt", root / "model", root / "corpus/s0", "-o", "own").err
    assert Transcriber("own").evaluate(root / "new")[0].word_error == 0


def test_capitals_come_from_within_sentences():
    lines = ["Yes we met Ann", "Ann said no", "No we did", "No", "I'm here"]
    spelt = spellings([line.split() for line in lines], ["WE", "ZEBRA"])
    words = "Yes No Ann I'm WE ZEBRA"
    assert " ".join(map(spelt.get, words.split())) == "yes no Ann I'm we zebra"
    assert spellings([["GO", "ON"]], ["stop"]) == {"GO": "GO", "ON": "ON", "stop": "STOP"}


def test_words_of_the_text_that_have_no_phones_are_named(root):
    Path("text").write_text("cue zebra [noise]\n")
    with pytest.warns(UserWarning, match="never be recognised: zebra;"):
        RecogniserJob(root / "new", None, [root / "dict"], texts=["text"])


def test_linked_folders_are_searched_and_names_stay_apart():
    for path in map(Path, ("in/a/x.wav", "in/a/x.mp3", "far/y.wav")):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    Path("in/b").symlink_to("../far")
    Path("in/a/loop").symlink_to("..")
    assert [item.name for item in find_recordings(["in"])] == ["a/x.mp3", "a/x.wav", "b/y"]


def test_what_transcribe_cannot_honour_is_refused(root, run):
    start = "transcribe", root / "model"
    assert "standard input" in run(*start, root / "new", "--rate", "8000", status=2).err
    for text, cause in (("cue | ash", "line 1"), ("cue zebra", "zebra; give a dictionary")):
        Path("g").write_text(text)
        assert cause in run(*start, root / "new", "--grammar", "g", status=1).err
    Path("wav.scp").write_text("a a.wav")
    assert "wav.scp is not read" in run(*start, ".", status=1).err


def test_a_resampled_stream_ends_quietly(root):
    command = [Path(sys.executable).with_name("pyhmmk"), "transcribe", root / "model", "-"]
    samples = soundfile.read(root / "new/s0/0.wav", dtype="int16")[0].repeat(2).tobytes()
    done = subprocess.run([*command, "--rate", "32000"], input=samples, capture_output=True)
    assert words_of(done.stdout.decode().replace("-\t", "")) == said(root / "new/s0/0.wav")
    assert not done.stderr


def test_hdecode_searches_its_own_lattices_again(root, run):
    model, path = root / "model", root / "new/s0/0.wav"
    shared = "-s", "15", "-H", model / "hmmdefs", model / "dict", model / "hmmlist", path
    run("HDecode", "-w", model / "lm.arpa", "-z", "lat", "-l", ".", "-i", "first", *shared)
    run("HDecode", "-w", "-L", ".", "-o", "ST", "-i", "again", *shared)
    text = Path("again").read_text().replace("\\342\\200\\231", "'")  # HTK's octal escapes
    assert words_of(text.replace("\\", ""))[2:-1] == said(path)
