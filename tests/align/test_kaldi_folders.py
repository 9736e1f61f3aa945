import numpy as np
import pytest
import soundfile
from speech_support import WORDS, record

from pyhmmk import align_corpus
from pyhmmk.corpus.speech.folders import find_items
from pyhmmk.corpus.speech.lexicon import Lexicon
from pyhmmk.formats.praat.textgrid import read_textgrid
from pyhmmk.model.dictionary import Pronunciation

LEXICON = Lexicon({word: [Pronunciation(("a",))] for word in ["one", "two"]})


@pytest.fixture
def found(tmp_path):
    """Write data/train, two folders below the recordings, and read it."""
    (data := tmp_path / "data/train").mkdir(parents=True)
    for name in ("a.wav", "my b.flac", "c.sph", "stereo.sph"):
        samples = np.zeros((80, 1 + (name == "stereo.sph")))
        soundfile.write(tmp_path / name, samples, 8000, format="NIST" if "sph" in name else None)

    def found(scp, text="u one", **others):
        for name, lines in {"wav.scp": scp, "text": text, **others}.items():
            (data / name).write_text(lines, encoding="utf-8")
        items, failures = find_items(data, LEXICON)
        return {item.name: item for item in items}, dict(failures)

    return found


def summary(item):
    return [(" ".join(x.text for x in words), *rest[:3]) for words, *rest in item.passages]


def test_every_id_is_an_item_or_a_failure(found, tmp_path):
    items, failures = found(
        "\ufeffu a.wav\r\nv\tmy b.flac \r\n\r\nmute a.wav\nblank a.wav\ntwice a.wav\nnobody a.wav",
        "v two\nu <s> One <unk> [noise] two </s>\n"
        "lost one\nblank\ntwice one\ntwice two\nnobody one",
        utt2spk="u ann\nv bob\nlost x\nblank x\ntwice x",
    )
    assert [item[:3] for item in items.values()] == [
        ("u", str(tmp_path / "a.wav"), "ann"),
        ("v", str(tmp_path / "my b.flac"), "bob"),
    ]
    said = [("One", "one"), ("<unk>", None), ("[noise]", None), ("two", "two")]
    assert items["u"].passages[0].tokens == said
    causes = {
        "blank": "line 4: the transcript is empty",
        "lost": "wav.scp has no line",
        "mute": "text has no line",
        "nobody": "utt2spk has no line",
        "twice": "line 5: twice comes again",
    }
    assert list(failures) == list(causes)
    assert all(causes[name] in cause for name, cause in failures.items())


@pytest.mark.parametrize(
    "value, name",
    [
        ("flac -c -d -s 'my b.flac' |", "my b.flac"),
        ('/usr/bin/flac -cds "my b.flac"|', "my b.flac"),
        ('"my b.flac"', "my b.flac"),
        ("sph2pipe -f wav stereo.sph |", "stereo.sph"),
        ("../tools/sph2pipe -f wav -p -c 1 c.sph |", "c.sph"),
    ],
)
def test_a_command_that_only_decodes_stands_for_its_file(found, tmp_path, value, name):
    assert found(f"u {value}")[0]["u"].audio == str(tmp_path / name)


@pytest.mark.parametrize(
    "value, cause",
    [
        ("touch ran |", "never run"),
        ("| touch ran", "never run"),
        ("flac -cds a.wav; touch ran |", "never run"),
        ("flac -cds a.wav | sox - -t wav - speed 0.9 |", "never run"),
        ("flac -cds --skip=100 a.wav |", "never run"),
        ("flac -cds 'a.wav |", "never run"),
        ("sph2pipe -f wav -t 1:2 c.sph |", "never run"),
        ("sph2pipe -f wav -c 1 stereo.sph |", "picks a channel"),
        ("wav.ark:12", "in an archive"),
        ("-", "not found"),
        ("", "not found"),
    ],
)
def test_anything_else_is_a_failure(found, tmp_path, monkeypatch, value, cause):
    monkeypatch.chdir(tmp_path)
    items, failures = found(f"u {value}")
    assert not items
    assert cause in failures["u"]
    assert "wav.scp, line 1" in failures["u"]
    assert not (tmp_path / "ran").exists()


def test_the_working_folder_comes_first(found, tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    (tmp_path / "here/a.wav").touch()
    monkeypatch.chdir(tmp_path / "here")
    assert found("u a.wav")[0]["u"].audio == "a.wav"


def test_ids_cannot_lead_out_of_the_output_folder(found):
    bad = ["..", "../up", "/root", "s/../../up"]
    items, failures = found(
        *("\n".join(f"{x} {y}" for x in [*bad, "s/u"]) for y in ("a.wav", "one"))
    )
    assert (list(items), list(failures)) == (["s/u"], bad)


def test_segments_are_passages_of_their_recordings(found):
    items, failures = found(
        "solo a.wav\nduo c.sph\nunknown a.wav\nidle a.wav",
        "a one\nb two\nc one\nd two\ne one\nf two\ng one\nh one\ni",
        segments="b solo 2.5 -1\na solo 0.5 2.5\nc duo 0 2 0\nd duo 1 3\ne unknown 0 1\n"
        "f unknown 1 2\ng solo 9 8\nh solo x\ni solo 0 0.5",
        utt2spk="a ann\nb ann\nc words\nd notes\ne e\nf f\ng ann\nh ann\ni bob",
    )
    assert summary(items["solo"]) == [("one", 0.5, 2.5, ""), ("two", 2.5, None, "")]
    assert summary(items["duo"]) == [("one", 0, 2, "words"), ("two", 1, 3, "notes")]
    assert summary(items["unknown"]) == [("one", 0, 1, ""), ("two", 1, 2, "")]
    assert [item.speaker for item in items.values()] == ["duo", "ann", "unknown"]
    assert list(failures) == ["g", "h", "idle"]
    assert "line 7: it ends at 8 s" in failures["g"]


def test_the_folder_above_names_the_data_folders(found, tmp_path):
    found("u a.wav")
    cause = "a Kaldi data folder; name it as the corpus"
    assert find_items(tmp_path / "data", LEXICON) == ([], [("train", cause)])


@pytest.mark.filterwarnings("ignore::pyhmmk.errors.InputWarning")
def test_the_aligner_gives_what_it_gives_for_a_plain_folder(tmp_path, rng):
    (tmp_path / "dict").write_text("".join(f"{word} {phones}\n" for word, phones in WORDS.items()))
    names = [f"u{number}" for number in range(10)]
    for name in names:
        record(rng, tmp_path / f"plain/{name}.wav", 11025)
    (data := tmp_path / "data").mkdir()
    (data / "wav.scp").write_text("".join(f"{name} plain/{name}.wav\n" for name in names))
    texts = (next(tmp_path.glob(f"plain/{name}.[tl]*")).read_text() for name in names)
    (data / "text").write_text("".join(map("{} {}\n".format, names, texts)))
    for corpus in ("plain", "data"):
        align_corpus(tmp_path / corpus, tmp_path / "dict", tmp_path / f"{corpus}-out")
    for name in names:
        plain, kaldi = (tmp_path / f"{x}-out/{name}.TextGrid" for x in ("plain", "data"))
        assert read_textgrid(plain) == read_textgrid(kaldi)
