"""Streams against whole files."""

import pickle
import re
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import soundfile
from speech_support import WORDS, record

from pyhmmk import InputError, Recogniser, System, align_corpus, estimate_ngram, write_arpa
from pyhmmk.corpus.live import LiveFeatures
from pyhmmk.corpus.preparation import Preparation
from pyhmmk.corpus.recordings import Recordings
from pyhmmk.features.loader import FeatureLoader
from pyhmmk.features.mixing import Mixer
from pyhmmk.features.online import reach_of
from pyhmmk.features.transforms import Whitening
from pyhmmk.features.views import View
from pyhmmk.formats.config import Config
from pyhmmk.formats.script import ScriptEntry
from pyhmmk.graph.ngram_networks import word_loop
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.neural_net import Hybrid, Layer, NetInput, NeuralNet
from pyhmmk.model.transforms import InputTransform, Linear

pytestmark = pytest.mark.filterwarnings("ignore::pyhmmk.errors.InputWarning")
FRAMES = Config().overridden(TARGETRATE=100000, ADDDITHER=30)


def take(rng, path, rate=16000, n_words=8):
    """Its samples and its words."""
    record(rng, path, rate, n_words)
    text = path.with_suffix(".txt").read_text().lower().replace("\u2019", "'")
    return soundfile.read(path, dtype="int16")[0], re.findall(r"[a-z']+", text)


def pieces(rng, samples):
    """Of sizes from nothing to a second, in one of the forms that a stream takes."""
    data = [samples, samples / 32768, samples.tobytes(), np.c_[samples, samples]][rng.integers(4)]
    ends = np.cumsum((10 ** rng.uniform(-0.5, rng.uniform(2.5, 4.5), len(data))).astype(int))
    return [data[a:b] for a, b in pairwise([0, *ends[ends < len(data)], len(data)])]


def heard(stream, audio):
    return [utterance for piece in audio for utterance in stream.feed(piece)] + stream.finish()


def words_of(utterances):
    return [word.text for utterance in utterances for word in utterance.words]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("stream"), np.random.default_rng(0)
    (root / "dict").write_text("".join(f"{word} {phones}\n" for word, phones in WORDS.items()))
    for number in range(24):
        record(rng, root / f"corpus/s{number % 2}/{number}.wav", 16000)
    align_corpus(root / "corpus", root / "dict", root / "out")
    sentences = rng.choice(list(WORDS), (40, 5)).tolist()
    write_arpa(root / "trigram.arpa", estimate_ngram(sentences, order=3))
    return root


@pytest.fixture(scope="module", params=["loop", "trigram"])
def listening(request, folder):
    """Starts a stream."""
    recogniser = Recogniser.load(folder / "out/model")
    language = word_loop(WORDS) if request.param == "loop" else folder / "trigram.arpa"
    network = recogniser.compile(language, word_penalty=-20)
    return lambda *rate, **settings: recogniser.stream(network, *rate, **settings)


def mixing(kind, width, is_before_deltas):
    matrix = np.random.default_rng(0).normal(size=(width - 2, width))
    return InputTransform(Linear(matrix, (width,)), ParameterKind.parse(kind), is_before_deltas)


@pytest.mark.parametrize(
    ("settings", "transform"),
    [
        ({"TARGETKIND": "MFCC_0_D_A_Z", "SOURCEKIND": "WAVEFORM"}, mixing("MFCC_0_D_A", 39, False)),
        ({"TARGETKIND": "MFCC_E_D_Z"}, mixing("MFCC_E", 13, True)),
        ({"TARGETKIND": "PLP_E_N_D_A_T", "DELTAWINDOW": 5, "ZMEANSOURCE": "T"}, None),
        ({"TARGETKIND": "LPCEPSTRA_E_D", "V1COMPAT": "T"}, None),
        ({"TARGETKIND": "FBANK", "WINDOWSIZE": 60000}, None),
    ],
)
@pytest.mark.parametrize("rate", [8000, 11025])
def test_a_configs_features_are_those_of_the_file(rng, tmp_path, settings, transform, rate):
    samples, _ = take(rng, path := tmp_path / "take.wav", rate, 3)
    config = FRAMES.overridden(**settings)
    wanted = FeatureLoader(config, transform).load(ScriptEntry(str(path), str(path))).frames
    live = LiveFeatures(None, config, transform, rate, path)
    found = [frames for piece in pieces(rng, samples) for frames in live.frames(piece)]
    found = np.concatenate([*found, *live.frames(b"", is_last=True)])
    np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-3)


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
@pytest.mark.parametrize("is_spliced", [False, True])
def test_a_stored_front_ends_features_are_those_of_the_file(rng, tmp_path, rate, is_spliced):
    samples, _ = take(rng, path := tmp_path / "take.wav", rate, 3)
    front_end = Preparation.for_speech(3800)
    if is_spliced:
        lda = Whitening(np.zeros(9 * 13), rng.normal(size=(9 * 13, 20)))
        front_end = front_end._replace(deltas=0, view=View(13, stack=range(-4, 5), projection=lda))
    wanted = Recordings(front_end).load(ScriptEntry(str(path), str(path))).frames
    live = LiveFeatures(front_end, Config(), None, rate, path)
    found = [frames for piece in pieces(rng, samples) for frames in live.frames(piece)]
    found = np.concatenate([*found, *live.frames(b"", is_last=True)])
    np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-3)


