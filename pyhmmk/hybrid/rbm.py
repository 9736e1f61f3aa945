"""Pre-training: a stack of restricted Boltzmann machines, each by contrastive divergence."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.hybrid.checkpoints import Checkpoint
from pyhmmk.hybrid.descent import Descent, InputScaling, Watcher
from pyhmmk.hybrid.module import as_array
from pyhmmk.hybrid.settings import NetSettings
from pyhmmk.model.neural_net import Layer, NeuralNet

GAUSSIAN_RATE_FACTOR = 0.4  # unbounded visible units diverge at the binary ones' rate


class Rbm(nn.Module):
    """Binary hidden units. The visible ones are binary, or Gaussian with unit variance."""

    def __init__(self, n_visible: int, n_hidden: int, is_gaussian: bool) -> None:
        super().__init__()
        self.is_gaussian = is_gaussian
        self.weight = nn.Parameter(0.05 * torch.randn(n_visible, n_hidden))
        self.visible_bias = nn.Parameter(torch.zeros(n_visible))
        self.hidden_bias = nn.Parameter(torch.zeros(n_hidden))

    def free_energy(self, visible: Tensor) -> Tensor:
        """Minus the log of the sum, over all hidden states, of exp(-energy)."""
        bias = self.visible_bias
        alone = 0.5 * (visible - bias).square().sum(-1) if self.is_gaussian else -visible @ bias
        return alone - nn.functional.softplus(visible @ self.weight + self.hidden_bias).sum(-1)

    @torch.no_grad()
    def hidden_means(self, visible: Tensor) -> Tensor:
        return torch.sigmoid(visible @ self.weight + self.hidden_bias)

    @torch.no_grad()
    def visible_means(self, hidden: Tensor) -> Tensor:
        values = hidden @ self.weight.T + self.visible_bias
        return values if self.is_gaussian else torch.sigmoid(values)

    def reconstruction(self, visible: Tensor) -> Tensor:
        """One step of Gibbs sampling, which ends on the visible units' means."""
        means = self.hidden_means(visible)
        return self.visible_means((torch.rand_like(means) < means).to(means.dtype))

    def free_energy_gap(self, data: Tensor, fantasies: Tensor) -> Tensor:
        """With fantasies drawn from the model, its gradient is that of -log P(data)."""
        return self.free_energy(data).mean() - self.free_energy(fantasies).mean()


class RbmPass(NamedTuple):
    layer: int
    number: int
    error: float  # of the reconstructions: the mean square, by visible unit


class Pretraining:
    """`settings.n_passes` holds for each layer."""

    def __init__(
        self, corpus: Corpus, settings: NetSettings, output: str, device: torch.device
    ) -> None:
        self.settings, self.width = settings, corpus.width
        torch.manual_seed(settings.seed)
        n_units, n_inputs = settings.n_units, (2 * settings.context + 1) * corpus.width
        self.rbms = [Rbm(n_inputs, n_units, is_gaussian=True)]
        self.rbms += [Rbm(n_units, n_units, is_gaussian=False) for _ in settings.shapes[1:]]
        normaliser = InputScaling.of(corpus)
        self.descent = Descent(nn.ModuleList(self.rbms).to(device), corpus, normaliser, settings)
        self.checkpoint = Checkpoint(output, ("pretrain", settings), [corpus.lengths, *normaliser])
        self.n_pools_done = 0
        if saved := self.checkpoint.load():
            self.n_pools_done = saved[0]["n_pools_done"]
            self.descent.restore(saved[1])

    def passes(self, watch: Watcher) -> Iterator[RbmPass]:
        descent, n_passes, errors = self.descent, self.settings.n_passes, []
        for number in range(self.n_pools_done, len(self.rbms) * n_passes * descent.n_pools):
            layer, n_passes_done = divmod(number // descent.n_pools, n_passes)
            rbm = self.rbms[layer]
            rate = self.settings.rate * (GAUSSIAN_RATE_FACTOR if rbm.is_gaussian else 1)
            for frames, _, _ in descent.batches(descent.pool(number), number, watch):
                data = frames.flatten(1)
                for below in self.rbms[:layer]:
                    data = below.hidden_means(data)
                fantasies = rbm.reconstruction(data)
                descent.step(rbm.free_energy_gap(data, fantasies), rate)
                errors.append(float((data - fantasies).square().mean()))
            descent.check_finite()
            if self.checkpoint.is_due:
                self.checkpoint.save({"n_pools_done": number + 1}, descent.state())
            if (number + 1) % descent.n_pools == 0:
                yield RbmPass(layer + 1, n_passes_done + 1, sum(errors) / len(errors))
                errors.clear()

    def stack(self) -> NeuralNet:
        layers = [Layer(as_array(rbm.weight)[None], as_array(rbm.hidden_bias)) for rbm in self.rbms]
        taps = layers[0].weight.reshape(-1, self.width, self.settings.n_units)
        layers[0] = layers[0]._replace(weight=taps)
        return NeuralNet(*self.descent.normaliser, tuple(layers), "sigmoid", skips=False)
