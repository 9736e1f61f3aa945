"""One folder, front end and schedule under the aligner, the recogniser and the tools."""

import json
import re
import shutil
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest
from speech_support import WORDS, record

from pyhmmk import (
    HMMClassifier,
    InputError,
    Recogniser,
    System,
    align_corpus,
    read_speech,
    train_system,
)
from pyhmmk.graph.ngram_networks import word_loop
from pyhmmk.hybrid.settings import NetSettings
from pyhmmk.io import read_features, read_mlf
from pyhmmk.systems import schedule
from pyhmmk.systems.stages import (
    FlatStart,
    Reestimate,
    SequenceTraining,
    SplitMixtures,
    TieTriphones,
    TrainNet,
)

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.filterwarnings("ignore::pyhmmk.errors.InputWarning")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("systems"), np.random.default_rng(0)
    (root / "dict").write_text("".join(f"{word} {phones}\n" for word, phones in WORDS.items()))
    for number in range(24):
        record(rng, root / f"corpus/s{number % 2}/{number}.wav", 16000)
    record(rng, root / "corpus/s0/long.wav", 16000, n_words=110)
    record(rng, root / "new/take.wav", 22050, n_words=12)
    return root, align_corpus(root / "corpus", root / "dict", root / "out")


def said(path):
    return re.findall(
        r"[a-z']+", path.with_suffix(".txt").read_text().lower().replace("\u2019", "'")
    )


def test_the_recogniser_gets_the_aligners_boundaries(made):
    root, result = made
    alignments = [each for each in result.alignments if each.name.startswith("s1/")]
    recogniser = Recogniser.load(root / "out/model").for_speaker(x.audio for x in alignments)
    loop = recogniser.compile(word_loop(WORDS), word_penalty=-20)
    for alignment in alignments:
        words = recogniser.recognise(alignment.audio, loop).words
        assert [word.name for word in words] == said(Path(alignment.audio))
        text = Path(alignment.audio).with_suffix(".txt").read_text()
        starts = [word.interval.start for word in alignment.tiers[""]]
        for found in (words, recogniser.align(alignment.audio, text).words):
            # The aligner's lie between frames, at their posterior means.
            np.testing.assert_allclose([w.start / 100 + 0.0025 for w in found], starts, atol=0.01)


def test_a_config_cannot_replace_the_models_own_front_end(made, run):
    root, _ = made
    Path("cfg").write_text("TARGETKIND = MFCC_0_D_A\nTARGETRATE = 100000\n")
    take, models = root / "new/take.wav", root / "out/model/hmmdefs"
    recogniser = Recogniser.load(models, root / "dict", config="cfg")
    (found,) = recogniser.recognise_files([take], word_loop(WORDS), word_penalty=-20)
    assert found.text.split() == said(take)
    run("HCopy", "-C", "cfg", take, "take.mfc")
    with pytest.raises(InputError, match="own front end"):
        recogniser.align("take.mfc", said(take))
    with pytest.raises(InputError, match="own front end"):
        recogniser.align(read_features("take.mfc")[0], said(take))


def test_the_tools_take_the_folder_and_pass_its_front_end_on(made, run):
    root, _ = made
    model, take = root / "out/model", root / "new/take.wav"
    Path("dict").write_text((model / "dict").read_text() + "PAUSE [] sil\n")
    Path("words").write_text("\n".join([*WORDS, "PAUSE"]))
    run("HBuild", "words", "net")
    Path("take.lab").write_text("\n".join(["PAUSE", *said(take), "PAUSE"]))
    run("HLEd", "-d", "dict", "-l", "phones", self_written("EX"), "take.lab")
    run(
        "HERest",
        "-m",
        0,
        "-u",
        "t",
        "-H",
        model,
        "-M",
        "new",
        "-L",
        "phones",
        model / "hmmlist",
        take,
    )
    run("features", take, "--like", "new", "-o", "made")
    for data in (take, "made/features/take.htk"):
        run("HVite", "-p", -20, "-w", "net", "-H", "new", "-i", "rec", "dict", "new/hmmlist", data)
        assert [label.name for label in next(iter(read_mlf("rec").values()))] == said(take)
    assert System.load("new").front_end == System.load(model).front_end
    run("features", take, "-o", "other")
    words = ["-w", "net", "-H", "new", "dict", "new/hmmlist", "other/features/take.htk"]
    assert "another front end" in run("HVite", *words, status=1).err
    assert run("predict", "new", take).out.count("\t") == 2


def self_written(script):
    Path("script").write_text(script)
    return "script"