def with_net(system, rng, variables):
    """A random net, whose every score depends on the six frames on each side."""
    kind, width = (ParameterKind.parse("FBANK_Z"), 20) if variables else (system.models.kind, 39)
    shapes = (5, width, 16), (5, 16, n_states := system.models.n_states)
    weights = (rng.normal(size=shape).astype(np.float32) / 2 for shape in shapes)
    layers = tuple(Layer(x, x[0, 0], n) for n, x in enumerate(weights, 1))
    net = NeuralNet(np.zeros(width, np.float32), np.ones(width, np.float32), layers, "relu", False)
    classes = np.zeros(n_states, np.float32), np.arange(n_states)
    return system._replace(scorer=Hybrid(net, NetInput(kind, width, variables), *classes))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["folder", "trigram", "config", "net", "filterbank net"])
def test_a_fixed_normalisation_gives_the_words_of_the_file(folder, tmp_path, kind, seed):
    rng, system = np.random.default_rng(seed), System.load(folder / "out/model")
    if kind == "config":
        config = system.front_end.config.over(system.config).overridden(TARGETKIND="MFCC_0_D_A")
        system = system._replace(front_end=None, config=config.overridden(CEPSCALE=0.05))
    if "net" in kind:
        variables = {"TARGETKIND": "FBANK_Z", "TARGETRATE": "100000"} if " " in kind else {}
        system = with_net(system, rng, variables)
    recogniser, rate = Recogniser(system), (16000, 22050)[seed % 2]
    network = recogniser.compile(folder / "trigram.arpa" if kind == "trigram" else word_loop(WORDS))
    samples, _ = take(rng, path := tmp_path / "take.wav", rate)
    stream = recogniser.stream(network, rate, normalisation=path, pause=None)
    (found,) = heard(stream, pieces(rng, samples))
    shift = 0.01 if kind in ("folder", "trigram", "net") else rate // 100 / rate
    wanted = recogniser.recognise(path, network).words
    assert found.is_complete and wanted
    assert [(x.text, round(x.start / shift), round(x.end / shift)) for x in found.words] == [
        (x.output, x.start, x.end) for x in wanted
    ]


def background(rng, seconds):
    return rng.normal(0, 328, int(16000 * seconds)).astype(np.int16)


@pytest.mark.parametrize("seed", range(3))
def test_pauses_end_utterances_whatever_the_pieces(listening, tmp_path, seed):
    rng, parts, said, starts = np.random.default_rng(seed), [np.zeros(8000, np.int16)], [], []
    for seconds, n_words in ((20, 8), (1.5, 1), (45, 5)):
        parts.append(background(rng, seconds))
        starts.append(sum(map(len, parts)) / 16000 + 0.3)
        samples, words = take(rng, tmp_path / "take.wav", n_words=n_words)
        parts.append(samples)
        said.append(" ".join(words))
    samples = np.concatenate([*parts, background(rng, 1.5)]) // 4
    samples[48000:48100] *= 20  # a click, which must not pass for the speaker's first sound
    stream = listening()
    found = stream.feed(samples)
    assert [utterance.text for utterance in found] == said and not stream.finish()
    np.testing.assert_allclose([x.words[0].start for x in found], starts, rtol=0, atol=0.04)
    assert found[0].start > starts[0] - 1
    assert heard(listening(), pieces(rng, samples)) == found


