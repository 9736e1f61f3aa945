"""`NeuralNet` in PyTorch, for training."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from pyhmmk.hybrid.settings import NetSettings
from pyhmmk.model.arrays import Floats
from pyhmmk.model.neural_net import Convolution, Layer, NeuralNet


class HiddenLayer(nn.Module):
    def __init__(self, n_inputs: int, n_taps: int, dilation: int, settings: NetSettings) -> None:
        super().__init__()
        self.n_taps, self.dilation, self.settings = n_taps, dilation, settings
        self.reach = n_taps // 2 * dilation
        self.affine = nn.Linear(n_taps * n_inputs, settings.n_units)
        self.norm = nn.BatchNorm1d(settings.n_units) if settings.time_delay else None
        if settings.activation == "sigmoid":  # Glorot and Bengio's range for sigmoids
            nn.init.xavier_uniform_(self.affine.weight, gain=4 if n_taps == 1 else 1)

    def forward(self, inputs: Tensor) -> Tensor:
        n_pieces, length = len(inputs), inputs.shape[1] - 2 * self.reach
        starts = range(0, 2 * self.reach + 1, self.dilation)
        spliced = torch.cat([inputs[:, start : start + length] for start in starts], dim=2)
        values = self.affine(spliced.flatten(0, 1))
        if self.norm:
            values = self.norm(values)
        values = getattr(torch, self.settings.activation)(values).view(n_pieces, length, -1)
        if self.training and (share := self.settings.dropout):
            # One draw for all frames of a piece: their neighbours would make up for a missing one.
            values = values * nn.functional.dropout(torch.ones_like(values[:, :1]), share)
        return values

    def folded(self) -> Layer:
        """With the batch normalisation multiplied in."""
        weight, bias = self.affine.weight, self.affine.bias
        if self.norm:
            norm = self.norm
            assert norm.running_mean is not None and norm.running_var is not None
            weight, bias = nn.utils.fuse_linear_bn_weights(
                weight, bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
            )
        taps = as_array(weight.T).reshape(self.n_taps, -1, len(bias))
        return Layer(taps, as_array(bias), self.dilation)


class PictureLayer(nn.Module):
    """The first has a larger patch, and moves two frames at a time."""

    def __init__(self, n_inputs: int, n_outputs: int, row_step: int) -> None:
        super().__init__()
        patch, frame_step = ((6, 5), 2) if n_inputs == 1 else ((3, 3), 1)
        self.steps, padding = (frame_step, row_step), (0, patch[1] // 2)
        self.affine = nn.Conv2d(n_inputs, n_outputs, patch, self.steps, padding, bias=False)
        self.norm = nn.BatchNorm2d(n_outputs)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.norm(self.affine(inputs)).relu_()

    def folded(self) -> Convolution:
        norm = self.norm
        assert norm.running_mean is not None and norm.running_var is not None
        weight, bias = nn.utils.fuse_conv_bn_weights(
            self.affine.weight,
            None,
            norm.running_mean,
            norm.running_var,
            norm.eps,
            norm.weight,
            norm.bias,
        )
        return Convolution(as_array(weight.permute(2, 3, 1, 0)), as_array(bias), *self.steps)


class Module(nn.Module):
    """From (n_pieces, n_frames, width) of normalised frames to logits, `reach` fewer each side."""

    def __init__(self, width: int, n_classes: int, settings: NetSettings) -> None:
        super().__init__()
        self.settings = settings
        self.picture_layers, n_channels = list[PictureLayer](), 1
        for n_outputs, row_step in settings.convolutions:
            self.picture_layers.append(PictureLayer(n_channels, n_outputs, row_step))
            width, n_channels = -(-width // row_step), n_outputs
        width *= n_channels
        self.pictures = nn.Sequential(*self.picture_layers)
        self.layers = [
            HiddenLayer(settings.n_units if number else width, *shape, settings)
            for number, shape in enumerate(settings.shapes)
        ]
        self.hidden = nn.ModuleList(self.layers)
        self.output = nn.Linear(settings.n_units, n_classes)

    def forward(self, values: Tensor) -> Tensor:
        if self.picture_layers:  # with the channels last in memory, which is faster
            pictures = self.pictures(values[..., None].permute(0, 3, 1, 2))
            values = pictures.permute(0, 2, 3, 1).flatten(2)
        for number, layer in enumerate(self.layers):
            outputs = layer(values)
            if self.settings.time_delay and number:
                outputs = outputs + values[:, layer.reach : values.shape[1] - layer.reach]
            values = outputs
        return self.output(values)

    @torch.no_grad()
    def start_from(self, stack: NeuralNet) -> None:
        for layer, (weight, bias, _) in zip(self.layers, stack.layers, strict=False):
            layer.affine.weight.copy_(torch.tensor(weight).flatten(0, 1).T)
            layer.affine.bias.copy_(torch.tensor(bias))

    def as_net(self, mean: Floats, scale: Floats) -> NeuralNet:
        last = Layer(as_array(self.output.weight.T)[None], as_array(self.output.bias))
        layers = (*(layer.folded() for layer in self.layers), last)
        form = self.settings.activation, self.settings.time_delay
        return NeuralNet(mean, scale, layers, *form, tuple(x.folded() for x in self.picture_layers))


def as_array(tensor: Tensor) -> Floats:
    """A copy, which later steps leave alone."""
    return np.array(tensor.numpy(force=True), order="C")
