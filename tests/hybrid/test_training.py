import pytest
from engine_support import random_frames, random_models

from pyhmmk import InputWarning
from pyhmmk.corpus.corpus import Corpus
from pyhmmk.decode.forced import transcribed
from pyhmmk.formats.labels import Label
from pyhmmk.hybrid.settings import NetSettings
from pyhmmk.model.neural_net import NetInput


def test_realignment_survives_timed_labels_that_outnumber_their_frames(torch, rng, tmp_path):
    from pyhmmk.hybrid.training import NetTraining

    models = random_models(rng, sizes=dict.fromkeys("ab", (1, 1)))
    corpus = Corpus.from_arrays([random_frames(rng, models, n) for n in (2, 30)])
    labels = [Label(name, 100_000 * start) for name, start in zip("aba", (0, 1, 29), strict=True)]
    data = transcribed(models, corpus, [labels, labels])
    settings = NetSettings(n_layers=1, n_units=4, n_passes=2)
    net_input, output = NetInput(models.kind, 3, {}), str(tmp_path / "net")
    training = NetTraining(
        models, data, None, net_input, settings, None, output, torch.device("cpu")
    )
    with pytest.warns(InputWarning, match="too few frames"):
        first, _ = training.passes(lambda *_: None)
    assert first.realigned is not None
    assert training.alignments[0][0].tolist() == [0, 1]