def test_speech_with_no_pause_is_cut_between_words(listening, rng, tmp_path):
    samples, said = take(rng, tmp_path / "take.wav", n_words=60)
    found = heard(listening(pause=None, longest=3), [samples])
    assert words_of(found) == said
    assert max(x.end - x.start for x in found) <= 3 and not all(x.is_complete for x in found)


def test_partial_results_grow_and_change_nothing(listening, rng, tmp_path):
    samples, said = take(rng, path := tmp_path / "take.wav")
    stream, counts = listening(normalisation=path), []
    for piece in np.array_split(samples, 40):
        assert not stream.feed(piece)
        counts.append(len(stream.partial().words))
    assert counts[0] == 0 and 2 <= counts[20] <= 6 and counts[-1] >= 7
    assert words_of(found := stream.finish()) == said
    assert found == heard(listening(normalisation=path), [samples])


def test_a_normalisation_carries_over_to_a_single_word(listening, rng, tmp_path):
    heard(first := listening(), [take(rng, tmp_path / "take.wav", n_words=20)[0]])
    kept = pickle.loads(pickle.dumps(first.normalisation))
    samples, said = take(rng, tmp_path / "take.wav", n_words=1)
    for adapts in (False, True):
        stream = listening(normalisation=kept, keeps_adapting=adapts)
        assert words_of(heard(stream, [samples])) == said
        assert (stream.normalisation is kept) != adapts


def test_no_sound_gives_no_utterance(listening, rng):
    for audio in ([], [b"\0"], [np.zeros(50000)], [background(rng, 5)]):
        assert heard(listening(), audio) == []


@pytest.mark.parametrize(
    ("settings", "piece", "message"),
    [
        ({}, np.full(9, 3000.0), "floats go from -1 to 1"),
        ({}, [np.nan], "out of range"),
        ({}, np.zeros((1, 800)), r"shape \(1, 800\)"),
        ({}, np.zeros(9, np.uint8), "not uint8"),
        ({}, "take.wav", "must be bytes"),
        ({"rate_hz": 16}, b"", "not a sample rate"),
        ({"pause": -1}, b"", "pause must be"),
        ({}, b"", "is finished"),
    ],
)
def test_bad_input_is_named(listening, settings, piece, message):
    with pytest.raises(InputError, match=message):
        heard(stream := listening(**settings), [piece])
        stream.feed(b"")


def test_a_front_end_that_needs_the_whole_file_is_refused():
    with pytest.raises(InputError, match="cannot stream"):
        reach_of(lambda frames: frames - frames.mean(axis=0), 3)
    with pytest.raises(InputError, match="needs the config"):
        LiveFeatures(None, Config().overridden(TARGETKIND="MFCC_0"), None, 16000)


def test_the_guides_example(folder, rng, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(folder / "out/model", "model")
    shutil.copy(folder / "trigram.arpa", ".")
    _, said = take(rng, Path("talk.wav"), 44100, 12)
    page = (Path(__file__).parents[2] / "docs/streaming.md").read_text()
    exec(re.search(r"(?s)```python\n(.*?)```", page)[1], {})
    assert capsys.readouterr().out.splitlines()[-1].endswith(" ".join(said))


def test_channels_of_opposite_polarity_do_not_cancel(listening, rng, tmp_path):
    samples, _ = take(rng, tmp_path / "x.wav")
    wanted = heard(listening(), [samples])
    assert words_of(wanted)
    assert heard(listening(), np.array_split(np.c_[samples, -samples], 997)) == wanted


@pytest.mark.parametrize("sign", [1, -1])
def test_the_mix_never_turns_over_and_ignores_the_pieces(rng, sign):
    wave = rng.integers(-9000, 9000, 8001).astype(np.float32)
    gains = np.repeat([[1.25, 0.75], [0.75, 1.25]], [1000, 7001], axis=0)  # the louder one changes
    channels = (wave[:, None] * gains * [1, sign]).astype(np.float32)
    for n_pieces in (1, 7, 9000):
        mixer = Mixer(8000)
        parts = [mixer(piece, False) for piece in np.array_split(channels, n_pieces)]
        np.testing.assert_array_equal(np.concatenate([*parts, mixer(wave[:0, None], True)]), wave)
