import numpy as np
import pytest

from pyhmmk.hybrid.settings import PRESETS
from pyhmmk.model import neural_net


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("n_frames", [1, 7, 130])
def test_numpy_gives_pytorchs_posteriors(torch, rng, monkeypatch, preset, n_frames):
    from pyhmmk.hybrid.module import Module

    monkeypatch.setattr(neural_net, "BLOCK_FRAMES", 50)
    settings = PRESETS[preset]._replace(n_units=12, n_layers=4)
    torch.manual_seed(0)
    module = Module(5, 9, settings)
    for parameter in module.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    module(3 * torch.randn(4, 60, 5) + 1)  # gives the batch norms some statistics
    mean, scale = rng.uniform(0.5, 2, (2, 5)).astype(np.float32)
    frames = rng.standard_normal((n_frames, 5), np.float32)
    padded = np.pad((frames - mean) * scale, [(settings.reach,) * 2, (0, 0)], "edge")
    expected = module.eval()(torch.tensor(padded)[None])[0].log_softmax(1).detach()
    got = module.as_net(mean, scale).log_posteriors(frames)
    np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-4)