def test_a_stopped_schedule_resumes_to_the_same_models(made, tmp_path, monkeypatch):
    monkeypatch.setattr(schedule, "SECONDS_BETWEEN_SAVES", 0)
    corpus = read_speech(made[0] / "corpus", made[0] / "dict")
    stages = [FlatStart(), TieTriphones(30), SplitMixtures(2), SequenceTraining(n_iterations=1)]
    train_system(corpus, stages, tmp_path / "whole", n_threads=1)

    def stop(stage, *_):
        if stage == "2 Gaussians":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_system(corpus, stages, tmp_path / "resumed", progress=stop)
    seen = []
    train_system(corpus, stages, tmp_path / "resumed", progress=lambda *step: seen.append(step[0]))
    assert set(seen) == {"2 Gaussians", "mmi"}
    whole, resumed = (System.load(tmp_path / name) for name in ("whole", "resumed"))
    assert (whole.trees, whole.models.hmms) == (resumed.trees, resumed.models.hmms)
    np.testing.assert_allclose(whole.models.means, resumed.models.means, rtol=0, atol=1e-4)
    assert not (tmp_path / "resumed" / schedule.WORK_FOLDER).exists()


def test_a_corpus_too_large_to_hold_gives_the_same_models(made, monkeypatch):
    corpus = read_speech(made[0] / "corpus", made[0] / "dict")
    stages = [FlatStart(), SequenceTraining(n_iterations=1)]
    held = train_system(corpus, stages).models
    monkeypatch.setattr("pyhmmk.corpus.utterances.MOST_HELD_FRAMES", 0)
    assert np.array_equal(train_system(corpus, stages).models.means, held.means)


def test_a_net_is_added_to_a_saved_system_and_goes_when_it_is_replaced(made, tmp_path, torch):
    root, _ = made
    start = System.load(root / "out")
    corpus = read_speech(root / "corpus", root / "dict", like=start)
    net = TrainNet(NetSettings(n_layers=2, n_units=32, n_passes=24, realignments=0))
    train_system(corpus, [Reestimate(), net], tmp_path, start=start)
    recogniser, take = Recogniser.load(tmp_path), root / "new/take.wav"
    assert recogniser.system.scorer
    loop = recogniser.compile(word_loop(WORDS), word_penalty=-10)
    assert recogniser.recognise(take, loop).text.split() == said(take)
    start.save(tmp_path)
    assert not (tmp_path / "scorer.safetensors").exists()


def test_the_documented_example(made, tmp_path, monkeypatch, capsys):
    page = (ROOT / "docs/systems.md").read_text()
    example = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    assert len(example.splitlines()) <= 20
    monkeypatch.chdir(tmp_path)
    shutil.copytree(made[0] / "corpus", "corpus")
    shutil.copy(made[0] / "dict", "english.dict")
    shutil.copy(made[0] / "new/take.wav", "new.wav")
    exec(example, {})
    assert capsys.readouterr().out.split() == said(made[0] / "new/take.wav")
    assert System.load("model").trees


def test_hmmdefs_decides_even_far_from_zero(run, rng):
    y = np.repeat([0, 1], 20)
    X = [rng.normal([101325 + label, 0], 1, (30, 2)) for label in y]
    trained = HMMClassifier(2, 1).fit(X, y)
    trained.save("model")
    loaded = HMMClassifier.load("model").predict_proba(X)
    np.testing.assert_allclose(loaded, trained.predict_proba(X), rtol=1e-6)
    assert HMMClassifier.load("model/hmmdefs.ml").score(X, y) > 0.95
    swapped = Path("model/hmmdefs").read_text().replace('"0"', '"x"').replace('"1"', '"0"')
    Path("model/hmmdefs").write_text(swapped.replace('"x"', '"1"'))
    assert HMMClassifier.load("model").score(X, y) < 0.05


def test_a_released_folder_is_replaced_whole(tmp_path):
    shutil.copytree(ROOT / "tests/samples/stored/classifier", tmp_path, dirs_exist_ok=True)
    (tmp_path / "notes").write_text("mine")
    System.load(ROOT / "tests/samples/stored/aligner").save(tmp_path)
    files = json.loads((tmp_path / "pyhmmk-model.json").read_text())["files"]
    assert {path.name for path in tmp_path.iterdir()} == {"notes", *files}
    assert "classifier.json" not in files


def test_every_path_that_the_docs_show_imports():
    text = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    paths = set(re.findall(r"pyhmmk(?:\.[a-z_]+)+", text))
    for module, names in re.findall(r"from (pyhmmk[\w.]*) import ([\w, ]+)", text):
        paths |= {f"{module}.{name}" for name in names.split(", ")}
    assert len(paths) > 40
    for path in paths:
        resolve_name(path)


def test_a_folder_with_no_transcripts_is_refused_as_that(tmp_path):
    (tmp_path / "dict").write_text("one w a n\n")
    (tmp_path / "a.wav").touch()
    with pytest.raises(InputError, match=r"no recording with a transcript:\n  a.wav has no trans"):
        read_speech(tmp_path, tmp_path / "dict")
