"""The stages that make a recogniser: cross-word triphones, splicing and adaptive training."""

import pickle
import re
from itertools import product

import numpy as np
import pytest
from speech_support import BANDS, WORDS, record

from pyhmmk import InputError, Recogniser, System, align_corpus, read_speech, train_system
from pyhmmk.corpus.spool import Spool
from pyhmmk.errors import InputWarning
from pyhmmk.graph.denominator import state_phones
from pyhmmk.graph.engine import Engine
from pyhmmk.graph.ngram_networks import word_loop
from pyhmmk.graph.transcripts import cross_word_names, names_across_words
from pyhmmk.hybrid.settings import NetSettings
from pyhmmk.io import read_mlf
from pyhmmk.model.dictionary import Pronunciation
from pyhmmk.systems import schedule
from pyhmmk.systems.second_pass import SpeakerAdapter
from pyhmmk.systems.stages import (
    AdaptiveTraining,
    FlatStart,
    Reestimate,
    SequenceTraining,
    SpliceFrames,
    TieTriphones,
    TrainNet,
    rebuilding,
    recogniser_stages,
)
from pyhmmk.systems.words import with_triphones_of

STAGES = [
    FlatStart(),
    TieTriphones(36, True, 50),
    SpliceFrames(36, 50, reach=2, width=12),
    AdaptiveTraining(36, 50),
    SequenceTraining(
        "mmi", 1, scale=0.01, i_smoothing=0
    ),  # the made-up phones have no rivals at 0.1
]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The folder, the corpus, and the system after each stage."""
    root, rng = tmp_path_factory.mktemp("recogniser"), np.random.default_rng(0)
    (root / "dict").write_text("".join(f"{word} {phones}\n" for word, phones in WORDS.items()))
    for number in range(24):
        record(rng, root / f"corpus/s{number % 2}/{number}.wav", 16000)
    record(rng, root / "corpus/s0/long.wav", 16000, n_words=110)
    record(rng, root / "new/take.wav", 16000, n_words=20)
    corpus, systems = read_speech(root / "corpus", root / "dict"), []
    train_system(corpus, STAGES, root / "model", after_stage=lambda _, x: systems.append(x))
    return root, corpus, systems


def said(path):
    text = path.with_suffix(".txt").read_text().lower().replace("\u2019", "'")
    return re.findall(r"[a-z']+", text)


def heard(system, path):
    recogniser = Recogniser(system)
    loop = recogniser.compile(word_loop(WORDS), word_penalty=-20)
    return recogniser.recognise(path, loop).text.split()


def test_contexts_cross_words_and_look_past_unknown_speech():
    names = names_across_words(["a", "b", "spn", "c", "sil", "a"], "abc")
    assert names == ["sil-a+b", "a-b+c", "spn", "b-c+sil", "sil", "sil-a+sil"]


def test_a_dictionary_gets_just_the_names_that_its_sentences_can_need():
    spellings = ["a", "bc", "cdb"]
    dictionary = {word: [Pronunciation(tuple(word))] for word in spellings}
    needed = {f"sil-{phone}+sil" for phone in "abcd"}
    for sentence in product([*map(list, spellings), ["sil"]], repeat=3):
        needed.update(names_across_words([phone for word in sentence for phone in word], "abcd"))
    names = cross_word_names("abcd", dictionary)
    assert set(names.values()) == needed - {"sil"}
    assert (names["b+c"], names["b-c"], names["a"]) == ("sil-b+c", "b-c+sil", "sil-a+sil")
    assert len(cross_word_names("abcd", None)) == 6 * 4 * 6


@pytest.mark.parametrize("number", range(1, len(STAGES)))
def test_each_stage_leaves_a_system_that_recognises(made, number):
    root, _, systems = made
    assert systems[number].models.n_gaussians == 50
    assert len(systems[number].models.logical) == len(BANDS) * (len(BANDS) + 2) ** 2 + 2
    assert heard(systems[number], root / "new/take.wav") == said(root / "new/take.wav")


def test_with_many_phones_the_trees_give_the_triphones(made, monkeypatch):
    root, corpus, systems = made
    monkeypatch.setattr(rebuilding, "MOST_LISTED_PHONES", 2)
    system = train_system(corpus, STAGES[1:2], start=systems[0])
    assert "k-k+k" not in system.models.logical
    models = with_triphones_of(system, {"kkk": [Pronunciation(("k",) * 3)]})
    for name in ("k-k+k", "sil-k+k", "k+k", "k-k"):
        own, listed = (x.hmms[x.logical[name]] for x in (models, systems[1].models))
        assert own.states == listed.states
    assert heard(system, root / "new/take.wav") == said(root / "new/take.wav")


def test_the_aligner_and_hvite_take_the_folder(made, run):
    root, take = made[0], made[0] / "new/take.wav"
    starts = record(np.random.default_rng(1), root / "other/a.wav", 16000, n_words=20)
    (found,) = align_corpus(root / "other", root / "dict", "out", model=root / "model").alignments
    phones = [phone.start for word in found.tiers[""] for phone in word.phones]
    assert np.median(abs(np.array(phones) - starts)) < 0.02
    with open("words", "w") as file:
        file.write("\n".join([*WORDS, "sil"]))
    run("HBuild", "words", "net")
    files = root / "model/dict", root / "model/hmmlist", take
    run("HVite", "-p", -20, "-w", "net", "-H", root / "model", "-i", "rec", *files)
    assert [label.name for label in next(iter(read_mlf("rec").values()))] == said(take)


def test_adapting_undoes_an_affine_change_of_the_frames(made, rng):
    root = made[0]
    system = System.load(root / "model")
    own = read_speech(root / "corpus/s1", root / "dict", like=system)
    pairs = [(own.frames(each), each.words) for each in own.utterances]
    mixing = (np.eye(12) + 0.05 * rng.normal(size=(12, 12))).astype(np.float32)
    changed = [(frames @ mixing + np.float32(0.2), words) for frames, words in pairs]
    adapter = pickle.loads(pickle.dumps(SpeakerAdapter(system)))
    plain, moved = (adapter.acoustics(each).arranged(each[0][0]) for each in (pairs, changed))
    assert abs(moved - plain).mean() < 0.3 * abs(changed[0][0] - pairs[0][0]).mean()
    assert adapter.acoustics([(pairs[0][0][:80], pairs[0][1][:1])]) is adapter.unadapted
    assert adapter.acoustics([]) is adapter.unadapted
    second = Engine(system.second_pass).scorer.scores(plain)
    assert np.array_equal(adapter.acoustics(pairs).scorer.scores(plain), second)


@pytest.mark.parametrize("last", ["adapting to speakers", "mmi"])
def test_a_stopped_schedule_resumes_with_the_new_front_end(made, tmp_path, monkeypatch, last):
    root, corpus, _ = made
    monkeypatch.setattr(schedule, "SECONDS_BETWEEN_SAVES", 0)

    def stop(stage, *_):
        if stage == last:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_system(corpus, STAGES, tmp_path, progress=stop)
    ran = []
    train_system(corpus, STAGES, tmp_path, after_stage=lambda stage, _: ran.append(stage))
    assert ran == STAGES[4 if last == "mmi" else 3 :]
    whole, resumed = (System.load(x).second_pass for x in (root / "model", tmp_path))
    assert whole.hmms == resumed.hmms
    np.testing.assert_allclose(whole.means, resumed.means, rtol=0, atol=0.01)


def test_a_stage_that_is_turned_down_leaves_no_trace(made):
    _, corpus, systems = made
    stages = [*STAGES[:3], Reestimate()]
    undone = train_system(corpus, stages, after_stage=lambda stage, _: stage != STAGES[2])
    without = train_system(corpus, [*STAGES[:2], Reestimate()])
    assert undone.front_end == systems[1].front_end
    assert np.array_equal(undone.models.means, without.models.means)


def test_threads_and_a_temporary_file_change_nothing(made, monkeypatch):
    _, corpus, systems = made
    monkeypatch.setattr("pyhmmk.corpus.utterances.MOST_HELD_FRAMES", 2000)
    spooled = train_system(corpus, STAGES[:4], n_threads=3)
    assert np.array_equal(spooled.second_pass.means, systems[3].second_pass.means)
    loader, entry = corpus.measured().loader, corpus.utterances[-1].entry
    assert isinstance(loader, Spool)
    sent = pickle.loads(pickle.dumps(loader))
    assert np.array_equal(sent.load(entry).frames, loader.load(entry).frames)


def test_later_stages_keep_or_drop_the_second_pass(made, tmp_path, torch):
    root, _, systems = made
    assert np.array_equal(systems[4].models.means, systems[3].models.means)
    assert not np.array_equal(*(system.second_pass.means for system in systems[3:]))
    corpus = read_speech(root / "corpus", root / "dict", like=systems[3])
    net = TrainNet(NetSettings(n_layers=2, n_units=32, n_passes=8, realignments=0))
    train_system(corpus, [net], tmp_path, start=systems[3])
    system = System.load(tmp_path)
    assert str(system.scorer.input.kind) == "FBANK"
    assert system.second_pass
    own = read_speech(root / "corpus/s1", root / "dict", like=system)
    loader = system.loader({each.entry.path: "" for each in own.utterances})
    by_net = system.scorer.scores(loader.load(own.utterances[0].entry).frames)
    by_gaussians = Engine(system.models).scorer.scores(own.frames(own.utterances[0]))
    phones = state_phones(system.models)
    assert np.mean(phones[by_net.argmax(axis=1)] == phones[by_gaussians.argmax(axis=1)]) > 0.8
    with pytest.warns(InputWarning, match="drops the second pass"):
        train_system(corpus, [Reestimate()], tmp_path, start=system)
    assert not list(tmp_path.glob("*sat*"))
    with pytest.raises(InputError, match="done once"):
        train_system(corpus, [SpliceFrames()], start=systems[2])


@pytest.mark.filterwarnings("ignore:skipped 1 of 12")
def test_the_default_stages_name_a_misfit_and_train_on_little_speech(made, tmp_path):
    root, rng = made[0], np.random.default_rng(2)
    for number in range(12):
        record(rng, tmp_path / f"{number}.wav", 16000)
    (tmp_path / "3.txt").write_text("ouija " * 60)
    corpus = read_speech(tmp_path, root / "dict")
    with pytest.warns(InputWarning, match="do not fit their transcripts: 3$"):
        system = train_system(corpus, recogniser_stages(corpus.n_frames, n_speakers=1))
    assert heard(system, root / "new/take.wav") == said(root / "new/take.wav")
