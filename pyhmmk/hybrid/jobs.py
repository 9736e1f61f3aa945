"""Setting up a net's training from files, whose front end may differ from the Gaussians'."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import torch

from pyhmmk.corpus.samples import load_samples
from pyhmmk.corpus.utterances import TranscribedCorpus
from pyhmmk.decode.forced import Transcribed, aligned
from pyhmmk.errors import InputError
from pyhmmk.features.configured import ConfigInput
from pyhmmk.features.loader import FeatureLoader
from pyhmmk.features.settings import REQUIRED_RATE
from pyhmmk.formats.config import Config
from pyhmmk.formats.native.scorer_files import read_stack
from pyhmmk.formats.script import ScriptEntry
from pyhmmk.hybrid.settings import NetSettings
from pyhmmk.hybrid.training import NetTraining
from pyhmmk.model.model_set import ModelSet
from pyhmmk.model.neural_net import NetInput
from pyhmmk.parallel.workers import Workers


def net_front_end(config: Config, settings: NetSettings, first: ScriptEntry) -> ConfigInput:
    source = FeatureLoader(config).read(first)
    is_audio = source.kind.base == "WAVEFORM"
    if is_audio and "TARGETKIND" not in config:
        raise InputError(f"{first.path} is a recording; give the models' front end with -C")
    rate_hz = 1e7 / source.period_100ns if is_audio and source.period_100ns else None
    return ConfigInput.for_net(config, rate_hz, settings.input == "fbank")


def net_training(
    models: ModelSet,
    corpora: Sequence[TranscribedCorpus],
    config: Config,
    settings: NetSettings,
    output: str,
    device: torch.device,
    stack_path: str | None = None,
    workers: Workers = None,
) -> NetTraining:
    """On the first corpus; a second is held out. With a stack, 0 layers means all that it has."""
    stack, net_input = read_stack(stack_path) if stack_path else (None, None)
    if stack:
        n_taps, _, n_units = stack.layers[0].weight.shape
        n_layers = settings.n_layers or len(stack.layers)
        settings = settings._replace(n_layers=n_layers, n_units=n_units, context=n_taps // 2)
        if n_layers > len(stack.layers):
            raise InputError(f"{stack_path} has only {len(stack.layers)} layers")
    first, front_end = corpora[0].utterances[0].entry, ConfigInput({})
    if net_input:
        front_end = ConfigInput(net_input.variables)
    elif isinstance(corpora[0].loader, FeatureLoader):  # or else the net shares the stored one
        front_end = net_front_end(config, settings, first)
    net_config = front_end.over(config)
    loader = FeatureLoader(net_config) if front_end.variables else corpora[0].loader

    def prepared(corpus: TranscribedCorpus) -> Transcribed:
        if net_config.overridden(**{REQUIRED_RATE: None}) == config:
            shared = corpus._replace(loader=loader) if front_end.variables else corpus
            return aligned(models, shared, workers)
        data = aligned(models, corpus, workers)
        usable = [corpus.utterances[origin.number].entry for origin in data.corpus.origins]
        frames = load_samples(usable, loader, workers=workers)
        if frames.lengths.tolist() != data.corpus.lengths.tolist():
            raise InputError("the net's frames and the models' differ in TARGETRATE or WINDOWSIZE")
        return data._replace(corpus=replace(frames, n_skipped=data.corpus.n_skipped))

    data, held_out = prepared(corpora[0]), prepared(corpora[1]) if corpora[1:] else None
    net_input = net_input or NetInput(data.corpus.kind, data.corpus.width, front_end.variables)
    net_input.check(data.corpus.kind, data.corpus.width, first.path)
    return NetTraining(models, data, held_out, net_input, settings, stack, output, device)
