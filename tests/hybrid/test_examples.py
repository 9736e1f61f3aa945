import numpy as np
from engine_support import blank_models

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.features.loader import FeatureLoader, StoredFrames
from pyhmmk.formats.config import Config
from pyhmmk.formats.script import ScriptEntry
from pyhmmk.hybrid import examples
from pyhmmk.hybrid.settings import PRESETS
from pyhmmk.hybrid.targets import log_priors, state_classes
from pyhmmk.model.kinds import ParameterKind


def test_a_pass_over_several_pools_gives_each_frame_once_with_its_own_target(monkeypatch, rng):
    monkeypatch.setattr(examples, "POOL_FRAMES", 40_000)
    numbers = np.split(np.arange(100_000, dtype=np.int32), np.arange(700, 100_000, 700))
    corpus, seen = Corpus.from_arrays([own[:, None] for own in numbers]), []
    assert examples.n_pools(corpus) > 1
    for number in range(examples.n_pools(corpus)):
        pool = examples.Pool(corpus, 0, 0, number)
        targets = pool.joined(numbers)
        for frames, rows in pool.batches(PRESETS["dahl"], 0, 1):
            assert (frames[:, 5, 0] == targets[rows[:, 0]]).all()
            seen += targets[rows[:, 0]].tolist()
    assert sorted(seen) == list(range(100_000)) != seen


def test_warping_moves_a_tone_as_playing_it_faster_does():
    settings = {"TARGETKIND": "FBANK", "TARGETRATE": 100_000, "NUMCHANS": 40}
    loader = FeatureLoader(Config().overridden(**settings))

    def spectrum(hz):
        tone = 3000 * np.sin(2 * np.pi * hz / 16000 * np.arange(2000, dtype=np.float32))
        source = StoredFrames(tone[:, None], 625, ParameterKind("WAVEFORM"), "WAV")
        return loader.converted(source, ScriptEntry("tone", "tone")).frames

    for hz, speed in [(1500, 1.12), (3000, 0.88), (5000, 1.12)]:
        warped = examples.warped(spectrum(hz)[None], np.array([speed]), ParameterKind("FBANK"))
        assert warped[0, 0].argmax() == spectrum(hz * speed)[0].argmax() != spectrum(hz)[0].argmax()


def test_monophone_targets_join_the_states_of_a_phones_contexts():
    models = blank_models("diag", dict.fromkeys(["x-a+y", "b", "y-a+x"], (2, 1)), [2])
    assert state_classes(models, "monophones").tolist() == [0, 1, 2, 3, 0, 1]


def test_priors_are_shares_of_frames_and_do_not_favour_an_unseen_class():
    priors = np.exp(log_priors([np.array([0, 0, 1]), np.array([3])], np.array([0, 1, 2, 0])))
    np.testing.assert_allclose(priors, [0.75, 0.25, 0.75], rtol=1e-6)
