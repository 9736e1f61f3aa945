"""The actions of HHybrid that need PyTorch."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import torch

from pyhmmk.corpus.corpus import Corpus
from pyhmmk.corpus.samples import load_samples
from pyhmmk.decode.forced import Transcribed
from pyhmmk.errors import InputError
from pyhmmk.features.loader import FeatureLoader
from pyhmmk.features.net_input import front_end_of, with_front_end
from pyhmmk.files.writing import together
from pyhmmk.formats.native.scorer_files import read_stack, write_hybrid, write_stack
from pyhmmk.formats.script import ScriptEntry, parse_entry, read_script
from pyhmmk.hybrid.descent import open_device
from pyhmmk.hybrid.rbm import Pretraining
from pyhmmk.hybrid.settings import PRESETS, PRETRAINING, NetSettings
from pyhmmk.hybrid.training import MOST_REALIGNED, NetPass, NetTraining
from pyhmmk.model.neural_net import NetInput
from pyhmmk.parallel.workers import default_threads

from .model_options import load_listed_models, save, will_save
from .options import UsageError
from .progress import stage_bar
from .standard import HtkCall
from .tool import INCOMPLETE
from .transcribed import load_transcribed


def check(call: HtkCall) -> int:
    print(f"PyTorch {torch.__version__} can use {_device(call)}")
    return 0


def pretrain(call: HtkCall) -> int:
    given, entries = call.options, list(map(parse_entry, call.arguments))
    settings = _chosen(call, PRETRAINING)
    device = _device(call)
    variables = _front_end(call, settings, entries[0])
    corpus = _net_corpus(call, entries, variables)
    job = Pretraining(corpus, settings, given.output, device)
    if job.n_pools_done:
        print(f"resuming from {job.checkpoint.path}")
    with stage_bar() as show:
        for done in job.passes(partial(show, "pre-training")):
            line = f"layer {done.layer}, pass {done.number}: reconstruction error {done.error:.4f}"
            show.print(line)
    write_stack(given.output, job.stack(), NetInput(corpus.kind, corpus.width, variables))
    job.checkpoint.remove()
    return INCOMPLETE if corpus.n_skipped else 0


def train(call: HtkCall) -> int:
    given, entries = call.options, list(map(parse_entry, call.arguments[1:]))
    settings = _chosen(call, PRESETS["dahl" if given.stack else given.preset or "default"])
    device = _device(call)
    stack, stack_input = read_stack(given.stack) if given.stack else (None, None)
    if stack:
        n_taps, _, n_units = stack.layers[0].weight.shape
        settings = settings._replace(
            n_layers=given.n_layers or len(stack.layers), n_units=n_units, context=n_taps // 2
        )
        if settings.n_layers > len(stack.layers):
            raise InputError(f"{given.stack} has only {len(stack.layers)} layers")
    variables = stack_input.variables if stack_input else _front_end(call, settings, entries[0])
    models = load_listed_models(call, call.arguments[0])
    if given.output_folder:
        will_save(call, models)

    def with_net_input(data: Transcribed, listed: Sequence[ScriptEntry]) -> Transcribed:
        usable = [listed[origin.number] for origin in data.corpus.origins]
        if with_front_end(call.config, variables) == call.config:
            return data
        corpus = _net_corpus(call, usable, variables)
        if corpus.lengths.tolist() != data.corpus.lengths.tolist():
            raise InputError("the net's frames and the models' differ in TARGETRATE or WINDOWSIZE")
        return data._replace(corpus=corpus)

    data, held_out = load_transcribed(call, models)
    n_skipped = sum(own.corpus.n_skipped for own in (data, held_out) if own)
    data = with_net_input(data, entries)
    if held_out:
        held_out = with_net_input(held_out, list(map(parse_entry, read_script(given.held_out))))
    net_input = stack_input or NetInput(data.corpus.kind, data.corpus.width, variables)
    net_input.check(data.corpus.kind, data.corpus.width, entries[0].path)
    job = NetTraining(models, data, held_out, net_input, settings, stack, given.output, device)
    print(
        f"{data.corpus.lengths.sum()} frames of {net_input.kind} x {net_input.width}; "
        f"{job.n_classes} classes; {sum(own.numel() for own in job.module.parameters())} "
        "weights",
        flush=True,
    )
    if job.n_pools_done:
        print(f"resuming from {job.checkpoint.path}")
    with stage_bar() as show:
        for done in job.passes(partial(show, "training")):
            show.print(_described(done, settings.n_passes))
    with together():
        write_hybrid(given.output, job.result(), job.models)
        if given.output_folder:
            save(call, job.models)
    job.checkpoint.remove()
    print(f"saved pass {job.best_pass}")
    return INCOMPLETE if n_skipped else 0


def _device(call: HtkCall) -> torch.device:
    return open_device(call.options.device, call.options.n_threads or default_threads())


def _chosen(call: HtkCall, preset: NetSettings) -> NetSettings:
    given = {name: getattr(call.options, name, None) for name in NetSettings._fields}
    settings = preset._replace(**{name: own for name, own in given.items() if own is not None})
    if settings.realignments >= settings.n_passes and call.options.realignments:
        raise UsageError("--realignments must be fewer than the passes")
    return settings


def _front_end(call: HtkCall, settings: NetSettings, first: ScriptEntry) -> dict[str, str]:
    source = FeatureLoader(call.config).read(first)
    is_audio = source.kind.base == "WAVEFORM"
    if is_audio and "TARGETKIND" not in call.config:
        raise InputError(f"{first.path} is a recording; give the models' front end with -C")
    if call.options.input == "fbank" and not is_audio:
        raise InputError(f"--input fbank needs recordings, but {first.path} holds features")
    rate_hz = 1e7 / source.period_100ns if is_audio and source.period_100ns else None
    return front_end_of(call.config, rate_hz, settings.input == "fbank")


def _net_corpus(call: HtkCall, entries: Sequence[ScriptEntry], variables: dict[str, str]) -> Corpus:
    loader = FeatureLoader(with_front_end(call.config, variables))
    return load_samples(entries, loader, workers=call.workers)


def _described(done: NetPass, n_passes: int) -> str:
    line = f"pass {done.number} of {n_passes}: loss {done.loss:.4f}"
    if done.held_out:
        line += f"; held-out loss {done.held_out.loss:.4f}, frame error {done.held_out.error:.2%}"
    if done.realigned is not None:
        line += f"; realigning moved {done.realigned:.1%} of the frames"
        line += ", too many to trust, and was undone" * (done.realigned > MOST_REALIGNED)
    return line
