"""Safetensors files of ours that score the states of one model set in place of its Gaussians."""

from __future__ import annotations

import hashlib

from pyhmmk.errors import InputError
from pyhmmk.files.writing import PathLike
from pyhmmk.formats.native.tensor_files import Marks, Tensors, opened_tensors, write_tensors
from pyhmmk.model.arrays import LARGEST_VALUE, Floats
from pyhmmk.model.ellipsoids import Ellipsoids
from pyhmmk.model.kinds import ParameterKind
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.neural_net import ACTIVATIONS, Convolution, Hybrid, Layer, NetInput, NeuralNet

LARGE_MARGIN, HYBRID, RBM_STACK = "pyhmmk-large-margin", "pyhmmk-hybrid", "pyhmmk-rbm-stack"
MOST_REACH = 1000  # frames on each side


def state_layout(models: ModelSet) -> str:
    """A hash of which states each model has, but not of their parameters."""
    layout = sorted((hmm.name, tuple(map(int, hmm.states))) for hmm in models.hmms)
    return hashlib.sha256(ascii(layout).encode()).hexdigest()


def write_scorer(path: PathLike, scorer: Ellipsoids | Hybrid, models: ModelSet) -> None:
    states = {"states": state_layout(models)}
    if isinstance(scorer, Ellipsoids):
        return write_tensors(path, LARGE_MARGIN, states, scorer._asdict())
    marks, tensors = _flattened(scorer.net, scorer.input)
    tensors |= {"log_priors": scorer.log_priors, "state_class": scorer.state_class}
    return write_tensors(path, HYBRID, marks | states, tensors)


def read_scorer(path: PathLike, models: ModelSet | None = None) -> Ellipsoids | Hybrid:
    """Refuses one that was made for another model set."""
    with opened_tensors(path, LARGE_MARGIN, HYBRID) as (marks, tensors):
        if models and marks["states"] != state_layout(models):
            raise InputError(
                f"{path} was trained for other models; load the ones that it was made with"
            )
        if marks["format"] == LARGE_MARGIN:
            ellipsoids = Ellipsoids(**tensors)
            sizes = (scorer := ellipsoids.scorer()).n_states, scorer.width
            _expect(not models or sizes == (models.n_states, models.vector_size))
            return ellipsoids
        net, net_input = _unflattened(marks, tensors, has_output=True)
        log_priors, classes = _floats(tensors, "log_priors", 1), tensors["state_class"]
        _expect(len(log_priors) == len(net.layers[-1].bias))
        _expect(classes.ndim == 1 and classes.dtype == "int32")
        _expect(classes.min() >= 0 and classes.max() < len(log_priors))
        _expect(not models or len(classes) == models.n_states)
        return Hybrid(net, net_input, log_priors, classes)


def write_stack(path: PathLike, hidden_layers: NeuralNet, net_input: NetInput) -> None:
    write_tensors(path, RBM_STACK, *_flattened(hidden_layers, net_input))


def read_stack(path: PathLike) -> tuple[NeuralNet, NetInput]:
    """A net of sigmoid layers of one size, with no output layer."""
    with opened_tensors(path, RBM_STACK) as (marks, tensors):
        net, net_input = _unflattened(marks, tensors, has_output=False)
        n_units = len(net.layers[0].bias)
        _expect(all(layer.weight.shape == (1, n_units, n_units) for layer in net.layers[1:]))
        return net, net_input


def _flattened(net: NeuralNet, net_input: NetInput) -> tuple[Marks, Tensors]:
    tensors = {"mean": net.mean, "scale": net.scale}
    for number, layer in enumerate(net.layers):
        tensors |= {f"weight.{number}": layer.weight, f"bias.{number}": layer.bias}
    for number, (weight, bias, *_) in enumerate(net.convolutions):
        tensors |= {f"kernel.{number}": weight, f"offset.{number}": bias}
    marks = {
        "kind": str(net_input.kind),
        "front_end": net_input.variables,
        "preparation": net_input.preparation,
        "dilations": [layer.dilation for layer in net.layers],
        "steps": [layer[2:] for layer in net.convolutions],
        "activation": net.activation,
        "skips": net.skips,
    }
    return marks, tensors


def _unflattened(marks: Marks, tensors: Tensors, has_output: bool) -> tuple[NeuralNet, NetInput]:
    mean, scale = _floats(tensors, "mean", 1), _floats(tensors, "scale", 1)
    layers = tuple(
        Layer(_floats(tensors, f"weight.{n}", 3), _floats(tensors, f"bias.{n}", 1), dilation)
        for n, dilation in enumerate(marks["dilations"])
    )
    convolutions = tuple(
        Convolution(_floats(tensors, f"kernel.{n}", 4), _floats(tensors, f"offset.{n}", 1), *steps)
        for n, steps in enumerate(marks.get("steps", ()))
    )
    n_rows, n_channels = len(mean), 1
    for number, (weight, bias, frame_step, row_step) in enumerate(convolutions):
        _expect({frame_step, row_step} <= {1, 2} and type(frame_step) is type(row_step) is int)
        _expect((len(weight) - frame_step) % 2 == 0 and (frame_step == 1 or not number))
        _expect(weight.shape[1] % 2 == 1 and weight.shape[2:] == (n_channels, len(bias)))
        n_rows, n_channels = -(-n_rows // row_step), len(bias)
    widths = [n_rows * n_channels, *(len(layer.bias) for layer in layers)]
    for number, (weight, _, dilation) in enumerate(layers):
        _expect(len(weight) % 2 == 1 and list(weight.shape[1:]) == widths[number : number + 2])
        _expect(type(dilation) is int and dilation > 0)
    net = NeuralNet(mean, scale, layers, marks["activation"], bool(marks["skips"]), convolutions)
    _expect(len(layers) > has_output and len(scale) == len(mean) and net.reach <= MOST_REACH)
    _expect(net.activation in ACTIVATIONS and (not net.skips or len(set(widths[1:-1])) == 1))
    variables = {name: str(value) for name, value in marks["front_end"].items()}
    kind = ParameterKind.parse(marks["kind"])
    return net, NetInput(kind, len(mean), variables, marks.get("preparation"))


def _floats(tensors: Tensors, name: str, n_axes: int) -> Floats:
    array = tensors[name]
    _expect(array.ndim == n_axes and array.dtype == "float32" and array.size > 0)
    if abs(array).max() > LARGEST_VALUE:
        raise ValueError(f"{name} is too large")
    return array


def _expect(holds: object) -> None:
    if not holds:
        raise ValueError("its sizes do not agree")
